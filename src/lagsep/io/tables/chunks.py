"""Parsing the body of a text table, one chunk of lines at a time."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from lagsep.errors import LagsepError, counted
from lagsep.io.tables.dialect import Dialect, open_bytes, open_text
from lagsep.io.tables.layout import Layout
from lagsep.io.tables.rows import Row
from lagsep.io.tables.table import Table, refuse_summary
from lagsep.progress import track

if TYPE_CHECKING:
    import polars as pl

CHUNK_BYTES = 4 << 20

#: Below this size NumPy has parsed a plain table before polars is imported.
SMALL_BYTES = 1 << 19

_TAIL_BYTES = 1 << 15
_MOST_LINES_IN_A_CELL = 100


def parse(path: Path, dialect: Dialect, table: Table) -> list[str]:
    """Add all of a file's rows to a table, and return notes."""
    layout = table.layout

    def first_line(index: int) -> int:
        # Lines are counted only when a message needs one.
        before = islice(chunks(path, dialect, layout.start), index)
        return layout.start + sum(chunk.count(b"\n") for chunk in before)

    last, tail, ended, empty_rows = 0, b"", 0, 0
    filler = (dialect.separator * (len(layout.kinds) - 1) or '""').encode() + b"\n"
    for index, chunk in enumerate(track(chunks(path, dialect, layout.start), "Parsing", None)):
        # Rows of empty cells are gaps only if data follow them.
        end, trailing = _end_of_data(chunk, dialect)
        if end:
            if empty_rows:
                table.add(_split(filler * empty_rows, dialect, layout, int), int)
            _add(chunk[:end], dialect, table, partial(first_line, index))
            tail = (tail + chunk[max(end - _TAIL_BYTES, 0) : end])[-_TAIL_BYTES:]
            last, ended, empty_rows = index, end, 0
        empty_rows += trailing

    def last_line() -> int:
        chunk = next(islice(chunks(path, dialect, layout.start), last, None))
        return first_line(last) + chunk.count(b"\n", 0, ended - 1)

    lines = tail.decode(errors="replace").replace('"', "").splitlines()
    rows = [line.split(dialect.separator.strip(" ") or None) for line in lines if line.strip()]
    refuse_summary(rows[-1], rows[-2] if rows[1:] else [], last_line)
    if tail.endswith((b"\n", b"\r")) or layout.kinds[len(rows[-1]) - 1 :][:1] != ["number"]:
        return []
    _refuse_cut([row[-1].strip() for row in rows[-100:]], last_line)
    return ["The last line has no line end. If the file was cut off, its last value may be short."]


def chunks(path: Path, dialect: Dialect, start: int) -> Iterator[bytes]:
    """Yield a file from a line on, as UTF-8 in pieces that end between two rows."""
    with open_text(path, dialect.encoding) as text, open_bytes(path) as raw:
        above = "".join(islice(text, start))
        as_is = codecs.lookup(dialect.encoding).name.startswith("utf-8") and dialect.newline != "\r"
        if as_is:
            raw.seek(3 * (raw.read(3) == codecs.BOM_UTF8))
            # Where lines end in several ways, only the decoder counts them right.
            as_is = b"".join(islice(raw, start)).replace(b"\r\n", b"\n") == above.encode()
        lines = raw if as_is else (line.encode() for line in text)
        while (
            chunk := _lines(raw) if as_is else (text.read(CHUNK_BYTES) + text.readline()).encode()
        ):
            if b'"' in chunk and _count(chunk, '"') % 2:
                for line in islice(lines, _MOST_LINES_IN_A_CELL):
                    chunk += line
                    if line.count(b'"') % 2:
                        break
            yield chunk


def _lines(file: IO[bytes]) -> bytes:
    """Read a chunk's worth of whole lines."""
    if not isinstance(file, io.BufferedReader):
        return file.read(CHUNK_BYTES) + file.readline()
    # Looking ahead for the end saves a copy, which costs a quarter as much as the parsing.
    start = file.tell()
    file.seek(start + CHUNK_BYTES)
    size = CHUNK_BYTES + len(file.readline())
    file.seek(start)
    return file.read(size)


def data_rows(text: str, dialect: Dialect, first: int = 0) -> Iterator[Row]:
    """Split some lines of the body into rows, without the comments."""
    rows = dialect.rows(io.StringIO(text, newline=None), first)
    return (row for row in rows if not row.commented)


def _count(chunk: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(character)))


def _end_of_data(chunk: bytes, dialect: Dialect) -> tuple[int, int]:
    """Find the end of the last line that has something in it, and count the empty rows after it."""
    end, empty_rows, separator = len(chunk), 0, dialect.separator.strip(" ").encode()
    while end:
        start = chunk.rfind(b"\n", 0, end - 1) + 1
        if (line := chunk[start:end]).strip(b' \r\n"\x1a' + separator):
            break
        end, empty_rows = start, empty_rows + bool(line.strip(b" \r\n\x1a"))
    return end, empty_rows


