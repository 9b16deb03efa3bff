"""A saved model or ensemble, put to work on new text."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np

from dissensus.datamodules import Columns, Corpus, Item, LabelSpace, read_corpus
from dissensus.encoders.precision import pick_device
from dissensus.evaluation.predictions import Row, prediction_rows
from dissensus.foundation import world
from dissensus.foundation.cache import Cache
from dissensus.foundation.console import say
from dissensus.foundation.errors import listing, require
from dissensus.foundation.store import StageStore
from dissensus.lightning_modules.fitting import Context
from dissensus.model.manifest import member_folder, model_folder, read_manifest
from dissensus.model.model import Model, Predicted, weighted_guess
from dissensus.model.per_annotator import AnnotatorEffects
from dissensus.model.prediction_files import NewTexts
from dissensus.model.prediction_inputs import items_of
from dissensus.model.traits import members_of
from dissensus.pipeline.saved_model import asks_a_model, load_model
from dissensus.signals.outside import Files, as_paths

ITEMS_AT_ONCE = 1024
ONE_AT_A_TIME = RLock()  # Threads would share a tokenizer's settings, and the hooks that read a model's views.
Group = Sequence[str] | Mapping[str, Any]


class Predictor:
    """Runs a saved model's whole pipeline, in this process alone, whatever process group its caller has open.

    Args:
        folder: a ``model`` folder, or the run folder that holds one.
        trust: allow a model that names a user's own classes or a generation server.
        answers: for a model with ``signal=outside``, a file or several with the answers for the new items.
    """

    def __init__(self, folder: str | Path, device: str | None = None, trust: bool = False, answers: Files = ()) -> None:
        with world.alone():
            self.members = _members(model_folder(folder), Context(device=pick_device(device)), trust)
        if paths := as_paths(answers):
            taken = [one.take_answers(paths) for _, model in self.members for one in model.features.signals.values()]
            require(any(taken), f"{folder} was trained without signal=outside, so it cannot use {listing(paths)}.")
        self.space: LabelSpace = self.members[0][1].space
        self.fields = self.members[0][1].fields

    def predict(self, inputs: Any, annotators: Sequence[str] | None = None, group: Group | None = None) -> list[Row]:
        """A row per input, which is a text, a sequence or mapping of text fields, or an :class:`Item`.

        ``inputs`` may also be a data frame, a Hugging Face data set, a mapping of columns, a corpus or a file's path.

        A model trained with ``model.per_annotator=true`` adds ``annotators`` to each row: those given here, or else
        those whom the input names, or else all that it knows. ``[]`` asks for none. A ``group``, given by names or by
        traits such as ``{"gender": "female"}``, takes the population's place in ``probabilities``.
        """
        return list(self.stream(inputs, annotators, group))

    def stream(self, inputs: Any, annotators: Sequence[str] | None = None, group: Group | None = None) -> Iterator[Row]:
        """Like :meth:`predict`, in constant memory."""
        in_group = self._checked_group(annotators, group)
        if isinstance(inputs, os.PathLike) or (isinstance(inputs, str) and os.path.isfile(inputs)):
            inputs = (item for item, _ in NewTexts(Path(inputs), Columns()).read_as(self.fields))
        items = items_of(inputs, self.fields)
        while chunk := list(islice(items, ITEMS_AT_ONCE)):
            yield from self._rows(chunk, annotators, in_group)

    def adapt(self, votes: Any, **reading: Any) -> list[str]:
        """Learn how some newcomers vote from a few of their votes, with no retraining, and return their names.

        ``votes`` is a file, a data frame or a corpus, and ``reading`` has the options of ``read_votes``. The saved
        model stays as it is. For someone who was adapted to before, these votes take the place of the earlier ones.
        """
        require(self._effects, "This model predicts the population alone. Train with model.per_annotator=true.")
        if not isinstance(votes, Corpus):
            votes = read_corpus(votes, labels=self.space.labels, kind=self.space.kind, **reading)
        unknown = [label for label in votes.space.labels if label not in self.space.labels]
        require(
            not unknown, f"The votes have the labels {listing(unknown)}, and the model {listing(self.space.labels)}."
        )
        voters = dict.fromkeys(name for item in votes.items for name in item.votes)
        new = [name for name in voters if not all(effects.has_voted(name) for effects in self._effects)]
        require(new, "These votes name nobody who is new to the model. Give a column with each vote's annotator.")
        items = list(items_of([item for item in votes.items if not item.votes.keys().isdisjoint(new)], self.fields))
        with world.alone():
            self.members = [(weight, model.adapted(items)) for weight, model in self.members]
        say(f"Adapted to {listing(new)}, from their votes on {len(items)} items.")
        return new

    @property
    def annotators(self) -> list[str]:
        """Those whose votes it has learnt to predict. Anyone else is predicted as the population."""
        return list(dict.fromkeys(name for effects in self._effects for name in effects.names))

    @property
    def _effects(self) -> list[AnnotatorEffects]:
        return [model.annotators for _, model in self.members if model.annotators]

    def _checked_group(self, annotators: Sequence[str] | None, group: Group | None) -> list[str]:
        """The names in the group, if the model can answer for it and for the annotators."""
        require(
            self._effects or (not annotators and group is None),
            "This model predicts the population alone. For annotators or groups, train with model.per_annotator=true.",
        )
        require(not isinstance(annotators, str) and not isinstance(group, str), "Give a list of names, not one name.")
        known = self.annotators
        if new := [name for name in annotators or () if name not in known]:
            say(f"The model does not know {listing(new)}, and predicts the population's votes for them.")
        if group is None:
            return []
        require(group, "The group is empty. Give annotators' names, or traits.")
        if isinstance(group, Mapping):
            return members_of(group, self._effects[0].traits)
        unknown = [name for name in group if name not in known]
        require(not unknown, f"The group has {listing(unknown)}, whom the model does not know: {listing(known)}.")
        return list(group)

    def _rows(self, items: Sequence[Item], annotators: Sequence[str] | None, group: Sequence[str]) -> list[Row]:
        everyone = self.annotators if annotators is None else []
        asked = [(item.annotators or everyone) if annotators is None else annotators for item in items]
        items = [replace(item, assigned=(*names, *group)) for item, names in zip(items, asked, strict=True)]
        with ONE_AT_A_TIME, world.alone():
            results = [model.predict(items) for _, model in self.members]
        weights = [weight for weight, _ in self.members]

        def vote(row: int, name: str) -> np.ndarray:
            votes = [one.annotators[row][name] if one.annotators else one.rates[row] for one in results]
            return np.average(votes, axis=0, weights=weights)

        best_guess = None
        if group:
            rates = np.array([np.mean([vote(row, name) for name in group], axis=0) for row in range(len(items))])
        else:
            rates = np.average([result.rates for result in results], axis=0, weights=weights)
            best_guess = weighted_guess([(one.rates, one.best_guess) for one in results], weights)
        votes = (
            [{name: vote(row, name) for name in names} for row, names in enumerate(asked)]
            if any(asked) and self._effects
            else None
        )
        of_panel = None
        if votes:
            guesses = [_panel_guess(model, one, asked) for (_, model), one in zip(self.members, results, strict=True)]
            of_panel = np.average(guesses, axis=0, weights=weights)
        rows = prediction_rows([item.id for item in items], rates, self.space, votes, best_guess, of_panel)
        measurements = next((result.measurements for result in results if result.measurements), [])
        for row, measurement in zip(rows, measurements, strict=False):
            row["explanations"] = measurement.as_dict()
        return rows


def _panel_guess(model: Model, predicted: Predicted, asked: Sequence[Sequence[str]]) -> np.ndarray:
    """Among those ``asked``, and not the members of a group that was predicted beside them."""
    if not (model.annotators and predicted.annotators):
        return predicted.guess_or_rates
    votes = [{name: own[name] for name in names} for own, names in zip(predicted.annotators, asked, strict=True)]
    return model.annotators.panel_guess(votes, predicted.guess_or_rates)


def _members(folder: Path, context: Context, trust: bool) -> list[tuple[float, Model]]:
    manifest = read_manifest(folder)
    if "members" not in manifest:
        # What a language model wrote is worth keeping. Plain encodings would only fill the store.
        config = manifest["config"]
        is_costly = config.get("generator") or any(map(asks_a_model, (config.get("signal") or {}).values()))
        cache = StageStore() if is_costly else Cache()
        return [(1.0, load_model(folder, manifest, replace(context, cache=cache), trust))]
    return [
        (weight * inner, model)
        for number, weight in enumerate(manifest["members"])
        for inner, model in _members(member_folder(folder, number), context, trust)
    ]
