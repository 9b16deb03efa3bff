"""What every loss and regulariser takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor, nn

from dissensus.foundation.errors import require

CLASS_OBJECTIVES = ("multilabel", "combination", "distribution")


@dataclass(frozen=True)
class Output:
    """A head's prediction: one softmax per group, over classes that each stand for some rates.

    Attributes:
        logits: (batch, groups, classes), in float32.
        support: (groups, classes, labels), the rates that each class stands for.
    """

    logits: Tensor
    support: Tensor

    @cached_property
    def log_probs(self) -> Tensor:
        return self.logits.log_softmax(-1)

    @cached_property
    def rates(self) -> Tensor:
        """The expected acceptance rates, (batch, labels)."""
        return torch.einsum("bgc,gcl->bl", self.log_probs.exp(), self.support)


@dataclass(frozen=True)
class Target:
    """The votes, in a head's terms.

    Attributes:
        rates: (batch, labels), the share of annotators who accept each label.
        classes: (batch, groups), the nearest class, or the majority label.
        distribution: (batch, groups, classes), the votes as a distribution over each group's classes.
    """

    rates: Tensor
    classes: Tensor
    distribution: Tensor


class Term(nn.Module):
    """A loss or regulariser. ``forward(output, target)`` gives a scalar, or named scalars that are summed.

    Args:
        reduction: ``mean`` over items, so that weights do not depend on the batch size, or the papers' ``sum``.
    """

    objectives: ClassVar[tuple[str, ...] | None] = None  # Those it is valid for. None means all.

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        require(reduction in ("mean", "sum"), f"Unknown reduction {reduction!r}. Choose from: mean, sum.")
        self.reduction = reduction
        self.progress = 0.0  # From 0 at the first training step to 1 at the last.

    def prepare(self, train: Target) -> None:
        """See the targets of the whole training split, once, before training."""

    def adjust(self, output: Output) -> Output:
        """Change the output that all terms see in training."""
        return output

    def settings(self) -> Mapping[str, float]:
        """Values that change during training, to be logged."""
        return {}

    def reduce(self, per_item: Tensor) -> Tensor:
        return per_item.mean() if self.reduction == "mean" else per_item.sum()
