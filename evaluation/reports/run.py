"""One run's ``report.html``."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dissensus.evaluation.gold import LEVELS
from dissensus.evaluation.metrics import item_scores, official_metric
from dissensus.evaluation.reports import plots
from dissensus.evaluation.reports.pages import write_page
from dissensus.evaluation.runs import Run

WORST_ITEMS = 10
SOFT = (
    "manhattan",
    "wasserstein",
    "soft_cross_entropy",
    "kl",
    "jensen_shannon",
    "calibration_error",
    "entropy_correlation",
)
HARD = ("macro_f1", "accuracy", "hard_cross_entropy")


def figures(run: Run, split: str) -> dict[str, Figure]:
    predicted, gold = run.scored(split)
    return {
        "rates": plots.predicted_against_human(predicted, gold),
        "calibration": plots.calibration(predicted, gold),
        "confusion": plots.confusion(predicted, gold),
    }


def write_run_report(folder: Path, metrics: Mapping[str, Any]) -> None:
    run = Run(folder)
    official = official_metric(run.space, run.record["task"])
    splits = run.splits
    names = dict.fromkeys([official, *SOFT, *HARD, *(f"f1/{label}" for label in run.space.labels), "binary/macro_f1"])
    # Error analysis is of validation items, so that reading it does not tune on the test split.
    split = splits[0] if splits else None
    images = {name: plots.as_data_uri(figure) for name, figure in figures(run, split).items()} if split else {}
    if run.history:
        images["curves"] = plots.as_data_uri(plots.learning_curves(run.history, run.record["monitor"]))
    write_page(
        folder / "report.html",
        "run.html",
        title=folder.name,
        record=run.record,
        metrics=metrics,
        splits=splits,
        split=split,
        names=[name for name in names if any(f"{split}/{name}" in metrics for split in splits)],
        level_names=list(dict.fromkeys([official, "kl", "macro_f1", "accuracy"])),
        levels=LEVELS,
        images=images,
        official=official,
        worst=_worst(run, split, official) if split else [],
    )


def _worst(run: Run, split: str, metric: str) -> list[dict[str, Any]]:
    predicted, gold = run.scored(split)
    errors = item_scores(predicted, gold)[metric]
    rows, clusters, positions = run.rows("gold", split), run.rows("clusters", split), run.positions(split)
    worst = []
    for at in np.argsort(-errors, kind="stable")[:WORST_ITEMS]:
        grouped = defaultdict(list)
        for sample in clusters[positions[at]]["samples"] if clusters else []:
            grouped[sample["cluster"]].append(sample)
        worst.append({**rows[at], "predicted": predicted[at], "error": errors[at], "clusters": list(grouped.values())})
    return worst
