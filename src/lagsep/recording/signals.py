"""From a table's columns to a recording: its signals, timed by its clocks."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lagsep.errors import LagsepError
from lagsep.recording.base import Recording
from lagsep.recording.clock import Clock, role
from lagsep.recording.columns import Columns, find_strays, label
from lagsep.recording.rows import Rows, find_rows
from lagsep.recording.timing import timing
from lagsep.recording.unwanted import left_out

#: So many rows show whether they take turns between sensors.
_STACKED_ROWS = 4096


class Signals(NamedTuple):
    """A table's recording, the column of each of its channels, and which rows are its samples."""

    recording: Recording
    columns: list[int]
    rows: Rows


def find_signals(table: Columns, wanted: Collection[str] = (), skip_rows: bool = True) -> Signals:
    """Make a recording of a table's signals, with the rate and the seams that its clocks give.

    `wanted` names columns that are channels whatever they hold; one without a name is "column 7".
    Without `skip_rows`, every row is a sample.
    """
    names = table.names
    found, reasons = find_strays(table)
    signals = [column for column in table.numeric if column not in found and column not in reasons]
    channels = {column: names[column] or f"ch{at}" for at, column in enumerate(signals)}
    for column in (*found, *reasons):
        if (name := names[column] or label(names, column)) in wanted:
            channels[column] = name
            reasons.pop(column, None)
            # What only its values made a clock may be a ramp, whose rate would be nonsense.
            if column in found and role(name) != "time" and not _is_dated(found[column]):
                del found[column]
    reasons |= dict.fromkeys(table.labels, "labels")

    clocks = [*table.dates, *dict.fromkeys(found.values())]
    time = timing(clocks, table.n_rows, table.stated_rate)
    if time.timer:
        _refuse_stacked(table, time.timer.clock, [at for at in reasons if reasons[at] == "labels"])
    rows = Rows(table.n_rows)
    if skip_rows and signals and time.timer:
        rows = find_rows(table.read, table.n_rows, signals, list(table.labels), time.timer)
    if rows.n_samples < rows.n_rows:
        clocks = [replace(clock, read=rows.skipping(clock.read)) for clock in clocks]
        time = timing(clocks, rows.n_samples, table.stated_rate)

    notes = time.notes + rows.notes
    notes += left_out({label(names, column): reasons[column] for column in sorted(reasons)})
    if not channels:
        raise LagsepError(" ".join(["The table has no column that holds a signal.", *notes]))
    columns = sorted(channels)
    recording = Recording.from_reader(
        rows.skipping(lambda start, stop: table.read(start, stop, columns)),
        (rows.n_samples, len(channels)),
        channel_names=[channels[column] for column in columns],
        named=any(names[column] for column in channels),
        seams=time.seams,
        sampling_rate=time.rate,
        units=[table.units[column] for column in columns] if table.units else None,
        notes=notes,
    )
    return Signals(recording, columns, rows)


def _refuse_stacked(table: Columns, clock: Clock, labelling: list[int]) -> None:
    """Refuse a table with a row for each sensor at each time, which would pass for one sensor."""
    if not labelling:
        return
    n_rows = min(table.n_rows, _STACKED_ROWS)
    same_time = np.diff(clock.read(0, n_rows)) == 0
    if 3 * same_time.sum() < n_rows:
        return
    for column in labelling:
        labels = table.read(0, n_rows, [column])[:, 0]
        changes = np.abs(np.diff(labels))[same_time] > 0
        if changes.mean() > 0.9 and 4 * np.unique(labels).size < n_rows:
            raise LagsepError(
                f"Several rows have each time in {clock.name}, one for each value of "
                f"{label(table.names, column)}. Pivot the table, so that a row has all channels."
            )


def _is_dated(clock: Clock) -> bool:
    return clock.unit is not None and not clock.assumed
