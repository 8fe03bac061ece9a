"""A copy of an EDF or BDF file in which only the samples of some signals differ."""

from pathlib import Path

import numpy as np

from lagsep.errors import LagsepError
from lagsep.io.edf.header import Header, Signal, level_limit, set_range, set_record_count
from lagsep.io.edf.reading import read
from lagsep.io.edf.records import File, as_table, blocks_of_records, put_levels, to_levels
from lagsep.io.options import ReadOptions
from lagsep.io.samples import DoesNotFitError, extremes, replaced_columns
from lagsep.progress import track
from lagsep.recording import Recording


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Copy every byte but the changed samples, and the range of a signal that has outgrown it."""
    replaced_columns(read(original, ReadOptions(recording.channel_names)), recording)
    source = File.open(original)
    content = bytearray(source.header.content)
    set_record_count(content, source.n_records)
    try:
        _copy(path, recording, source, Header.parse(bytes(content)))
    except DoesNotFitError:
        _widen(content, path, recording, _signals(source.header, recording))
        _copy(path, recording, source, Header.parse(bytes(content)))


def _signals(header: Header, recording: Recording) -> list[Signal]:
    by_name = {signal.name: signal for signal in header.signals}
    return [by_name[name] for name in recording.channel_names]


def _widen(header: bytearray, path: Path, recording: Recording, signals: list[Signal]) -> None:
    """Give each signal whose values leave its levels a range that holds them."""
    ends = np.array(extremes(path, recording.blocks("Scaling")))
    outgrown = _outside(to_levels(ends, signals), signals, level_limit(header)).any(axis=0)
    for column in np.flatnonzero(outgrown):
        values = [*ends[:, column], *signals[column].fields.physical_range]
        set_range(header, signals[column].number, min(values), max(values))


def _outside(levels: np.ndarray, signals: list[Signal], limit: int) -> np.ndarray:
    """Mark the levels that a signal's header does not allow, or that its samples cannot hold."""
    ranges = np.sort([signal.fields.digital_range for signal in signals])
    bottoms, tops = ranges.clip(-limit, limit - 1).T
    return (levels < bottoms) | (levels > tops)


def _copy(path: Path, recording: Recording, source: File, header: Header) -> None:
    """Write the copy under a header, or raise `DoesNotFitError`."""
    signals = _signals(header, recording)
    count = signals[0].per_record
    limit = level_limit(header.content)
    blocks = blocks_of_records(source.n_records, header)
    with path.open("wb") as file:
        file.write(header.content)
        for start, stop in track(blocks, "Writing", len(blocks)):
            end = min(stop * count, recording.n_samples)
            levels = to_levels(recording.read(start * count, end), signals)
            ends = np.array([levels.min(axis=0), levels.max(axis=0)])
            if not np.isfinite(ends).all():
                raise LagsepError(
                    f"{path.name} cannot keep its original's annotations and mark new gaps or "
                    "infinities. Write another format."
                )
            if _outside(ends, signals, limit).any():
                # Some recorders overstep their own range. Only changed samples count against it.
                changed = levels != source.read_levels(signals, start * count, end)
                if (changed & _outside(levels, signals, limit)).any():
                    raise DoesNotFitError
            if end < stop * count:
                padding = source.read_levels(signals, end, stop * count)
                levels = np.vstack([levels, padding])
            records = source.records(start, stop).copy()
            put_levels(header, records, signals, levels)
            file.write(as_table(header, records).data)
