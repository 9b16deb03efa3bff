"""A trainable transformer that computes its frozen layers once."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from dissensus.encoders.attention import Rows
from dissensus.encoders.backbone import blocks_of
from dissensus.encoders.hub import Checkpoint
from dissensus.encoders.layer_store import LayerStore
from dissensus.encoders.packed import PackedBackbone
from dissensus.encoders.stacks import Stack
from dissensus.foundation.cache import digest

SHARED_DEPTH = 3  # The input of the last three layers is stored on the way up, for trials that train more of them.


class LayeredBackbone(PackedBackbone):
    """Frozen layers have no dropout, so their output is the same whether it was stored or not.

    It stores nothing unless its :class:`Stack` gives the same as the model's own forward pass on the ``probe``.
    The store is used from the first training step on, so a model that only predicts leaves the disk alone.
    """

    def __init__(self, checkpoint: Checkpoint, views: Sequence[str], probe: Mapping[str, Tensor]) -> None:
        self.identity = checkpoint.identity
        self.store: LayerStore | None = None
        self._keys: tuple[Any, list[str]] = None, []
        super().__init__(checkpoint, views, probe)

    def sharing_weights(self) -> Self:
        """A copy whose weights lie in the same memory."""
        return deepcopy(self, {id(weight): nn.Parameter(weight.detach()) for weight in self.parameters()})

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        base = self.model.base_model
        if mode and not base.get_input_embeddings().weight.requires_grad:
            base.eval()
            for block in blocks_of(base):
                block.train(_trains(block.parameters()))
        return self

    @torch.compiler.disable
    def _start(self, stack: Stack, tokens: Mapping[str, Tensor], rows: Rows, deepest: int) -> tuple[int, Tensor]:
        """From the input of the lowest layer that trains."""
        if self.store is None and self.training and torch.is_grad_enabled():
            self.store = LayerStore()
        keys = self._depth_keys(stack)[: deepest + 1] if self.store else []
        if self.store is None or not keys:
            return 0, stack.embed(tokens, rows)
        with torch.no_grad():
            return len(keys) - 1, _frozen_output(stack, tokens, self.store, keys)

    def _depth_keys(self, stack: Stack) -> list[str]:
        """A key for each layer's input, as far up as nothing trains or has dropout.

        The keys follow the weights themselves, since a callback or a loaded state may change frozen ones.
        """
        inside = set(stack.layers.parameters())
        below = [weight for weight in stack.base.parameters() if weight not in inside]
        parts: list[list[nn.Parameter]] = []
        for module in (stack.base, *stack.layers[:-1]):
            weights = list(module.parameters()) if parts else below
            if module.training or _trains(weights):
                break
            parts.append(weights)
        device = below[0].device.type
        precision = str(torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else below[0].dtype)
        state = precision, [weight._version for weights in parts for weight in weights]
        if state != self._keys[0]:
            sums = list(map(fingerprint, parts))
            self._keys = state, [digest(self.identity, precision, sums[: at + 1]) for at in range(len(parts))]
        return self._keys[1]


def fingerprint(weights: Iterable[Tensor]) -> list[int]:
    """The sum of each weight's bits, which is exact and the same on any device."""
    return [int(weight.detach().float().cpu().numpy().view(np.uint32).sum(dtype=np.uint64)) for weight in weights]


def _frozen_output(stack: Stack, tokens: Mapping[str, Tensor], store: LayerStore, keys: list[str]) -> Tensor:
    """The packed input of the layer that the last key stands for. Each text goes on from its highest stored one."""
    mask, wanted = tokens["attention_mask"], len(keys) - 1
    lengths, columns = mask.sum(1).tolist(), [tokens[name].tolist() for name in sorted(tokens)]
    texts = [digest([column[row][:length] for column in columns]) for row, length in enumerate(lengths)]
    shared = max(min(len(stack.layers) - SHARED_DEPTH, wanted), 0)

    def key(row: int, depth: int) -> str:
        return digest(keys[depth], texts[row])

    def highest_stored(row: int) -> tuple[int, np.ndarray | None]:
        found = ((depth, store.read(key(row, depth))) for depth in range(wanted, shared - 1, -1))
        return next((one for one in found if one[1] is not None), (-1, None))

    def joined(group: Iterable[int]) -> Tensor:
        packed = np.concatenate([np.reshape(values[row], (lengths[row], -1)) for row in group])
        return torch.from_numpy(packed).to(mask.device)

    depths, stored = zip(*map(highest_stored, range(len(texts))), strict=True)
    values = dict(enumerate(stored))
    for start in sorted(set(depths) - {wanted}):
        group = [row for row, depth in enumerate(depths) if depth == start]
        own = {name: column[group, : max(lengths[row] for row in group)] for name, column in tokens.items()}
        rows, ends = Rows(own["attention_mask"]), np.cumsum([lengths[row] for row in group])
        states = stack.embed(own, rows) if start < 0 else joined(group)
        for depth in range(start + 1, wanted + 1):
            if depth:
                states = stack.run(stack.layers[depth - 1], states, rows)
            if depth in (shared, wanted):
                values.update(zip(group, np.split(states.float().cpu().numpy(), ends[:-1]), strict=True))
                store.write({key(row, depth): values[row] for row in group}, spare=depth < wanted)
    return joined(range(len(texts)))


def _trains(weights: Iterable[Tensor]) -> bool:
    return any(weight.requires_grad for weight in weights)
