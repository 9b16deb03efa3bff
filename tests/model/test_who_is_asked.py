"""Camps, the panel, newcomers and the networks that learn annotators, on invented crowds whose truth is known."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from helpers import jsonl, predictions, probabilities, write_rows
from in_process import without_figures  # noqa: F401
from invented import SPACES, invented_items, vote_rows
from scipy.stats import norm

from dissensus.datamodules import Item
from dissensus.evaluation.predictions import prediction_rows, write_submission
from dissensus.lightning_modules import TextClassifier
from dissensus.losses.links import link_for
from dissensus.model import panel
from dissensus.model.per_annotator import AnnotatorLearner
from dissensus.pipeline.predictor import Predictor

NOISE = 0.1


def two_camps(kind, count, seed=0, people=20, asked=6):
    """Half of each panel likes the first ten topics and dislikes the others. The other half does the opposite."""
    random, labels, items = np.random.default_rng(seed), SPACES[kind].labels, []
    for number in range(count):
        topic, votes = random.integers(20), {}
        for camp in (0, 1):
            for person in random.choice(people // 2, asked // 2, replace=False):
                likes = (topic < 10) ^ camp ^ (random.random() < NOISE)
                votes[f"{'ab'[camp]}{person}"] = (labels[-int(likes)],)
        filler = " ".join(f"w{word}" for word in random.integers(200, size=5))
        items.append(Item(f"{seed}-{number}", {"text": f"{filler} on topic{topic}"}, votes))
    return items


def flat(space, items):
    return np.tile(space.rates(items).mean(0), (len(items), 1)) * 0.98 + 0.02 / len(space)


def error(effects, items):
    space, predicted = effects.space, effects.predict(flat(effects.space, items), items)
    pairs = [(own[name], item.votes[name][0]) for own, item in zip(predicted, items, strict=True) for name in own]
    return np.mean([space.labels[rates.argmax()] != label for rates, label in pairs])


@pytest.mark.parametrize("kind", ["binary", "single", "ordinal", "multi"])
def test_camps_that_cancel_out_on_every_item_are_found(kind):
    space, train, test = SPACES[kind], two_camps(kind, 400), two_camps(kind, 300, seed=1)
    assert error(AnnotatorLearner(space, {}).fit(train, flat(space, train)), test) < NOISE + 0.03
    assert error(AnnotatorLearner(space, {}, camps=False).fit(train, flat(space, train)), test) > 0.45


@pytest.mark.parametrize("seed", range(3))
def test_with_the_names_shuffled_no_camp_is_found_and_nothing_is_lost(seed):
    space, random = SPACES["binary"], np.random.default_rng(seed)
    train = [
        replace(item, votes=dict(zip(random.permutation(list(item.votes)).tolist(), item.votes.values(), strict=True)))
        for item in two_camps("binary", 400, seed)
    ]
    effects = AnnotatorLearner(space, {}).fit(train, flat(space, train))
    predicted = effects.predict(flat(space, train), train)
    assert effects.camps is None and max(abs(own[1] - 0.5) for one in predicted for own in one.values()) < 0.06


def test_a_trait_places_someone_who_never_voted_in_a_camp():
    space, train = SPACES["binary"], two_camps("binary", 400)
    traits = {f"{camp}{person}": {"side": camp} for camp in "ab" for person in range(11)}
    effects = AnnotatorLearner(space, traits).fit(train, flat(space, train))
    (own,) = effects.predict(np.array([[0.5, 0.5]]), [Item("1", {"text": "on topic3"}, assigned=("a10", "b10"))])
    assert own["a10"][1] > 0.7 and own["b10"][1] < 0.3


def test_a_newcomer_is_placed_by_a_few_votes_and_nobody_else_moves():
    space, train = SPACES["binary"], two_camps("binary", 400)
    effects = AnnotatorLearner(space, {}).fit(train, flat(space, train))
    theirs = [replace(one, votes={"new": one.votes["a0"]}) for one in two_camps("binary", 900, 1) if "a0" in one.votes]
    adapted = effects.adapted(flat(space, train)[:10], theirs[:10])
    assert error(effects, theirs[10:]) > 0.4 and error(adapted, theirs[10:]) < NOISE + 0.05
    assert error(adapted, train) == error(effects, train) and effects.adapted(flat(space, train), train) is effects


def test_adapting_again_replaces_a_newcomers_votes_and_keeps_those_of_another():
    space, train = SPACES["binary"], two_camps("binary", 400)
    effects, rates = AnnotatorLearner(space, {}).fit(train, flat(space, train)), flat(space, train)[:4]
    keen, shy = ([replace(one, votes=votes) for one in train[:4]] for votes in ({"keen": ("yes",)}, {"shy": ("no",)}))
    once = effects.adapted(rates, keen).adapted(rates, shy)
    asked = [replace(train[5].blinded(), votes={}, assigned=("keen", "shy"))]
    (first,), (second,) = (one.predict(rates[:1], asked) for one in (once, once.adapted(rates, keen)))
    assert first["keen"][1] != first["shy"][1] and all(np.allclose(first[name], second[name]) for name in first)


@pytest.mark.parametrize("teams", [4, 5])
def test_teams_that_take_items_in_turn_keep_their_effects(teams):
    space, random = SPACES["binary"], np.random.default_rng(0)
    chances = {"keen": 0.9, "shy": 0.1}
    votes = (
        {f"{kind}{at % teams}": (space.labels[int(random.random() < chance)],) for kind, chance in chances.items()}
        for at in range(200)
    )
    items = [Item(str(at), {"text": f"text {at}"}, one) for at, one in enumerate(votes)]
    own = AnnotatorLearner(space, {}).fit(items, flat(space, items)).predict(flat(space, items), items)[0]
    assert own["keen0"][1] > 0.75 and own["shy0"][1] < 0.25


def test_a_style_of_using_the_scale_is_learnt():
    space, random = SPACES["ordinal"], np.random.default_rng(0)
    styles = {"ends": [0.4, 0.08, 0.04, 0.08, 0.4], "middle": [0.02, 0.13, 0.7, 0.13, 0.02]}
    votes = [{name: (str(random.choice(space.labels, p=p)),) for name, p in styles.items()} for _ in range(200)]
    items = [Item(str(at), {"text": f"text {at}"}, one) for at, one in enumerate(votes)]
    own = AnnotatorLearner(space, {}).fit(items, flat(space, items)).predict(flat(space, items), items)[0]
    assert all(np.abs(own[name] - shares).max() < 0.09 for name, shares in styles.items())


def test_the_panels_best_guess_is_the_median_of_all_the_ways_that_it_can_vote():
    link, random = link_for(SPACES["binary"]), np.random.default_rng(0)
    for size in (1, 2, 3, 6):
        yes = random.random(size)
        ways = np.array(list(product((0, 1), repeat=size)))
        chances = np.bincount(ways.sum(1), np.where(ways, yes, 1 - yes).prod(1))
        votes = [{str(at): np.array([1 - one, one]) for at, one in enumerate(yes)}, {}]
        guess = panel.median_shares(votes, 0, link, np.full((2, 2), 0.5))
        assert guess[:, 1] == pytest.approx([np.argmax(chances.cumsum() >= 0.5) / size, 0.5], abs=0.02)


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_votes_that_move_together_are_seen_to(correlation):
    random = np.random.default_rng(0)
    felt = correlation**0.5 * random.normal(size=(1500, 1)) + (1 - correlation) ** 0.5 * random.normal(size=(1500, 5))
    yes = felt < norm.ppf(0.2)
    found = panel.fit_correlation(np.arange(1500).repeat(5), np.full((7500, 1), 0.2), yes.reshape(-1, 1))
    votes = [dict.fromkeys("abcde", np.array([0.8, 0.2]))]
    guess = panel.median_shares(votes, found, link_for(SPACES["binary"]), np.zeros((1, 2)))
    assert found == pytest.approx(correlation) and guess[0, 1] == pytest.approx(np.median(yes.mean(1)), abs=0.02)


def test_lewidis_soft_submission_is_the_panels(tmp_path):
    space, votes = SPACES["binary"], [{"a": np.array([0.2, 0.8]), "b": np.array([0.4, 0.6])}]
    (row,) = prediction_rows(["7"], np.array([[0.9, 0.1]]), space, votes, np.array([[1.0, 0]]), np.array([[0.0, 1]]))
    assert row["panel"] == pytest.approx({"no": 0.3, "yes": 0.7}) and row["probabilities"]["no"] == 0.9
    write_submission(tmp_path, "test", [row], space, "lewidi2025/MP")
    assert (tmp_path / "MP_test_soft.tsv").read_text() == "7\t[0.0, 1.0]\n"


@pytest.fixture
def few_asked(tmp_path):
    """Two of twelve people vote on each item, and they differ much in how keen they are."""
    leans, random = {f"p{at}": lean for at, lean in enumerate(np.linspace(-2, 2, 12))}, np.random.default_rng(0)
    items = [
        replace(item, votes={name: item.votes[name] for name in random.choice(list(leans), 2, replace=False)})
        for item in invented_items("ordinal", 400, leans=leans)
    ]
    path = write_rows(tmp_path / "votes.csv", vote_rows(items))
    return items, [f"data.path={path}", "data.kind=ordinal", "signal=ngrams", "data.test_size=0.3"]


@pytest.mark.slow
@pytest.mark.usefixtures("without_figures")
def test_the_panel_beats_the_population_and_every_command_agrees(train, cli, few_asked, tmp_path):
    items, data = few_asked
    plain, _ = train(*data)
    folder, metrics = train(*data, "model.per_annotator=true")
    assert np.array_equal(predictions(folder), predictions(plain))
    assert metrics["test/panel/wasserstein_high"] < metrics["test/wasserstein_low"]
    rows, by_id = jsonl(folder / "predictions" / "test.jsonl"), {item.id: item for item in items}
    again = Predictor(folder).predict([by_id[row["id"]] for row in rows])
    for row, other in zip(rows, again, strict=True):
        assert list(row["panel"].values()) == pytest.approx(probabilities(row["annotators"].values()).mean(0))
        assert other["panel_best_guess"] == pytest.approx(row["panel_best_guess"])
    tested = write_rows(tmp_path / "tested.csv", vote_rows([by_id[row["id"]] for row in rows]))
    scored = cli("score", tested, folder / "predictions" / "test.jsonl", "--kind", "ordinal", "--json")
    assert scored["panel/wasserstein"] == pytest.approx(metrics["test/panel/wasserstein"])
    report = cli("report", folder.parent, "--panel")
    assert f"{metrics['test/panel/wasserstein']:.3f}" in report and "those who were asked" in report
    assert "per_annotator=true" in cli("report", plain, "--panel", fails=True)


@pytest.mark.slow
def test_newcomers_never_reach_training_and_their_error_falls_with_their_votes(train, cli, few_asked, tmp_path):
    items, data = few_asked
    options = "model.per_annotator=true", "data.newcomers=0.34"
    folder, metrics = train(*data, *options)
    new = {f"p{at}" for at in range(12)} - set(Predictor(folder).annotators)
    assert len(new) == 4 and "Newcomers (test)" in (folder / "report.html").read_text()
    assert metrics["test/newcomers/20/annotator_error"] < 0.7 * metrics["test/newcomers/0/annotator_error"]
    changed = [replace(one, votes={k: ("3",) if k in new else v for k, v in one.votes.items()}) for one in items]
    write_rows(tmp_path / "votes.csv", vote_rows(changed))
    assert np.array_equal(predictions(train(*data, *options)[0]), predictions(folder))

    keen = write_rows(tmp_path / "keen.csv", vote_rows(invented_items("ordinal", 10, 1, leans={"zed": 2, "p0": 0})))
    texts = write_rows(tmp_path / "new.csv", [["text"], ["it was poor"]])
    before, after = (
        cli("predict", folder, texts, "--annotator", "zed", *more, "--json")[0] for more in ([], ["--adapt", keen])
    )
    assert before["probabilities"] == after["probabilities"]
    assert int(after["annotators"]["zed"]["label"]) > int(before["annotators"]["zed"]["label"])
    assert "needs model.per_annotator" in cli("train", *data, "data.newcomers=0.3", fails=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("head", "family", "finds_camps"),
    [("heads", "classifier", True), ("embedding", "fusion", True), ("crowd_layer", "classifier", False)],
)
def test_a_network_learns_annotators_with_its_encoder(train, tiny, tmp_path, head, family, finds_camps):
    """On one word each, ann likes what bob dislikes. A crowd layer does not see the text, so it cannot tell."""
    items = [
        Item(str(at), {"text": f"{at} {('good', 'bad')[at % 2]}"}, {"ann": (vote,), "bob": (other,)})
        for at, (vote, other) in enumerate([("yes", "no"), ("no", "yes")] * 50)
    ]
    path = write_rows(tmp_path / "v.csv", vote_rows(items))
    keys = ["experiment=finetune", f"data.path={path}", f"encoder.name={tiny / 'roberta'}", f"annotator_head={head}"]
    keys += ["model.per_annotator=true", "model.camps=false", "trainer.max_epochs=4", "model.learning_rate=3e-3"]
    keys += [
        "data.val_size=0",
        "callbacks=model_checkpoint",
        "annotator_head.learning_rate=0.1",
        f"model.family={family}",
    ]
    folder, metrics = train(*keys, *["model.use_entropy=false", "model.use_explanations=false"] * (family == "fusion"))
    assert (metrics["test/annotator_cross_entropy"] < 0.3) == finds_camps
    rows = jsonl(folder / "predictions" / "test.jsonl")
    again = Predictor(folder).predict([items[int(row["id"])] for row in rows], annotators=["ann", "stranger"])
    for name, expected in (("ann", [row["annotators"]["ann"] for row in rows]), ("stranger", rows)):
        assert np.allclose(
            probabilities([row["annotators"][name] for row in again]), probabilities(expected), atol=1e-5
        )
    if family == "classifier":
        module = TextClassifier.load_from_checkpoint(next(folder.rglob("*.ckpt")))
        assert list(module.annotator_head.numbers) == ["ann", "bob"]


@pytest.mark.slow
def test_without_validation_votes_a_blend_keeps_its_effects_beside_a_head(train, tiny, few_asked):
    network = "model.finetune=true", f"encoder.name={tiny / 'roberta'}", "trainer.max_epochs=1"
    head = "annotator_head=heads", "annotator_head.learning_rate=1e-9"
    folder, _ = train(*few_asked[1], *network, *head, "data.val_size=0", "model.per_annotator=true")
    (row,) = Predictor(folder).predict(["it was middling"], annotators=["p0", "p11"])
    shy, keen = probabilities(row["annotators"].values()) @ np.arange(5)
    assert keen > shy + 1


@pytest.mark.slow
@pytest.mark.parametrize("network", [False, True])
def test_held_out_votes_change_no_prediction(train, tiny, tmp_path, network):
    items, found = two_camps("binary", 260), []
    for flip in ({}, {"no": "yes", "yes": "no"}):
        header, *rows = vote_rows(items)
        held_out = {item.id: ("val", "test")[at % 2] for at, item in enumerate(items[200:])}
        flipped = {"test"} if network else {"val", "test"}  # A network is stopped and weighed on validation votes.
        rows = [[*row, held_out.get(row[0], "train")] for row in rows]
        rows = [[*row[:3], flip.get(row[3], row[3]) if row[4] in flipped else row[3], row[4]] for row in rows]
        path = write_rows(tmp_path / "v.csv", [[*header, "split"], *rows])
        more = [
            "model.finetune=true",
            f"encoder.name={tiny / 'roberta'}",
            "annotator_head=heads",
            "trainer.max_epochs=1",
        ]
        folder, metrics = train(f"data.path={path}", "signal=ngrams", "model.per_annotator=true", *more * network)
        found.append(jsonl(folder / "predictions" / "test.jsonl"))
        assert flip or metrics["test/annotator_error"] < 0.25
    assert found[0] == found[1] and "panel_best_guess" in found[0][0]
