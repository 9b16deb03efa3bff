import random

import numpy as np
import pytest
import torch

from dissensus.datamodules.text import Text
from dissensus.encoders.backbone import Backbone
from dissensus.encoders.embedder import Embedder
from dissensus.encoders.int8 import Int8Linear, has_int8
from dissensus.encoders.unpadded import unpadded
from dissensus.entropy import Clusterer, NliJudge, Relation, screen
from dissensus.foundation.cache import Cache

WORDS = ["the", "film", "food", "was", "good", "bad", "not", "true", "nothing", "is", "known"]
_draw = random.Random(0)
TEXTS = [" ".join(_draw.choices(WORDS, k=_draw.randint(1, 8))) for _ in range(18)]
PAIRS = [(one, other) for one in TEXTS for other in TEXTS]
needs_int8 = pytest.mark.skipif(not has_int8(), reason="this CPU has no fast int8")


@pytest.fixture(params=["bfloat16", pytest.param("int8", marks=needs_int8)])
def precision(request, monkeypatch):
    monkeypatch.setattr(screen, "has_native_bfloat16", lambda: request.param == "bfloat16")
    return request.param


def undecided_judge(folder, **options):
    """A head whose decisions divide the pairs, so that many are close."""
    vectors = Embedder(str(folder), device="cpu").embed([Text(*pair) for pair in PAIRS])
    weight = np.random.default_rng(0).normal(size=(3, vectors.shape[1])).astype("float32")
    return NliJudge(str(folder), head={"weight": weight, "bias": -weight @ vectors.mean(0)}, device="cpu", **options)


@pytest.mark.parametrize("name", ["nli", "bart"])
@pytest.mark.slow
def test_screened_decisions_are_those_of_float32(tiny, name, precision, monkeypatch):
    exact, judge = (undecided_judge(tiny / name, screen=on) for on in (False, True))
    expected = exact.judge(PAIRS, Cache())
    assert judge.screens_in == precision and judge.identity != exact.identity
    assert judge.entails(PAIRS, Cache()) == [relation == Relation.ENTAILMENT for relation in expected]
    assert judge._screen.asked_again < judge._screen.screened
    assert judge.judge(PAIRS, Cache()) == expected
    judge.release()
    monkeypatch.setattr(screen, "MARGIN_IN_ERRORS", 0)
    assert judge.judge(PAIRS, Cache()) != expected  # Low precision alone does change some.


@needs_int8
def test_deberta_is_screened_too(tiny, tmp_path, monkeypatch):
    import transformers as hf

    monkeypatch.setattr(screen, "has_native_bfloat16", lambda: False)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    relative = {
        "relative_attention": True,
        "share_att_key": True,
        "pos_att_type": ["p2c", "c2p"],
        "position_buckets": 8,
    }
    config = hf.DebertaV2Config(vocab_size=400, pooler_hidden_size=16, initializer_range=0.3, **sizes, **relative)
    torch.manual_seed(0)
    hf.DebertaV2ForSequenceClassification(config).save_pretrained(tmp_path)
    hf.AutoTokenizer.from_pretrained(tiny / "nli").save_pretrained(tmp_path)
    exact, judge = (undecided_judge(tmp_path, screen=on) for on in (False, True))
    assert judge.judge(PAIRS, Cache()) == exact.judge(PAIRS, Cache())
    assert judge._screen.asked_again < judge._screen.screened


@pytest.mark.slow
def test_a_model_that_rounds_badly_goes_back_to_float32(tiny, monkeypatch):
    def ruined(backbone):
        twin = screen.copy.deepcopy(backbone)
        twin.model.classifier.dense.weight.data.neg_()
        return twin

    monkeypatch.setattr(screen, "has_native_bfloat16", lambda: True)
    monkeypatch.setitem(screen.LOW_PRECISIONS, "bfloat16", ruined)
    exact, judge = (undecided_judge(tiny / "nli", screen=on, batch_size=4) for on in (False, True))
    assert judge.judge(PAIRS, Cache()) == exact.judge(PAIRS, Cache())
    assert judge._screen.screened == 128


def test_a_subclass_keeps_its_own_decisions(tiny):
    class Agreeing(NliJudge):
        def judge(self, pairs, cache):
            return [Relation.ENTAILMENT] * len(pairs)

    assert set(Clusterer(Agreeing(str(tiny / "nli"))).cluster([TEXTS])[0]) == {0}


@pytest.mark.parametrize("family", ["roberta", "bert"])
def test_unpadded_vectors_are_the_models_own(tiny, tmp_path, family):
    import transformers as hf

    folder = tiny / "nli"
    if family == "bert":
        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        hf.BertForSequenceClassification(hf.BertConfig(**sizes, initializer_range=0.3)).save_pretrained(tmp_path)
        hf.AutoTokenizer.from_pretrained(folder).save_pretrained(folder := tmp_path)
    embedder = Embedder(str(folder), device="cpu")
    tokens = embedder.tokenizer.pad([embedder.tokenizer(Text(*pair)) for pair in PAIRS[:40:5]])
    if family == "bert":
        tokens["token_type_ids"] = tokens["input_ids"] % 2
    expected, rows = Backbone.forward(embedder.backbone, tokens), []
    for layer in embedder.backbone.model.base_model.encoder.layer:
        layer.intermediate.register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0])))
    assert torch.allclose(unpadded(embedder.backbone, tokens), expected, atol=1e-5)
    assert (rows[0], rows[-1]) == (tokens["attention_mask"].sum(), 8)


@needs_int8
@torch.no_grad()
def test_int8_survives_channels_that_dwarf_the_rest():
    torch.manual_seed(0)
    linear, inputs = torch.nn.Linear(256, 64), torch.randn(2, 50, 256)
    inputs[..., 7] += 300
    error = Int8Linear(linear)(inputs) - linear(inputs)
    assert error.std() < 0.02 * linear(inputs).std(dim=1).mean()
