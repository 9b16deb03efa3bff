"""Messages and progress bars. They go to standard error, so standard output holds results alone."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
LOG_INTERVAL_SECONDS = 30
_bar_open = False


def _silent() -> bool:
    return os.environ.get("RANK", "0") != "0" or os.environ.get("DISSENSUS_QUIET") == "1"


def say(message: str) -> None:
    if not _silent():
        console.print(message)


@contextmanager
def progress(title: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield ``advance(count)``. A terminal gets a bar and a log file a line now and then; inner bars are hidden."""
    global _bar_open
    if _bar_open or _silent():
        yield lambda count: None
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    started = logged = time.monotonic()
    done = 0
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False)
    task = bar.add_task(title, total=total)

    def advance(count: int) -> None:
        nonlocal done, logged
        done += count
        bar.advance(task, count)
        now = time.monotonic()
        # The first items of a stage say little about its pace.
        if done > (total or 0) / 20 and not console.is_terminal and now - logged > LOG_INTERVAL_SECONDS:
            logged = now
            left = f"/{total}, about {(now - started) * (total - done) / done / 60:.1f} min left" if total else ""
            say(f"{title}: {done}{left}")

    _bar_open = True
    try:
        with bar:
            yield advance
    finally:
        _bar_open = False
    if (seconds := time.monotonic() - started) > 2:
        say(f"{title}: {done} in {seconds:.0f} s")
