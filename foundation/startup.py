"""What a process of ours sets up before it imports the large libraries."""

import atexit
import gc
import os
import sys

from dissensus.foundation.quiet import quieten


def prepare_process() -> None:
    sys.path.append(os.getcwd())  # So that `_target_` finds the user's own modules.
    quieten()
    # PyTorch, Lightning and Transformers make so many lasting objects that walking them, again and again during
    # the imports and once more at exit, takes a third of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
