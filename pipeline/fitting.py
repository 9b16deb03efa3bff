"""Running Lightning on one module."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities import move_data_to_device

from dissensus.datamodules.batching import evaluation_batches
from dissensus.datamodules.lightning import Examples, VotesDataModule
from dissensus.foundation import world
from dissensus.foundation.cache import Cache
from dissensus.foundation.console import progress
from dissensus.lightning_modules import VotesModule
from dissensus.pipeline.callbacks import Bar, Epoch, Reseed, SafeCheckpoints, Selection
from dissensus.pipeline.distributed import StartedRanks, local_size
from dissensus.pipeline.settings import Config
from dissensus.pipeline.validation import build

PREDICTION_BATCH = 64


@dataclass(frozen=True)
class Context:
    """What a job lends to its stages.

    Attributes:
        checkpoints: where training keeps its state for a resume. None keeps nothing.
        on_epoch: told the name of what is training, and each epoch's metrics.
    """

    cache: Cache = field(default_factory=Cache)
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    checkpoints: Path | None = None
    on_epoch: Callable[[str, Epoch], None] = lambda name, epoch: None


def fit(
    module: VotesModule,
    data: VotesDataModule,
    trainer: Config,
    context: Context,
    name: str,
    monitor: str | None = None,
    patience: int | None = None,
) -> Selection:
    """Train, from the checkpoint called ``name`` if there is one, and leave the module with its best weights."""
    path = context.checkpoints and context.checkpoints / f"{name}.ckpt"
    selection = Selection(monitor, patience, path, lambda epoch: context.on_epoch(name, epoch))
    bar = Bar(f"Training {name}")
    options = build(trainer)
    ranked = dist.is_initialized()
    options.update(
        accelerator=context.device.type,
        devices=local_size() if ranked else 1,
        num_nodes=world.size() // local_size(),
        strategy="ddp" if ranked else "auto",
        precision=trainer["precision"] if context.device.type == "cuda" else "32-true",
        callbacks=[*options.get("callbacks", []), Reseed(data.seed), bar, selection],
        plugins=[SafeCheckpoints(), StartedRanks() if ranked else LightningEnvironment()],
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
        use_distributed_sampler=False,
        limit_val_batches=options.get("limit_val_batches") if data.val else 0,
    )
    module.prepare(data.train)
    with bar.stack:
        Trainer(**options).fit(module.train(), datamodule=data, ckpt_path=path if path and path.exists() else None)
    module.load_state_dict(selection.best_weights, strict=False)
    module.trainer = None
    return selection


def predict(module: VotesModule, examples: Examples, device: torch.device) -> np.ndarray:
    """Rates for each example, once and in order, on every rank: (items, labels)."""
    module.to(device).eval()
    batches = evaluation_batches(examples.lengths, PREDICTION_BATCH)[world.rank() :: world.size()]
    mine = []
    with torch.no_grad(), progress("Predicting", sum(map(len, batches))) as advance:
        for rows in batches:
            mine.append((rows, module.predict_step(move_data_to_device(examples.batch(rows), device)).cpu().numpy()))
            advance(len(rows))
    rates = np.empty((len(examples), len(module.space)))
    for rows, values in (batch for part in world.gather(mine) for batch in part):
        rates[rows] = values
    if module.space.kind != "multi":  # A head with a sigmoid per label does not know that they exclude each other.
        rates = (rates + 1e-12) / (rates + 1e-12).sum(1, keepdims=True)
    return rates
