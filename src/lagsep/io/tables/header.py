"""What the rows above a table's data say: the columns' names and units, and the sampling rate."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lagsep.errors import LagsepError
from lagsep.io.cells import unguard
from lagsep.io.tables.dialect import Row
from lagsep.recording.texts import Kind

_UNIT = re.compile(
    r"|[(\[].*[)\]]|[-%]|units?|a\.?u\.?|(deg|°) ?[CF]?|sec(ond)?s?|min|h|[hm:s.]{5,}|counts?"
    r"|(milli|micro)?(volts?|seconds?)|[fpnuµμmckM]?(V|s|Hz|Pa|g|m|T|A|N|K|W|S|rad|bar|Ohm|Ω)"
    r"(/\S+)?|\S+/(s|m|cm)\S*|dB|mmHg|bpm|ppm"
)

#: Names that follow a key, as in "labels:AF3 T7", "column: [nSeq, A1]" or "ChannelTitle=".
_LISTED_NAMES = re.compile(
    r"\b(?:labels|columns?|channel ?(?:titles?|names))\s*[:=](?: *\[(.*?)\]|([^,\n]*))", re.I
)

_VALUE = r"(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)(?![\d.:/-])"
_EQUALS = r"(?: ?[(\[]hz[)\]])?[ \t:=,;]+"
_RATE = r"\b(?:sampling|sampl(?:e|ing)[ _]?(?:rate|freq\w*)|srate|sfreq|fs)"
_STEP_UNIT = r"[mµu]?s(?=ec|\b(?!/))"
_NO_UNIT = r"(?! *(?!samples|sps)[a-z])"
#: The ways to state a rate or a step. Each gives a number and its unit, by default hertz.
_STATED_RATES = [
    re.compile(rf"{_RATE}{_EQUALS}(?:eeg_)?{_VALUE}[ \t]*([km]?hz|{_STEP_UNIT}|{_NO_UNIT})", re.I),
    re.compile(rf"\binterval{_EQUALS}{_VALUE} *({_STEP_UNIT})", re.I),
    re.compile(rf"{_VALUE} ?([mµu]?s)ec/sample", re.I),
]
_HERTZ = {"": 1.0, "hz": 1.0, "khz": 1e3, "mhz": 1e6}
_SECONDS = {"s": 1.0, "ms": 1e-3, "µs": 1e-6, "us": 1e-6}


@dataclass(frozen=True)
class Header:
    """What the rows above a table's data say.

    Attributes
    ----------
    names : list of str
        One per column, empty where there is none.
    line : int or None
        The line of the row of names, from 0.
    units : list of str or None
        One per column, if there is a row of them.
    rate : float or None
        The sampling rate, if it is stated.
    notes : list of str
        What was decided.
    """

    names: list[str]
    line: int | None = None
    units: list[str] | None = None
    rate: float | None = None
    notes: list[str] = field(default_factory=list)


def find_header(
    above: Sequence[Row], sample: list[Row], kinds: list[Kind], separator: str
) -> Header:
    """Read the rows above the data, given a sample of the data and what their columns hold."""
    # Rules such as "-----" say nothing.
    above = [row for row in above if re.search(r"[^\s\-=_#%`*|+]", "".join(row.cells))]
    text = "\n".join((separator or "\t").join(row.cells) for row in above)
    header = Header([""] * len(kinds), rate=_stated_rate(text))
    if names := _listed_names(text, kinds):
        return replace(header, names=names)
    # A header that is not a comment comes before one that is.
    block = _rows_of_names([row for row in above if not row.commented], sample, kinds, separator)
    block = block or _rows_of_names(above, sample, kinds, separator)
    if not block:
        notes = [
            f"The channels have no names: line {row.line + 1} does not name {len(kinds)} columns."
            for row in above[-1:]
        ]
        return replace(header, notes=notes)
    if [_all_differ(row.cells) for row in block] == [True, False, False]:
        # Under the names and the units, a logger says of each column whether it is a mean.
        del block[2]
    line, names = block.pop()
    units = None
    while block and _are_units(names, block[-1].cells):
        units = [unit.strip("()[]") for unit in names]
        line, names = block.pop()
    if block and len(set(names)) < len(names) == len(block[-1].cells):
        # The row above has the names of groups. A merged cell has its text in its first column.
        groups = list(block[-1].cells)
        for at in range(1, len(groups)):
            groups[at] = groups[at] or groups[at - 1]
        names = [" ".join(pair).strip() for pair in zip(groups, names, strict=True)]
    numbered = names if names[0] else names[1:]
    if numbered == [str(at) for at in range(len(numbered))]:
        # This is how pandas writes columns that have no names.
        names = [""] * len(names)
    if units:
        units = (units + [""] * len(names))[: len(names)]
    return replace(header, names=names, line=line, units=units)


def _stated_rate(text: str) -> float | None:
    """Return the sampling rate that a text states, unless it states several."""
    rates = set()
    for pattern in _STATED_RATES:
        for digits, unit in pattern.findall(text):
            number = float(re.sub(",(?=000$)", "", digits).replace(",", "."))
            if number and unit.lower() in _HERTZ:
                rates.add(number * _HERTZ[unit.lower()])
            elif number and unit.lower() in _SECONDS:
                rates.add(float(f"{1 / (number * _SECONDS[unit.lower()]):.12g}"))
    return rates.pop() if len(rates) == 1 else None


def _listed_names(text: str, kinds: list[Kind]) -> list[str] | None:
    """Return names that a text lists for all columns, or for all after the time."""
    width = len(kinds)
    for bracketed, bare in _LISTED_NAMES.findall(text):
        if bracketed:
            names = [name.strip(" '\"") for name in bracketed.split(",")]
        elif "\t" in bare:
            names = bare.strip().split("\t")
        else:
            names = bare.split()
        if kinds[len(names) :] == ["unknown"]:
            # The rows end in a separator.
            names.append("")
        if len(names) == width > 1:
            return names
        # In a row of its own, the key stands above the time.
        if len(names) == width - 1 and bare.startswith("\t"):
            return ["", *names]
    return None


def _rows_of_names(
    above: list[Row], sample: list[Row], kinds: list[Kind], separator: str
) -> list[Row]:
    """Return the last rows, at most three, that have a text for each column."""
    block: list[Row] = []
    for row in reversed(above[-3:]):
        if not (names := _as_names(row, sample, kinds, separator)):
            break
        block.insert(0, Row(row.line, names))
    return block


def _all_differ(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells)


def _are_units(cells: list[str], names: list[str]) -> bool:
    """Say whether a row under the names holds their units, or else repeats itself as units do."""
    if 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells):
        return len(set(names)) >= len(set(cells)) and len(names) <= len(cells) + 1
    return len(set(cells)) < len(set(names)) == len(names) == len(cells)


def _as_names(row: Row, sample: list[Row], kinds: list[Kind], separator: str) -> list[str] | None:
    """Return a row as one name per column, or None if it is a title."""
    width = len(kinds)
    cells = _names_in(row, width, separator)
    if len(cells) == width - 1 and kinds[-1] != "unknown":
        firsts = [row.cells[0] for row in sample]
        row_numbers = all(map(str.isdigit, firsts)) and len(set(firsts)) == len(firsts)
        if kinds[0] != "number" or row_numbers:
            # R gives the column of row names no name.
            cells.insert(0, "")
        elif separator == "," and width == 2 and all(row.cells[1].isdigit() for row in sample):
            raise LagsepError(
                f"Line {sample[0].line + 1} has {','.join(sample[0].cells)!r} under one name. "
                "If that is one number, give ',' as the decimal mark."
            )
    if separator == "," and 1 < len(cells) < width <= 2 * len(cells):
        _refuse_decimal_commas(sample, len(cells))
    if all(kind == "unknown" for kind in kinds[len(cells) :]):
        cells += [""] * (width - len(cells))
    if len(cells) < width or (len(cells) > width and separator == " "):
        return None
    # A spreadsheet pads a title with empty cells.
    named = [bool(cell) for cell, kind in zip(cells, kinds, strict=False) if kind == "number"]
    if (width > 1 and not any(cells[1:])) or 2 * sum(named) < len(named):
        return None
    return [unguard(unicodedata.normalize("NFC", cell.lstrip("\ufeff"))) for cell in cells]


def _refuse_decimal_commas(sample: list[Row], n_names: int) -> None:
    """Refuse numbers that the separator has cut in two. Zeros before digits give them away."""
    if any("." in cell for row in sample for cell in row.cells):
        return
    for line, cells in sample:
        if re.fullmatch(r"0\d+", cells[-1]):
            raise LagsepError(
                f"Line {line + 1} has {len(cells)} cells under {n_names} names, so commas seem to "
                "mark both decimals and columns. Save the table with another separator."
            )


def _names_in(row: Row, width: int, separator: str) -> list[str]:
    """Return the cells of a row as its writer meant them."""
    cells = list(row.cells)
    if row.commented:
        cells[0] = cells[0].lstrip("#%/ ")
    if separator == " ":
        cells = [cell for cell in cells if cell]
        if len(cells) > width == 1:
            cells = [" ".join(cells)]
        elif len(cells) > width:
            # "Time (s)" and "Lead 1" are one name each.
            cells = re.sub(r"(?m)\n(?=[(\[]|\d+$)", " ", "\n".join(cells)).split("\n")
    elif separator == "\t" and len(cells) == 1:
        cells = cells[0].split()
    while len(cells) > width and not cells[-1]:
        cells.pop()
    return [re.sub(r"^'(.*)'$", r"\1", cell) for cell in cells]
