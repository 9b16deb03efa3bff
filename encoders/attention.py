"""Attention over a batch whose real tokens form one matrix, with a cheap form for one query a text."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, scaled_dot_product_attention


class Rows:
    """Moves between padded values, (texts, length, ...), and packed ones, (real tokens, ...)."""

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask.bool()
        self.real = self.mask.flatten().nonzero()[:, 0]

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.real)

    def pad(self, packed: Tensor) -> Tensor:
        zeros = packed.new_zeros(self.mask.numel(), *packed.shape[1:])
        return zeros.index_copy_(0, self.real, packed).unflatten(0, self.mask.shape)

    def pick(self, packed: Tensor, positions: Tensor) -> Tensor:
        """One token of each text."""
        lengths = self.mask.sum(1)
        return packed[lengths.cumsum(0) - lengths + positions]


@dataclass(frozen=True)
class Distances:
    """DeBERTa's ``keys`` and ``queries`` for each distance, (distances, heads, head size).

    ``index`` has the distance of each pair of positions, (length, length).
    """

    keys: Tensor
    queries: Tensor
    index: Tensor


@dataclass(frozen=True)
class Attention:
    """One attention step of a pretrained layer, up to its output projection.

    Attributes:
        dropout: of the attention weights. 0 outside training.
        bias: added to the scores, (heads, length, length).
    """

    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    heads: int
    dropout: float
    causal: bool = False
    bias: Tensor | None = None
    distances: Distances | None = None

    def __call__(self, asking: Tensor, states: Tensor, rows: Rows, positions: Tensor | None) -> Tensor:
        """``asking`` attends to the packed ``states``. It is packed too, or has each text's token at ``positions``."""
        if positions is None:
            return self._of_all(asking, states, rows)
        return self._of_one(asking, states, rows, positions)

    @property
    def _scale(self) -> float:
        terms = 3 if self.distances else 1
        return (terms * self.query.out_features / self.heads) ** -0.5

    def _of_all(self, asking: Tensor, states: Tensor, rows: Rows) -> Tensor:
        queries, keys, values = (
            self._by_head(rows.pad(projected)).transpose(1, 2)
            for projected in (self.query(asking), self.key(states), self.value(states))
        )
        bias = self.bias
        if far := self.distances:
            index = far.index.expand(*queries.shape[:2], -1, -1)
            to_distance = torch.einsum("bhic,phc->bhip", queries, far.keys).gather(3, index)
            from_distance = torch.einsum("bhjc,phc->bhjp", keys, far.queries).gather(3, index.mT).mT
            bias = (to_distance + from_distance) * self._scale
        is_real = rows.mask[:, None, None]
        mask = is_real if bias is None else torch.where(is_real, bias.to(queries.dtype), -torch.inf)
        # Padding stands on the right, where no real token of a causal layer looks.
        attended = scaled_dot_product_attention(
            queries, keys, values, None if self.causal else mask, self.dropout, self.causal, scale=self._scale
        )
        return rows.pack(attended.transpose(1, 2)).flatten(1)

    def _of_one(self, asking: Tensor, states: Tensor, rows: Rows, positions: Tensor) -> Tensor:
        """No token needs a key or a value: q·(Wx + b) = (Wᵀq)·x + q·b, and Σp(Wx + b) = WΣpx + bΣp."""
        queries, padded = self._by_head(self.query(asking)), rows.pad(states)
        through_keys, offsets = self._through_keys(queries)
        scores = through_keys @ padded.mT + offsets[..., None]  # (texts, heads, length)
        if far := self.distances:
            through_keys, offsets = self._through_keys(far.queries)
            to_distance = torch.einsum("bhc,phc->bhp", queries, far.keys)
            index = far.index[positions[0]]  # DeBERTa pools the same position of every text.
            from_distance = torch.einsum("bjs,jhs->bhj", padded, through_keys[index]) + offsets[index].T
            scores = scores + to_distance[..., index] + from_distance
        scores = scores.float() * self._scale
        if self.bias is not None:
            scores = scores + self.bias[:, positions].transpose(0, 1)
        is_seen = rows.mask
        if self.causal:
            is_seen = torch.arange(padded.shape[1], device=padded.device) <= positions[:, None]
        weights = dropout(scores.masked_fill(~is_seen[:, None], -torch.inf).softmax(2), self.dropout).to(padded)
        mixed = torch.einsum("bhs,hcs->bhc", weights @ padded, self.value.weight.unflatten(0, (self.heads, -1)))
        return (mixed + weights.sum(2, keepdim=True) * self._by_head(self.value.bias)).flatten(1)

    def _through_keys(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Wᵀq and q·b, for (n, heads, head size) queries and the keys' projection."""
        weight = self.key.weight.unflatten(0, (self.heads, -1))
        return torch.einsum("nhc,hcs->nhs", queries, weight), (queries * self._by_head(self.key.bias)).sum(2)

    def _by_head(self, vectors: Tensor) -> Tensor:
        return vectors.unflatten(-1, (self.heads, -1))
