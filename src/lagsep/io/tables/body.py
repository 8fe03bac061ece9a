"""The body of a text table, which polars parses one chunk of lines at a time."""

import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import IO

import numpy as np
import polars as pl

from lagsep.arrays import Array
from lagsep.errors import LagsepError, counted
from lagsep.io.tables.dialect import COMMENT, NO_COMMENT, Dialect, misplaced_quote, rest_of_row
from lagsep.io.tables.values import Values, refuse_summary
from lagsep.progress import track

CHUNK_SIZE = 4 << 20
#: Text is decoded in pieces that stay in the processor's cache, which is four times as fast.
_PIECE_SIZE = 1 << 17
#: So many of the last rows show how many digits a number should have.
_TAIL_ROWS = 100

_QUOTED = r'"(?:[^"]|"")*"'


@dataclass(frozen=True)
class Chunk:
    """Some of a file's lines, as UTF-8, and the position of the first."""

    content: bytes
    first_line: int
    separator: str

    @cached_property
    def quoted(self) -> bool:
        """Whether there is a quote among them."""
        return b'"' in self.content

    @cached_property
    def lines(self) -> pl.DataFrame:
        """Each one's position as "line", its "text", and whether it "is_row".

        The others are blank or comments. A row whose quoted cells hold line breaks is one line.
        """
        # DOS ends a file with Ctrl-Z.
        blank = r"^[ \x1a]*$" if self.separator == "\t" else r"^[\s\x1a]*$"
        starts = pl.col("text").str.contains
        scan = pl.scan_lines(
            self.content, name="text", row_index_name="line", row_index_offset=self.first_line
        )
        lines = scan.with_columns(
            is_row=~starts(f"{blank}|{COMMENT}") | starts(NO_COMMENT)
        ).collect()
        return _joined_within_quotes(lines, self.separator) if self.quoted else lines

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The lines that are rows."""
        is_row = self.lines["is_row"]
        return self.lines if is_row.all() else self.lines.filter(is_row)


def chunks(text: IO[str], separator: str, first_line: int, size: int) -> Iterator[Chunk]:
    """Yield the rest of a file, after `first_line` lines, about `size` characters at a time."""
    while content := _whole_rows(text, size):
        yield Chunk(content, first_line, separator)
        first_line += int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))


def split_cells(rows: pl.Series, separator: str, quoted: bool) -> pl.Series:
    """Cut rows into lists of texts that give the rows back when joined, quotes and all."""
    if separator == " ":
        return rows.str.extract_all(rf"{_QUOTED}|\S+")
    if not quoted:
        return rows.str.split(separator)
    mark = re.escape(separator)
    cells = (separator + rows).str.extract_all(f'{mark}(?:{_QUOTED}|[^"{mark}])*')
    return cells.list.eval(pl.element().str.slice(1))


def joined(lines: pl.Series) -> bytes:
    """Return lines as UTF-8, each with its end."""
    content = io.BytesIO()
    lines.to_frame().write_csv(content, include_header=False, quote_style="never")
    return content.getvalue()


def parse(text: IO[str], dialect: Dialect, values: Values) -> tuple[int, list[str]]:
    """Add all of a file's rows to `values`. Return how many are samples, and notes."""
    start = values.outline.start
    for _ in islice(text, start):
        pass
    surplus = _Surplus(len(values.outline.kinds), dialect.separator)
    # The last two chunks with data, and where the data end in each.
    latest: deque[tuple[Chunk, int]] = deque(maxlen=2)
    n_rows = 0
    n_samples = 0
    for chunk in track(chunks(text, dialect.separator, start, CHUNK_SIZE), "Parsing", None):
        filled, spare = _add(chunk, values)
        surplus.check(chunk, filled, spare)
        if filled.any():
            # Rows of empty cells are gaps only if data follow them.
            end = int(np.flatnonzero(filled)[-1]) + 1
            n_samples = n_rows + end
            latest.append((chunk, end))
        n_rows += len(filled)
    return n_samples, surplus.notes() + _check_end(latest, dialect, values)


