"""Which signals of an EDF or BDF file make the recording, and where it is interrupted."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from lagsep.arrays import Floats
from lagsep.errors import LagsepError, counted, listing
from lagsep.io.edf.annotations import read_annotations
from lagsep.io.edf.header import Signal
from lagsep.io.edf.records import File, blocks_of_records, calibrations, get_levels, runs
from lagsep.io.extras import Extras
from lagsep.io.options import ReadOptions
from lagsep.io.rates import at_rate_of, choose_signals
from lagsep.recording import Recording
from lagsep.recording.annotations import SKIPPED, Annotation, annotated_segments, to_sample


def read(path: Path, options: ReadOptions) -> Recording:
    """Open the signals at the file's main rate, in their physical units."""
    options.refuse(path, "transpose", "variable")
    file = File.open(path)
    if not file.n_records:
        raise LagsepError(f"{path} holds no samples.")
    signals, notes = _choose(file, options)
    annotations = read_annotations(file, signals[0].per_record)
    n_samples = _length_without_padding(file, signals[0].per_record, annotations)
    segments, segment_notes = annotated_segments(n_samples, annotations)
    notes = [*file.notes, *notes, *segment_notes]
    return replace(_recording(file, signals), n_samples=n_samples, segments=segments, notes=notes)


def contents(path: Path, options: ReadOptions, names: list[str]) -> tuple[Recording, Extras]:
    """Return the signals at the rate of those named, the annotations and the date."""
    file = File.open(path)
    signals = _signals(file)
    rates = {name: file.header.rate(signal) for name, signal in signals.items()}
    same, stranded = at_rate_of(names[0], rates)
    annotations = read_annotations(file, signals[names[0]].per_record)
    whole = read(path, ReadOptions(same))
    return whole, Extras(annotations, file.header.start(), stranded=stranded)


def _signals(file: File) -> dict[str, Signal]:
    return {signal.name: signal for signal in file.header.signals if not signal.holds_annotations}


def _recording(file: File, signals: Sequence[Signal]) -> Recording:
    offsets, gains = calibrations(signals)

    def read_rows(start: int, stop: int) -> Floats:
        rows = file.read_levels(signals, start, stop)
        rows += offsets
        rows *= gains
        return rows

    return Recording.from_reader(
        read_rows,
        (file.n_records * signals[0].per_record, len(signals)),
        channel_names=[signal.name for signal in signals],
        sampling_rate=file.header.rate(signals[0]),
        units=[signal.unit for signal in signals],
        resolution=np.abs(gains),
    )


def _choose(file: File, options: ReadOptions) -> tuple[list[Signal], list[str]]:
    signals = _signals(file)
    unwanted: dict[str, str] = {}
    if options.channels is None:
        unwanted |= dict.fromkeys(_flat(file, list(signals.values())), "flat")
        unwanted |= {name: "empty range" for name in signals if not signals[name].calibration}
    text_label = "BDF Annotations" if file.header.sample_bytes == 3 else "EDF Annotations"
    exclude = [name for name in options.exclude or () if name != text_label]
    names, notes = choose_signals(
        file.path,
        replace(options, exclude=exclude),
        {name: file.header.rate(signal) for name, signal in signals.items()},
        unwanted,
        lambda names: _recording(file, [signals[name] for name in names]),
    )
    n_texts = len(file.header.signals) - len(signals)
    if n_texts and options.channels is None:
        notes.append(f"Left out {text_label} ({counted(n_texts, 'channel')} of text).")
    repeats = [name for name in names if "#" in name and name.rpartition("#")[0] in signals]
    if repeats:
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
