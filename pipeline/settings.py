"""The plain sections of the config, as typed values."""

from dataclasses import dataclass, field
from typing import Any

from dissensus.evaluation.metrics import MONITORS
from dissensus.foundation.errors import listing, require
from dissensus.lightning_modules.heads import DECODINGS

Config = dict[str, Any]


def _one_of(value: object, choices: tuple[str, ...], key: str) -> None:
    require(value in choices, f"Unknown {key} {value!r}. Choose from: {listing(choices)}.")


@dataclass(frozen=True)
class ModelSettings:
    family: str
    use_text: bool
    use_explanations: bool
    explanations_apart: bool
    use_entropy: bool
    entropy_size: int
    fusion_size: int
    dropout: float
    learning_rate: float
    weight_decay: float
    batch_size: int
    decoding: str
    monitor: str
    patience: int | None

    def __post_init__(self) -> None:
        _one_of(self.family, ("fusion", "classifier"), "model.family")
        _one_of(self.decoding, DECODINGS, "model.decoding")
        _one_of(self.monitor, ("auto", "wasserstein", *MONITORS), "model.monitor")
        require(0 <= self.dropout < 1, "model.dropout must be at least 0 and below 1.")
        require(self.learning_rate > 0, "model.learning_rate must be above 0.")
        require(
            min(self.weight_decay, self.entropy_size) >= 0, "model.weight_decay and entropy_size must not be negative."
        )
        require(min(self.batch_size, self.fusion_size) > 0, "model.batch_size and fusion_size must be at least 1.")

    @property
    def reads_entropy(self) -> bool:
        return self.family == "fusion" and self.use_entropy

    @property
    def reads_explanations(self) -> bool:
        return self.family == "fusion" and self.use_text and self.use_explanations


@dataclass(frozen=True)
class EntropySettings:
    samples: int
    prompt: str
    by_meaning: bool
    rule: str
    shortlist: int | None
    embedder: str
    estimator: str
    tolerance: float | None
    vote_shares: bool

    def __post_init__(self) -> None:
        require(self.samples > 0, "entropy.samples must be at least 1.")


@dataclass(frozen=True)
class EntailmentSettings:
    name: str
    revision: str | None
    max_length: int
    batch_size: int
    finetune: bool
    unfrozen_layers: int
    lora_rank: int
    epochs: int
    learning_rate: float
    held_out: float
    seed: int

    def __post_init__(self) -> None:
        require(self.epochs > 0, "entailment.epochs must be at least 1. To skip it, set entailment.finetune=false.")
        require(0 < self.held_out < 1, "entailment.held_out must be between 0 and 1.")


@dataclass(frozen=True)
class ExtraSettings:
    """More votes to learn from. ``train`` adds them to the training split; otherwise only probes see them."""

    files: list[Any] = field(default_factory=list)
    reader: Any = None
    train: bool = False


@dataclass(frozen=True)
class RunSettings:
    test: bool
    artifacts: bool
