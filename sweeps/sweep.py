"""A whole sweep: search, rerun the best config over seeds, and write the sweep folder."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock
from hydra.core.plugins import Plugins
from omegaconf import DictConfig, OmegaConf
from optuna.trial import TrialState

from dissensus.evaluation.metrics import higher_is_better
from dissensus.evaluation.reports.comparison import write_comparison
from dissensus.foundation.cache import digest
from dissensus.foundation.console import say
from dissensus.foundation.errors import UserError, require
from dissensus.pipeline.experiment import check_config
from dissensus.pipeline.job import Job
from dissensus.pipeline.validation import check_keys, check_section, fits
from dissensus.sweeps import summary
from dissensus.sweeps.jobs import job_from, plain, quote
from dissensus.sweeps.runners import LaunchedTask, Next, Task, run_here, run_launched
from dissensus.sweeps.space import Space
from dissensus.sweeps.study import Ledger, check_url, open_study
from dissensus.sweeps.workers import Outcome

IN_A_TRIAL = ["run.test=false", "run.artifacts=false"]
MAY_CHANGE = ("logger", "trainer=", "trainer.devices", "trainer.accelerator")  # Between workers or on a resume.


@dataclass(frozen=True)
class SweepSettings:
    n_trials: int
    n_jobs: int
    seed: int
    pruning: bool
    time_limit: float | None
    max_failures: int
    final_seeds: int
    storage: str | None
    study_name: str | None
    space: Mapping[str, Any]


class Sweep:
    def __init__(
        self, settings: Mapping[str, Any], hydra_context: Any, config: DictConfig, arguments: list[str]
    ) -> None:
        values: Any = OmegaConf.to_container(OmegaConf.create(dict(settings)), resolve=True)
        check_section(values, SweepSettings, "hydra.sweeper")
        self.settings = SweepSettings(**values)
        require(
            min(self.settings.n_trials, self.settings.n_jobs) > 0,
            "hydra.sweeper.n_trials and n_jobs must be at least 1.",
        )
        self.hydra_context, self.config = hydra_context, config
        self.composing = threading.Lock()  # Hydra's composition is not thread-safe.
        self.base = plain(config)
        check_keys(self.base)
        self.presets = [one for one in arguments if one.startswith(("experiment=", "sweep="))]
        self.space = Space(self.settings.space, arguments, self._current, self._fits)
        signature = [line for line in self.space.signature if not line.startswith(MAY_CHANGE)]
        name = "-".join([*(str(self._current(group)) for group in ("experiment", "sweep")), digest(signature)[:8]])
        folder = Path(config.hydra.sweep.dir)
        self.folder = (folder.with_name(name) if folder.name == "AUTO" else folder).resolve()
        config.hydra.sweep.dir = str(self.folder)
        url = self.settings.storage or f"sqlite:///{self.folder / 'study.sqlite'}"
        check_url(url)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.where: dict[str, Any] = {
            "url": url,
            "name": self.settings.study_name or (name if self.settings.storage else "sweep"),
            "maximise": higher_is_better(self.base["model"]["monitor"]),
            "pruning": self.settings.pruning,
            "by_fold": bool(self.base["data"]["folds"]),
        }
        limits = self.settings.n_trials, self.settings.max_failures, self.settings.seed
        self.ledger = Ledger(open_study(**self.where), signature, *limits)
        self.launched = LaunchedTask(self.where, self.settings.time_limit, [], len(self.ledger.trials()))

    def run(self) -> None:
        ledger = self.ledger
        say(f"Sweep folder: {self.folder}. Run the same command again to resume it.")
        ledger.recover(self.settings.time_limit)
        try:
            self._run(self._next_trial)
        finally:
            summary.write_trials(ledger.study, self.folder)
        if ledger.over_budget or not ledger.trials(TrialState.COMPLETE, TrialState.RUNNING):
            cause = "".join(f" The last cause: {trial.user_attrs['cause']}" for trial in ledger.failures()[-1:])
            raise UserError(
                f"The sweep stopped after {len(ledger.failures())} failed trials (hydra.sweeper.max_failures).{cause}"
            )
        if running := ledger.trials(TrialState.RUNNING):
            say(f"Other workers still run {len(running)} trials. The last to finish reruns the best config.")
            return
        with FileLock(self.folder / ".final.lock"):
            self._conclude()

    def _conclude(self) -> None:
        best = self.ledger.study.best_trial
        overrides = best.user_attrs["overrides"] + ["data.folds=null"] * self.where["by_fold"]
        summary.write_best(self.folder, self._compose(Task(overrides, self.folder)))
        say(f"Trial {best.number} is the best, at {best.value:.4f}. Its config: {self.folder / 'best.yaml'}")
        seeds = range(self.base["seed"], self.base["seed"] + self.settings.final_seeds)
        folder = self.folder / "best" / f"trial-{best.number}"
        tasks = iter([Task([*overrides, f"seed={seed}", "resume=true"], folder / f"seed-{seed}") for seed in seeds])
        self._run(lambda: next(tasks, None))
        print(write_comparison(self.folder, self.folder).markdown)
        print(f"Report: {self.folder / 'report.html'}")

    def _run(self, next_task: Next) -> None:
        settings = self.settings
        if self.config.hydra.launcher._target_.endswith("BasicLauncher"):
            run_here(next_task, self._done, self._compose, self.base["trainer"], settings.n_jobs, settings.time_limit)
            return
        launcher = Plugins.instance().instantiate_launcher(self.hydra_context, self.launched, self.config)
        pin = [f"hydra.sweep.dir={quote(self.folder)}", "hydra.sweep.subdir='launcher/${hydra.job.num}'"]
        run_launched(next_task, self._done, launcher, self.launched, settings.n_jobs, pin)

    def _next_trial(self) -> Task | None:
        asked = self.ledger.ask(self.space.suggest)
        return asked and Task(asked[1] + IN_A_TRIAL, self.folder / "trials" / str(asked[0].number), asked[0])

    def _done(self, task: Task, outcome: Outcome) -> None:
        if task.trial:
            outcome = self.ledger.tell(task.trial, outcome)
        detail = outcome.cause or ("" if outcome.value is None else f"{outcome.value:.4f}")
        say(f"{f'Trial {task.trial.number}' if task.trial else task.folder.name} {outcome.state} {detail}")
        require(task.trial or outcome.state == "finished", f"The rerun in {task.folder} failed: {outcome.cause}")

    def _load(self, overrides: list[str]) -> DictConfig:
        with self.composing:
            return self.hydra_context.config_loader.load_sweep_config(self.config, overrides)

    def _compose(self, task: Task) -> Job:
        config = self._load(task.overrides)
        job = replace(job_from(config, config.hydra, task.folder), group=self.folder.name)
        check_config(job.config)
        return job

    def _current(self, key: str) -> Any:
        choices = self.config.hydra.runtime.choices
        return choices[key] if key in choices else OmegaConf.select(self.config, key)

    def _fits(self, objective: str, loss: str) -> bool:
        config = self._load([*self.presets, f"objective={objective}", f"loss={loss}"])
        return fits(dict(config.objective), dict(config.loss))
