"""The error that is shown without a traceback."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


class UserError(ValueError):
    """A fault that the user can mend. The message names the file, row or key, and the fix."""


def listing(values: Iterable[object], most: int = 12) -> str:
    """Join values for a message, cutting a long list short.

    >>> listing("abc", most=2)
    'a, b and 1 more'
    """
    names = [str(value) for value in values]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def choose(options: Mapping[str, T], name: str, what: str) -> T:
    """Look up ``name``, or refuse it with the valid choices."""
    if name not in options:
        raise UserError(f"Unknown {what} {name!r}. Choose from: {listing(options, 40)}.")
    return options[name]


def require(condition: object, message: str) -> None:
    """Refuse a setting unless ``condition`` holds."""
    if not condition:
        raise UserError(message)
