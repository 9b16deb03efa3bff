"""Semantic entropy from end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from dissensus.datamodules.items import Item
from dissensus.entropy.clustering import Clusterer
from dissensus.entropy.entailment import NliJudge
from dissensus.entropy.estimators import ESTIMATORS, Clustered, label_subsets
from dissensus.entropy.explainers import Explainer
from dissensus.entropy.generation.base import Sample
from dissensus.foundation.cache import Cache, MemoryCache
from dissensus.foundation.errors import choose, require

ALL = "all"
FIRST_ROUND = 4


@dataclass(frozen=True)
class Measurement:
    """One item's samples, their clusters, and an entropy per label subset (``a+b``), or ``all`` without labels."""

    samples: list[Sample]
    cluster_ids: list[int]
    entropies: dict[str, float]

    @property
    def entropy(self) -> float:
        """The entropy of all samples together."""
        return list(self.entropies.values())[-1]

    @property
    def representatives(self) -> list[str]:
        return [self.samples[self.cluster_ids.index(cluster)].text for cluster in range(len(set(self.cluster_ids)))]

    def as_dict(self) -> dict[str, object]:
        samples = [
            {"text": sample.text, "label": sample.label, "cluster": cluster}
            for sample, cluster in zip(self.samples, self.cluster_ids, strict=True)
        ]
        clusters = {"cluster_ids": self.cluster_ids, "representatives": self.representatives}
        return {"entropies": self.entropies, **clusters, "samples": samples}


class SemanticEntropy:
    """Clusters samples by meaning and measures their entropy. One call never changes the result of the next.

    Args:
        clusterer: by default, exact clustering with a small NLI model.
        estimator: ``counts``, ``likelihood``, ``chao_shen`` or ``kernel``.
        cache: where to keep judgments and clusters.
        by_meaning: if false, only identical texts share a cluster and no model is asked.
    """

    def __init__(
        self,
        clusterer: Clusterer | None = None,
        estimator: str = "counts",
        cache: Cache | None = None,
        by_meaning: bool = True,
    ) -> None:
        self.clusterer, self.cache, self.by_meaning = clusterer or Clusterer(NliJudge()), cache, by_meaning
        self.estimator, self._estimate = estimator, choose(ESTIMATORS, estimator, "estimator")

    def from_texts(self, groups: Sequence[Sequence[str | Sample]], labels: Sequence[str] = ()) -> list[Measurement]:
        """Measure samples that are already generated, one group per item."""
        require(not any(isinstance(group, str) for group in groups), "Give a list of texts for each item.")
        samples = [[Sample(text) if isinstance(text, str) else text for text in group] for group in groups]
        return self._measure(samples, labels, self.cache or Cache())

    def from_items(
        self,
        items: Sequence[Item],
        explainer: Explainer,
        labels: Sequence[str] = (),
        samples: int = 16,
        tolerance: float | None = None,
    ) -> list[Measurement]:
        """Draw ``samples`` per item and label, and measure them.

        With a ``tolerance``, sampling starts at four and doubles, and an item stops once a doubling moves none of
        its entropies by more than that many nats.
        """
        require(samples > 0, "entropy.samples must be at least 1.")
        cache = self.cache or (Cache() if tolerance is None else MemoryCache())
        count = samples if tolerance is None else min(FIRST_ROUND, samples)
        results: dict[int, Measurement] = {}
        unsettled = list(range(len(items)))
        while unsettled:
            drawn = explainer.explain([items[index] for index in unsettled], labels, count)
            measured = dict(
                zip(unsettled, self._measure(drawn, labels if explainer.labelled else (), cache), strict=True)
            )
            unsettled = [
                index
                for index, new in measured.items()
                if count < samples and (index not in results or _change(results[index], new) > (tolerance or 0))
            ]
            results.update(measured)
            count = min(2 * count, samples)
        return [results[index] for index in range(len(items))]

    def _measure(self, groups: list[list[Sample]], labels: Sequence[str], cache: Cache) -> list[Measurement]:
        for number, group in enumerate(groups, 1):
            require(group, f"Item {number} has no samples.")
            for label in labels:
                require(any(s.label == label for s in group), f"Item {number} has no samples for the label {label!r}.")
        texts = [[sample.text for sample in group] for group in groups]
        if self.by_meaning:
            cluster_ids = self.clusterer.cluster(texts, cache)
        else:
            cluster_ids = [list(map(list(dict.fromkeys(group)).index, group)) for group in texts]
        clustered = [Measurement(group, ids, {}) for group, ids in zip(groups, cluster_ids, strict=True)]
        return [replace(item, entropies=self._entropies(item, labels, cache)) for item in clustered]

    def _entropies(self, item: Measurement, labels: Sequence[str], cache: Cache) -> dict[str, float]:
        affinity = self._affinity(item.representatives, cache) if self.estimator == "kernel" else None
        logprobs = np.array([sample.mean_logprob for sample in item.samples], dtype=float)
        clustered = Clustered(np.array(item.cluster_ids), logprobs, affinity)
        return {
            "+".join(subset): self._estimate(clustered.restrict(np.array([s.label in subset for s in item.samples])))
            for subset in label_subsets(labels)
        } or {ALL: self._estimate(clustered)}

    def _affinity(self, texts: list[str], cache: Cache) -> np.ndarray:
        """Each direction adds 1 for entailment and 1/2 for neutral."""
        pairs = list(permutations(range(len(texts)), 2))
        relations = self.clusterer.judge.judge([(texts[one], texts[other]) for one, other in pairs], cache)
        directed = np.eye(len(texts))
        for pair, relation in zip(pairs, relations, strict=True):
            directed[pair] = relation / 2
        return directed + directed.T


def _change(old: Measurement, new: Measurement) -> float:
    return max(abs(new.entropies[name] - value) for name, value in old.entropies.items())
