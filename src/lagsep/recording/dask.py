"""Dask arrays. The rows stay on the workers, and only sums over them come back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any

import dask
import dask.array
import numpy as np

from lagsep.arrays import Array, Integers, namespace
from lagsep.errors import LagsepError
from lagsep.recording import sliceable
from lagsep.recording.base import Recording
from lagsep.recording.readers import Absent, Job, Read, Reader, Storage

#: How many neighbours one task of the tree adds up.
_FAN_IN = 4


def to_recording(data: Any) -> Recording:
    """Wrap a Dask array of any chunking, in a shape that `sliceable.to_recording` takes."""
    if not isinstance(data, dask.array.Array):
        raise LagsepError("Of Dask's collections only arrays work: use data.to_dask_array().")
    if np.isnan(data.shape).any():
        data = data[...].compute_chunk_sizes()
    return replace(sliceable.to_recording(data), read=Chunks(_by_rows(data)))


def from_recording(data: Any, recording: Recording, changed: Recording, same_channels: bool) -> Any:
    """Return the changed rows as a lazy array in the shape of the input."""
    rows = _lazy(changed)
    if data.ndim == 1 and same_channels:
        return rows[:, 0]
    return rows.reshape(-1, data.shape[1], changed.n_channels) if data.ndim == 3 else rows


@dataclass(frozen=True)
class Chunks(Storage):
    """Rows in a Dask array, with all channels in each chunk. Work on them goes to the workers."""

    array: Any

    def __call__(self, start: int, stop: int) -> Array:
        """Fetch those rows."""
        return sliceable.real_rows(self.array[start:stop].compute())

    def work(self, reader: Reader, job: Job, edges: Sequence[int]) -> list[Any]:
        """Measure each chunk's part of each span, add up the parts in order, and finish."""
        chunks = self.array.to_delayed().ravel()
        bounds = np.cumsum([0, *self.array.chunks[0]])
        # Each is one key in the graph, so that it travels once to a worker and not with each task.
        task = dask.delayed(_Task(reader, job.measure), traverse=False)
        finish = dask.delayed(job.finish, traverse=False)
        margin = job.lookahead + reader.overlap

        def measured(start: int, stop: int) -> Any:
            first = max(start - reader.overlap, 0)
            pieces = _pieces(chunks, bounds, first, stop + margin)
            return dask.delayed(_Task.run)(task, pieces, first, start, stop)

        results = []
        for first, last in pairwise(edges):
            parts = [measured(*part) for part in pairwise(_cuts(bounds, first, last, margin))]
            total = _tree_sum(parts)
            results.append(finish(total, first, last) if job.finish else total)
        return list(dask.compute(*results))


class _Task:
    """Measures part of a span on a worker, given only the rows that it needs."""

    def __init__(self, reader: Reader, measure: Callable[[Read, int, int], Any]) -> None:
        self.reader = reader.reading(Absent())
        self.measure = measure

    def run(self, pieces: list[Array], first: int, start: int, stop: int) -> Any:
        return self.measure(self.reader.reading(_Pieces(pieces, first)), start, stop)


class _Pieces(Storage):
    """Consecutive arrays that hold a recording's rows from `first` on."""

    def __init__(self, pieces: list[Array], first: int) -> None:
        self.pieces = pieces
        self.edges = np.cumsum([first, *(piece.shape[0] for piece in pieces)]).tolist()

    def __call__(self, start: int, stop: int) -> Array:
        parts = [
            sliceable.real_rows(piece[max(start - low, 0) : stop - low])
            for piece, (low, high) in zip(self.pieces, pairwise(self.edges), strict=True)
            if low < stop and start < high
        ]
        return parts[0] if len(parts) == 1 else namespace(parts[0]).concat(parts)


def _pieces(chunks: Any, bounds: Integers, start: int, stop: int) -> list[Any]:
    """Return the chunks that hold some rows, with those at the ends cut to fit."""
    first = int(bounds.searchsorted(start, "right")) - 1
    last = min(int(bounds.searchsorted(stop)), len(chunks))
    pieces = []
    for index in range(first, last):
        low, high = bounds[index : index + 2].tolist()
        if start <= low and high <= stop:
            pieces.append(chunks[index])
        else:
            pieces.append(_cut(chunks[index], start - low, stop - low))
    return pieces


def _tree_sum(parts: list[Any]) -> Any:
    while len(parts) > 1:
        groups = [parts[at : at + _FAN_IN] for at in range(0, len(parts), _FAN_IN)]
        parts = [dask.delayed(reduce)(add, group) for group in groups]
    return parts[0]


def _by_rows(data: Any) -> Any:
    """Make (samples, channels), with all channels in each chunk."""
    if data.ndim == 1:
        return data[:, None]
    return data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).reshape(-1, data.shape[-1])


def _cuts(bounds: Integers, first: int, last: int, shortest: int) -> list[int]:
    """Cut a span at the chunks' bounds, but into no part so short that its margins are longer."""
    cuts = [first]
    for bound in bounds[(bounds > first) & (bounds < last)].tolist():
        if bound - cuts[-1] > shortest:
            cuts.append(bound)
    return [*cuts, last]


@dask.delayed  # type: ignore[untyped-decorator]
def _cut(chunk: Array, start: int, stop: int) -> Array:
    return chunk[max(start, 0) : stop].copy()  # A view would keep the whole chunk alive.


def _lazy(recording: Recording) -> Any:
    """Return as a Dask array the rows of a recording whose storage is `Chunks`."""
    reader = recording.reader
    assert isinstance(reader.storage, Chunks)
    array = reader.storage.array
    chunks = array.to_delayed().ravel()
    bounds = np.cumsum([0, *array.chunks[0]])
    task = dask.delayed(_Task(reader, _read), traverse=False)
    blocks = []
    for start, stop in pairwise(np.unique(bounds).tolist()):
        first = max(start - reader.overlap, 0)
        pieces = _pieces(chunks, bounds, first, stop + reader.overlap)
        rows = dask.delayed(_Task.run)(task, pieces, first, start, stop)
        blocks.append(dask.array.from_delayed(rows, (stop - start, recording.n_channels), float))
    return dask.array.concatenate(blocks) if blocks else dask.array.empty(recording.shape)


def _read(read: Read, start: int, stop: int) -> Array:
    rows = read(start, stop)
    xp = namespace(rows)
    return xp.astype(rows, xp.float64, copy=False)
