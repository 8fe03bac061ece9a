"""From the columns of a table to a recording, for text files, workbooks and Parquet alike."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import polars as pl

from lagsep.errors import LagsepError, listing
from lagsep.io.cells import with_points
from lagsep.io.extras import Extras
from lagsep.io.options import ReadOptions
from lagsep.io.samples import replaced_columns
from lagsep.io.tables.dialect import Row
from lagsep.io.tables.outline import Outline, Stored, find_outline
from lagsep.io.tables.values import Values, refuse_summary
from lagsep.recording import Recording, locate
from lagsep.recording.columns import Columns, label, other_numbers
from lagsep.recording.rows import Rows
from lagsep.recording.signals import find_signals
from lagsep.recording.unwanted import left_out

_HEAD_ROWS = 300


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before the message of an error."""
    try:
        yield
    except LagsepError as error:
        raise LagsepError(f"{path.name}: {error}") from error.__cause__


@dataclass(frozen=True)
class Table:
    """A table that has been read.

    Attributes
    ----------
    recording : Recording
        The channels that were asked for, or else all signals.
    columns : list of int
        The column of each channel.
    rows : Rows
        Which of the rows of data are samples.
    source : Columns
        All columns that were parsed.
    """

    recording: Recording
    columns: list[int]
    rows: Rows
    source: Columns

    @classmethod
    def of_columns(cls, table: Columns, options: ReadOptions, notes: Sequence[str] = ()) -> Self:
        """Choose the channels among columns from which the excluded ones are already absent."""
        options = options.spelled_as(table.names)
        signals, columns, rows = find_signals(table, options.channels or ())
        excluded = {name: "excluded" for name in options.exclude or () if name in table.names}
        signals = replace(signals, notes=[*signals.notes, *notes, *left_out(excluded)])
        strays = [label(table.names, at) for at in range(len(table.names)) if at not in columns]
        chosen = options.apply(signals, [*table.names, *strays])
        columns = [columns[at] for at in locate(chosen.channel_names, signals.channel_names)]
        return cls(chosen, columns, rows, table)

    @classmethod
    def of_values(
        cls, values: Values, n_rows: int, options: ReadOptions, notes: Sequence[str] = ()
    ) -> Self:
        """Choose the channels among the first rows of parsed cells."""
        header = values.outline.header
        empty = {header.names[column]: "empty" for column in values.empty if header.names[column]}
        notes = [*header.notes, *notes, *left_out(empty)]
        return cls.of_columns(values.columns(n_rows), options, notes)

    def contents(self, names: Sequence[str]) -> tuple[Recording, Extras]:
        """Return the named columns and all other numbers but clocks, and name what is text."""
        source = self.source
        whole = find_signals(source, [*names, *other_numbers(source)]).recording
        words = [label(source.names, column) for column in source.labels]
        return whole, Extras(stranded=[f"the text in {listing(words)}"] if words else [])

    def columns_of(self, changed: Recording) -> list[int]:
        """Return the column that each of a changed recording's channels goes back to."""
        return [self.columns[place] for place in replaced_columns(self.recording, changed)]


def read_grid(
    grid: Sequence[Sequence[Any]], separator: str, options: ReadOptions
) -> tuple[Table, Outline]:
    """Read rows of equal length that hold floats, dates and texts."""
    try:
        return _read_grid(list(grid), separator, options)
    except LagsepError as error:
        if options.transpose:
            raise LagsepError(f"After transposing: {error}") from None
        raise


def _read_grid(
    grid: list[Sequence[Any]], separator: str, options: ReadOptions
) -> tuple[Table, Outline]:
    while grid and all(cell == "" for cell in grid[-1]):
        grid.pop()
    filled = (line for line, cells in enumerate(grid) if any(cell != "" for cell in cells))
    end = max(islice(filled, _HEAD_ROWS), default=0) + 1
    head = [Row(line, _texts(cells)) for line, cells in enumerate(grid[:end])]
    outline = find_outline(head, separator, options.decimal)
    refuse_summary(_texts(grid[-1]), _texts(grid[-2:][0]), len(grid) - 1)

    values = Values(outline, options)
    rows = grid[outline.start :]
    columns = [_column(cells, outline.decimal) for cells in zip(*rows, strict=True)]
    values.add(pl.DataFrame(columns), lambda row: outline.start + row)
    return Table.of_values(values, len(rows), options), outline


def _texts(cells: Sequence[Any]) -> list[str]:
    return [
        Stored(repr(cell).removesuffix(".0")) if isinstance(cell, float) else str(cell).strip()
        for cell in cells
    ]


def _column(cells: Sequence[Any], decimal: str) -> pl.Series:
    """Return a column as `Values.add` takes it."""
    if set(map(type, cells)) <= {float, int}:
        return pl.Series(cells, dtype=pl.Float64).cast(pl.String)
    return pl.Series(
        text if isinstance(text, Stored) else with_points(text, decimal) for text in _texts(cells)
    )
