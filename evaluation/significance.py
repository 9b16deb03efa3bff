"""Bootstrap intervals and paired tests."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np

RESAMPLES = 2000
WEIGHTS_AT_ONCE = 4_000_000


def resamples(items: int, seed: int = 0) -> Iterator[np.ndarray]:
    """Yield bootstrap weightings in blocks of (resamples, items). Equal arguments give equal, so paired, resamples."""
    random = np.random.default_rng(seed)
    step = max(1, WEIGHTS_AT_ONCE // items)
    for start in range(0, RESAMPLES, step):
        yield random.multinomial(items, np.full(items, 1 / items), size=min(step, RESAMPLES - start)) / items


def interval(draws: np.ndarray) -> tuple[float, float]:
    """The central 95% of bootstrap draws."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        low, high = np.nanpercentile(draws, [2.5, 97.5])
    return float(low), float(high)


def mean_interval(values: np.ndarray) -> tuple[float, float]:
    return interval(np.concatenate([weights @ values for weights in resamples(len(values))]))


def paired_p_value(one: np.ndarray, other: np.ndarray) -> float:
    """A two-sided paired t-test on per-item errors."""
    from scipy.stats import ttest_rel

    if len(one) < 2 or np.allclose(one, other):
        return 1.0
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # About differences that never vary.
        return float(ttest_rel(one, other).pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for multiple tests.

    >>> holm([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted[np.argsort(order)].tolist()
