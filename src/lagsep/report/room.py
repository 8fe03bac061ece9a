"""The page for a room: a spectrogram and a player for each source."""

import base64
import io
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from lagsep.arrays import TINY, Floats, to_numpy
from lagsep.convolutive.result import ConvolutiveSeparation
from lagsep.recording import Recording, as_recording
from lagsep.report import _environment, _template
from lagsep.report.drawing import sound
from lagsep.storage import PathLike, whole_file
from lagsep.version import __version__

#: A longer sound is shown and played for so long, where it is loudest.
_SECONDS = 15
#: Without a rate there is no player, and the excerpt is as long as this rate would make it.
_ASSUMED_RATE = 16_000
#: Excerpts start at multiples of so many samples.
_STEP = 4096

_COLUMNS = 900
_WINDOW_SECONDS = 0.032
_HIGHEST_HERTZ = 8000
_RANGE_DB = 60
#: From silence to the loudest tile. Its lightness only rises, so it also reads in grey.
_COLOURS = np.array([[8, 8, 30], [70, 20, 110], [190, 55, 80], [250, 150, 30], [252, 250, 190]])


@dataclass(frozen=True)
class Excerpt:
    """A stretch of one signal as data URLs, with the labels of its ends and its top frequency."""

    spectrogram: str
    audio: str | None
    start: str
    stop: str
    highest: str
    whole: bool


def write_room_report(
    path: PathLike,
    room: ConvolutiveSeparation,
    recording: Any,
    *,
    title: str | None = None,
    clean_command: Sequence[str] | None = None,
) -> None:
    """Write a page on which to see and hear the sources of a room.

    Parameters
    ----------
    path : path-like
        Where to write. The file appears whole or not at all.
    room : ConvolutiveSeparation
    recording : array of shape (samples, channels), or any data that the fit takes
        It is read block by block.
    title : str, optional
    clean_command : sequence of str, optional
        The arguments of a ``lagsep clean`` call, to which the page appends ``--remove``.
    """
    recording = as_recording(recording, room.sampling_rate)
    microphone = int(room.paths.nearest[0])
    page = (
        _environment()
        .get_template("room.html")
        .render(
            title=title or "Sources in the room",
            room=room,
            sources=_excerpts(room.stream_sources(recording)),
            microphone=recording.channel_names[microphone],
            mixture=_excerpts(recording.take([microphone]))[0],
            removal=clean_command and shlex.join(clean_command),
            range_db=_RANGE_DB,
            version=__version__,
            style=_template("report.css"),
        )
    )
    with whole_file(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace", newline="\n")


def _excerpts(signals: Recording) -> list[Excerpt]:
    """Cut the loudest stretch from each channel. Talkers take turns, so each needs its own."""
    rate = signals.sampling_rate
    length = min(signals.n_samples, round(_SECONDS * (rate or _ASSUMED_RATE)))
    highest = min(0.5, _HIGHEST_HERTZ / (rate or 1))

    def place(sample: int) -> str:
        return f"{sample / rate:,.1f} s" if rate else f"sample {sample:,}"

    excerpts = []
    for channel, start in enumerate(_loudest_starts(signals, length)):
        samples = to_numpy(signals.read(start, start + length))[:, channel].astype(float)
        samples = np.nan_to_num(samples - np.nanmean(samples))
        window = round(_WINDOW_SECONDS * max(rate or _ASSUMED_RATE, 2000))
        excerpt = Excerpt(
            spectrogram=_spectrogram(samples, min(window, length), highest),
            audio=sound(samples, rate) if rate else None,
            start=place(start),
            stop=place(start + length),
            highest=f"{highest * rate:,.0f} Hz" if rate else "half the sampling rate",
            whole=length == signals.n_samples,
        )
        excerpts.append(excerpt)
    return excerpts


def _loudest_starts(signals: Recording, length: int) -> list[int]:
    if length == signals.n_samples:
        return [0] * signals.n_channels
    energies = np.zeros((signals.n_samples // _STEP + 2, signals.n_channels))
    for start, block in signals.blocks("Drawing"):
        # Steps between samples ignore an offset and rumble.
        squares = np.nan_to_num(np.diff(to_numpy(block).astype(float), axis=0)) ** 2
        places = 1 + (start + np.arange(len(squares))) // _STEP
        for channel, column in enumerate(squares.T):
            energies[:, channel] += np.bincount(places, column, len(energies))
    totals = energies.cumsum(axis=0)
    count = max(1, length // _STEP)
    starts = _STEP * (totals[count:] - totals[:-count]).argmax(axis=0)
    return np.minimum(starts, signals.n_samples - length).tolist()


def _spectrogram(samples: Floats, window: int, highest: float) -> str:
    """Draw the levels up to a frequency, in cycles per sample, as a PNG in a data URL."""
    starts = np.linspace(0, len(samples) - window, _COLUMNS).astype(int)
    frames = np.lib.stride_tricks.sliding_window_view(samples, window)[starts]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(window)))[:, : int(highest * window) + 1]
    decibels = 20 * np.log10(magnitudes / (magnitudes.max() + TINY) + TINY)
    levels = np.clip(decibels + _RANGE_DB, 0, None).astype(np.uint8)
    picture = Image.fromarray(np.ascontiguousarray(levels.T[::-1]))
    anchors = np.linspace(0, _RANGE_DB, len(_COLOURS))
    palette = [np.interp(range(_RANGE_DB + 1), anchors, primary) for primary in _COLOURS.T]
    picture.putpalette(np.column_stack(palette).astype(np.uint8).tobytes())
    file = io.BytesIO()
    picture.save(file, "png")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
