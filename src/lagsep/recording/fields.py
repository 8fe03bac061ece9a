"""A time that is spread over neighbouring columns, such as year, month, day, hour and minute.

The fields are known by their values alone: each is within its range, and together they tick.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from math import inf

import numpy as np

from lagsep.arrays import Floats
from lagsep.recording.clock import DAY, Clock, are_whole, since_1970, ticks
from lagsep.recording.rows import ReadColumns

#: So many rows hold a minute at 250 Hz.
_ROWS = 1 << 14
#: Only the first so many suspects are read, since a wide table may have thousands.
_COLUMNS = 16
#: Steps count as even to within the share by which months differ.
_MONTHS_DIFFER = 0.11

#: The least and the greatest value of each field.
_RANGES = {
    "year": (0, 2200),
    "month": (1, 12),
    "day": (1, 31),
    "yearday": (1, 366),
    "hour": (0, 24),
    "minute": (0, 59),
    "second": (0, 61),
    "millisecond": (0, 999),
    "hhmm": (0, 2400),
    "hhmmss": (0, 240000),
}
_DATES = ["", "year month day", "day month year", "month day year", "year yearday"]
_TIMES = ["hhmm", "hhmmss", "hour minute second", "hour minute second millisecond"]
_LAYOUTS = [
    f"{date} {time}".split()
    for date, time in [
        ("year month", ""),
        *product(_DATES[1:], ["", "hour", "hour minute"]),
        *product(_DATES, _TIMES),
    ]
]
_LAYOUTS += [layout[::-1] for layout in _LAYOUTS if len(layout) > 2]


def find_fields(
    read: ReadColumns, n_rows: int, suspects: list[int], name: Callable[[list[int]], str]
) -> dict[int, Clock]:
    """Find the fields of a time among some columns, and give each the clock that they make."""
    if not suspects:
        return {}
    suspects = suspects[:_COLUMNS]
    head = read(0, min(n_rows, _ROWS), suspects)
    head = head[np.isfinite(head).all(axis=1)]
    values = dict(zip(suspects, head.T, strict=True))
    possible = {column: _possible_fields(values[column]) for column in suspects}
    best: dict[int, Clock] = {}
    best_rank = (0.0, 0.0, 0)
    for first, layout in product(suspects, _LAYOUTS):
        columns = list(range(first, first + len(layout)))
        if not all(field in possible.get(at, ()) for at, field in enumerate(layout, first)):
            continue
        fields = np.column_stack([values[column] for column in columns])
        steps = np.diff(_seconds(layout, fields))
        if not (ticks(steps) and _is_a_time(layout, fields, steps)):
            continue
        # Of several layouts, a longer one may have taken in a column of small counts.
        rank = (_share_even(steps, _MONTHS_DIFFER), _share_even(steps, 1e-6), len(layout))
        if rank > best_rank:
            best_rank = rank
            seconds = partial(_read_seconds, read, columns, layout)
            wrap = inf if "year" in layout else DAY / 2
            best = dict.fromkeys(columns, Clock(name(columns), seconds, wrap=wrap))
    return best


def _possible_fields(values: Floats) -> set[str]:
    if not values.size:
        return set()
    low = values.min()
    high = values.max()
    found = {field for field, (least, most) in _RANGES.items() if least <= low and high <= most}
    if high > 99 and low < 1500:
        found.discard("year")
    return found if are_whole(values) else found & {"second", "hhmmss"}


def _is_a_time(layout: list[str], fields: Floats, steps: Floats) -> bool:
    """Tell a time from the numbers of trials and their samples: it has a year, or carries over."""
    if "year" in layout and fields[0, layout.index("year")] > 99:
        return True
    finest = max(np.diff(fields.T), key=np.count_nonzero)
    return 2 * _n_jumps(steps) < _n_jumps(finest)


def _share_even(steps: Floats, tolerance: float) -> float:
    usual = np.quantile(steps[steps > 0], 0.5, method="lower")
    return float(np.isclose(steps, usual, rtol=tolerance).mean())


def _n_jumps(steps: Floats) -> int:
    usual = np.median(np.abs(steps[steps != 0]))
    return int(np.count_nonzero((steps < 0) | (steps > 1.5 * usual)))


def _read_seconds(
    read: ReadColumns, columns: list[int], layout: list[str], start: int, stop: int
) -> Floats:
    return _seconds(layout, read(start, stop, columns))


def _seconds(layout: list[str], fields: Floats) -> Floats:
    """Read fields (rows, fields) as seconds."""
    zero = np.zeros(len(fields))
    part = dict.fromkeys(_RANGES, zero) | dict(zip(layout, fields.T, strict=True))
    digits = 100 * part["hhmm"] + part["hhmmss"]
    hour = part["hour"] + digits // 10_000
    minute = part["minute"] + digits // 100 % 100
    second = part["second"] + digits % 100 + part["millisecond"] / 1000
    if "year" not in layout:
        return 3600 * hour + 60 * minute + second
    # Two digits are a year from 1969 to 2068, as in POSIX.
    year = np.where(part["year"] < 100, 1969 + (part["year"] - 69) % 100, part["year"])
    month = np.maximum(part["month"], 1)
    return since_1970(year, month, part["day"] + part["yearday"], hour, minute, second)
