"""Stored and unpadded layers against Transformers' own forward pass."""

import json
import os
import shutil
import time
from copy import deepcopy

import numpy as np
import pytest
import tiny_models
import torch
from helpers import predictions

from dissensus.encoders import kept, layer_store, stacks
from dissensus.encoders.backbone import Backbone
from dissensus.encoders.embedder import Embedder
from dissensus.encoders.encoder import Encoder
from dissensus.encoders.hub import Checkpoint
from dissensus.encoders.layer_store import CAP_VARIABLE, LayerStore
from dissensus.encoders.tokens import Text
from dissensus.foundation.errors import UserError
from dissensus.foundation.files import cache_folder

TEXTS = [
    Text("the film was good"),
    Text("the context says that nothing is known about it " * 4, "the statement is not true"),
    Text("bad", "food"),
    Text("because it is not true", "the food was bad"),
]
CASES = [
    *((name, ["checkpoint"]) for name in ("bert_nli", "roberta", "bertweet", "deberta", "mpnet", "distilbert", "bart")),
    *((name, ["mean", "last"]) for name in ("bert", "deberta", "mpnet")),
    ("xlm_roberta_nli", ["logits", "first"]),
    ("nli", ["checkpoint", "mean"]),
    ("nli", ["mean:1", "first"]),
]


@pytest.fixture(scope="module")
def model(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")

    def path(name):
        if (tiny / name).exists():
            return str(tiny / name)
        if not (folder / name).exists():
            tiny_models.family(name, folder / name)
            _randomise_biases(folder / name / "model.safetensors")
        return str(folder / name)

    return path


def _randomise_biases(path):
    """They start at 0, where a dropped one would not show."""
    import safetensors.torch

    weights = safetensors.torch.load(path.read_bytes())
    weights.update({name: torch.randn_like(one) / 3 for name, one in weights.items() if name.endswith("bias")})
    path.write_bytes(safetensors.torch.save(weights, {"format": "pt"}))


def built(name, layers, fast=True, **options):
    encoder = Encoder(name, unfrozen_layers=layers, fast_layers=fast, **options)
    return encoder.module(), encoder.examples(TEXTS, None)


def step(backbone, examples, rows=(0, 1, 2, 3), seed=0):
    torch.manual_seed(seed)
    backbone.zero_grad()
    vectors = backbone(examples.batch(list(rows))["tokens"])
    (vectors * torch.linspace(-1, 1, vectors.numel()).view_as(vectors)).sum().backward()
    return vectors.detach(), {name: one.grad for name, one in backbone.named_parameters() if one.requires_grad}


def without_dropout(backbone):
    backbone.model.eval()
    return backbone


def assert_same(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def stored_files():
    return list(cache_folder().glob("layers/*/*.f32"))


@pytest.fixture
def layers_run(monkeypatch):
    """The number of tokens in each call of a RoBERTa layer."""
    calls, run = [], stacks.RobertaStack.run
    monkeypatch.setattr(stacks.RobertaStack, "run", lambda *a: (calls.append(len(a[2])), run(*a))[1])
    return calls


@pytest.mark.parametrize(("name", "views"), CASES, ids=str)
def test_outputs_and_gradients_are_those_of_transformers_cold_and_warm(model, name, views):
    for layers in (1, 2, "all"):
        theirs, examples = built(model(name), layers, fast=False, views=views)
        ours, _ = built(model(name), layers, views=views)
        assert ours.stack is not None
        for rows in ([2, 0], [0, 1, 2, 3], [3, 2, 1]):  # Cold, partly stored, and stored.
            assert_same(step(without_dropout(ours), examples, rows), step(without_dropout(theirs), examples, rows))
        assert len(stored_files()) >= len(TEXTS)


@pytest.mark.parametrize("name", ["nli", "deberta", "bart", "mpnet", "distilbert"])
def test_dropout_is_as_strong_as_in_transformers(model, name):
    spreads = []
    for fast in (True, False):
        backbone, examples = built(model(name), "all", fast)
        torch.manual_seed(0)
        with torch.no_grad():
            batches = [backbone(examples.batch([0] * 50)["tokens"]) for _ in range(40)]  # DeBERTa draws once a batch.
        spreads.append(torch.cat(batches).var(0).mean().item())
    assert spreads[0] == pytest.approx(spreads[1], rel=0.1)


def test_a_warm_store_runs_only_the_layers_that_train_at_any_depth(model, layers_run):
    step(*built(model("nli"), 1))
    for layers in (1, 3, 2):
        backbone, examples = built(model("nli"), layers)
        layers_run.clear()
        step(backbone, examples)
        assert len(layers_run) == layers + (layers == 2)  # One frozen layer, from the input that three share.
    layers_run.clear()
    step(backbone, examples, [3, 1])
    assert layers_run == [examples.lengths[3] + examples.lengths[1]] * 2
    assert sum(path.stat().st_size - 4 for path in stored_files()) == 3 * sum(examples.lengths) * 16 * 4


@pytest.mark.parametrize("gigabytes", ["0", "0.000004"])
def test_training_does_not_depend_on_what_the_store_holds(model, monkeypatch, tmp_path, gigabytes, capsys):
    backbone, examples = built(model("nli"), 1)
    expected = [step(backbone, examples, [row]) for row in range(4)]
    assert not torch.equal(step(backbone, examples, [0], seed=1)[0], expected[0][0])  # Dropout is on.
    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path / "small"))
    monkeypatch.setenv(CAP_VARIABLE, gigabytes)
    backbone, _ = built(model("nli"), 1)
    for row in [*range(4)] * 2:
        torch.testing.assert_close(step(backbone, examples, [row]), expected[row], atol=0, rtol=0)
    assert sum(path.stat().st_size for path in stored_files()) <= float(gigabytes) * 1e9
    assert bool(stored_files()) == (gigabytes != "0") == capsys.readouterr().err.count("takes no more")


