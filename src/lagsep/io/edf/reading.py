"""Which signals of an EDF or BDF file make the recording, and where it is interrupted."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from lagsep.arrays import Floats
from lagsep.errors import LagsepError, counted, listing
from lagsep.io.edf.layout import RESERVED, File, Signal, runs, slabs
from lagsep.io.options import ReadOptions
from lagsep.recording import Recording
from lagsep.recording.annotations import BAD, JOINS, annotated_segments, to_sample
from lagsep.recording.unwanted import TRIGGER

#: MNE's name for samples that were never recorded, such as those that fill up the last record.
SKIPPED = "BAD_ACQ_SKIP"

_ONSET = re.compile(rb"[+-]\d+(?:\.\d*)?(?=[\x14\x15])")
_RELEVANT = re.compile(rb"\x14(?:%s)" % "|".join([BAD, *JOINS]).encode(), re.I)
_ANNOTATION = re.compile(rb"([+-]\d+(?:\.\d*)?)(?:\x15(\d+(?:\.\d*)?))?\x14([^\0]*)")


def read(path: Path, options: ReadOptions) -> Recording:
    """Open the signals at the file's main rate, in their physical units."""
    options.refuse(path, "transpose", "variable")
    file = File.open(path)
    if not file.n_records:
        raise LagsepError(f"{path} holds no samples.")
    signals, notes = _choose(file, options)
    offsets, gains = np.array([signal.calibration() for signal in signals]).T

    def read_rows(start: int, stop: int) -> Floats:
        rows = file.read_levels(signals, start, stop)
        rows += offsets
        rows *= gains
        return rows

    n_samples, annotations = _interruptions(file, signals[0].per_record)
    segments, segment_notes = annotated_segments(n_samples, annotations)
    recording = Recording.from_reader(
        read_rows,
        (n_samples, len(signals)),
        channel_names=[signal.name for signal in signals],
        sampling_rate=signals[0].per_record / file.layout.record_seconds,
        units=[signal.unit for signal in signals],
        notes=[*notes, *segment_notes],
        resolution=np.abs(gains),
    )
    return replace(recording, segments=segments)


def _choose(file: File, options: ReadOptions) -> tuple[list[Signal], list[str]]:
    layout = file.layout
    signals = {signal.name: signal for signal in layout.signals if not signal.is_annotations}
    rates = {
        name: f"{one.per_record / layout.record_seconds:g} Hz" for name, one in signals.items()
    }
    unwanted = {name: "status or trigger" for name in signals if TRIGGER.search(name)}
    if options.channels is None:
        names, _ = options.pick(list(signals), unwanted)
        unwanted |= dict.fromkeys(_flat(file, [signals[name] for name in names]), "flat")
        names, _ = options.pick(list(signals), unwanted)
        # The main rate holds the most samples, but one channel alone has nothing to be parted from.
        counts = Counter(signals[name].per_record for name in names)
        main = max(counts, key=lambda size: (counts[size] > 1, counts[size] * size))
        unwanted |= {
            name: f"sampled at {rates[name]}, not {main / layout.record_seconds:g} Hz"
            for name in names
            if signals[name].per_record != main
        }
    label = f"{'B' if layout.width == 3 else 'E'}DF Annotations"
    exclude = [name for name in options.exclude or () if name != label]
    names, notes = replace(options, exclude=exclude).pick(list(signals), unwanted)
    if len({signals[name].per_record for name in names}) > 1:
        found = listing(f"{name} at {rates[name]}" for name in names)
        raise LagsepError(
            f"The channels must share one sampling rate, but {file.path} has {found}."
        )
    if options.channels is None and (hidden := len(layout.signals) - len(signals)):
        notes.append(f"Left out {label} ({counted(hidden, 'channel')} of text).")
    if repeats := [
        name for name in names if name.count("#") > signals[name].fields.label.count("#")
    ]:
        notes.append(f"Labels that repeat were numbered: {listing(repeats)}.")
    return [signals[name] for name in names], notes


def _flat(file: File, signals: Sequence[Signal]) -> list[str]:
    """Name the signals that never change. The first record clears nearly all others."""
    layout, opening = file.layout, file.records(0, 1)
    for start, stop in chain([(0, 1)], slabs(file.n_records, layout)):
        records, suspects = file.records(start, stop), []
        for _, run in runs(signals):
            first = layout.levels(opening, run, slice(1))
            same = (layout.levels(records, run) == first).all(axis=(1, 2))
            suspects += [signal for signal, is_flat in zip(run, same, strict=True) if is_flat]
        if not (signals := suspects):
            break
    return [signal.name for signal in signals]


def _interruptions(file: File, per_record: int) -> tuple[int, list[tuple[float, float, str]]]:
    """Return the length without padding, and the joins and bad spans, in samples."""
    n_samples, seconds = file.n_records * per_record, file.layout.record_seconds
    rate = per_record / seconds
    onsets, marks = _annotations(file)
    if np.isnan(onsets).any():
        if file.layout.header[RESERVED][3:5] == b"+D":
            raise LagsepError(f"{file.path} is discontinuous, but not every record has its time.")
        onsets = np.arange(file.n_records, dtype=np.float64) * seconds
    jumps = np.flatnonzero(np.abs(np.diff(onsets) - seconds) * rate > 0.5) + 1
    annotations = [(float(record * per_record), 0.0, JOINS[0]) for record in jumps]

    def position(time: float) -> float:
        record = max(int(np.searchsorted(onsets, time, "right")) - 1, 0)
        return record * per_record + min((time - onsets[record]) * rate, per_record)

    length = n_samples
    for onset, duration, text in marks:
        start, stop = position(onset), position(onset + duration)
        annotations.append((start, stop - start, text))
        if (
            text == SKIPPED
            and n_samples - per_record < to_sample(start) < to_sample(stop) == n_samples
        ):
            length = min(length, to_sample(start))
    return length, annotations


def _annotations(file: File) -> tuple[Floats, list[tuple[float, float, str]]]:
    """Read each record's time, and the annotations that may bear on the segments, in seconds."""
    layout = file.layout
    signals = [signal for signal in layout.signals if signal.is_annotations]
    onsets, marks = np.full(file.n_records, np.nan), []
    for start, stop in slabs(file.n_records, layout) if signals else ():
        records = file.records(start, stop)[1:].reshape(stop - start, -1)
        for signal in signals:
            size = signal.per_record * layout.width
            text = records[:, signal.first_byte : signal.first_byte + size].tobytes()
            if signal is signals[0]:
                times = (_ONSET.match(text, at) for at in range(0, len(text), size))
                onsets[start:stop] = [float(time[0]) if time else np.nan for time in times]
            if _RELEVANT.search(text):
                marks += [
                    (float(onset), float(duration or 0), description)
                    for onset, duration, texts in _ANNOTATION.findall(text)
                    for description in texts.decode("latin-1").split("\x14")
                    if description
                ]
    return onsets, marks
