"""The body of a text table, which polars cuts into cells one chunk of lines at a time."""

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

from lagsep.errors import LagsepError, counted
from lagsep.io.cells import with_points
from lagsep.io.tables.dialect import COMMENT, NO_COMMENT, Dialect, misplaced_quote, rest_of_row
from lagsep.io.tables.outline import Outline
from lagsep.io.tables.values import Values, refuse_summary
from lagsep.progress import track

CHUNK_SIZE = 4 << 20
#: Text is read in pieces that stay in the processor's cache, which is four times as fast.
_PIECE_SIZE = 1 << 17
#: So many of the last rows show how many digits a number should have.
_TAIL_ROWS = 100

_QUOTED = r'"(?:[^"]|"")*"'


@dataclass(frozen=True)
class Chunk:
    """Some lines of a table with `width` columns, as UTF-8, and the position of the first."""

    content: bytes
    first_line: int
    separator: str
    width: int

    @cached_property
    def quoted(self) -> bool:
        """Whether there is a quote among them."""
        return b'"' in self.content

    @cached_property
    def n_line_ends(self) -> int:
        """How many lines are ended."""
        return _count(self.content, "\n")

    @cached_property
    def regular(self) -> bool:
        """Whether all are full rows, and the last has a value. That spares a look at `lines`."""
        content = self.content
        if self.width == 1 or self.separator == " " or any(mark in content for mark in b'"#%`'):
            return False
        if b"/" in content and b"//" in content:  # One byte is much quicker to find than two.
            return False
        last_line = content[content.rfind(b"\n", 0, -1) + 1 :]
        is_full = _count(content, self.separator) == self.n_line_ends * (self.width - 1)
        return is_full and last_line.endswith(b"\n") and re.search(rb"\d", last_line) is not None

    @cached_property
    def lines(self) -> pl.DataFrame:
        """Each one's position as "line", its "text", and whether it "is_row".

        The others are blank or comments. A row whose quoted cells hold line breaks is one line.
        """
        # DOS ends a file with Ctrl-Z.
        blank = r"^[ \x1a]*$" if self.separator == "\t" else r"^[\s\x1a]*$"
        matches = pl.col("text").str.contains
        is_row = ~matches(f"{blank}|{COMMENT}") | matches(NO_COMMENT)
        scan = pl.scan_lines(
            self.content, name="text", row_index_name="line", row_index_offset=self.first_line
        )
        lines = scan.with_columns(is_row=is_row).collect()
        return _joined_within_quotes(lines, self.separator) if self.quoted else lines

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The lines that are rows, and whether each is "filled" with anything."""
        filled = pl.col("text").str.contains(rf'[^\s"{re.escape(self.separator)}]')
        return self.lines.filter("is_row").with_columns(filled=filled)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self.n_line_ends if self.regular else len(self.rows)

    @cached_property
    def end(self) -> int:
        """The number of rows up to the last that is filled."""
        if self.regular:
            return self.n_rows
        return int(np.flatnonzero(self.rows["filled"]).max(initial=-1)) + 1

    def line_of(self, row: int) -> int:
        """Return the position of a row in the file."""
        return self.rows["line"][row]


def chunks(text: IO[str], separator: str, outline: Outline, size: int) -> Iterator[Chunk]:
    """Yield the rest of a file from the start of its data, about `size` characters at a time."""
    first_line = outline.start
    while content := _whole_rows(text, size):
        chunk = Chunk(content, first_line, separator, len(outline.kinds))
        yield chunk
        first_line += chunk.n_line_ends


def split_cells(rows: pl.Series, separator: str, quoted: bool = True) -> pl.Series:
    """Cut rows into lists of texts that give the rows back when joined, quotes and all."""
    if separator == " ":
        return rows.str.extract_all(rf"{_QUOTED}|\S+")
    if not quoted:
        return rows.str.split(separator)
    mark = re.escape(separator)
    cells = (separator + rows).str.extract_all(f'{mark}(?:{_QUOTED}|[^"{mark}])*')
    return cells.list.eval(pl.element().str.slice(1))


def read_cells(content: bytes, separator: str, width: int) -> pl.DataFrame:
    """Cut rows into so many columns of texts. A cell that is empty or missing is null."""
    return pl.read_csv(
        content,
        has_header=False,
        separator=separator,
        schema=dict.fromkeys(map(str, range(width)), pl.String),
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
    )


def joined(lines: pl.Series) -> bytes:
    """Return lines as UTF-8, each with its end."""
    content = io.BytesIO()
    lines.to_frame().write_csv(content, include_header=False, quote_style="never")
    return content.getvalue()


def parse(text: IO[str], dialect: Dialect, values: Values) -> tuple[int, list[str]]:
    """Add all of a file's rows to `values`. Return how many are samples, and notes."""
    outline = values.outline
    for _ in islice(text, outline.start):
        pass
    widths = _Widths(max(values.numeric, default=0))
    latest: deque[Chunk] = deque(maxlen=2)
    n_samples = 0
    for chunk in track(chunks(text, dialect.separator, outline, CHUNK_SIZE), "Parsing", None):
        if chunk.end:
            # Rows of empty cells are gaps only if data follow them.
            n_samples = len(values) + chunk.end
            latest.append(chunk)
        elif not chunk.n_rows:
            continue
        cells = _cells(chunk, outline.decimal)
        widths.check(chunk, cells)
        values.add(cells, chunk.line_of)
    return n_samples, widths.notes() + _check_end(latest, dialect, values)


