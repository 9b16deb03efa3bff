"""Run the command, and have it kill itself at the Nth call of a function: ``killed.py module:Class.method N ARGS``."""

import os
import pkgutil
import signal
import sys

from dissensus.cli.main import main

path, calls, *arguments = sys.argv[1:]
owner_name, _, name = path.rpartition(".")
calls, _, stage = calls.partition(":")  # With a stage, only calls that are given its name count.
owner, seen = pkgutil.resolve_name(owner_name), []
original = getattr(owner, name)


def counted(*values, **options):
    result = original(*values, **options)
    if not stage or (stage in values and values[-1]):
        seen.append(1)
    if len(seen) == int(calls):
        os.kill(os.getpid(), signal.SIGKILL)
    return result


setattr(owner, name, counted)
main(arguments)
