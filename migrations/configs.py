"""A config that an earlier release stored, in today's keys.

Up to format 2 every config held the keys of all families, and some named classes that have moved since.
"""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from dissensus.encoders.hub import Checkpoint
from dissensus.foundation.errors import UserError

Config = dict[str, Any]

# Old module to new, below `dissensus`.
MOVED = {
    "datamodules.lewidi": "datamodules.readers.lewidi",
    "datamodules.nli": "datamodules.readers.nli",
    "foundation.embedder": "encoders.embedder",
    "lightning_modules.encoders": "encoders.encoder",
    "pipeline.probes": "signals.probes",
    "signals.frozen": "signals.probes",
}
NETWORK_KEYS = (
    *("objective", "loss", "regularizer", "scheduler"),
    *(f"model.{key}" for key in ("dropout", "learning_rate", "weight_decay", "batch_size", "patience")),
)
FUSION_KEYS = (
    *("combiner", "generator", "entropy", "entailment"),
    *(f"model.{key}" for key in ("use_text", "use_explanations", "explanations_apart", "use_entropy")),
    *("model.entropy_size", "model.fusion_size"),
)
DEVICE_KEYS = ("accelerator", "devices", "strategy", "precision")
# These were accepted, and then overwritten or never read.
IGNORED_TRAINER_KEYS = (
    *("num_nodes", "plugins", "logger", "enable_progress_bar", "enable_model_summary", "num_sanity_val_steps"),
    *("use_distributed_sampler", "limit_test_batches", "limit_predict_batches", "model_registry"),
)


def upgraded(config: Config, version: int, saved_encoder: Path | None = None) -> Config:
    """Today's config for the same model.

    Args:
        version: the format of the run folder or saved model that holds it.
        saved_encoder: a folder that has the ``encoder``'s own config.
    """
    config = deepcopy(config)
    if version >= 3:
        return config
    for section in _sections(config):
        if module := next((old for old in MOVED if str(section.get("_target_")).startswith(f"dissensus.{old}.")), None):
            section["_target_"] = section["_target_"].replace(module, MOVED[module], 1)
    _keep_own_keys(config)
    if config["model"]["family"] == "blend":
        config["model"]["inner_folds"] = "groups"
    if config["model"].get("per_annotator"):
        config["model"]["camps"] = False
    if config.get("entropy", {}).get("vote_shares"):
        config["entropy"]["vote_shares"] = "sampled"
    if version == 1:
        for section in _sections(config):
            _read_text_as_format_1(section, saved_encoder if section is config.get("encoder") else None)
    return config


def lacking_keys(config: Config) -> list[str]:
    """The keys that every config used to hold, and that this one's family has no longer."""
    model = config["model"]
    if model["family"] == "fusion":
        return ["recipe", "model.finetune"]
    if model["family"] == "classifier":
        return ["recipe", "model.finetune", "probe", "signal", *FUSION_KEYS]
    return ["recipe", *FUSION_KEYS, *(() if model["finetune"] else NETWORK_KEYS)]


def _keep_own_keys(config: Config) -> None:
    model, trainer = config["model"], config.get("trainer", {})
    if model["family"] == "auto":  # In a sweep's best.yaml.
        model.update(family="blend", finetune=model["finetune"] if config["recipe"] == "best" else False)
    if model["family"] == "blend":
        has_median = model["decoding"] == "median" and model["monitor"] in ("manhattan", "wasserstein")
    else:
        has_median = not model.get("calibrate") and not config["objective"]["_target_"].endswith(
            (".DistributionHead", ".RegressionHead")
        )
    if not has_median and model["monitor"] != "auto":
        model["decoding"] = "mean"
    if model.get("patience") is not None and model["patience"] < 1:
        model["patience"] = None
    for key in lacking_keys(config):
        section, _, name = key.rpartition(".")
        (config[section] if section else config).pop(name, None)
    if "objective" not in config:
        config["encoder"] = None
    for key in list(trainer):
        if key in IGNORED_TRAINER_KEYS or ("objective" not in config and key not in DEVICE_KEYS):
            del trainer[key]
    if trainer and trainer["strategy"] != "ddp":
        trainer["strategy"] = "auto"


def _read_text_as_format_1(section: Config, folder: Path | None) -> None:
    """Tweets were normalised by Transformers, and for some models the view ``checkpoint`` read another layer."""
    if section.get("normalize_tweets"):
        section["normalize_tweets"] = "transformers"
    views = section.get("views") or ()
    if "checkpoint" in views:
        from dissensus.encoders.backbone import reads_leading_classifier  # It loads torch, which a report does not.

        checkpoint = Checkpoint(str(folder)) if folder else Checkpoint(section["name"], section.get("revision"))
        with suppress(UserError):  # A report needs no model, and whatever does will name the missing one.
            if reads_leading_classifier(checkpoint, views):
                section["views"] = ["feed_forward" if view == "checkpoint" else view for view in views]


def _sections(node: Any) -> Iterator[Config]:
    if isinstance(node, dict):
        yield node
        for child in node.values():
            yield from _sections(child)
