"""Parsed numbers, kept in memory while they are few and in a temporary file beyond that."""

import tempfile
import threading
import weakref
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from io import BufferedRandom

import numpy as np

from lagsep.arrays import Floats
from lagsep.errors import LagsepError
from lagsep.recording.clock import Clock
from lagsep.recording.columns import column_reader

_MEMORY_BYTES = 32 << 20


class Spool:
    """Chunks of rows, each stored column by column so that any columns can be read alone.

    A row has a value for each of a table's `columns`, and then the seconds of each of its `dates`,
    which are given by their name and their `Clock.wrap`.

    The file has no name, so it cannot outlive the process. It is read and not mapped, because
    mapped pages count as the process's memory.
    """

    def __init__(self, columns: Sequence[int], dates: Sequence[tuple[str, float]]) -> None:
        self._slots = {column: slot for slot, column in enumerate(columns)}
        self._dates = dates
        self._row_bytes = 8 * (len(columns) + len(dates))
        self._edges = [0]
        self._in_memory: list[list[Floats]] = []
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._edges[-1]

    @cached_property
    def _file(self) -> BufferedRandom:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def append(self, n_rows: int, columns: Iterable[Floats]) -> None:
        """Add rows, which come one column at a time."""
        self._edges.append(len(self) + n_rows)
        if len(self) * self._row_bytes <= _MEMORY_BYTES:
            self._in_memory.append(list(columns))
            return
        for column in columns:
            try:
                self._file.write(np.ascontiguousarray(column).data)
                self._file.flush()
            except OSError as error:
                raise LagsepError(
                    f"Cannot keep the parsed numbers in {tempfile.gettempdir()}: "
                    f"{error.strerror}. Set TMPDIR to a folder with more room."
                ) from error

    def read(self, start: int, stop: int, columns: list[int]) -> Floats:
        """Return some rows of some columns."""
        return self._read(start, stop, [self._slots[column] for column in columns])

    def clocks(self) -> list[Clock]:
        """Return the dates."""
        return [
            Clock(name, column_reader(self._read, slot), wrap=wrap)
            for slot, (name, wrap) in enumerate(self._dates, len(self._slots))
        ]

    def _read(self, start: int, stop: int, columns: list[int]) -> Floats:
        edges = self._edges
        rows = np.empty((stop - start, len(columns)), order="F")
        for chunk in range(bisect_right(edges, start) - 1, bisect_right(edges, stop - 1)):
            low = max(start, edges[chunk])
            high = min(stop, edges[chunk + 1])
            for target, column in zip(rows[low - start : high - start].T, columns, strict=True):
                self._fill(target, chunk, column, low - edges[chunk])
        return rows

    def _fill(self, target: Floats, chunk: int, column: int, first: int) -> None:
        """Copy a column of a chunk, from its row `first` on."""
        if chunk < len(self._in_memory):
            target[:] = self._in_memory[chunk][column][first : first + len(target)]
            return
        rows_before = self._edges[chunk] - self._edges[len(self._in_memory)]
        length = self._edges[chunk + 1] - self._edges[chunk]
        with self._lock:
            self._file.seek(rows_before * self._row_bytes + 8 * (column * length + first))
            self._file.readinto(target.data)
