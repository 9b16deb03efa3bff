"""Fitting a model on one partition."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from dissensus.datamodules import Item, LabelSpace, Partition
from dissensus.datamodules.lightning import VotesDataModule
from dissensus.entropy import Measurement
from dissensus.lightning_modules import Recipe
from dissensus.lightning_modules.callbacks import Epoch, Selection
from dissensus.lightning_modules.decoding import Decoded
from dissensus.lightning_modules.fitting import Context, fit
from dissensus.losses.links import link_for
from dissensus.model.architectures import Architecture, Sizes
from dissensus.model.blend import Blend
from dissensus.model.features import Features, Inputs
from dissensus.model.medians import Medians
from dissensus.model.model import Model, Predicted
from dissensus.model.own_answers import fit_pool, fixed_pool
from dissensus.model.per_annotator import AnnotatorLearner
from dissensus.model.targets import Targets, vote_shares
from dissensus.signals.linear import Fitting

ITEMS_FOR_MEDIANS = 50  # Fewer give too coarse a curve.
MOST_LEFT_TO_NETWORK = 1 / 3  # Of the variance of a blend's logits.


@dataclass(frozen=True)
class Training:
    """How a network is trained.

    Attributes:
        recipe: makes the loss and schedule. It is called after seeding, since a loss may have weights of its own.
        trainer: makes the arguments of Lightning's ``Trainer``, so that each fit has callbacks of its own.
    """

    architecture: Architecture
    recipe: Callable[[], Recipe]
    trainer: Callable[[], Mapping[str, Any]]
    batch_size: int
    patience: int | None


@dataclass(frozen=True)
class Blending:
    """How signals are blended.

    Attributes:
        calibrate: fit the pools. Otherwise they are plain means of logits.
        median: also give the median rates, as the best guess.
    """

    calibrate: bool = True
    median: bool = False


@dataclass(frozen=True)
class Trained:
    """A model and what its training found. ``history`` is empty where no network was trained."""

    model: Model
    history: list[Epoch]
    scores: dict[str, float]
    train_measurements: list[Measurement] | None
    val: Predicted | None


@dataclass(frozen=True)
class Learner:
    """All that makes a model, short of data. The model takes over the features, so each learner is fitted once.

    Attributes:
        targets: says what the training and validation items teach.
        on_extra: add the extra data to the training split. Otherwise only the signals that ask for it see it.
    """

    space: LabelSpace
    features: Features
    context: Context
    fitting: Fitting
    training: Training | None = None
    blending: Blending | None = None
    annotators: AnnotatorLearner | None = None
    targets: Targets = vote_shares
    on_extra: bool = False

    def check(self, data: Partition) -> None:
        """Check the inputs before any model loads."""
        self.features.check(data.train + data.val + data.test)
        if self.annotators:
            self.annotators.check(data.train)
        if self.training:  # A loss or a callback refuses its own wrong arguments.
            self.training.recipe(), self.training.trainer()

    def fit(self, data: Partition, extra: Sequence[Item] = (), name: str = "model") -> Trained:
        """Fit on ``data.train``. Only a network looks at ``data.val``. ``extra`` must be free of held-out text."""
        features, taught = self.features, self.targets(data, self.space)
        with_extra = [*taught.train, *(extra if self.on_extra else [])]
        scores = features.fit(with_extra if self.blending else taught.train, extra, self.space)
        all_inputs = features.inputs(with_extra, training=True)
        train, val = all_inputs.first(len(data.train)), features.inputs(data.val) if data.val else None

        model = Model(self.space, list(data.train[0].text), features, self.context.device)
        history: list[Epoch] = []
        scores["best_epoch"] = 0
        if self.training:
            model, selection = self._with_network(model, replace(taught, train=with_extra), all_inputs, val, name)
            history, scores["best_epoch"] = selection.history, selection.best_epoch
        held_out = model.population(val) if val and model.module else None
        if self.blending:
            model, held_out = self._with_blend(model, taught, train, val, held_out)
            assert model.blend is not None
            scores.update({f"blend/{member}": weight for member, weight in model.blend.weights(train.signals).items()})
        if self.annotators:
            model = self._with_annotators(model, data, train, val, held_out)
        predicted = model.finish(val, held_out) if val and held_out else None
        return Trained(model, history, scores, train.measurements, predicted)

    def _with_network(
        self, model: Model, data: Partition, inputs: Inputs, val_inputs: Inputs | None, name: str
    ) -> tuple[Model, Selection]:
        features, training, seed = self.features, self.training, self.fitting.seed
        assert training is not None
        train = inputs.examples.with_targets(data.train, self.space)
        if self.fitting.weigh_votes:
            train.tensors["weights"] = torch.tensor(self.fitting.weights(data.train), dtype=torch.float32)
        val = val_inputs.examples.with_targets(data.val, self.space, train.annotators) if val_inputs else None
        if features.encoder and not features.encoder.frozen:
            features.release()

        torch.manual_seed(seed)
        encoder = features.encoder.module() if features.encoder else None
        sizes, recipe = Sizes.of(train, encoder), training.recipe()
        if training.architecture.annotator_head:
            sizes = replace(sizes, annotators=train.annotators)
        module = training.architecture.module(encoder, sizes, recipe)
        examples = VotesDataModule(train, val, training.batch_size, seed)
        monitor = recipe.monitor if data.val else None
        selection = fit(module, examples, training.trainer(), self.context, name, monitor, training.patience)
        return replace(model, module=module, sizes=sizes), selection

    def _with_blend(
        self, model: Model, data: Partition, train: Inputs, val: Inputs | None, network: Decoded | None
    ) -> tuple[Model, Decoded | None]:
        """``network`` has the network's rates for the validation items. Also gives the blend's for them.

        The signals predict their training items out of fold, and a network does not. So its weight, and the medians
        of a pool that it is part of, are fitted on the validation items if there are enough.
        """
        blending, space, weights = self.blending, self.space, self.fitting.weights
        assert blending is not None
        may_abstain = [name for name, signal in self.features.signals.items() if signal.may_abstain]
        rates = space.rates(data.train)
        blend = Blend.fit(space, train.signals, rates, weights(data.train), blending.calibrate, may_abstain)
        if val and network and blending.calibrate:
            blend = blend.weighing_network(val.signals, network.rates, space.rates(data.val), weights(data.val))
        elif model.module:
            blend = blend.averaging_network()
        model = replace(model, blend=blend)
        held_out = model.blended(val, network) if val else None
        if not blending.median:
            return model, held_out
        if held_out and model.module and len(data.val) >= ITEMS_FOR_MEDIANS:
            predicted, items = held_out.rates, data.val
        else:
            predicted, items = model.population(train).rates, data.train
        return replace(model, medians=Medians.fit(predicted, space.rates(items), link_for(space))), held_out

    def _with_annotators(
        self, model: Model, data: Partition, train: Inputs, val: Inputs | None, held_out: Decoded | None
    ) -> Model:
        assert self.annotators is not None
        is_out_of_fold = not model.module or _signals_suffice(model, val, held_out)
        rates = model.blended(train, None).rates if is_out_of_fold else model.population(train).rates
        unseen, unseen_rates = data.train, rates
        if model.module:
            unseen, unseen_rates = data.val, held_out.rates if held_out else rates[:0]
        if is_out_of_fold:
            effects = self.annotators.fit(data.train, rates)
        else:
            effects = self.annotators.fit_in_sample(data.train, rates, unseen, unseen_rates)
        model = replace(model, annotators=effects)
        opinions = model.opinions(unseen, held_out.for_annotators if held_out else None)
        has_head = model.module and model.module.annotator_head
        if has_head and len(opinions) < 2 and not (model.blend and unseen):  # Only a blend weighs its network.
            return replace(model, own_answers=fixed_pool(self.space, 0.5 if model.blend else 1.0))
        if not opinions:
            return model
        return replace(model, own_answers=fit_pool(self.space, unseen, effects.predict(unseen_rates, unseen), opinions))


def _signals_suffice(model: Model, val: Inputs | None, blended: Decoded | None) -> bool:
    """Whether a blend without its network predicts much the same. A network has learnt the training votes."""
    if not (model.blend and val and blended):
        return False
    whole, alone = map(model.blend.link.logits, (blended.rates, model.blend.rates(val.signals)))
    return (whole - alone).var(0).sum() < MOST_LEFT_TO_NETWORK * whole.var(0).sum()