@pytest.mark.parametrize("name", ["modernbert", "nli"])
def test_a_model_without_a_matching_stack_runs_live_with_no_dropout_in_frozen_layers(model, name, monkeypatch):
    monkeypatch.setattr(stacks.RobertaStack, "classify", lambda self, pooled: self.model.classifier(-pooled[:, None]))
    (ours, examples), (theirs, _) = built(model(name), 1), built(model(name), 1, fast=False)
    dropouts = {key: one.training for key, one in ours.model.base_model.named_modules() if "drop" in key}
    assert all(is_on == (".2." in key) for key, is_on in dropouts.items()) and any(dropouts.values())
    assert_same(step(without_dropout(ours), examples), step(without_dropout(theirs), examples))
    assert ours.stack is None and not stored_files()


@pytest.mark.parametrize(
    ("name", "views"),
    [*CASES, ("deberta", ["first:1", "mean:0", "last"]), ("mpnet", ["mean:1", "first"]), ("bert", ["first:0"])],
    ids=str,
)
def test_a_frozen_encoders_vectors_are_those_of_transformers(model, name, views):
    embedder = Embedder(model(name), views=views, device="cpu")
    theirs = Backbone(embedder.checkpoint, views).eval()
    expected = theirs(embedder.tokenizer.pad(embedder.tokenizer.many(TEXTS))).detach()
    assert_same(torch.from_numpy(embedder.embed(TEXTS)), expected)
    assert embedder.backbone.stack is not None
    assert_same(deepcopy(embedder.backbone)(embedder.tokenizer.pad(embedder.tokenizer.many(TEXTS))), expected)

    rounded = Embedder(model(name), views=views, device="cpu", precision="bfloat16")
    assert np.abs(rounded.embed(TEXTS) - expected.numpy()).max() < 0.1 * expected.abs().max()
    assert rounded.backbone.stack is not None


@pytest.mark.parametrize(
    ("name", "variant"),
    [("deberta", {"conv_kernel_size": 3, "initializer_range": 0.003}), ("bert", {"is_decoder": True})],
    ids=str,
)
def test_a_variant_that_a_stack_would_misread_runs_through_transformers(model, tmp_path, name, variant):
    folder = shutil.copytree(model(name), tmp_path / "variant")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | variant))
    assert Embedder(str(folder), views=["mean"], device="cpu", precision="bfloat16").backbone.stack is None


def test_a_frozen_encoder_runs_no_padding_and_no_layer_above_its_views(model, layers_run):
    embedder = Embedder(model("nli"), views=["mean:1"], device="cpu")
    assert len(embedder.backbone.stack.layers) > 1
    layers_run.clear()
    embedder.embed(TEXTS)
    assert layers_run == [sum(len(row["input_ids"]) for row in embedder.tokenizer.many(TEXTS))]


