"""Delimited text: CSV, TSV and aligned columns, compressed or not."""

import gzip
import io
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, cast
from weakref import WeakValueDictionary

import polars as pl

from lagsep.arrays import Array
from lagsep.errors import LagsepError
from lagsep.io.cells import guard, unguard
from lagsep.io.extras import Extras
from lagsep.io.formats import suffix_of
from lagsep.io.options import ReadOptions
from lagsep.io.tables import body
from lagsep.io.tables.chunks import chunks
from lagsep.io.tables.dialect import Dialect, Row, find_dialect, open_text
from lagsep.io.tables.outline import Outline, find_outline
from lagsep.io.tables.table import Table, naming, read_grid
from lagsep.io.tables.values import Values
from lagsep.io.tables.writing import guard_names, output_columns, with_numbers
from lagsep.progress import track
from lagsep.recording import Recording

_SEPARATORS = {".csv": ",", ".dat": " "}


@dataclass(frozen=True)
class _Parsed:
    """A table, and how it was written."""

    table: Table
    outline: Outline
    dialect: Dialect

    def read(self, start: int, stop: int) -> Array:
        return self.table.recording.read(start, stop)


#: The tables that some recording still reads from. A copy of one need not parse it again.
_IN_USE: WeakValueDictionary[Hashable, _Parsed] = WeakValueDictionary()


def read(path: Path, options: ReadOptions) -> Recording:
    """Parse a table once, into memory or a temporary file."""
    parsed = _parse(path, options)
    _IN_USE[_key(path, options)] = parsed
    return replace(parsed.table.recording, read=parsed.read)


def contents(path: Path, options: ReadOptions, names: list[str]) -> tuple[Recording, Extras]:
    """Give all columns of numbers, for a copy in another format."""
    return _parsed(path, replace(options, channels=None, exclude=None)).table.contents(names)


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
    parsed = _parsed(original, options)
    dialect = parsed.dialect
    with (
        open_text(original, dialect.encoding) as text,
        io.TextIOWrapper(_create(path), dialect.encoding, newline=dialect.newline) as file,
    ):
        if options.transpose:
            file.writelines(_with_new_rows(text.readlines(), recording, parsed))
        else:
            file.writelines(_with_new_columns(text, recording, parsed))


def _key(path: Path, options: ReadOptions) -> Hashable:
    status = path.stat()
    return path.resolve(), status.st_size, status.st_mtime_ns, options


def _parsed(path: Path, options: ReadOptions) -> _Parsed:
    return _IN_USE.get(_key(path, options)) or _parse(path, options)


def _parse(path: Path, options: ReadOptions) -> _Parsed:
    options.refuse(path, "variable")
    with naming(path):
        try:
            dialect, head = find_dialect(path, options)
            with open_text(path, dialect.encoding) as text:
                if options.transpose:
                    channels = (row.cells for row in _channel_rows(text, dialect))
                    grid = list(zip(*channels, strict=True))
                    return _Parsed(*read_grid(grid, dialect.separator, options), dialect)
                outline = find_outline(head, dialect.separator, options.decimal)
                values = Values(outline, options)
                n_rows, notes = body.parse(text, dialect, values)
                return _Parsed(Table.of_values(values, n_rows, options, notes), outline, dialect)
        except UnicodeError as error:
            raise LagsepError(
                f"This is not text in one encoding ({error}). Give the encoding (--encoding, or "
                "encoding= in Python), or save it as UTF-8."
            ) from error


def _with_new_columns(text: IO[str], recording: Recording, parsed: _Parsed) -> Iterator[str]:
    outline = parsed.outline
    rows = parsed.table.rows
    columns = parsed.table.columns_of(recording)
    for position, line in enumerate(islice(text, outline.start)):
        yield guard_names(line, parsed.dialect) if position == outline.header.line else line
    start = 0
    # New numbers have all their digits, so a chunk may come out several times as long.
    pieces = chunks(text, parsed.dialect.separator, outline, body.CHUNK_SIZE // 2)
    for chunk in track(pieces, "Writing", None):
        # Rows of empty cells may follow the last sample.
        stop = min(start + chunk.n_rows, rows.n_rows)
        places, numbers = rows.sampled(recording, start, stop)
        yield with_numbers(chunk, places, numbers, columns, outline)
        start = stop


def _channel_rows(lines: Iterable[str], dialect: Dialect) -> list[Row]:
    """Return the rows of a table that has one for each channel."""
    rows = [row for row in dialect.rows(lines) if not row.commented]
    width = max((len(row.cells) for row in rows), default=0)
    # Titles are much shorter than channels.
    while rows and 2 * len(rows[0].cells) <= width:
        del rows[0]
    for line, cells in rows:
        if len(cells) != width:
            raise LagsepError(
                f"Line {line + 1} has {len(cells):,} cells where others have {width:,}."
            )
    return rows


def _with_new_rows(lines: list[str], recording: Recording, parsed: _Parsed) -> list[str]:
    table = parsed.table
    outline = parsed.outline
    rows = _channel_rows(lines, parsed.dialect)
    channels = table.rows.spread(recording, 0, table.rows.n_rows).T.tolist()
    for column, values in zip(table.columns_of(recording), channels, strict=True):
        line, cells = rows[column]
        names = [guard(unguard(cell)) for cell in cells[: outline.start]]
        numbers = [repr(value).replace(".", outline.decimal) for value in values]
        lines[line] = parsed.dialect.join(names + numbers + cells[len(names + numbers) :]) + "\n"
    return lines


def _create(path: Path) -> IO[bytes]:
    if path.suffix.lower() == ".gz":
        # Higher levels take many times as long, and gain little on digits.
        return cast(IO[bytes], gzip.GzipFile(path, "wb", compresslevel=1, mtime=0))
    return path.open("wb")
