"""Where trials run: in this machine's workers, or through a Hydra launcher."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from optuna import Trial

from dissensus.pipeline.job import Job
from dissensus.sweeps.jobs import job_from
from dissensus.sweeps.study import INTERRUPTED, open_study, reporter
from dissensus.sweeps.workers import Outcome, WorkerGroup, device_sets


@dataclass(frozen=True)
class Task:
    """A trial, or with no ``trial`` one of the final reruns."""

    overrides: list[str]
    folder: Path
    trial: Trial | None = None


Next = Callable[[], Task | None]
Done = Callable[[Task, Outcome], None]


def run_here(
    next_task: Next, done: Done, compose: Callable[[Task], Job], trainer: Any, n_jobs: int, time_limit: float | None
) -> None:
    """Keep ``n_jobs`` groups of workers busy, each on its own devices, until there is no next task."""

    def serve(group: WorkerGroup) -> None:
        while not group.cancelled.is_set() and (task := next_task()):
            outcome = Outcome("failed", cause=INTERRUPTED)
            try:
                limit = time_limit if task.trial else None
                outcome = group.run(compose(task), reporter(task.trial) if task.trial else None, limit)
            finally:
                done(task, outcome)

    with ExitStack() as stack:
        devices = device_sets(trainer, n_jobs)
        # The first trial may fill a cold store, which is worth a progress bar if there is a screen to itself.
        groups = [stack.enter_context(WorkerGroup(one, quiet=n_jobs > 1)) for one in devices]
        pool = stack.enter_context(ThreadPoolExecutor(n_jobs))
        futures = [pool.submit(serve, group) for group in groups]
        try:
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        finally:
            for group in groups:
                group.cancelled.set()


@dataclass
class LaunchedTask:
    """The function that a Hydra launcher runs, perhaps on another machine. It reports to the shared study itself."""

    study: dict[str, Any]
    time_limit: float | None
    batch: list[tuple[Path, int | None]]
    first: int = 0

    def __call__(self, config: DictConfig) -> Outcome:
        hydra = HydraConfig.get()
        folder, trial_id = self.batch[hydra.job.num - self.first]
        job = job_from(config, hydra, folder)
        with WorkerGroup(device_sets(job.config["trainer"], 1)[0]) as group:
            if trial_id is None:
                return group.run(job)
            return group.run(job, reporter(Trial(open_study(**self.study), trial_id)), self.time_limit)


def run_launched(
    next_task: Next, done: Done, launcher: Any, function: LaunchedTask, n_jobs: int, pin: list[str]
) -> None:
    """Launch ``n_jobs`` tasks at a time, with ``pin`` added to their overrides."""

    def batches() -> Iterator[list[Task]]:
        while batch := [task for _ in range(n_jobs) if (task := next_task())]:
            yield batch

    for batch in batches():
        function.batch = [(task.folder, task.trial._trial_id if task.trial else None) for task in batch]
        outcomes = [Outcome("failed", cause=INTERRUPTED)] * len(batch)
        try:
            returns = launcher.launch([task.overrides + pin for task in batch], initial_job_idx=function.first)
            outcomes = [_outcome(returned) for returned in returns]
        except Exception as error:  # The scheduler lost or refused a job, and the launcher does not say which.
            outcomes = [Outcome("failed", cause=f"The launcher failed: {error}")] * len(batch)
        finally:
            for task, outcome in zip(batch, outcomes, strict=True):
                done(task, outcome)
        function.first += len(batch)


def _outcome(returned: Any) -> Outcome:
    try:
        return returned.return_value
    except Exception as error:
        return Outcome("failed", cause=f"{type(error).__name__}: {error}")
