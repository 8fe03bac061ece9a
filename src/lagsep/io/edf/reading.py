"""Which signals of an EDF or BDF file make the recording, and where it is interrupted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from lagsep.arrays import Floats
from lagsep.errors import LagsepError, counted, listing
from lagsep.io.edf.annotations import SKIPPED, read_annotations
from lagsep.io.edf.header import Signal
from lagsep.io.edf.records import File, blocks_of_records, calibrations, get_levels, runs
from lagsep.io.options import ReadOptions
from lagsep.recording import Recording
from lagsep.recording.annotations import Annotation, annotated_segments, to_sample
from lagsep.recording.unwanted import TRIGGER


def read(path: Path, options: ReadOptions) -> Recording:
    """Open the signals at the file's main rate, in their physical units."""
    options.refuse(path, "transpose", "variable")
    file = File.open(path)
    if not file.n_records:
        raise LagsepError(f"{path} holds no samples.")
    signals, notes = _choose(file, options)
    offsets, gains = calibrations(signals)

    def read_rows(start: int, stop: int) -> Floats:
        rows = file.read_levels(signals, start, stop)
        rows += offsets
        rows *= gains
        return rows

    annotations = read_annotations(file, signals[0].per_record)
    n_samples = _length_without_padding(file, signals[0].per_record, annotations)
    segments, segment_notes = annotated_segments(n_samples, annotations)
    recording = Recording.from_reader(
        read_rows,
        (n_samples, len(signals)),
        channel_names=[signal.name for signal in signals],
        sampling_rate=file.header.rate(signals[0]),
        units=[signal.unit for signal in signals],
        notes=[*file.notes, *notes, *segment_notes],
        resolution=np.abs(gains),
    )
    return replace(recording, segments=segments)


def _choose(file: File, options: ReadOptions) -> tuple[list[Signal], list[str]]:
    header = file.header
    signals = {signal.name: signal for signal in header.signals if not signal.holds_annotations}
    rates = {
        name: f"{one.per_record / header.record_seconds:g} Hz" for name, one in signals.items()
    }
    unwanted = {name: "status or trigger" for name in signals if TRIGGER.search(name)}
    unwanted |= {name: "empty range" for name in signals if not signals[name].calibration}
    if options.channels is None:
        names, _ = options.pick(list(signals), unwanted)
        unwanted |= dict.fromkeys(_flat(file, [signals[name] for name in names]), "flat")
        names, _ = options.pick(list(signals), unwanted)
        # The main rate holds the most samples, but one channel alone has nothing to be parted from.
        counts = Counter(signals[name].per_record for name in names)
        main = max(counts, key=lambda size: (counts[size] > 1, counts[size] * size))
        unwanted |= {
            name: f"sampled at {rates[name]}, not {main / header.record_seconds:g} Hz"
            for name in names
            if signals[name].per_record != main
        }
    label = f"{'B' if header.sample_bytes == 3 else 'E'}DF Annotations"
    exclude = [name for name in options.exclude or () if name != label]
    names, notes = replace(options, exclude=exclude).pick(list(signals), unwanted)
    if len({signals[name].per_record for name in names}) > 1:
        found = listing(f"{name} at {rates[name]}" for name in names)
        raise LagsepError(
            f"The channels must share one sampling rate, but {file.path} has {found}."
        )
    if options.channels is None and (hidden := len(header.signals) - len(signals)):
        notes.append(f"Left out {label} ({counted(hidden, 'channel')} of text).")
    if repeats := [
        name for name in names if name.count("#") > signals[name].fields.label.count("#")
    ]:
        notes.append(f"Labels that repeat were numbered: {listing(repeats)}.")
    return [signals[name] for name in names], notes


def _flat(file: File, signals: Sequence[Signal]) -> list[str]:
    """Name the signals that never change. The first record clears nearly all others."""
    header = file.header
    opening = file.records(0, 1)
    for start, stop in [(0, 1), *blocks_of_records(file.n_records, header)]:
        if not signals:
            break
        records = file.records(start, stop)
        suspects: list[Signal] = []
        for _, run in runs(signals):
            first = get_levels(header, opening, run, slice(1))
            suspects += compress(run, (get_levels(header, records, run) == first).all(axis=(1, 2)))
        signals = suspects
    return [signal.name for signal in signals]


def _length_without_padding(file: File, per_record: int, annotations: list[Annotation]) -> int:
    """Count the samples, but for those that only fill up the last record."""
    n_samples = file.n_records * per_record
    padding = [
        to_sample(onset)
        for onset, duration, text in annotations
        if text == SKIPPED
        and to_sample(duration) < per_record
        and to_sample(onset + duration) == n_samples
    ]
    return min([n_samples, *padding])
