"""A new EDF+ or BDF+ file, written record by record, in ranges that hold every value."""

from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import edfio
import numpy as np

from lagsep.arrays import Array, Floats
from lagsep.errors import LagsepError, counted, listing, warn
from lagsep.io.edf.annotations import record_texts
from lagsep.io.edf.header import (
    ANNOTATIONS,
    ORDINARY_ANNOTATIONS,
    PART_BYTES,
    VARIANT,
    Header,
    level_limit,
    set_range,
    set_record_count,
)
from lagsep.io.edf.records import (
    LEAD,
    as_table,
    blocks_of_records,
    calibrations,
    ceiling,
    put_levels,
    to_levels,
)
from lagsep.io.extras import NO_EXTRAS, Extras
from lagsep.io.names import ascii_names, in_ascii
from lagsep.io.samples import extremes, needed_rate
from lagsep.progress import track
from lagsep.recording import Recording
from lagsep.recording.annotations import SKIPPED, Annotation, with_segments
from lagsep.recording.units import usual_spelling

_MOST_SIGNALS = 9_999
_LABEL_LENGTH = 16
_UNIT_LENGTH = 8
#: The standard allows a record 61,440 bytes. The rest is left for annotations.
_MOST_RECORD_BYTES = 60_000
#: A record's duration is written in 8 characters, as in 0.015625.
_DURATION_DIGITS = 7
#: The relative error of a sampling rate that is put up with.
_RATE_TOLERANCE = 1e-4
#: A signal that spans fewer levels than this is rounded by more than a thousandth of its span.
_FEW_LEVELS = 1_000
#: The years that the header's two digits stand for.
_YEARS = range(1985, 2085)


class _Kind(NamedTuple):
    letter: str
    sample_bytes: int
    file: Any
    signal: Any


_KINDS = {
    ".edf": _Kind("E", 2, edfio.Edf, edfio.EdfSignal),
    ".bdf": _Kind("B", 3, edfio.Bdf, edfio.BdfSignal),
}


class _Survey(NamedTuple):
    """Each channel's least and greatest value and whether all are whole, and the gaps."""

    lows: Floats
    highs: Floats
    whole: Array
    gaps: list[Annotation]


def write(path: Path, recording: Recording, extras: Extras = NO_EXTRAS) -> None:
    """Write EDF+ or BDF+. Seams, gaps and the padding of the last record are annotated."""
    if recording.n_channels >= _MOST_SIGNALS:
        raise LagsepError(f"{path.name} can hold {_MOST_SIGNALS - 1:,} channels at most.")
    per_record, seconds = _record_size(path, recording)
    n_records = ceiling(recording.n_samples, per_record)
    survey = _survey(path, recording)
    annotations = [*with_segments(extras.annotations, recording), *survey.gaps]
    if padding := n_records * per_record - recording.n_samples:
        annotations.append(Annotation(recording.n_samples, padding, SKIPPED))
    texts = record_texts(annotations, per_record / float(seconds), n_records, seconds)

    room = max(map(len, texts))
    content = _new_header(path, recording, per_record, float(seconds), room, extras.start)
    set_record_count(content, n_records)
    _set_ranges(content, survey)
    header = Header.parse(bytes(content))
    _warn_of_losses(path, header, survey)
    _write_records(path, recording, header, survey, texts)


def _write_records(
    path: Path, recording: Recording, header: Header, survey: _Survey, texts: list[bytes]
) -> None:
    *signals, text_signal = header.signals
    per_record = signals[0].per_record
    room = text_signal.per_record * header.sample_bytes
    fill = np.clip(0, survey.lows, survey.highs)
    blocks = blocks_of_records(len(texts), header)
    with path.open("wb") as file:
        file.write(header.content)
        for start, stop in track(blocks, "Writing", len(blocks)):
            rows = recording.read(start * per_record, min(stop * per_record, recording.n_samples))
            if survey.gaps:
                rows = np.where(np.isnan(rows), fill, rows)
            if padding := (stop - start) * per_record - len(rows):
                rows = np.pad(rows, [(0, padding), (0, 0)], "edge")
            levels = to_levels(rows, signals)
            # The ranges hold every value, so this undoes nothing but a rounding error.
            levels.clip(*signals[0].fields.digital_range, out=levels)
            records = np.empty(LEAD + (stop - start) * header.record_bytes, np.uint8)
            put_levels(header, records, signals, levels)
            table = as_table(header, records)
            table[:, -room:] = np.array(texts[start:stop], f"S{room}")[:, None].view(np.uint8)
            file.write(table.data)


