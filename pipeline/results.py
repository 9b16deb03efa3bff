"""Scoring a split, writing it to the run folder, and the table that ends a run."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from dissensus.datamodules import Item, LabelSpace
from dissensus.evaluation import Gold, official_metric, score, summarise
from dissensus.evaluation.predictions import prediction_rows, write_submission
from dissensus.evaluation.runs import SPLITS, Run, write_gold
from dissensus.foundation.files import write_jsonl


def score_split(
    split: str, predicted: np.ndarray, gold: Gold, baseline: np.ndarray, merged: Any, intervals: bool
) -> dict[str, float]:
    scores = summarise(predicted, gold, merged, intervals)
    scores.update({f"baseline/{name}": value for name, value in score(baseline, gold).items()})
    return {f"{split}/{name}": value for name, value in scores.items()}


def write_split(
    folder: Path, split: str, items: Sequence[Item], rates: np.ndarray, space: LabelSpace, task: str | None
) -> None:
    rows = prediction_rows([item.id for item in items], rates, space)
    write_jsonl(folder / "predictions" / f"{split}.jsonl", rows)
    if split != "cv":
        write_submission(folder / "submission", split, rows, space, task)
    if labelled := [item for item in items if item.labelled]:
        write_gold(folder, split, labelled, Gold.of(labelled, space))


def print_results(folder: Path) -> None:
    run = Run(folder)
    record, metrics = run.record, run.metrics
    hard = [] if run.space.kind == "multi" else ["macro_f1", "micro_f1"]
    table = Table("split", "items", "metric", "score", "95% interval", "constant", title=f"{record['track']} track")
    for split in SPLITS:
        for name in dict.fromkeys([official_metric(run.space, record["task"]), record["monitor"], *hard]):
            if (key := f"{split}/{name}") in metrics:
                interval = f"{_shown(metrics, key + '_low')} to {_shown(metrics, key + '_high')}"
                baseline = _shown(metrics, f"{split}/baseline/{name}")
                table.add_row(split, str(metrics[f"{split}/items"]), name, _shown(metrics, key), interval, baseline)
    output = Console(markup=False, highlight=False, emoji=False)
    output.print(table)
    if (folder / "report.html").exists():
        output.print(f"Report: {folder / 'report.html'}", soft_wrap=True)
    if (folder / "model").is_dir():
        output.print(f"Predict: dissensus predict {shlex.quote(str(folder / 'model'))} FILE", soft_wrap=True)


def _shown(metrics: Mapping[str, Any], key: str) -> str:
    return "–" if metrics.get(key) is None else f"{metrics[key]:.3f}"
