"""PhysioNet's WFDB records, through wfdb: a header (.hea) and its files of samples."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import wfdb

from lagsep.arrays import Floats
from lagsep.io.extras import Extras
from lagsep.io.options import ReadOptions
from lagsep.io.rates import at_rate_of, choose_signals, numbered
from lagsep.recording import Recording
from lagsep.recording.annotations import Annotation

#: The suffix of a record's reference annotations.
_ANNOTATOR = "atr"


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
    if path.with_suffix(f".{_ANNOTATOR}").is_file():
        marks = wfdb.rdann(record.name, _ANNOTATOR)
        onsets = marks.sample * whole.sampling_rate / marks.fs
        for onset, symbol, note in zip(onsets, marks.symbol, marks.aux_note, strict=True):
            annotations.append(Annotation(onset, 0.0, f"{symbol} {note}".strip(" \0")))
    return whole, Extras(annotations, record.header.base_datetime, stranded=stranded)


def parts(path: Path) -> list[Path]:
    """List the files of samples."""
    header = wfdb.rdheader(str(path.with_suffix("")), rd_segments=True)
    segments = filter(None, getattr(header, "segments", [header]))
    return [path.parent / name for segment in segments for name in segment.file_name]


class _Record:
    """A record's header. A frame holds one or more samples of each signal."""

    def __init__(self, path: Path) -> None:
        self.name = str(path.with_suffix(""))
        self.header = wfdb.rdheader(self.name, rd_segments=True)
        self.frames = partial(wfdb.rdrecord, self.name, smooth_frames=False)
        self.whole: Any = None
        if self.header.sig_len is None:  # Without its length, wfdb reads a record only whole.
            self.whole = self.frames()
        self.n_frames = (self.whole or self.header).sig_len
        # A record of several segments has its signals described in the first of them.
        self.signals = next(filter(None, getattr(self.header, "segments", [self.header])))
        self.names = numbered(self.signals.sig_name)
        per_frame = zip(self.names, self.signals.samps_per_frame, strict=True)
        self.rates = {name: float(self.header.fs * count) for name, count in per_frame}

    def open(self, names: list[str], notes: list[str] | None = None) -> Recording:
        """Make a recording of signals that share a rate. Invalid samples are gaps."""
        channels = [self.names.index(name) for name in names]
        count = self.signals.samps_per_frame[channels[0]]

        def read_rows(start: int, stop: int) -> Floats:
            if start == stop:
                return np.empty((0, len(channels)))
            if self.whole:
                return np.transpose([self.whole.e_p_signal[at][start:stop] for at in channels])
            first = start // count
            part = self.frames(int(first), int(-(-stop // count)), channels)
            return np.transpose(part.e_p_signal)[start - first * count : stop - first * count]

        return Recording.from_reader(
            read_rows,
            (self.n_frames * count, len(names)),
            channel_names=names,
            sampling_rate=self.rates[names[0]],
            units=[self.signals.units[at] for at in channels],
            resolution=1 / np.abs([self.signals.adc_gain[at] for at in channels]),
            notes=notes or [],
        )
