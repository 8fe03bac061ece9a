"""A copy of an XLSX file with new numbers in some cells of one sheet.

A workbook is a zip archive of XML parts (ECMA-376). openpyxl would write all of them anew, and so
round numbers to 16 digits and lose charts and the results of formulas. Here only the text of the
changed cells is replaced.
"""

import math
import posixpath
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from openpyxl.utils import column_index_from_string, get_column_letter

# A tag may have a namespace's prefix, as in <x:row>.
_ROW = re.compile(r"<(\w+:|)row\b([^>]*?)(?:/>|>(.*?)</\1row>)", re.DOTALL)
_CELL = re.compile(r"<(\w+:|)c\b([^>]*?)(?:/>|>(.*?)</\1c>)", re.DOTALL)
_FORMULA = re.compile(r"<(\w+:|)f\b[^>]*?(?:/>|>.*?</\1f>)", re.DOTALL)
_ROW_NUMBER = re.compile(r"""\br=["'](\d+)""")
_COLUMN_LETTERS = re.compile(r"""\br=["']([A-Z]+)""")
_STYLE = re.compile(r"""\ss=["']\d+["']""")
#: The order in which formulas were last worked out. It must name no other cell, and is optional.
_CHAIN = "calcChain.xml"
_CHAIN_ENTRY = re.compile(rb"<[^<>]*calcChain\.xml[^<>]*/>")
_CALCULATION = re.compile(rb"(<(?:\w+:)?calcPr\b)(?![^>]*fullCalcOnLoad)")


def copy_with(
    original: Path, path: Path, sheet: str, numbers: Callable[[int], Mapping[int, float]]
) -> None:
    """Copy a workbook. ``numbers(row)`` gives a row's new values by column, both counted from 0."""
    with ZipFile(original) as source, ZipFile(path, "w") as archive:
        book = _related(source, "", lambda relation: relation["Type"].endswith("/officeDocument"))
        part = _sheet_part(source, book, sheet)
        for entry in source.infolist():
            content = source.read(entry)
            if entry.filename == part:
                content = _with_numbers(content.decode(), numbers).encode()
            elif entry.filename == book:
                # Formulas that use the changed cells are worked out again on opening.
                content = _CALCULATION.sub(rb'\1 fullCalcOnLoad="1"', content)
            elif entry.filename.endswith((".rels", "[Content_Types].xml")):
                content = _CHAIN_ENTRY.sub(b"", content)
            if not entry.filename.endswith(_CHAIN):
                archive.writestr(entry, content)


def _sheet_part(archive: ZipFile, book: str, name: str) -> str:
    sheets = ElementTree.fromstring(archive.read(book)).iterfind(".//{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == name)
    identifier = next(value for key, value in sheet.items() if key.endswith("}id"))
    return _related(archive, book, lambda relation: relation["Id"] == identifier)


def _related(archive: ZipFile, part: str, wanted: Callable[[Mapping[str, str]], bool]) -> str:
    """Follow one of the relations that lead from a part to others."""
    folder, name = posixpath.split(part)
    relations = ElementTree.fromstring(archive.read(posixpath.join(folder, f"_rels/{name}.rels")))
    target = next(one.attrib["Target"] for one in relations if wanted(one.attrib))
    return posixpath.normpath(posixpath.join(folder, target)).lstrip("/")


def _with_numbers(sheet: str, numbers: Callable[[int], Mapping[int, float]]) -> str:
    last = 0
    lost_formula = False

    def new_row(row: int, prefix: str, attributes: str, content: str) -> str:
        nonlocal lost_formula
        cells = _cells(content)
        for column, value in numbers(row - 1).items():
            old = cells.get(column, "")
            # A cell with no content is a gap already, and may lie under a merged one.
            if "</" in old or not math.isnan(value):
                lost_formula |= _FORMULA.search(old) is not None
                cells[column] = _cell(prefix, f"{get_column_letter(column + 1)}{row}", old, value)
        content = "".join(cells[column] for column in sorted(cells))
        return f"<{prefix}row{attributes}>{content}</{prefix}row>"

    def new_rows(match: re.Match[str]) -> str:
        nonlocal last
        prefix, attributes, content = match.groups("")
        # A row or a cell that does not say where it is follows the one before.
        place = _ROW_NUMBER.search(attributes)
        row = int(place[1]) if place else last + 1
        # Rows that were empty are not in the file.
        absent = [
            new_row(at, prefix, f' r="{at}"', "") for at in range(last + 1, row) if numbers(at - 1)
        ]
        last = row
        return "".join([*absent, new_row(row, prefix, attributes, content)])

    sheet = _ROW.sub(new_rows, sheet)
    if lost_formula:
        # Other cells may have shared that formula. They keep their results.
        sheet = _ROW.sub(lambda match: _FORMULA.sub("", match[0]), sheet)
    return sheet


def _cells(row: str) -> dict[int, str]:
    """Take a row apart, by column."""
    cells = {}
    column = -1
    for cell in _CELL.finditer(row):
        place = _COLUMN_LETTERS.search(cell[2])
        column = column_index_from_string(place[1]) - 1 if place else column + 1
        cells[column] = cell[0]
    return cells


def _cell(prefix: str, reference: str, old: str, value: float) -> str:
    """Write a number with all its digits, in the old cell's style. NaN and infinity are text."""
    style = _STYLE.search(old.partition(">")[0])
    start = f'<{prefix}c r="{reference}"{style[0] if style else ""}'
    if math.isfinite(value):
        return f"{start}><{prefix}v>{value!r}</{prefix}v></{prefix}c>"
    text = "NaN" if math.isnan(value) else repr(value)
    return f'{start} t="str"><{prefix}v>{text}</{prefix}v></{prefix}c>'
