"""Telling a time or row-number column from a signal, by its name and by its steps."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from math import inf

import numpy as np

from lagsep.arrays import Floats
from lagsep.recording.unwanted import words

DAY = 86400.0

#: How many rows of one column are looked at together.
STRETCH = 1 << 18

#: Below this length, even steps may be chance.
_FEWEST_ROWS = 16
#: From this length on, steps that jitter can be told from those of a trend.
_ENOUGH_ROWS = 256

_SECONDS = {
    word: seconds
    for spellings, seconds in [
        ("ns nsec nanos nanosecond nanoseconds", 1e-9),
        ("us μs usec micros microsecond microseconds", 1e-6),
        ("ms msec millis millisec millisecond milliseconds", 1e-3),
        ("s sec secs second seconds", 1.0),
        ("min mins minute minutes", 60.0),
        ("h hr hrs hour hours", 3600.0),
        ("d day days", DAY),
        ("week weeks", 7 * DAY),
        ("month months", 365.25 / 12 * DAY),
        ("year years", 365.25 * DAY),
    ]
    for word in spellings.split()
}
_TIME = re.compile(
    r"\w*(time|zeit)|times|timestamps?|date|datum|elapsed|temps|tiempo|tempo|tijd|время|时间|時間"
    r"|clock|millis|micros|(milli|micro|nano)?sec(ond)?s?|(minute|hour|day|week|month|year)s?"
)
_COUNTER = re.compile(
    r"index|idx|samples?|row|frame|count(er)?|packet|seq|epoch|trial|unnamed|n[or]?|#"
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
    numbers_trials : bool
        Whether it is the number of the trial that each row belongs to.
    """

    name: str
    read: Callable[[int, int], Floats]
    unit: float | None = 1.0
    assumed: str = ""
    wrap: float = inf
    numbers_trials: bool = False


