"""Label spellings: ``1`` is ``1.0``, and ``None `` is ``none``."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

from dissensus.datamodules.items import squeeze

NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?(?:e[+-]\d\d?)?")


def label_key(label: str) -> str:
    """What two spellings of one label have in common.

    >>> [label_key(label) for label in (" None", "1.0", "+2,50")]
    ['none', '1', '2.5']
    """
    text = squeeze(unicodedata.normalize("NFKC", label)).replace("−", "-").casefold()
    return f"{Decimal(text.replace(',', '.')).normalize() + 0:f}" if NUMBER.fullmatch(text) else text


def is_number(label: str) -> bool:
    return NUMBER.fullmatch(label_key(label)) is not None


def in_order(labels: Iterable[str]) -> tuple[str, ...]:
    """Numbers by value, and otherwise alphabetically."""
    labels = list(labels)
    if all(map(is_number, labels)):
        return tuple(sorted(labels, key=lambda label: float(label_key(label))))
    return tuple(sorted(labels, key=label_key))
