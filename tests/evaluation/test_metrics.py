import krippendorff
import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon
from sklearn import metrics as sk
from statsmodels.stats import inter_rater, multitest

from dissensus.datamodules import Item, LabelSpace, read_corpus
from dissensus.evaluation import Gold, fleiss_kappa, krippendorff_alpha, score, summarise
from dissensus.evaluation.significance import holm

SPACE = LabelSpace(("none", "premise", "conclusion"), "ordinal")


def sample(seed, items=80):
    random = np.random.default_rng(seed)
    rates = random.multinomial(5, [0.5, 0.3, 0.2], items) / 5
    return random.dirichlet([1, 1, 1], items), Gold(SPACE, rates, rates.argmax(1))


@pytest.mark.parametrize("seed", range(3))
def test_metrics_agree_with_scikit_learn_and_scipy(seed):
    predicted, gold = sample(seed)
    true, said, pairs = gold.majority, predicted.argmax(1), list(zip(predicted, gold.rates, strict=True))
    expected = {
        "macro_f1": sk.f1_score(true, said, average="macro"),
        "micro_f1": sk.f1_score(true, said, average="micro"),
        "f1/conclusion": sk.f1_score(true, said, average=None)[2],
        "accuracy": sk.accuracy_score(true, said),
        "hard_cross_entropy": sk.log_loss(true, predicted),
        "soft_cross_entropy": np.mean([stats.entropy(y) + stats.entropy(y, p) for p, y in pairs]),
        "kl": np.mean([stats.entropy(y, p) for p, y in pairs]),
        "jensen_shannon": np.mean([jensenshannon(y, p) ** 2 for p, y in pairs]),
        "manhattan": sk.pairwise.paired_manhattan_distances(predicted, gold.rates).mean(),
        "wasserstein": np.mean([stats.wasserstein_distance(range(3), range(3), p, y) for p, y in pairs]),
        "entropy_correlation": stats.pearsonr(stats.entropy(predicted, axis=1), stats.entropy(gold.rates, axis=1))[0],
    }
    scores = score(predicted, gold)
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_merged_binary_scores():
    predicted, gold = sample(0)
    expected = sk.f1_score(gold.majority > 0, predicted[:, 1:].sum(1) > 0.5, average="macro")
    scores = summarise(predicted, gold, {"enthymeme": ["premise", "conclusion"]}, intervals=False)
    assert scores["binary/macro_f1"] == pytest.approx(expected)


def test_calibration_error_by_hand():
    gold = Gold(LabelSpace(("a", "b")), np.array([[1.0, 0], [0.5, 0.5]]), np.array([0, 0]))
    assert score(np.array([[0.85, 0.15]] * 2), gold)["calibration_error"] == pytest.approx(0.1)


def test_the_paradox():
    gold = Gold(SPACE, np.array([[0.4, 0.6, 0]]), np.array([1]))
    exact, sharp = score(gold.rates, gold), score(np.array([[0.10, 0.85, 0.05]]), gold)
    found = [scores[name] for scores in (exact, sharp) for name in ("hard_cross_entropy", "kl")]
    assert found == pytest.approx([0.511, 0, 0.163, 0.346], abs=5e-4)


def test_intervals_agree_with_scipy():
    predicted, gold = sample(1)
    scores = summarise(predicted, gold)
    errors = np.abs(predicted - gold.rates).sum(1)
    expected = stats.bootstrap([errors], np.mean, method="percentile", rng=0).confidence_interval
    assert (scores["manhattan_low"], scores["manhattan_high"]) == pytest.approx(expected, abs=0.01)


def test_holm_agrees_with_statsmodels():
    values = np.random.default_rng(0).uniform(0, 0.2, 12).tolist()
    assert holm(values) == pytest.approx(multitest.multipletests(values, method="holm")[1])


def test_levels_of_agreement():
    items = [
        Item("", {}, {str(at): (label,) for at, label in enumerate(votes)})
        for votes in ("aaaaa", "aaaab", "aaabb", "ab")
    ]
    assert Gold.of(items, LabelSpace(("a", "b"))).levels.tolist() == [
        "unanimous",
        "one_dissenter",
        "borderline",
        "borderline",
    ]


@pytest.mark.parametrize("seed", range(3))
def test_agreement_matches_the_reference_packages(seed):
    random = np.random.default_rng(seed)
    even = random.multinomial(5, [0.6, 0.3, 0.1], 30)
    uneven = np.array([random.multinomial(votes, [0.6, 0.3, 0.1]) for votes in random.integers(0, 6, 30)])
    assert fleiss_kappa(even) == pytest.approx(inter_rater.fleiss_kappa(even))
    for level in ("nominal", "ordinal"):
        expected = krippendorff.alpha(value_counts=uneven, level_of_measurement=level)
        assert krippendorff_alpha(uneven, level == "ordinal") == pytest.approx(expected)


@pytest.mark.parametrize("counts", [[[1, 0], [0, 1]], [[3, 0], [2, 0]]], ids=["one annotator", "one label"])
def test_undefined_agreement(counts):
    assert fleiss_kappa(counts) is None and krippendorff_alpha(counts) is None


def test_reference_agreement(shared, cli):
    sample_file = shared / "enthymeme" / "enthymeme_annotations_sample.csv"
    md = shared / "LeWiDi_2-2023" / "MD-Agreement_dataset" / "MD-Agreement_train.json"
    for path, expected in ((sample_file, (0.53676, 0.54139)), (md, (0.34594, 0.34596))):
        facts = cli("inspect", path, "--json")
        assert (facts["fleiss_kappa"], facts["krippendorff_alpha"]) == pytest.approx(expected, abs=1e-5)
    binary = [[item.tally["none"], 5 - item.tally["none"]] for item in read_corpus(sample_file).items]
    assert fleiss_kappa(binary) == pytest.approx(0.52257, abs=1e-5)


def test_reference_baselines(shared):
    def gold(path):
        corpus = read_corpus(shared / path)
        return Gold.of(corpus.items, corpus.space)

    def constant(rates, split, metric):
        return score(np.tile(rates, (len(split.rates), 1)), split)[metric]

    train, test = (gold(f"LeWiDi_2-2023/MD-Agreement_dataset/MD-Agreement_{name}.json") for name in ("train", "test"))
    found = constant(train.rates.mean(0), test, "soft_cross_entropy"), score(test.rates, test)["soft_cross_entropy"]
    assert found == pytest.approx((0.653, 0.337), abs=1e-3)
    train, *held_out = (gold(f"LeWiDi_3-2025/VariErrNLI/VariErrNLI_{name}.json") for name in ("train", "dev", "test"))
    found = [
        constant(centre(train.rates, axis=0), split, "manhattan")
        for centre in (np.mean, np.median)
        for split in held_out
    ]
    assert found == pytest.approx([0.653, 0.595, 0.629, 0.561], abs=1e-3)
