"""Sorting a table's columns of numbers into channels and clocks, for frames and files alike."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Floats
from lagsep.errors import LagsepError, listing
from lagsep.series.clock import Clock, as_clock, role
from lagsep.series.recording import Recording
from lagsep.series.timing import timing

#: ``read(start, stop, columns)`` returns those rows of those columns.
Reader = Callable[[int, int, list[int]], Floats]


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
        elif _row_labels(names, column) and _distinct_integers(values(0, min(n_rows, 1000))):
            labels.insert(0, column)
            channels.remove(column)
    rate, seams, notes = timing(clocks, n_rows) if clocks else (None, (), [])
    if labels:
        notes.append(f"Left out {listing((label(names, at) for at in labels), 20)} (labels).")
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
    """Rule out, from a few rows, the many columns that cannot be clocks."""
    if not numeric:
        return []
    head = read(0, min(n_rows, 64), numeric)
    rising = (head[1:] <= head[:-1]).sum(axis=0) <= len(head) // 4
    return [
        column
        for column, rises in zip(numeric, rising.tolist(), strict=True)
        if rises or role(names[column]) or _row_labels(names, column)
    ]


def _row_labels(names: Sequence[str], column: int) -> bool:
    """Say whether a column is where pandas and R put the names of rows."""
    return column == 0 and names[0] in ("", "Unnamed: 0") and any(names[1:])


def _distinct_integers(values: Floats) -> bool:
    return bool(np.all(values == np.rint(values))) and np.unique(values).size == values.size
