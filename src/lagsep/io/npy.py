"""NumPy's NPY files, of any size, and the arrays inside NPZ and MAT files."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from lagsep.arrays import Array
from lagsep.errors import LagsepError
from lagsep.io.options import ReadOptions
from lagsep.io.samples import first_that_fits, mapped, merged
from lagsep.series import Recording, sliceable
from lagsep.series.columns import sort_columns

_FLOAT = np.dtype(np.float64)
_LEAST_VIEW_BYTES = 1 << 21


def read(path: Path, options: ReadOptions) -> Recording:
    """Open an array of (samples,), (samples, channels) or (epochs, samples, channels)."""
    options.refuse(path, "variable")
    return choose_channels(sliceable.to_recording(_OnDisk.open(path, options.transpose)), options)


def write(path: Path, recording: Recording) -> None:
    """Write float64 of shape (samples, channels)."""
    with path.open("wb") as file:
        write_rows(file, recording.shape, _FLOAT, recording.blocks("Writing"))


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Keep the original's shape, order and other columns, and its type if the values fit."""
    source = _OnDisk.open(original, options.transpose)
    whole, _ = without_clocks(sliceable.to_recording(source), options)

    def attempt(dtype: np.dtype[Any]) -> None:
        blocks = merged(whole, recording, dtype)
        with path.open("wb") as file:
            if not (source.fortran or source.transpose):
                write_rows(file, source.stored_shape, dtype, blocks)
                return
            _write_header(file, source.stored_shape, dtype, source.fortran)
            # A full disk must show here: in a memory map it would kill the process.
            size = math.prod(source.stored_shape) * dtype.itemsize
            for done in range(0, size, 1 << 22):
                file.write(bytes(min(1 << 22, size - done)))
        target = _OnDisk.open(path, options.transpose)
        for start, rows in blocks:
            _put_rows(target.array(writable=True), start, rows)

    first_that_fits(attempt, [source.dtype, _FLOAT])


def choose_channels(array: Recording, options: ReadOptions) -> Recording:
    """Keep the columns of an array that hold signals and that the options ask for."""
    whole, signals = without_clocks(array, options)
    return options.apply(signals, set(whole.channel_names) - set(signals.channel_names))


def without_clocks(array: Recording, options: ReadOptions) -> tuple[Recording, Recording]:
    """Find time columns as in a table. Return all columns, and the others under the same names."""
    if array.n_channels == 1 or array.segments.tolist() != [[0, array.n_samples]]:
        return array, array
    signals, columns = sort_columns(
        lambda start, stop, columns: array.read(start, stop)[:, columns].astype(_FLOAT, copy=False),
        array.n_samples,
        array.channel_names if array.named else [""] * array.n_channels,
        list(range(array.n_channels)),
        wanted=options.channels or (),
        units=array.units,
    )
    if len(columns) == array.n_channels:
        return array, array
    kept = dict(zip(columns, signals.channel_names, strict=True))
    names = [kept.get(at, f"column {at + 1}") for at in range(array.n_channels)]
    return (
        array if array.named else replace(array, channel_names=names),
        replace(signals, sampling_rate=array.sampling_rate or signals.sampling_rate),
    )


def write_rows(
    file: IO[bytes],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    blocks: Iterable[tuple[int, Array]],
) -> None:
    """Write an NPY file in C order from its blocks of rows."""
    _write_header(file, shape, dtype, fortran=False)
    for _, rows in blocks:
        file.write(np.ascontiguousarray(rows, dtype).reshape(-1).view(np.uint8).data)


def with_values(
    stored: Array, orient: Callable[[Array], Array], whole: Recording, changed: Recording
) -> Array:
    """Copy an array with new values in some channels. `whole` is made of ``orient(stored)``."""

    def attempt(dtype: np.dtype[Any]) -> Array:
        copy = np.empty_like(stored, dtype)
        for start, rows in merged(whole, changed, dtype):
            _put_rows(orient(copy), start, rows)
        return copy

    return first_that_fits(attempt, [stored.dtype, _FLOAT])


def oriented(stored: Array, transpose: bool) -> Array:
    """View an array with time down the rows."""
    return stored.swapaxes(-1, -2) if transpose and stored.ndim > 1 else stored


@dataclass(frozen=True)
class _OnDisk:
    """An NPY file that slices as an array with time down the rows."""

    path: Path
    offset: int
    dtype: np.dtype[Any]
    stored_shape: tuple[int, ...]
    fortran: bool
    transpose: bool

    @classmethod
    def open(cls, path: Path, transpose: bool) -> "_OnDisk":
        stored = np.lib.format.open_memmap(path, "r")
        if stored.dtype.kind not in "fiub":
            raise LagsepError(f"{path} holds {stored.dtype}, not real numbers.")
        if extra := path.stat().st_size - stored.offset - stored.nbytes:
            raise LagsepError(
                f"{path} is damaged or holds several arrays: {extra:,} bytes follow the first."
            )
        fortran = not stored.flags.c_contiguous
        return cls(path, stored.offset, stored.dtype, stored.shape, fortran, transpose)

    @property
    def shape(self) -> tuple[int, ...]:
        return oriented(np.broadcast_to(0, self.stored_shape), self.transpose).shape

    @property
    def n_bytes(self) -> int:
        return math.prod(self.stored_shape) * self.dtype.itemsize

    def array(self, writable: bool = False) -> Array:
        flat = mapped(self.path, self.offset, self.n_bytes, writable).view(self.dtype)
        stored = flat.reshape(self.stored_shape, order="F" if self.fortran else "C")
        return oriented(stored, self.transpose)

    def __getitem__(self, key: Any) -> Array:
        part = self.array()[key]
        # A view keeps its file open, and callers may hold very many small slices.
        return part.astype(self.dtype.newbyteorder("="), copy=part.nbytes < _LEAST_VIEW_BYTES)


def _write_header(
    file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any], fortran: bool
) -> None:
    header = {"descr": dtype.str, "fortran_order": fortran, "shape": tuple(map(int, shape))}
    np.lib.format.write_array_header_1_0(file, header)


def _put_rows(target: Array, start: int, rows: Array) -> None:
    """Assign consecutive rows, which may run over several epochs."""
    if target.ndim < 3:
        target[start : start + len(rows)] = rows if target.ndim == 2 else rows[:, 0]
    else:
        target[np.divmod(np.arange(start, start + len(rows)), target.shape[1])] = rows
