"""Length-sorted batches for inference."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from dissensus.encoders.precision import is_out_of_memory
from dissensus.foundation.console import say
from dissensus.foundation.errors import require

T = TypeVar("T")


def sorted_batches(
    lengths: Sequence[int], batch_size: int, run: Callable[[list[int]], T], most_tokens: int | None = None
) -> Iterator[tuple[list[int], T]]:
    """Yield ``(positions, run(positions))``, longest first, halving the batch when a GPU runs out of memory."""
    order = sorted(range(len(lengths)), key=lambda position: -lengths[position])
    start = 0
    while start < len(order):
        fitting = max(most_tokens // lengths[order[start]], 1) if most_tokens else batch_size
        batch = order[start : start + min(batch_size, fitting)]
        try:
            result = run(batch)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            require(batch_size > 1, "One text does not fit in the device's memory. Lower max_length.")
            batch_size //= 2
            say(f"Out of memory: reading {batch_size} texts at a time.")
            continue
        start += len(batch)
        yield batch, result
