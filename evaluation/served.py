"""Whom a model serves: its error for each annotator, and for each group of them that shares a trait."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dissensus.evaluation.gold import Gold
from dissensus.evaluation.per_annotator import BallotScores
from dissensus.evaluation.significance import LEVEL, Noise, holm
from dissensus.evaluation.slices import by_value
from dissensus.evaluation.systems import Result
from dissensus.evaluation.wording import number

FEW_ITEMS, FEW_ANNOTATORS = 10, 3  # With fewer, on either side, there is no test.


@dataclass(frozen=True)
class Served:
    """The mean ``error`` on some votes with its 95% interval, and the mean on all the ``others``.

    Attributes:
        p_value: of their difference, Holm-corrected over all the rows that it was made with.
    """

    name: str
    annotators: int
    votes: int
    error: tuple[float, float, float]
    others: float
    p_value: float

    @property
    def is_worse(self) -> bool:
        return self.p_value < LEVEL and self.error[0] > self.others

    def __str__(self) -> str:
        return f"{self.name} ({number(self.error[0])} against {number(self.others)})"


def by_annotator(scores: BallotScores, gold: Gold) -> list[Served]:
    """In the order of the votes' annotators. The uncertainty is that of the choice of items."""
    votes = scores.votes
    own_rows = np.split(votes.annotator.argsort(kind="stable"), np.bincount(votes.annotator).cumsum()[:-1])
    return _compared(zip(votes.annotators, own_rows, strict=True), scores, [_item_groups(scores, gold)])


def by_trait(scores: BallotScores, gold: Gold, traits: Mapping[str, Mapping[str, str]]) -> list[Served]:
    """The uncertainty is that of the choice of items and of annotators, so one odd person speaks for no group."""
    votes, rows = scores.votes, []
    for trait in sorted({trait for values in traits.values() for trait in values}):
        values = [traits.get(name, {}).get(trait, "").casefold() for name in votes.annotators]
        groups = {value: members for value, members in by_value(values).items() if 0 < members.sum() < len(members)}
        rows += [(f"{trait}: {value}", np.flatnonzero(one[votes.annotator])) for value, one in groups.items()]
    return _compared(rows, scores, [_item_groups(scores, gold), votes.annotator])


def served_groups(result: Result) -> list[Served]:
    """By the traits that the run was given."""
    ballots = result.guesses.ballots
    return by_trait(ballots, result.gold, result.run.traits) if ballots else []


def worse_served(groups: Sequence[Served]) -> str | None:
    worse = [str(group) for group in groups if group.is_worse]
    return f"The annotator error is higher, beyond noise, for {'; '.join(worse)}." if worse else None


def _item_groups(scores: BallotScores, gold: Gold) -> np.ndarray:
    return (np.arange(len(gold.rates)) if gold.groups is None else gold.groups)[scores.votes.item]


class _Moments(NamedTuple):
    """Sums over clusters, each of which has a ``size`` in votes and an ``error`` in all."""

    clusters: float
    size: float
    error: float
    size_size: float
    size_error: float
    error_error: float

    @property
    def mean(self) -> float:
        return self.error / self.size if self.size else np.nan

    @property
    def variance(self) -> float:
        """Of the mean, if the clusters are independent."""
        return max(self.error_error - 2 * self.mean * self.size_error + self.mean**2 * self.size_size, 0) / self.size**2

    @property
    def freedom(self) -> float:
        return max(self.size**2 / self.size_size - 1, 1)


def _moments(errors: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.array([(sizes > 0).sum(), sizes.sum(), errors.sum(), sizes @ sizes, sizes @ errors, errors @ errors])


class _Clusters:
    """The errors' sums by cluster, so that all the other votes cost no more to sum than the few in question."""

    def __init__(self, labels: np.ndarray, errors: np.ndarray) -> None:
        self.labels, self.errors = np.unique(labels, return_inverse=True)[1], errors
        self.sums, self.sizes = np.bincount(self.labels, errors), np.bincount(self.labels)
        self.whole = _moments(self.sums, self.sizes)

    def sides(self, rows: np.ndarray) -> tuple[_Moments, _Moments]:
        """Of these votes, and of all the others."""
        touched, members, sizes = np.unique(self.labels[rows], return_inverse=True, return_counts=True)
        sums, all_sums, all_sizes = np.bincount(members, self.errors[rows]), self.sums[touched], self.sizes[touched]
        others = self.whole - _moments(all_sums, all_sizes) + _moments(all_sums - sums, all_sizes - sizes)
        return _Moments(*_moments(sums, sizes)), _Moments(*others)


def _compared(
    groups: Iterable[tuple[str, np.ndarray]], scores: BallotScores, labels: Sequence[np.ndarray]
) -> list[Served]:
    """Each named group's votes, by their positions, against all the others."""
    errors, usual_variance, found = scores.errors, scores.errors.var(), []
    clusterings = [_Clusters(one, errors) for one in (np.arange(len(errors)), *labels)]
    for name, rows in groups:
        inside, outside = zip(*(one.sides(rows) for one in clusterings), strict=True)
        own, rest = _noise(inside, usual_variance), _noise(outside, usual_variance)
        mean, others = inside[0].mean, outside[0].mean
        is_enough = all(
            one.clusters >= fewest
            for side in (inside, outside)
            for one, fewest in zip(side[1:], (FEW_ITEMS, FEW_ANNOTATORS), strict=False)
        )
        p_value = Noise.total([own, rest]).p_value(mean - others) if is_enough else np.nan
        low, high = np.clip([mean - own.margin(), mean + own.margin()], 0, 1).tolist()
        people = len(np.unique(scores.votes.annotator[rows]))
        found.append(Served(name, people, len(rows), (float(mean), low, high), float(others), p_value))
    return _corrected(found)


def _noise(side: Sequence[_Moments], usual_variance: float) -> Noise:
    """Of a mean, from its single votes and then each way of clustering them (Cameron, Gelbach and Miller, 2011).

    A few votes may all be right by chance, so it is at least that of as many independent votes of the usual variance.
    """
    single, *clustered = side
    if not single.size:
        return Noise(np.nan, 1)
    variances = [one.variance * (1 + 1 / one.freedom) for one in clustered]
    counted_twice = (len(clustered) - 1) * single.variance
    variance = max(*variances, sum(variances) - counted_twice, usual_variance / single.size)
    return Noise(float(variance), min(one.freedom for one in clustered))


def _corrected(rows: Sequence[Served]) -> list[Served]:
    corrected = iter(holm([row.p_value for row in rows if not np.isnan(row.p_value)]))
    return [row if np.isnan(row.p_value) else replace(row, p_value=next(corrected)) for row in rows]
