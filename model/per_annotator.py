"""``model.per_annotator=true``: each annotator's vote, as their own effects on the population's logits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array

from dissensus.datamodules import Item, LabelSpace
from dissensus.datamodules.votes import Votes
from dissensus.foundation.errors import listing, require
from dissensus.lightning_modules.pooling import Pool
from dissensus.losses.links import RegressionLink, link_for
from dissensus.model import panel
from dissensus.model.camps import Camps, Evidence, find_camps
from dissensus.model.single_votes import SingleVotes, base_logits
from dissensus.model.traits import Traits, design_matrix
from dissensus.signals.base import ByAnnotator
from dissensus.signals.linear import Fitting
from dissensus.signals.logistic import first_folds

# Of the Gaussian prior on a bias, from strong to weak. Held-out votes choose one.
PRECISIONS = (100.0, 30.0, 10.0, 3.0, 1.0, 0.3)
SLOPE_FIRMNESS = 4.0  # A slope's prior is this many times as precise as a bias's.
DIRECTIONS = 3  # The slope, a shift of all the logits, and a style: keeping to the middle of a scale, or to its ends.
VOTES_TO_JUDGE = 10_000
Fold = tuple[Evidence, Evidence]  # The votes to fit on, and those to judge by.


@dataclass(frozen=True)
class AnnotatorEffects:
    """An annotator's logits are ``(1 + slope) · population + bias``, plus what their camp makes of the text.

    Attributes:
        names: those who voted in training, and then those of whom only traits are known.
        voters: how many of them voted.
        slopes: (annotators,).
        biases: (annotators, width).
        precision: of the prior that a newcomer's effects start from.
        correlation: between the votes on one item. See :mod:`panel`.
        as_trained: the effects before any newcomer's were fitted.
    """

    space: LabelSpace
    names: Sequence[str]
    traits: Traits
    voters: int
    slopes: np.ndarray
    biases: np.ndarray
    precision: float
    correlation: float
    camps: Camps | None = None
    as_trained: "AnnotatorEffects | None" = None

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    def has_voted(self, name: str) -> bool:
        return self._numbers.get(name, self.voters) < self.voters

    def predict(self, population: np.ndarray, items: Sequence[Item]) -> ByAnnotator:
        """For each item's expected rates, (items, labels), the probabilities of each annotator asked about it."""
        predicted = [dict.fromkeys(item.annotators, rates) for item, rates in zip(items, population, strict=True)]
        asked = [(at, name) for at, item in enumerate(items) for name in item.annotators if name in self._numbers]
        if asked:
            item, annotator = np.array([(at, self._numbers[name]) for at, name in asked]).T
            logits = self._logits(population, items, item, annotator)
            for (at, name), rates in zip(asked, link_for(self.space).rates(logits), strict=True):
                predicted[at][name] = rates
        return predicted

    def panel_guess(self, votes: Sequence[Mapping[str, np.ndarray]], otherwise: np.ndarray) -> np.ndarray:
        return panel.median_shares(votes, self.correlation, link_for(self.space), otherwise)

    def adapted(self, population: np.ndarray, items: Sequence[Item]) -> "AnnotatorEffects":
        """With effects for those who voted on these items and not in training. Theirs start from their traits'."""
        voters = dict.fromkeys(name for item in items for name in item.votes)
        new = [name for name in voters if not self.has_voted(name)]
        if not new:
            return self
        trained, so_far, link = self.as_trained or self, self._with_strangers(new), link_for(self.space)
        known = trained._with_strangers(so_far.names)
        rows = np.array([known._numbers[name] for name in new])
        votes = _single_votes(self.space, items, base_logits(population, link), new, eye_array(len(new), format="csr"))
        votes = replace(votes, offset=known._logits(population, items, votes.item, rows[votes.annotator]))
        precisions = _precisions(self.precision, votes)
        if camps := self.camps:
            of_text = camps.text_factors(items)[votes.item] * np.ones(votes.offset.shape[1])
            votes = replace(votes, directions=np.hstack([votes.directions, of_text]))
            precisions = np.insert(precisions, DIRECTIONS, 1 / (camps.factors[: self.voters].var(0) + 1e-9))
        found = np.zeros((len(known.names), len(precisions)))
        found[rows] = votes.fit(precisions)
        slopes, biases = _slopes_and_biases(found, link, votes.offset.shape[1])

        def renewed(values: np.ndarray, fitted: np.ndarray) -> np.ndarray:
            values = values.astype(fitted.dtype)
            values[rows] = fitted[rows]
            return values

        if (camps := so_far.camps) and known.camps:
            factors = known.camps.factors + found[:, DIRECTIONS : votes.directions.shape[1]]
            camps = replace(camps, factors=renewed(camps.factors, factors))
        slopes, biases = renewed(so_far.slopes, known.slopes + slopes), renewed(so_far.biases, known.biases + biases)
        return replace(so_far, slopes=slopes, biases=biases, camps=camps, as_trained=trained)

    def _with_strangers(self, names: Sequence[str]) -> "AnnotatorEffects":
        strangers = [name for name in names if name not in self._numbers]

        def longer(values: np.ndarray) -> np.ndarray:
            return np.concatenate([values, np.zeros((len(strangers), *values.shape[1:]))])

        camps = self.camps and replace(self.camps, factors=longer(self.camps.factors))
        everyone = [*self.names, *strangers]
        return replace(self, names=everyone, slopes=longer(self.slopes), biases=longer(self.biases), camps=camps)

    def _logits(
        self, population: np.ndarray, items: Sequence[Item], item: np.ndarray, annotator: np.ndarray
    ) -> np.ndarray:
        """For each pair of an ``item`` and an ``annotator``, by their positions."""
        logits = (1 + self.slopes[annotator, None]) * base_logits(population, link_for(self.space))[item]
        if self.camps:
            logits += np.einsum("vr,vrc->vc", self.camps.factors[annotator], self.camps.text_factors(items)[item])
        return logits + self.biases[annotator]


