"""The files that hold a fit's sources."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from lagsep import io
from lagsep.arrays import Array
from lagsep.errors import LagsepError
from lagsep.io.npy import write_rows
from lagsep.progress import track
from lagsep.recording import Recording
from lagsep.separation import Separation

_SOUND = ("wav", "flac")
_TIMED = (*_SOUND, "edf", "bdf")
FORMATS = ("csv", "tsv", "xlsx", "npy", "npz", "mat", *_TIMED, "none")
#: Up to so many values, the sources are a table by default.
_TABLE_VALUES = 500_000
#: Sources have unit variance and no offset, so half the bytes lose nothing that matters.
_NPY_TYPE = np.dtype(np.float32)


def names(arguments: Namespace, recording: Recording, count: int) -> list[str]:
    """Name the files for so many sources. Sound has one each, and any other format one in all."""
    suffix = arguments.sources or _default_format(arguments, recording)
    if suffix in _TIMED and not recording.sampling_rate:
        raise LagsepError(f"Sources as {suffix} need a sampling rate. Give --sampling-rate.")
    if suffix in _SOUND:
        return [f"source{index}.{suffix}" for index in range(count)]
    if suffix == "none":
        return []
    return [f"sources.{suffix}"]


def _default_format(arguments: Namespace, recording: Recording) -> str:
    if are_sound(arguments.files):
        return "wav"
    if recording.n_samples * recording.n_channels <= _TABLE_VALUES:
        return "csv"
    return "npy"


def are_sound(files: Sequence[str | Path]) -> bool:
    """Say whether all these are sound files."""
    return all(Path(file).suffix.lower()[1:] in _SOUND for file in files)


def write(paths: list[Path], sources: Recording) -> None:
    """Write sound as a playable file for each source, and anything else as one file."""
    if not paths:
        return
    if are_sound(paths):
        from lagsep.io.sound import playable, write_apart

        write_apart(paths, playable(sources))
    elif paths[0].suffix == ".npy":
        with paths[0].open("wb") as file:
            write_rows(file, sources.shape, _NPY_TYPE, sources.blocks("Writing"))
    else:
        io.write(paths[0], sources)


@contextmanager
def writing(paths: list[Path], fit: Separation, recording: Recording) -> Iterator[Recording]:
    """Write a recording's sources, and yield the recording for other work.

    An NPY file, which a long recording gets, grows as that work reads on. One pass serves both.
    """
    if [path.suffix for path in paths] != [".npy"]:
        write(paths, fit.stream_sources(recording))
        yield recording
        return
    with paths[0].open("wb") as file:
        growing = _GrowingFile(file, fit, recording)
        yield replace(recording, read=growing.read)
        growing.finish()


class _GrowingFile:
    """An NPY file of sources, which takes each row when a reader of the recording comes to it."""

    def __init__(self, file: IO[bytes], fit: Separation, recording: Recording) -> None:
        self._file = file
        self._fit = fit
        self._recording = recording
        self._written = 0
        write_rows(file, (recording.n_samples, fit.n_components), _NPY_TYPE, blocks=[])

    def read(self, start: int, stop: int) -> Array:
        """Return rows of the recording, and append the sources of those that are next."""
        rows = self._recording.read(start, stop)
        if start <= self._written < stop:
            at_hand = replace(
                self._recording, read=lambda low, high: rows[low - start : high - start]
            )
            sources = self._fit.stream_sources(at_hand).read(self._written, stop)
            self._file.write(np.ascontiguousarray(sources, _NPY_TYPE).data)
            self._written = stop
        return rows

    def finish(self) -> None:
        """Append the rows that no reader came to."""
        n_samples = self._recording.n_samples
        size = self._recording.block_rows
        starts = range(self._written, n_samples, size)
        for start in track(starts, "Writing", len(starts)):
            self.read(start, min(start + size, n_samples))
