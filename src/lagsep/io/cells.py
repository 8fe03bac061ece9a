"""What one cell of a table can be: a number, a gap, or text that must stay text."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from lagsep.storage import PathLike

#: What stands for a missing value, in any letter case.
GAPS = frozenset(
    ["", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "nat", "null", "none", "-", "--", ".", "?"]
)

#: What may stand between the thousands of a number, for each decimal mark.
THOUSANDS = {".": "[, '\u2019\u00a0\u202f\u2009]", ",": "[. '\u2019\u00a0\u202f\u2009]"}


def _number(mark: str) -> str:
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}({THOUSANDS[mark]}[0-9]{{3}})+)"
    exponent = "([eEdD][+-]?[0-9]+)?"  # Fortran writes D for E.
    return f"[+-]?({whole}([{mark}][0-9]*)?|[{mark}][0-9]+){exponent}"


#: The pattern of a number, for each decimal mark.
NUMBERS = {mark: _number(mark) for mark in ".,"}

#: Looser than `NUMBERS`, so that "(1.5)" and "2.5-" are refused and not taken for labels.
_MEANT_AS_NUMBER = re.compile(
    r"\(?[+\-−]?([.,]?\d[\d.,]*([ '\u2019\u00a0\u202f\u2009]\d{3}\b[\d.,]*)*([ed][+\-−]?\d+)?"
    r"|inf(inity)?)[)\-]?",
    re.IGNORECASE,
)
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def is_gap(cell: str) -> bool:
    """Say whether a cell stands for a missing value."""
    return cell.lower() in GAPS


def is_number(cell: str) -> bool:
    """Say whether a cell is meant as a number, with either decimal mark."""
    return _MEANT_AS_NUMBER.fullmatch(cell) is not None


def guard(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    """Undo `guard`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a small table as CSV, with exact numbers and with texts that stay texts.

    A labelled matrix is ``([name, *row] for name, row in zip(names, matrix))``. The file is written
    in place, so pass a path from `lagsep.storage.whole_file` or `whole_files`.
    """
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        # Python quotes a lone CR only if it is part of the line end.
        writer = csv.writer(file, lineterminator="\r\n")
        for row in (header, *rows):
            writer.writerow(guard(cell) if isinstance(cell, str) else cell for cell in row)
