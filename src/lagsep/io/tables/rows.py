"""A table's rows as texts, and what a column can hold."""

from typing import Literal, NamedTuple

from lagsep.io.cells import COMMENT

#: An "unknown" column has nothing but gaps in the rows that were looked at.
Kind = Literal["number", "date", "label", "unknown"]


class Stored(str):
    """The text of a number that a workbook stores as one. It says nothing of the decimal mark."""


class Row(NamedTuple):
    """A row that is not blank, with its position in the file counted from 0."""

    line: int
    cells: list[str]

    @property
    def commented(self) -> bool:
        """Whether the row starts as a comment does."""
        return COMMENT.match(self.cells[0]) is not None
