"""Parsed numbers, kept in memory while they are few and in a temporary file beyond that."""

import tempfile
import threading
import weakref
from bisect import bisect_right
from io import BufferedRandom

import numpy as np

from lagsep.arrays import Floats
from lagsep.errors import LagsepError

_MEMORY_BYTES = 32 << 20


class Spool:
    """Chunks of rows, each stored column by column so that any columns can be read alone.

    The file has no name, so it cannot outlive the process. It is read and not mapped, because
    mapped pages count as the process's memory.
    """

    def __init__(self, n_columns: int) -> None:
        self._row_bytes = 8 * n_columns
        self._edges = [0]
        self._kept: list[Floats] = []
        self._lock = threading.Lock()
        self._file: BufferedRandom | None = None

    def __len__(self) -> int:
        return self._edges[-1]

    def append(self, rows: Floats) -> None:
        """Add rows of shape (rows, columns)."""
        if not len(rows):
            return
        self._edges.append(len(self) + len(rows))
        if len(self) * self._row_bytes <= _MEMORY_BYTES:
            self._kept.append(rows)
            return
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.write(np.ascontiguousarray(rows.T).data)
            self._file.flush()
        except OSError as error:
            raise LagsepError(
                f"Cannot keep the parsed numbers in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error

    def read(self, start: int, stop: int, columns: list[int]) -> Floats:
        """Return some rows of some columns."""
        edges, rows = self._edges, np.empty((stop - start, len(columns)), order="F")
        for chunk in range(bisect_right(edges, start) - 1, bisect_right(edges, stop - 1)):
            first, length = edges[chunk], edges[chunk + 1] - edges[chunk]
            low, high = max(start, first), min(stop, first + length)
            target = rows[low - start : high - start]
            if self._file is None or chunk < len(self._kept):
                source = self._kept[chunk][low - first : high - first]
                for at, column in enumerate(columns):
                    target[:, at] = source[:, column]
                continue
            offset = (first - edges[len(self._kept)]) * self._row_bytes + 8 * (low - first)
            with self._lock:
                for at, column in enumerate(columns):
                    self._file.seek(offset + 8 * column * length)
                    self._file.readinto(target[:, at].data)
        return rows
