"""What ``experiment=auto`` and ``experiment=best`` choose, which is a value for each ``auto``."""

import json
import shutil
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import yaml
from helpers import config_for, jsonl, predictions, probabilities, write_rows
from in_process import without_figures  # noqa: F401
from invented import invented_items, vote_rows

from dissensus.datamodules import Corpus, Item, LabelSpace, Partition, read_corpus
from dissensus.datamodules.profile import Profile
from dissensus.foundation.errors import UserError
from dissensus.lightning_modules.fitting import Context
from dissensus.pipeline import choosing
from dissensus.pipeline.composing import implied
from dissensus.pipeline.data import RunData
from dissensus.pipeline.encoder_choice import MPNET, NLI_MINILM, SIGNAL_ROLES, Budget
from dissensus.pipeline.job import Job
from dissensus.pipeline.predictor import Predictor
from dissensus.pipeline.preparing import prepare

ENGLISH = "I thought that the food was good, and so did they"
GERMAN = "Ich fand, dass das Essen in dem Haus gut war, also was will man mehr"
ARABIC = "كان الطعام جيدا جدا في هذا المكان"
composed = cache(config_for)
pytestmark = pytest.mark.usefixtures("without_figures")


@pytest.fixture
def plan(monkeypatch):
    """The plan for ``count`` items with these fields. Nothing is downloaded."""
    monkeypatch.setattr(choosing, "thirds", lambda name, revision: ["mean"])

    def go(*overrides, fields=(ENGLISH,), count=100, gpu=False, bfloat16=False, config=None):
        monkeypatch.setattr(choosing, "has_native_bfloat16", lambda: bfloat16)
        items = [Item(str(n), {str(at): f"{text} {n}" for at, text in enumerate(fields)}) for n in range(count)]
        corpus, split = Corpus(tuple(items), LabelSpace(("a", "b"))), Partition(items[1:], items[:1], [])
        data = SimpleNamespace(corpus=corpus, main=split, folds=[], partitions=[split])
        monkeypatch.setattr(RunData, "read", lambda *_: data)
        job = Job(config or composed(*implied(overrides), *overrides), "run", list(overrides))
        return prepare(job, Context(device=torch.device("cuda" if gpu else "cpu")))

    return go


@pytest.fixture
def choose(plan):
    return lambda *overrides, **options: plan(*overrides, **options).settings


def encoders(settings):
    signals = settings.named("signal")
    return {name: signals[name]["encoder"]["name"].rpartition("/")[2] for name in signals if name != "ngrams"}


@pytest.mark.parametrize(
    ("texts", "english"),
    [
        ([ENGLISH], True),
        (["@user lol what 😂 https://t.co/x", "u r the worst", "no", "Ibadan"], True),
        ([GERMAN], False),
        ([ARABIC], False),
        (["这家餐厅的菜很好吃 the"], False),
        (["No me gusta la comida, pero a ella sí"], False),
        ([ENGLISH * 4, GERMAN * 4], False),
        (["123 !!!"], False),
    ],
)
def test_only_english_prose_counts_as_english(texts, english):
    assert Profile.of([Item(str(n), {"text": text}) for n, text in enumerate(texts * 10)]).english == english


def test_the_encoders_follow_the_language_the_shape_and_the_size(choose, plan):
    assert encoders(choose("experiment=auto")) == {"sentence": "all-mpnet-base-v2"}
    assert "multilingual" in encoders(choose("experiment=auto", fields=[ARABIC]))["sentence"]
    assert "mnli" in encoders(choose("experiment=auto", fields=[ENGLISH, ENGLISH + "?"]))["pair"]
    long = {"fields": [ENGLISH * 20], "count": 3000}
    assert encoders(choose("experiment=auto", **long, gpu=True)) == {"sentence": "all-mpnet-base-v2"}
    assert encoders(choose("experiment=auto", **long)) == {"sentence": "all-MiniLM-L6-v2"}
    (said,) = plan("experiment=auto", **long).account()
    assert "small enough for this much text" in said
    assert encoders(choose("experiment=auto", "model.minutes=60", **long)) == {"sentence": "all-mpnet-base-v2"}


def test_a_shared_context_is_counted_each_time_that_a_pair_is_read():
    items = [Item(str(n), {"context": ENGLISH * 15, "reply": f"it is {n}"}) for n in range(2000)]
    profile, budget = Profile.of(items), Budget(12, on_gpu=False)
    assert budget.best(SIGNAL_ROLES["sentence"], profile) == MPNET
    assert budget.best(SIGNAL_ROLES["pair"], profile) == NLI_MINILM


