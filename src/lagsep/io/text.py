"""Delimited text: CSV, TSV and aligned columns, compressed or not."""

import gzip
import io
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, cast

from lagsep.errors import LagsepError
from lagsep.io import suffix_of
from lagsep.io.cells import guard, unguard
from lagsep.io.options import ReadOptions
from lagsep.io.tables.chunks import chunks, data_rows, parse
from lagsep.io.tables.dialect import Dialect, find_dialect, open_text
from lagsep.io.tables.layout import Layout, find_layout
from lagsep.io.tables.printing import Replacer, guard_names, print_rows
from lagsep.io.tables.rows import Row
from lagsep.io.tables.table import Table, columns_to_replace, naming, output_columns, read_grid
from lagsep.progress import track
from lagsep.recording import Recording
from lagsep.recording.columns import Signals

_SEPARATORS = {".csv": ",", ".dat": " "}


def read(path: Path, options: ReadOptions) -> Recording:
    """Parse a table once, into memory or a temporary file."""
    options.refuse(path, "variable")
    with naming(path):
        try:
            dialect, lines = find_dialect(path, options)
            if options.transpose:
                return _read_transposed(path, dialect, options)[0].recording
            return _read(path, dialect, lines, options)[0].recording
        except UnicodeError as error:
            raise LagsepError(
                f"This is not text in one encoding ({error}). "
                "Give the encoding, or save it as UTF-8."
            ) from error


def write(path: Path, recording: Recording) -> None:
    """Write a header and rows: with commas for .csv, spaces for .dat, and otherwise tabs."""
    dialect = Dialect(separator=_SEPARATORS.get(suffix_of(path), "\t"))
    header, blocks = output_columns(recording)
    with _create(path) as file:
        file.write(f"{dialect.join(map(guard, header))}\n".encode())
        for block in blocks:
            print_rows(file, block, dialect.separator)


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Copy a table with new values in the recording's channels, and all other text as it is."""
    dialect, head = find_dialect(original, options)
    with io.TextIOWrapper(_create(path), dialect.encoding, newline=dialect.newline) as file:
        if options.transpose:
            file.writelines(_rewrite_transposed(recording, original, dialect, options))
            return
        found, layout = _read(original, dialect, head, options)
        replacer = Replacer(recording, columns_to_replace(found, recording), dialect, layout)
        with open_text(original, dialect.encoding) as source:
            for line, text in enumerate(islice(source, layout.start)):
                file.write(guard_names(text, dialect) if line == layout.header else text)
        pieces = track(chunks(original, dialect, layout.start), "Writing", None)
        file.writelines(map(replacer, pieces))


def _read(
    path: Path, dialect: Dialect, lines: list[str], options: ReadOptions
) -> tuple[Signals, Layout]:
    rows = []
    try:
        for line, cells in dialect.rows(lines):
            rows.append(Row(line, [cell.strip() for cell in cells]))
    except LagsepError:
        # The first lines may end inside a quoted cell. A real fault is met again in parsing.
        if len(rows) < len(lines) // 2:
            raise
    table = Table(find_layout(rows, dialect.separator, options.decimal), options)
    notes = parse(path, dialect, table)
    recording, columns, kept = table.finish()
    return Signals(replace(recording, notes=recording.notes + notes), columns, kept), table.layout


def _read_transposed(
    path: Path, dialect: Dialect, options: ReadOptions
) -> tuple[Signals, Layout, list[Row]]:
    """Read a table with a row per channel. Also return its layout and those rows."""
    with open_text(path, dialect.encoding) as file:
        rows = list(data_rows(file.read(), dialect))
    width = max((len(row.cells) for row in rows), default=0)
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
    found, layout, rows = _read_transposed(original, dialect, options)
    with open_text(original, dialect.encoding) as file:
        lines = file.readlines()
    columns, start = columns_to_replace(found, recording), layout.start
    for column, values in zip(columns, recording.load().T.tolist(), strict=True):
        line, cells = rows[column]
        names = [guard(unguard(cell)) for cell in cells[:start]]
        numbers = [repr(value).replace(".", layout.decimal) for value in values]
        lines[line] = dialect.join(names + numbers + cells[start + len(values) :]) + "\n"
    return lines


def _create(path: Path) -> IO[bytes]:
    if path.suffix.lower() == ".gz":
        # Higher levels take many times as long, and gain little on digits.
        return cast(IO[bytes], gzip.GzipFile(path, "wb", compresslevel=1, mtime=0))
    return path.open("wb")
