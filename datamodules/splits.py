"""Train, validation and test splits, folds, and the filter that keeps held-out text out of extra data."""

import base64
import textwrap
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dissensus.datamodules.copies import originals, with_copies_marked
from dissensus.datamodules.items import Corpus, Item, LabelSpace
from dissensus.foundation.errors import UserError, listing, require

SPLITS = ("train", "val", "test")
ENOUGH_GROUPS = 10
SPELLINGS = {
    "training": "train",
    "dev": "val",
    "development": "val",
    "valid": "val",
    "validation": "val",
    "testing": "test",
}


def split_name(text: str | None) -> str | None:
    name = (text or "").strip().casefold()
    return SPELLINGS.get(name, name) or None


@dataclass(frozen=True)
class Partition:
    """``train`` fits a model, ``val`` stops and selects it, and ``test`` is only ever predicted."""

    train: list[Item]
    val: list[Item]
    test: list[Item]

    def pool(self, corpus: Corpus) -> list[Item]:
        """The training and validation items in file order, which unlike a drawn split does not depend on votes."""
        members = set(map(id, self.train + self.val))
        return [item for item in corpus.items if id(item) in members]

    def __len__(self) -> int:
        return len(self.train) + len(self.val) + len(self.test)


class Splits(NamedTuple):
    """A data set's main partition, and one per fold if it is cross-validated."""

    main: Partition
    folds: list[Partition]

    def packed(self, corpus: Corpus) -> list[str]:
        """For each partition, a compressed byte per item of the corpus: 1 train, 2 validation, 3 test, 0 left out."""
        packed = []
        for part in (self.main, *self.folds):
            sides = enumerate((part.train, part.val, part.test), 1)
            side_of = {id(item): number for number, side in sides for item in side}
            numbers = bytes(side_of.get(id(item), 0) for item in corpus.items)
            packed.append(base64.b64encode(zlib.compress(numbers, 9)).decode())
        return packed

    @classmethod
    def unpacked(cls, packed: Sequence[str], corpus: Corpus) -> "Splits":
        partitions = []
        for text in packed:
            sides: list[list[Item]] = [[], [], [], []]
            for item, number in zip(corpus.items, zlib.decompress(base64.b64decode(text)), strict=True):
                sides[number].append(item)
            partitions.append(Partition(*sides[1:]))
        return cls(partitions[0], partitions[1:])


def hold_out(
    items: Sequence[Item], space: LabelSpace, share: float, seed: int, grouped: bool = True
) -> tuple[list[Item], list[Item]]:
    """Split off ``share`` of the groups, stratified by majority label where the labels are single-choice.

    A group that is alone in its class is never split off, so that training has the class.
    """
    from sklearn.model_selection import train_test_split

    require(0 <= share < 1, f"A split's share must be at least 0 and below 1, not {share}.")
    if share == 0:
        return list(items), []
    groups = _groups(items, grouped)
    firsts = [items[at] for at in np.unique(groups, return_index=True)[1]]
    strata = space.strata(firsts)
    movable = np.flatnonzero(np.bincount(strata)[strata] > 1)
    if len(movable) < len(firsts) < min(ENOUGH_GROUPS, len(items)):
        raise UserError(f"Cannot hold out {share:.0%} of {len(items)} items: {_few_groups(firsts)}")
    require(
        len(movable),
        f"Cannot hold out {share:.0%} of {len(items)} items: no label is the majority of more than one. Add items, "
        "check that the label column is the right one, or give a split column.",
    )
    classes = len(np.unique(strata[movable]))
    count = min(max(round(share * len(firsts)), classes), len(movable) - classes)
    held = set(train_test_split(movable, test_size=count, random_state=seed, stratify=strata[movable])[1].tolist())
    return (
        [item for item, group in zip(items, groups, strict=True) if group not in held],
        [item for item, group in zip(items, groups, strict=True) if group in held],
    )


def partition(
    corpus: Corpus, val_size: float, test_size: float, seed: int, grouped: bool = True, keep_copies: bool = False
) -> Partition:
    """Use the corpus's own splits. Without a validation split one is drawn; with no splits at all, a test split too.

    Copies of held-out texts are left out of training, unless ``keep_copies``.
    """
    unknown = {item.split for item in corpus.items} - {*SPLITS, None}
    require(not unknown, f"Unknown splits: {listing(unknown)}. Name them train, val (or dev) and test.")
    train = [item for item in corpus.items if item.split in ("train", None) and item.labelled]
    val, test = [item for item in corpus.split("val") if item.labelled], corpus.split("test")
    require(len(train) > 1, f"{listing(corpus.files)}: training needs at least 2 items with votes, not {len(train)}.")
    if not val and not test:
        train, test = hold_out(train, corpus.space, test_size, seed, grouped)
    train = train if keep_copies else _without_copies(train, test)
    if not val:
        train, val = hold_out(train, corpus.space, val_size, seed, grouped)
    return Partition(train if keep_copies else _without_copies(train, val), val, test)


