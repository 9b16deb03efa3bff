"""A classifier's vectors with no work spent on padding, or on tokens that its head never reads."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from dissensus.encoders.backbone import Backbone

BERT_FAMILY = ("bert", "roberta", "xlm-roberta", "camembert")


def unpadded(backbone: Backbone, tokens: Mapping[str, Tensor]) -> Tensor:
    """What ``backbone(tokens)`` gives, up to rounding. Outside BERT's family it is just that call.

    Unlike a :class:`Stack`, it attends text by text and never reads a layer's weights, so it also runs in int8.
    """
    model = backbone.model
    if backbone.views != ["checkpoint"] or model.config.model_type not in BERT_FAMILY or model.config.is_decoder:
        return backbone(tokens)
    base, is_real = model.base_model, tokens["attention_mask"].bool()
    lengths = is_real.sum(1).tolist()
    states = base.embeddings(input_ids=tokens["input_ids"], token_type_ids=tokens.get("token_type_ids"))[is_real]
    *inner, last = base.encoder.layer
    for layer in inner:
        states = _layer(layer, states, lengths, states, lengths)
    starts = [0, *accumulate(lengths[:-1])]
    firsts = _layer(last, states[starts], [1] * len(lengths), states, lengths)
    pooled = base.pooler(firsts[:, None]) if base.pooler else model.classifier.dense(firsts).tanh()
    return pooled.float()


def _layer(layer: Any, asking: Tensor, asking_lengths: list[int], states: Tensor, lengths: list[int]) -> Tensor:
    """One layer's output for the tokens ``asking``, each of which attends to the ``states`` of its own text."""
    attention = layer.attention.self

    def by_text(vectors: Tensor, sizes: list[int]) -> tuple[Tensor, ...]:
        """(tokens, size) to one (1, heads, tokens, head size) per text."""
        return vectors.unflatten(1, (attention.num_attention_heads, -1)).transpose(0, 1)[None].split(sizes, dim=2)

    queries = by_text(attention.query(asking), asking_lengths)
    keys, values = by_text(attention.key(states), lengths), by_text(attention.value(states), lengths)
    attended = [text[0].transpose(0, 1) for text in map(scaled_dot_product_attention, queries, keys, values)]
    mixed = layer.attention.output(torch.cat(attended).flatten(1), asking)
    return layer.output(layer.intermediate(mixed), mixed)
