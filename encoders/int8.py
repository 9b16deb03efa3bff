"""A copy of a model that multiplies in 8-bit integers, for CPUs without native bfloat16."""

import copy
from itertools import chain

import torch
from torch import Tensor, nn

from dissensus.encoders.backbone import Backbone
from dissensus.encoders.packed import PackedBackbone

LARGEST_INPUT = 127
INPUT_ZERO = 128
VALUES_IN_CACHE = 2**17


def has_int8() -> bool:
    """Whether PyTorch has fast integer kernels for this CPU."""
    return bool(torch.cpu.get_capabilities().get("avx2")) and hasattr(torch.ops.onednn, "qlinear_pointwise")


def largest_weight() -> int:
    """Without VNNI, a CPU adds two products in 16 bits, which only seven-bit weights cannot overflow."""
    capabilities = torch.cpu.get_capabilities()
    return 127 if capabilities.get("avx512_vnni") or capabilities.get("avx_vnni") else 63


def in_int8(backbone: Backbone) -> Backbone:
    """A copy with integer linear layers, but for the classifier's. All other weights are shared with the original."""
    shared = {id(tensor): tensor for tensor in chain(backbone.parameters(), backbone.buffers())}
    twin = copy.deepcopy(backbone, shared)
    if isinstance(twin, PackedBackbone):
        twin.stack = None  # DeBERTa's would show a layer its distances first, and they would set its scales.
    classifier = twin.classifier
    for name, module in list(twin.named_modules()):
        if isinstance(module, nn.Linear) and module is not classifier:
            twin.set_submodule(name, Int8Linear(module))
    return twin


class Int8Linear(nn.Module):
    """A linear layer with a scale per output and per token.

    A few input channels of a transformer are far larger than the rest, and would leave those only a few levels. So
    each channel is centred, and half of its spread moves into the weights (Xiao et al., 2023). The first input that
    the layer sees gives the centres and spreads.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        self.packed: Tensor | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        if self.packed is None:
            self._quantize(rows)
        levels, steps = self._rounded(rows)
        products = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, INPUT_ZERO, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.offset, products, steps, out=products).unflatten(0, inputs.shape[:-1])

    def _rounded(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's bytes and the size of its step. Rounding takes several passes, so it goes block by block."""
        levels, steps = torch.empty(rows.shape, dtype=torch.uint8), rows.new_empty(len(rows), 1)
        block_size = max(VALUES_IN_CACHE // rows.shape[1], 1)
        for start in range(0, len(rows), block_size):
            block = slice(start, start + block_size)
            centred = torch.addcmul(self.shift, rows[block], self.shrink)
            steps[block] = centred.abs().amax(1, keepdim=True).clamp_(min=1e-8) / LARGEST_INPUT
            levels[block] = centred.mul_(steps[block].reciprocal()).add_(INPUT_ZERO + 0.5)
        return levels, steps

    def _quantize(self, rows: Tensor) -> None:
        centres, spreads = rows.mean(0), rows.std(0, correction=0)
        typical = spreads.median().clamp(min=1e-8)
        self.shrink = (spreads / typical).clamp(min=1).rsqrt()
        self.shift = -centres * self.shrink
        self.offset = nn.functional.linear(centres, self.weight, self.bias)
        weight = self.weight / self.shrink
        self.scales = weight.abs().amax(1).clamp(min=1e-8) / largest_weight()
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack((weight / self.scales[:, None]).round().to(torch.int8), None)