def fold_numbers(items: Sequence[Item], folds: int, seed: int, grouped: bool = True) -> list[int]:
    """Each item's fold. Folds are not stratified, so that an item's votes cannot decide where it goes."""
    groups = _groups(items, grouped)
    count = max(groups) + 1
    if folds > count and count < len(items):
        firsts = [items[at] for at in np.unique(groups, return_index=True)[1]]
        raise UserError(f"data.folds={folds} is too many for these {len(items)} items: {_few_groups(firsts)}")
    require(2 <= folds <= count, f"data.folds must be from 2 to {count}, the number of distinct contexts, not {folds}.")
    return (np.random.default_rng(seed).permutation(count) % folds)[groups].tolist()


def cross_validation(
    items: Sequence[Item], space: LabelSpace, folds: int, val_size: float, seed: int, grouped: bool = True
) -> list[Partition]:
    """One partition per fold, with its own validation items drawn from its training side."""
    numbers = fold_numbers(items, folds, seed, grouped)
    partitions = []
    for fold in range(folds):
        rest = [item for item, number in zip(items, numbers, strict=True) if number != fold]
        test = [item for item, number in zip(items, numbers, strict=True) if number == fold]
        train, val = hold_out(_without_copies(rest, test), space, val_size, seed, grouped)
        partitions.append(Partition(_without_copies(train, val), val, test))
    return partitions


def without_held_out(
    extra: Sequence[Item], held_out: Sequence[Item], train: Sequence[Item] = ()
) -> tuple[list[Item], int, int]:
    """The extra items to keep, how many were copies of held-out items, and how many more shared a context or a named
    group with one. Those that are kept are marked as copies of each other and of ``train``."""
    known = [*train, *held_out]
    items = with_copies_marked([*known, *extra])
    contexts = originals(tuple(item.context for item in items))
    held = range(len(train), len(known))
    texts, held_contexts = {items[at].original for at in held}, {contexts[at] for at in held}
    groups = {item.group_id for item in held_out} - {None}
    others = [at for at in range(len(known), len(items)) if items[at].original not in texts]
    kept = [items[at] for at in others if contexts[at] not in held_contexts and items[at].group_id not in groups]
    return kept, len(extra) - len(others), len(others) - len(kept)


def splits_groups(partition: Partition) -> bool:
    """Whether held-out items have a fellow of their group in training, over half as often as training items do."""
    sizes = Counter({item.original: item.group for item in partition.train}.values())
    held_out = partition.test or partition.val
    seen = sum(item.group in sizes for item in held_out) / max(len(held_out), 1)
    in_company = sum(size for size in sizes.values() if size > 1) / max(sizes.total(), 1)
    return seen > in_company / 2 > 0


def _without_copies(train: Sequence[Item], held_out: Sequence[Item]) -> list[Item]:
    texts = {item.original for item in held_out}
    kept = [item for item in train if item.original not in texts]
    require(
        len(kept) >= min(len(train), 2),
        f"Of {len(train)} training items, {len(train) - len(kept)} are copies of held-out texts, which leaves too few "
        "to train on. Give splits with different texts, or none, and check data.columns.text.",
    )
    return kept


def _groups(items: Sequence[Item], grouped: bool) -> list[int]:
    numbers: dict[str, int] = {}
    return [numbers.setdefault(item.group if grouped else item.original, len(numbers)) for item in items]


def _few_groups(firsts: Sequence[Item]) -> str:
    """The cause and the fix, given one item of each group."""
    if len(firsts[0].text) == 1 and not firsts[0].group_id:
        return (
            f"they are copies of only {len(firsts)} texts, and copies stay together. Check data.columns.text, "
            "or add other texts."
        )
    what = "groups in data.columns.group" if firsts[0].group_id else "contexts"
    names = listing((repr(textwrap.shorten(item.group, 40)) for item in firsts), 4)
    return (
        f"they have only {len(firsts)} distinct {what} ({names}), and the items of one stay together. Set "
        "data.grouped=false to split by item, name finer groups with data.columns.group=COLUMN, or give a split column."
    )
