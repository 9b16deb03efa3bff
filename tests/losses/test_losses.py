from math import exp, log

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy, wasserstein_distance

from dissensus import losses
from dissensus.lightning_modules import DistributionHead, MultilabelHead, RegressionHead
from dissensus.losses import Criterion, Output

VALUES = [0, 0.5, 1]


def case(head, probabilities, rates, majority=None):
    rates = torch.tensor(rates)
    target = head.target(rates, rates.argmax(1) if majority is None else torch.tensor(majority))
    return Output(torch.tensor(probabilities).log().requires_grad_(), head.support), target


def multilabel():
    """Expected rates 0.65 and 0.2, against 1 and 0."""
    return case(MultilabelHead(1, 2, VALUES), [[[0.2, 0.3, 0.5], [0.7, 0.2, 0.1]]], [[1.0, 0.0]])


def regression():
    return case(RegressionHead(1, 2), [[[0.4, 0.6], [0.9, 0.1]]], [[0.75, 0.0]])


def distribution():
    return case(DistributionHead(1, 3), [[[0.10, 0.85, 0.05]]], [[0.4, 0.6, 0.0]])


def total(term, output, target, progress=0.0, train=None):
    criterion = Criterion({"term": term})
    criterion.prepare(train or target)
    return sum(criterion(output, target, progress).values())


def smoothed(centre, probabilities):
    weights = np.exp(-((np.array(VALUES) - centre) ** 2) / (2 * 0.25**2))
    return -(weights / weights.sum()) @ np.log(probabilities)


CE = -(log(0.5) + log(0.7)) / 2
WORKED = [
    (losses.CrossEntropy(), multilabel, CE),
    (losses.CrossLabel(0.5), multilabel, CE + 0.5 * exp(0.2 - 0.65)),
    (losses.OrdinalCrossEntropy(), multilabel, (smoothed(1, [0.2, 0.3, 0.5]) + smoothed(0, [0.7, 0.2, 0.1])) / 2 / 3),
    (losses.Manhattan(), multilabel, 0.35 + 0.2),
    (losses.KLDivergence(), regression, entropy([0.25, 0.75], [0.4, 0.6]) - log(0.9)),
    (losses.MeanSquaredError(), regression, (0.15**2 + 0.1**2) / 2),
    (losses.KLDivergence(), distribution, entropy([0.4, 0.6, 0], [0.10, 0.85, 0.05])),
    (losses.SoftCrossEntropy(), distribution, -0.4 * log(0.1) - 0.6 * log(0.85)),
    (losses.WeightedCrossEntropy(), distribution, -log(0.85)),
    (losses.CrossEntropyKL(0.7), distribution, -0.7 * log(0.85) + 0.3 * 0.345533),
    (losses.Wasserstein(), distribution, wasserstein_distance([0, 1, 2], [0, 1, 2], [0.10, 0.85, 0.05], [0.4, 0.6, 0])),
    (losses.EntropyPenalty(0.1), multilabel, -0.1 * (entropy([0.2, 0.3, 0.5]) + entropy([0.7, 0.2, 0.1]))),
    (losses.MeanRegularizer(0.1), multilabel, -0.1 * (0.35**2 + 0.2**2) ** 0.5),
    (losses.MeanRegularizer(0.1, away=False), multilabel, 0.1 * (0.35**2 + 0.2**2) ** 0.5),
    (losses.SumPenalty(0.1), multilabel, 0.1 * 0.15),
]


@pytest.mark.parametrize(("term", "make", "expected"), WORKED)
def test_value_and_gradient(term, make, expected):
    output, target = make()
    value = total(term, output, target)
    assert value.item() == pytest.approx(expected, abs=1e-5)
    (gradient,) = torch.autograd.grad(value, output.logits)
    assert gradient.isfinite().all() and gradient.abs().sum() > 0


def test_cross_label_ranks_through_the_rates_and_ignores_rounding():
    output, target = multilabel()
    assert torch.autograd.grad(losses.CrossLabel()(output, target)["cross_label"], output.logits)[0].abs().sum() > 0
    tied = case(MultilabelHead(1, 2, VALUES), [[[0.2, 0.3, 0.5], [0.7, 0.2, 0.1]]], [[0.33, 0.333]])
    assert losses.CrossLabel()(*tied)["cross_label"] == 0


@pytest.mark.parametrize(
    ("anneal", "progress", "temperature"), [(True, 0, 2), (True, 0.5, 1.5), (True, 1, 1), (False, 1, 2)]
)
def test_temperature(anneal, progress, temperature):
    criterion = Criterion({"loss": losses.CrossEntropy(), "temperature": losses.Temperature(2, anneal)})
    tempered = np.array([0.10, 0.85, 0.05]) ** (1 / temperature)
    assert criterion(*distribution(), progress)["loss"].item() == pytest.approx(
        -log(tempered[1] / tempered.sum()), abs=1e-5
    )
    assert criterion.settings() == {"temperature": temperature}


def random_case(seed, items=9):
    random = np.random.default_rng(seed)
    votes = random.multinomial(5, [0.6, 0.3, 0.1], items) / 5
    return case(DistributionHead(1, 3), random.dirichlet([1, 1, 1], (items, 1)).tolist(), votes.tolist())


@given(st.integers(0, 10_000))
def test_run_2_with_alpha_1_is_run_1_and_that_is_torchs_loss(seed):
    output, target = random_case(seed)
    counts = torch.bincount(target.classes[:, 0], minlength=3).clamp(min=1)
    expected = torch.nn.functional.cross_entropy(output.logits[:, 0], target.classes[:, 0], 9 / (3 * counts))
    assert total(losses.WeightedCrossEntropy(), output, target).item() == pytest.approx(expected.item(), rel=1e-5)
    assert total(losses.CrossEntropyKL(alpha=1), output, target).item() == pytest.approx(expected.item(), rel=1e-5)
    assert total(losses.KLDivergence(), output, target) >= 0


def test_the_printed_sums():
    output, target = random_case(0)
    mean, summed = (total(losses.EntropyPenalty(reduction=name), output, target).item() for name in ("mean", "sum"))
    assert summed == pytest.approx(9 * mean)


def test_alpha_follows_its_schedule():
    value = total(losses.CrossEntropyKL(alpha=1, final_alpha=0), *distribution(), progress=0.25)
    assert value.item() == pytest.approx(-0.75 * log(0.85) + 0.25 * 0.345533, abs=1e-5)


def test_adaptive_weights_fall_for_a_class_that_is_learnt():
    loss = losses.WeightedCrossEntropy(power=0, adaptive=True, momentum=0.5)
    total(loss, *distribution())
    assert loss.weights.tolist() == pytest.approx([1, 1 - 0.85 / 2, 1])
