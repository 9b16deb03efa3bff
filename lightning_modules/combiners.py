"""Ways to join the branches of the fusion model. Each maps a list of (batch, size) to (batch, ``out_features``)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Concat(nn.Module):
    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__()
        self.out_features = sum(sizes)

    def forward(self, branches: list[Tensor]) -> Tensor:
        return torch.cat(branches, dim=1)


class Fusion(nn.Module):
    """Projects each branch to ``size`` and sums them with learned softmax weights."""

    def __init__(self, sizes: Sequence[int], size: int) -> None:
        super().__init__()
        self.out_features = size
        self.projections = nn.ModuleList(nn.Linear(branch, size) for branch in sizes)
        self.mix = nn.Parameter(torch.zeros(len(sizes)))

    def forward(self, branches: list[Tensor]) -> Tensor:
        projected = [project(branch) for project, branch in zip(self.projections, branches, strict=True)]
        return torch.stack(projected, dim=-1) @ self.mix.softmax(0)


class FusionMLP(nn.Module):
    """Joins the branches and passes them through a hidden layer of ``size``."""

    def __init__(self, sizes: Sequence[int], size: int) -> None:
        super().__init__()
        self.out_features = size
        self.layers = nn.Sequential(nn.Linear(sum(sizes), size), nn.ReLU())

    def forward(self, branches: list[Tensor]) -> Tensor:
        return self.layers(torch.cat(branches, dim=1))
