"""Which pretrained encoder suits some texts, and whether there is time to run it."""

from dataclasses import dataclass

from dissensus.datamodules.profile import Profile
from dissensus.encoders.hub import Checkpoint


@dataclass(frozen=True)
class Pretrained:
    """``size`` is the millions of weights that each token passes through, which leaves out the embeddings."""

    name: str
    size: int


MINILM = Pretrained("sentence-transformers/all-MiniLM-L6-v2", 11)
MPNET = Pretrained("sentence-transformers/all-mpnet-base-v2", 85)
ROBERTA_SENTENCE = Pretrained("sentence-transformers/all-roberta-large-v1", 302)
DISTILBERT = Pretrained("distilbert/distilbert-base-uncased", 43)
ROBERTA = Pretrained("FacebookAI/roberta-base", 85)
NLI_MINILM = Pretrained("cross-encoder/nli-MiniLM2-L6-H768", 43)
NLI_BASE = Pretrained("MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", 100)
NLI_LARGE = Pretrained("MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli", 350)
MULTILINGUAL_MINILM = Pretrained("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 21)
LABSE = Pretrained("sentence-transformers/LaBSE", 85)
MULTILINGUAL_NLI = Pretrained("MoritzLaurer/mDeBERTa-v3-base-mnli-xnli", 100)
XLM_ROBERTA = Pretrained("FacebookAI/xlm-roberta-base", 85)
ENGLISH_ONLY = {
    *(one.name for one in (MINILM, MPNET, ROBERTA_SENTENCE, DISTILBERT, ROBERTA, NLI_MINILM, NLI_BASE, NLI_LARGE)),
    "facebook/bart-large-mnli",
    "vinai/bertweet-base",
}


@dataclass(frozen=True)
class Role:
    """A job for an encoder.

    Attributes:
        english, multilingual: the candidates, best first.
        passes: how many times it reads each token.
        by_field: whether it reads each distinct field once, and not each item whole.
        for_pairs: True if it is for pairs alone, False if pairs have better, and None for any text.
        essential: take the last candidate even when there is no time for it.
        adds_to: the signal that reads the same with another encoder.
    """

    english: tuple[Pretrained, ...]
    multilingual: tuple[Pretrained, ...]
    passes: float = 1
    by_field: bool = False
    for_pairs: bool | None = None
    essential: bool = False
    adds_to: str | None = None

    def candidates(self, profile: Profile) -> tuple[Pretrained, ...]:
        return self.english if profile.english else self.multilingual

    def tokens(self, profile: Profile) -> float:
        """How many it reads in all."""
        return (profile.field_tokens if self.by_field else profile.tokens) * self.passes

    def unsuited(self, profile: Profile) -> str | None:
        """Why these texts have no use for it."""
        if self.for_pairs is not None and self.for_pairs != (profile.fields == 2):
            return "it is for pairs of texts" if self.for_pairs else "the NLI encoders serve pairs better"
        return None if self.candidates(profile) else "it has no multilingual encoder"


# By the name of the signal, in the order in which they are given time.
SIGNAL_ROLES = {
    "pair": Role((NLI_BASE, NLI_MINILM), (MULTILINGUAL_NLI,), passes=2, for_pairs=True),
    "sentence": Role((MPNET, MINILM), (MULTILINGUAL_MINILM,), by_field=True, essential=True),
    "large_sentence": Role((ROBERTA_SENTENCE,), (LABSE,), by_field=True, adds_to="sentence"),
    "large_pair": Role((NLI_LARGE,), (), for_pairs=True, adds_to="pair"),
    "language_model": Role((ROBERTA,), (XLM_ROBERTA,), by_field=True, for_pairs=False, adds_to="sentence"),
}
PAIR_VIEWS = ("first", "mean")
# A step of training costs about three passes.
FINETUNED = Role((ROBERTA, DISTILBERT, MINILM), (XLM_ROBERTA, MULTILINGUAL_MINILM), passes=3)
FINETUNED_ON_PAIRS = Role((NLI_BASE, NLI_MINILM, MINILM), (MULTILINGUAL_NLI, MULTILINGUAL_MINILM), passes=3)

# Millions of weights times tokens in a minute, measured on two cores. It is fixed, so that the same data gets the
# same encoders on every CPU.
WORK_PER_MINUTE = 3.3e6
GPU_SPEEDUP = 30


def is_long(candidate: Pretrained, role: Role, profile: Profile) -> bool:
    """Whether a CPU would take over a minute."""
    return candidate.size * role.tokens(profile) > WORK_PER_MINUTE


class Budget:
    """Hands out the time that a run has for encoders."""

    def __init__(self, minutes: float, on_gpu: bool) -> None:
        self.left = minutes * WORK_PER_MINUTE * (GPU_SPEEDUP if on_gpu else 1)

    def best(self, role: Role, profile: Profile, repeats: float = 1) -> Pretrained | None:
        """The best candidate that there is still time for, if it runs ``repeats`` times."""
        tokens = role.tokens(profile) * repeats
        candidates = role.candidates(profile)
        last_resort = candidates[-1] if role.essential else None
        return next((one for one in candidates if one.size * tokens <= self.left), last_resort)

    def take(self, role: Role, profile: Profile, repeats: float = 1) -> Pretrained | None:
        """The same, and its time is spent."""
        candidate = self.best(role, profile, repeats)
        if candidate:
            self.left -= candidate.size * role.tokens(profile) * repeats
        return candidate


def thirds(name: str, revision: str | None) -> list[str]:
    """Views of an encoder's low, middle and last layers. Together they predict votes better than any one does."""
    config = Checkpoint(name, revision).config
    layers = config.get("num_hidden_layers") or config.get("n_layers")
    if not layers:
        return ["mean"]
    return [f"mean:{layer}" for layer in sorted({max(round(layers * third / 3), 1) for third in (1, 2, 3)})]
