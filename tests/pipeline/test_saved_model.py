import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tiny_models
from helpers import jsonl, predictions, probabilities, write_rows

from dissensus.foundation.errors import UserError
from dissensus.model.manifest import FORMAT, read_manifest, write_manifest
from dissensus.pipeline.predictor import Predictor

pytestmark = pytest.mark.slow
TOLERANCE = 1e-5
TUNED = "experiment=finetune trainer.max_epochs=2 model.learning_rate=0.003 "
LORA = TUNED + "encoder.unfrozen_layers=0 encoder.lora_rank=2 "
FUSION = "experiment=demo "
# A family of tiny_models with its own tokenizer, or None for the fusion model's parts, and the overrides.
KINDS = {
    "blend, per annotator": ("mpnet", "experiment=auto model.per_annotator=true"),
    "frozen, calibrated": ("bert", TUNED + "encoder.unfrozen_layers=0 model.calibrate=true model.learning_rate=0.2"),
    "last layer, first token": ("roberta", TUNED + "encoder.unfrozen_layers=1 encoder.views=[first]"),
    "last layer, BERTweet": ("bertweet", TUNED + "encoder=bertweet encoder.unfrozen_layers=1"),
    "LoRA, own classifier": ("deberta", LORA + "encoder.views=[checkpoint]"),
    "LoRA, causal": ("gpt2", LORA + "encoder.views=[last]"),
    "whole, Unigram": ("xlm_roberta", TUNED),
    "whole, BERTweet": ("bertweet", TUNED + "encoder=bertweet"),
    "whole, encoder-decoder": ("t5", TUNED + "objective=multilabel"),
    "fusion": (None, FUSION + "objective=combination entropy.shortlist=2"),
    "fusion, tuned": (
        None,
        FUSION + "entailment.lora_rank=2 entailment.learning_rate=0.1 encoder.unfrozen_layers=1 entropy.rule=lenient",
    ),
    "fusion, probes": (None, FUSION + "probe=votes probe.votes.encoder.name={tiny}/nli ablation=no_text_encoder"),
}


@pytest.fixture
def moved_predictions(tmp_path, monkeypatch):
    """Move the model, delete its run and empty the store, then predict the run's test items."""

    def check(folder):
        tested = jsonl(folder / "predictions" / "test.jsonl")
        expected, texts = predictions(folder), [row["text"] for row in jsonl(folder / "gold" / "test.jsonl")]
        assert np.ptp(expected, axis=0).max() > 10 * TOLERANCE, "a model that ignores its input would pass"
        model = shutil.move(folder / "model", tmp_path / "elsewhere")
        shutil.rmtree(folder)
        monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path / "empty"))
        rows = Predictor(model).predict(texts)
        assert np.abs(probabilities(rows) - expected).max() < TOLERANCE
        for row, then in zip(rows, tested, strict=True):
            assert row.get("best_guess", {}) == pytest.approx(then.get("best_guess", {}), abs=TOLERANCE)
        assert {path.suffix for path in Path(model).rglob("*.*")} <= {".json", ".safetensors", ".txt", ".codes"}
        return rows

    return check


@pytest.mark.parametrize("kind", KINDS)
def test_a_moved_model_gives_its_runs_predictions(train, small, reviews, tiny, moved_predictions, tmp_path, kind):
    family, overrides = KINDS[kind]
    overrides = overrides.format(tiny=tiny).split()
    if family is None:
        rows = moved_predictions(train(*small, *overrides)[0])
        assert len(rows[0]["explanations"]["samples"]) == 6
        return
    base = tiny_models.family(family, tmp_path / "base")
    folder, _ = train(*overrides, f"data.path={reviews}", f"encoder.name={base}")
    if kind.startswith("whole"):
        shutil.rmtree(base)
    moved_predictions(folder)


