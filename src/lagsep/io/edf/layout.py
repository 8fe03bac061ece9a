"""Where things are in an EDF or BDF file, and the integers in its records."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from pathlib import Path
from typing import Self

import edfio
import numpy as np

from lagsep.arrays import Array, Floats
from lagsep.errors import LagsepError
from lagsep.io.samples import mapped
from lagsep.recording.base import BLOCK_VALUES

RESERVED, RECORD_COUNT, SIGNAL_COUNT = slice(192, 236), slice(236, 244), slice(252, 256)

#: edfio hides the signals labelled "EDF Annotations". Under this spelling it treats them as data.
ANNOTATIONS, DISGUISED = b"DF Annotations", b"DF annotations"


@dataclass(frozen=True)
class Signal:
    """One signal's header, and the place of its samples in each record."""

    index: int
    name: str
    unit: str
    is_annotations: bool
    per_record: int
    first_byte: int
    fields: edfio.EdfSignal

    def calibration(self) -> tuple[float, float]:
        """Return the offset and gain in ``value = (level + offset) * gain``."""
        (low, high), (bottom, top) = self.fields.physical_range, self.fields.digital_range
        if not (abs(high - low) > 0 and top != bottom):
            raise ValueError(f"the range of {self.name} is empty")
        gain = (high - low) / (top - bottom)
        return high / gain - top, gain


@dataclass(frozen=True)
class Layout:
    """A header, and what follows from it."""

    header: bytes
    signals: list[Signal]
    record_seconds: float
    width: int
    record_bytes: int

    @classmethod
    def parse(cls, header: bytes) -> Self:
        """Take a header apart. Names are made unique."""
        bare = bytearray(header.replace(ANNOTATIONS, DISGUISED).replace(b"\0", b" "))
        bare[RECORD_COUNT] = b"0".ljust(8)
        if int(bare[184:192]) != len(header):
            raise ValueError("its header has the wrong length")
        edf = edfio.read_edf(bytes(bare), lazy_load_data=False, header_encoding="latin-1")
        width = 3 if header.startswith(b"\xff") else 2
        counts = [fields.samples_per_data_record for fields in edf.signals]
        starts = [0, *accumulate(width * count for count in counts)]
        if min(counts) < 1:
            raise ValueError("a signal has no samples")
        seen: Counter[str] = Counter()
        signals = []
        for index, fields in enumerate(edf.signals):
            label = fields.label.strip() or f"ch{index}"
            seen[label] += 1
            name = label if seen[label] == 1 else f"{label}#{seen[label]}"
            is_annotations = label[1:] == DISGUISED.decode()
            unit = fields.physical_dimension.strip()
            signals.append(
                Signal(index, name, unit, is_annotations, counts[index], starts[index], fields)
            )
        return cls(header, signals, edf.data_record_duration, width, starts[-1])

    def levels(self, records: Array, run: Sequence[Signal], within: slice = slice(None)) -> Array:
        """Decode adjacent signals from `File.records`, as (signals, records, samples)."""
        count, step = run[0].per_record, self.width
        shape = (len(run), (len(records) - 1) // self.record_bytes, count)
        strides = (count * step, self.record_bytes, step)
        if step == 2:
            return np.ndarray(shape, "<i2", records, run[0].first_byte + 1, strides)[..., within]
        # Read each three bytes with the one before them, which the shift then drops.
        return np.ndarray(shape, "<i4", records, run[0].first_byte, strides)[..., within] >> 8

    def put_levels(self, records: Array, run: Sequence[Signal], levels: Array) -> None:
        """Encode what `levels` decodes, into writable records that are laid out the same."""
        strides = (run[0].per_record * self.width, self.record_bytes, self.width)
        start = run[0].first_byte + 1
        np.ndarray(levels.shape, "<i2", records, start, strides)[...] = levels
        if self.width == 3:
            np.ndarray(levels.shape, "i1", records, start + 2, strides)[...] = levels >> 16


@dataclass(frozen=True)
class File:
    """A file whose length agrees with its header."""

    path: Path
    layout: Layout
    n_records: int

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the header, and count the records."""
        with path.open("rb") as file:
            header = file.read(256)
            if header[:8].strip(b" \0") not in (b"0", b"\xffBIOSEMI"):
                raise LagsepError(f"{path} is not an EDF or BDF file.")
            size = 256 * (1 + max(int(header[SIGNAL_COUNT].strip(b"\0")), 0))
            if len(header := header + file.read(size - 256)) < size:
                raise LagsepError(f"{path} is truncated: it ends inside its header.")
            if float(header[244:252].strip(b"\0")) == 0:
                raise LagsepError(f"{path} holds only annotations, and no signals.")
            layout = Layout.parse(header)
            if not 0 < layout.record_seconds < np.inf:
                raise ValueError("its records have no duration")
            n_records, rest = divmod(path.stat().st_size - size, layout.record_bytes)
            # A recorder writes -1 here, and may never come back with the count.
            if n_records < (declared := int(header[RECORD_COUNT].strip(b"\0"))):
                raise LagsepError(f"{path} is truncated: {n_records:,} of {declared:,} records.")
            file.seek(end := size + n_records * layout.record_bytes)
            if rest and (n_records != declared or file.read().strip(b"\0\x1a \r\n")):
                raise LagsepError(
                    f"{path} is truncated or damaged: it ends inside a record. Its first "
                    f"{end:,} bytes hold the whole records."
                )
        return cls(path, layout, n_records)

    def records(self, start: int, stop: int) -> Array:
        """Map these records' bytes, and the byte before them, for as long as the result lives."""
        size = self.layout.record_bytes
        offset = len(self.layout.header) + start * size - 1
        return mapped(self.path, offset, (stop - start) * size + 1)

    def read_levels(self, signals: Sequence[Signal], start: int, stop: int) -> Floats:
        """Read the levels of signals that share a rate, as (samples, signals)."""
        count = signals[0].per_record
        values = np.empty((len(signals), stop - start))
        # The end of one record, whole records, and the start of another.
        first = min(-(-start // count) * count, stop)
        last = max(stop // count * count, first)
        for low, high in ((start, first), (first, last), (last, stop)):
            if low == high:
                continue
            records = self.records(low // count, -(-high // count))
            within = slice(low % count, (high - 1) % count + 1)
            for row, run in runs(signals):
                levels = self.layout.levels(records, run, within)
                out = values[row : row + len(run), low - start : high - start]
                out.reshape(levels.shape, copy=False)[...] = levels
        return values.T


def slabs(n_records: int, layout: Layout) -> Iterator[tuple[int, int]]:
    """Give the start and stop of runs of records that each hold about one block of values."""
    size = max(1, BLOCK_VALUES * layout.width // layout.record_bytes)
    return ((start, min(start + size, n_records)) for start in range(0, n_records, size))


def runs(signals: Sequence[Signal]) -> Iterator[tuple[int, list[Signal]]]:
    """Group signals that lie side by side at one rate. Yield each group's place in the list too."""
    for _, group in groupby(enumerate(signals), lambda p: (p[1].index - p[0], p[1].per_record)):
        places, run = zip(*group, strict=True)
        yield places[0], list(run)
