"""Writing EDF and BDF record by record, in ranges that hold every value."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from lagsep.arrays import Array
from lagsep.errors import LagsepError, counted, listing, warn
from lagsep.io.edf.layout import (
    ANNOTATIONS,
    DISGUISED,
    RECORD_COUNT,
    RESERVED,
    SIGNAL_COUNT,
    File,
    Layout,
    Signal,
    runs,
    slabs,
)
from lagsep.io.edf.reading import SKIPPED, read
from lagsep.io.options import ReadOptions
from lagsep.io.samples import extremes, needed_rate, replaced_columns, segment_annotations
from lagsep.progress import track
from lagsep.recording import Recording

_MOST_SIGNALS = 9_999
_MOST_RECORD_VALUES = 1 << 20


def write(path: Path, recording: Recording) -> None:
    """Write EDF+ or BDF+. Seams, gaps and the padding of the last record are annotated."""
    if recording.n_channels >= _MOST_SIGNALS:
        raise LagsepError(f"{path.name} can hold {_MOST_SIGNALS - 1:,} channels at most.")
    per_record, seconds = _record_size(path, recording)
    n_samples, n_records = recording.n_samples, -(-recording.n_samples // per_record)
    gaps: list[tuple[int, int, str]] = []
    lows, highs = extremes(path, _noting_gaps(recording, gaps))
    marks = [*segment_annotations(recording), *gaps]
    if padding := n_records * per_record - n_samples:
        marks.append((n_samples, padding, SKIPPED))
    texts: defaultdict[int, str] = defaultdict(str)
    for onset, duration, text in marks:
        times = (f"{count * float(seconds) / per_record:.9f}" for count in (onset, duration))
        texts[onset // per_record] += "+{}\x15{}\x14{}\x14\0".format(*times, text)
    room = len(f"+{n_records * seconds:f}\x14\x14\0") + max(map(len, texts.values()), default=0)

    header = _new_header(path, recording, per_record, float(seconds), room)
    header[RECORD_COUNT] = b"%-8d" % n_records
    for index, (low, high) in enumerate(zip(lows, highs, strict=True)):
        _set_range(header, index, low, high)
    layout = Layout.parse(bytes(header))
    *signals, annotations = layout.signals
    room, fill = annotations.per_record * layout.width, np.clip(0, lows, highs)
    with path.open("wb") as file:
        file.write(header)
        for start, stop in _tracked_slabs(n_records, layout):
            records = np.empty((stop - start) * layout.record_bytes + 1, np.uint8)
            rows = recording.read(start * per_record, min(stop * per_record, n_samples))
            rows = np.where(np.isnan(rows), fill, rows) if gaps else rows
            if missing := (stop - start) * per_record - len(rows):
                rows = np.pad(rows, [(0, missing), (0, 0)], "edge")
            levels = _to_levels(rows, signals)
            # The ranges hold every value, so this undoes nothing but a rounding error.
            _put(
                layout, records, signals, levels.clip(*signals[0].fields.digital_range, out=levels)
            )
            lines = [f"+{at * seconds:f}\x14\x14\0{texts.get(at, '')}" for at in range(start, stop)]
            table = records[1:].reshape(stop - start, -1)
            table[:, -room:] = np.array(lines, f"S{room}").view(np.uint8).reshape(-1, room)
            file.write(table.data)
    if n_missing := sum(duration for _, duration, _ in gaps):
        warn(
            f"{path.name} cannot hold missing values. It has {counted(n_missing, 'sample')} "
            f"filled in and annotated as {SKIPPED}."
        )
    if coarse := [
        name
        for name, signal, span in zip(recording.channel_names, signals, highs - lows, strict=True)
        if 0 < span < 1000 * signal.calibration()[1]
    ]:
        warn(f"{path.name} rounds {listing(coarse)} coarsely, because of a large offset.")


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Copy every byte but the changed samples, and the range of a signal that has outgrown it."""
    source = File.open(original)
    replaced_columns(read(original, ReadOptions(recording.channel_names)), recording)
    header = bytearray(source.layout.header)
    header[RECORD_COUNT] = b"%-8d" % source.n_records
    if outgrown := _copy(path, recording, source, Layout.parse(bytes(header))):
        for signal, levels in outgrown:
            offset, gain = signal.calibration()
            ends = [*(levels + offset) * gain, *signal.fields.physical_range]
            _set_range(header, signal.index, min(ends), max(ends))
        if _copy(path, recording, source, Layout.parse(bytes(header))):
            raise LagsepError(f"{path.name} cannot hold these values. Write another format.")


def _copy(
    path: Path, recording: Recording, source: File, layout: Layout
) -> list[tuple[Signal, Array]]:
    """Write the copy under a header. Return the signals that overstep it, with their end levels."""
    by_name = {signal.name: signal for signal in layout.signals}
    signals = [by_name[name] for name in recording.channel_names]
    count, limit = signals[0].per_record, 1 << (8 * layout.width - 1)
    bottoms, tops = (
        np.sort([signal.fields.digital_range for signal in signals]).clip(-limit, limit - 1).T
    )
    outgrown, least, most = np.zeros(len(signals), bool), tops, bottoms
    with path.open("wb") as file:
        file.write(layout.header)
        for start, stop in _tracked_slabs(source.n_records, layout):
            end = min(stop * count, recording.n_samples)
            levels = _to_levels(recording.read(start * count, end), signals)
            lows, highs = levels.min(axis=0), levels.max(axis=0)
            if not np.isfinite([lows, highs]).all():
                raise LagsepError(
                    f"{path.name} cannot keep its original's annotations and mark new gaps or "
                    "infinities. Write another format."
                )
            least, most = np.minimum(least, lows), np.maximum(most, highs)
            if (((lows < bottoms) | (highs > tops)) & ~outgrown).any():
                # Some recorders overstep their own range. Only changed samples count against it.
                changed = levels != source.read_levels(signals, start * count, end)
                outgrown |= (changed & ((levels < bottoms) | (levels > tops))).any(axis=0)
            if not outgrown.any():
                if end < stop * count:
                    levels = np.vstack([levels, source.read_levels(signals, end, stop * count)])
                records = np.array(source.records(start, stop))
                _put(layout, records, signals, levels)
                file.write(records[1:].data)
    # A value may lie half a level beyond the one that it was rounded to.
    ends = np.column_stack([least - 0.5, most + 0.5])
    return [(signals[column], ends[column]) for column in np.flatnonzero(outgrown)]


