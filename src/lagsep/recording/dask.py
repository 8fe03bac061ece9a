"""Dask arrays. The rows stay on the workers, and only sums over them come back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from operator import add
from typing import Any

import dask
import dask.array
import numpy as np

from lagsep.arrays import Array, namespace
from lagsep.errors import LagsepError
from lagsep.recording import sliceable
from lagsep.recording.base import Recording, Transform
from lagsep.recording.spans import Finish, Measure

#: How many neighbours one task of the tree adds up.
_FAN_IN = 4


def to_recording(data: Any) -> Recording:
    """Wrap a Dask array of any chunking, in a shape that `sliceable.to_recording` takes."""
    if not isinstance(data, dask.array.Array):
        raise LagsepError("Of Dask's collections only arrays work: use data.to_dask_array().")
    if np.isnan(data.shape).any():
        data = data[...].compute_chunk_sizes()
    return replace(sliceable.to_recording(data), read=_Rows(_by_rows(data)))


def map_rows(
    data: Any, recording: Recording, function: Callable[[Array], Array], names: list[str] | None
) -> Any:
    """Return the mapped rows as a lazy array in the shape of the input."""
    assert isinstance(recording.read, _Rows)
    rows = recording.read.array
    transforms = (*recording.read.transforms, recording.checked(function))
    width = recording.n_channels if names is None else len(names)
    mapped = rows.map_blocks(
        partial(_map_block, transforms), chunks=(rows.chunks[0], width), meta=np.empty((0, 0))
    )
    if data.ndim == 1 and names is None:
        return mapped[:, 0]
    return mapped.reshape(-1, data.shape[1], width) if data.ndim == 3 else mapped


@dataclass(frozen=True)
class _Rows:
    """A `Recording.read` that can also take work to the rows."""

    array: Any
    transforms: tuple[Transform, ...] = ()

    def __call__(self, start: int, stop: int) -> Array:
        return _transformed(self.transforms, self.array[start:stop].compute(), start)

    def then(self, transform: Transform) -> "_Rows":
        """Return the rows with one more transform, which will run on the workers too."""
        return _Rows(self.array, (*self.transforms, transform))

    def measure_spans(
        self,
        recording: Recording,
        edges: Sequence[int],
        measure: Measure,
        reach: int,
        finish: Finish | None,
    ) -> list[Any]:
        """Measure each chunk's part of each span, add up the parts in order, and finish."""
        chunks, bounds = self.array.to_delayed().ravel(), np.cumsum([0, *self.array.chunks[0]])
        # Each is one key in the graph, so that it travels once to a worker and not with each task.
        job = dask.delayed(_Job(recording.without_rows(), self.transforms, measure), traverse=False)
        finisher = dask.delayed(finish, traverse=False)

        def rows_of(start: int, stop: int) -> list[Any]:
            first, last = bounds.searchsorted(start, "right") - 1, bounds.searchsorted(stop)
            return [
                chunk if start <= low and high <= stop else _cut(chunk, start - low, stop - low)
                for chunk, low, high in zip(
                    chunks[first:last], bounds[first:].tolist(), bounds[first + 1 :], strict=False
                )
            ]

        results = []
        for first, last in pairwise(edges):
            parts = [
                dask.delayed(_Job.run)(job, rows_of(start, stop + reach), start, stop)
                for start, stop in pairwise(_cuts(bounds, first, last, reach))
            ]
            while len(parts) > 1:
                groups = [parts[at : at + _FAN_IN] for at in range(0, len(parts), _FAN_IN)]
                parts = [dask.delayed(reduce)(add, group) for group in groups]
            results.append(finisher(parts[0], first, last) if finish else parts[0])
        return list(dask.compute(*results))


class _Job:
    """Measures a span on a worker, given only the rows that it needs."""

    def __init__(
        self, recording: Recording, transforms: tuple[Transform, ...], measure: Measure
    ) -> None:
        self.recording, self.transforms, self.measure = recording, transforms, measure

    def run(self, parts: list[Array], first: int, last: int) -> Any:
        offsets = np.cumsum([first, *(part.shape[0] for part in parts)]).tolist()

        def read(start: int, stop: int) -> Array:
            pieces = [
                sliceable.real_rows(part[max(start - low, 0) : stop - low])
                for part, (low, high) in zip(parts, pairwise(offsets), strict=True)
                if low < stop and start < high
            ]
            rows = pieces[0] if len(pieces) == 1 else namespace(pieces[0]).concat(pieces)
            return _transformed(self.transforms, rows, start)

        return self.measure(replace(self.recording, read=read), first, last)


def _by_rows(data: Any) -> Any:
    """Make (samples, channels), with all channels in each chunk."""
    if data.ndim == 1:
        return data[:, None]
    return data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).reshape(-1, data.shape[-1])


def _cuts(bounds: Any, first: int, last: int, reach: int) -> list[int]:
    """Cut a span at the chunks' bounds, but into no parts shorter than the longest lag."""
    cuts = [first]
    for bound in bounds[(bounds > first) & (bounds < last)].tolist():
        if bound - cuts[-1] > reach:
            cuts.append(bound)
    return [*cuts, last]


@dask.delayed  # type: ignore[untyped-decorator]
def _cut(chunk: Array, start: int, stop: int) -> Array:
    return chunk[max(start, 0) : stop].copy()  # A view would keep the whole chunk alive.


def _transformed(transforms: Sequence[Transform], rows: Array, start: int) -> Array:
    return reduce(lambda done, step: step(done, start), transforms, sliceable.real_rows(rows))


def _map_block(transforms: Sequence[Transform], rows: Array, block_info: Any = None) -> Array:
    return _transformed(transforms, rows, block_info[0]["array-location"][0][0])