def _whole_rows(text: IO[str], size: int) -> bytes:
    """Read `size` characters, and on to the end of a row."""
    piece_size = min(_PIECE_SIZE, size)
    pieces = [text.read(piece_size).encode() for _ in range(size // piece_size)]
    pieces.append(text.readline().encode())
    n_quotes = sum(piece.count(b'"') for piece in pieces if b'"' in piece)
    pieces += [line.encode() for line in rest_of_row(text, n_quotes)]
    return b"".join(pieces)


def _joined_within_quotes(lines: pl.DataFrame, separator: str) -> pl.DataFrame:
    """Make one line of each row, and refuse quotes that do not enclose a whole cell."""
    n_quotes = lines["text"].str.count_matches('"', literal=True) * lines["is_row"]
    continues = (n_quotes.cum_sum() - n_quotes) % 2 == 1
    if continues.any():
        lines = lines.group_by((~continues).cum_sum().alias("row"), maintain_order=True).agg(
            pl.col("line").first(), pl.col("text").str.join("\n"), pl.col("is_row").first()
        )
    mark = r"\s" if separator == " " else re.escape(separator)
    cell = f'( *{_QUOTED} *|[^"{mark}]*)'
    faulty = lines["is_row"] & ~lines["text"].str.contains(f"^{cell}({mark}{cell})*$")
    if faulty.any():
        raise misplaced_quote(lines["line"].filter(faulty)[0])
    return lines.select("line", "text", "is_row")


def _add(chunk: Chunk, values: Values) -> tuple[Array, pl.Series]:
    """Add a chunk's rows to `values`. Return which hold anything, and their cells past the last."""
    separator = chunk.separator
    width = len(values.outline.kinds)
    decimal = values.outline.decimal
    content = _content(chunk.rows, separator, quoted=True) if chunk.quoted else chunk.content
    cells = _read_csv(content, separator, width + 1, values.numeric, decimal)
    lines = chunk.first_line + np.arange(len(cells))
    # A line that starts with a number is a row, and most chunks have no other.
    if chunk.quoted or 0 not in values.numeric or cells.to_series(0).has_nulls():
        lines = chunk.rows["line"].to_numpy()
        if len(lines) < len(cells):
            # Blanks at the very end of aligned columns give no row of cells.
            cells = cells.filter(chunk.lines["is_row"].head(len(cells)))
    plain = pl.DataFrame([cells.to_series(column) for column in values.numeric])
    numbers = plain.to_numpy(writable=True).reshape(len(cells), len(values.numeric))
    if decimal == "," and b"." in content:
        # Polars has taken the point of 1.234 for a decimal mark too.
        numbers[chunk.rows["text"].str.contains(".", literal=True).to_numpy()] = np.nan
    filled = np.ones(len(cells), bool)
    # Only its text tells whether what is no plain number is a gap, a number like 1'234, or a word.
    if (odd := np.flatnonzero(np.isnan(numbers).any(axis=1))).size:
        odd_rows = chunk.rows[odd]
        texts = _read_csv(_content(odd_rows, separator, chunk.quoted), separator, width, [], ".")
        anything = odd_rows["text"].str.contains(rf'[^\s"{re.escape(separator)}]')
        unfinished = odd_rows.filter(anything & texts.to_series(values.numeric[-1]).is_null())
        _refuse_short(unfinished, chunk.quoted, separator, values.numeric[-1], width)
        values.fill(numbers, odd, texts, lines)
        filled[odd] = anything.to_numpy()
    values.add(numbers, cells, lines)
    return filled, cells.to_series(width)


def _content(rows: pl.DataFrame, separator: str, quoted: bool) -> bytes:
    """Join some rows for the parser."""
    texts = rows["text"]
    if quoted and separator != " ":
        # Polars knows a quote only right beside a separator.
        mark = re.escape(separator)
        texts = texts.str.replace_all(f'(^|{mark}) +"', '${1}"')
        texts = texts.str.replace_all(f'" +({mark}|$)', '"${1}')
    return joined(texts)


def _read_csv(
    content: bytes, separator: str, width: int, floats: list[int], decimal: str
) -> pl.DataFrame:
    """Parse rows, the columns `floats` as plain numbers or else null, and the others as text."""
    if separator == " ":
        content = _single_spaced(content)
    schema: dict[str, type[pl.DataType]] = {str(column): pl.String for column in range(width)}
    schema |= {str(column): pl.Float64 for column in floats}
    return pl.read_csv(
        content,
        has_header=False,
        separator=separator,
        schema=schema,
        decimal_comma=decimal == ",",
        ignore_errors=True,
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
    )


def _single_spaced(content: bytes) -> bytes:
    """Leave one space after each cell of aligned columns, and none before the first."""
    codes = np.frombuffer(content.replace(b"\t", b" "), np.uint8)
    space = codes == ord(" ")
    extra = space.copy()
    extra[1:] &= space[:-1] | (codes[:-1] == ord("\n"))
    return codes.compress(~extra).tobytes()


def _refuse_short(rows: pl.DataFrame, quoted: bool, separator: str, last: int, width: int) -> None:
    """Refuse a row that ends before the `last` number. Markers after that may be left off."""
    short = rows.filter(split_cells(rows["text"], separator, quoted).list.len() <= last)
    if len(short):
        remedy = "Correct the line, or delete it if the file was cut off there"
        raise _wrong_width(short, separator, width, remedy)


def _wrong_width(rows: pl.DataFrame, separator: str, width: int, remedy: str) -> LagsepError:
    cells = split_cells(rows["text"][:1], separator, quoted=True)[0]
    return LagsepError(
        f"Line {rows['line'][0] + 1} has {counted(len(cells), 'cell')} where the others have "
        f"{width}, starting with {cells[0][:40]!r}. {remedy}."
    )


class _Surplus:
    """Tells a column that a logger adds from some line on, as for markers, from a faulty row."""

    def __init__(self, width: int, separator: str) -> None:
        self._width = width
        self._separator = separator
        self._first: pl.DataFrame | None = None
        self._n_rows = 0

    def check(self, chunk: Chunk, filled: Array, spare: pl.Series) -> None:
        """Take the next chunk, which of its rows hold anything, and their cells past the last."""
        if self._first is None and spare.null_count() == len(spare):
            return
        rows = chunk.rows.filter(filled)
        # LabChart puts a comment there.
        longer = spare.filter(filled).str.contains(r"^\s*[^\s#]").fill_null(False)
        if self._first is None and longer.any():
            first = longer.arg_true()[0]
            self._first = rows[first : first + 1]
            longer = longer[first:]
        if self._first is not None:
            self._n_rows += len(longer)
            if not longer.all():
                raise _wrong_width(self._first, self._separator, self._width, "Correct the line")

    def notes(self) -> list[str]:
        """Say what was left out, once all rows are in."""
        if self._first is None:
            return []
        if self._n_rows == 1:
            raise _wrong_width(self._first, self._separator, self._width, "Correct the line")
        line = self._first["line"][0] + 1
        return [f"Left out column {self._width + 1}, which has no name and starts at line {line}."]


def _check_end(latest: Sequence[tuple[Chunk, int]], dialect: Dialect, values: Values) -> list[str]:
    """Refuse a last row that is a total, or whose last number has plainly been cut short."""
    chunk, end = latest[-1]
    line = chunk.rows["line"][end - 1]
    ended = chunk.content.endswith(b"\n") or line != chunk.lines["line"][-1]
    n_wanted = 2 if ended else _TAIL_ROWS
    tail: list[str] = []
    for chunk, end in reversed(latest):
        if len(tail) < n_wanted:
            tail[:0] = chunk.rows["text"].head(end).tail(n_wanted)
    rows = [row.cells for row in dialect.rows(tail)]
    refuse_summary(rows[-1], rows[-2] if len(rows) > 1 else [], line)
    if ended or len(rows[-1]) - 1 not in values.numeric:
        return []
    *above, last = (len(re.sub(r"^[^.,]*", "", row[-1])) for row in rows)
    above = [n_decimals for n_decimals in above if n_decimals] or above
    # Where zeros at the end are left off, three digits fewer than any other is still chance.
    if len(above) >= 10 and last < min(above) - (0 if min(above) == max(above) else 3):
        raise LagsepError(
            f"Line {line + 1} stops at {rows[-1][-1]!r}, so the file seems cut off. Delete the "
            "line, or end it with a line break if it is whole."
        )
    return ["The last line has no line end. If the file was cut off, its last value may be short."]
