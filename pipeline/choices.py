"""Settling what a config leaves to the data: ``objective=auto``, ``loss=auto`` and ``model.monitor=auto``."""

from dissensus.datamodules import Corpus
from dissensus.evaluation import official_metric
from dissensus.foundation.console import say
from dissensus.foundation.errors import require
from dissensus.pipeline.settings import Config
from dissensus.pipeline.validation import check_pair, fits, options, target_of

LOSSES = {"single": "soft_ce", "multi": "soft_ce", "ordinal": "wasserstein"}


def settle(config: Config, corpus: Corpus) -> Config:
    """Return the config with nothing left open, and say what was chosen."""
    config, kind = {**config, "model": dict(config["model"])}, corpus.space.kind
    chosen = []
    if config["objective"]["_target_"] == "auto":
        names = ["regression", "multilabel"] if kind == "multi" else ["distribution", "multilabel"]
        name = next((name for name in names if fits(options("objective")[name], config["loss"])), names[0])
        config["objective"] = options("objective")[name]
        chosen.append(f"objective={name}")
    if config["loss"]["_target_"] == "auto":
        name = LOSSES[kind] if fits(config["objective"], options("loss")[LOSSES[kind]]) else "cross_entropy"
        config["loss"] = options("loss")[name]
        chosen.append(f"loss={name}")
    if config["model"]["monitor"] == "auto":
        config["model"]["monitor"] = official_metric(corpus.space, corpus.task)
    if chosen:
        say(
            f"Chose {' '.join(chosen)} model.monitor={config['model']['monitor']} for {kind}-choice votes, with "
            f"encoder.name={config['encoder'].get('name')}. Each can be overridden.".replace(
                "ordinal-choice", "ordinal"
            )
        )
    check_pair(config)
    require(
        kind != "multi" or target_of(config["objective"], "objective").objective != "distribution",
        "These annotators may give several labels, which one softmax cannot express. Choose objective=regression "
        "with loss=kl, or objective=multilabel with loss=cross_label.",
    )
    uses_order = config["model"]["monitor"] == "wasserstein" or config["loss"]["_target_"].endswith(".Wasserstein")
    require(kind == "ordinal" or not uses_order, "Wasserstein distance needs a scale. Set data.kind=ordinal.")
    return config