def _add(chunk: bytes, dialect: Dialect, table: Table, first_line: Callable[[], int]) -> None:
    """Parse a chunk by the quickest route that is sure to be right."""
    layout = table.layout
    if len(chunk) < SMALL_BYTES and set(layout.kinds) == {"number"} and layout.decimal == ".":
        try:
            delimiter = dialect.separator.strip(" ") or None
            rows = np.loadtxt(io.BytesIO(chunk), delimiter=delimiter, comments=None, ndmin=2)
        except ValueError:
            pass
        else:
            if rows.shape[1] == len(layout.kinds):
                return table.add_numbers(rows)

    def line_of(row: int) -> int:
        return next(islice(data_rows(chunk.decode(), dialect, first_line()), row, None)).line

    tidy = _squeeze(chunk) if dialect.separator == " " else chunk
    # Polars would take the point of "1.234" for a decimal mark too.
    typed = layout.decimal == "." or b"." not in chunk
    for floats in (table.certain, []) if typed else ([],):
        if (frame := regular_rows(tidy, dialect, layout, floats)) is not None:
            return table.add(frame, line_of)
    return table.add(_split(chunk, dialect, layout, first_line), line_of)


def _squeeze(chunk: bytes) -> bytes:
    """Leave one space between the cells of aligned columns, and none around them."""
    codes = np.frombuffer(chunk.replace(b"\t", b" ").replace(b"\r\n", b"\n"), np.uint8)
    space = codes == ord(" ")
    extra = space.copy()
    extra[1:] &= space[:-1] | (codes[:-1] == ord("\n"))
    return codes[~extra].tobytes().replace(b" \n", b"\n")


def regular_rows(
    chunk: bytes, dialect: Dialect, layout: Layout, floats: list[int]
) -> "pl.DataFrame | None":
    """Parse with polars, some columns as floats. Return None unless each line is one whole row."""
    import polars as pl

    separator, width = dialect.separator, len(layout.kinds)
    typed, quoted = set(floats), b'"' in chunk
    if quoted and _count(chunk, '"') % 2:
        # Polars panics at a quote that is never closed.
        return None
    try:
        frame = pl.read_csv(
            chunk,
            has_header=False,
            separator=separator,
            schema={str(at): pl.Float64 if at in typed else pl.String for at in range(width)},
            decimal_comma=layout.decimal == "," != separator,
            # Looking for R's gaps in every cell costs a sixth of the time.
            null_values="NA" if typed and b"N" in chunk else None,
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    texts = [frame.to_series(at) for at in range(width) if at not in typed]
    if 0 not in typed and texts[0].str.contains(r"^\s*(#|%|//|```)").any():
        return None
    if quoted:
        if len(frame) != _count(chunk, "\n") + (not chunk.endswith(b"\n")):
            return None
        if any(cells.str.contains('"', literal=True).any() for cells in texts):
            return None
    # Polars fills a short row with nulls, so only counting tells it from one with empty cells.
    if frame.to_series(width - 1).null_count():
        inside = sum(cells.str.count_matches(separator, literal=True).sum() for cells in texts)
        if width == 1 or _count(chunk, separator) != len(frame) * (width - 1) + inside:
            return None
    return frame


def _split(
    chunk: bytes, dialect: Dialect, layout: Layout, first_line: Callable[[], int]
) -> "pl.DataFrame":
    """Parse line by line, skipping blank lines and comments, and naming a row that does not fit."""
    import polars as pl

    text, width = chunk.decode(), len(layout.kinds)
    # Some loggers write a last column of markers only where there is one.
    needed = max(at for at, kind in enumerate(layout.kinds) if kind == "number") + 1
    try:
        rows = list(data_rows(text, dialect))
    except LagsepError:
        rows = list(data_rows(text, dialect, first_line()))
    for line, cells in rows:
        if len(cells) < needed or "".join(cells[width:]).strip():
            cause = (
                "Correct the line"
                if line < rows[-1].line or len(cells) > width
                else "The file may be cut off; delete the line"
            )
            raise LagsepError(
                f"Line {first_line() + line + 1} has {counted(len(cells), 'cell')} where the "
                f"others have {width}, starting with {cells[0][:40]!r}. {cause}."
            )
        cells[width:] = []
        cells += [""] * (width - len(cells))
    columns = zip(*(row.cells for row in rows), strict=True) if rows else [()] * width
    return pl.DataFrame([pl.Series(str(at), cells, pl.String) for at, cells in enumerate(columns)])


def _refuse_cut(cells: list[str], line: Callable[[], int]) -> None:
    """Refuse a last value without a line end that is plainly shorter than those above it."""
    *above, last = (len(re.sub(r"^[^.,]*", "", cell)) for cell in cells)
    above = [digits for digits in above if digits] or above
    if len(above) >= 10 and last < min(above) - (0 if min(above) == max(above) else 3):
        raise LagsepError(
            f"Line {line() + 1} stops at {cells[-1]!r}, so the file seems cut off. Delete the "
            "line, or end it with a line break if it is whole."
        )
