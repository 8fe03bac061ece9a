"""Arrays, epochs, and anything that slices like them: memory maps, HDF5, Zarr, GPU tensors."""

from typing import Any

import numpy as np

from lagsep.arrays import Array, namespace
from lagsep.errors import LagsepError
from lagsep.recording.base import Recording


def to_recording(data: Any) -> Recording:
    """Wrap (samples,), (samples, channels) or (epochs, samples, channels), without copying."""
    data = as_sliceable(data)
    shape = tuple(data.shape)
    # A table with no rows is fine as one segment among others.
    if not 1 <= len(shape) <= 3 or 0 in (shape[1:] if len(shape) == 2 else shape):
        raise LagsepError(
            f"The data have shape {shape}. Expected (samples, channels) or "
            "(epochs, samples, channels), with at least one of each."
        )
    if len(shape) < 3:

        def read(start: int, stop: int) -> Array:
            rows = real_rows(data[start:stop, ...])
            return rows if len(shape) == 2 else rows[:, None]

        return Recording.from_reader(read, (shape[0], 1) if len(shape) == 1 else shape)

    n_epochs, length, n_channels = shape

    def read_epochs(start: int, stop: int) -> Array:
        first = start // length
        last = -(-stop // length)
        start = start - first * length
        stop = stop - first * length
        if last == first + 1:
            return real_rows(data[first, start:stop, ...])
        epochs = real_rows(data[first:last, ...])
        return namespace(epochs).reshape(epochs, (-1, n_channels))[start:stop, :]

    return Recording.from_reader(
        read_epochs, (n_epochs * length, n_channels), seams=length * np.arange(1, n_epochs)
    )


def from_recording(data: Any, recording: Recording, changed: Recording, same_channels: bool) -> Any:
    """Return the changed rows in the shape of the input."""
    rows = changed.load()
    shape = tuple(as_sliceable(data).shape)
    if not same_channels:
        shape = (*shape[: max(len(shape) - 1, 1)], changed.n_channels)
    return namespace(rows).reshape(rows, shape)


def as_sliceable(data: Any) -> Any:
    """Return what has a shape as it is, and make an array of anything else."""
    if hasattr(data, "toarray"):
        raise LagsepError("The data are a sparse matrix. Pass data.toarray().")
    if hasattr(data, "shape") and hasattr(data, "__getitem__"):
        return data
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise LagsepError(f"The data are not a table of numbers: {error}") from None
    if not array.ndim:
        raise LagsepError(f"Expected an array or a list of arrays, not {type(data).__name__}.")
    return array


def real_rows(rows: Any) -> Array:
    """Make sliced rows an array of real numbers in which NaN marks what is missing."""
    if isinstance(rows, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(rows), np.nan, real_rows(rows.data))
    if hasattr(rows, "__dlpack__") and not isinstance(rows, np.ndarray):
        if namespace(rows).isdtype(rows.dtype, "complex floating"):
            raise LagsepError(f"The data must be real numbers, not {rows.dtype}.")
        return rows.detach() if hasattr(rows, "detach") else rows
    rows = np.asarray(rows)
    if rows.dtype.kind in "fiub":
        return rows
    if rows.dtype.kind != "O":
        raise LagsepError(f"The data must be real numbers, not {rows.dtype}.")
    try:
        return rows.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise LagsepError(f"The data must be real numbers: {error}.") from None
