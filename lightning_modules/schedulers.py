"""Learning-rate schedules. Each takes the optimiser, the number of steps and the number of epochs."""

import math

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau


def step(optimizer: Optimizer, steps: int, epochs: int, every: int = 10, factor: float = 0.5) -> LRScheduler:
    """Multiply by ``factor`` after ``every`` epochs."""
    return LambdaLR(optimizer, lambda done: factor ** (done * epochs // steps // every))


def linear(optimizer: Optimizer, steps: int, epochs: int, warmup: float = 0.1) -> LRScheduler:
    """Rise from 0 over the first ``warmup`` share of the steps, then fall to 0."""
    rise = math.ceil(warmup * steps)
    return LambdaLR(optimizer, lambda done: done / rise if done < rise else (steps - done) / max(steps - rise, 1))


def cosine(optimizer: Optimizer, steps: int, epochs: int) -> LRScheduler:
    return LambdaLR(optimizer, lambda done: (1 + math.cos(math.pi * done / steps)) / 2)


def plateau(optimizer: Optimizer, steps: int, epochs: int, patience: int = 2, factor: float = 0.5) -> LRScheduler:
    """Multiply by ``factor`` when validation has not improved for ``patience`` epochs."""
    return ReduceLROnPlateau(optimizer, factor=factor, patience=patience, threshold_mode="abs")
