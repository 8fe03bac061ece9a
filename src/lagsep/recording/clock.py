"""Telling a time or row-number column from a signal, by its name and by its steps."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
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

#: The steps, in seconds, by which a spreadsheet's count of days is told from one of seconds.
_USUAL_STEPS = np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600])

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
    assumed : str
        The name of the unit, if it had to be guessed.
    wrap : float
        A fall of at least this much, as at midnight, is no jump.
    """

    name: str
    read: Callable[[int, int], Floats]
    unit: float | None = 1.0
    assumed: str = ""
    wrap: float = inf


@lru_cache(maxsize=4096)
def role(name: str) -> str | None:
    """Say whether a name suggests a "time" or a "counter"."""
    words = _words(name)
    # T, t1 and t_room are more often temperatures.
    short = re.fullmatch(r"ts?([\W_]\D*)?", name) and set(words[1:]) <= _SECONDS.keys()
    if short or any(map(_TIME.fullmatch, words)):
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
    if words[:1] in (["epoch"], ["trial"]) and _whole(values) and _in_runs(values):
        # As a count of rows that jumps with each trial, it gives the seams between them.
        return Clock(label, lambda a, b: np.arange(a, b) + n_rows * read(a, b), None)
    if not (one_way and (kind == "time" or (kind == "counter" and _whole(values)))):
        if n_rows < _FEWEST_ROWS or not one_way:
            return None
        if n_rows > STRETCH:
            steps = np.concatenate([steps, np.diff(read(n_rows - STRETCH // 4, n_rows))])
        hinted = kind is not None or words[:1] == ["t"] or name in _SECONDS
        likely = hinted or (leading and not name and n_rows >= 256)
        steps = steps if rises > falls else -steps
        if not (_steady(steps, jitter=likely) or (likely and _ticking(steps))):
            return None
    return _with_unit(Clock(label, read), name, values)


def _with_unit(clock: Clock, name: str, values: Floats) -> Clock:
    """Give a clock the unit that its name says, or else that its first values suggest."""
    words, kind, first, read = _words(name), role(name), values[0], clock.read
    if name.casefold() in _ROUNDS:
        return replace(clock, unit=_SECONDS[words[0]], wrap=_ROUNDS[words[0]])
    if kind != "counter" and (units := [_SECONDS[word] for word in words if word in _SECONDS]):
        return replace(clock, unit=units[-1])
    # Unix times of this century, in seconds and their fractions.
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        if 9e8 < first * unit < (4e9 if kind == "time" else 2.2e9):
            return replace(clock, unit=unit)
    if {"date", "datetime", "datum"} & set(words):
        if _whole(values) and 1.5e7 < first < 3e7:
            return replace(clock, read=lambda start, stop: _days(read(start, stop)), unit=DAY)
        return replace(clock, unit=DAY if 1e4 < first < 1e6 else None)
    if _serial_days(values):
        return replace(clock, unit=DAY, assumed="days")
    if _whole(values) and kind != "time" and words != ["t"]:
        return replace(clock, unit=None)
    return replace(clock, assumed="seconds")


def _whole(values: Floats) -> bool:
    return bool(np.all(values == np.rint(values)))


def _in_runs(values: Floats) -> bool:
    """Say whether small numbers each stand for many rows, as those of trials do."""
    return bool(np.abs(values).max() < 1e6 and 16 * np.count_nonzero(np.diff(values)) < values.size)


def _serial_days(values: Floats) -> bool:
    """Recognise the days that spreadsheets and MATLAB count, between 1990 and 2050."""
    if not (32_874 < values[0] < 54_789 or 726_834 < values[0] < 748_749):
        return False
    steps = np.abs(np.diff(values))
    if not (usual := steps[steps <= 1.5 * np.median(steps)]).any():
        return False
    seconds = DAY * usual.mean()
    return bool(seconds < 1 or np.isclose(seconds, _USUAL_STEPS, rtol=1e-3).any())


def _ticking(steps: Floats) -> bool:
    """Say whether steps are those of a clock that is coarser than the rows."""
    ticks = np.flatnonzero(steps)
    return (
        ticks.size >= _FEWEST_ROWS
        and _steady(steps[ticks], jitter=False)
        and _steady(np.diff(ticks).astype(np.float64), jitter=False)
    )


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
