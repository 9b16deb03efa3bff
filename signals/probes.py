"""Probes: regressions on a frozen encoder's vectors."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import softmax

from dissensus.datamodules import Item, LabelSpace
from dissensus.datamodules.text import Text
from dissensus.encoders.embedder import Embedder
from dissensus.foundation.cache import Cache
from dissensus.foundation.errors import require
from dissensus.losses.links import link_for
from dissensus.signals.base import State
from dissensus.signals.kernel import landmarks_among, similarities, whitening
from dissensus.signals.linear import Fitting, LinearSignal, Logistic, Regression, Ridge
from dissensus.signals.logistic import Matrix


class Probe(LinearSignal):
    """Predicts an item's rates from the vector of its text. A subclass may draw other :meth:`vectors`.

    Args:
        extra: fit on the extra data instead of the training split. Its votes may be of another kind.
        regression: by default a ridge regression.
        kernel: also regress with a Gaussian kernel, under which an item learns most from the items nearest to it.
    """

    def __init__(
        self, encoder: Embedder, extra: bool = False, regression: Regression | None = None, kernel: bool = False
    ) -> None:
        super().__init__(regression or Ridge())
        self.encoder, self.extra, self.kernel = encoder, extra, kernel

    def vectors(self, items: Sequence[Item], cache: Cache) -> Iterator[tuple[str, np.ndarray]]:
        """Named arrays, each (items, size)."""
        yield "text", self.encoder.embed([Text.of(item.fields) for item in items], cache)

    def fit(self, items: Sequence[Item], space: LabelSpace, cache: Cache) -> None:
        require(
            self.gives_rates or len({item.group for item in items}) > 1,
            "A probe has nothing to fit on. Does it need extra= data, or labelled explanations?",
        )
        super().fit(items, space, cache)
        self.restore(self.state)

    def restore(self, state: State) -> None:
        """A kernel's whitening is large, and only fitting needs it apart from the weights."""
        self.state = dict(state)
        for name in [key.removesuffix("/whitening") for key in state if key.endswith("/whitening")]:
            self.state[f"{name}_kernel/weight"] = self.state.pop(f"{name}/whitening") @ state[f"{name}_kernel/weight"]

    def features(self, items: Sequence[Item], cache: Cache, learning: bool) -> Iterator[tuple[str, Matrix]]:
        found = {}
        for name, vectors in self.vectors(items, cache):
            found[name] = self.standardised(name, vectors, learning) if self.gives_rates or self.kernel else vectors
        for_kernels = self.kernel_rows(found) if self.kernel else {}
        for name, rows in (found | for_kernels).items():
            if name in found:
                yield name, rows
            if learning and name in for_kernels:
                landmarks = self.state[f"{name}/landmarks"] = landmarks_among(rows)
                self.state[f"{name}/whitening"] = whitening(landmarks)
                yield f"{name}_kernel", similarities(rows, landmarks) @ self.state[f"{name}/whitening"]
            elif f"{name}/landmarks" in self.state:
                yield f"{name}_kernel", similarities(rows, self.state[f"{name}/landmarks"])

    def kernel_rows(self, rows: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Those of the standardised :meth:`vectors` that get a kernel, and any that are made of them for one."""
        return rows

    def check(self, items: Sequence[Item]) -> None:
        self.encoder.check()

    def release(self) -> None:
        self.encoder.release()


class FieldVectors(Probe):
    """Reads each text field alone. For a pair it also fits on how the two vectors differ, and on their cosine.

    Args:
        ordinal: on a scale, fit one score and thresholds, not a class for each step.
    """

    def __init__(
        self, space: LabelSpace, fitting: Fitting, encoder: Embedder, ordinal: bool = True, kernel: bool = False
    ) -> None:
        super().__init__(encoder, regression=Logistic(link_for(space, ordinal), fitting), kernel=kernel)

    def vectors(self, items: Sequence[Item], cache: Cache) -> Iterator[tuple[str, np.ndarray]]:
        columns = zip(*(item.fields for item in items), strict=True)
        fields = [self.encoder.embed([Text(text) for text in column], cache) for column in columns]
        for number, field in enumerate(fields):
            yield f"field{number}", field
        if len(fields) == 2:
            first, second = (field / np.linalg.norm(field, axis=1, keepdims=True) for field in fields)
            yield "difference", np.abs(first - second)
            yield "cosine", (first * second).sum(1, keepdims=True)

    def kernel_rows(self, rows: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The last field alone, and beside the others, since the same reply means another thing in another context."""
        *others, last = (name for name in rows if name.startswith("field"))
        if not others:
            return rows
        together = np.hstack([*(rows[name] / len(others) ** 0.5 for name in others), rows[last]])
        return {last: rows[last], "together": together}


class PairVectors(Probe):
    """Reads the last field beside the others, as an NLI model reads a hypothesis beside its premise.

    Args:
        both_orders: also read them the other way round. A paraphrase is an entailment in both directions.
    """

    def __init__(
        self,
        space: LabelSpace,
        fitting: Fitting,
        encoder: Embedder,
        both_orders: bool = True,
        ordinal: bool = True,
        kernel: bool = False,
    ) -> None:
        super().__init__(encoder, regression=Logistic(link_for(space, ordinal), fitting), kernel=kernel)
        self.both_orders = both_orders

    def check(self, items: Sequence[Item]) -> None:
        require(len(items[0].text) > 1, "The pair signal needs two text fields. Name them in data.columns.text.")
        super().check(items)

    def vectors(self, items: Sequence[Item], cache: Cache) -> Iterator[tuple[str, np.ndarray]]:
        pairs = [Text.of(item.fields) for item in items]
        forward = self.encoder.embed(pairs, cache)
        yield "forward", forward
        if self.both_orders:
            backward = self.encoder.embed([Text(pair.second or "", pair.first) for pair in pairs], cache)
            yield "both", forward + backward


class ExplanationProbe(Probe):
    """Guesses the label of each human explanation, read beside the item's last field, and averages the guesses.

    Args:
        sharpness: multiplies the ridge scores before the softmax that makes each guess a vote.
    """

    reads_explanations = True

    def __init__(self, encoder: Embedder, sharpness: float = 12.0) -> None:
        super().__init__(encoder)
        self.sharpness = sharpness

    def fit(self, items: Sequence[Item], space: LabelSpace, cache: Cache) -> None:
        reasons = [reason for item in items for reason in _reasons(item) if reason.label in space.labels]
        super().fit(reasons, space, cache)

    def out_of_fold(self, items: Sequence[Item], cache: Cache) -> np.ndarray:
        return self._by_item(items, super().out_of_fold(_all_reasons(items), cache))

    def values(self, items: Sequence[Item], cache: Cache) -> np.ndarray:
        return self._by_item(items, super().values(_all_reasons(items), cache))

    def _by_item(self, items: Sequence[Item], scores: np.ndarray) -> np.ndarray:
        ends = np.cumsum([len(item.explanations) for item in items])
        return np.array([votes.mean(0) for votes in np.split(softmax(self.sharpness * scores, axis=1), ends[:-1])])


def _reasons(item: Item) -> list[Item]:
    """Each explanation as an item of its own, with its label if that is known."""
    return [
        Item(item.id, {"reason": reason.text, "about": item.fields[-1]}, label=reason.label, group_id=item.group)
        for reason in item.explanations
    ]


def _all_reasons(items: Sequence[Item]) -> list[Item]:
    for item in items:
        require(item.explanations, f"The explanation probe needs explanations, and item {item.id!r} has none.")
    return [reason for item in items for reason in _reasons(item.blinded())]
