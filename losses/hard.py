"""Losses against one class per group."""

import torch
from torch import Tensor

from dissensus.foundation.errors import require
from dissensus.losses.base import CLASS_OBJECTIVES, Output, Target, Term


def negative_log_likelihood(output: Output, target: Target) -> Tensor:
    """−ln p(class), (batch, groups)."""
    return -output.log_probs.gather(-1, target.classes[..., None])[..., 0]


def inverse_frequency(counts: Tensor) -> Tensor:
    """N / (K · n_k) along the last axis. A class that never occurs counts as one.

    >>> round(inverse_frequency(torch.tensor([882.0, 394.0, 57.0]))[2].item(), 3)
    7.795
    """
    return counts.sum(-1, keepdim=True) / (counts.shape[-1] * counts.clamp(min=1))


def class_counts(train: Target) -> Tensor:
    """(groups, classes)."""
    return torch.nn.functional.one_hot(train.classes, train.distribution.shape[-1]).sum(0).float()


class CrossEntropy(Term):
    """−ln p(class), averaged over groups."""

    objectives = CLASS_OBJECTIVES

    def forward(self, output: Output, target: Target) -> Tensor:
        return self.reduce(negative_log_likelihood(output, target).mean(1))


class CrossLabel(Term):
    """Cross-entropy + α · the mean of exp(r_q − r_p) over label pairs with y_p > y_q, or 0 if there is none."""

    objectives = ("multilabel", "combination")

    def __init__(self, alpha: float = 0.5, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.alpha = alpha

    def forward(self, output: Output, target: Target) -> dict[str, Tensor]:
        # Files hold both 0.33 and 0.333, which must not count as an order.
        ordered = target.rates[:, :, None] > target.rates[:, None, :] + 5e-3
        gaps = (output.rates[:, None, :] - output.rates[:, :, None]).exp()
        ranking = (gaps * ordered).sum((1, 2)) / ordered.sum((1, 2)).clamp(min=1)
        return {
            "cross_entropy": self.reduce(negative_log_likelihood(output, target).mean(1)),
            "cross_label": self.alpha * self.reduce(ranking),
        }


class OrdinalCrossEntropy(Term):
    """Cross-entropy against the class smoothed over neighbouring rates by a row-normalised Gaussian of width σ.

    Each label's term is weighted by the inverse training frequency of its class.
    """

    objectives = ("multilabel",)
    weights: Tensor

    def __init__(self, sigma: float = 0.25, reduction: str = "mean") -> None:
        super().__init__(reduction)
        require(sigma > 0, "loss.sigma must be above 0.")
        self.sigma = sigma

    def prepare(self, train: Target) -> None:
        self.register_buffer("weights", inverse_frequency(class_counts(train)))

    def forward(self, output: Output, target: Target) -> Tensor:
        values = output.support[0, :, 0]
        smoothed = (-((values[:, None] - values) ** 2) / (2 * self.sigma**2)).softmax(-1)[target.classes]
        weights = self.weights.T.gather(0, target.classes)
        return self.reduce((-weights * (smoothed * output.log_probs).sum(-1)).mean(1))


class WeightedCrossEntropy(Term):
    """Σ w_y · −ln p(y) / Σ w_y on the majority label y, as ``torch.nn.CrossEntropyLoss`` computes it.

    Args:
        power: w_k = (N / (K · n_k)) ** power over the training split. 1 is the paper's, and 0 is no weighting.
        adaptive: also multiply w_k by 1 − the running mean of p(k) on training items of class k, so that a class
            counts for less once it is learnt.
        momentum: the share of that running mean that each step keeps.
    """

    objectives = ("distribution",)
    prior: Tensor
    confidence: Tensor

    def __init__(
        self, power: float = 1, adaptive: bool = False, momentum: float = 0.9, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.power, self.adaptive, self.momentum = power, adaptive, momentum

    def prepare(self, train: Target) -> None:
        self.register_buffer("prior", inverse_frequency(class_counts(train))[0] ** self.power)
        self.register_buffer("confidence", torch.zeros_like(self.prior))

    @property
    def weights(self) -> Tensor:
        return self.prior * (1 - self.confidence).clamp(min=0.05)

    def forward(self, output: Output, target: Target) -> Tensor:
        classes, losses = target.classes[:, 0], negative_log_likelihood(output, target)[:, 0]
        weights = self.weights[classes]
        if self.adaptive and self.training:
            seen = self.confidence.scatter_reduce(0, classes, (-losses.detach()).exp(), "mean", include_self=False)
            self.confidence.lerp_(seen, 1 - self.momentum)
        return (weights * losses).sum() / (weights.sum() if self.reduction == "mean" else 1)
