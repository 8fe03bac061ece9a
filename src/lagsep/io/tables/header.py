"""The names and units of a table's columns, among the rows above its data."""

import re
import unicodedata
from collections.abc import Sequence

from lagsep.errors import LagsepError
from lagsep.io.cells import unguard
from lagsep.io.tables.rows import Kind, Row

_UNIT = re.compile(
    r"|[(\[].*[)\]]|[-%]|units?|a\.?u\.?|(deg|°) ?[CF]?|sec(ond)?s?|min|h|[hm:s.]{5,}|counts?"
    r"|(milli|micro)?(volts?|seconds?)|[fpnuµμmckM]?(V|s|Hz|Pa|g|m|T|A|N|K|W|S|rad|bar|Ohm|Ω)"
    r"(/\S+)?|\S+/(s|m|cm)\S*|dB|mmHg|bpm|ppm"
)


def find_header(
    above: Sequence[Row], sample: list[Row], kinds: list[Kind], separator: str
) -> tuple[int | None, list[str], list[str] | None, list[str]]:
    """Return the line of the names, the names, the units and notes, from the rows above data."""
    above = [row for row in above if re.search(r"[^\s\-=_#%`*|+]", "".join(row.cells))]
    # A header that is not a comment comes before one that is.
    block = _block([row for row in above if not row.commented], sample, kinds, separator)
    if not (block := block or _block(above, sample, kinds, separator)):
        notes = [
            f"The channels have no names: line {row.line + 1} does not name {len(kinds)} columns."
            for row in above[-1:]
        ]
        return None, [""] * len(kinds), None, notes
    (line, names), units = block.pop(), None
    while block and _are_units(names, block[-1].cells):
        units, (line, names) = names, block.pop()
    if block and len(set(names)) < len(names) == len(block[-1].cells):
        # The row above has the names of groups.
        names = [" ".join(pair).strip() for pair in zip(block[-1].cells, names, strict=True)]
    if [name for name in names if name] == [str(at) for at in range(len(names) - (not names[0]))]:
        names = [""] * len(names)
    units = units and [unit.strip("()[]") for unit in (units + [""] * len(names))[: len(names)]]
    return line, names, units, []


def _block(above: list[Row], sample: list[Row], kinds: list[Kind], separator: str) -> list[Row]:
    """Return the last rows that have a text for each column."""
    block: list[Row] = []
    for row in above[:-4:-1]:
        if (cells := _as_names(row, sample, kinds, separator)) is None:
            break
        block.insert(0, Row(row.line, cells))
    return block


def _are_units(cells: list[str], names: list[str]) -> bool:
    if 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells):
        return len(set(names)) >= len(set(cells)) and len(names) <= len(cells) + 1
    return len(set(cells)) < len(set(names)) == len(names) == len(cells)


def _as_names(row: Row, sample: list[Row], kinds: list[Kind], separator: str) -> list[str] | None:
    """Return a row as one name per column, or None if it is a title."""
    cells, width = list(row.cells), len(kinds)
    if row.commented:
        cells[0] = cells[0].lstrip("#%/ ")
    if separator == " ":
        # "Time (s)" and "Lead 1" are one name each.
        cells = [cell for cell in cells if cell]
        if len(cells) > width == 1:
            cells = [" ".join(cells)]
        elif len(cells) > width:
            cells = re.sub(r"(?m)\n(?=[(\[]|\d+$)", " ", "\n".join(cells)).split("\n")
    elif separator == "\t" and len(cells) == 1:
        cells = cells[0].split()
    cells = [re.sub(r"^'(.*)'$", r"\1", cell) for cell in cells]
    while len(cells) > width and not cells[-1]:
        cells.pop()
    if len(cells) == width - 1 and kinds[-1] != "unknown":
        # R gives the column of row names no name.
        firsts = [row.cells[0] for row in sample]
        if kinds[0] != "number" or (
            all(map(str.isdigit, firsts)) and len(set(firsts)) == len(firsts)
        ):
            cells.insert(0, "")
        elif (separator, width) == (",", 2) and all(row.cells[1].isdigit() for row in sample):
            raise LagsepError(
                f"Line {sample[0].line + 1} has {','.join(sample[0].cells)!r} under one name. "
                "If that is one number, give ',' as the decimal mark."
            )
    if all(kind == "unknown" for kind in kinds[len(cells) :]):
        cells += [""] * (width - len(cells))
    if len(cells) < width or (len(cells) > width and separator == " "):
        return None
    # A spreadsheet pads a title with empty cells.
    if width > 1 and not any(cells[1:]):
        return None
    named = [bool(cell) for cell, kind in zip(cells, kinds, strict=False) if kind == "number"]
    if 2 * sum(named) < len(named):
        return None
    return [unguard(unicodedata.normalize("NFC", cell)) for cell in cells]
