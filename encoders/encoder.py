"""The text encoder: frozen and cached, or trained in its last layers, through LoRA or in full."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import nn

from dissensus.datamodules.lightning import Examples
from dissensus.encoders.backbone import Backbone, blocks_of
from dissensus.encoders.embedder import Embedder
from dissensus.encoders.kept import is_keeping, kept
from dissensus.encoders.layer_store import cap_in_bytes
from dissensus.encoders.packed import PROBE, probe_batch
from dissensus.encoders.tokens import Text
from dissensus.foundation.cache import Cache
from dissensus.foundation.errors import require


class Encoder:
    """Says how text becomes a vector. Constructing it loads nothing.

    Args:
        views: how to pool; see :class:`dissensus.encoders.backbone.Backbone`.
        unfrozen_layers: how many of the last layers to train, or ``all`` for every weight.
        lora_rank: train LoRA adapters of this rank on every linear layer of the transformer's blocks.
        tokenizer: a folder to take the tokenizer from, in place of the model's own.
        precision: of the frozen model; see :class:`dissensus.encoders.embedder.Embedder`.
        fast_layers: train through :class:`dissensus.encoders.layered.LayeredBackbone`, which stores the output of
            frozen layers in the cache folder. Otherwise, and with LoRA, they run in every step, with dropout.
    """

    def __init__(
        self,
        name: str,
        revision: str | None = None,
        views: Sequence[str] = ("checkpoint",),
        max_length: int | None = 256,
        normalize_tweets: bool | str = False,
        batch_size: int = 32,
        unfrozen_layers: int | str = 0,
        lora_rank: int = 0,
        tokenizer: str | None = None,
        device: str | None = None,
        precision: str | None = None,
        fast_layers: bool = False,
    ) -> None:
        require(
            unfrozen_layers == "all" or (isinstance(unfrozen_layers, int) and unfrozen_layers >= 0),
            f"unfrozen_layers must be a number from 0, or all, not {unfrozen_layers!r}.",
        )
        self.embedder = Embedder(
            name, revision, views, max_length, normalize_tweets, batch_size, device, precision, tokenizer
        )
        self.unfrozen_layers, self.lora_rank, self.fast_layers = unfrozen_layers, lora_rank, fast_layers

    @property
    def frozen(self) -> bool:
        return self.unfrozen_layers == 0 and not self.lora_rank

    @property
    def stands_alone(self) -> bool:
        """Whether training replaces every weight, so that the original checkpoint is not needed afterwards."""
        return self.unfrozen_layers == "all" and not self.lora_rank

    def check(self) -> None:
        """Refuse a missing model, an impossible view, or a tokenizer that could not be saved after training."""
        self.embedder.check()
        if not self.frozen:
            cap_in_bytes()
            kept("saved tokenizer", self.embedder.tokenizer.identity, self._check_saving)

    def examples(self, texts: Sequence[Text], cache: Cache) -> Examples:
        """Vectors under ``text`` if frozen, otherwise tokens."""
        if self.frozen:
            return Examples({"text": torch.from_numpy(self.embedder.embed(texts, cache))})
        return Examples({}, self.embedder.tokenizer.many(texts), self.embedder.tokenizer.pad)

    def module(self) -> Backbone | None:
        """A new trainable copy of the transformer, in training mode, or None if it is frozen."""
        if self.frozen:
            return None
        is_layered = self.fast_layers and not self.lora_rank
        backbone = self._layered() if is_layered else Backbone(self.embedder.checkpoint, self.embedder.views)
        backbone.origin.update(unfrozen_layers=self.unfrozen_layers, lora_rank=self.lora_rank, fast_layers=is_layered)
        blocks = blocks_of(backbone)
        backbone.requires_grad_(False)
        if self.lora_rank:
            _add_adapters(backbone, self.lora_rank)
        if isinstance(self.unfrozen_layers, str):
            backbone.requires_grad_(True)
        else:
            require(self.unfrozen_layers <= len(blocks), f"unfrozen_layers is above the model's {len(blocks)} layers.")
            for block in blocks[len(blocks) - self.unfrozen_layers :]:
                block.requires_grad_(True)
        self._freeze_unused(backbone)
        for weight in backbone.parameters() if is_layered and is_keeping() else ():
            if weight.requires_grad:
                weight.data = weight.data.clone()  # The frozen ones stay shared with the kept model.
        return backbone.train()

    def save(self, folder: Path, backbone: Backbone) -> None:
        """Write the tokenizer and config, and the weights too if they stand alone."""
        (backbone.model if self.stands_alone else backbone.model.config).save_pretrained(folder)
        self.embedder.tokenizer.save(folder)

    def release(self) -> None:
        self.embedder.release()

    def _check_saving(self) -> None:
        with TemporaryDirectory() as folder:
            self.embedder.checkpoint.load("AutoConfig").save_pretrained(folder)
            self.embedder.tokenizer.save(Path(folder))

    def _layered(self) -> Backbone:
        from dissensus.encoders.layered import LayeredBackbone, fingerprint  # It imports the compiler, which is slow.

        checkpoint, views, tokenizer = self.embedder.checkpoint, self.embedder.views, self.embedder.tokenizer

        def load() -> tuple[LayeredBackbone, list[int]]:
            with torch.random.fork_rng(devices=[]):  # A job must draw the same numbers whether it loads or not.
                torch.default_generator.manual_seed(0)
                backbone = LayeredBackbone(checkpoint, views, probe_batch(tokenizer))
            return backbone, fingerprint(backbone.parameters()) if is_keeping() else []

        def is_intact(loaded: tuple[LayeredBackbone, list[int]]) -> bool:
            return fingerprint(loaded[0].parameters()) == loaded[1]  # A callback may have trained frozen weights.

        backbone, _ = kept("model", (checkpoint.identity, checkpoint.name, views), load, is_intact)
        return backbone.sharing_weights() if is_keeping() else backbone

    def _freeze_unused(self, backbone: Backbone) -> None:
        """DDP wants a gradient for every trainable weight, and some, such as the checkpoint's classifier, get none."""
        tokenizer = self.embedder.tokenizer
        weights = [weight for weight in backbone.parameters() if weight.requires_grad]
        with torch.enable_grad():
            vector = backbone(tokenizer.pad([tokenizer(PROBE[0])]))
            require(vector.requires_grad, "The encoder's views lie below its unfrozen layers, so nothing would train.")
            gradients = torch.autograd.grad(vector.sum(), weights, allow_unused=True)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.requires_grad_(gradient is not None)


def _add_adapters(backbone: Backbone, rank: int) -> None:
    from peft import LoraConfig, inject_adapter_in_model
    from transformers.pytorch_utils import Conv1D  # GPT-2's linear layer, which holds its weight transposed.

    inside = {module for block in blocks_of(backbone) for module in block.modules()}
    targets = {
        name: module
        for name, module in backbone.model.named_modules()
        if module in inside and isinstance(module, nn.Linear | Conv1D)
    }
    transposed = any(isinstance(module, Conv1D) for module in targets.values())
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=list(targets), fan_in_fan_out=transposed)
    inject_adapter_in_model(config, backbone.model)