def _survey(path: Path, recording: Recording) -> _Survey:
    ends = []
    whole = np.ones(recording.n_channels, bool)
    gaps = []
    for start, rows in recording.blocks("Scaling"):
        ends.append((start, np.array([np.fmin.reduce(rows), np.fmax.reduce(rows)], np.float64)))
        for candidates in (rows[:1], rows):  # The first row rules out nearly all channels.
            whole[whole] = (np.rint(candidates[:, whole]) == candidates[:, whole]).all(axis=0)
        if (missing := np.isnan(rows)).any():
            edges = np.flatnonzero(np.diff(missing.any(axis=1), prepend=False, append=False))
            for first, last in edges.reshape(-1, 2).tolist():
                gaps.append(Annotation(start + first, last - first, SKIPPED))
    return _Survey(*extremes(path, ends), whole, gaps)


def _set_ranges(header: bytearray, survey: _Survey) -> None:
    limit = level_limit(header)
    for index, (low, high) in enumerate(zip(survey.lows, survey.highs, strict=True)):
        # Whole numbers, such as a trigger's codes, get a level each and so stay exact.
        if survey.whole[index] and high - low < 2 * limit:
            low = min(max(-limit, high + 1 - 2 * limit), low)
            high = low + 2 * limit - 1
        set_range(header, index, low, high)


def _warn_of_losses(path: Path, header: Header, survey: _Survey) -> None:
    if n_missing := sum(int(gap.duration) for gap in survey.gaps):
        warn(
            f"{path.name} cannot hold missing values. It has {counted(n_missing, 'sample')} "
            f"filled in and annotated as {SKIPPED}."
        )
    signals = header.signals[:-1]
    _, gains = calibrations(signals)
    n_levels = (survey.highs - survey.lows) / gains
    exact = (n_levels == 0) | (survey.whole & (gains == 1))
    if coarse := [signals[at].name for at in np.flatnonzero(~exact & (n_levels < _FEW_LEVELS))]:
        warn(f"{path.name} rounds {listing(coarse)} coarsely, because of a large offset.")


def _record_size(path: Path, recording: Recording) -> tuple[int, Decimal]:
    """Choose the samples and the seconds of a record, whose ratio must give the sampling rate."""
    rate = needed_rate(path, recording)
    row_bytes = recording.n_channels * _KINDS[path.suffix.lower()].sample_bytes
    counts = np.arange(1, min(max(round(rate), 1), _MOST_RECORD_BYTES) + 1)
    decimals = _DURATION_DIGITS - len(str(round(counts[-1] / rate)))
    durations = np.round(counts / rate, decimals)
    errors = np.abs(durations * rate / counts - 1).round(12)
    excess = np.maximum(counts * row_bytes - _MOST_RECORD_BYTES, 0)
    # The last key counts most: a true rate, then the standard's size, an even part of a second,
    # and a long record.
    best = np.lexsort([-counts, errors, rate % counts != 0, excess, errors > 0])[0]
    if errors[best] > _RATE_TOLERANCE or "e" in str(durations[best]):
        raise LagsepError(f"{path.name} cannot hold a sampling rate of {rate:g} Hz.")
    return int(counts[best]), Decimal(str(durations[best]).removesuffix(".0"))


def _new_header(
    path: Path,
    recording: Recording,
    per_record: int,
    seconds: float,
    room: int,
    start: datetime | None,
) -> bytearray:
    """Build a header, with `room` bytes in each record for annotations and no ranges yet."""
    kind = _KINDS[path.suffix.lower()]

    def signal(count: int, label: str, unit: str = "") -> Any:
        return kind.signal(np.zeros(count), count / seconds, label=label, physical_dimension=unit)

    labels = ascii_names(path, recording.channel_names, _LABEL_LENGTH)
    given = recording.units or [""] * len(labels)
    units = [in_ascii(usual_spelling(unit))[:_UNIT_LENGTH] for unit in given]
    signals = [signal(per_record, label, unit) for label, unit in zip(labels, units, strict=True)]
    signals.append(signal(ceiling(room, kind.sample_bytes), kind.letter + ORDINARY_ANNOTATIONS))
    edf = kind.file(signals, data_record_duration=seconds)
    if start and start.year in _YEARS:
        edf.recording = edfio.Recording(startdate=start.date())
        edf.starttime = start.time().replace(microsecond=0)
    content = edf.to_bytes()[: PART_BYTES * (len(signals) + 1)]
    header = bytearray(content.replace(ORDINARY_ANNOTATIONS.encode(), ANNOTATIONS.encode()))
    header[VARIANT] = f"{kind.letter}DF+C".encode()
    return header