def test_changed_weights_and_another_precision_never_read_what_is_stored(model):
    (ours, examples), (theirs, _) = built(model("nli"), 1), built(model("nli"), 1, fast=False)
    exact = step(without_dropout(ours), examples)
    for backbone in (ours, theirs):
        with torch.no_grad():
            backbone.model.roberta.encoder.layer[0].output.dense.weight.mul_(2)
    assert_same(step(ours, examples), step(without_dropout(theirs), examples))
    for backbone in (ours, theirs):
        backbone.model.roberta.encoder.layer[0].requires_grad_(True)
    assert_same(step(ours, examples), step(theirs, examples))

    ours, before = without_dropout(built(model("nli"), 1)[0]), len(stored_files())
    with torch.autocast("cpu", torch.bfloat16):
        assert (step(ours, examples)[0] - exact[0]).abs().max() < 0.1
    assert len(stored_files()) > before
    assert_same(step(ours, examples), exact)


@pytest.mark.parametrize("name", ["deberta", "bart", "mpnet"])
def test_mixed_precision_stays_close(model, name):
    backbone, examples = built(model(name), 2)
    exact = step(without_dropout(backbone), examples)[0]
    with torch.autocast("cpu", torch.bfloat16):
        assert 0 < (step(backbone, examples)[0] - exact).abs().mean() < 0.05


def test_damaged_files_and_a_folder_that_cannot_be_written_change_nothing(model, monkeypatch, tmp_path):
    backbone, examples = built(model("nli"), 1)
    expected = step(backbone, examples)
    for at, path in enumerate(stored_files()):
        content = path.read_bytes()
        path.write_bytes([b"", content[:-5], bytes(8) + content[8:]][at % 3])
    (cache_folder() / "layers" / "used").write_text("")
    assert_same(step(backbone, examples), expected)
    (tmp_path / "file").touch()
    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path / "file"))
    assert_same(step(*built(model("nli"), 1)), expected)


def test_a_model_that_only_predicts_stores_nothing(model):
    backbone, examples = built(model("nli"), 1)
    backbone.eval()(examples.batch([0, 1])["tokens"])
    assert not (cache_folder() / "layers").exists()


def test_a_full_store_drops_only_what_nobody_has_read_lately(monkeypatch):
    monkeypatch.setenv(CAP_VARIABLE, "0.000001")
    values = np.arange(100, dtype="f4")
    LayerStore().write({"aa": values, "bb": values})
    for path in stored_files():
        os.utime(path, (0, time.time() - 2 * layer_store.STALE_SECONDS))
    store = LayerStore()
    assert np.array_equal(store.read("bb"), values)
    store.write({"cc": values})
    LayerStore().write({"dd": values})
    assert sorted(path.stem for path in stored_files()) == ["bb", "cc"]


def test_the_store_leaves_room_on_the_disk(monkeypatch, capsys):
    monkeypatch.setattr(layer_store, "LEFT_FREE_BYTES", 10**18)
    LayerStore().write({"aa": np.zeros(3)})
    assert not stored_files() and "GB free" in capsys.readouterr().err


@pytest.mark.parametrize("cap", ["lots", "-1", "nan"])
def test_a_cap_that_is_no_size_is_refused_before_training(model, monkeypatch, cap):
    monkeypatch.setenv(CAP_VARIABLE, cap)
    with pytest.raises(UserError, match=CAP_VARIABLE):
        Encoder(model("nli"), unfrozen_layers=1).check()


@pytest.mark.slow
def test_a_worker_loads_once_and_trains_what_a_fresh_process_would(train, classifier, monkeypatch):
    def run(layers):
        return predictions(train(*classifier, f"encoder.unfrozen_layers={layers}", "model.learning_rate=0.01")[0])

    fresh = run(1)
    monkeypatch.setattr(kept, "_slots", {})
    loads, load = [], Checkpoint.load
    monkeypatch.setattr(Checkpoint, "load", lambda self, auto, **o: (loads.append(auto), load(self, auto, **o))[1])
    assert not np.allclose(run("all"), fresh)
    assert np.array_equal(run(1), fresh) and loads.count("AutoModel") == 1


@pytest.mark.slow
def test_it_compiles_around_the_store(model):
    backbone, examples = built(model("nli"), 2)
    expected = step(without_dropout(backbone), examples)
    backbone.compile(dynamic=True, backend="eager")
    assert_same(step(backbone, examples), expected)


def test_a_kept_model_whose_frozen_weights_were_changed_is_loaded_again(model, monkeypatch):
    monkeypatch.setattr(kept, "_slots", {})
    backbone, examples = built(model("nli"), 1)
    expected = step(backbone, examples)
    backbone.model.roberta.encoder.layer[0].output.dense.weight.data.mul_(2)
    assert_same(step(*built(model("nli"), 1)), expected)
