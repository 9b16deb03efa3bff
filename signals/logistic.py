"""Logistic regression on vote shares, cross-fitted so that every training item has a prediction that never saw it."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import torch
from scipy.sparse import csr_array

from dissensus.lightning_modules.pooling import Pool
from dissensus.losses.links import RegressionLink

Matrix: TypeAlias = np.ndarray | csr_array  # (items, size) in float32, with rows of about unit length.

PENALTIES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
ITEMS_TO_JUDGE_A_PENALTY = 1000
LEAST_GAIN = 0.999  # A weaker penalty must lower the loss to this share, as it takes longer to fit.
MOST_STEPS = 100
LEAST_RATIO = 0.05


def first_folds(folds: np.ndarray, rows: int) -> np.ndarray:
    """The numbers of as many folds as it takes to hold this many ``rows``, given each row's fold."""
    numbers, sizes = np.unique(folds, return_counts=True)
    return numbers[: np.searchsorted(sizes.cumsum(), rows) + 1]


@dataclass(frozen=True)
class Linear:
    """``weight`` is (size, width), or (size, 1) under a link with one score. ``bias`` is (width,)."""

    weight: np.ndarray
    bias: np.ndarray

    def __call__(self, features: Matrix) -> np.ndarray:
        return (features @ self.weight).astype(float) + self.bias


@dataclass(frozen=True)
class Problem:
    """What to fit: ``rates`` is (items, labels), and ``weights`` and the fold numbers ``folds`` are (items,).

    ``by_ratios`` is for sparse counts under a link with one score. It scales each feature by how unevenly it occurs
    between high and low votes, as in NBSVM, so that a telling n-gram is shrunk less than a common one.
    """

    features: Matrix
    rates: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    link: RegressionLink
    by_ratios: bool = False

    def cross_fit(self) -> tuple[Linear, np.ndarray]:
        """The mean of the folds' models, and each item's logits from the model that left its fold out."""
        penalty, models = self._search()
        for fold in np.unique(self.folds):
            if fold not in models:
                models[fold] = self.fit(self.weights * (self.folds != fold), penalty)
        mean = Linear(
            np.mean([model.weight for model in models.values()], axis=0),
            np.mean([model.bias for model in models.values()], axis=0),
        )
        return mean, self._held_out_logits(models)

    def fit(self, weights: np.ndarray, penalty: float, start: Linear | None = None) -> Linear:
        """Minimise ``Σ weight · cross-entropy + penalty · ‖parameters‖² / 2``, with the bias measured from the mean."""
        link, targets = self.link, self.link.targets(self.rates)
        constant = link.constant(self.rates, weights)
        columns = 1 if link.one_score else len(constant)
        shape = self.features.shape[1], columns
        scale = self._ratios(targets, weights) if self.by_ratios else np.ones((1, 1), np.float32)
        weight = start.weight / scale if start else np.zeros(shape, np.float32)
        shift = (start.bias - constant if start else np.zeros(len(constant))).astype(np.float32)
        parameters = [torch.from_numpy(weight), torch.from_numpy(shift)]  # They share the arrays' memory.
        total = weights.sum()

        def objective() -> float:
            losses, slopes = link.loss(Linear(scale * weight, constant + shift)(self.features), targets)
            slopes = (slopes * weights[:, None]).astype(np.float32)
            score_slopes = slopes.sum(1, keepdims=True) if link.one_score else slopes
            gradients = scale * (self.features.T @ score_slopes) + penalty * weight, slopes.sum(0) + penalty * shift
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.grad = torch.from_numpy(gradient)
            size = np.square(weight).sum(dtype=float) + np.square(shift).sum(dtype=float)
            return float(weights @ losses + penalty * size / 2)

        # PyTorch's L-BFGS works in float32, in place: SciPy's takes several times the time and memory on n-grams.
        torch.optim.LBFGS(
            parameters,
            max_iter=MOST_STEPS,
            history_size=8,
            tolerance_change=1e-6 * total,
            line_search_fn="strong_wolfe",
        ).step(objective)
        return Linear(scale * weight, constant + shift)

    def _ratios(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each feature's absolute log ratio of smoothed frequencies, (size, 1), among the weighted items."""
        accepted = targets.mean(1, keepdims=True)
        occurs = (self.features > 0).T
        inside, outside = (1 + occurs @ (weights[:, None] * shares) for shares in (accepted, 1 - accepted))
        ratios = np.log(inside / inside.sum(0)) - np.log(outside / outside.sum(0))
        return (np.abs(ratios) + LEAST_RATIO).astype(np.float32)

    def _search(self) -> tuple[float, dict[int, Linear]]:
        """Weaken the penalty while that helps on held-out folds. Gives it with the models of those folds."""
        judges = first_folds(self.folds, ITEMS_TO_JUDGE_A_PENALTY)
        best_loss, best_penalty, best = np.inf, PENALTIES[0], dict[int, Linear]()
        for penalty in PENALTIES:
            models = {fold: self.fit(self.weights * (self.folds != fold), penalty, best.get(fold)) for fold in judges}
            loss = self._rescaled_loss(self._held_out_logits(models), np.isin(self.folds, judges))
            if loss > LEAST_GAIN * best_loss:
                break
            best_loss, best_penalty, best = loss, penalty, models
        return best_penalty, best

    def _held_out_logits(self, models: dict[int, Linear]) -> np.ndarray:
        logits = np.zeros_like(self.link.targets(self.rates))
        for fold, model in models.items():
            rows = self.folds == fold
            logits[rows] = model(self.features)[rows]
        return logits

    def _rescaled_loss(self, logits: np.ndarray, rows: np.ndarray) -> float:
        """The loss at the best temperature. Whatever reads a signal rescales it, so timid logits are no fault."""
        members, targets, weights = [logits[rows]], self.link.targets(self.rates[rows]), self.weights[rows]
        pool = Pool.fit(members, targets, weights, self.link, self.link.constant(self.rates, self.weights))
        return float(weights @ self.link.loss(pool(members), targets)[0])
