"""The encoding and the separator of a text table, and its lines as rows of cells."""

import csv
import gzip
import io
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from charset_normalizer import from_bytes

from lagsep.errors import LagsepError
from lagsep.io.cells import COMMENT, NUMBERS
from lagsep.io.options import ReadOptions
from lagsep.io.tables.rows import Row

_HEAD_BYTES = 1 << 16

# A table has too few letters to tell one 8-bit code page from another.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_STARTS_WITH_NUMBER = re.compile(r'[\s"+-]*\d')
_ONE_CELL = re.compile(f"[^,;|]+|(?!,|.*,$)({NUMBERS['.']}|{NUMBERS[',']})")
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*+"')


@dataclass(frozen=True)
class Dialect:
    """How a text file is written. The separator " " stands for any run of spaces and tabs."""

    encoding: str = "utf-8"
    separator: str = ","
    newline: str = "\n"

    def rows(self, lines: Iterable[str], first: int = 0) -> Iterator[Row]:
        """Split lines into rows, and skip the blank ones. `first` is the first line's position."""
        reader = csv.reader(
            map(self._tidy, lines), delimiter=self.separator, skipinitialspace=True, strict=True
        )
        line = first
        try:
            for cells in reader:
                if cells:
                    yield Row(line, cells)
                line = first + reader.line_num
        except csv.Error as error:
            raise LagsepError(
                f"Line {line + 1} has a quote that is out of place ({error})."
            ) from None

    def is_blank(self, line: str) -> bool:
        """Say whether a line has no cells, not even empty ones. DOS ends a file with Ctrl-Z."""
        return not line.strip(" \n\x1a" if self.separator == "\t" else " \n\x1a\t")

    def _tidy(self, line: str) -> str:
        if self.is_blank(line):
            return "\n"
        if line.count('"') % 2 and COMMENT.match(line):
            # A stray quote in a comment must not swallow the lines after it.
            return line.replace('"', "")
        return line.replace("\t", " ").strip() + "\n" if self.separator == " " else line

    def join(self, cells: Iterable[str]) -> str:
        """Return cells as one line, without its end."""
        line = io.StringIO()
        csv.writer(line, delimiter=self.separator).writerow(cells)
        return line.getvalue()[:-2]


def open_bytes(path: Path) -> IO[bytes]:
    """Open a file for reading, through gzip if it is compressed."""
    with path.open("rb") as file:
        compressed = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if compressed else path.open("rb")


def open_text(path: Path, encoding: str) -> IO[str]:
    """Open a file as text in which every line ends in LF."""
    return io.TextIOWrapper(open_bytes(path), encoding)


def find_dialect(path: Path, options: ReadOptions) -> tuple[Dialect, list[str]]:
    """Return a file's dialect and its first lines."""
    with open_bytes(path) as file:
        head = file.read(_HEAD_BYTES)
    while len(head) > _HEAD_BYTES // 2 and not head[-2:].isascii():
        head = head[:-2]
    matches = from_bytes(head, cp_isolation=_ENCODINGS, threshold=math.inf)
    # Matches are ranked as prose, which "Δx,Δy" is not. Valid UTF-8 is never an accident.
    match = max(
        matches, key=lambda m: m.encoding == "utf_8" and m.multi_byte_usage > 0, default=None
    )
    encoding = options.encoding or (match.encoding if match else "utf_8")
    if match and match.bom and encoding == "utf_8":
        encoding = "utf_8_sig"
    with io.TextIOWrapper(open_bytes(path), encoding, newline="") as text:
        lines = _first_lines(text)
    if len(re.findall(r"[\x00-\x08\x0e-\x19]", "".join(lines[:50])[:2000])) > 20:
        raise LagsepError("This is not a text table: it holds binary data.")
    newline = "".join(re.findall(r"\r\n|\r|\n", "".join(lines[:1]))) or "\n"
    lines = [line.rstrip("\r\n") + "\n" for line in lines]
    if lines and (stated := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return Dialect(encoding, stated[1], newline), ["\n", *lines[1:]]
    return Dialect(encoding, _separator(lines, options.decimal), newline), lines


def _first_lines(text: IO[str]) -> list[str]:
    """Read enough lines to be well past any titles and comments."""
    lines, size, n_rows = [], 0, 0
    for line in text:
        lines.append(line)
        size += 0 if COMMENT.match(line) else len(line)
        n_rows += _STARTS_WITH_NUMBER.match(line) is not None
        if n_rows >= 150 or (size > _HEAD_BYTES and len(lines) >= 20):
            break
    return lines


def _separator(lines: list[str], decimal: str | None) -> str:
    """Ask `csv.Sniffer`, on lines that are surely data."""
    text = _QUOTED.sub("0", "".join(line for line in lines if not COMMENT.match(line)))
    lines = [line.strip(" ") for line in text.split("\n") if re.search(r"\d", line)]
    # Titles come before the middle, and the last line may be cut off.
    lines = [
        re.sub("['\"]", "", line) for line in (lines[len(lines) // 2 : -1] or lines[-1:])[-20:]
    ]
    # To the sniffer, the commas of "1,5  2,5" would be separators.
    fields = [line.split(None, 50)[:50] for line in lines]
    if all(row[1:] and all(map(_ONE_CELL.fullmatch, row)) for row in fields):
        return "\t" if all("\t" in line for line in lines) else " "
    sniffer = csv.Sniffer()
    sniffer.preferred = [mark for mark in "\t;|," if mark != decimal]
    try:
        return sniffer.sniff("\n".join(lines), "".join(sniffer.preferred)).delimiter
    except csv.Error:
        # Rows of unequal length defeat it.
        return next(
            (
                mark
                for mark in sniffer.preferred
                if 2 * sum(mark in line for line in lines) > len(lines)
            ),
            " ",
        )
