"""A signal's or a network's opinion of how each annotator will vote, pooled with what their effects predict."""

from collections.abc import Sequence

import numpy as np

from dissensus.datamodules import Item, LabelSpace
from dissensus.foundation.errors import require
from dissensus.lightning_modules.pooling import Pool
from dissensus.losses.links import link_for
from dissensus.signals.base import ByAnnotator

Asked = list[tuple[int, str]]  # An item's position, and an annotator's name.


def fit_pool(space: LabelSpace, items: Sequence[Item], predicted: ByAnnotator, opinions: Sequence[ByAnnotator]) -> Pool:
    """On the single votes of items that the population's model did not see. Few votes leave ``predicted`` as it is."""
    link = link_for(space)
    asked = [(at, name) for at, name in _with_opinions(predicted, opinions) if name in items[at].votes]
    require(asked, "Weighing opinions of each annotator needs validation votes by people who also voted in training.")
    votes = np.array([[label in items[at].votes[name] for label in space.labels] for at, name in asked], float)
    members, weights = _members(space, asked, predicted, opinions), np.ones(len(votes))
    expected = [1.0, *[0.0] * len(opinions)]
    return Pool.fit(members, link.targets(votes), weights, link, link.constant(votes, weights), expected)


def fixed_pool(space: LabelSpace, share: float) -> Pool:
    """The pool that gives one opinion this share of the logits, and the effects the rest."""
    zeros = np.zeros_like(link_for(space).targets(np.ones((1, len(space))))[0])
    return Pool(zeros, np.array([1 - share, share]), zeros)


def pooled(space: LabelSpace, pool: Pool, predicted: ByAnnotator, opinions: Sequence[ByAnnotator]) -> ByAnnotator:
    result = [dict(votes) for votes in predicted]
    if asked := _with_opinions(predicted, opinions):
        together = link_for(space).rates(pool(_members(space, asked, predicted, opinions)))
        for (at, name), rates in zip(asked, together, strict=True):
            result[at][name] = rates
    return result


def _with_opinions(predicted: ByAnnotator, opinions: Sequence[ByAnnotator]) -> Asked:
    every = ((at, name) for at, votes in enumerate(predicted) for name in votes)
    return [(at, name) for at, name in every if any(name in one[at] for one in opinions)]


def _members(space: LabelSpace, asked: Asked, predicted: ByAnnotator, opinions: Sequence[ByAnnotator]) -> list:
    """The logits of each source. One that has no opinion of someone agrees with ``predicted``."""
    rates = ([one[at].get(name, predicted[at][name]) for at, name in asked] for one in (predicted, *opinions))
    return [link_for(space).logits(np.array(rows)) for rows in rates]
