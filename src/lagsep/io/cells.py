"""How a cell of a table is spelled: as a number, or as text that must stay text."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, AnyStr

from lagsep.storage import PathLike

#: What may stand between the thousands of a number.
THOUSANDS = "[, '\u2019\u00a0\u202f\u2009]"
_WHOLE = f"([0-9]+|[1-9][0-9]{{0,2}}({THOUSANDS}[0-9]{{3}})+)"
#: A number with a decimal point. Fortran writes D for E.
NUMBER = rf"[+-]?({_WHOLE}(\.[0-9]*)?|\.[0-9]+)([eEdD][+-]?[0-9]+)?"

#: A table for `translate`, of bytes and of texts alike.
_EXCHANGE = bytes.maketrans(b",.", b".,")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def with_points(text: AnyStr, decimal: str) -> AnyStr:
    """Exchange commas and points if the decimal mark is a comma. Doing so again undoes it."""
    return text.translate(_EXCHANGE) if decimal == "," else text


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