@dataclass(frozen=True)
class AnnotatorLearner:
    """Fits the effects on single votes. An annotator's effect is their own plus those of their traits.

    All effects shrink towards 0, so someone with few votes is predicted as their kind, or as the population.
    """

    space: LabelSpace
    traits: Traits
    camps: bool = True
    fitting: Fitting = Fitting()  # noqa: RUF009

    def check(self, train: Sequence[Item]) -> None:
        voters = _voters(train)
        require(
            voters,
            "model.per_annotator=true needs to know who gave each vote, and the training items name nobody. "
            "If the file has a column of annotators, name it in data.columns.annotator.",
        )
        require(
            not self.traits or not self.traits.keys().isdisjoint(voters),
            f"model.annotator_traits describes {listing(list(self.traits), 3)}, and the votes are by "
            f"{listing(voters, 3)}. Spell the names alike in both files.",
        )

    def fit(self, train: Sequence[Item], population: np.ndarray) -> AnnotatorEffects:
        """``population`` has the training items' expected rates, from models that did not see them."""
        votes = self._votes(train, base_logits(population, link_for(self.space)), self._names(train))
        return self._effects(Evidence(votes, train), self._folds(votes, train))

    def fit_in_sample(
        self, train: Sequence[Item], population: np.ndarray, val: Sequence[Item], val_population: np.ndarray
    ) -> AnnotatorEffects:
        """The same for a model whose ``population`` rates were fitted to these very votes, and so look too sure.

        The slope that all annotators share is dropped, and validation votes, if any, choose how far effects shrink.
        """
        names, link = self._names(train), link_for(self.space)
        logits = base_logits(population, link)
        raw = self._votes(train, logits, names)
        rescaled = Pool.fit([raw.offset], raw.targets, np.ones(len(raw)), link, raw.offset.mean(0))
        whole = Evidence(self._votes(train, rescaled([logits]), names), train)
        if len(held_out := self._votes(val, base_logits(val_population, link), names)):
            return self._effects(whole, [(whole, Evidence(held_out, val))])
        return self._effects(whole, self._folds(whole.votes, train))

    def _folds(self, votes: SingleVotes, train: Sequence[Item]) -> list[Fold]:
        """As many as it takes to hold out enough votes."""
        folds = self.fitting.folds(train)
        parts = (votes.parted(folds == one) for one in first_folds(folds[votes.item], VOTES_TO_JUDGE))
        return [(Evidence(seen, train), Evidence(unseen, train)) for seen, unseen in parts]

    def _names(self, train: Sequence[Item]) -> list[str]:
        return list(dict.fromkeys([*_voters(train), *self.traits]))

    def _votes(self, items: Sequence[Item], logits: np.ndarray, names: Sequence[str]) -> SingleVotes:
        return _single_votes(self.space, items, logits, names, design_matrix(names, self.traits))

    def _effects(self, whole: Evidence, folds: Sequence[Fold]) -> AnnotatorEffects:
        """Fitted on ``whole``, and shrunk as far as helps in the ``folds``. The first of them judges the camps."""
        votes, link, (seen, unseen) = whole.votes, link_for(self.space), folds[0]
        precision, of_seen = _best_precision(folds)
        effects = votes.fit(_precisions(precision, votes))

        def after(evidence: Evidence, fitted: np.ndarray) -> Evidence:
            return replace(evidence, votes=replace(evidence.votes, offset=evidence.votes.logits(fitted)))

        judged = after(unseen, of_seen)
        camps = find_camps(after(seen, of_seen), judged, after(whole, effects)) if self.camps else None
        logits, held_out = judged.votes.offset, judged.votes
        if camps:
            of_text = camps.text_factors(judged.items)[held_out.item]
            logits = logits + np.einsum("vr,vrc->vc", camps.factors[held_out.annotator], of_text)
        correlation = panel.fit_correlation(held_out.item, link.targets(link.rates(logits)), held_out.targets)
        slopes, biases = _slopes_and_biases(votes.design @ effects, link, votes.offset.shape[1])
        names, voters = self._names(whole.items), len(_voters(whole.items))
        return AnnotatorEffects(self.space, names, self.traits, voters, slopes, biases, precision, correlation, camps)


