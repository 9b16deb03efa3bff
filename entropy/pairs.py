"""Training pairs for the entailment model, from annotators' explanations."""

from collections.abc import Iterable
from itertools import permutations

from dissensus.datamodules.items import Explanation, Item, squeeze
from dissensus.entropy.entailment import Pair, Relation


def gold_relation(one: Explanation, other: Explanation) -> Relation | None:
    """Entailment for one label. For two: neutral if the authors accept each other's reason, contradiction if both
    reject it, and None if they differ or did not judge."""
    if one.label is None or other.label is None:
        return None
    if one.label == other.label:
        return Relation.ENTAILMENT
    verdicts = {one.judgments.get(other.author or ""), other.judgments.get(one.author or "")}
    if verdicts == {True}:
        return Relation.NEUTRAL
    return Relation.CONTRADICTION if verdicts == {False} else None


def gold_pairs(items: Iterable[Item]) -> list[tuple[Pair, Relation]]:
    """Every judged pair of one item's explanations, in both directions."""
    return [
        ((squeeze(one.text), squeeze(other.text)), relation)
        for item in items
        for one, other in permutations(item.explanations, 2)
        if (relation := gold_relation(one, other)) is not None
    ]