def test_best_finetunes_where_there_are_enough_items(choose):
    few, many = choose("experiment=best", fields=[GERMAN]), choose("experiment=best", count=2500)
    assert encoders(few)["large_sentence"] == "LaBSE" and not few.model.finetune
    assert many.model.finetune is True and many.encoder["name"] == "FacebookAI/roberta-base"
    assert encoders(many) == {"sentence": "all-mpnet-base-v2", "large_sentence": "all-roberta-large-v1"}


def test_best_gives_its_time_to_the_large_encoder_before_a_small_network(choose):
    assert "large_sentence" in encoders(choose("experiment=best", fields=[ENGLISH, ENGLISH + "?"]))
    long = {"fields": [ENGLISH * 10], "count": 4000}
    assert "large_sentence" in encoders(chosen := choose("experiment=best", **long)) and not chosen.model.finetune
    assert "MiniLM" in choose("experiment=best", "model.finetune=true", **long).encoder["name"]


@pytest.mark.parametrize(
    ("overrides", "machine", "count", "expected"),
    [
        ([], {"bfloat16": True}, 5000, "bfloat16"),
        ([], {"bfloat16": True}, 100, None),
        ([], {}, 5000, None),
        ([], {"bfloat16": True, "gpu": True}, 5000, None),
        (["encoder.precision=float32"], {"bfloat16": True}, 5000, "float32"),
        (["signal.sentence.encoder.precision=null"], {"bfloat16": True}, 5000, None),
    ],
)
def test_long_encoding_takes_native_bfloat16_unless_the_user_chose(choose, overrides, machine, count, expected):
    chosen = choose("experiment=auto", *overrides, count=count, **machine)
    assert chosen.signal["sentence"]["encoder"]["precision"] == expected


@pytest.mark.parametrize(
    ("overrides", "machine", "expected"),
    [
        ([], {"bfloat16": True}, "bf16-mixed"),
        ([], {}, "32-true"),
        ([], {"bfloat16": True, "gpu": True}, "16-mixed"),
        (["trainer.precision=32-true"], {"bfloat16": True}, "32-true"),
    ],
)
def test_best_finetunes_in_the_machines_fastest_precision(choose, overrides, machine, expected):
    assert choose("experiment=best", *overrides, count=2500, **machine).trainer.precision == expected


@pytest.mark.parametrize("experiment", ["auto", "best", "finetune"])
def test_typing_a_key_at_its_own_value_changes_nothing(choose, experiment):
    typed = {"auto": "encoder.max_length=256 signal=[ngrams,sentence,pair]", "best": "model.dropout=0.1 loss=auto"}
    overrides = f"experiment={experiment}", *typed.get(experiment, "model.dropout=0.1 encoder=auto").split()
    assert choose(*overrides, count=2500) == choose(overrides[0], count=2500)


def test_a_blend_that_trains_no_network_records_none_and_refuses_its_keys(choose):
    assert not {"loss", "scheduler"} & choose("experiment=best").as_config().keys()
    with pytest.raises(UserError, match="loss=kl would have no effect.*model.finetune=true"):
        choose("experiment=best", "loss=kl")
    assert "KL" in choose("experiment=auto", "model.finetune=true", "loss=kl").loss["_target_"]


@pytest.mark.parametrize("recipe", ["auto", "best"])
def test_a_named_encoder_is_the_only_one_and_a_stored_config_chooses_nothing_anew(choose, recipe):
    chosen = choose(f"experiment={recipe}", "encoder.name=/my/own", "encoder.max_length=64", fields=[ENGLISH, "b"])
    assert encoders(chosen) == {"sentence": "own", "pair": "own"}
    assert chosen.signal["sentence"]["encoder"]["max_length"] == 64
    assert choose(config=chosen.as_config(), fields=[ARABIC, "b"], gpu=True, count=5000) == chosen


def test_a_named_encoder_serves_whichever_signal_is_left(choose):
    assert encoders(choose("experiment=auto", "encoder=roberta", "signal=language_model")) == {
        "language_model": "roberta-base"
    }


def test_an_english_encoder_on_other_text_is_replaced_or_warned_of(plan):
    chosen = plan("experiment=finetune", fields=[ARABIC])
    assert "multilingual" in chosen.settings.encoder["name"] and not chosen.cautions
    assert "reads English only" in plan("experiment=finetune", "encoder=roberta", fields=[ARABIC]).cautions[0]


