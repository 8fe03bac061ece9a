"""Reading the body of a text table, and refusing rows that are cut off or out of shape."""

import re
from collections import deque
from collections.abc import Sequence
from itertools import islice
from typing import IO

import polars as pl

from lagsep.errors import LagsepError, counted
from lagsep.io.tables.chunks import Chunk, cells_of, chunks, split_cells
from lagsep.io.tables.dialect import Dialect
from lagsep.io.tables.values import Values, refuse_summary
from lagsep.progress import track

CHUNK_SIZE = 4 << 20
#: So many of the last rows show how many digits a number should have.
_TAIL_ROWS = 100


def parse(text: IO[str], dialect: Dialect, values: Values) -> tuple[int, list[str]]:
    """Add all of a file's rows to `values`. Return how many are samples, and notes."""
    outline = values.outline
    for _ in islice(text, outline.start):
        pass
    widths = _Widths(max(values.numeric, default=0))
    latest: deque[Chunk] = deque(maxlen=2)
    n_samples = 0
    for chunk in track(chunks(text, dialect.separator, outline, CHUNK_SIZE), "Parsing", None):
        if chunk.end:
            # Rows of empty cells are gaps only if data follow them.
            n_samples = len(values) + chunk.end
            latest.append(chunk)
        elif not chunk.n_rows:
            continue
        cells = cells_of(chunk, outline.decimal)
        widths.check(chunk, cells)
        values.add(cells, chunk.line_of)
    return n_samples, widths.notes() + _check_end(latest, dialect, values)


class _Widths:
    """Refuses rows with too few cells or too many.

    A row may end after its last number, and have words past its last column. Numbers there must go
    on to the end of the file, as when a logger adds a column for markers.
    """

    def __init__(self, last_number: int) -> None:
        self._last_number = last_number
        self._n_long = 0

    def check(self, chunk: Chunk, cells: pl.DataFrame) -> None:
        """Take the next chunk and its cells."""
        if chunk.regular and not self._n_long:
            return
        rows = chunk.rows
        # To polars, a cell that is missing is an empty one.
        suspects = rows.filter(rows["filled"] & cells.to_series(self._last_number).is_null())
        n_cells = split_cells(suspects["text"], chunk.separator, chunk.quoted).list.len()
        if len(short := suspects.filter(n_cells <= self._last_number)):
            remedy = "Correct the line, or delete it if the file was cut off there"
            raise _wrong_width(chunk, short, remedy)
        is_long = cells.to_series(-1).str.contains(r"^[+\-−]?\.?\d").fill_null(False)
        if is_long.any() and not self._n_long:
            long = rows.filter(is_long)
            self._first_line = long["line"][0]
            self._fault = _wrong_width(chunk, long, "Correct the line")
            self._note = (
                f"Left out column {chunk.width + 1}, which has no name and starts at line "
                f"{self._first_line + 1}."
            )
        self._n_long += int(is_long.sum())
        if self._n_long and (rows["filled"] & ~is_long & (rows["line"] > self._first_line)).any():
            raise self._fault

    def notes(self) -> list[str]:
        """Say what was left out, once all rows are in."""
        if self._n_long == 1:
            raise self._fault
        return [self._note] if self._n_long else []


def _wrong_width(chunk: Chunk, rows: pl.DataFrame, remedy: str) -> LagsepError:
    cells = split_cells(rows["text"][:1], chunk.separator)[0]
    return LagsepError(
        f"Line {rows['line'][0] + 1} has {counted(len(cells), 'cell')} where the others have "
        f"{chunk.width}, starting with {cells[0][:40]!r}. {remedy}."
    )


def _check_end(latest: Sequence[Chunk], dialect: Dialect, values: Values) -> list[str]:
    """Refuse a last row that is a total, or whose last number has plainly been cut short."""
    chunk = latest[-1]
    line = chunk.line_of(chunk.end - 1)
    ended = chunk.content.endswith(b"\n") or line != chunk.lines["line"][-1]
    tail = chunk.rows["text"].head(chunk.end)
    if len(tail) < _TAIL_ROWS and len(latest) > 1:
        tail = pl.concat([latest[0].rows["text"], tail])
    rows = [row.cells for row in dialect.rows(tail.tail(2 if ended else _TAIL_ROWS))]
    refuse_summary(rows[-1], rows[-2] if len(rows) > 1 else [], line)
    if ended or len(rows[-1]) - 1 not in values.numeric:
        return []
    *above, last = (len(re.sub(r"^[^.,]*", "", row[-1])) for row in rows)
    above = [n_decimals for n_decimals in above if n_decimals] or above
    # Where zeros at the end are left off, three digits fewer than any other is still chance.
    if len(above) >= 10 and last < min(above) - (0 if min(above) == max(above) else 3):
        raise LagsepError(
            f"Line {line + 1} stops at {rows[-1][-1]!r}, so the file seems cut off. Delete the "
            "line, or end it with a line break if it is whole."
        )
    return ["The last line has no line end. If the file was cut off, its last value may be short."]
