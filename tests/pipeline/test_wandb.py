import json
import struct

import pytest

from dissensus.foundation.errors import UserError
from dissensus.pipeline.experiment import run
from dissensus.pipeline.job import Job

BLOCK, HEADER = 32768, 7


def records(path):
    """The protobuf records of an offline run, which is a LevelDB log behind a header."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, pending = path.read_bytes(), HEADER, b""
    while at + HEADER <= len(data):
        if BLOCK - at % BLOCK < HEADER:
            at += BLOCK - at % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        pending += data[at + HEADER : at + HEADER + length]
        at += HEADER + length
        if kind in (1, 4):
            yield Record.FromString(pending)
            pending = b""


def read_run(folder):
    (path,) = folder.glob("wandb/offline-run-*/*.wandb")
    found = {"config": {}, "summary": {}, "history": [], "artifacts": []}

    def values(items):
        return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}

    for record in records(path):
        kind = record.WhichOneof("record_type")
        if kind == "run":
            found.update(id=record.run.run_id, group=record.run.run_group)
        elif kind in ("config", "summary"):
            found[kind].update(values(getattr(record, kind).update))
        elif kind == "history":
            found["history"].append(values(record.history.item))
        elif kind == "artifact":
            found["artifacts"].append(record.artifact.type)
        elif kind == "exit":
            found["exit"] = record.exit.exit_code
    return found


def test_one_run_per_trial_even_after_a_failure(classifier, tmp_path, capfd):
    from helpers import config_for

    def trial(name, *extra):
        config = config_for(*classifier, "logger=wandb", "loss=ce_kl", *extra)
        return run(Job(config, str(tmp_path / name), choices={"loss": "ce_kl"}, group="the-sweep"))

    with pytest.raises(UserError, match="diverged"):
        trial("failed", "+regularizer.fault={_target_:plugins.Fault,kind:diverge}")
    metrics = [
        trial("one", "loss.alpha=0.2", "logger.log_model=true"),
        trial("two", "loss.alpha=0.9", "run.artifacts=false"),
    ]
    failed, *runs = (read_run(tmp_path / name) for name in ("failed", "one", "two"))
    assert len({found["id"] for found in (failed, *runs)}) == 3
    assert (failed["exit"], failed["summary"]["status"]) == (1, "failed")
    for found, alpha, scores in zip(runs, (0.2, 0.9), metrics, strict=True):
        assert (found["group"], found["config"]["loss.alpha"], found["config"]["choice.loss"]) == (
            "the-sweep",
            alpha,
            "ce_kl",
        )
        assert found["summary"]["val/kl"] == scores["val/kl"]
        assert (
            sum({"train/weighted_ce", "train/kl", "val/macro_f1", "epoch"} <= set(row) for row in found["history"]) == 2
        )
    logged = " ".join(runs[0]["history"][-1])
    assert "predictions/test" in logged and "plots/calibration" in logged and "model" in runs[0]["artifacts"]
    assert "wandb sync" in capfd.readouterr().err
