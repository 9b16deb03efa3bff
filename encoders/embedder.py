"""A frozen encoder, whose outputs are a cached stage."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch

from dissensus.encoders.backbone import Backbone, check_views, reads_leading_classifier
from dissensus.encoders.batches import sorted_batches
from dissensus.encoders.hub import Checkpoint
from dissensus.encoders.onednn import ROWS, OneDnn
from dissensus.encoders.packed import PackedBackbone, probe_batch
from dissensus.encoders.precision import (
    inference,
    inference_dtype,
    on_device,
    pick_device,
    precision_key,
    require_finite,
)
from dissensus.encoders.tokens import SavedTokenizer, Text, Tokenizer
from dissensus.foundation.cache import Cache, digest

USUAL_CHARACTERS_PER_TOKEN = 4.5
TEXTS_PER_SORT = 4096
LONGEST_INPUT = 8192  # Tokens, for a model that states no limit or a higher one.


class Embedder:
    """Gives one vector per text; see :class:`Backbone` for ``views``. The model loads only for uncached texts.

    Args:
        max_length: in tokens. None is the model's own limit.
        precision: ``float32``, ``bfloat16``, ``float16``, or ``auto`` for the fastest that the device has in hardware.
            None is float32, or half precision on a GPU.
        tokenizer: a saved model's folder to take the tokenizer from, in place of the model's own.
    """

    def __init__(
        self,
        name: str,
        revision: str | None = None,
        views: Sequence[str] = ("checkpoint",),
        max_length: int | None = 256,
        normalize_tweets: bool | str = False,
        batch_size: int = 32,
        device: str | None = None,
        precision: str | None = None,
        tokenizer: str | None = None,
    ) -> None:
        self.checkpoint = Checkpoint(name, revision)
        length = LONGEST_INPUT if max_length is None else max_length
        self.tokenizer = (
            SavedTokenizer(Checkpoint(tokenizer), length, normalize_tweets)
            if tokenizer
            else Tokenizer(self.checkpoint, length, normalize_tweets)
        )
        self.views, self.batch_size, self.device = list(views), batch_size, device
        self.max_length, self.precision = max_length, precision

    @property
    def identity(self) -> str:
        reading = self.tokenizer.max_length, self.tokenizer.normalize_tweets
        marked = reads_leading_classifier(self.checkpoint, self.views)
        views = [*self.views, "of the classifier"] if marked else self.views
        return digest(self.checkpoint.identity, views, *reading, *precision_key(self.precision, self.device))

    @cached_property
    def backbone(self) -> Backbone:
        device = pick_device(self.device)
        with torch.random.fork_rng(devices=[]):  # A cold run must draw the same random numbers as a warm one.
            probe = probe_batch(self.tokenizer)
            backbone = PackedBackbone(self.checkpoint, self.views, probe, inference_dtype(device, self.precision))
        return on_device(backbone, device, self.checkpoint.name)

    @cached_property
    def _kernels(self) -> OneDnn:
        return OneDnn(self.backbone)

    def check(self) -> None:
        """Refuse a missing model or device, or an impossible view, from the checkpoint's config alone."""
        inference_dtype(pick_device(self.device), self.precision)
        check_views(self.checkpoint, self.views)

    def release(self) -> None:
        """Free the model's memory. It loads again when needed."""
        for name in ("backbone", "_kernels"):
            self.__dict__.pop(name, None)

    def embed(self, texts: Sequence[Text], cache: Cache | None = None) -> np.ndarray:
        """Return (texts, size) in float32."""

        def compute(missing: list[int]) -> Iterator[dict[int, bytes]]:
            for start in range(0, len(missing), TEXTS_PER_SORT):
                part = missing[start : start + TEXTS_PER_SORT]
                for batch, vectors in self.batches([texts[position] for position in part]):
                    yield {part[at]: vector.tobytes() for at, vector in zip(batch, vectors, strict=True)}

        identity = self.identity
        keys = [digest(identity, *self.tokenizer.key(text)) for text in texts]
        values = (cache or Cache()).resolve("encoding", keys, compute, list(map(self.size, texts)))
        vectors = np.array([np.frombuffer(value, dtype="<f4") for value in values])
        require_finite(vectors, self.checkpoint.name, inference_dtype(pick_device(self.device), self.precision))
        return vectors

    def size(self, text: Text) -> float:
        """About how many characters of it are read, which stands for its tokens without loading the tokenizer."""
        return 1 + min(sum(len(field or "") for field in text), self.tokenizer.max_length * USUAL_CHARACTERS_PER_TOKEN)

    def batches(self, texts: Sequence[Text]) -> Iterator[tuple[list[int], np.ndarray]]:
        """Yield positions with their vectors, one length-sorted batch at a time."""
        tokens = [self.tokenizer(text) for text in texts]
        backbone, kernels = self.backbone, self._kernels

        @inference()
        def run(batch: list[int]) -> np.ndarray:
            padded = self.tokenizer.pad([tokens[position] for position in batch])
            with kernels:
                vectors = backbone({name: values.to(backbone.model.device) for name, values in padded.items()})
            values = vectors.cpu().numpy().astype("<f4")
            require_finite(values, self.checkpoint.name, backbone.model.dtype)
            return values

        most_tokens = ROWS * torch.get_num_threads() if kernels.weights else None
        return sorted_batches([len(row["input_ids"]) for row in tokens], self.batch_size, run, most_tokens)
