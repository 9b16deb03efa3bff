"""The Optuna study: who may start a trial, and how each one's end is recorded."""

import math
import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import optuna
import psutil
from optuna.trial import FrozenTrial, Trial, TrialState
from sqlalchemy.engine import make_url
from sqlalchemy.exc import ArgumentError
from tenacity import retry, stop_after_attempt, wait_random

from dissensus.foundation.cache import digest
from dissensus.foundation.errors import UserError, listing, require
from dissensus.sweeps.workers import Outcome

FORMAT = 1
INTERRUPTED = "interrupted"
QUEUE_ALLOWANCE = timedelta(days=1)


def check_url(url: str) -> None:
    try:
        parsed = make_url(url)
    except ArgumentError as error:
        raise UserError("hydra.sweeper.storage must be a URL, such as postgresql+psycopg://user@host/db.") from error
    require(
        not parsed.password and "password" not in parsed.query,
        "The storage URL holds a password, which would be saved with the config. Put it in PGPASSWORD or ~/.pgpass.",
    )


# Workers that start together race to create the tables, and the loser succeeds on its next try.
@retry(stop=stop_after_attempt(3), wait=wait_random(0.2, 1), reraise=True)
def _create(url: str, **options: Any) -> optuna.Study:
    return optuna.create_study(storage=url, load_if_exists=True, **options)


def open_study(url: str, name: str, maximise: bool, pruning: bool, by_fold: bool) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = optuna.pruners.MedianPruner(n_warmup_steps=1 if by_fold else 3) if pruning else optuna.pruners.NopPruner()
    try:
        return _create(url, study_name=name, direction="maximize" if maximise else "minimize", pruner=pruner)
    except Exception as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise UserError(
            f"Could not open the study at {url}: {cause} (PostgreSQL needs the `postgres` extra.)"
        ) from error


def reporter(trial: Trial) -> Callable[[int, float], bool]:
    def should_prune(step: int, value: float) -> bool:
        trial.report(value, step)
        return trial.should_prune()

    return should_prune


class Ledger:
    """Hands out trials until the study has ``n_trials`` that ended well, or too many that failed."""

    def __init__(self, study: optuna.Study, signature: list[str], n_trials: int, max_failures: int, seed: int) -> None:
        self.study, self.n_trials, self.max_failures, self.seed = study, n_trials, max_failures, seed
        self.lock = threading.Lock()
        attributes = study.user_attrs
        require(attributes.get("format", FORMAT) <= FORMAT, "The study has a newer format. Upgrade dissensus.")
        changed = set(attributes.get("signature", signature)) ^ set(signature)
        require(
            not changed,
            f"The study {study.study_name!r} was started with other settings: {listing(sorted(changed))}. "
            "Undo that, or choose another hydra.sweep.dir or hydra.sweeper.study_name.",
        )
        study.set_user_attr("format", FORMAT)
        study.set_user_attr("signature", signature)
        # Failures of earlier commands do not count, or a sweep could not go on once their cause was mended.
        self.earlier_failures = len(self.failures())

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states or None)

    def failures(self) -> list[FrozenTrial]:
        return [trial for trial in self.trials(TrialState.FAIL) if trial.user_attrs.get("cause") != INTERRUPTED]

    @property
    def over_budget(self) -> bool:
        return len(self.failures()) - self.earlier_failures > self.max_failures

    def recover(self, time_limit: float | None) -> None:
        """Queue again the trials whose process is gone."""
        for trial in self.trials(TrialState.RUNNING):
            if _abandoned(trial, time_limit):
                with suppress(RuntimeError, ValueError):  # Another worker got there first.
                    self.tell(Trial(self.study, trial._trial_id), Outcome("failed", cause=INTERRUPTED))

    def ask(self, suggest: Callable[[Trial], list[str]]) -> tuple[Trial, list[str]] | None:
        with self.lock:
            counted = self.trials(TrialState.COMPLETE, TrialState.PRUNED, TrialState.RUNNING)
            if len(counted) >= self.n_trials or self.over_budget:
                return None
            trial = self.study.ask()
            trial.set_user_attr("owner", [socket.gethostname(), os.getpid(), psutil.Process().create_time()])
            # Seeded by number, or a resumed sweep and a second worker would each repeat the first draws.
            self.study.sampler = optuna.samplers.TPESampler(
                seed=int(digest(self.seed, trial.number)[:8], 16), multivariate=False
            )
            overrides = suggest(trial)
            trial.set_user_attr("overrides", overrides)
            return trial, overrides

    def tell(self, trial: Trial, outcome: Outcome) -> Outcome:
        if outcome.state == "finished" and (outcome.value is None or not math.isfinite(outcome.value)):
            outcome = Outcome("failed", cause="It gave no finite validation score.")
        with self.lock:
            if outcome.state == "finished":
                self.study.tell(trial, outcome.value)
            elif outcome.state == "pruned":
                self.study.tell(trial, state=TrialState.PRUNED)
            else:
                trial.set_user_attr("cause", outcome.cause[:1000])
                self.study.tell(trial, state=TrialState.FAIL)
                if outcome.cause == INTERRUPTED:
                    self.study.enqueue_trial(trial.params)
        return outcome


def _abandoned(trial: FrozenTrial, time_limit: float | None) -> bool:
    """On this machine, whether its process is gone. Of another machine only the trial's age is known."""
    age = datetime.now() - (trial.datetime_start or datetime.now())
    if "owner" not in trial.user_attrs:
        return age > timedelta(minutes=1)
    host, pid, created = trial.user_attrs["owner"]
    if host != socket.gethostname():
        return age > QUEUE_ALLOWANCE + timedelta(seconds=time_limit or 0)
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - created) > 2 or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
