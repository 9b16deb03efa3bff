"""A frozen model's linear layers through oneDNN. PyTorch's own choice, MKL, is half as fast on AMD's CPUs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from dissensus.encoders.precision import has_native_bfloat16

ROWS = 512  # A CPU multiplies about this many tokens fastest, as they stay in its cache.


class OneDnn(TorchFunctionMode):
    """Acts within a ``with`` block, in that thread alone. The model is not changed, and must not change meanwhile.

    Half-precision weights are also copied into the order in which oneDNN reads them, which saves about a sixth.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        weights = (layer.weight for layer in model.modules() if isinstance(layer, nn.Linear))
        self.weights = {weight: _in_order(weight.detach()) for weight in weights if _is_supported(weight)}

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping | None = None
    ) -> Any:
        if function is nn.functional.linear and len(args) == 3 and args[1] in self.weights:
            inputs, weight, bias = args
            return torch.ops.mkldnn._linear_pointwise(inputs, self.weights[weight], bias, "none", [], "")
        return function(*args, **kwargs or {})


def _is_supported(weight: Tensor) -> bool:
    if not (weight.is_cpu and torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2")):
        return False
    return weight.dtype == torch.float32 or (weight.dtype == torch.bfloat16 and has_native_bfloat16())


def _in_order(weight: Tensor) -> Tensor:
    return weight if weight.dtype == torch.float32 else torch.ops.mkldnn._reorder_linear_weight(weight, ROWS)
