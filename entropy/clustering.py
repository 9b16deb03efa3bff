"""Clustering by two-way entailment."""

import json
from collections.abc import Generator, Iterator, Sequence
from itertools import islice

import numpy as np

from dissensus.entropy.entailment import Judge, Pair, Relation
from dissensus.foundation.cache import Cache, digest
from dissensus.foundation.embedder import Embedder
from dissensus.foundation.errors import choose, require
from dissensus.foundation.tokens import Text

# For each rule: given the first direction's relation, those of the second that merge the two texts.
RULES = {
    "strict": {Relation.ENTAILMENT: {Relation.ENTAILMENT}},
    "lenient": {
        Relation.ENTAILMENT: {Relation.ENTAILMENT, Relation.NEUTRAL},
        Relation.NEUTRAL: {Relation.ENTAILMENT},
    },
}
DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
ITEMS_AT_ONCE = 64
Search = Generator[list[Pair], list[Relation], list[int]]


class Clusterer:
    """A text joins the first cluster whose representative it entails in both directions, or starts its own.

    Identical texts share a cluster, and empty ones form their own, without asking the judge.

    Args:
        rule: ``strict``, or ``lenient``: no contradiction either way, and not neutral both ways.
        shortlist: compare a text only with this many representatives, nearest first by sentence embedding. None
            compares it with all, oldest first, which is exact.
        embedder: gives those embeddings.
    """

    def __init__(
        self, judge: Judge, rule: str = "strict", shortlist: int | None = None, embedder: Embedder | None = None
    ) -> None:
        require(shortlist is None or shortlist > 0, "entropy.shortlist must be at least 1, or null for exact.")
        self.judge, self.rule, self.shortlist = judge, rule, shortlist
        self.merges = choose(RULES, rule, "entropy.rule")
        self.embedder = embedder or Embedder(DEFAULT_EMBEDDER, views=["mean"], max_length=128)

    def cluster(self, groups: Sequence[Sequence[str]], cache: Cache | None = None) -> list[list[int]]:
        """Cluster ids for each group of texts, numbered by first appearance. Pairs are batched across groups."""
        cache = cache or Cache()

        def compute(missing: list[int]) -> Iterator[dict[int, bytes]]:
            local = cache.unshared()
            waiting = iter(missing)
            searches: dict[int, Search] = {}
            answers: dict[int, list[Relation]] = {}
            while True:
                for position in islice(waiting, ITEMS_AT_ONCE - len(searches)):
                    searches[position] = self._search(groups[position], local)
                if not searches:
                    return
                questions, finished = {}, {}
                for position, search in list(searches.items()):
                    try:
                        questions[position] = search.send(answers[position]) if position in answers else next(search)
                    except StopIteration as stop:
                        finished[position] = json.dumps(stop.value).encode()
                        del searches[position]
                yield finished
                relations = iter(self.judge.judge([pair for asked in questions.values() for pair in asked], local))
                answers = {position: list(islice(relations, len(asked))) for position, asked in questions.items()}

        settings = digest(self.judge.identity, self.rule, self.shortlist, self.shortlist and self.embedder.identity)
        keys = [digest(settings, list(texts)) for texts in groups]
        return [json.loads(value) for value in cache.resolve("clustering", keys, compute)]

    def release(self) -> None:
        self.judge.release()
        self.embedder.release()

    def _search(self, texts: Sequence[str], cache: Cache) -> Search:
        """Yield the pairs that one group needs next, and return its cluster ids.

        Each text walks down its list of earlier texts. It passes those that joined a cluster, waits at one that is
        undecided, and is compared with representatives. So many texts advance at once, yet the pairs asked are
        exactly those of a loop that takes one text at a time.
        """
        distinct = [text for text in dict.fromkeys(texts) if text.strip()]
        candidates = self._candidates(distinct, cache)
        tries = [self.shortlist or len(distinct)] * len(distinct)
        leader: dict[int, int] = {}
        forward: dict[int, Relation] = {}  # First directions that leave a merge open.
        while True:
            asking = []
            for text, queue in enumerate(candidates):
                if text in leader:
                    continue
                while queue and leader.get(queue[-1], queue[-1]) != queue[-1]:
                    queue.pop()
                if not queue or not tries[text]:
                    leader[text] = text
                elif queue[-1] in leader:
                    asking.append((text, queue[-1]))
            if not asking:
                break
            relations = yield [
                (distinct[other], distinct[text]) if text in forward else (distinct[text], distinct[other])
                for text, other in asking
            ]
            for (text, other), relation in zip(asking, relations, strict=True):
                if text not in forward and relation in self.merges:
                    forward[text] = relation
                elif text in forward and relation in self.merges[forward.pop(text)]:
                    leader[text] = other
                else:
                    candidates[text].pop()
                    tries[text] -= 1
        leaders = {text: leader[index] for index, text in enumerate(distinct)}
        ids: dict[int | None, int] = {}
        return [ids.setdefault(leaders.get(text), len(ids)) for text in texts]

    def _candidates(self, texts: list[str], cache: Cache) -> list[list[int]]:
        """For each text, the earlier ones, with the first to try at the end."""
        if self.shortlist is None or len(texts) < 2:
            return [list(reversed(range(index))) for index in range(len(texts))]
        vectors = self.embedder.embed([Text(text) for text in texts], cache)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return [np.argsort(row[:index], kind="stable").tolist() for index, row in enumerate(vectors @ vectors.T)]
