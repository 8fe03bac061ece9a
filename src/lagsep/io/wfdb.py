"""PhysioNet's WFDB records, through wfdb: a header (.hea) and its files of samples."""

import math
from datetime import datetime
from pathlib import Path

import numpy as np
import wfdb

from lagsep.arrays import Floats
from lagsep.io.extras import Extras
from lagsep.io.options import ReadOptions
from lagsep.io.rates import at_rate_of, choose_signals, numbered
from lagsep.recording import Recording
from lagsep.recording.annotations import Annotation


def read(path: Path, options: ReadOptions) -> Recording:
    """Open the signals at the record's main rate, in their physical units."""
    options.refuse(path, "transpose", "variable")
    record = _Record(path)
    names, notes = choose_signals(path, options, record.rates, {}, record.open)
    return record.open(names, notes)


def contents(path: Path, options: ReadOptions, names: list[str]) -> tuple[Recording, Extras]:
    """Return the signals at the rate of those named, and the reference annotations."""
    record = _Record(path)
    same, stranded = at_rate_of(names[0], record.rates)
    whole = record.open(same)
    annotations = []
    if (annotated := path.with_suffix(".atr")).is_file():
        marks = wfdb.read_annotations(annotated)
        onsets = marks.sample * whole.sampling_rate / marks.fs
        for onset, symbol, note in zip(onsets, marks.symbol, marks.aux_note, strict=True):
            annotations.append(Annotation(onset, 0.0, f"{symbol} {note}".strip(" \0")))
    start = None
    if record.header.base_date and record.header.base_time:
        start = datetime.combine(record.header.base_date, record.header.base_time)
    return whole, Extras(annotations, start, stranded=stranded)


def parts(path: Path) -> list[Path]:
    """List the files of samples."""
    header = wfdb.read_header(path.with_suffix(".hea"))
    if isinstance(header, wfdb.SingleSegmentHeader):
        return [path.parent / signal.file_name for signal in header.signals]
    # A segment called "~" is a gap.
    segments = [path.with_name(f"{segment.name}.hea") for segment in header.segments]
    return [part for segment in segments if segment.is_file() for part in parts(segment)]


class _Record:
    """A record's header. A frame holds one or more samples of each signal."""

    def __init__(self, path: Path) -> None:
        self.path = path.with_suffix(".hea")
        self.header = wfdb.read_header(self.path)
        described = self.header
        if isinstance(self.header, wfdb.MultiSegmentHeader):
            described = wfdb.read_multi_segment_headers(self.path).signal_header
        names = numbered(signal.name for signal in described.signals)
        self.signals = dict(zip(names, described.signals, strict=True))
        self.rates = {
            name: float(self.header.fs * signal.samples_per_frame)
            for name, signal in self.signals.items()
        }
        self.n_frames = self.header.n_frames
        self.whole = None
        if self.n_frames is None:  # Without its length, wfdb reads a record only whole.
            self.whole = wfdb.read_record(self.path, layout="expanded").signals
            self.n_frames = self.whole.n_frames

    def open(self, names: list[str], notes: list[str] | None = None) -> Recording:
        """Make a recording of signals that share a rate. Invalid samples are gaps."""
        channels = [list(self.signals).index(name) for name in names]
        count = self.signals[names[0]].samples_per_frame

        def read_rows(start: int, stop: int) -> Floats:
            if start == stop:
                return np.empty((0, len(channels)))
            if self.whole is not None:
                return np.transpose([self.whole.values[at][start:stop] for at in channels])
            first = start // count
            frames = wfdb.read_record(
                self.path,
                layout="expanded",
                start=first,
                stop=math.ceil(stop / count),
                channels=channels,
            )
            return np.transpose(frames.signals.values)[start - first * count : stop - first * count]

        return Recording.from_reader(
            read_rows,
            (self.n_frames * count, len(names)),
            channel_names=names,
            sampling_rate=self.rates[names[0]],
            units=[self.signals[name].units for name in names],
            resolution=1 / np.abs([self.signals[name].adc_gain for name in names]),
            notes=notes or [],
        )