@lru_cache(maxsize=4096)
def role(name: str) -> str | None:
    """Say whether a name suggests a "time" or a "counter"."""
    parts = words(name)
    # "t" and "t_ms" are times, but T, t1 and t_room are more often temperatures.
    abbreviated = re.fullmatch(r"ts?([\W_]\D*)?", name) and set(parts[1:]) <= _SECONDS.keys()
    if abbreviated or any(map(_TIME.fullmatch, parts)):
        return "time"
    if any(map(_COUNTER.fullmatch, parts)):
        return "counter"
    return None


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
    if words(name)[:1] in (["epoch"], ["trial"]) and _numbers_trials(values):
        # As a count of rows that jumps with each trial, it gives the seams between them.
        def count(start: int, stop: int) -> Floats:
            return np.arange(start, stop) + n_rows * read(start, stop)

        return Clock(label, count, unit=None, numbers_trials=True)
    sign = direction(steps)
    if not sign and role(name) == "time" and _is_unix_time(values):
        return _with_unit(Clock(label, read), name, values)
    if steps.any() and not sign:
        return None
    clock = _with_unit(Clock(label, read), name, values)
    if role(name) == "time" or (role(name) == "counter" and are_whole(values)):
        return clock
    if values.size < _FEWEST_ROWS or not sign:
        return None
    if _is_unix_time(values) or _calendar_scale(values):
        return clock
    if n_rows > STRETCH:
        # A trend that is straight at first has bent by the end.
        steps = np.concatenate([steps, np.diff(read(n_rows - STRETCH // 4, n_rows))])
    steps = sign * steps
    hinted = role(name) is not None or words(name)[:1] == ["t"] or name in _SECONDS
    is_long = values.size >= _ENOUGH_ROWS
    regular = _steady(steps, jitter=hinted or is_long)
    if hinted or (leading and not name and is_long):
        regular = regular or _ticking(steps)
    return clock if regular else None


def direction(steps: Floats) -> int:
    """Return 1 or -1 if at least three moves in four go up or down, and otherwise 0."""
    rises = steps[steps > 0]
    falls = steps[steps < 0]
    if 3 * min(rises.size, falls.size) <= max(rises.size, falls.size):
        return int(np.sign(rises.size - falls.size))
    # Stamps within a burst may be out of order, by amounts that come to nearly nothing.
    return int(-100 * falls.sum() < rises.sum())


def are_whole(values: Floats) -> bool:
    """Say whether all values are whole numbers."""
    return bool(np.all(values == np.rint(values)))


def _with_unit(clock: Clock, name: str, values: Floats) -> Clock:
    """Give a clock the unit that its name says, or else that its first values suggest."""
    parts = words(name)
    if name.casefold() in _ROUNDS:
        return replace(clock, unit=_SECONDS[parts[0]], wrap=_ROUNDS[parts[0]])
    if scale := _calendar_scale(values):
        return replace(clock, read=lambda start, stop: _calendar(scale * clock.read(start, stop)))
    named_units = [_SECONDS[word] for word in parts if word in _SECONDS]
    if named_units and role(name) != "counter":
        return replace(clock, unit=named_units[-1])
    if unit := unix_unit(values[0]):
        return replace(clock, unit=unit)
    if {"date", "datetime", "datum"} & set(parts):
        # Spreadsheets count days from 1900, and MATLAB from the year 0.
        return replace(clock, unit=DAY if 1e4 < values[0] < 1e6 else None)
    if _serial_days(values):
        return replace(clock, unit=DAY, assumed="days")
    if are_whole(values) and role(name) != "time" and parts != ["t"]:
        return replace(clock, unit=None)
    return replace(clock, assumed="seconds")


def unix_unit(value: float) -> float | None:
    """Return the unit in which a value is a Unix time between 1998 and 2096, if there is one."""
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if 9e8 < value * unit < 4e9), None)


def _is_unix_time(values: Floats) -> bool:
    """Tell Unix times, however uneven, from large amounts: in two weeks they grow by 0.1%."""
    return unix_unit(values[0]) is not None and bool(np.ptp(values) < 1e-3 * values[0])


def _numbers_trials(values: Floats) -> bool:
    """Say whether whole numbers, too small to be Unix times, each stand for many rows."""
    n_runs = int(np.count_nonzero(np.diff(values)))
    return are_whole(values) and not unix_unit(values[0]) and _FEWEST_ROWS * n_runs < values.size


def _serial_days(values: Floats) -> bool:
    """Recognise the days that spreadsheets and MATLAB count, between 1990 and 2050."""
    if not (32_874 < values[0] < 54_789 or 726_834 < values[0] < 748_749):
        return False
    steps = np.abs(np.diff(values))
    usual = steps[steps <= 1.5 * np.median(steps)]
    if not usual.any():
        return False
    seconds = DAY * usual.mean()
    return bool(seconds < 1 or np.isclose(seconds, _USUAL_STEPS, rtol=1e-3).any())


def ticks(steps: Floats) -> bool:
    """Say whether steps are those of a clock that runs forward, be it coarser than the rows."""
    return steps.size >= _FEWEST_ROWS and (_steady(steps, jitter=True) or _ticking(steps))


def goes_round(values: Floats) -> bool:
    """Say whether whole numbers visit their values in turn, as minutes or days of the week do."""
    levels, places = np.unique(values[np.isfinite(values)], return_inverse=True)
    if not (are_whole(levels) and len(levels) > 1 and len(places) >= _FEWEST_ROWS * len(levels)):
        return False
    counts = np.bincount(np.diff(places) % len(levels), minlength=2)
    # Some rows may be missing.
    return bool(counts[1:].max() > 0.9 * counts.sum())


def _ticking(steps: Floats) -> bool:
    """Say whether steps are those of a clock that is coarser than the rows."""
    moves = np.flatnonzero(steps)
    return (
        moves.size >= _FEWEST_ROWS
        and _steady(steps[moves], jitter=False)
        and _steady(np.diff(moves).astype(np.float64), jitter=False)
    )


def _steady(steps: Floats, jitter: bool) -> bool:
    """Say whether steps are those of a clock: equal but for rounding or jitter, and a few jumps."""
    low, middle, high = np.sort(steps)[[steps.size // 10, steps.size // 2, -steps.size // 10]]
    # Rounding can make one step twice as long as another, and no more.
    if not (low > 0 and high <= 2.1 * middle):
        return False
    usual = steps[np.abs(steps - middle) <= max(middle / 2, 2 * (high - low))]
    if not jitter:
        # Rounding leaves two sizes of step.
        _, counts = np.unique(np.round(usual / middle, 3), return_counts=True)
        if np.sort(counts)[-2:].sum() < 0.95 * usual.size:
            return False
    # A trend speeds up or slows down. A clock's errors do not add up: over a part of the rows,
    # its mean step is off only by the errors at the two ends.
    error = high - low if jitter and high > 1.001 * low else np.ptp(usual)
    parts = np.array_split(usual, 8)
    drift = np.ptp([part.mean() for part in parts])
    if jitter and error < middle / 10:
        # But a loop that waits between readings adds up its slight delays.
        error *= np.sqrt(parts[-1].size) / 2
    return bool(drift <= 1e-3 * middle + 4 * error / parts[-1].size)


def _calendar_scale(values: Floats) -> int:
    """Recognise dates such as 202401, 20240131 or 202401312359.

    Return the factor that gives them all the digits of 20240131235959, or else 0.
    """
    # Ten digits would be a Unix time.
    for scale in (10**8, 10**6, 10**2, 1):
        if values.min() >= 1500e10 / scale and values.max() < 2200e10 / scale:
            _, month, *rest = _fields(scale * values)
            valid = (month >= 1) & (month <= 12) & (np.transpose(rest) <= [31, 24, 59, 60]).all(1)
            return scale if valid.all() and are_whole(values) else 0
    return 0


def _fields(stamps: Floats) -> list[Floats]:
    """Take numbers such as 20240131235959 apart, from the year to the second."""
    return [stamps // 10**10, *(stamps // 10**place % 100 for place in (8, 6, 4, 2, 0))]


def _calendar(stamps: Floats) -> Floats:
    """Read such numbers as seconds."""
    return since_1970(*_fields(stamps))


def since_1970(
    year: Floats, month: Floats, day: Floats, hour: Floats, minute: Floats, second: Floats
) -> Floats:
    """Count the seconds up to some times, to within a constant. A field that is NaN gives NaN."""
    months = np.nan_to_num(12 * (year - 1970) + month - 1).astype(np.int64)
    days = months.astype("M8[M]").astype("M8[D]").astype(np.float64) + day
    return np.where(np.isnan(year + month), np.nan, DAY * days + 3600 * hour + 60 * minute + second)
