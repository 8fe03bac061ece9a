"""Columns whose numbers all have the same text round them, as in "x:1.5", "[1.5" or "1.5 mV"."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lagsep.io.tables.dialect import Row

#: Serial monitors, such as Arduino's, put a time before each line.
_STAMP = r"(?:\S+(?: -> |\t))?"
_WRAPPED = re.compile(
    rf"{_STAMP}(?P<before>[a-z][\w.]* ?[:=(] ?|[\[({{] ?|)"
    r"(?P<number>[+-]?\d[\d.,]*(e[+-]?\d+)?)"
    r"(?P<after> ?[a-zµ°%][a-z/]*| ?[\])};]*)",
    re.IGNORECASE,
)
#: So many rows are compared.
_N_ROWS = 20


class Wrapping(NamedTuple):
    """The text before and after each number of a column."""

    before: str
    after: str

    @property
    def pattern(self) -> str:
        """The pattern of a cell. Its three groups are the text before, the number and the rest."""
        return f"^( *{_STAMP}{re.escape(self.before)})(.*?)({re.escape(self.after)} *)$"

    @property
    def unit(self) -> str:
        """The unit, or an empty text."""
        return self.after.strip(" ])};")


def find_wrappings(rows: Sequence[Row]) -> dict[int, Wrapping]:
    """Find such columns in a table's first rows. The very last row may be cut off."""
    later = [row.cells for row in rows[len(rows) // 2 : -1] if not row.commented][-_N_ROWS:]
    found = {}
    for column, cells in enumerate(zip(*later, strict=False)):
        first = _WRAPPED.fullmatch(cells[0])
        if not first or first["number"] == cells[0]:
            continue
        matches = [match for cell in cells if (match := _WRAPPED.fullmatch(cell))]
        wrappings = {Wrapping(match["before"], match["after"]) for match in matches}
        # Labels such as "10 kg" take few values, and accountants write (1.5) for -1.5.
        n_values = len({match["number"] for match in matches})
        if 2 * n_values > len(cells) and len(wrappings) == 1 and ("(", ")") not in wrappings:
            found[column] = wrappings.pop()
    return found


def unwrapped(row: Row, wrappings: Mapping[int, Wrapping]) -> Row:
    """Return a row with the numbers alone."""
    cells = list(row.cells)
    for column in wrappings:
        if column < len(cells):
            cells[column] = re.sub(wrappings[column].pattern, r"\2", cells[column])
    return Row(row.line, cells)
