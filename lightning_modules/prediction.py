"""Running a trained module over examples."""

from contextlib import nullcontext

import numpy as np
import torch
from pytorch_lightning.utilities import move_data_to_device

from dissensus.datamodules.batching import evaluation_batches
from dissensus.datamodules.lightning import Examples
from dissensus.encoders.onednn import OneDnn
from dissensus.encoders.precision import on_device
from dissensus.foundation import world
from dissensus.foundation.console import progress
from dissensus.lightning_modules.base import VotesModule
from dissensus.lightning_modules.decoding import Decoded, in_order

PREDICTION_BATCH = 64


def predict(module: VotesModule, examples: Examples, device: torch.device) -> Decoded:
    """Each example's rates, once and in order, on every rank."""
    on_device(module, device, "The trained network").eval()
    tokens = np.maximum(examples.lengths, 1)
    batches = evaluation_batches(examples.lengths, PREDICTION_BATCH)[world.rank() :: world.size()]
    work = [int(tokens[rows].sum()) for rows in batches]
    mine = []
    is_compiled = module.recipe and module.recipe.compile  # The compiler chooses kernels of its own.
    kernels = OneDnn(module.encoder) if module.encoder and not is_compiled else nullcontext()
    with torch.no_grad(), kernels, progress("Predicting", sum(map(len, batches)), work=sum(work)) as advance:
        for rows, size in zip(batches, work, strict=True):
            mine.append((rows, module.decoded(move_data_to_device(examples.batch(rows), device))))
            advance(len(rows), size)
    return in_order(*zip(*(batch for part in world.gather(mine) for batch in part), strict=True))[1]
