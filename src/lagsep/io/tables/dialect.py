"""How a text table is written: its encoding, its separator, and its first lines as rows."""

import csv
import gzip
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, cast

import chardet

from lagsep.errors import LagsepError
from lagsep.io.cells import NUMBER, with_points
from lagsep.io.options import ReadOptions

#: The start of a line that is no row, unless it is the start of a cell such as "#N/A" or "#1".
COMMENT = r"^\s*(#|%|//|```)"
NO_COMMENT = r"^\s*(#(N/A|[A-Z/0]+[!?]|[\d,;])|%[,;])"

#: A table has too few letters to tell one 8-bit code page from another.
_ENCODINGS = [
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "latin1",
]

#: The first lines end after so many rows of numbers, or so many characters outside comments.
_HEAD_ROWS = 150
_HEAD_SIZE = 1 << 16
_MOST_LINES_IN_A_CELL = 100

_is_number = re.compile(NUMBER).fullmatch
_is_comment = re.compile(f"(?!{NO_COMMENT}){COMMENT}").match
_KEY_OR_UNIT = re.compile(r"^[A-Za-z]\w*[:=]| ?[A-Za-zµ°%]+$")
_STARTS_WITH_NUMBER = re.compile(r'[\s"+-]*\d')


class Row(NamedTuple):
    """A row that is not blank, with the position of its line counted from 0."""

    line: int
    cells: list[str]

    @property
    def commented(self) -> bool:
        """Whether the row starts as a comment does."""
        return _is_comment(self.cells[0]) is not None


@dataclass(frozen=True)
class Dialect:
    """How a text file is written. The separator " " stands for any run of spaces and tabs."""

    encoding: str | None = "utf-8"
    separator: str = ","
    newline: str = "\n"

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        """Split a few lines into rows of stripped cells, and skip the blank ones."""
        reader = csv.reader(
            map(self._tidy, lines), delimiter=self.separator, skipinitialspace=True, strict=True
        )
        line = 0
        try:
            for cells in reader:
                if cells:
                    yield Row(line, [cell.strip() for cell in cells])
                line = reader.line_num
        except csv.Error:
            raise misplaced_quote(line) from None

    def _tidy(self, line: str) -> str:
        if _is_comment(line) and (line.count('"') % 2 or '":' in line):
            # A stray quote in a comment, or JSON, must not swallow the lines after it.
            line = line.replace('"', "")
        if self.separator == " ":
            return line.replace("\t", " ").strip() + "\n"
        return line if line.strip(" \n") else "\n"

    def join(self, cells: Iterable[str]) -> str:
        """Return cells as one line, without its end."""
        line = io.StringIO()
        csv.writer(line, delimiter=self.separator).writerow(cells)
        return line.getvalue().removesuffix("\r\n")


def misplaced_quote(line: int) -> LagsepError:
    """Return the error for a quote that opens no cell or is never closed."""
    return LagsepError(
        f"Line {line + 1} has a quote that is out of place. Delete it, or double it and put the "
        "cell in quotes."
    )


def open_text(path: Path, encoding: str | None) -> io.TextIOWrapper:
    """Open a file as text in which every line ends in LF."""
    return io.TextIOWrapper(_open_bytes(path), encoding)


def rest_of_row(text: IO[str], n_quotes: int) -> list[str]:
    """Read on, after so many quotes, to the end of a cell that holds line breaks."""
    lines: list[str] = []
    while n_quotes % 2 and len(lines) < _MOST_LINES_IN_A_CELL:
        lines.append(text.readline())
        n_quotes += lines[-1].count('"')
    return lines


def find_dialect(path: Path, options: ReadOptions) -> tuple[Dialect, list[Row]]:
    """Return a file's dialect and its first rows."""
    with _open_bytes(path) as file:
        head = file.read(_HEAD_SIZE)
    encoding = options.encoding or chardet.detect(head, include_encodings=_ENCODINGS)["encoding"]
    with open_text(path, encoding) as text:
        lines = _first_lines(text)
        # Line ends of several kinds are reported as a tuple.
        newline = text.newlines if isinstance(text.newlines, str) else "\n"
    if lines and (stated := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        separator = stated[1]
        lines[0] = "\n"
    else:
        separator = _separator(lines, options.decimal)
    dialect = Dialect(encoding, separator, newline)
    return dialect, list(dialect.rows(lines))


def _open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def _first_lines(text: IO[str]) -> list[str]:
    """Read enough lines to be well past any titles and comments, and at least twenty."""
    lines = []
    size = 0
    n_rows = 0
    for line in iter(text.readline, ""):
        lines.append(line)
        if not _is_comment(line):
            size += len(line)
        if _STARTS_WITH_NUMBER.match(line):
            n_rows += 1
        if n_rows >= _HEAD_ROWS or (size > _HEAD_SIZE and len(lines) >= 20):
            break
    return lines + rest_of_row(text, "".join(lines).count('"'))


def _separator(lines: list[str], decimal: str | None) -> str:
    """Choose, among the separators that most rows have, the one that leaves most numbers whole."""
    # A quoted cell stands for one digit, whatever it holds.
    text = re.sub('"[^"\n]*"', "0", "".join(line for line in lines if not _is_comment(line)))
    rows = [line for line in text.splitlines() if re.search(r"\d", line)]
    # Titles come before the middle. The start of a row shows as much as all of it.
    rows = [row[:200] for row in rows[len(rows) // 2 :][-10:]]
    marks = [mark for mark in "\t;|," if 2 * sum(mark in row for row in rows) > len(rows)]
    if decimal == "," and '"' not in lines[-1]:
        marks = [mark for mark in marks if mark != ","]
    if set(marks) <= {","}:
        # The commas may be those of "1,5  2,5".
        marks.append(" ")
    if len(marks) == 1:
        return marks[0]

    def digits_in_numbers(mark: str) -> int:
        cells = (cell.strip() for row in rows for cell in row.split(mark))
        return sum(len(re.sub(r"\D", "", cell)) for cell in cells if _is_one_number(cell))

    return max(marks, key=digits_in_numbers)


def _is_one_number(cell: str) -> bool:
    cell = _KEY_OR_UNIT.sub("", cell)
    spellings = (cell, with_points(cell, ","))
    return not cell.endswith(",") and any(map(_is_number, spellings))