def _to_levels(rows: Array, signals: Sequence[Signal]) -> Array:
    offsets, gains = np.array([signal.calibration() for signal in signals]).T
    levels = rows / gains
    levels -= offsets
    return np.rint(levels, out=levels)


def _put(layout: Layout, records: Array, signals: Sequence[Signal], levels: Array) -> None:
    by_signal = levels.astype(np.int32).T
    for row, run in runs(signals):
        part = by_signal[row : row + len(run)]
        layout.put_levels(records, run, part.reshape(len(run), -1, run[0].per_record))


def _tracked_slabs(n_records: int, layout: Layout) -> Iterator[tuple[int, int]]:
    spans = list(slabs(n_records, layout))
    yield from track(spans, "Writing", len(spans))


def _noting_gaps(
    recording: Recording, gaps: list[tuple[int, int, str]]
) -> Iterator[tuple[int, Array]]:
    """Yield the blocks, and add each run of rows with a missing value to `gaps`."""
    for start, rows in recording.blocks("Scaling"):
        if (missing := np.isnan(rows)).any():
            edges = np.flatnonzero(np.diff(missing.any(axis=1), prepend=False, append=False))
            gaps += [(start + a, b - a, SKIPPED) for a, b in edges.reshape(-1, 2).tolist()]
        yield start, rows


def _record_size(path: Path, recording: Recording) -> tuple[int, Decimal]:
    """Choose the samples and the seconds of a record: about one second, unless that is too much."""
    rate = needed_rate(path, recording)
    per_second = rate * recording.n_channels
    shrink = 10.0 ** max(0, np.ceil(np.log10(per_second / _MOST_RECORD_VALUES)))
    per_record = max(1, round(rate / shrink))
    seconds = Decimal(f"{per_record / rate + 5e-8:.7f}"[:8]).normalize()
    if seconds < Decimal("0.0001") or abs(float(seconds) * rate / per_record - 1) > 1e-4:
        raise LagsepError(f"{path.name} cannot hold a sampling rate of {rate:g} Hz.")
    return per_record, seconds.quantize(1) if seconds == int(seconds) else seconds


def _new_header(
    path: Path, recording: Recording, per_record: int, seconds: float, room: int
) -> bytearray:
    """Build a header, with `room` bytes in each record for annotations and no ranges yet."""
    letter = path.suffix[1].upper()
    kinds: Any = (
        (edfio.Bdf, edfio.BdfSignal, 3) if letter == "B" else (edfio.Edf, edfio.EdfSignal, 2)
    )
    file_class, signal_class, width = kinds
    labels = [_ascii(name, 16) for name in recording.channel_names]
    if renamed := [
        n for n, label in zip(recording.channel_names, labels, strict=True) if n != label
    ]:
        warn(f"{path.name} holds 16 ASCII characters of a name, which changes {listing(renamed)}.")
    units = [_ascii(unit, 8) for unit in recording.units or [""] * len(labels)]
    columns = [(label, unit, per_record) for label, unit in zip(labels, units, strict=True)]
    columns.append((letter + DISGUISED.decode(), "", -(-room // width)))
    signals = [
        signal_class(np.zeros(count), count / seconds, label=label, physical_dimension=unit)
        for label, unit, count in columns
    ]
    whole = file_class(signals, data_record_duration=seconds).to_bytes()
    header = bytearray(whole[: 256 * (len(signals) + 1)].replace(DISGUISED, ANNOTATIONS))
    header[RESERVED] = f"{letter}DF+C".encode().ljust(44)
    return header


def _set_range(header: bytearray, index: int, low: float, high: float) -> None:
    """Spread all of a signal's levels over a range, rounded outwards to what the header holds."""
    n_signals, limit = int(header[SIGNAL_COUNT]), 1 << (23 if header[0] == 0xFF else 15)
    high = high if high > low else low + max(1, abs(low))
    fields = [_short(low, ROUND_FLOOR), _short(high, ROUND_CEILING), str(-limit), str(limit - 1)]
    # Each field is stored for all signals together, after 104 bytes of text for each signal.
    for place, text in enumerate(fields):
        at = 256 + n_signals * (104 + 8 * place) + 8 * index
        header[at : at + 8] = text.encode().ljust(8)


def _short(value: float, rounding: str) -> str:
    """Write as many digits of a number as fit in 8 characters."""
    rounded = (Context(digits, rounding).normalize(Decimal(value)) for digits in range(8, 0, -1))
    return next(text for one in rounded for text in (f"{one:f}", f"{one:E}") if len(text) <= 8)


def _ascii(text: str, length: int) -> str:
    plain = unicodedata.normalize("NFKD", text).replace("μ", "u").encode("ascii", "ignore").decode()
    return "".join(filter(str.isprintable, plain))[:length].strip()
