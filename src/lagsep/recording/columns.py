"""The one place that says which columns are signals, for files of every format and for frames.

A column is a channel unless its values or its name show that it is something else. Whatever is left
out is named in a note, and asking for it by name brings it back.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Self

import numpy as np

from lagsep.arrays import Booleans, Floats, Integers
from lagsep.errors import listing
from lagsep.recording.base import BLOCK_VALUES, Recording
from lagsep.recording.clock import DAY, STRETCH, Clock, are_whole, as_clock, goes_round, role
from lagsep.recording.fields import find_fields
from lagsep.recording.intervals import are_intervals
from lagsep.recording.rows import ReadColumns
from lagsep.recording.timing import with_wrap
from lagsep.recording.unwanted import CODES, are_electrodes, auxiliary, is_electrode

#: So many rows clear nearly every signal of suspicion.
_HEAD_ROWS = 64
#: A column with more different values than this holds measurements, whatever its name.
_MOST_CODES = 32
#: In fewer rows than this, a signal may hold its value by chance.
_FEWEST_HELD_ROWS = 256
#: The share of a held column's changes that may follow two others.
_MOST_RUNS = 0.02
#: Electrodes are sampled at 50 Hz or more.
_LONGEST_STEP = 0.02
#: What else their times may be in: the unit and its shortest step, in seconds. A step of 1 may
#: count rows, and a spreadsheet's time of day is a share of the day.
_OTHER_UNITS = {"milliseconds": (1e-3, 1e-3), "days": (DAY, 1e-5)}
#: The steps of a counter or of a field of the time have so many sizes at most in the first rows.
_FEW_STEPS = 4
#: What pandas calls its index in a file, and what others call a row's name.
_ROW_NAMES = re.compile(r"unnamed: 0(\.\d+)?|__index_level_\d+__|index|id", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    """All columns of a table, as its reader found them.

    Attributes
    ----------
    read : callable
        ``read(start, stop, columns)`` returns those rows of some `numeric` columns or some `labels`
        as floats. An empty cell is NaN, and equal labels are equal numbers.
    n_rows : int
        The length of the table.
    names : sequence of str
        One per column, empty where there is none.
    numeric, labels : sequence of int
        The columns of numbers, and those of words.
    dates : sequence of Clock
        The clocks that are not among the `numeric` columns, such as dates or a frame's index.
    units : sequence of str, optional
        One per column.
    stated_rate : float, optional
        The sampling rate that a header states.
    """

    read: ReadColumns
    n_rows: int
    names: Sequence[str]
    numeric: Sequence[int]
    labels: Sequence[int] = ()
    dates: Sequence[Clock] = ()
    units: Sequence[str] | None = None
    stated_rate: float | None = None

    @classmethod
    def of(cls, recording: Recording) -> Self:
        """View the channels of a recording as the columns of a table."""

        def read(start: int, stop: int, columns: list[int]) -> Floats:
            return np.asarray(recording.read(start, stop)[:, columns], np.float64)

        names = recording.channel_names if recording.named else [""] * recording.n_channels
        return cls(read, recording.n_samples, names, range(len(names)), units=recording.units)


def label(names: Sequence[str], column: int) -> str:
    """Return what messages call a column."""
    return repr(names[column]) if names[column] else f"column {column + 1}"


def column_reader(read: ReadColumns, column: int) -> Callable[[int, int], Floats]:
    """Return a function that reads one column."""
    return lambda start, stop: read(start, stop, [column])[:, 0]


def non_signals(table: Columns) -> dict[str, str]:
    """Give the reason against each channel that is no signal, in a file that knows its own rate."""
    clocks, reasons = find_strays(table)
    reasons |= dict.fromkeys(clocks, "times or counts")
    return {table.names[column]: reasons[column] for column in sorted(reasons)}


def other_numbers(table: Columns) -> list[str]:
    """Name the columns of numbers that are neither signals nor clocks, as `wanted` takes them."""
    return [table.names[column] or label(table.names, column) for column in find_strays(table)[1]]


# A value that is infinite, or so large that its steps are, is refused later with its place.
@np.errstate(invalid="ignore", over="ignore")
def find_strays(table: Columns) -> tuple[dict[int, Clock], dict[int, str]]:
    """Find the columns of numbers that are no signals: the clocks, and reasons against the rest."""
    names = table.names
    numeric = list(table.numeric)
    clocks: dict[int, Clock] = {}
    reasons: dict[int, str] = {}
    if not numeric:
        return clocks, reasons
    head = table.read(0, min(table.n_rows, _HEAD_ROWS), numeric)
    steps = np.diff(head, axis=0)
    rising = (steps < 0).sum(axis=0) <= len(steps) // 4
    # The first column may also hold times that run backwards.
    rising[0] |= (steps[:, 0] < 0).all()
    beside_electrodes = are_electrodes(names[column] for column in numeric)
    few_steps = np.count_nonzero(np.diff(np.sort(steps, axis=0), axis=0), axis=0) < _FEW_STEPS
    quiet = _count_changes(steps)[1] <= len(steps) // 4
    clocks = _fields_of_a_time(table, rising | few_steps)
    for at, column in enumerate(numeric):
        name = names[column]
        if column in clocks:
            continue
        if (rising[at] or role(name)) and (clock := _as_clock(table, column)):
            clocks[column] = _timing_electrodes(clock, table) if beside_electrodes else clock
        elif _holds_labels(table, column):
            reasons[column] = "labels"
        elif few_steps[at] and not quiet[at] and _goes_round(table, column):
            reasons[column] = "counts that go round"
        elif beside_electrodes and (reason := auxiliary(name)):
            reasons[column] = reason
    clocks = {
        column: with_wrap(clock, [*table.dates, *clocks.values()], table.n_rows)
        for column, clock in clocks.items()
    }
    reasons |= dict.fromkeys(_on_short_clocks(table, clocks), "at another rate")
    intervals = are_intervals(head, [names[at] for at in numeric], [*table.dates, *clocks.values()])
    for column in np.compress(intervals, numeric).tolist():
        if column not in clocks:
            reasons[column] = "steps of time"

    rest = [column for column in numeric if column not in clocks and column not in reasons]
    suspects = np.intersect1d(rest, np.compress(quiet, numeric)).tolist()
    if any(is_electrode(names[column]) for column in set(rest) - set(suspects)):
        # A dead or slow electrode is still one. Without a live one, O1 may be a digital output.
        suspects = [column for column in suspects if not is_electrode(names[column])]
    if suspects and table.n_rows >= _FEWEST_HELD_ROWS:
        # A counter that wraps is a device's, and devices fill their unused slots with constants.
        from_device = any(clock.unit is None and clock.wrap < inf for clock in clocks.values())
        held = _held(table, suspects, constants_too=from_device)
        # Where all columns are like that, it is how the signals were sampled.
        if len(rest) - len(held) >= 2:
            reasons |= dict.fromkeys(held, "held values")
    return clocks, reasons


def _goes_round(table: Columns, column: int) -> bool:
    return goes_round(table.read(0, min(table.n_rows, STRETCH), [column])[:, 0])


def _fields_of_a_time(table: Columns, suspect: Booleans) -> dict[int, Clock]:
    """Look for them among the columns of numbers that are marked as suspect."""

    def name(columns: list[int]) -> str:
        return listing(label(table.names, column) for column in columns)

    suspects = np.compress(suspect, table.numeric).tolist()
    return find_fields(table.read, table.n_rows, suspects, name)


def _timing_electrodes(clock: Clock, table: Columns) -> Clock:
    """Guess a clock's unit again: no electrode is sampled every 4 seconds, or at 20 MHz."""
    if clock.assumed == "seconds":
        step = np.median(np.diff(clock.read(0, min(table.n_rows, _HEAD_ROWS))))
        for name, (unit, shortest) in _OTHER_UNITS.items():
            if shortest < step * unit <= _LONGEST_STEP:
                return replace(clock, unit=unit, assumed=name)
    return clock


