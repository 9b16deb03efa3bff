"""Claiming a run folder, and recording what the run was."""

import platform
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from dissensus.datamodules import Corpus
from dissensus.evaluation import runs
from dissensus.foundation import world
from dissensus.foundation.errors import UserError, listing, require
from dissensus.foundation.files import sha256, write_json, write_text
from dissensus.pipeline.settings import Config

PACKAGES = ("dissensus", "torch", "pytorch-lightning", "transformers", "peft", "hydra-core", "numpy", "scikit-learn")
MAY_CHANGE = ("resume", "logger.")


@contextmanager
def claim(folder: Path, config: Config, record: Config) -> Iterator[None]:
    """Hold the folder for this run. It must be new, unless the run resumes with the same config and data."""
    if world.rank():
        yield
        return
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=10 if config["resume"] else 0)  # A killed run's ranks take a moment to end.
    except Timeout as error:
        raise UserError(f"Another run is using {folder}.") from error
    try:
        if (folder / runs.CONFIG).exists():
            require(
                config["resume"], f"{folder} holds a run already. Choose another folder, or add resume=true to go on."
            )
            _check_unchanged(folder, config, record)
        for leftover in folder.rglob(".*.partial.*"):
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink(missing_ok=True)
        write_json(folder / runs.RECORD, record)
        write_text(
            folder / runs.CONFIG, yaml.safe_dump({**config, "resume": False}, sort_keys=False, allow_unicode=True)
        )
        yield
    finally:
        lock.release()


def describe_run(config: Config, corpus: Corpus, files: Sequence[Path], **facts: Any) -> Config:
    seeds = {key: value for key, value in runs.flatten(config).items() if key.endswith("seed")}
    return {
        "format": runs.FORMAT,
        **facts,
        "space": asdict(corpus.space),
        "task": corpus.task,
        "monitor": config["model"]["monitor"],
        "merged": config["data"].get("merged"),
        "seeds": seeds,
        "processes": world.size(),
        "data": {str(path): sha256(path) for path in (*corpus.files, *files)},
        "versions": _versions(),
    }


@cache
def _versions() -> dict[str, str | None]:
    def of(name: str) -> str | None:
        try:
            return version(name)
        except PackageNotFoundError:
            return None

    return {"python": platform.python_version(), **{name: of(name) for name in PACKAGES}}


def _check_unchanged(folder: Path, config: Config, record: Config) -> None:
    old, new = runs.flatten(runs.Run(folder).config), runs.flatten(config)
    changed = [
        f"{key} (was {old.get(key)!r}, is {new.get(key)!r})"
        for key in sorted(old.keys() | new.keys())
        if old.get(key) != new.get(key) and not key.startswith(MAY_CHANGE)
    ]
    before = runs.Run(folder).record
    checksums = set(before["data"].values())
    changed += [f"the content of {path}" for path, checksum in record["data"].items() if checksum not in checksums]
    if before["processes"] != record["processes"]:
        changed.append(f"the number of processes (was {before['processes']})")
    require(
        not changed, f"Cannot resume {folder}, since these changed: {listing(changed)}. Undo that, or start a new run."
    )
