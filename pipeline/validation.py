"""Refusing a wrong config before any model loads."""

import inspect
import typing
from collections.abc import Callable, Iterable, Mapping
from importlib.resources import files
from types import NoneType, UnionType
from typing import Any

import yaml
from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate

from dissensus.datamodules import Columns, DataSource
from dissensus.foundation.errors import UserError, listing, require
from dissensus.pipeline.settings import (
    Config,
    EntailmentSettings,
    EntropySettings,
    ExtraSettings,
    ModelSettings,
    RunSettings,
)

SECTIONS: dict[str, Callable[..., Any]] = {
    "data": DataSource,
    "model": ModelSettings,
    "entropy": EntropySettings,
    "entailment": EntailmentSettings,
    "extra": ExtraSettings,
    "run": RunSettings,
}
BUILT = ("objective", "loss", "combiner", "scheduler", "encoder", "generator", "logger")
NAMED = ("regularizer", "probe")
KEYS = {*SECTIONS, *BUILT, *NAMED, "trainer", "seed", "resume"}
SIMPLE_TYPES = {int: (int,), float: (int, float), bool: (bool,), str: (str,), NoneType: (NoneType,)}


def build(section: Any, *arguments: Any, **options: Any) -> Any:
    """Hydra's ``instantiate`` on plain containers, which lets a clear error through as it is."""
    try:
        return instantiate(section, *arguments, _convert_="all", **options)
    except InstantiationException as error:
        if isinstance(error.__cause__, UserError):
            raise error.__cause__ from None
        raise UserError(str(error)) from error


def options(group: str) -> dict[str, Config]:
    """The built-in choices of a config group."""
    paths = sorted(files("dissensus.conf").joinpath(group).iterdir(), key=lambda path: path.name)
    return {path.name.removesuffix(".yaml"): yaml.safe_load(path.read_text(encoding="utf-8")) for path in paths}


def target_of(section: Config, key: str) -> Any:
    try:
        return get_object(section["_target_"])
    except (ImportError, ValueError, KeyError) as error:
        raise UserError(
            f"{key}._target_ {section.get('_target_')!r} cannot be imported. Its module must be installed, in the "
            f"current folder or on PYTHONPATH. ({error.__cause__ or error})"
        ) from error


def check_keys(config: Config) -> None:
    """Check each section's keys and simple types against what it configures, without building it."""
    _refuse_unknown(config, KEYS, "")
    require(isinstance(config["seed"], int) and 0 <= config["seed"] < 2**32, "seed must be a whole number from 0.")
    for key, target in SECTIONS.items():
        check_section(config.get(key) or {}, target, key)
    check_section(config["data"].get("columns") or {}, Columns, "data.columns")
    built = {key: config[key] for key in BUILT}
    built.update({f"{key}.{name}": section for key in NAMED for name, section in (config.get(key) or {}).items()})
    for key, section in built.items():
        if section and section.get("_target_") != "auto":
            check_section(section, target_of(section, key), key)


def check_section(section: Config, target: Callable[..., Any], key: str) -> None:
    parameters = inspect.signature(target).parameters
    given = {name: value for name, value in section.items() if not name.startswith("_")}
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        _refuse_unknown(given, parameters, f"{key}.")
    for name in given.keys() & parameters.keys():
        hint = parameters[name].annotation
        kinds = typing.get_args(hint) if isinstance(hint, UnionType) else (hint,)
        if all(isinstance(kind, type) and kind in SIMPLE_TYPES for kind in kinds):
            require(
                isinstance(given[name], tuple(allowed for kind in kinds for allowed in SIMPLE_TYPES[kind])),
                f"{key}.{name} must be {getattr(hint, '__name__', hint)}, not {given[name]!r}.",
            )


def fits(objective: Config, loss: Config) -> bool:
    """Whether a loss is valid for an objective. Either may be a user's own, or still to be chosen."""
    if "auto" in (objective["_target_"], loss["_target_"]):
        return True
    valid = getattr(target_of(loss, "loss"), "objectives", None)
    return valid is None or target_of(objective, "objective").objective in valid


def check_pair(config: Config) -> None:
    objective, loss = config["objective"], config["loss"]
    if not fits(objective, loss):
        losses = [name for name, option in options("loss").items() if name != "auto" and fits(objective, option)]
        raise UserError(
            f"The loss {loss['_target_'].rpartition('.')[2]} does not fit objective="
            f"{target_of(objective, 'objective').objective}. Valid losses for it: {listing(losses)}. "
            f"Valid objectives for this loss: {listing(target_of(loss, 'loss').objectives)}."
        )


def _refuse_unknown(section: Mapping[str, Any], valid: Iterable[str], prefix: str) -> None:
    for name in section:
        require(name in valid, f"Unknown key {prefix}{name}. Valid keys here: {listing(sorted(valid), 60)}.")