def _on_short_clocks(table: Columns, clocks: Collection[int]) -> list[int]:
    """Find the columns that follow a clock of their own, and end with it before the others do.

    That is how a slower sensor's samples stand beside faster ones: at the top, and not in step.
    """
    if len(clocks) < 2:
        return []
    numeric = list(table.numeric)
    last_rows = table.read(max(table.n_rows - _HEAD_ROWS, 0), table.n_rows, numeric)
    found = []
    clock_has_ended = False
    for column, gaps in zip(numeric, np.isnan(last_rows).T.tolist(), strict=True):
        if column in clocks:
            clock_has_ended = all(gaps)
        elif clock_has_ended and all(gaps):
            found.append(column)
    return found


def _as_clock(table: Columns, column: int) -> Clock | None:
    name = table.names[column]
    if table.units:
        name = f"{name} {table.units[column]}".strip()
    read = column_reader(table.read, column)
    return as_clock(name, label(table.names, column), read, table.n_rows, leading=column == 0)


def _holds_labels(table: Columns, column: int) -> bool:
    """Say whether a column's numbers name the rows, or are the codes of classes or events."""
    name = table.names[column]
    # That is where pandas and R put the names of rows.
    names_rows = _ROW_NAMES.fullmatch(name) or (column == 0 and not name and any(table.names))
    if not (names_rows or CODES.search(name)):
        return False
    values = table.read(0, min(table.n_rows, 1000 if names_rows else STRETCH), [column])
    distinct = np.unique(values[~np.isnan(values)])
    if not are_whole(distinct):
        return False
    if names_rows:
        return distinct.size == values.size
    return distinct.size <= _MOST_CODES


def _held(table: Columns, suspects: list[int], constants_too: bool) -> list[int]:
    """Find the columns that hold each value, as a slower sensor or a marker does.

    A step is one change and a pulse is two, but a signal, even one that is mostly silent, changes
    three times running. A constant may be a sensor that is dead in this file alone.
    """
    counts = np.zeros((2, len(suspects)), np.intp)
    size = max(BLOCK_VALUES // len(table.numeric), _HEAD_ROWS)
    for start in range(0, table.n_rows, size):
        values = table.read(max(start - 1, 0), min(start + size, table.n_rows), suspects)
        counts += _count_changes(np.diff(values, axis=0))
    changes, runs = counts
    held = (runs <= _MOST_RUNS * changes) & ((changes > 0) | constants_too)
    return [suspects[at] for at in np.flatnonzero(held)]


def _count_changes(steps: Floats) -> Integers:
    """Count each column's changes of value, and those of them that follow two others."""
    changes = np.abs(steps) > 0  # A gap is no change.
    runs = changes[2:] & changes[1:-1] & changes[:-2]
    return np.array([changes.sum(axis=0), runs.sum(axis=0)])
