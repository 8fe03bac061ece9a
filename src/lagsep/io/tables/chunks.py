"""The lines of a text table, a few megabytes at a time, and their cells, which polars cuts."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO

import numpy as np
import polars as pl

from lagsep.arrays import Integers
from lagsep.io.cells import with_points
from lagsep.io.tables.dialect import COMMENT, NO_COMMENT, misplaced_quote, rest_of_row
from lagsep.io.tables.outline import Outline

#: Text is read in pieces that stay in the processor's cache, which is four times as fast.
_PIECE_SIZE = 1 << 17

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
    def line_ends(self) -> Integers:
        """The position of each line's end."""
        return np.flatnonzero(np.frombuffer(self.content, np.uint8) == ord("\n"))

    @cached_property
    def regular(self) -> bool:
        """Whether all are full rows, and the last has a value. That spares a look at `lines`."""
        content = self.content
        if self.width == 1 or self.separator == " " or any(mark in content for mark in b'"#%`'):
            return False
        if b"/" in content and b"//" in content:  # One byte is much quicker to find than two.
            return False
        last_line = content[content.rfind(b"\n", 0, -1) + 1 :]
        if not (last_line.endswith(b"\n") and re.search(rb"\d", last_line)):
            return False
        is_separator = np.frombuffer(content, np.uint8) == ord(self.separator)
        starts = np.concatenate([[0], self.line_ends[:-1] + 1])
        n_separators = np.add.reduceat(is_separator.view(np.uint8), starts, dtype=np.uint16)
        return bool((n_separators == self.width - 1).all())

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
        return len(self.line_ends) if self.regular else len(self.rows)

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
        first_line += len(chunk.line_ends)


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


def cells_of(chunk: Chunk, decimal: str) -> pl.DataFrame:
    """Cut rows into texts for `Values.add`, with one more column for the rows that are too long."""
    content = chunk.content if chunk.regular else _tidied(chunk)
    separator = with_points(chunk.separator, decimal)
    cells = read_cells(with_points(content, decimal), separator, chunk.width + 1)
    if chunk.separator != " " and b" " in content:
        return cells.select(pl.all().str.strip_chars())
    return cells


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