@pytest.mark.parametrize("shared", [True, False])
def test_a_blend_trusts_a_context_as_far_as_held_out_items_share_it(train, tmp_path, shared):
    """The context alone decides the label, and its name says nothing of a new one's."""
    labels = np.random.default_rng(0).choice(["no", "yes"], 40)
    splits = ["train"] * 3 + ["val", "test"]
    rows = [
        [f"topic{at % 40}", f"reply {at}", labels[at % 40], splits[(at // 40 if shared else at) % 5]]
        for at in range(400)
    ]
    path = write_rows(tmp_path / "votes.csv", [["context", "response", "label", "split"], *rows])
    folder, metrics = train(f"data.path={path}", "signal=ngrams", "signal.ngrams.characters=0")
    assert metrics["test/soft_cross_entropy"] < (0.1 if shared else 1.05 * metrics["test/baseline/soft_cross_entropy"])
    assert f"inner_folds: {'texts' if shared else 'groups'}" in (folder / "config.yaml").read_text()
    if shared:
        grouped = train(f"data.path={path}", "signal=ngrams", "signal.ngrams.characters=0", "model.inner_folds=groups")
        assert grouped[1]["test/soft_cross_entropy"] > 0.3


@pytest.mark.slow
@pytest.mark.parametrize("overrides", [[], ["model.finetune=true", "trainer.max_epochs=1"]], ids=["frozen", "tuned"])
def test_a_blend_on_pairs_is_one_model_that_needs_no_other_folder(train, tiny, tmp_path, overrides):
    _, *rows = vote_rows(invented_items("ordinal", 80))
    pairs = [[name, f"context {name}", text, annotator, label] for name, text, annotator, label in rows]
    votes = write_rows(tmp_path / "votes.csv", [["id", "premise", "hypothesis", "annotator", "label"], *pairs])
    encoder = shutil.copytree(tiny / "nli", tmp_path / "encoder")
    folder, metrics = train(f"data.path={votes}", "data.kind=ordinal", f"encoder.name={encoder}", *overrides)
    assert metrics["test/wasserstein"] < 0.6 * metrics["test/baseline/wasserstein"]
    assert ("blend/network" in metrics) == bool(overrides) and {"blend/pair", "blend/sentence"} <= metrics.keys()
    record = json.loads((folder / "run.json").read_text())
    assert record["split"] and metrics["best_epoch"] == 0
    stored = yaml.safe_load((folder / "config.yaml").read_text())
    assert "auto" not in str([stored[key] for key in ("signal", "encoder", "model")])

    shutil.rmtree(encoder)
    moved = shutil.move(folder / "model", tmp_path / "elsewhere")
    by_id = {item.id: item for item in read_corpus(votes, kind="ordinal").items}
    tested = [by_id[row["id"]] for row in jsonl(folder / "predictions" / "test.jsonl")]
    assert np.allclose(probabilities(Predictor(moved).predict(tested)), predictions(folder), atol=1e-4)


@pytest.mark.slow
def test_calibration_brings_an_overconfident_network_back_to_the_constant(train, tiny, tmp_path):
    items = invented_items("binary", 200, informative=False)
    votes = write_rows(tmp_path / "votes.csv", vote_rows(items))
    overfit = [
        *("experiment=finetune", f"data.path={votes}", "data.val_size=0.3", "data.test_size=0.5"),
        *(
            f"encoder.name={tiny / 'roberta'}",
            "encoder.unfrozen_layers=0",
            "model.learning_rate=3",
            "trainer.max_epochs=2",
        ),
    ]
    raw = train(*overfit)[1]
    folder, calibrated = train(*overfit, "model.calibrate=true")
    constant = raw["test/baseline/soft_cross_entropy"]
    assert raw["test/soft_cross_entropy"] > 1.3 * constant and calibrated["test/soft_cross_entropy"] < 1.05 * constant

    history = json.loads((folder / "history.json").read_text())["model"]
    assert min(epoch["val/soft_cross_entropy"] for epoch in history) == pytest.approx(
        calibrated["val/soft_cross_entropy"]
    )
    texts = {item.id: item.text["text"] for item in items}
    tested = [texts[row["id"]] for row in jsonl(folder / "predictions" / "test.jsonl")]
    assert np.allclose(probabilities(Predictor(folder).predict(tested)), predictions(folder), atol=1e-5)
    with pytest.raises(UserError, match=r"data\.val_size"):
        train(*overfit, "model.calibrate=true", "data.val_size=0")
