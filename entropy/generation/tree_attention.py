"""Attention over a three-level key-value cache: the prefix of all prompts, each prompt's rest, each sample's tokens.

It plugs into Transformers' attention interface, so the model's own layers do all else. One forward pass takes a
single packed sequence: a token for each decoding row, then the tokens of newly admitted prompts.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

NAME = "dissensus_tree"


@dataclass(frozen=True)
class Admission:
    """A prompt entering ``slot``: ``copied`` tokens come from slot ``source``, and ``fresh`` ones are computed."""

    slot: int
    source: int
    copied: int
    fresh: int


class TreeCache:
    """Keys and values for ``slots`` prompts with ``width`` samples each. The first axis of a tensor is key or value."""

    def __init__(self, slots: int, width: int, prompt_length: int, sample_length: int, device: torch.device) -> None:
        self.slots, self.width, self.device = slots, width, device
        self.prompt_length, self.sample_length = prompt_length, sample_length
        self.prefix: dict[int, Tensor] = {}  # (2, heads, tokens, size) per layer
        self.prompts: dict[int, Tensor] = {}  # (2, slots, heads, tokens, size)
        self.samples: dict[int, Tensor] = {}  # (2, slots * width, heads, tokens, size)
        self.reading_prefix = False
        self.plan([], [], [], [])

    def plan(self, seats: list[int], ages: list[int], lengths: list[int], admissions: list[Admission]) -> None:
        """Describe the next pass: each decoding row's seat (slot * width + place), tokens cached and prompt length."""
        self.admissions = admissions
        self.seats, self.ages, spans = (
            torch.tensor(values, dtype=torch.long, device=self.device) for values in (seats, ages, lengths)
        )
        self.used_slots = max(seats, default=0) // self.width + 1
        self.hidden_prompt = torch.arange(max(lengths, default=0), device=self.device) >= spans[:, None]
        self.hidden_sample = torch.arange(max(ages, default=0) + 1, device=self.device) > self.ages[:, None]

    def attend(self, layer: int, query: Tensor, pairs: Tensor, scale: float) -> Tensor:
        """``query`` is (heads, tokens, size), ``pairs`` (2, key heads, tokens, size). Gives (tokens, heads, size)."""
        if self.reading_prefix:
            self.prefix[layer] = pairs
            return _causal(query, pairs, scale)
        if layer not in self.prompts:
            _, heads, _, size = pairs.shape
            self.prefix.setdefault(layer, pairs.new_zeros(2, heads, 0, size))
            self.prompts[layer] = pairs.new_zeros(2, self.slots, heads, self.prompt_length, size)
            self.samples[layer] = pairs.new_zeros(2, self.slots * self.width, heads, self.sample_length, size)
        start = len(self.seats)
        outputs = [self._decode(layer, query[:, :start] * scale, pairs[:, :, :start])] if start else []
        prompts = self.prompts[layer]
        for new in self.admissions:
            end, length = start + new.fresh, new.copied + new.fresh
            if new.source != new.slot:
                prompts[:, new.slot, :, : new.copied] = prompts[:, new.source, :, : new.copied]
            prompts[:, new.slot, :, new.copied : length] = pairs[:, :, start:end]
            context = torch.cat([self.prefix[layer], prompts[:, new.slot, :, :length]], dim=2)
            outputs.append(_causal(query[:, start:end], context, scale))
            start = end
        return torch.cat(outputs)

    def _decode(self, layer: int, query: Tensor, pairs: Tensor) -> Tensor:
        _, heads, rows, size = pairs.shape
        self.samples[layer][:, self.seats, :, self.ages] = pairs.permute(2, 0, 1, 3)
        query = query.reshape(heads, -1, rows, size).permute(2, 0, 1, 3)  # (rows, key heads, group, size)
        prefix = self.prefix[layer]
        prompts = self.prompts[layer][:, : self.used_slots, :, : self.hidden_prompt.shape[1]]
        samples = self.samples[layer][:, : self.used_slots * self.width, :, : self.hidden_sample.shape[1]]
        scores = [
            _shared(query, prefix[0].mT),
            self._seated(query, prompts[0].mT).masked_fill_(self.hidden_prompt[:, None, None], -torch.inf),
            self._seated(query, samples[0].mT).masked_fill_(self.hidden_sample[:, None, None], -torch.inf),
        ]
        weights = torch.cat(scores, -1).softmax(-1).split([part.shape[-1] for part in scores], -1)
        output = _shared(weights[0], prefix[1]) + self._seated(weights[1], prompts[1])
        return (output + self._seated(weights[2], samples[1])).flatten(1, 2)

    def _seated(self, rows: Tensor, matrices: Tensor) -> Tensor:
        """Multiply each row by the matrices of its slot or seat. The small rows move; the large cache does not."""
        owners, (_, heads, group, size) = len(matrices), rows.shape
        grid = rows.new_zeros(self.used_slots * self.width, heads, group, size)
        grid[self.seats] = rows
        product = grid.view(owners, -1, heads, group, size).transpose(1, 2).flatten(2, 3) @ matrices
        return product.unflatten(2, (-1, group)).transpose(1, 2).flatten(0, 1)[self.seats]


def _shared(rows: Tensor, matrices: Tensor) -> Tensor:
    """Multiply all rows, (rows, heads, group, a), by one matrix per head, (heads, a, b)."""
    count, _, group, _ = rows.shape
    return (rows.transpose(0, 1).flatten(1, 2) @ matrices).unflatten(1, (count, group)).transpose(0, 1)


def _causal(query: Tensor, pairs: Tensor, scale: float) -> Tensor:
    new, total = query.shape[1], pairs.shape[2]
    mask = torch.ones(new, total, dtype=torch.bool, device=query.device).tril(total - new)
    output = scaled_dot_product_attention(query[None], pairs[:1], pairs[1:], mask, scale=scale, enable_gqa=True)
    return output[0].transpose(0, 1)


@contextmanager
def tree_attention(model: Any) -> Iterator[None]:
    """Route the model's attention through the :class:`TreeCache` that each call passes as ``tree``."""
    from transformers import AttentionInterface

    AttentionInterface.register(NAME, _attention)
    previous = model.config._attn_implementation
    model.config._attn_implementation = NAME
    try:
        yield
    finally:
        model.config._attn_implementation = previous


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, *, tree: TreeCache, **options: Any
) -> tuple[Tensor, None]:
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    return tree.attend(module.layer_idx, query[0], torch.cat([key, value]), scale)[None], None
