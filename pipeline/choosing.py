"""Filling in the values of a config that are ``auto``, from the data and the device."""

from collections.abc import Sequence

from dissensus.datamodules.profile import Profile
from dissensus.datamodules.splits import splits_groups
from dissensus.encoders.precision import has_native_bfloat16
from dissensus.evaluation import official_metric
from dissensus.evaluation.metrics import check_monitor
from dissensus.foundation.errors import require
from dissensus.losses import Wasserstein
from dissensus.pipeline import encoder_choice
from dissensus.pipeline.data import RunData
from dissensus.pipeline.encoder_choice import PAIR_VIEWS, SIGNAL_ROLES, Budget, Pretrained, Role, thirds
from dissensus.pipeline.parts import Config, options, target_of
from dissensus.pipeline.settings import AUTO
from dissensus.pipeline.unused import Unused
from dissensus.pipeline.validation import check_pair, fits

ITEMS_TO_FINETUNE = 2000
MINUTES_FOR_SIGNALS = 12  # In a family that has no `model.minutes`.
ABSOLUTE_DISTANCES = {"manhattan", "wasserstein"}
PRECISIONS: dict[str | int, str] = {16: "16-mixed", 32: "32-true", "bf16": "bf16-mixed"}  # Lightning's short forms.


class Chooser:
    """Changes ``config`` in place. A family calls the steps that it has.

    Attributes:
        reasons: what was chosen, and why.
        unused: the keys that choosing took out, or could not honour.
    """

    def __init__(self, config: Config, data: RunData, on_gpu: bool) -> None:
        self.config, self.model, self.encoder = config, config["model"], config["encoder"] or {}
        self.space, self.partitions, self.on_gpu = data.corpus.space, data.partitions, on_gpu
        self.profile = Profile.of(data.main.train + data.main.val + data.main.test)
        self.train_items = len(data.partitions[0].train)
        self.budget = Budget(self.model.get("minutes", MINUTES_FOR_SIGNALS), on_gpu)
        self.has_bfloat16 = not on_gpu and has_native_bfloat16()
        self.own_encoder = self.encoder.get("name") != AUTO
        self.reasons: list[str] = []
        self.unused: list[Unused] = []
        self.official_metric = official_metric(self.space, data.corpus.task)

    def monitor(self) -> None:
        if self.model["monitor"] == AUTO:
            self.model["monitor"] = self.official_metric
        check_monitor(self.model["monitor"], self.space)

    def remove(self, keys: Sequence[str], reason: str, by: str) -> None:
        for key in keys:
            section, _, name = key.rpartition(".")
            del (self.config[section] if section else self.config)[name]
        self.unused.append(Unused(" ".join(keys), reason, by))

    def signal_encoders(self) -> None:
        """Give each signal its encoder, or leave it out."""
        signals = self.config["signal"]
        for name in sorted(signals, key=lambda name: [*SIGNAL_ROLES, name].index(name)):
            encoder, role = (signals[name] or {}).get("encoder"), SIGNAL_ROLES.get(name)
            if not isinstance(encoder, dict):
                continue
            if role is None:
                require(encoder.get("name") != AUTO, f"signal.{name}.encoder.name cannot be auto. Name a model.")
            elif why_not := self._name_encoder(name, role, encoder):
                self.reasons.append(f"No signal {name}: {why_not}.")
                self.remove([f"signal.{name}"], f"that signal is left out: {why_not}", by="data")
                continue
            if encoder.get("views") == AUTO:
                for_pairs = role and role.for_pairs
                encoder["views"] = list(PAIR_VIEWS) if for_pairs else thirds(encoder["name"], encoder.get("revision"))
            if role and encoder.get("precision") == AUTO and "minutes" in self.model:
                encoder["precision"] = None

    def _name_encoder(self, signal: str, role: Role, encoder: Config) -> str | None:
        """Put a model in place of ``auto``, or give the reason to leave the signal out."""
        if role.for_pairs and self.profile.fields != 2:
            return role.unsuited(self.profile)
        if encoder["name"] != AUTO:
            smaller = (self.config["signal"].get(role.adds_to) or {}).get("encoder", {})
            is_repeat = self.own_encoder and encoder["name"] == smaller.get("name") == self.encoder.get("name")
            return "your encoder is the only one" if is_repeat else None
        if why_not := role.unsuited(self.profile):
            return why_not
        candidate = self.budget.take(role, self.profile)
        if candidate is None:
            return "it would take too long on this much text"
        encoder["name"] = candidate.name
        is_best = candidate == role.candidates(self.profile)[0]
        why = self._for_language if is_best else "which is small enough for this much text"
        if encoder["precision"] == AUTO and self.has_bfloat16 and encoder_choice.is_long(candidate, role, self.profile):
            encoder["precision"] = "bfloat16"
            why += ", with precision=bfloat16, which this CPU has in hardware"
        self.reasons.append(f"signal.{signal}.encoder.name={candidate.name}, {why}.")
        return None

    @property
    def _for_language(self) -> str:
        return "for English" if self.profile.english else "which is multilingual"

    def whether_to_finetune(self) -> bool:
        """Only the best encoder is worth the time, as a small one predicts worse than the signals do."""
        if self.model["finetune"] == AUTO:
            if self.train_items < ITEMS_TO_FINETUNE:
                finetune, why = False, f"as there are under {ITEMS_TO_FINETUNE:,} training items"
            elif self.budget.best(*self._finetuning) != self._best_to_finetune:
                finetune, why = False, "as it would take too long on this much text"
            else:
                finetune, why = True, "as there are enough items and time"
            self.model["finetune"] = finetune
            self.reasons.append(f"model.finetune={str(finetune).lower()}, {why}.")
        return self.model["finetune"]

    @property
    def _finetuning(self) -> tuple[Role, Profile, float]:
        """The role of the network's encoder, the texts, and how many times it reads them."""
        role = encoder_choice.FINETUNED_ON_PAIRS if self.profile.fields == 2 else encoder_choice.FINETUNED
        return role, self.profile, self.config["trainer"]["max_epochs"] * self.train_items / self.profile.items

    @property
    def _best_to_finetune(self) -> Pretrained:
        return self._finetuning[0].candidates(self.profile)[0]

    def network_encoder(self) -> None:
        """The largest that fits in ``model.minutes``, or else the smallest for the language."""
        if self.encoder.get("views") == AUTO:
            self.encoder["views"] = ["mean"]
        if "minutes" in self.model and self.encoder.get("precision") == AUTO:
            self.encoder["precision"] = None
        if not self.own_encoder:
            smallest = encoder_choice.MINILM if self.profile.english else encoder_choice.MULTILINGUAL_MINILM
            candidate = ("minutes" in self.model and self.budget.take(*self._finetuning)) or smallest
            self.encoder["name"] = candidate.name
            is_reduced = "minutes" in self.model and candidate != self._best_to_finetune
            why = "as model.minutes leaves no time for a larger one" if is_reduced else self._for_language
            self.reasons.append(f"encoder.name={candidate.name}, {why}.")

    def training(self) -> None:
        """The precision, and the first objective and loss that suit the votes and each other."""
        self._precision()
        config, space = self.config, self.space
        preferred = {
            "objective": ["distribution" if space.exclusive else "regression", "multilabel"],
            "loss": ["wasserstein" if space.ordered else "soft_ce", "cross_entropy"],
        }
        for group, names in preferred.items():
            if config[group]["_target_"] == AUTO:
                pairs = {name: {**config, group: options(group)[name]} for name in names}
                name = next((name for name, pair in pairs.items() if fits(pair["objective"], pair["loss"])), names[0])
                config[group] = pairs[name][group]
                self.reasons.append(f"{group}={name}, for {space.voting.description} votes.")
        check_pair(config["objective"], config["loss"])
        require(
            space.exclusive or target_of(config["objective"], "objective").objective != "distribution",
            "These annotators may give several labels, which one softmax cannot express. Choose objective=regression "
            "with loss=kl, or objective=multilabel with loss=cross_label.",
        )
        require(
            space.ordered or target_of(config["loss"], "loss") is not Wasserstein,
            "Wasserstein distance needs a scale. Set data.kind=ordinal.",
        )

    def _precision(self) -> None:
        trainer = self.config["trainer"]
        trainer["precision"] = PRECISIONS.get(trainer["precision"], trainer["precision"])
        if trainer["precision"] == AUTO:
            trainer["precision"] = "16-mixed" if self.on_gpu else "bf16-mixed" if self.has_bfloat16 else "32-true"
            self.reasons.append(f"trainer.precision={trainer['precision']}, the fastest on this device.")
        elif trainer["precision"] == "16-mixed" and not self.on_gpu:
            trainer["precision"] = "32-true"
            self.reasons.append("trainer.precision=32-true, as 16-mixed is for a GPU.")
            self.unused.append(Unused("trainer.precision", "a CPU has no float16. Use bf16-mixed or auto", by=""))

    def head_decoding(self) -> None:
        """The median, where the head predicts a distribution over rates."""
        model = self.model
        require(
            not model["calibrate"] or all(partition.val for partition in self.partitions),
            "model.calibrate=true is fitted on the validation split, and there is none. Set data.val_size above 0.",
        )
        has_guess = target_of(self.config["objective"], "objective").classes_are_rates and not model["calibrate"]
        if not has_guess and model["decoding"] not in (AUTO, "mean"):
            reason = "this network gives means alone. Add objective=multilabel, and leave model.calibrate false"
            self.unused.append(Unused("model.decoding", reason, by="objective model.calibrate"))
        if not has_guess or model["decoding"] == AUTO:
            model["decoding"] = "median" if has_guess else "mean"

    def inner_folds(self) -> None:
        """Out-of-fold predictions stand in for held-out ones, so both must have seen as much of their own group."""
        if self.model["inner_folds"] != AUTO:
            return
        are_split = splits_groups(self.partitions[0])
        self.model["inner_folds"] = "texts" if are_split else "groups"
        if are_split:
            self.reasons.append("model.inner_folds=texts, as held-out items share contexts or groups with training.")

    def blend_decoding(self) -> None:
        """The median, where an absolute distance is scored."""
        if self.model["decoding"] == AUTO:
            is_scored = ABSOLUTE_DISTANCES & {self.model["monitor"], self.official_metric}
            self.model["decoding"] = "median" if is_scored else "mean"
