"""The sweep folder's files: the table of trials, the importances and the best config."""

import shlex
import warnings
from pathlib import Path
from typing import Any

import optuna
import yaml
from optuna.trial import TrialState

from dissensus.evaluation.reports.comparison import SWEEP_FILE
from dissensus.foundation.files import write_csv, write_json, write_text
from dissensus.pipeline.job import Job
from dissensus.sweeps.study import FORMAT


def write_trials(study: optuna.Study, folder: Path) -> None:
    trials: list[dict[str, Any]] = [
        {
            "number": trial.number,
            "state": trial.state.name.lower(),
            "value": trial.value,
            "seconds": trial.duration and round(trial.duration.total_seconds(), 2),
            "cause": trial.user_attrs.get("cause"),
            **{name.split("@")[0]: value for name, value in trial.params.items()},
        }
        for trial in study.trials
        if trial.state != TrialState.WAITING
    ]
    header = list(dict.fromkeys(name for trial in trials for name in trial))
    write_csv(folder / "trials.csv", header, ([trial.get(name) for name in header] for trial in trials))
    importances = _importances(study)
    write_json(folder / "importances.json", importances)
    maximise = study.direction == optuna.study.StudyDirection.MAXIMIZE
    write_json(
        folder / SWEEP_FILE, {"format": FORMAT, "maximise": maximise, "trials": trials, "importances": importances}
    )


def write_best(folder: Path, job: Job) -> None:
    command = shlex.join(["dissensus", "train", "--config-dir", str(folder), "--config-name", "best"])
    header = f"# {command}\n# The same as: {shlex.join(['dissensus', 'train', *job.overrides])}\n"
    write_text(
        folder / "best.yaml",
        header + yaml.safe_dump({"defaults": ["runtime", "_self_"], **job.config}, sort_keys=False),
    )


def _importances(study: optuna.Study) -> dict[str, float]:
    """Optuna's importances, which need two finished trials that differ."""
    if len({trial.value for trial in study.get_trials(states=[TrialState.COMPLETE])}) < 2:
        return {}
    with warnings.catch_warnings(action="ignore"):
        return {name: float(value) for name, value in optuna.importance.get_param_importances(study).items()}
