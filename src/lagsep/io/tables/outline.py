"""Where a table's data start and what its columns hold, judged from its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import NamedTuple

from lagsep.errors import LagsepError
from lagsep.io.cells import NUMBER, THOUSANDS, with_points
from lagsep.io.tables.dialect import Row
from lagsep.io.tables.header import Header, find_header
from lagsep.io.tables.wrapping import Wrapping, find_wrappings, unwrapped
from lagsep.recording import stamps
from lagsep.recording.clock import unix_unit
from lagsep.recording.texts import Kind, is_gap, is_number, kind_of

#: A table that is wider than this has a row per channel.
MOST_COLUMNS = 20_000

#: About so many cells are looked at, in 10 to 40 rows.
_SAMPLE_CELLS = 200


class Stored(str):
    """The text of a number that a workbook stores as one. It says nothing of the decimal mark."""


@dataclass(frozen=True)
class Outline:
    """The shape of a table.

    Attributes
    ----------
    start : int
        The line of the first row of data, from 0.
    header : Header
        What the rows above it say.
    kinds : list of str
        What each column holds.
    formats : dict
        The formats that each column of dates may be in.
    decimal : str
        The decimal mark.
    decimal_known : bool
        Whether it was given or seen. If not, a later 1,234 may be either number.
    wrappings : dict
        The text round the numbers, for the columns that have any.
    """

    start: int
    header: Header
    kinds: list[Kind]
    formats: dict[int, list[str]]
    decimal: str
    decimal_known: bool
    wrappings: dict[int, Wrapping]


def find_outline(rows: Sequence[Row], separator: str, decimal: str | None) -> Outline:
    """Find the outline from a table's first rows."""
    wrappings = find_wrappings(rows)
    as_written = rows
    rows = [unwrapped(row, wrappings) for row in rows]
    sample = _sample(rows)
    found = [kind_of(cells) for cells in zip(*(row.cells for row in sample), strict=True)]
    kinds = [kind for kind, _ in found]
    formats = {column: forms for column, (_, forms) in enumerate(found) if forms}
    if "number" not in kinds:
        raise LagsepError(
            f"There is no column of numbers. Line {sample[-1].line + 1} starts with "
            f"{sample[-1].cells[0][:40]!r}."
        )
    first = _first_data_row(rows, kinds, sample)
    widths = {len(row.cells) for row in rows[first - 1 : first + 2]} if first else set()
    if len(widths) == 1 and (width := widths.pop()) < len(kinds) and "number" in kinds[:width]:
        # The header and the first rows agree, so a logger has added a column since.
        kinds = kinds[:width]
        sample = [Row(row.line, row.cells[:width]) for row in sample]
    decimal = decimal or _decimal_mark(sample, kinds, separator)
    above = as_written[:first]
    rate = None
    # A row of dates has been taken for a header, and one of Unix times for data.
    for top in range(max(first - 1, 0), first + 1):
        if rate := _rate_under_start(rows[top : top + 3], decimal or "."):
            above = as_written[:top]
            first = top + 2
            break
    if _states_lengths(rows[first]) and rows[first + 1 :]:
        first += 1
    header = find_header(above, sample, kinds, separator)
    header = replace(header, rate=rate or header.rate)
    kinds += ["unknown"] * (len(header.names) - len(kinds))
    units = [wrappings[at].unit if at in wrappings else "" for at in range(len(kinds))]
    if any(units) and not header.units:
        header = replace(header, units=units)
    return Outline(
        rows[first].line, header, kinds, formats, decimal or ".", bool(decimal), wrappings
    )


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
    n_wanted = min(max(_SAMPLE_CELLS // width, 10), 40)
    return rows[:: max(len(rows) // n_wanted, 1)]


class _Count(NamedTuple):
    """How many of a row's cells are what their column holds, and how many are words instead."""

    values: int
    words: int


def _count(row: Row, kinds: list[Kind]) -> _Count:
    fits = [
        is_number(cell) if kind == "number" else bool(stamps.formats_of(cell))
        for cell, kind in zip(row.cells, kinds, strict=False)
        if kind in ("number", "date") and not is_gap(cell)
    ]
    return _Count(fits.count(True), fits.count(False))


def _first_data_row(rows: Sequence[Row], kinds: list[Kind], sample: list[Row]) -> int:
    """Find a row that is surely data, and go back over those that may be, so none is lost."""
    usual = _count(sample[len(sample) // 2], kinds).values
    above: list[Row] = []
    for first in rows:
        if not any(first.cells) or first.commented:
            continue
        values, words = _count(first, kinds)
        complete = len(first.cells) == len(kinds) and not words and 2 * values > usual
        if complete or first is sample[0]:
            break
        above.append(first)
    while above and _may_be_data(above[-1], above[:-1], kinds):
        first = above.pop()
    following = next((row for row in rows if row.line > first.line and any(row.cells)), None)
    if following and not above and _numbers_as_names(first, sample):
        first = following
    at = rows.index(first)
    top = at
    while top and rows[top - 1].cells == [""] * len(kinds):
        top -= 1
    # One empty row sets a header off. More are gaps, and the rows below must keep their numbers.
    under_header = any(_names_only(row, kinds) for row in above[-2:])
    return top if under_header and at - top > 1 else at


def _may_be_data(row: Row, above: list[Row], kinds: list[Kind]) -> bool:
    """Tell a row of data with gaps or a fault from a header, a row of units or a title."""
    values, words = _count(row, kinds)
    full_width = len(row.cells) == len(kinds)
    if row.cells[0].endswith(("=", ":")):
        return False
    if not values:
        # A row of gaps is data, but a dash is also the unit of what has none.
        only_gaps = full_width and not words and "-" not in row.cells
        return only_gaps and (bool(above) or all(map(is_gap, row.cells)))
    if any(_names_only(earlier, kinds) for earlier in above):
        return full_width or not words
    if not full_width or not words:
        return full_width
    # "time,1,2", "time,400.5,410.5,420.5" and "rate,250,," are no data.
    numbers = [cell for cell in row.cells if is_number(cell)]
    sizes = [float(cell) for cell in numbers if re.fullmatch(r"[0-9]+\.?[0-9]*", cell)]
    rising = len(sizes) == len(kinds) - 1 > 2 and sizes == sorted(set(sizes))
    return not rising and not all(map(str.isdigit, numbers))


def _names_only(row: Row, kinds: list[Kind]) -> bool:
    values, words = _count(row, kinds)
    return not values and 2 * words > kinds.count("number") and len(row.cells) >= len(kinds) - 1


def _states_lengths(row: Row) -> bool:
    """Recognise Biopac's row with no time and each channel's number of samples."""
    time, *counts = row.cells
    distinct = set(counts) - {""}
    return not time and len(distinct) == 1 and bool(re.fullmatch(r"[1-9]\d{2,}", distinct.pop()))


def _rate_under_start(rows: Sequence[Row], decimal: str) -> float | None:
    """Read Empatica's rows, if three are those: each column's start, its rate, and a sample."""
    if len(rows) < 3:
        return None
    starts, rates = ([cell for cell in row.cells if cell] for row in rows[:2])
    if not starts or len(starts) != len(rates):
        return None
    # A date alone may be a title above one channel.
    dated = len(starts) > 1 and all(map(stamps.formats_of, starts))
    if not (dated or all(unix_unit(_number(cell, decimal)) == 1 for cell in starts)):
        return None
    rate, *others = {_number(cell, decimal) for cell in rates}
    return rate if rate > 0 and not others and not unix_unit(rate) else None


def _number(cell: str, decimal: str) -> float:
    try:
        return float(re.sub(THOUSANDS, "", with_points(cell, decimal)))
    except ValueError:
        return nan


def _numbers_as_names(row: Row, sample: list[Row]) -> bool:
    """Recognise a header of whole numbers: pandas's "0,1,2,3", or any above rows of fractions."""
    skip = int(row.cells[0] == "")
    cells = row.cells[skip:]
    if row in sample or not all(map(str.isdigit, cells)) or len(set(cells)) < max(len(cells), 2):
        return False
    counting = [str(at + int(cells[0])) for at in range(len(cells))]
    if len(cells) > 3 and cells[0] in ("0", "1") and cells == counting:
        return True
    return not any(cell.lstrip("-").isdigit() for other in sample for cell in other.cells[skip:])


def _decimal_mark(sample: list[Row], kinds: list[Kind], separator: str) -> str | None:
    """Find the decimal mark, if any number has one, or refuse to guess what 1,234 is."""
    with_point = re.compile(NUMBER).fullmatch
    votes = 0
    doubtful = []
    for row in sample:
        for column, cell in enumerate(row.cells):
            if kinds[column] == "number" and not isinstance(cell, Stored):
                digits = cell.lstrip("−")
                votes += bool(with_point(digits)) - bool(with_point(with_points(digits, ",")))
                if "." in cell or "," in cell:
                    doubtful.append((row.line, column, digits))
    if votes:
        return "." if votes > 0 else ","
    if not (doubtful := [entry for entry in doubtful if with_point(entry[2])]):
        return None
    line, column, cell = doubtful[0]
    mark = "," if "," in cell else "."
    # Thousands are marked only from 1,000 up, where a decimal mark is in every number.
    bare = any(row.cells[column].lstrip("-").isdigit() for row in sample)
    if (separator == ";" and not bare) or (separator != ";" and mark == "."):
        return mark
    raise LagsepError(
        f"Line {line + 1} has {cell!r}, where {mark!r} may mark decimals or thousands. "
        "Give the decimal mark, '.' or ','."
    )
