"""Hard and soft metrics.

Each is computed for many weightings of the items at once, which is what makes bootstrap intervals cheap.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import entr, rel_entr

from dissensus.datamodules.items import LabelSpace
from dissensus.evaluation.gold import Gold

CALIBRATION_BINS = 10
HIGHER_IS_BETTER = ("f1", "accuracy", "correlation")
MONITORS = ("manhattan", "soft_cross_entropy", "kl", "jensen_shannon", "macro_f1", "micro_f1", "accuracy")


def higher_is_better(metric: str) -> bool:
    return any(word in metric for word in HIGHER_IS_BETTER)


def official_metric(space: LabelSpace, task: str | None = None) -> str:
    if space.kind == "ordinal":
        return "wasserstein"
    return "manhattan" if space.kind == "multi" or (task or "").startswith("lewidi2025") else "soft_cross_entropy"


def distributions(rates: np.ndarray, space: LabelSpace) -> np.ndarray:
    """(items, groups, classes): one distribution over the labels, or a Bernoulli per label if multi-choice."""
    return np.stack([1 - rates, rates], axis=-1) if space.kind == "multi" else rates[:, None, :]


def disagreement(rates: np.ndarray, space: LabelSpace) -> np.ndarray:
    """The entropy of each item's rates, in nats."""
    return entr(distributions(rates.clip(0, 1), space)).sum(-1).mean(-1)


def item_scores(predicted: np.ndarray, gold: Gold) -> dict[str, np.ndarray]:
    """The metrics that are a mean over items, per item. Cross-entropies clip as the LeWiDi 2023 scorer does."""
    space = gold.space
    p, y = distributions(predicted, space), distributions(gold.rates, space)
    log_p = np.log(p.clip(1e-12, 1 - 1e-12) + 1e-9)
    middle = (p + y) / 2
    scores = {
        "manhattan": np.abs(p - y).sum(-1).mean(-1),
        "soft_cross_entropy": -(y * log_p).sum(-1).mean(-1),
        "kl": (-y * log_p - entr(y)).sum(-1).mean(-1),
        "jensen_shannon": ((rel_entr(p, middle) + rel_entr(y, middle)) / 2).sum(-1).mean(-1),
        "accuracy": (predicted.argmax(1) == gold.majority).astype(float),
    }
    scores["micro_f1"] = scores["accuracy"]  # With one hard label per item they are the same.
    if space.kind == "multi":
        errors = 2 * np.abs(predicted - gold.rates)
        scores.update({f"manhattan/{label}": errors[:, at] for at, label in enumerate(space.labels)})
    else:
        scores["hard_cross_entropy"] = -log_p[np.arange(len(p)), 0, gold.majority]
    if space.kind == "ordinal":
        gap = predicted / predicted.sum(1, keepdims=True) - gold.rates / gold.rates.sum(1, keepdims=True)
        scores["wasserstein"] = np.abs(gap.cumsum(1)).sum(1)
    return scores


def weighted_scores(predicted: np.ndarray, gold: Gold, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Every metric under each row of ``weights``, (weightings, items), whose rows sum to 1. NaN is undefined."""
    scores = {name: weights @ values for name, values in item_scores(predicted, gold).items()}
    classes = np.arange(len(gold.space))
    said, true = predicted.argmax(1)[:, None] == classes, gold.majority[:, None] == classes
    with np.errstate(invalid="ignore", divide="ignore"):
        f1 = 2 * (weights @ (said & true)) / (weights @ said + weights @ true)
    scores["macro_f1"] = np.nanmean(f1, axis=1)
    scores.update({f"f1/{label}": f1[:, at] for at, label in enumerate(gold.space.labels)})
    bins = calibration_bins(predicted)
    gaps = np.stack([((predicted - gold.rates) * (bins == at)).mean(1) for at in range(CALIBRATION_BINS)], axis=1)
    scores["calibration_error"] = np.abs(weights @ gaps).sum(1)
    entropies = disagreement(predicted, gold.space), disagreement(gold.rates, gold.space)
    scores["entropy_correlation"] = _correlation(*entropies, weights)
    return scores


def score(predicted: np.ndarray, gold: Gold) -> dict[str, float]:
    """Every metric for (items, labels) predictions."""
    uniform = np.full((1, len(predicted)), 1 / len(predicted))
    return {name: float(values[0]) for name, values in weighted_scores(predicted, gold, uniform).items()}


def calibration_bins(predicted: np.ndarray) -> np.ndarray:
    return np.minimum((predicted * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)


def merge_labels(predicted: np.ndarray, gold: Gold, merged: Mapping[str, Sequence[str]]) -> tuple[np.ndarray, Gold]:
    """Add up the probabilities of merged labels. An item's hard label becomes the one that it merges into."""
    renamed = {label: name for name, labels in merged.items() for label in labels}
    names = [renamed.get(label, label) for label in gold.space.labels]
    space = LabelSpace(tuple(dict.fromkeys(names)))
    target = np.array([space.labels.index(name) for name in names])
    matrix = np.eye(len(space))[target]
    return predicted @ matrix, Gold(space, gold.rates @ matrix, target[gold.majority], gold.levels)


def _correlation(one: np.ndarray, other: np.ndarray, weights: np.ndarray) -> np.ndarray:
    def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return weights @ (a * b) - (weights @ a) * (weights @ b)

    variances = np.array([covariance(one, one), covariance(other, other)])
    return covariance(one, other) / np.sqrt(np.where(variances > 1e-12, variances, np.nan).prod(0))
