"""The votes that predictions are scored against."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dissensus.datamodules.items import Item, LabelSpace

LEVELS = ("unanimous", "one_dissenter", "borderline")
ASSUMED_ANNOTATORS = 5


@dataclass(frozen=True)
class Gold:
    """``rates`` is (items, labels). ``majority`` holds label indices, and ``levels`` names from ``LEVELS``."""

    space: LabelSpace
    rates: np.ndarray
    majority: np.ndarray
    levels: np.ndarray | None = None

    @classmethod
    def of(cls, items: Sequence[Item], space: LabelSpace) -> "Gold":
        rates = space.rates(items)
        levels = [_level(item, row, space) for item, row in zip(items, rates, strict=True)]
        return cls(space, rates, space.majorities(items), np.array(levels))

    def subset(self, keep: np.ndarray) -> "Gold":
        return Gold(self.space, self.rates[keep], self.majority[keep])


def _level(item: Item, rates: np.ndarray, space: LabelSpace) -> str:
    """A tie, or two or more dissenters, is borderline. Bare shares are read as those of five annotators."""
    total = item.voters or ASSUMED_ANNOTATORS
    if space.kind == "multi" and item.votes:
        agreeing = max(Counter(map(frozenset, item.votes.values())).values())
    else:
        agreeing = round(rates.max() * total)
    if agreeing == total:
        return LEVELS[0]
    return LEVELS[1] if total - agreeing == 1 and agreeing > 1 else LEVELS[2]
