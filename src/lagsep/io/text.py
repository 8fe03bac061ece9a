"""Delimited text: CSV, TSV and aligned columns, compressed or not."""

import gzip
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, cast

import polars as pl

from lagsep.errors import LagsepError
from lagsep.io.cells import guard, unguard
from lagsep.io.extras import Extras
from lagsep.io.formats import suffix_of
from lagsep.io.options import ReadOptions
from lagsep.io.tables import body
from lagsep.io.tables.dialect import Dialect, Row, find_dialect, open_text
from lagsep.io.tables.outline import Outline, find_outline
from lagsep.io.tables.table import Table, naming, read_grid
from lagsep.io.tables.values import Values
from lagsep.io.tables.writing import guard_names, output_columns, with_numbers
from lagsep.progress import track
from lagsep.recording import Recording

_SEPARATORS = {".csv": ",", ".dat": " "}


def read(path: Path, options: ReadOptions) -> Recording:
    """Parse a table once, into memory or a temporary file."""
    return _table(path, options).recording


def contents(path: Path, options: ReadOptions, names: list[str]) -> tuple[Recording, Extras]:
    """Give all columns of numbers, for a copy in another format."""
    return _table(path, replace(options, channels=None, exclude=None)).contents(names)


def write(path: Path, recording: Recording) -> None:
    """Write a header and rows: with commas for .csv, spaces for .dat, and otherwise tabs."""
    dialect = Dialect(separator=_SEPARATORS.get(suffix_of(path), "\t"))
    header, blocks = output_columns(recording)
    with _create(path) as file:
        file.write(f"{dialect.join(map(guard, header))}\n".encode())
        for block in blocks:
            file.flush()
            rows = pl.DataFrame(block, orient="row")
            rows.write_csv(file, include_header=False, separator=dialect.separator)


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Copy a table with new values in the recording's channels, and all other text as it is."""
    dialect, head = find_dialect(original, options)
    with io.TextIOWrapper(_create(path), dialect.encoding, newline=dialect.newline) as file:
        if options.transpose:
            file.writelines(_rewrite_transposed(recording, original, dialect, options))
        else:
            file.writelines(_rewrite(recording, original, dialect, head, options))


def _table(path: Path, options: ReadOptions) -> Table:
    """Parse a table, and say where its channels and samples are."""
    options.refuse(path, "variable")
    with naming(path):
        try:
            dialect, head = find_dialect(path, options)
            if options.transpose:
                return _read_transposed(path, dialect, options)[0]
            return _read(path, dialect, head, options)[0]
        except UnicodeError as error:
            raise LagsepError(
                f"This is not text in one encoding ({error}). Give the encoding (--encoding, or "
                "encoding= in Python), or save it as UTF-8."
            ) from error


def _read(
    path: Path, dialect: Dialect, head: list[Row], options: ReadOptions
) -> tuple[Table, Outline]:
    values = Values(find_outline(head, dialect.separator, options.decimal), options)
    with open_text(path, dialect.encoding) as text:
        n_rows, notes = body.parse(text, dialect, values)
    return Table.of_values(values, n_rows, options, notes), values.outline


def _rewrite(
    recording: Recording, original: Path, dialect: Dialect, head: list[Row], options: ReadOptions
) -> Iterator[str]:
    table, outline = _read(original, dialect, head, options)
    columns = table.columns_of(recording)
    with open_text(original, dialect.encoding) as text:
        for position, line in enumerate(islice(text, outline.start)):
            yield guard_names(line, dialect) if position == outline.header.line else line
        start = 0
        # New numbers have all their digits, so a chunk may come out several times as long.
        pieces = body.chunks(text, dialect.separator, outline.start, body.CHUNK_SIZE // 4)
        for chunk in track(pieces, "Writing", None):
            # Rows of empty cells may follow the last sample.
            stop = min(start + len(chunk.rows), table.rows.n_rows)
            places, numbers = table.rows.sampled(recording, start, stop)
            yield with_numbers(chunk, places, numbers, columns, dialect.separator, outline.decimal)
            start = stop


def _read_transposed(
    path: Path, dialect: Dialect, options: ReadOptions
) -> tuple[Table, Outline, list[Row]]:
    """Read a table with a row per channel. Also return its outline and those rows."""
    with open_text(path, dialect.encoding) as text:
        rows = [row for row in dialect.rows(text) if not row.commented]
    width = max((len(row.cells) for row in rows), default=0)
    # Titles are much shorter than channels.
    while rows and 2 * len(rows[0].cells) <= width:
        del rows[0]
    for line, cells in rows:
        if len(cells) != width:
            raise LagsepError(
                f"Line {line + 1} has {len(cells):,} cells where others have {width:,}."
            )
    grid = list(zip(*(row.cells for row in rows), strict=True))
    return *read_grid(grid, dialect.separator, options), rows


def _rewrite_transposed(
    recording: Recording, original: Path, dialect: Dialect, options: ReadOptions
) -> list[str]:
    table, outline, rows = _read_transposed(original, dialect, options)
    with open_text(original, dialect.encoding) as text:
        lines = text.readlines()
    channels = table.rows.spread(recording, 0, table.rows.n_rows).T.tolist()
    for column, values in zip(table.columns_of(recording), channels, strict=True):
        line, cells = rows[column]
        names = [guard(unguard(cell)) for cell in cells[: outline.start]]
        numbers = [repr(value).replace(".", outline.decimal) for value in values]
        lines[line] = dialect.join(names + numbers + cells[len(names + numbers) :]) + "\n"
    return lines


def _create(path: Path) -> IO[bytes]:
    if path.suffix.lower() == ".gz":
        # Higher levels take many times as long, and gain little on digits.
        return cast(IO[bytes], gzip.GzipFile(path, "wb", compresslevel=1, mtime=0))
    return path.open("wb")
