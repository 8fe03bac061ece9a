"""From the cells of a table to a recording, for text files and workbooks alike."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lagsep.arrays import Floats
from lagsep.errors import LagsepError
from lagsep.io.cells import NUMBERS, to_numbers
from lagsep.io.options import ReadOptions
from lagsep.io.samples import replaced_columns
from lagsep.io.tables.layout import Layout, find_layout
from lagsep.io.tables.rows import Row, Stored
from lagsep.io.tables.spool import Spool
from lagsep.recording import Recording, locate, stamps
from lagsep.recording.clock import Clock
from lagsep.recording.columns import Columns, Signals, column_reader, find_signals, label
from lagsep.recording.unwanted import left_out

if TYPE_CHECKING:
    import polars as pl

_HEAD_ROWS = 300
_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|mean|average|gesamt):?", re.IGNORECASE)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before the message of an error."""
    try:
        yield
    except LagsepError as error:
        raise LagsepError(f"{path.name}: {error}") from error.__cause__


class Table:
    """A table's rows, as they come in chunks."""

    def __init__(self, layout: Layout, options: ReadOptions) -> None:
        self.layout, self._options = layout, options.spelled_as(layout.names)
        excluded = self._options.exclude or ()
        #: The columns that are read as numbers.
        self.numeric = [
            column
            for column, kind in enumerate(layout.kinds)
            if kind in ("number", "unknown") and layout.names[column] not in excluded
        ]
        self._dates = [(column, form) for column, forms in layout.formats.items() for form in forms]
        self._spool = Spool(len(self.numeric) + len(self._dates))
        unknown = [column for column in self.numeric if layout.kinds[column] == "unknown"]
        #: For each unknown column: how many numbers, words and cells, and the first word's error.
        self._counts = {column: np.zeros(3, int) for column in unknown}
        self._strays: dict[int, Callable[[], LagsepError]] = {}

    @property
    def certain(self) -> list[int]:
        """The columns that are known by now to hold numbers."""
        return [column for column in self.numeric if column not in self._counts]

    def add_numbers(self, rows: Floats) -> None:
        """Add rows of a table that has only numbers."""
        self._spool.append(rows[:, self.numeric])

    def add(self, frame: "pl.DataFrame", line_of: Callable[[int], int]) -> None:
        """Add rows whose columns are floats or texts. `line_of` gives a row's line, for errors."""
        import polars as pl

        names, kinds = frame.columns, frame.dtypes
        texts = [column for column in self.numeric if kinds[column] == pl.String]
        parsed = frame
        if texts:
            decimal = self.layout.decimal
            parsed = frame.with_columns(to_numbers(pl.col(names[at]), decimal) for at in texts)
        for column in texts:
            self._check(column, frame.to_series(column), parsed.to_series(column), line_of)
        if len(self.numeric) < len(names):
            parsed = parsed[:, self.numeric]
        dates = [stamps.seconds(frame.to_series(column), form) for column, form in self._dates]
        if dates:
            parsed = pl.DataFrame(
                [*parsed, *(pl.Series(f"t{at}", d) for at, d in enumerate(dates))]
            )
        self._spool.append(parsed.to_numpy())

    def _check(
        self, column: int, cells: "pl.Series", numbers: "pl.Series", line_of: Callable[[int], int]
    ) -> None:
        """Refuse a word among numbers, once it is sure that the column holds numbers."""
        name, wanted = self.layout.names[column], self._options.channels
        words = 0 if name and wanted and name not in wanted else numbers.null_count()
        if words and column not in self._strays:
            row = int(numbers.is_null().arg_true()[0])
            cell = cells[row].strip()[:40]
            other = NUMBERS["." if self.layout.decimal == "," else ","]
            fix = "Correct it, empty it, or exclude the column"
            fix = "Correct it, or give the decimal mark" if re.fullmatch(other, cell) else fix
            self._strays[column] = lambda: LagsepError(
                f"Line {line_of(row) + 1} has {cell!r} in {label(self.layout.names, column)}, "
                f"which is not a number like the others. {fix}."
            )
        if column in self._counts:
            filled = (cells.str.strip_chars() != "").sum()
            self._counts[column] += [int(numbers.is_not_nan().sum()), words, int(filled)]
            if self._counts[column][0] >= _HEAD_ROWS and column not in self._strays:
                del self._counts[column]
        elif words:
            raise self._strays[column]()

    def finish(self) -> Signals:
        """Return the recording, once all rows are in."""
        layout, options, names = self.layout, self._options, self.layout.names
        labels = [column for column, kind in enumerate(layout.kinds) if kind == "label"]
        empty = []
        for column, (numbers, words, filled) in self._counts.items():
            if words > numbers:
                labels.append(column)
            elif words:
                raise self._strays[column]()
            elif not filled:
                empty.append(column)
        slots = {column: slot for slot, column in enumerate(self.numeric)}
        spool = self._spool
        clocks = [
            Clock(label(names, column), column_reader(spool.read, slot), wrap=stamps.wrap(form))
            for slot, (column, form) in enumerate(self._dates, len(slots))
        ]
        table = Columns(
            lambda start, stop, wanted: spool.read(start, stop, [slots[at] for at in wanted]),
            len(spool),
            names,
            [column for column in self.numeric if column not in labels and column not in empty],
            labels,
            clocks,
            layout.units,
        )
        recording, columns, rows = find_signals(table, options.channels or (), skip_rows=False)
        reasons = {names[column]: "empty" for column in empty if names[column]}
        reasons |= {name: "excluded" for name in options.exclude or () if name in names}
        notes = [*layout.notes, *recording.notes, *left_out(reasons)]
        chosen = options.apply(replace(recording, notes=notes), names)
        return Signals(
            chosen,
            [columns[at] for at in locate(chosen.channel_names, recording.channel_names)],
            rows,
        )


