"""Training and validation, as all models here share them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from dissensus.datamodules.items import LabelSpace
from dissensus.datamodules.lightning import Batch, Examples
from dissensus.evaluation.gold import Gold
from dissensus.evaluation.metrics import higher_is_better, score
from dissensus.foundation import world
from dissensus.foundation.errors import require
from dissensus.lightning_modules import schedulers
from dissensus.lightning_modules.heads import Head
from dissensus.losses import Criterion, Output

HeadFactory = Callable[[int, int], Head]


@dataclass(frozen=True)
class Recipe:
    """How to train: AdamW under a schedule, judged by the validation metric ``monitor``."""

    criterion: Criterion
    learning_rate: float
    weight_decay: float = 0.0
    scheduler: Callable[..., LRScheduler] = schedulers.linear
    monitor: str = "manhattan"


class VotesModule(LightningModule):
    """Features, dropout and a head. A subclass says what the features are.

    Args:
        encoder: maps ``batch["tokens"]`` to vectors. None where ``batch["text"]`` holds them already.
        recipe: None for a model that only predicts.
    """

    def __init__(
        self,
        space: LabelSpace,
        encoder: nn.Module | None,
        head: Head,
        dropout: float,
        decoding: str,
        recipe: Recipe | None,
    ) -> None:
        super().__init__()
        self.space, self.decoding = space, decoding
        self.encoder, self.dropout, self.head = encoder, nn.Dropout(dropout), head
        self.recipe, self.criterion = recipe, recipe.criterion if recipe else None
        self.plateau: ReduceLROnPlateau | None = None
        self._plateau_state: dict[str, Any] | None = None
        self._validated: list[tuple[np.ndarray, ...]] = []
        self._sums: dict[str, Any] = {}

    def features(self, batch: Batch) -> Tensor:
        return batch["text"] if self.encoder is None else self.encoder(batch["tokens"])

    def prepare(self, train: Examples) -> None:
        """Fit whatever depends on the training split alone, such as class weights."""
        self.head.prepare(train.tensors["rates"])
        if self.criterion:
            self.criterion.prepare(self.head.target(train.tensors["rates"], train.tensors["majority"]))

    def forward(self, batch: Batch) -> Output:
        return self.head(self.dropout(self.features(batch)))

    def learned_state(self) -> dict[str, Tensor]:
        """The weights that prediction needs and that no pretrained checkpoint holds."""
        trainable = {name for name, weight in self.named_parameters() if weight.requires_grad}
        return {
            name: value.detach().to("cpu", copy=True)
            for name, value in self.state_dict().items()
            if name in trainable or not name.startswith(("encoder.", "criterion."))
        }

    def predict_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        output = self(batch)
        require(output.logits.isfinite().all(), "Training diverged: the model gives NaN. Lower model.learning_rate.")
        with torch.autocast(self.device.type, enabled=False):
            return self.head.decode(output, self.decoding)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        assert self.criterion is not None
        output = self(batch)
        progress = self.global_step / max(self.trainer.estimated_stepping_batches - 1, 1)
        with torch.autocast(self.device.type, enabled=False):
            terms = self.criterion(output, self.head.target(batch["rates"], batch["majority"]), progress)
        loss = torch.stack(list(terms.values())).sum()
        for name, value in {"steps": torch.ones(()), "loss": loss, **terms}.items():
            self._sums[name] = self._sums.get(name, 0) + value.detach()
        return loss

    def on_train_epoch_end(self) -> None:
        # Summed by hand: `self.log` in every step takes longer than the step itself when the encoder is frozen.
        assert self.criterion is not None
        parts = world.gather({name: float(value) for name, value in self._sums.items()})
        self._sums = {}
        steps = sum(part.pop("steps") for part in parts)
        means = {name: sum(part[name] for part in parts) / steps for name in parts[0]}
        require(
            np.isfinite(means["loss"]), "Training diverged: the loss is NaN or infinite. Lower model.learning_rate."
        )
        values = {
            **means,
            **self.criterion.settings(),
            "learning_rate": self.trainer.optimizers[0].param_groups[0]["lr"],
        }
        self.log_dict({f"train/{name}": float(value) for name, value in values.items()}, rank_zero_only=True)

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        columns = batch["index"], self.predict_step(batch), batch["rates"], batch["majority"]
        self._validated.append(tuple(column.cpu().numpy() for column in columns))

    def on_validation_epoch_end(self) -> None:
        batches = [batch for part in world.gather(self._validated) for batch in part]
        self._validated = []
        index, predicted, rates, majority = map(np.concatenate, zip(*batches, strict=True))
        once = np.unique(index, return_index=True)[1]
        scores = score(predicted[once].astype(float), Gold(self.space, rates[once].astype(float), majority[once]))
        # Every rank holds the same scores already.
        self.log_dict({f"val/{name}": value for name, value in scores.items() if "/" not in name}, rank_zero_only=True)
        if self.plateau and self.recipe and not self.trainer.sanity_checking:
            monitor = self.recipe.monitor
            self.plateau.step(-scores[monitor] if higher_is_better(monitor) else scores[monitor])

    def configure_optimizers(self) -> Any:
        assert self.recipe is not None
        optimizer = torch.optim.AdamW(
            [weight for weight in self.parameters() if weight.requires_grad],
            lr=self.recipe.learning_rate,
            weight_decay=self.recipe.weight_decay,
            fused=self.device.type == "cpu" or None,  # On a GPU, Lightning cannot clip a fused optimiser's gradients.
        )
        steps = int(self.trainer.estimated_stepping_batches)
        scheduler = self.recipe.scheduler(optimizer, steps, self.trainer.max_epochs)
        if isinstance(scheduler, ReduceLROnPlateau):
            # Stepped here, as Lightning would step it after the epoch's checkpoint and a resumed run would differ.
            self.plateau = scheduler
            if self._plateau_state:
                scheduler.load_state_dict(self._plateau_state)
            return optimizer
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["plateau"] = self.plateau and self.plateau.state_dict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._plateau_state = checkpoint["plateau"]
