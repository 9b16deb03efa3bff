"""A frozen model's linear layers through oneDNN. PyTorch's own choice, MKL, is half as fast on AMD's CPUs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from dissensus.encoders.precision import has_native_bfloat16

ROWS = 512  # A CPU multiplies about this many tokens fastest, as they stay in its cache.


class OneDnn:
    """Half-precision weights are also copied into the order in which oneDNN reads them, which saves about a sixth."""

    def __init__(self, model: nn.Module) -> None:
        layers = [layer for layer in model.modules() if type(layer) is nn.Linear and _is_supported(layer.weight)]
        self.weights = {layer: _in_order(layer.weight.detach()) for layer in layers}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Outside the block the model is as it was, so it can be copied and saved."""
        for layer, weight in self.weights.items():
            layer.__dict__["forward"] = partial(_linear, weight, layer.bias)
        try:
            yield
        finally:
            for layer in self.weights:
                del layer.__dict__["forward"]


def _is_supported(weight: Tensor) -> bool:
    if not (weight.is_cpu and torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2")):
        return False
    return weight.dtype == torch.float32 or (weight.dtype == torch.bfloat16 and has_native_bfloat16())


def _in_order(weight: Tensor) -> Tensor:
    return weight if weight.dtype == torch.float32 else torch.ops.mkldnn._reorder_linear_weight(weight, ROWS)


def _linear(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
