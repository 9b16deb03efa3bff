"""``model.family=blend``: signals weighed out of fold, and with ``model.finetune`` a classifier beside them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from dissensus.datamodules import LabelSpace
from dissensus.foundation.errors import require
from dissensus.lightning_modules.fitting import Context
from dissensus.model.architectures import Architecture
from dissensus.model.features import Features
from dissensus.model.learner import Blending
from dissensus.model.text_inputs import PlainText
from dissensus.pipeline.choosing import Chooser
from dissensus.pipeline.families.base import SIGNAL_GROUPS, Family, WithExplanations
from dissensus.pipeline.families.classifier import TRAINS_ENCODER, ClassifierFamily, NetworkSettings, TrainerSettings
from dissensus.pipeline.settings import DeviceSettings, ModelSettings, Named
from dissensus.pipeline.unused import Unused
from dissensus.signals.linear import Fitting
from dissensus.signals.regressed import Regressed

NO_NETWORK = "this blend trains no network. Add experiment=finetune for a network alone, or model.finetune=true"


class BlendSettings(ModelSettings):
    decoding: Literal["auto", "mean", "median"] = "auto"
    finetune: bool | Literal["auto"] = False
    minutes: Annotated[float, Field(gt=0)] = 12
    inner_folds: Literal["auto", "groups", "texts"] = "auto"


class BlendFamily(Family):
    model: BlendSettings
    probe: Named = Field({})
    signal: Named = Field({})

    def check(self) -> None:
        require(self.signal_sections(), "A blend needs signals. Add signal=ngrams, or use experiment=finetune.")
        if isinstance(self, ClassifierFamily):
            return
        require(not self.model.finetune, "model.finetune needs a network's keys: add network=finetuned.")
        for key in ("unfrozen_layers", "lora_rank"):
            require(not (self.encoder or {}).get(key), f"encoder.{key} would have no effect, since {NO_NETWORK}.")

    def choose(self, chooser: Chooser) -> None:
        chooser.signal_encoders()
        self._choose_blending(chooser)

    def _choose_blending(self, chooser: Chooser) -> None:
        chooser.blend_decoding()
        chooser.inner_folds()
        if not chooser.model["finetune"]:
            chooser.config["encoder"] = None  # Each signal now names its own.
        require(
            any(section for group in SIGNAL_GROUPS for section in chooser.config[group].values()),
            f"No signal is left for this blend. {' '.join(chooser.reasons)} Add another, such as ngrams.",
        )

    def features(self, space: LabelSpace, context: Context, with_explanations: WithExplanations = list) -> Features:
        members = {
            name: signal if signal.gives_rates else Regressed(signal, space, self._fitting)
            for name, signal in self._signals(space, context, {}).items()
        }
        return Features(None, members, context.cache)

    def blending(self) -> Blending:
        return Blending(self.model.calibrate, median=self.model.decoding == "median")

    @property
    def _fitting(self) -> Fitting:
        return replace(super()._fitting, by_group=self.model.inner_folds != "texts")

    def unused(self) -> Iterator[Unused]:
        yield from super().unused()
        if self.model.finetune:
            return
        yield Unused(f"network encoder._target_ {TRAINS_ENCODER}", NO_NETWORK, by="model.finetune")
        if self.trainer.precision not in ("32-true", 32):
            yield Unused("trainer.precision", NO_NETWORK, by="model.finetune")
        if not any("encoder" in signal for signal in self.named("signal").values()):
            yield Unused("encoder model.minutes", "no signal reads an encoder", by="signal")


class FinetunedBlendSettings(BlendSettings, NetworkSettings):
    pass


class FinetunedBlendFamily(BlendFamily, ClassifierFamily):
    """A blend whose config has a network's keys. If the network is not trained, choosing removes them."""

    model: FinetunedBlendSettings
    trainer: TrainerSettings = TrainerSettings()

    def check(self) -> None:
        BlendFamily.check(self)
        ClassifierFamily.check(self)

    def choose(self, chooser: Chooser) -> None:
        """Time goes to the signals' encoders first, which gain more for it."""
        chooser.signal_encoders()
        if chooser.whether_to_finetune():
            chooser.network_encoder()
            chooser.training()
        else:
            chooser.remove(_network_keys(self), NO_NETWORK, by="model.finetune")
        self._choose_blending(chooser)

    def features(self, space: LabelSpace, context: Context, with_explanations: WithExplanations = list) -> Features:
        return replace(super().features(space, context), text=PlainText(self._encoder(context)))

    def architecture(self, space: LabelSpace) -> Architecture:
        """The blend calibrates the network's rates, and makes the best guess."""
        return replace(super().architecture(space), calibrate=False, decoding="mean")


def _network_keys(family: FinetunedBlendFamily) -> list[str]:
    sections = ClassifierFamily.model_fields.keys() - Family.model_fields.keys()
    model = NetworkSettings.model_fields.keys() - ModelSettings.model_fields.keys()
    trainer = family.trainer.model_dump().keys() - DeviceSettings.model_fields.keys()
    return [*sections, *(f"model.{key}" for key in model), *(f"trainer.{key}" for key in trainer)]
