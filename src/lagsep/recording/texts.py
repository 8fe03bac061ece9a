"""What a column of texts holds, in a file or in a data frame: numbers, dates or labels."""

import re
from collections.abc import Iterable
from typing import Literal

from lagsep.recording import stamps

#: An "unknown" column has nothing but gaps in the rows that were looked at.
Kind = Literal["number", "date", "label", "unknown"]

#: What stands for a missing value, in any letter case. SAS and SPSS write a lone decimal mark.
GAPS = {"", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "nat", "null", "none", "--", *"-.,?"}
#: Excel in German, and programs built with Microsoft's C library, have their own words.
GAPS |= {"#nv", "nan(ind)", "-nan(ind)", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"}

#: This is loose, so that "(1.5)" and "2.5-" are refused and not taken for labels.
_MEANT_AS_NUMBER = re.compile(
    r"(?!.*\.\d\d?\.)"  # Versions and addresses, such as 1.2.3, are labels.
    r"\(?[+\-−]?([.,]?\d[\d.,]*([ '\u2019\u00a0\u202f\u2009]\d{3}\b[\d.,]*)*([ed][+\-−]?\d+)?"
    r"|inf(inity)?)[)\-]?",
    re.IGNORECASE,
)
#: So many cells show the format of dates.
_N_DATES = 5


def kind_of(cells: Iterable[object]) -> tuple[Kind, list[str]]:
    """Say what most of some cells hold and, if that is dates, the formats that they may be in."""
    filled = [text for cell in cells if not is_gap(text := str(cell).strip())]
    if not filled:
        return "unknown", []
    if formats := stamps.common_formats(filled[-_N_DATES:]):
        return "date", formats
    if 2 * sum(map(is_number, filled)) >= len(filled):
        return "number", []
    return "label", []


def is_gap(cell: str) -> bool:
    """Say whether a cell stands for a missing value."""
    return cell.lower() in GAPS


def is_number(cell: str) -> bool:
    """Say whether a cell is meant as a number, with either decimal mark."""
    return _MEANT_AS_NUMBER.fullmatch(cell) is not None
