"""What lagsep raises and warns of, and the phrases that its messages share."""

import warnings
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from sys import _getframe
from typing import TypeVar

Entry = TypeVar("Entry")

_PACKAGE = str(Path(__file__).parent)


class LagsepError(ValueError):
    """The input has no answer. The message names the cause and, where there is one, the remedy.

    Examples
    --------
    >>> try:
    ...     lagsep.separate(np.ones((100, 3)))
    ... except lagsep.LagsepError as error:
    ...     print(error)
    Every channel is constant, so there is nothing to separate.
    """


class LagsepWarning(UserWarning):
    """There is an answer, and a reason to doubt it.

    Examples
    --------
    To make every doubt an error:

    >>> import warnings
    >>> twins = np.random.default_rng(0).standard_normal((1000, 2))
    >>> with warnings.catch_warnings(action="error", category=lagsep.LagsepWarning):
    ...     lagsep.separate(twins)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    lagsep.errors.LagsepWarning: These components cannot be told apart...
    """


def warn(message: str) -> None:
    """Issue a `LagsepWarning` that points at the caller's own line."""
    frame = _getframe()
    level = 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, LagsepWarning, stacklevel=level)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items as a sentence does: "a, b and c", or "a, b and 5 more"."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most} more"]
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    """Write a count with its noun: "1 sample", "2,500 samples"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_whole(value: object, least: int) -> bool:
    """Say whether a value is a whole number of at least `least`. True and False are not."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def choose(table: Mapping[str, Entry], name: str, what: str) -> Entry:
    """Look a name up in a table of alternatives, or say which names there are."""
    if not isinstance(name, str) or name not in table:
        raise LagsepError(f"Unknown {what} {name!r}. Choose from {', '.join(table)}.")
    return table[name]
