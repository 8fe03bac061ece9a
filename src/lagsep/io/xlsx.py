"""Excel workbooks. One sheet is the table."""

import math
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook

from lagsep.errors import LagsepError, listing
from lagsep.io.extras import Extras
from lagsep.io.options import ReadOptions
from lagsep.io.tables.table import naming, read_grid
from lagsep.io.tables.writing import output_columns
from lagsep.recording import Recording
from lagsep.recording.texts import is_number

#: Excel's limits.
_MOST_ROWS = 1_048_576
_MOST_COLUMNS = 16_384
#: Sheets are compared by the numbers in this corner of each.
_CORNER_ROWS = 200
_CORNER_COLUMNS = 20
#: A sheet of notes or settings has at most so many numbers there, and a tenth of the table's.
_FEW_NUMBERS = 50


def read(path: Path, options: ReadOptions) -> Recording:
    """Read the sheet that `options.variable` names, or the only one that holds a table."""
    options.refuse(path, "encoding")
    with naming(path):
        return read_grid(_sheet(path, options)[1], "", options)[0].recording


def contents(path: Path, options: ReadOptions, names: list[str]) -> tuple[Recording, Extras]:
    """Give all columns of numbers, for a copy in another format."""
    options = replace(options, channels=None, exclude=None)
    return read_grid(_sheet(path, options)[1], "", options)[0].contents(names)


def write(path: Path, recording: Recording) -> None:
    """Write one sheet with a header."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    header, blocks = output_columns(recording)
    if recording.n_samples >= _MOST_ROWS or len(header) > _MOST_COLUMNS:
        raise LagsepError(
            f"A sheet holds {_MOST_ROWS - 1:,} rows of {_MOST_COLUMNS:,} columns, and the "
            f"recording has shape {recording.shape}. Write a .csv or .npy file."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("recording")
    cells = [WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", name)) for name in header]
    for cell in cells:
        cell.data_type = "s"
    sheet.append(cells)
    # A row is written as it is appended, so the same cells serve for all.
    for block in blocks:
        for row in block.tolist():
            sheet.append(list(map(_set, cells, row)))
    book.save(path)


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Copy a workbook with new values in the recording's channels."""
    from lagsep.io import workbook

    name, grid = _sheet(original, options)
    table, outline = read_grid(grid, "", options)
    columns = table.columns_of(recording)
    samples = range(outline.start, outline.start + table.rows.n_rows)
    values = table.rows.spread(recording, 0, len(samples))
    rows: Sequence[int] = samples
    across: Sequence[int] = columns
    if options.transpose:
        rows = columns
        across = samples
        values = values.T

    def numbers(row: int) -> dict[int, float]:
        if row not in rows:
            return {}
        return dict(zip(across, values[rows.index(row)].tolist(), strict=True))

    workbook.copy_with(original, path, name, numbers)


def _set(cell: Any, value: float) -> Any:
    """Give a cell a number with all its digits, where openpyxl would print only 16."""
    cell.value = "NaN" if math.isnan(value) else repr(value)
    if math.isfinite(value):
        cell.data_type = "n"
    return cell


def _sheet(path: Path, options: ReadOptions) -> tuple[str, list[Sequence[Any]]]:
    """Return the name and the cells of the sheet to read, with time running down the rows."""
    with zipfile.ZipFile(path) as archive:
        # Calamine stops reading a sheet before its checksum is compared.
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"bad checksum in {damaged}")
    with CalamineWorkbook.from_path(path) as book:
        names = book.sheet_names
        if options.variable is not None and options.variable not in names:
            raise LagsepError(
                f"There is no sheet {options.variable!r}, only {listing(map(repr, names))}."
            )
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in ([options.variable] if options.variable else names)
        }
    counts = {name: _count_numbers(grid) for name, grid in sheets.items()}
    name = max(counts, key=counts.__getitem__)
    few = min(counts[name] / 10, _FEW_NUMBERS)
    tables = [repr(other) for other, count in counts.items() if count > few]
    if len(tables) > 1:
        raise LagsepError(f"The sheets {listing(tables)} hold numbers. Name one as the variable.")
    grid = sheets[name]
    return name, list(zip(*grid, strict=True) if options.transpose else grid)


def _count_numbers(grid: list[list[Any]]) -> int:
    return sum(
        is_number(str(cell)) for row in grid[:_CORNER_ROWS] for cell in row[:_CORNER_COLUMNS]
    )
