"""Where a table's data start and what its columns hold, judged from its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from lagsep.errors import LagsepError
from lagsep.io.cells import NUMBERS, is_gap, is_number
from lagsep.io.tables.header import find_header
from lagsep.io.tables.rows import Kind, Row, Stored
from lagsep.recording import stamps

#: A table that is wider than this has a row per channel.
MOST_COLUMNS = 20_000

_SAMPLE_CELLS = 500


@dataclass(frozen=True)
class Layout:
    """The shape of a table.

    Attributes
    ----------
    start : int
        The line of the first row of data, from 0.
    header : int or None
        The line of the names.
    names : list of str
        One per column, empty where there is none.
    units : list of str or None
        One per column, if there is a row of them.
    kinds : list of str
        What each column holds.
    formats : dict
        The formats that each column of dates may be in.
    decimal : str
        The decimal mark.
    notes : list of str
        What was decided.
    """

    start: int
    header: int | None
    names: list[str]
    units: list[str] | None
    kinds: list[Kind]
    formats: dict[int, list[str]]
    decimal: str
    notes: list[str]


def find_layout(rows: Sequence[Row], separator: str, decimal: str | None) -> Layout:
    """Find the layout from the first rows, whose cells are stripped of spaces."""
    sample = _sample(rows)
    width = len(sample[0].cells)
    columns = [
        [row.cells[at] for row in sample if not is_gap(row.cells[at])] for at in range(width)
    ]
    formats = {at: found for at in range(width) if (found := _formats(columns[at]))}
    kinds: list[Kind] = ["date" if at in formats else _kind(columns[at]) for at in range(width)]
    if "number" not in kinds:
        raise LagsepError(
            f"There is no column of numbers. Line {sample[-1].line + 1} starts with "
            f"{sample[-1].cells[0][:40]!r}."
        )
    first = _first_data_row(rows, kinds, sample)
    header, names, units, notes = find_header(rows[:first], sample, kinds, separator)
    kinds += ["unknown"] * (len(names) - width)
    numbers = [
        (row.line, at, cell)
        for row in sample
        for at, cell in enumerate(row.cells)
        if kinds[at] == "number" and not isinstance(cell, Stored)
    ]
    decimal = decimal or _decimal_mark(numbers, separator)
    return Layout(rows[first].line, header, names, units, kinds, formats, decimal, notes)


def _sample(rows: Sequence[Row]) -> list[Row]:
    """Choose rows that are surely data: spread over the later ones, and of the usual width."""
    rows = [row for row in rows if not row.commented and any(map(is_number, row.cells))]
    if not rows:
        raise LagsepError("There are no rows of numbers.")
    rows = rows[len(rows) // 2 :][-100:]
    ((width, _),) = Counter(len(row.cells) for row in rows).most_common(1)
    if width > MOST_COLUMNS:
        raise LagsepError(
            f"There are {width:,} columns. If each row is a channel, read it with transpose."
        )
    rows = [row for row in rows if len(row.cells) == width]
    return rows[:: -(-len(rows) // min(max(_SAMPLE_CELLS // width, 10), 40))]


def _formats(cells: list[str]) -> list[str]:
    return stamps.common_formats(cells[:: max(len(cells) // 5, 1)])


def _kind(cells: list[str]) -> Kind:
    if not cells:
        return "unknown"
    return "number" if 2 * sum(map(is_number, cells)) >= len(cells) else "label"


def _tally(row: Row, kinds: list[Kind]) -> tuple[int, int]:
    """Count the cells that are what their column holds, and the words that stand in their place."""
    cells = [
        (c, kind) for c, kind in zip(row.cells, kinds, strict=False) if kind in ("number", "date")
    ]
    fits = [
        is_number(cell) if kind == "number" else bool(stamps.formats_of(cell))
        for cell, kind in cells
        if not is_gap(cell)
    ]
    return fits.count(True), fits.count(False)


def _first_data_row(rows: Sequence[Row], kinds: list[Kind], sample: list[Row]) -> int:
    """Find a row that is surely data, and go back over those that may be, so none is lost."""
    usual = _tally(sample[len(sample) // 2], kinds)[0]
    above: list[Row] = []
    for first in rows:
        if any(first.cells) and not first.commented:
            values, words = _tally(first, kinds)
            if len(first.cells) == len(kinds) and not words and 2 * values > usual:
                break
            if first is sample[0]:
                break
            above.append(first)
    while above and _may_be_data(above[-1], above[:-1], kinds):
        first = above.pop()
    following = [row for row in rows if row.line > first.line and any(row.cells)]
    if not above and following and _numbers_as_names(first, sample):
        first = following[0]
    at = rows.index(first)
    # One empty row sets a header off. More are gaps, and the rows below must keep their numbers.
    empty = len(list(takewhile(lambda row: row.cells == [""] * len(kinds), reversed(rows[:at]))))
    return at - empty if empty > 1 and any(_names_only(row, kinds) for row in above[-2:]) else at


def _may_be_data(row: Row, above: list[Row], kinds: list[Kind]) -> bool:
    """Tell a row of data with gaps or a fault from a header, a row of units or a title."""
    values, words = _tally(row, kinds)
    fits = len(row.cells) == len(kinds)
    if not values:
        # A dash is the unit of what has none.
        return (
            fits
            and not words
            and "-" not in row.cells
            and (bool(above) or all(map(is_gap, row.cells)))
        )
    if any(_names_only(earlier, kinds) for earlier in above):
        return fits or not words
    if not fits or not words:
        return fits
    # "time,1,2", "time,400.5,410.5,420.5" and "rate,250,," are no data.
    numbers = [cell for cell in row.cells if is_number(cell)]
    sizes = [float(cell) for cell in numbers if re.fullmatch(r"[0-9]+\.?[0-9]*", cell)]
    rising = len(sizes) == len(kinds) - 1 > 2 and sizes == sorted(set(sizes))
    return not rising and not all(map(str.isdigit, numbers))


def _names_only(row: Row, kinds: list[Kind]) -> bool:
    values, words = _tally(row, kinds)
    return not values and 2 * words > kinds.count("number") and len(row.cells) >= len(kinds) - 1


def _numbers_as_names(row: Row, sample: list[Row]) -> bool:
    """Recognise a header of whole numbers: pandas's "0,1,2,3", or any above rows of fractions."""
    skip = row.cells[0] == ""
    cells = row.cells[skip:]
    if row in sample or not all(map(str.isdigit, cells)) or len(set(cells)) < max(len(cells), 2):
        return False
    if len(cells) > 3 and any(
        cells == [str(at + base) for at in range(len(cells))] for base in (0, 1)
    ):
        return True
    return not any(cell.lstrip("-").isdigit() for other in sample for cell in other.cells[skip:])


def _decimal_mark(numbers: list[tuple[int, int, str]], separator: str) -> str:
    """Find the decimal mark from (line, column, cell), or refuse to guess what 1,234 is."""
    point, comma = (re.compile(NUMBERS[mark]).fullmatch for mark in ".,")
    marked = [(line, at, c.lstrip("−")) for line, at, c in numbers if "." in c or "," in c]
    votes = sum(bool(point(cell)) - bool(comma(cell)) for _, _, cell in marked)
    doubtful = [entry for entry in marked if point(entry[2]) and comma(entry[2])]
    if votes or not doubtful:
        return "," if votes < 0 else "."
    line, column, cell = doubtful[0]
    mark = "," if "," in cell else "."
    # Thousands are marked only from 1,000 up, where a decimal mark is in every number.
    bare = any(at == column and c.lstrip("-").isdigit() for _, at, c in numbers)
    if (separator == ";" and not bare) or (separator != ";" and mark == "."):
        return mark
    raise LagsepError(
        f"Line {line + 1} has {cell!r}, where {mark!r} may mark decimals or thousands. "
        "Give the decimal mark, '.' or ','."
    )
