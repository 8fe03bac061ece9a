"""Printing numbers as text, in new rows or in place of some cells of old ones."""

import io
import re
from itertools import groupby
from typing import IO, Any

import numpy as np

from lagsep.arrays import Floats
from lagsep.io.cells import COMMENT
from lagsep.io.tables.chunks import regular_rows
from lagsep.io.tables.dialect import Dialect
from lagsep.io.tables.layout import Layout
from lagsep.recording import Recording


def print_rows(file: IO[bytes], rows: Any, separator: str, decimal: str = ".") -> None:
    """Write an array or a polars frame, with the fewest digits that read back exactly."""
    import polars as pl

    file.flush()
    pl.DataFrame(rows, orient="row").write_csv(
        file, include_header=False, separator=separator, decimal_comma=decimal == ","
    )


def guard_names(header: str, dialect: Dialect) -> str:
    """Return a line of names in which none is a formula."""
    cells = _cells(header, dialect.separator)
    guarded = [re.sub(r'^( *"?)(?=[=+\-@\t\r].)', r"\1'", cell) for cell in cells]
    return header if guarded == cells else dialect.separator.join(guarded).rstrip("\n") + "\n"


class Replacer:
    """Puts a recording's values into some columns of a table's chunks, taken in order."""

    def __init__(
        self, recording: Recording, columns: list[int], dialect: Dialect, layout: Layout
    ) -> None:
        self._recording, self._columns, self._done = recording, columns, 0
        self._dialect, self._layout = dialect, layout

    def __call__(self, chunk: bytes) -> str:
        """Return a chunk with its new values. All other text stays as it is."""
        if b'"' not in chunk and self._dialect.separator != " ":
            frame = regular_rows(chunk, self._dialect, self._layout, [])
            if frame is not None and len(frame) <= self._recording.n_samples - self._done:
                return self._in_frame(frame)
        return self._in_lines(chunk.decode())

    def _next(self, n_rows: int) -> Floats:
        self._done += n_rows
        return np.asarray(self._recording.read(self._done - n_rows, self._done), np.float64)

    def _text(self, rows: Any) -> str:
        text = io.BytesIO()
        print_rows(text, rows, self._dialect.separator, self._layout.decimal)
        return text.getvalue().decode()

    def _in_frame(self, frame: Any) -> str:
        import polars as pl

        names = [frame.columns[column] for column in self._columns]
        return self._text(
            frame.with_columns(pl.DataFrame(self._next(len(frame)), names, orient="row"))
        )

    def _in_lines(self, text: str) -> str:
        lines, places = _row_lines(text, self._dialect)
        # Rows of empty cells may follow the last sample.
        if not (places := places[: self._recording.n_samples - self._done]):
            return "\n".join(lines)
        block, columns, separator = self._next(len(places)), self._columns, self._dialect.separator
        # Neighbouring columns go in as one piece of text, from the right so that none moves.
        runs: list[tuple[slice, list[str]]] = []
        order = enumerate(np.argsort(columns).tolist())
        for _, group in groupby(order, lambda pair: columns[pair[1]] - pair[0]):
            run = [channel for _, channel in group]
            span = slice(columns[run[0]], columns[run[-1]] + 1)
            runs.insert(0, (span, self._text(block[:, run]).split("\n")))
        for row, place in enumerate(places):
            cells = _cells(lines[place], separator)
            cells += [""] * (runs[0][0].stop - len(cells))
            for span, texts in runs:
                cells[span] = [texts[row]]
            lines[place] = separator.join(cells)
        return "\n".join(lines)


def _cells(line: str, separator: str) -> list[str]:
    """Split a row so that joining the cells gives it back, quotes and all."""
    if '"' not in line:
        return line.split(separator.strip(" ") or None)
    if separator == " ":
        return re.findall(r'"(?:[^"]|"")*"|\S+', line)
    mark = re.escape(separator)
    return re.findall(rf'{mark}((?: *"(?:[^"]|"")*")?[^{mark}]*)', separator + line)


def _row_lines(text: str, dialect: Dialect) -> tuple[list[str], list[int]]:
    """Split a chunk into lines, of which a row is always one, and say which lines are rows."""
    lines = (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")
    if '"' not in text:
        skipped = (dialect.is_blank(line) or COMMENT.match(line) for line in lines)
        return lines, [at for at, skip in enumerate(skipped) if not skip]
    rows = list(dialect.rows(line + "\n" for line in lines))
    edges = [*(row.line for row in rows), len(lines)]
    merged, places = lines[: edges[0]], []
    for row, stop in zip(rows, edges[1:], strict=True):
        end = row.line + 1 + "".join(row.cells).count("\n")
        places += [] if row.commented else [len(merged)]
        merged += ["\n".join(lines[row.line : end]), *lines[end:stop]]
    return merged, places
