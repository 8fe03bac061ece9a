"""Sorting a table's columns of numbers into channels and clocks, for frames and files alike."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Floats
from lagsep.errors import LagsepError
from lagsep.recording.base import Recording
from lagsep.recording.clock import STRETCH, Clock, as_clock, role
from lagsep.recording.timing import timing
from lagsep.recording.unwanted import CODES, left_out

#: ``read(start, stop, columns)`` returns those rows of those columns.
Reader = Callable[[int, int, list[int]], Floats]

#: A column with more different values than this holds measurements, whatever its name.
_MOST_CODES = 32


class Sorted(NamedTuple):
    """A table's recording, and the column that each of its channels came from."""

    recording: Recording
    columns: list[int]


def label(names: Sequence[str], column: int) -> str:
    """Return what messages call a column."""
    return repr(names[column]) if names[column] else f"column {column + 1}"


def column_reader(read: Reader, column: int) -> Callable[[int, int], Floats]:
    """Return a function that reads one column."""
    return lambda start, stop: read(start, stop, [column])[:, 0]


def sort_columns(
    read: Reader,
    n_rows: int,
    names: Sequence[str],
    numeric: list[int],
    *,
    clocks: Sequence[Clock] = (),
    labels: Sequence[int] = (),
    wanted: Collection[str] = (),
    units: Sequence[str] | None = None,
) -> Sorted:
    """Make a recording of the columns of numbers that hold signals.

    Parameters
    ----------
    read : callable
        Reads any of the `numeric` columns.
    n_rows : int
        The length of the table.
    names : sequence of str
        One per column of the table, empty where there is none.
    numeric, labels : sequence of int
        The columns of numbers, and those of labels.
    clocks : sequence of Clock
        The clocks that are not among the `numeric` columns, such as dates.
    wanted : collection of str
        Names that are channels whatever they hold.
    units : sequence of str, optional
        One per column of the table.
    """
    clocks, labels, channels = list(clocks), list(labels), list(numeric)
    for column in _suspects(read, n_rows, names, numeric):
        name, values = names[column], column_reader(read, column)
        if name in wanted:
            continue
        described = f"{name} {units[column]}".strip() if units else name
        if clock := as_clock(described, label(names, column), values, n_rows, column == 0):
            clocks.append(clock)
            channels.remove(column)
        elif _holds_labels(names, column, values, n_rows):
            labels.append(column)
            channels.remove(column)
    rate, seams, notes = timing(clocks, n_rows) if clocks else (None, (), [])
    notes += left_out({label(names, column): "labels" for column in sorted(labels)})
    if not channels:
        raise LagsepError(" ".join(["The table has no column that holds a signal.", *notes]))
    recording = Recording.from_reader(
        lambda start, stop: read(start, stop, channels),
        (n_rows, len(channels)),
        channel_names=[names[column] or f"ch{at}" for at, column in enumerate(channels)],
        named=any(names[column] for column in channels),
        seams=seams,
        sampling_rate=rate,
        units=units and [units[column] for column in channels],
        notes=notes,
    )
    return Sorted(recording, channels)


def _suspects(read: Reader, n_rows: int, names: Sequence[str], numeric: list[int]) -> list[int]:
    """Rule out, from a few rows, the many columns that cannot be clocks or labels."""
    if not numeric:
        return []
    head = read(0, min(n_rows, 64), numeric)
    rising = (head[1:] <= head[:-1]).sum(axis=0) <= len(head) // 4
    # The first column may also hold times that repeat or run backwards.
    rising[0] |= (head[1:, 0] >= head[:-1, 0]).all() or (head[1:, 0] < head[:-1, 0]).all()
    return [
        column
        for column, rises in zip(numeric, rising.tolist(), strict=True)
        if rises or role(names[column]) or CODES.search(names[column]) or _row_labels(names, column)
    ]


def _row_labels(names: Sequence[str], column: int) -> bool:
    """Say whether a column is where pandas and R put the names of rows."""
    return column == 0 and names[0] in ("", "Unnamed: 0") and any(names[1:])


def _holds_labels(
    names: Sequence[str], column: int, read: Callable[[int, int], Floats], n_rows: int
) -> bool:
    """Say whether a column's numbers name the rows, or are the codes of classes or events."""
    names_rows = _row_labels(names, column)
    if not (names_rows or CODES.search(names[column])):
        return False
    values = read(0, min(n_rows, 1000 if names_rows else STRETCH))
    distinct = np.unique(values[~np.isnan(values)])
    if not np.array_equal(distinct, np.rint(distinct)):
        return False
    return distinct.size == values.size if names_rows else distinct.size <= _MOST_CODES
