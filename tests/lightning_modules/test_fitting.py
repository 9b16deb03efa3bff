"""Lightning's options, and stopping on SIGTERM at any step."""

import csv
import json
import os
import signal

import pytest
import torch
from in_process import without_figures  # noqa: F401
from safetensors.torch import load_file

from dissensus.lightning_modules import TextClassifier, VotesModule

pytestmark = pytest.mark.usefixtures("without_figures")
STEPS = 7  # Per epoch.


@pytest.fixture
def quick(classifier):
    frozen = ["encoder._target_=plugins.LetterCounts", "encoder.unfrozen_layers=0", "model.learning_rate=0.01"]
    return [*classifier, *frozen, "model.batch_size=7", "model.patience=null", "trainer.max_epochs=3"]


def history(folder):
    return json.loads((folder / "history.json").read_text())["model"]


def validated(folder):
    return [epoch["epoch"] for epoch in history(folder) if "val/kl" in epoch]


def test_epochs_without_validation(train, quick):
    folder, metrics = train(*quick, "trainer.max_epochs=5", "+trainer.check_val_every_n_epoch=2")
    assert validated(folder) == [1, 3, 4] and metrics["best_epoch"] in (1, 3, 4)
    folder, metrics = train(*quick, "+trainer.limit_val_batches=0")
    assert validated(folder) == [] and metrics["best_epoch"] == 2


def test_the_weights_kept_are_those_that_were_validated(train, quick):
    folder, metrics = train(*quick, "trainer.max_epochs=1", "+trainer.val_check_interval=4")
    assert metrics["val/kl"] == pytest.approx(history(folder)[0]["val/kl"], abs=1e-6)


def test_a_callbacks_wish_to_stop_holds(train, quick, monkeypatch):
    """As ``max_time`` and ``EarlyStopping`` express it."""
    monkeypatch.setattr(VotesModule, "on_train_batch_end", lambda self, *_: setattr(self.trainer, "should_stop", True))
    assert len(history(train(*quick)[0])) == 1


