"""The records of an EDF or BDF file: each is one row of a table of 16-bit or 24-bit levels."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from lagsep.arrays import Array, Floats
from lagsep.errors import LagsepError, counted
from lagsep.io.edf.header import (
    HEADER_LENGTH,
    PART_BYTES,
    RECORD_COUNT,
    SIGNAL_COUNT,
    Header,
    Signal,
)
from lagsep.io.samples import mapped
from lagsep.recording.base import BLOCK_VALUES

#: The bytes that are mapped before a block of records, for `get_levels` to reach back into.
LEAD = 2
#: What copying programs and old file systems add to the end of a file.
_FILLER = b"\0\x1a \r\n"


@dataclass(frozen=True)
class File:
    """A file's header and its whole records. `notes` say where the two disagree."""

    path: Path
    header: Header
    n_records: int
    notes: list[str]

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the header, and count the records."""
        header = _read_header(path)
        declared = int(header.content[RECORD_COUNT].strip(b"\0"))
        size = path.stat().st_size - len(header.content)
        n_records, rest = divmod(size, header.record_bytes)
        if n_records < declared:
            raise LagsepError(f"{path} is truncated: {n_records:,} of {declared:,} records.")
        # A recorder that is stopped by force leaves a count of -1, 0 or an earlier one.
        if declared > 0 and _is_filler(path, header, size - declared * header.record_bytes):
            return cls(path, header, declared, [])
        notes = []
        if n_records > declared >= 0:
            notes.append(
                f"The header declares {counted(declared, 'record')}, but the file holds "
                f"{n_records:,}. All were read."
            )
        if rest:
            notes.append(f"Left out the last {counted(rest, 'byte')}, which fill no record.")
        return cls(path, header, n_records, notes)

    def records(self, start: int, stop: int) -> Array:
        """Map these records' bytes, after those of the `LEAD`, for as long as the result lives."""
        size = self.header.record_bytes
        offset = len(self.header.content) + start * size
        return mapped(self.path, offset - LEAD, LEAD + (stop - start) * size)

    def read_levels(self, signals: Sequence[Signal], start: int, stop: int) -> Floats:
        """Read the levels of signals that share a rate, as (samples, signals)."""
        count = signals[0].per_record
        values = np.empty((len(signals), stop - start))
        # The samples are the end of one record, then whole records, then the start of another.
        first_whole = min(ceiling(start, count) * count, stop)
        last_whole = max(stop // count * count, first_whole)
        for low, high in pairwise(sorted({start, first_whole, last_whole, stop})):
            within = slice(low % count, (high - 1) % count + 1)
            records = self.records(low // count, ceiling(high, count))
            for rows, run in runs(signals):
                levels = get_levels(self.header, records, run, within)
                values[rows, low - start : high - start].reshape(levels.shape, copy=False)[:] = (
                    levels
                )
        return values.T


def runs(signals: Sequence[Signal]) -> Iterator[tuple[slice, Sequence[Signal]]]:
    """Group signals that lie side by side at one rate. Yield each group's place in the list too."""
    edges = [
        at
        for at, (one, following) in enumerate(pairwise(signals), 1)
        if following.number != one.number + 1 or following.per_record != one.per_record
    ]
    for first, last in pairwise([0, *edges, len(signals)]):
        yield slice(first, last), signals[first:last]


def get_levels(
    header: Header, records: Array, run: Sequence[Signal], within: slice = slice(None)
) -> Array:
    """Decode one of the `runs` from `File.records`, as (signals, records, samples)."""
    if header.sample_bytes == 2:
        return _view(header, records, run, "<i2", 0)[..., within]
    # Three bytes are read with the one before them, which the shift then drops.
    return _view(header, records, run, "<i4", -1)[..., within] >> 8


def put_levels(header: Header, records: Array, signals: Sequence[Signal], levels: Array) -> None:
    """Encode levels of shape (samples, signals) into a copy of `File.records`."""
    by_record = levels.astype(np.int32).T.reshape(len(signals), -1, signals[0].per_record)
    for rows, run in runs(signals):
        _view(header, records, run, "<i2", 0)[:] = by_record[rows]
        if header.sample_bytes == 3:
            _view(header, records, run, "i1", 2)[:] = by_record[rows] >> 16


def as_table(header: Header, records: Array) -> Array:
    """View `File.records` as one row of bytes for each record."""
    return records[LEAD:].reshape(-1, header.record_bytes)


def calibrations(signals: Sequence[Signal]) -> Floats:
    """Return the signals' offsets and gains. Where a range is empty, levels are the values."""
    return np.array([signal.calibration or (0.0, 1.0) for signal in signals]).T


def to_levels(rows: Array, signals: Sequence[Signal]) -> Array:
    """Round values to their nearest levels."""
    offsets, gains = calibrations(signals)
    levels = rows / gains
    levels -= offsets
    return np.rint(levels, out=levels)


def blocks_of_records(n_records: int, header: Header) -> list[tuple[int, int]]:
    """Give the start and stop of runs of records that each hold about one block of values."""
    size = max(1, BLOCK_VALUES * header.sample_bytes // header.record_bytes)
    return [(start, min(start + size, n_records)) for start in range(0, n_records, size)]


def ceiling(numerator: int, denominator: int) -> int:
    """Divide, rounding up."""
    return -(-numerator // denominator)


def _read_header(path: Path) -> Header:
    with path.open("rb") as file:
        # The version is not checked, since some recorders put other things there.
        first = file.read(PART_BYTES).replace(b"\0", b" ")
        if not first[SIGNAL_COUNT].strip().isdigit():
            raise LagsepError(f"{path} is not an EDF or BDF file.")
        size = PART_BYTES * (1 + int(first[SIGNAL_COUNT]))
        file.seek(0)
        content = file.read(size)
    if int(first[HEADER_LENGTH]) != size:
        raise ValueError("its header has the wrong length")
    if len(content) < size:
        raise LagsepError(f"{path} is truncated: it ends inside its header.")
    header = Header.parse(content)
    if header.record_seconds == 0:
        raise LagsepError(f"{path} holds only annotations, and no signals.")
    if not header.record_seconds > 0:
        raise ValueError("its records have no duration")
    return header


def _is_filler(path: Path, header: Header, n_bytes: int) -> bool:
    """Say whether the last bytes of a file hold nothing."""
    with path.open("rb") as file:
        file.seek(-n_bytes, os.SEEK_END)
        pieces = iter(lambda: file.read(header.record_bytes), b"")
        return not any(piece.strip(_FILLER) for piece in pieces)


def _view(header: Header, records: Array, run: Sequence[Signal], dtype: str, shift: int) -> Array:
    """View the bytes that start `shift` bytes into each sample, as (signals, records, samples)."""
    step = header.sample_bytes
    count = run[0].per_record
    shape = (len(run), (len(records) - LEAD) // header.record_bytes, count)
    offset = LEAD + run[0].first_sample * step + shift
    return np.ndarray(shape, dtype, records, offset, (count * step, header.record_bytes, step))
