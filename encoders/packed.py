"""A transformer that spends nothing on padding, on layers above its views, or on tokens that they never read."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from dissensus.encoders.attention import Rows
from dissensus.encoders.backbone import CLASSIFIER_VIEWS, POOLINGS, Backbone
from dissensus.encoders.hub import Checkpoint
from dissensus.encoders.stacks import STACKS, Stack
from dissensus.encoders.tokens import Text, Tokenizer
from dissensus.foundation.console import detail

PROBE = Text("a", "b"), Text("The food was good, I suppose.", "It was not bad.")
TOLERANCE = 1e-4  # Of the self-check, as a share of the largest value.


def probe_batch(tokenizer: Tokenizer) -> dict[str, Tensor]:
    return tokenizer.pad([tokenizer(text) for text in PROBE])


class PackedBackbone(Backbone):
    """It runs the model's own forward pass, unless a :class:`Stack` gives the same on the ``probe``.

    That is checked in float32, since half precision rounds by as much as a missing part would change.

    Args:
        probe: a padded batch of texts of different lengths.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        views: Sequence[str],
        probe: Mapping[str, Tensor],
        dtype: torch.dtype = torch.float32,
    ) -> None:
        has_stack = checkpoint.config.get("model_type") in STACKS
        super().__init__(checkpoint, views, torch.float32 if has_stack else dtype)
        self.eval()
        self.stack = self._checked_stack(probe) if has_stack else None
        if has_stack:
            self.to(dtype)
        if not self.stack:
            detail(f"{checkpoint.name} runs through Transformers' own forward pass.")

    def forward(self, tokens: Mapping[str, Tensor]) -> Tensor:
        return self._stacked(self.stack, tokens) if self.stack else super().forward(tokens)

    @torch.no_grad()
    def _checked_stack(self, probe: Mapping[str, Tensor]) -> Stack | None:
        config = self.model.config
        views = CLASSIFIER_VIEWS if config.is_encoder_decoder else {*CLASSIFIER_VIEWS, *POOLINGS}
        skips_layers = any(getattr(config, f"{side}_layerdrop", 0) for side in ("encoder", "decoder"))
        if skips_layers or not views.issuperset(view.partition(":")[0] for view in self.views):
            return None
        stack, expected = STACKS[config.model_type](self.model), super().forward(probe)
        try:
            error = (self._stacked(stack, probe) - expected).abs().max()
        except (AttributeError, TypeError, RuntimeError):  # A variant with other parts.
            return None
        return stack if error <= TOLERANCE * expected.abs().max() else None

    def _start(self, stack: Stack, tokens: Mapping[str, Tensor], rows: Rows, deepest: int) -> tuple[int, Tensor]:
        """How many layers have been run, which is at most ``deepest``, and their packed output."""
        return 0, stack.embed(tokens, rows)

    def _stacked(self, stack: Stack, tokens: Mapping[str, Tensor]) -> Tensor:
        rows, vectors = Rows(tokens["attention_mask"]), dict[str, Tensor]()
        read = {view: _pooling_and_depth(view, len(stack.layers)) for view in self.views}
        depths = [depth for _, depth in read.values()]
        start, states = self._start(stack, tokens, rows, min(*depths, len(stack.layers) - 1))
        for depth in range(start, max(depths) + 1):
            poolings = {view: pooling for view, (pooling, at) in read.items() if at == depth}
            if depth == max(depths) > start and set(poolings.values()) == {"first"}:
                one_token = stack.run(stack.layers[depth - 1], states, rows, stack.pooled_positions(tokens))
                vectors.update(dict.fromkeys(poolings, one_token))
                break
            if depth > start:
                states = stack.run(stack.layers[depth - 1], states, rows)
            if poolings:
                padded = rows.pad(states).float()
                vectors.update({view: POOLINGS[pooling](padded, rows.mask) for view, pooling in poolings.items()})
        for view in CLASSIFIER_VIEWS.intersection(self.views):
            with self._tapped() as tapped:
                stack.classify(vectors[view].to(states.dtype))
            vectors[view] = tapped[view]
        return torch.cat([vectors[view].float() for view in self.views], dim=1)


def _pooling_and_depth(view: str, layers: int) -> tuple[str, int]:
    """A classifier reads one token of the last layer."""
    pooling, _, depth = view.partition(":")
    return "first" if view in CLASSIFIER_VIEWS else pooling, int(depth or layers)
