"""What the signals that are linear regressions share."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dissensus.datamodules.items import Item, LabelSpace
from dissensus.foundation.cache import Cache, digest
from dissensus.foundation.errors import require
from dissensus.losses.links import RegressionLink
from dissensus.signals.base import Signal
from dissensus.signals.logistic import Linear, Matrix, Problem
from dissensus.signals.ridge import fit_ridge
from dissensus.signals.weights import vote_weights

FOLDS = 5


@dataclass(frozen=True)
class Fitting:
    """What the logistic regressions of one run have in common.

    Attributes:
        weigh_votes: an item with more votes counts for more.
        seed: draws the folds.
        by_group: a group's items share a fold, so that the folds stand for new groups.
    """

    weigh_votes: bool = False
    seed: int = 0
    by_group: bool = True

    def weights(self, items: Sequence[Item]) -> np.ndarray:
        return vote_weights(items) if self.weigh_votes else np.ones(len(items))

    def folds(self, items: Sequence[Item]) -> np.ndarray:
        """A fold number per item, whatever their votes. Copies of a text share a fold.

        So do the items of a group if ``by_group``, unless there are too few groups to fill the folds.
        """
        first_group: dict[str, str] = {}
        keys = [digest(self.seed, first_group.setdefault(item.original, item.group)) for item in items]
        if not self.by_group or len(set(keys)) < FOLDS:
            keys = [digest(self.seed, *item.original.split("\t")) for item in items]
        require(len(set(keys)) > 1, "The training items all have the same text. Check data.columns.text.")
        return np.unique(keys, return_inverse=True)[1] % FOLDS


class Regression(Protocol):
    def cross_fit(self, features: Matrix, items: Sequence[Item], rates: np.ndarray) -> tuple[Linear, np.ndarray]:
        """The model, and each item's output from a fit that left out its group."""

    def values(self, outputs: np.ndarray) -> np.ndarray:
        """A signal's values from the model's outputs."""


@dataclass(frozen=True)
class Logistic:
    """Gives rates. See :class:`Problem` for ``by_ratios``."""

    link: RegressionLink
    fitting: Fitting
    by_ratios: bool = False

    def cross_fit(self, features: Matrix, items: Sequence[Item], rates: np.ndarray) -> tuple[Linear, np.ndarray]:
        weights, folds = self.fitting.weights(items), self.fitting.folds(items)
        return Problem(features, rates, weights, folds, self.link, self.by_ratios).cross_fit()

    def values(self, outputs: np.ndarray) -> np.ndarray:
        return self.link.rates(outputs)


class Ridge:
    """Gives unbounded scores, for a network or a second regression to read. It scales the features itself."""

    def cross_fit(self, features: Matrix, items: Sequence[Item], rates: np.ndarray) -> tuple[Linear, np.ndarray]:
        assert isinstance(features, np.ndarray)
        groups = np.unique([item.group for item in items], return_inverse=True)[1]
        scale = (features.std(0) + 1e-6) * np.sqrt(features.shape[1])
        model, unseen = fit_ridge(features / scale, rates, groups)
        return Linear(model["weight"] / scale[:, None], model["bias"]), unseen

    def values(self, outputs: np.ndarray) -> np.ndarray:
        return outputs


class LinearSignal(Signal):
    """Fits a regression on each of several sets of features, and gives their predictions side by side."""

    def __init__(self, regression: Regression) -> None:
        self.regression, self.gives_rates = regression, isinstance(regression, Logistic)
        self.state: dict[str, np.ndarray] = {}
        self._unseen: dict[tuple[str, ...], np.ndarray] = {}

    @abstractmethod
    def features(self, items: Sequence[Item], cache: Cache, learning: bool) -> Iterator[tuple[str, Matrix]]:
        """Named sets of features. While ``learning``, keep in :attr:`state` whatever new items will need."""

    def regression_for(self, name: str) -> Regression:
        return self.regression

    def fit(self, items: Sequence[Item], space: LabelSpace, cache: Cache) -> None:
        rates = space.rates(items)
        self.state, unseen = {}, []
        for name, features in self.features(items, cache, learning=True):
            model, outputs = self.regression_for(name).cross_fit(features, items, rates)
            self.state.update({f"{name}/weight": model.weight, f"{name}/bias": model.bias})
            unseen.append(self.regression.values(outputs))
        self._unseen = dict(zip((item.fields for item in items), np.hstack(unseen), strict=True))

    def out_of_fold(self, items: Sequence[Item], cache: Cache) -> np.ndarray:
        new = [item for item in items if item.fields not in self._unseen]
        predicted = iter(self._predict(new, cache) if new else ())
        return np.array([self._unseen[one.fields] if one.fields in self._unseen else next(predicted) for one in items])

    def values(self, items: Sequence[Item], cache: Cache) -> np.ndarray:
        return self._predict(items, cache)

    def _predict(self, items: Sequence[Item], cache: Cache) -> np.ndarray:
        values = []
        for name, features in self.features(items, cache, learning=False):
            model = Linear(self.state[f"{name}/weight"], self.state[f"{name}/bias"])
            values.append(self.regression.values(model(features)))
        return np.hstack(values)

    def standardised(self, name: str, vectors: np.ndarray, learning: bool) -> np.ndarray:
        """Dense features with a mean of 0, equal spreads, and rows of about unit length."""
        if learning:
            spread = vectors.std(0)
            scale = np.where(spread > 1e-5, spread, np.inf) * vectors.shape[1] ** 0.5  # Rounding is no feature.
            self.state.update({f"{name}/mean": vectors.mean(0), f"{name}/scale": scale})
        centred = vectors - self.state[f"{name}/mean"]
        centred /= self.state[f"{name}/scale"]
        return centred
