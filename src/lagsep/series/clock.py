"""Telling a time or row-number column from a signal, by its name and by its steps."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import inf

import numpy as np

from lagsep.arrays import Floats

DAY = 86400.0

#: How many rows of one column are looked at together.
STRETCH = 1 << 18

#: Below this length, even steps may be chance.
_FEWEST_ROWS = 16

_SECONDS = {
    word: seconds
    for words, seconds in [
        ("ns nsec nanos nanosecond nanoseconds", 1e-9),
        ("us μs usec micros microsecond microseconds", 1e-6),
        ("ms msec millis millisecond milliseconds", 1e-3),
        ("s sec secs second seconds", 1.0),
        ("min mins minute minutes", 60.0),
        ("h hr hrs hour hours", 3600.0),
        ("d day days", DAY),
        ("week weeks", 7 * DAY),
        ("month months", 365.25 / 12 * DAY),
        ("year years", 365.25 * DAY),
    ]
    for word in words.split()
}
_TIME = re.compile(
    r"\w*(time|zeit)|times|timestamps?|date|datum|elapsed|temps|tiempo|tempo|tijd|время|时间|時間"
    r"|millis|micros|(milli|micro|nano)?sec(ond)?s?|(minute|hour|day|week|month|year)s?"
)
_COUNTER = re.compile(
    r"index|idx|samples?|row|frame|count(er)?|packet|epoch|trial|unnamed|n[or]?|#"
)

#: A fall of at least this much in a field of the calendar is the start of its next round.
_ROUNDS = {"minute": 30, "hour": 12, "day": 20, "month": 6}


@dataclass(frozen=True)
class Clock:
    """A column that says when each row was taken.

    Attributes
    ----------
    name : str
        What notes call it.
    read : callable
        ``read(start, stop)`` returns its values, of shape (stop - start,).
    unit : float or None
        Seconds per unit. None for a column that only counts.
    assumed : bool
        Whether nothing said that the unit is seconds.
    wrap : float
        A fall of at least this much, as at midnight, is no jump.
    """

    name: str
    read: Callable[[int, int], Floats]
    unit: float | None = 1.0
    assumed: bool = False
    wrap: float = inf


@lru_cache(maxsize=4096)
def role(name: str) -> str | None:
    """Say whether a name suggests a "time" or a "counter"."""
    words = _words(name)
    if any(map(_TIME.fullmatch, words)):
        return "time"
    return "counter" if any(map(_COUNTER.fullmatch, words)) else None


def as_clock(
    name: str, label: str, read: Callable[[int, int], Floats], n_rows: int, leading: bool
) -> Clock | None:
    """Return a column of numbers as a clock, or None if it is a signal.

    `name` is the column's own, perhaps empty, and `label` is what notes call it. The more a name
    promises, the less the steps have to prove. `leading` says that the column is the first.
    """
    values = read(0, min(n_rows, STRETCH))
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    if not steps.size:
        return None
    words, kind = _words(name), role(name)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    one_way = 3 * min(rises, falls) <= max(rises, falls)
    whole = bool(np.all(values == np.rint(values)))
    if not (one_way and (kind == "time" or (kind == "counter" and whole))):
        hinted = kind is not None or words[:1] == ["t"] or name in _SECONDS
        if n_rows < _FEWEST_ROWS or rises < 0.75 * steps.size:
            return None
        if n_rows > STRETCH:
            steps = np.concatenate([steps, np.diff(read(n_rows - STRETCH // 4, n_rows))])
        if not _steady(steps, jitter=hinted or (leading and not name and n_rows >= 256)):
            return None
    if name.casefold() in _ROUNDS:
        return Clock(label, read, _SECONDS[words[0]], wrap=_ROUNDS[words[0]])
    if kind != "counter" and (units := [_SECONDS[word] for word in words if word in _SECONDS]):
        return Clock(label, read, units[-1])
    # Unix times of this century, in seconds and their fractions.
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        if 9e8 < values[0] * unit < 4e9 and (kind == "time" or values[0] * unit < 2.2e9):
            return Clock(label, read, unit)
    if {"date", "datetime", "datum"} & set(words):
        if whole and 1.5e7 < values[0] < 3e7:
            return Clock(label, lambda start, stop: _days(read(start, stop)), DAY)
        # Spreadsheets and MATLAB count days.
        return Clock(label, read, DAY if 1e4 < values[0] < 1e6 else None)
    counts = whole and kind != "time" and words != ["t"]
    return Clock(label, read, None if counts else 1.0, assumed=not counts)


def _steady(steps: Floats, jitter: bool) -> bool:
    """Say whether steps are those of a clock: equal but for rounding or jitter, and a few jumps."""
    low, middle, high = np.sort(steps)[[steps.size // 10, steps.size // 2, -steps.size // 10]]
    if not 0 < high <= 2.1 * middle or not low > 0:
        return False
    usual = steps[np.abs(steps - middle) <= max(middle / 2, 2 * (high - low))]
    if not jitter:
        # Rounding leaves two sizes of step.
        _, counts = np.unique(np.round(usual / middle, 3), return_counts=True)
        if np.sort(counts)[-2:].sum() < 0.95 * usual.size:
            return False
    # A trend speeds up or slows down, where a clock's errors do not add up.
    parts = np.array_split(usual, 8)
    allowed = 4 * (high - low if jitter and high > 1.001 * low else np.ptp(usual)) / parts[-1].size
    return bool(np.ptp([part.mean() for part in parts]) <= 1e-3 * middle + allowed)


def _days(dates: Floats) -> Floats:
    """Read numbers such as 20240131 as days."""
    known = np.nan_to_num(dates).astype(np.int64)
    months = (known // 10_000 - 1970) * 12 + known // 100 % 100 - 1
    return months.astype("M8[M]").astype("M8[D]").astype(np.float64) + dates % 100


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold())
