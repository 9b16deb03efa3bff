"""``dissensus score``."""

from pathlib import Path

from dissensus.cli.options import AsJson, Column, Kind, Labels, print_json, print_table, read
from dissensus.foundation.errors import require


def score(
    gold: Path,
    predictions: Path,
    column: Column = None,
    labels: Labels = None,
    kind: Kind = None,
    as_json: AsJson = False,
) -> None:
    """Score an official submission or a prediction file against the votes."""
    from dissensus.evaluation import Gold, official_metric, summarise
    from dissensus.evaluation.predictions import read_predictions
    from dissensus.foundation.console import say

    corpus = read(gold, column, labels, kind)
    require(any(item.labelled for item in corpus.items), f"{gold} has no votes to score against.")
    items, predicted = read_predictions(predictions, corpus)
    scored = [at for at, item in enumerate(items) if item.labelled]
    require(scored, f"The predicted items have no votes in {gold}.")
    if len(scored) < len(items):
        say(f"{len(items) - len(scored)} items have no votes and are not scored.")
    scores = summarise(predicted[scored], Gold.of([items[at] for at in scored], corpus.space))
    official = official_metric(corpus.space, corpus.task)
    if as_json:
        print_json({"official_metric": official, **scores})
        return
    names = dict.fromkeys([official, *(name for name in scores if "/" not in name and f"{name}_low" in scores)])
    rows = ((name, scores[name], scores[f"{name}_low"], scores[f"{name}_high"]) for name in names)
    print_table(f"{len(scored)} items; the official metric is {official}", ["metric", "score", "95% from", "to"], rows)
