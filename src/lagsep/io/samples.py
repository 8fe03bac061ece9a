"""What the binary formats share: mapping blocks, and fitting values into sample types."""

import mmap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lagsep.arrays import Array, Floats
from lagsep.errors import LagsepError
from lagsep.recording import Recording, locate

Choice = TypeVar("Choice")


class DoesNotFitError(Exception):
    """The values would be clipped or wrapped in the sample type that is being tried."""


def mapped(path: Path, offset: int, size: int, writable: bool = False) -> Array:
    """Map bytes of a file for as long as the result lives.

    Mapped pages count as used memory, so each block gets a map of its own.
    """
    skip = offset % mmap.ALLOCATIONGRANULARITY
    access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ
    with path.open("r+b" if writable else "rb", buffering=0) as file:
        pages = mmap.mmap(file.fileno(), skip + size, access=access, offset=offset - skip)
    return np.frombuffer(pages, np.uint8, size, skip)


def first_that_fits(attempt: Callable[[Choice], Any], choices: Sequence[Choice]) -> Any:
    """Try ever wider sample types. The first usually fits, and then one pass is enough."""
    for choice in choices[:-1]:
        try:
            return attempt(choice)
        except DoesNotFitError:
            continue
    return attempt(choices[-1])


def narrowed(rows: Array, dtype: np.dtype[Any], bits: int | None = None) -> Array:
    """Round rows to a type, of whose bits an integer may use only `bits`."""
    if dtype.kind == "f":
        try:
            with np.errstate(over="raise"):
                return rows.astype(dtype, copy=False)
        except FloatingPointError:
            raise DoesNotFitError from None
    count = 2 ** (bits or (1 if dtype.kind == "b" else 8 * dtype.itemsize))
    low = -count // 2 if dtype.kind == "i" else 0
    rows = np.rint(rows) if rows.dtype.kind == "f" else rows
    # NaN fails both comparisons.
    if not (low <= rows.min().item() and rows.max().item() < low + count):
        raise DoesNotFitError
    return rows.astype(dtype, copy=False)


def merged(
    whole: Recording, changed: Recording, dtype: np.dtype[Any]
) -> Iterable[tuple[int, Array]]:
    """Yield the blocks of `whole` in a type, with the values of `changed` in its channels."""
    columns = replaced_columns(whole, changed)
    for start, new in changed.blocks("Writing"):
        if changed.channel_names == whole.channel_names:
            yield start, narrowed(new, dtype)
            continue
        # The original may be much wider, and its blocks must stay small too.
        size = max(1, len(new) * changed.n_channels // whole.n_channels)
        for at in range(0, len(new), size):
            part = new[at : at + size]
            rows = whole.read(start + at, start + at + len(part)).astype(dtype)
            rows[:, columns] = narrowed(part, dtype)
            yield start + at, rows


def replaced_columns(whole: Recording, changed: Recording) -> list[int]:
    """Find a changed recording's channels among those of the file that it came from."""
    if changed.n_samples != whole.n_samples:
        raise LagsepError(
            f"The recording has {changed.n_samples:,} samples, but its original "
            f"{whole.n_samples:,}."
        )
    return locate(changed.channel_names, whole.channel_names)


def extremes(path: Path, blocks: Iterable[tuple[int, Array]]) -> tuple[Floats, Floats]:
    """Find each channel's least and greatest value, past any gaps. Both are 0 if there is none."""
    low = high = np.array(np.nan)
    for _, rows in blocks:
        low = np.fmin(low, np.fmin.reduce(rows, axis=0))
        high = np.fmax(high, np.fmax.reduce(rows, axis=0))
    if np.isinf([low, high]).any():
        raise LagsepError(f"{path.name} cannot hold infinite values.")
    return np.nan_to_num(low), np.nan_to_num(high)


def needed_rate(path: Path, recording: Recording) -> float:
    """Return the sampling rate, for a format that cannot do without one."""
    if not recording.sampling_rate:
        raise LagsepError(
            f"{path.name} needs a sampling rate, which is not known. Give it (--sampling-rate)."
        )
    return recording.sampling_rate
