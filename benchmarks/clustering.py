"""Clustering against uqlm and against a batched baseline, on real generated explanations."""

import time
from collections import Counter
from math import log
from statistics import mean
from typing import Any

import generation
from harness import HERE, serve, show, side

PEER_PYTHON = HERE.parent / ".venv-peers" / "bin" / "python"
Groups = list[list[str]]


def _counting_judge(model: str) -> Any:
    from dissensus.entropy import NliJudge
    from dissensus.foundation.cache import Cache

    class Counting(NliJudge):
        pairs = 0

        def judge(self, pairs: Any, cache: Cache) -> Any:
            self.pairs += len(pairs)
            return super().judge(pairs, cache)

    judge = Counting(model)
    judge.tuned_head = judge.head(Cache())  # Loads the model.
    return judge


def ours(model: str, groups: Groups, shortlist: int | None = None) -> dict[str, Any]:
    from dissensus.entropy import Clusterer

    judge = _counting_judge(model)
    clusterer = Clusterer(judge, shortlist=shortlist)
    _ = shortlist and clusterer.embedder.backbone
    started = time.perf_counter()
    ids = clusterer.cluster(groups)
    return {"seconds": time.perf_counter() - started, "ids": ids, "pairs": judge.pairs}


def batched(model: str, groups: Groups) -> dict[str, Any]:
    """The plain reference: for each text, one batch with both directions of every representative."""
    from dissensus.entropy import Relation
    from dissensus.foundation.cache import Cache

    judge, ids = _counting_judge(model), []
    started = time.perf_counter()
    for texts in groups:
        leaders: list[str] = []
        found: dict[str, int] = {}
        for text in dict.fromkeys(texts):
            relations = judge.judge([pair for other in leaders for pair in ((text, other), (other, text))], Cache())
            matches = (
                at
                for at, other in enumerate(leaders)
                if text and other and relations[2 * at : 2 * at + 2] == [Relation.ENTAILMENT] * 2
            )
            found[text] = next(matches, len(leaders))
            if found[text] == len(leaders):
                leaders.append(text)
        ids.append([found[text] for text in texts])
    return {"seconds": time.perf_counter() - started, "ids": ids, "pairs": judge.pairs}


def uqlm(model: str, groups: Groups) -> dict[str, Any]:
    import torch
    from uqlm.nli.cluster import SemanticClusterer
    from uqlm.nli.nli import NLI

    nli, ids, rows = NLI(device="cpu", nli_model_name=model), [], []
    # uqlm takes the outputs to be contradiction, neutral, entailment, whatever the checkpoint says.
    order = [nli.model.config.label2id[name] for name in ("contradiction", "neutral", "entailment")]
    last = [module for module in nli.model.modules() if isinstance(module, torch.nn.Linear)][-1]
    last.weight.data, last.bias.data = last.weight.data[order], last.bias.data[order]
    last.register_forward_hook(lambda _, __, logits: rows.append(len(logits)))
    started = time.perf_counter()
    for texts in groups:
        members = SemanticClusterer(nli=nli).cluster_responses(texts)[1]
        ids.append([next(at for at, cluster in enumerate(members) if row in cluster) for row in range(len(texts))])
    return {"seconds": time.perf_counter() - started, "ids": ids, "pairs": sum(rows)}


def _entropy(ids: list[int]) -> float:
    return -sum(size / len(ids) * log(size / len(ids)) for size in Counter(ids).values())


def run(generator: str, model: str, items: int, shortlist: int) -> None:
    texts = generation.prompts(items, skip=4)
    drawn = [row[0] for row in side("generation.py", "ours", model=generator, texts=texts, samples=43)["samples"]]
    groups = [[drawn[(3 * item + at % 3) * 43 + at // 3] for at in range(128)] for item in range(items)]
    short = [texts[:32] for texts in groups]

    def measured(title: str, name: str, groups: Groups, **options: Any) -> dict[str, Any]:
        result = side("clustering.py", name, model=model, groups=groups, **options)
        clusters = mean(len(set(ids)) for ids in result["ids"])
        cost = f"{result['seconds']:.1f} s, {result['megabytes']:.0f} MB"
        show(f"  {title}", f"{cost}, {result['pairs']} pairs, {clusters:.1f} clusters")
        return result

    exact, plain = (
        measured("exact, 32 samples", "ours", short),
        measured("batched baseline, 32 samples", "batched", short),
    )
    verdict = "identical" if exact["ids"] == plain["ids"] else "DIFFERENT"
    show(
        "Exact against the batched baseline", f"{plain['seconds'] / exact['seconds']:.2f}x, clusters {verdict}", "1.7x"
    )
    few = measured("shortlist, 32 samples", "ours", short, shortlist=shortlist)
    many = measured("shortlist, 128 samples", "ours", groups, shortlist=shortlist)
    show("Shortlist time, 128 samples against 32", f"{many['seconds'] / few['seconds']:.1f}x", "at most 5x")
    copies = [[f"{copy}. {text}" for text in texts[:16]] for copy in range(10) for texts in groups]
    one, ten = (
        measured(f"shortlist, {len(part)} items", "ours", part, shortlist=shortlist)
        for part in (copies[:items], copies)
    )
    growth = f"{ten['seconds'] / one['seconds']:.1f}x the time, {ten['megabytes'] / one['megabytes']:.2f}x the memory"
    show("Ten times the items", growth, "at most 11x, flat")
    peer = measured("uqlm, 128 samples", "uqlm", groups, python=str(PEER_PYTHON))
    show(f"Shortlist of {shortlist} against uqlm", f"{peer['seconds'] / many['seconds']:.1f}x", "15x")
    whole = measured("exact, 128 samples", "ours", groups)
    gap = mean(map(_entropy, many["ids"])) - mean(map(_entropy, whole["ids"]))
    show("Shortlist's mean entropy against exact", f"{gap:+.3f} nats", "within 0.05")


if __name__ == "__main__":
    serve(ours, batched, uqlm)