def test_a_classifier_moves_with_what_it_learned(train, classifier, moved_predictions, tmp_path):
    labels = {"film": "a", "food": "b", "context": "c"}
    rows = [[f"{word} " * 6 + str(number), label, label] for word, label in labels.items() for number in range(20)]
    write_rows("words.csv", [["text", "ann1_label", "ann2_label"], *rows])
    base = tiny_models.family("distilbert", tmp_path / "base")
    schedule = ["model.learning_rate=0.03", "model.batch_size=8", "trainer.max_epochs=3"]
    folder, _ = train(*classifier, "data.path=words.csv", f"encoder.name={base}", *schedule)
    expected = [labels[row["text"]["text"].split()[0]] for row in jsonl(folder / "gold" / "test.jsonl")]
    assert [row["label"] for row in moved_predictions(folder)] == expected and len(set(expected)) == 3


def test_threads_that_share_a_predictor_get_their_own_predictions(train, classifier):
    predictor, texts = Predictor(train(*classifier)[0]), [["the film was good " * n, "bad"] for n in range(1, 31)]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(predictor.predict, texts)) == list(map(predictor.predict, texts))


def test_a_replaced_local_encoder_is_noticed_and_a_copied_one_is_not(train, classifier, tiny, tmp_path):
    base = shutil.copytree(tiny / "roberta", tmp_path / "base")
    folder, _ = train(*classifier, f"encoder.name={base}", "encoder.unfrozen_layers=0")
    before = Predictor(folder).predict(["good"])
    base.rename(tmp_path / "away")
    with pytest.raises(UserError, match="base is missing"):
        Predictor(folder)
    shutil.copytree(tmp_path / "away", base, copy_function=shutil.copyfile)
    (base / "README.md").write_text("Mine.")
    assert Predictor(folder).predict(["good"]) == before

    weights = base / "model.safetensors"
    times, content = weights.stat(), weights.read_bytes()
    weights.write_bytes(content[:-4] + bytes([content[-4] ^ 1]) + content[-3:])
    os.utime(weights, ns=(times.st_atime_ns, times.st_mtime_ns))
    with pytest.raises(UserError, match="has changed since .* was trained: model.safetensors"):
        Predictor(folder)


def test_an_ensemble_is_weighted_on_validation_and_moves(train, classifier, cli, moved_predictions, tmp_path):
    members = [train(*classifier, f"loss={loss}", "model.learning_rate=0.02") for loss in ("weighted_ce", "ce_kl")]
    result = cli("ensemble", *(folder for folder, _ in members), "--output", tmp_path / "both", "--json")
    key = "val/soft_cross_entropy"
    assert result["metrics"][key] <= min(metrics[key] for _, metrics in members) + 1e-5
    expected = sum(weight * predictions(folder) for weight, (folder, _) in zip(result["weights"], members, strict=True))
    assert np.allclose(predictions(tmp_path / "both"), expected)
    moved_predictions(tmp_path / "both")
    other, _ = train(*classifier, "data.fold_seed=1")
    assert "must share their splits" in cli("ensemble", members[0][0], other, "--output", "x", fails=True)


def test_a_damaged_newer_or_foreign_model_is_refused(train, classifier, tmp_path):
    original = train(*classifier)[0] / "model"

    def edit(folder, **changes):
        (folder / "model.json").write_text(json.dumps({**json.loads((folder / "model.json").read_text()), **changes}))

    def foreign(folder):
        content = read_manifest(folder)
        del content["format"]
        content["config"]["encoder"]["_target_"] = "plugins.LetterCounts"
        (folder / "model.json").unlink()
        write_manifest(folder, content)

    cases = {
        "does not match its checksum": lambda folder: (folder / "weights.safetensors").write_bytes(b"cut"),
        "encoder/config.json is missing": lambda folder: (folder / "encoder" / "config.json").unlink(),
        f"format {FORMAT + 1}, newer": lambda folder: edit(folder, format=FORMAT + 1),
        "damaged or was edited": lambda folder: edit(folder, sizes=None),
        "not a saved model": lambda folder: (folder / "model.json").unlink(),
        "pass --trust": foreign,
    }
    for at, (message, damage) in enumerate(cases.items()):
        folder = shutil.copytree(original, tmp_path / str(at))
        damage(folder)
        with pytest.raises(UserError, match=message):
            Predictor(folder)