def refuse_summary(last: Sequence[str], before: Sequence[str], line: Callable[[], int]) -> None:
    """Refuse a last row of totals, which would pass for a sample."""
    for cell in last:
        if _SUMMARY.fullmatch(cell.strip()) and cell not in before:
            raise LagsepError(f"Line {line() + 1} is a row of {cell!r}, not a sample. Delete it.")


def read_grid(
    grid: Sequence[Sequence[Any]], separator: str, options: ReadOptions
) -> tuple[Signals, Layout]:
    """Read rows of equal length that hold floats, dates and texts."""
    try:
        return _read_grid(list(grid), separator, options)
    except LagsepError as error:
        if options.transpose and "Line " in str(error):
            raise LagsepError(f"{error} (Lines are counted after transposing.)") from None
        raise


def _read_grid(
    grid: list[Sequence[Any]], separator: str, options: ReadOptions
) -> tuple[Signals, Layout]:
    import polars as pl

    while grid and all(cell == "" for cell in grid[-1]):
        grid.pop()
    filled = (line for line, cells in enumerate(grid) if any(cell != "" for cell in cells))
    end = max(islice(filled, _HEAD_ROWS), default=0) + 1
    head = [Row(line, _texts(cells)) for line, cells in enumerate(grid[:end])]
    layout = find_layout(head, separator, options.decimal)
    refuse_summary(_texts(grid[-1]), _texts(grid[-2:][0]), lambda: len(grid) - 1)
    columns = []
    for at, cells in enumerate(zip(*grid[layout.start :], strict=True)):
        if layout.kinds[at] == "number" and set(map(type, cells)) <= {float, int}:
            columns.append(pl.Series(str(at), np.array(cells, np.float64)))
        else:
            columns.append(pl.Series(str(at), _texts(cells, layout.decimal), pl.String))
    table = Table(layout, options)
    table.add(pl.DataFrame(columns), lambda row: layout.start + row)
    return table.finish(), layout


def _texts(cells: Sequence[Any], decimal: str = ".") -> list[str]:
    return [
        Stored(repr(cell).removesuffix(".0").replace(".", decimal))
        if isinstance(cell, float)
        else str(cell).strip()
        for cell in cells
    ]


def output_columns(recording: Recording) -> tuple[list[str], Iterator[Floats]]:
    """Return the header and the blocks of a new table, with times if the rate is known.

    The time starts again at each seam, which is how `read` finds the seams again.
    """
    rate, (starts, stops) = recording.sampling_rate, recording.segments.T
    seams = np.concatenate([[0], starts[1:][starts[1:] == stops[:-1]]])

    def blocks() -> Iterator[Floats]:
        for start, block in recording.blocks("Writing"):
            if rate:
                rows = np.arange(start, start + len(block))
                times = (rows - seams[np.searchsorted(seams, rows, "right") - 1]) / rate
                block = np.column_stack([times, block])
            yield np.asarray(block, np.float64)

    return ["time (s)"] * bool(rate) + recording.channel_names, blocks()


def columns_to_replace(found: Signals, recording: Recording) -> list[int]:
    """Return the column of a table that each of a recording's channels goes back to."""
    places = replaced_columns(found.recording, recording)
    return [found.columns[place] for place in places]
