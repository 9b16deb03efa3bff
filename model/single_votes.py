"""A regression on single votes, in which each voter has effects of their own on the population's logits."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from dissensus.losses.links import RegressionLink

LARGEST_LOGIT = 8.0  # Logits are cut here, or a few certain and wrong ones would decide an annotator's slope.


def base_logits(population: np.ndarray, link: RegressionLink) -> np.ndarray:
    return link.logits(population).clip(-LARGEST_LOGIT, LARGEST_LOGIT)


@dataclass(frozen=True)
class SingleVotes:
    """A row for each vote. Its logits are ``offset + Σ effect · direction + bias``, with its voter's effects and bias.

    Attributes:
        item, annotator: (votes,), positions among the items and among the rows of ``design``.
        design: (annotators, features). An annotator's effects are the sum of those of their features.
        offset, targets: (votes, width).
        directions: (votes, directions, width).
    """

    item: np.ndarray
    annotator: np.ndarray
    design: csr_array
    offset: np.ndarray
    directions: np.ndarray
    targets: np.ndarray
    link: RegressionLink

    def __len__(self) -> int:
        return len(self.item)

    def parted(self, is_held_out: np.ndarray) -> tuple["SingleVotes", "SingleVotes"]:
        """The votes on the other items, and on those that are held out, given (items,)."""
        held_out = is_held_out[self.item]
        return self._subset(~held_out), self._subset(held_out)

    def _subset(self, rows: np.ndarray) -> "SingleVotes":
        by_vote = "item", "annotator", "offset", "directions", "targets"
        return replace(self, **{name: getattr(self, name)[rows] for name in by_vote})

    def logits(self, effects: np.ndarray) -> np.ndarray:
        """From the effects of each feature, (features, directions + width)."""
        weights, biases = np.hsplit((self.design @ effects)[self.annotator], [self.directions.shape[1]])
        return self.offset + np.einsum("vd,vdw->vw", weights, self.directions) + biases

    def losses(self, effects: np.ndarray) -> np.ndarray:
        """Each vote's cross-entropy."""
        return self.link.loss(self.logits(effects), self.targets)[0]

    def by_annotator(self) -> csr_array:
        """(annotators, votes), which sums each one's votes."""
        places = self.annotator, np.arange(len(self))
        return csr_array((np.ones(len(self)), places), shape=(self.design.shape[0], len(self)))

    def fit(self, precisions: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        """The effects of each feature, under Gaussian priors with these (directions + width,) precisions."""
        shape, by_annotator = (self.design.shape[1], len(precisions)), self.by_annotator()

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            effects = flat.reshape(shape)
            losses, slopes = self.link.loss(self.logits(effects), self.targets)
            by_vote = np.hstack([np.einsum("vw,vdw->vd", slopes, self.directions), slopes])
            gradient = self.design.T @ (by_annotator @ by_vote) + precisions * effects
            return losses.sum() + (precisions * effects**2).sum() / 2, gradient.ravel()

        options = {"maxiter": 200, "ftol": 1e-7}
        first = np.zeros(shape) if start is None else start
        return minimize(objective, first.ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(shape)
