"""What a family of models is: its keys, what it chooses for ``auto``, and the objects that it builds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

from pydantic import model_validator

from dissensus.datamodules import Item, LabelSpace
from dissensus.evaluation import Metric
from dissensus.foundation.errors import require
from dissensus.lightning_modules.fitting import Context
from dissensus.model.features import Features
from dissensus.model.learner import Blending, Learner, Training
from dissensus.model.per_annotator import AnnotatorLearner
from dissensus.model.targets import TARGETS
from dissensus.model.traits import read_traits
from dissensus.pipeline.choosing import Chooser
from dissensus.pipeline.parts import build, build_on, target_of
from dissensus.pipeline.settings import Settings
from dissensus.pipeline.unused import Unused
from dissensus.signals import Signal
from dissensus.signals.linear import Fitting

# Gives training items their judged explanations, for the entailment model.
WithExplanations = Callable[[Sequence[Item]], list[Item]]
SIGNAL_GROUPS = ("probe", "signal")


class Family(Settings):
    """A whole config. Nothing that it builds holds a config."""

    @model_validator(mode="after")
    def _servers_have_no_revision(self) -> Self:
        """A section with a ``revision`` names a checkpoint, which is looked up on the Hub and pinned."""
        for section in self.signal_sections().values():
            if isinstance(section, dict) and section.get("base_url") and not section.get("revision"):
                section.pop("revision", None)
        return self

    def check(self) -> None:
        """Refuse keys that contradict each other."""

    def choose(self, chooser: Chooser) -> None:
        """Put a value in place of each ``auto`` of the chooser's config."""
        raise NotImplementedError

    def features(self, space: LabelSpace, context: Context, with_explanations: WithExplanations = list) -> Features:
        raise NotImplementedError

    def training(self, space: LabelSpace) -> Training | None:
        return None

    def blending(self) -> Blending | None:
        return None

    def used_sections(self) -> set[str]:
        """Which of ``encoder``, ``generator`` and ``entailment`` a model is built from."""
        return set()

    def cautions(self) -> list[str]:
        """What about the model would make some of its scores mislead."""
        return []

    def unused(self) -> Iterator[Unused]:
        """The keys that other keys have switched off."""
        if not self.model.per_annotator:
            shots = (f"{key}.annotator_shots" for key in self.signal_sections())
            keys = " ".join(["model.annotator_traits", "model.camps", *shots])
            yield Unused(keys, "model.per_annotator is false", by="model.per_annotator")
        if "entailment" not in type(self).model_fields:
            yield Unused("data.gold_explanations", "this family has no entailment model to teach", by="")
        if not self.extra.files:
            yield Unused("extra.train extra.reader", "there is no extra data", by="extra")
        elif not self.extra.train and not any(part.get("extra") for part in self.signal_sections().values()):
            yield Unused("extra.files extra.reader", "nothing reads the extra data", by="extra.train probe signal")

    @property
    def track(self) -> str:
        """As :attr:`Features.track`, told from the classes alone."""
        classes = [target_of(section, key) for key, section in self.signal_sections().items()]
        return "explained" if any(getattr(one, "reads_explanations", False) for one in classes) else "blind"

    def learner(self, space: LabelSpace, context: Context, with_explanations: WithExplanations = list) -> Learner:
        model, annotators = self.model, None
        if model.per_annotator:
            traits = read_traits(Path(model.annotator_traits)) if model.annotator_traits else {}
            annotators = AnnotatorLearner(space, traits, model.camps, self._fitting)
        return Learner(
            space,
            self.features(space, context, with_explanations),
            context,
            self._fitting,
            self.training(space),
            self.blending(),
            annotators,
            TARGETS[model.target],
            self.extra.train,
        )

    def metrics(self) -> list[Metric]:
        """The user's own rows of the metric table."""
        metrics = {name: build(section) for name, section in self.named("metric").items()}
        for name, metric in metrics.items():
            require(isinstance(metric, Metric), f"metric.{name} must be a subclass of dissensus.evaluation.Metric.")
        return list(metrics.values())

    def signal_sections(self) -> dict[str, dict]:
        """By their keys, such as ``signal.ngrams``."""
        return {f"{group}.{name}": part for group in SIGNAL_GROUPS for name, part in self.named(group).items()}

    def _signals(self, space: LabelSpace, context: Context, first: Mapping[str, Signal]) -> dict[str, Signal]:
        """Those under ``probe`` and ``signal``, after the ``first`` ones."""
        signals = dict(first)
        for key, section in self.signal_sections().items():
            name = key.partition(".")[2]
            require(name not in signals, f"Two signals are called {name}. Rename {key}.")
            signals[name] = build_on(section, key, str(context.device), space=space, fitting=self._fitting)
            require(isinstance(signals[name], Signal), f"{key} must be a subclass of dissensus.signals.Signal.")
        return signals

    @property
    def _fitting(self) -> Fitting:
        return Fitting(self.model.weigh_votes, self.seed)
