"""Hydra finds sweepers only in this namespace, and every Hydra program imports it, so it imports nothing heavy."""

from typing import Any

from hydra.plugins.sweeper import Sweeper


class OptunaSweeper(Sweeper):
    def __init__(self, **settings: Any) -> None:
        self.settings = settings

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.hydra_context, self.config = hydra_context, config

    def sweep(self, arguments: list[str]) -> None:
        from dissensus.sweeps.sweep import Sweep

        Sweep(self.settings, self.hydra_context, self.config, arguments).run()
