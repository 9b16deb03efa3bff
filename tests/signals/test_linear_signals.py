from dataclasses import replace

import numpy as np
import pytest
from invented import SPACES, invented_items
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

from dissensus.datamodules import Item
from dissensus.foundation.cache import Cache
from dissensus.losses.links import Cumulative, Sigmoids, Softmax
from dissensus.signals import FieldVectors, Ngrams, kernel, logistic
from dissensus.signals.linear import Fitting
from dissensus.signals.weights import vote_weights


@pytest.mark.parametrize("link", [Softmax(), Sigmoids(), Cumulative()], ids=type)
def test_a_link_inverts_itself_and_gives_the_gradient_of_its_loss(link):
    rates, other = np.random.default_rng(0).dirichlet(np.ones(4), size=(2, 1))
    logits, targets = link.logits(rates), link.targets(other)
    assert np.allclose(link.rates(logits), rates)
    numeric = approx_fprime(logits[0], lambda row: link.loss(row[None], targets)[0][0])
    assert np.allclose(link.loss(logits, targets)[1][0], numeric, atol=1e-5)


def test_the_regression_on_shares_is_scikit_learns_on_single_votes():
    random = np.random.default_rng(0)
    features, rates = random.normal(size=(200, 4)).astype("f4"), random.dirichlet(np.ones(3), size=200)
    features[:, 0] += 4 * rates[:, 0]
    weights = random.uniform(0.5, 2, size=200)
    model = logistic.Problem(features, rates, weights, np.zeros(200), Softmax()).fit(weights, penalty=0.1)
    reference = LogisticRegression(C=10, tol=1e-8).fit(
        np.repeat(features, 3, axis=0), np.tile(range(3), 200), (rates * weights[:, None]).ravel()
    )
    assert np.allclose(Softmax().rates(model(features)), reference.predict_proba(features), atol=3e-3)


@pytest.mark.parametrize("kind", ["single", "binary"])
def test_an_items_own_votes_do_not_reach_its_out_of_fold_value(monkeypatch, kind):
    monkeypatch.setattr(logistic, "PENALTIES", [0.3])
    items, space = invented_items(kind, 40), SPACES[kind]
    own = Fitting().folds(items) == 0
    changed = [
        replace(item, votes={"ann": space.labels[:1]}) if is_own else item
        for item, is_own in zip(items, own, strict=True)
    ]
    found = []
    for train in (items, changed):
        signal = Ngrams(space, Fitting())
        signal.fit(train, space, Cache())
        found.append(signal.out_of_fold(train, Cache()))
    assert np.array_equal(found[0][own], found[1][own]) and not np.allclose(found[0][~own], found[1][~own])


def test_folds_keep_groups_and_equal_texts_together():
    items = [
        Item(str(n), {"text": f"text {n % 30}"}, group_id=f"g{n % 30 // 3}" if n < 30 else "late") for n in range(60)
    ]
    folds = Fitting().folds(items)
    assert np.array_equal(folds[:30], folds[30:]) and (folds[:30].reshape(10, 3).std(1) == 0).all()
    assert len(set(folds)) == 5 and not np.array_equal(folds, Fitting(seed=1).folds(items))


@pytest.mark.parametrize("cues", [tuple("差劣中良优"), ("बुरा", "बरी", "बीरु", "बारे", "बोरो"), tuple("😡😕😐🙂😍")])
def test_ngrams_read_any_script(cues):
    space = SPACES["single"]
    signal = Ngrams(space, Fitting())
    signal.fit(invented_items("single", 100, cues=cues), space, Cache())
    asked = [Item("new", {"text": f"it was {cue}"}) for cue in cues]
    assert signal.values(asked, Cache()).argmax(1).tolist() == [0, 1, 2, 3, 4]


def test_more_votes_count_for_more_but_not_in_proportion():
    items = [Item("1", {}, counts={"a": 1}), Item("2", {}, counts={"a": 11}), Item("3", {}, shares={"a": 1})]
    weights = vote_weights(items)
    assert weights.mean() == pytest.approx(1) and weights / weights[0] == pytest.approx([1, 11 / 4, 6 / 2.5])


def test_the_kernel_map_gives_the_gaussian_kernel_beside_its_landmarks(monkeypatch):
    monkeypatch.setattr(kernel, "MOST_LANDMARKS", 30)
    rows, new = np.random.default_rng(0).normal(size=(2, 100, 50)).astype("f4") / 7
    landmarks = kernel.landmarks_among(rows)
    ours, theirs = (
        kernel.similarities(one, landmarks) @ kernel.whitening(landmarks) for one in (new, landmarks.astype("f4"))
    )
    assert ours.shape == (100, 30) and np.allclose(ours @ theirs.T, rbf_kernel(new, landmarks, 0.5), atol=1e-3)


@pytest.mark.parametrize(
    "fields", [lambda x, y: [f"{x} {y}"], lambda x, y: [f"{x} {x}", f"{y} {y}"]], ids=["one", "two"]
)
def test_a_kernel_learns_what_no_line_can_and_is_restored_from_its_state(fields):
    class Points:
        def embed(self, texts, cache):
            return np.array([text.first.split() for text in texts], dtype="f4")

    points, space = np.random.default_rng(0).normal(size=(400, 2)), SPACES["binary"]
    items = [
        Item(str(n), dict(zip("ab", fields(x, y), strict=False)), label=space.labels[int(x * y > 0)])
        for n, (x, y) in enumerate(points)
    ]
    fitted, restored = (FieldVectors(space, Fitting(), Points(), kernel=True) for _ in range(2))
    fitted.fit(items[:300], space, Cache())
    restored.restore(fitted.state)
    truth = space.rates(items[300:]).argmax(1)
    values = restored.values(items[300:], Cache())
    line, *_, curve = ((rates.argmax(1) == truth).mean() for rates in np.hsplit(values, values.shape[1] // 2))
    assert line < 0.7 and curve > 0.9 and not any("whitening" in key for key in fitted.state)
