"""What one cell of a table can be: a number, a gap, a comment, or text that must stay text."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lagsep.storage import PathLike

if TYPE_CHECKING:
    import polars as pl

#: What stands for a missing value, in any letter case.
GAPS = frozenset(
    ["", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "nat", "null", "none", "-", "--", ".", "?"]
)

#: The start of a line that is no row. "#N/A" and "#1" are cells.
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?]|[\d,;])|%(?![,;])|//|```)")

_GROUPS = "[ '\u2019\u00a0\u202f\u2009{other}]"
_NUMBER = r"[+-]?(([0-9]+|[1-9][0-9]{{0,2}}({groups}[0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
_SEPARATORS = {".": _GROUPS.format(other=","), ",": _GROUPS.format(other=".")}

#: A number, for each decimal mark. Fortran writes D for E.
NUMBERS = {
    mark: _NUMBER.format(mark=mark, groups=groups) + r"([eEdD][+-]?[0-9]+)?"
    for mark, groups in _SEPARATORS.items()
}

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


def to_numbers(texts: "pl.Expr", decimal: str) -> "pl.Expr":
    """Read texts as numbers. A gap becomes NaN, and anything else null."""
    import polars as pl

    texts = texts.fill_null("").str.strip_chars().str.replace_all("−", "-", literal=True)
    plain = texts.str.replace_all(_SEPARATORS[decimal], "").str.replace_many(
        [",", "d", "D"], [".", "e", "e"]
    )
    return (
        pl.when(texts.str.contains(f"^({NUMBERS[decimal]}|(?i)[+-]?inf(inity)?)$"))
        .then(plain.cast(pl.Float64, strict=False))
        .when(texts.str.to_lowercase().is_in(list(GAPS)))
        .then(float("nan"))
    )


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