def _voters(items: Sequence[Item]) -> list[str]:
    return list(dict.fromkeys(name for item in items for name in item.votes))


def _single_votes(
    space: LabelSpace, items: Sequence[Item], logits: np.ndarray, names: Sequence[str], design: csr_array
) -> SingleVotes:
    """The votes of those who are among ``names``, around the population's (items, width) ``logits``."""
    votes, link = Votes.of(items, space, names), link_for(space)
    is_known = votes.annotator < len(names)
    item, targets = votes.item[is_known], link.targets(votes.choices.toarray()[is_known])
    directions = np.stack(np.broadcast_arrays(logits[item], 1.0, _style(link, logits.shape[1])), axis=1)
    return SingleVotes(item, votes.annotator[is_known], design, logits[item], directions, targets, link)


def _style(link: RegressionLink, width: int) -> np.ndarray:
    """The direction in which a scale's thresholds move apart. Other votes have none."""
    return np.linspace(1, -1, width) if link.one_score and width > 1 else np.zeros(width)


def _precisions(precision: float, votes: SingleVotes) -> np.ndarray:
    width = votes.offset.shape[1]
    per_column = 1 / width if votes.link.one_score else 1  # A scale's thresholds share one vote.
    return precision * np.array([SLOPE_FIRMNESS, 1, per_column, *[per_column] * width])


def _slopes_and_biases(effects: np.ndarray, link: RegressionLink, width: int) -> tuple[np.ndarray, np.ndarray]:
    slopes, shifts, styles = effects[:, :DIRECTIONS].T
    return slopes, shifts[:, None] + styles[:, None] * _style(link, width) + effects[:, -width:]


def _best_precision(folds: Sequence[Fold]) -> tuple[float, np.ndarray]:
    """Weaken the prior while that predicts the unseen votes better. Also gives the first fold's effects under it."""
    best_loss, best, effects = np.inf, PRECISIONS[0], dict[int, np.ndarray]()
    for precision in PRECISIONS:
        weaker = {
            at: seen.votes.fit(_precisions(precision, seen.votes), effects.get(at))
            for at, (seen, _) in enumerate(folds)
        }
        loss = sum(unseen.votes.losses(weaker[at]).sum() for at, (_, unseen) in enumerate(folds))
        if loss >= best_loss:
            break
        best_loss, best, effects = loss, precision, weaker
    return best, effects[0]