def _count(content: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(character)))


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


def _cells(chunk: Chunk, decimal: str) -> pl.DataFrame:
    """Cut rows into texts for `Values.add`, with one more column for the rows that are too long."""
    content = chunk.content if chunk.regular else _tidied(chunk)
    separator = with_points(chunk.separator, decimal)
    cells = read_cells(with_points(content, decimal), separator, chunk.width + 1)
    if chunk.separator != " " and b" " in content:
        return cells.select(pl.all().str.strip_chars())
    return cells


def _tidied(chunk: Chunk) -> bytes:
    """Return the rows alone, without the spaces that polars would stumble over."""
    rows = chunk.rows["text"]
    if chunk.separator == " ":
        return _single_spaced(joined(rows))
    if chunk.quoted:
        # Polars knows a quote only right beside a separator.
        mark = re.escape(chunk.separator)
        rows = rows.str.replace_all(f'(^|{mark}) +"', '${1}"')
        rows = rows.str.replace_all(f'" +({mark}|$)', '"${1}')
    return joined(rows)


def _single_spaced(content: bytes) -> bytes:
    """Leave one space after each cell of aligned columns, and none before the first."""
    codes = np.frombuffer(content.replace(b"\t", b" "), np.uint8)
    space = codes == ord(" ")
    extra = space.copy()
    extra[1:] &= space[:-1] | (codes[:-1] == ord("\n"))
    return codes.compress(~extra).tobytes()


class _Widths:
    """Refuses rows with too few cells or too many.

    A row may end after its last number, and have words past its last column. Numbers there must go
    on to the end of the file, as when a logger adds a column for markers.
    """

    def __init__(self, last_number: int) -> None:
        self._last_number = last_number
        self._n_long = 0

    def check(self, chunk: Chunk, cells: pl.DataFrame) -> None:
        """Take the next chunk and its cells."""
        spare = cells.to_series(-1)
        if chunk.regular and spare.null_count() == len(spare) and not self._n_long:
            return
        rows = chunk.rows
        # To polars, a cell that is missing is an empty one.
        suspects = rows.filter(rows["filled"] & cells.to_series(self._last_number).is_null())
        n_cells = split_cells(suspects["text"], chunk.separator, chunk.quoted).list.len()
        if len(short := suspects.filter(n_cells <= self._last_number)):
            remedy = "Correct the line, or delete it if the file was cut off there"
            raise _wrong_width(chunk, short, remedy)
        is_long = spare.str.contains(r"^[+\-−]?\.?\d").fill_null(False)
        if is_long.any() and not self._n_long:
            long = rows.filter(is_long)
            self._first_line = long["line"][0]
            self._fault = _wrong_width(chunk, long, "Correct the line")
            self._note = (
                f"Left out column {chunk.width + 1}, which has no name and starts at line "
                f"{self._first_line + 1}."
            )
        self._n_long += int(is_long.sum())
        if self._n_long and (rows["filled"] & ~is_long & (rows["line"] > self._first_line)).any():
            raise self._fault

    def notes(self) -> list[str]:
        """Say what was left out, once all rows are in."""
        if self._n_long == 1:
            raise self._fault
        return [self._note] if self._n_long else []


def _wrong_width(chunk: Chunk, rows: pl.DataFrame, remedy: str) -> LagsepError:
    cells = split_cells(rows["text"][:1], chunk.separator)[0]
    return LagsepError(
        f"Line {rows['line'][0] + 1} has {counted(len(cells), 'cell')} where the others have "
        f"{chunk.width}, starting with {cells[0][:40]!r}. {remedy}."
    )


def _check_end(latest: Sequence[Chunk], dialect: Dialect, values: Values) -> list[str]:
    """Refuse a last row that is a total, or whose last number has plainly been cut short."""
    chunk = latest[-1]
    line = chunk.line_of(chunk.end - 1)
    ended = chunk.content.endswith(b"\n") or line != chunk.lines["line"][-1]
    tail = chunk.rows["text"].head(chunk.end)
    if len(tail) < _TAIL_ROWS and len(latest) > 1:
        tail = pl.concat([latest[0].rows["text"], tail])
    rows = [row.cells for row in dialect.rows(tail.tail(2 if ended else _TAIL_ROWS))]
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