@pytest.mark.parametrize(
    "option",
    [
        *("val_check_interval=99", "val_check_interval=1.5", "check_val_every_n_epoch=0", "limit_val_batches=0.01"),
        *("limit_train_batches=0", "enable_checkpointing=false", "accumulate_grad_batches=0"),
    ],
)
def test_an_option_that_cannot_work_is_named(cli, quick, option):
    assert f"trainer.{option.split('=')[0]}" in cli("train", *quick, f"+trainer.{option}", fails=True)


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ("trainer.strategy=nonsense", "trainer.strategy"),
        ("trainer.strategy=fsdp", "trainer.strategy"),
        ("trainer.precision=64-true", "trainer.precision"),
        ("trainer.precision=16-mixed", "a CPU has no float16"),
        ("+trainer.num_nodes=2", "torchrun or srun"),
        ("+trainer.logger=false", "logger=wandb"),
        ("+trainer.use_distributed_sampler=true", "must stay false"),
        ("+trainer.limit_test_batches=2", "run.test=false"),
        ("+callbacks.stop={_target_:pytorch_lightning.callbacks.EarlyStopping,monitr:x}", "callbacks.stop.monitr"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused_before_the_run_starts(cli, quick, tmp_path, option, named):
    assert named in cli("train", *quick, "trainer=cpu", option, "hydra.run.dir=run", fails=True)
    assert not (tmp_path / "run" / "run.json").exists()


def test_options_and_callbacks_reach_the_trainer(train, quick, tmp_path, monkeypatch, capsys):
    seen, step = [], VotesModule.validation_step
    monkeypatch.setattr(
        VotesModule, "validation_step", lambda *a: seen.append(a[0].trainer.sanity_checking) or step(*a)
    )
    plain, _ = train(*quick)
    assert not any(seen)
    stop = "+callbacks.stop={_target_:pytorch_lightning.callbacks.EarlyStopping,monitor:val/kl,min_delta:9,patience:1}"
    options = "+trainer.num_sanity_val_steps=1", "+trainer.enable_model_summary=true", "trainer.log_every_n_steps=2"
    folder, _ = train(*quick, *options, "callbacks=[lr_monitor,model_checkpoint]", stop)

    assert any(seen) and "Trainable params" in capsys.readouterr().out
    assert history(folder) == history(plain)[:2], "the sanity check selects nothing, and the callback stops the run"
    assert [path.parent for path in tmp_path.rglob("*.ckpt")] == [folder / "callbacks" / "model"] * 2
    assert TextClassifier.load_from_checkpoint(next(folder.rglob("*.ckpt"))).space.labels == ("bad", "good", "none")
    with (folder / "csv" / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [int(row["step"]) for row in rows if row["train/objective_step"]] == list(range(1, 2 * STEPS, 2))
    assert len({row["lr-AdamW"] for row in rows}) > 3 and sum(bool(row["val/kl"]) for row in rows) == 2


def test_the_encoder_has_a_learning_rate_of_its_own(train, classifier, tiny):
    rates = "model.learning_rate=0.1", "model.encoder_learning_rate=1e-6", "scheduler=cosine", "trainer.max_epochs=1"
    folder, _ = train(*classifier, *rates)
    tuned, base = (load_file(path / "model.safetensors") for path in (folder / "model" / "encoder", tiny / "roberta"))
    moved = [(value - base.get(name, base.get(f"roberta.{name}"))).abs().max() for name, value in tuned.items()]
    assert 0 < max(moved) < 1e-5 and load_file(folder / "model/weights.safetensors")["head.linear.weight"].max() > 0.3


@pytest.mark.slow
def test_one_key_compiles_the_network(train, quick, classifier, monkeypatch):
    graphs, compile_ = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph.forward

    monkeypatch.setattr(torch, "compile", lambda function, **options: compile_(function, backend=backend, **options))
    eager = train(*quick)[1]
    assert not graphs
    assert train(*quick, "model.compile=true")[1]["test/kl"] == pytest.approx(eager["test/kl"]) and graphs
    train(*classifier, "encoder.unfrozen_layers=1", "trainer.max_epochs=1", "model.compile=true")
    assert not any("mkldnn" in graph.code for graph in graphs), "Inductor cannot compile these calls"


def test_a_cpu_trains_in_the_precision_that_its_run_records(train, quick, monkeypatch):
    seen, step = set(), VotesModule.training_step
    monkeypatch.setattr(VotesModule, "training_step", lambda *a: seen.add(torch.is_autocast_enabled("cpu")) or step(*a))
    folder, _ = train(*quick, "experiment=md_agreement", "data=file", "trainer=cpu", "trainer.max_epochs=1")
    assert seen == {False} and "precision: 32-true" in (folder / "config.yaml").read_text()
    train(*quick, "trainer=cpu", "trainer.max_epochs=1", "trainer.precision=bf16-mixed")
    assert seen == {False, True}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "stops"),
    [
        (["scheduler=plateau", "loss=ce_kl", "loss.adaptive=true"], [2, 1, 4, 9]),
        (["+trainer.accumulate_grad_batches=2", "+trainer.val_check_interval=2"], [1, 9]),
        (["+trainer.check_val_every_n_epoch=2", "+trainer.max_steps=20"], [7, 3, 6]),
    ],
)
def test_sigterm_loses_no_step_and_changes_no_weight(train, quick, tmp_path, monkeypatch, options, stops):
    """``stops`` says after how many steps of each start the signal comes."""
    steps, stop_at, step = [], [], VotesModule.training_step

    def counted(module, batch, batch_idx):
        steps.append((module.current_epoch, batch_idx))
        if [len(steps)] == stop_at:
            os.kill(os.getpid(), signal.SIGTERM)
        return step(module, batch, batch_idx)

    monkeypatch.setattr(VotesModule, "training_step", counted)
    whole, _ = train(*quick, *options)
    unbroken, folder = steps.copy(), tmp_path / "cut"
    steps.clear()
    for count in stops:
        stop_at[:] = [len(steps) + count]
        with pytest.raises(SystemExit) as stop:
            train(*quick, *options, "resume=true", folder=folder)
        assert stop.value.code == 143
    stop_at.clear()
    train(*quick, *options, "resume=true", folder=folder)
    assert steps == unbroken and unbroken[STEPS] == (1, 0)
    assert (folder / "model/weights.safetensors").read_bytes() == (whole / "model/weights.safetensors").read_bytes()
    assert history(folder) == history(whole)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
