"""NumPy's NPY files, of any size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from lagsep.arrays import Array
from lagsep.errors import LagsepError
from lagsep.io.arrays import FLOAT, choose_channels, oriented, put_rows, sort_columns
from lagsep.io.extras import NO_EXTRAS, Extras
from lagsep.io.options import ReadOptions
from lagsep.io.samples import first_that_fits, mapped, merged
from lagsep.recording import Recording, sliceable

HOLDS: set[str] = set()

#: A slice smaller than this is copied, and its file closed.
_LEAST_VIEW_BYTES = 1 << 21
#: How much room is claimed at a time.
_ZEROS_BYTES = 1 << 22


def read(path: Path, options: ReadOptions) -> Recording:
    """Open an array of (samples,), (samples, channels) or (epochs, samples, channels)."""
    options.refuse(path, "variable")
    return choose_channels(sliceable.to_recording(_OnDisk.open(path, options.transpose)), options)


def contents(path: Path, options: ReadOptions, names: list[str]) -> tuple[Recording, Extras]:
    """Return every column."""
    array = sliceable.to_recording(_OnDisk.open(path, options.transpose))
    return sort_columns(array, options)[0], NO_EXTRAS


def write(path: Path, recording: Recording) -> None:
    """Write float64 of shape (samples, channels)."""
    with path.open("wb") as file:
        write_rows(file, recording.shape, FLOAT, recording.blocks("Writing"))


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Keep the original's shape, order and other columns, and its type if the values fit."""
    source = _OnDisk.open(original, options.transpose)
    whole, _ = sort_columns(sliceable.to_recording(source), options)

    def attempt(dtype: np.dtype[Any]) -> None:
        blocks = merged(whole, recording, dtype)
        with path.open("wb") as file:
            if not (source.fortran or source.transpose):
                write_rows(file, source.stored_shape, dtype, blocks)
                return
            _write_header(file, source.stored_shape, dtype, source.fortran)
            # A full disk must show here: in a memory map it would kill the process.
            size = math.prod(source.stored_shape) * dtype.itemsize
            for done in range(0, size, _ZEROS_BYTES):
                file.write(bytes(min(_ZEROS_BYTES, size - done)))
        target = _OnDisk.open(path, options.transpose)
        for start, rows in blocks:
            put_rows(target.array(writable=True), start, rows)

    first_that_fits(attempt, [source.dtype, FLOAT])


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
