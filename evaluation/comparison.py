"""Comparing systems over seeds, item by item."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dissensus.evaluation.gold import Gold
from dissensus.evaluation.metrics import higher_is_better, item_scores, official_metric, score
from dissensus.evaluation.runs import Run, flatten
from dissensus.evaluation.significance import holm, interval, paired_p_value
from dissensus.evaluation.summary import bootstrap
from dissensus.foundation.cache import digest

LEVEL = 0.05
REPEATS = ("seed", "resume", "logger", "run")  # Keys that repeat a system and do not change it.


@dataclass
class Contender:
    """One system's predictions, a set per seed."""

    name: str
    predictions: list[np.ndarray]
    gold: Gold

    @cached_property
    def scores(self) -> dict[str, np.ndarray]:
        """Each metric's value per seed."""
        each = [score(predicted, self.gold) for predicted in self.predictions]
        return {name: np.array([one[name] for one in each]) for name in each[0]}

    @cached_property
    def draws(self) -> dict[str, np.ndarray]:
        """Each metric's mean over seeds, on each resample of the items. All contenders share the resamples."""
        each = [bootstrap(predicted, self.gold) for predicted in self.predictions]
        return {name: np.mean([one[name] for one in each], axis=0) for name in each[0]}

    def errors(self, metric: str) -> np.ndarray:
        """Per-item errors averaged over seeds, (items, tests): one per label if multi-choice, else one."""
        names = (
            [f"manhattan/{label}" for label in self.gold.space.labels] if self.gold.space.kind == "multi" else [metric]
        )
        each = [item_scores(predicted, self.gold) for predicted in self.predictions]
        return np.mean([[one[name] for name in names] for one in each], axis=0).T


@dataclass
class Comparison:
    """Systems scored on the same items and track, best first."""

    title: str
    metric: str
    contenders: list[Contender]

    def __post_init__(self) -> None:
        sign = -1 if higher_is_better(self.metric) else 1
        self.contenders.sort(key=lambda contender: sign * contender.scores[self.metric].mean())

    def gap(self, contender: Contender, reference: Contender) -> tuple[float, float, float]:
        """The paired difference from the reference, with its interval."""
        mean = contender.scores[self.metric].mean() - reference.scores[self.metric].mean()
        return float(mean), *interval(contender.draws[self.metric] - reference.draws[self.metric])

    @cached_property
    def marks(self) -> list[str]:
        """Against the next better system: * if every label's test is significant, † if some are. Holm-corrected."""
        errors = [contender.errors(self.metric) for contender in self.contenders]
        p_values = [
            paired_p_value(*pair)
            for at in range(1, len(errors))
            for pair in zip(errors[at].T, errors[at - 1].T, strict=True)
        ]
        significant = np.reshape(holm(p_values), (-1, errors[0].shape[1])) < LEVEL
        return ["", *("*" if tests.all() else "†" if tests.any() else "" for tests in significant)]


def compare(runs: Sequence[Run]) -> list[Comparison]:
    """One comparison for each split, track and set of items, and for single-choice votes its borderline items."""
    tables: dict[tuple[str, str, str], list[Run]] = defaultdict(list)
    for run in runs:
        for split in run.splits:
            tables[split, run.record["track"], digest(run.record["space"], run.rows("gold", split))].append(run)
    comparisons = []
    for (split, track, _), members in tables.items():
        gold = members[0].scored(split)[1]
        systems = defaultdict(list)
        for name, run in zip(_names(members), members, strict=True):
            systems[name].append(run.scored(split)[0])
        parts = {"items": np.ones(len(gold.rates), bool)}
        if gold.space.kind != "multi":
            parts["borderline items"] = np.asarray(gold.levels == "borderline")
        for part, keep in parts.items():
            if keep.any():
                contenders = [
                    Contender(name, [one[keep] for one in each], gold.subset(keep)) for name, each in systems.items()
                ]
                metric = official_metric(gold.space, members[0].record["task"])
                comparisons.append(Comparison(f"{split}, {track} track, {keep.sum()} {part}", metric, contenders))
    return comparisons


def _names(runs: Sequence[Run]) -> list[str]:
    """Name each run by the overrides that it does not share with all the others.

    Equal overrides may hide different configs, as after editing a YAML file. Such runs are told apart by folder.
    """

    def matters(override: str) -> bool:
        key = override.split("=")[0]
        return key != "data.fold_seed" and key.split(".")[0] not in REPEATS

    overrides = [list(filter(matters, run.record["overrides"])) for run in runs]
    shared = set(overrides[0]).intersection(*overrides)
    first_folders: dict[str, dict[str, str]] = defaultdict(dict)
    systems = []
    for own, run in zip(overrides, runs, strict=True):
        experiment = run.record["choices"].get("experiment")
        name = " ".join(sorted(set(own) - shared)) or (f"experiment={experiment}" if experiment else "own config")
        systems.append((name, first_folders[name].setdefault(_settings(run), str(run.folder))))
    return [f"{name} ({folder})" if len(first_folders[name]) > 1 else name for name, folder in systems]


def _settings(run: Run) -> str:
    """Equal for runs that repeat one system."""
    flat = flatten({key: value for key, value in run.config.items() if key not in REPEATS})
    return digest({key: value for key, value in flat.items() if key not in run.record["seeds"]})
