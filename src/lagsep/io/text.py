"""Delimited text: CSV, TSV and aligned columns, compressed or not."""

import gzip
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from lagsep.arrays import Floats
from lagsep.errors import LagsepError
from lagsep.io.cells import COMMENT, guard, unguard
from lagsep.io.chunks import chunks, data_rows, parse
from lagsep.io.dialect import Dialect, find_dialect, open_text
from lagsep.io.layout import Layout, Row, find_layout
from lagsep.io.options import ReadOptions
from lagsep.io.table import Table, columns_to_replace, naming, output_columns, read_grid
from lagsep.series import Recording
from lagsep.series.columns import Sorted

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
                f"This is not text in one encoding ({error}). Give the encoding, or save it as UTF-8."
            ) from error


def write(path: Path, recording: Recording) -> None:
    """Write a header and rows: with commas for .csv, spaces for .dat, and otherwise tabs."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    dialect = Dialect(separator=_SEPARATORS.get(suffix, "\t"))
    header, blocks = output_columns(recording)
    with _create(path) as file:
        file.write(f"{dialect.join(map(guard, header))}\n".encode())
        for block in blocks:
            file.write(_format(block, dialect.separator, "."))


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Copy a table with new values in the recording's channels, and all other text as it is."""
    dialect, head = find_dialect(original, options)
    with io.TextIOWrapper(_create(path), dialect.encoding, newline=dialect.newline) as file:
        if options.transpose:
            file.writelines(_rewrite_transposed(recording, original, dialect, options))
            return
        found, layout = _read(original, dialect, head, options)
        columns = columns_to_replace(found, recording)
        with open_text(original, dialect.encoding) as source:
            for line, text in enumerate(islice(source, layout.start)):
                file.write(_guard_names(text, dialect) if line == layout.header else text)
        done = 0
        for chunk in chunks(original, dialect, layout.start):
            lines, places = _row_lines(chunk.decode(), dialect)
            # Rows of empty cells may follow the last sample.
            places = places[: recording.n_samples - done]
            if places:
                block = np.asarray(recording.read(done, done + len(places)), np.float64)
                _replace_cells(lines, places, columns, block, dialect, layout.decimal)
            file.write("\n".join(lines))
            done += len(places)


def _read(
    path: Path, dialect: Dialect, lines: list[str], options: ReadOptions
) -> tuple[Sorted, Layout]:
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
    recording, columns = table.finish()
    return Sorted(replace(recording, notes=recording.notes + notes), columns), table.layout


def _read_transposed(
    path: Path, dialect: Dialect, options: ReadOptions
) -> tuple[Sorted, int, list[Row]]:
    """Read a table with a row per channel. Also return the first column of data, and the rows."""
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
    grid: list[Any] = list(zip(*(row.cells for row in rows), strict=True))
    return *read_grid(grid, dialect.separator, options), rows


def _rewrite_transposed(
    recording: Recording, original: Path, dialect: Dialect, options: ReadOptions
) -> list[str]:
    found, start, rows = _read_transposed(original, dialect, options)
    with open_text(original, dialect.encoding) as file:
        lines = file.readlines()
    for column, values in zip(
        columns_to_replace(found, recording), recording.load().T, strict=True
    ):
        line, cells = rows[column]
        decimal = options.decimal or (
            ","
            if all("." not in c for c in cells[start:]) and any("," in c for c in cells[start:])
            else "."
        )
        cells[:start] = (guard(unguard(cell)) for cell in cells[:start])
        cells[start : start + len(values)] = (
            repr(v).replace(".", decimal) for v in values.tolist()
        )
        lines[line] = dialect.join(cells) + "\n"
    return lines


def _create(path: Path) -> IO[bytes]:
    if path.suffix.lower() == ".gz":
        # Higher levels take many times as long, and gain little on digits.
        return cast(IO[bytes], gzip.GzipFile(path, "wb", compresslevel=1, mtime=0))
    return path.open("wb")


def _format(block: Floats, separator: str, decimal: str) -> bytes:
    """Print rows with the fewest digits that read back exactly."""
    import polars as pl

    text = io.BytesIO()
    pl.DataFrame(block, orient="row").write_csv(
        text, include_header=False, separator=separator, decimal_comma=decimal == ","
    )
    return text.getvalue()


def _cells(line: str, separator: str) -> list[str]:
    """Split a row so that joining the cells gives it back, quotes and all."""
    if separator == " ":
        return re.findall(r'"(?:[^"]|"")*"|\S+', line) if '"' in line else line.split()
    if '"' not in line:
        return line.split(separator)
    mark = re.escape(separator)
    return re.findall(rf'{mark}((?: *"(?:[^"]|"")*")?[^{mark}]*)', separator + line)


def _guard_names(header: str, dialect: Dialect) -> str:
    cells = _cells(header, dialect.separator)
    guarded = [re.sub(r"""^( *"?)(?=[=+\-@\t\r].)""", r"\1'", cell) for cell in cells]
    return header if guarded == cells else dialect.separator.join(guarded).rstrip("\n") + "\n"


def _row_lines(text: str, dialect: Dialect) -> tuple[list[str], list[int]]:
    """Split a chunk into lines, of which a row is always one, and say which lines are rows."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if '"' not in text:
        skipped = (dialect.is_blank(line) or COMMENT.match(line) for line in lines)
        return lines, [at for at, skip in enumerate(skipped) if not skip]
    rows = list(dialect.rows(line + "\n" for line in lines))
    edges = [0, *(row.line for row in rows), len(lines)]
    merged, places = lines[: edges[1]], []
    for row, stop in zip(rows, edges[2:], strict=True):
        end = row.line + 1 + sum(cell.count("\n") for cell in row.cells)
        places += [] if COMMENT.match(row.cells[0]) else [len(merged)]
        merged += ["\n".join(lines[row.line : end]), *lines[end:stop]]
    return merged, places


def _replace_cells(
    lines: list[str],
    places: list[int],
    columns: list[int],
    block: Floats,
    dialect: Dialect,
    decimal: str,
) -> None:
    """Put a block's values into some columns of some lines, a run of neighbouring columns at a time."""
    separator, order = dialect.separator, np.argsort(columns).tolist()
    runs = []
    for _, group in groupby(enumerate(order), lambda pair: columns[pair[1]] - pair[0]):
        run = [channel for _, channel in group]
        texts = _format(block[:, run], separator, decimal).decode().split("\n")
        runs.insert(0, (slice(columns[run[0]], columns[run[-1]] + 1), texts))
    for row, place in enumerate(places):
        cells = _cells(lines[place], separator)
        for span, texts in runs:
            cells[span] = [texts[row]]
        lines[place] = separator.join(cells)
