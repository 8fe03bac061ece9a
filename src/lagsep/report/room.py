"""The page for a room: a spectrogram and a player for each source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.convolutive.result import ConvolutiveSeparation
from lagsep.plot.blocks import blocks
from lagsep.recording import Recording, as_recording
from lagsep.report.commands import typed
from lagsep.report.media import image, sound
from lagsep.report.page import write_page
from lagsep.report.stretches import Loudest
from lagsep.storage import PathLike

#: A longer sound is shown and played for so long, where it is loudest.
_SECONDS = 15
#: Without a rate there is no player, and the excerpt is as long as this rate would make it.
_ASSUMED_RATE = 16_000

_COLUMNS = 900
_WINDOW_SECONDS = 0.032
_HIGHEST_HERTZ = 8000
_RANGE_DB = 60
#: From silence to the loudest tile. Its lightness only rises, so it also reads in grey.
_COLOURS = ["#08081e", "#46146e", "#be3750", "#fa961e", "#fcfabe"]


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

    Examples
    --------
    >>> data = lagsep.simulate.data_set("acoustic", rng=0).data
    >>> room = lagsep.separate_convolutive(data, sampling_rate=8000)
    >>> write_room_report("room.html", room, data)
    """
    recording = as_recording(recording, room.sampling_rate)
    microphone = int(room.paths.nearest[0])
    write_page(
        path,
        "room.html",
        title=title or "Sources in the room",
        room=room,
        sources=_excerpts(room.stream_sources(recording)),
        microphone=recording.channel_names[microphone],
        mixture=_excerpts(recording.take([microphone]))[0],
        removal=clean_command and typed(clean_command),
        range_db=_RANGE_DB,
    )


def _excerpts(signals: Recording) -> list[Excerpt]:
    """Cut the loudest stretch from each channel. Talkers take turns, so each needs its own."""
    rate = signals.sampling_rate
    length = min(signals.n_samples, round(_SECONDS * (rate or _ASSUMED_RATE)))
    highest = min(0.5, _HIGHEST_HERTZ / (rate or 1))

    def place(sample: int) -> str:
        return f"{sample / rate:,.1f} s" if rate else f"sample {sample:,}"

    loudest = Loudest(signals.n_channels, length)
    for block in blocks(signals, 0, signals.n_samples, length):
        loudest.add(block)
    excerpts = []
    for stretch in loudest.found.values():
        (samples,) = stretch.values
        window = round(_WINDOW_SECONDS * max(rate or _ASSUMED_RATE, 2000))
        excerpt = Excerpt(
            spectrogram=_spectrogram(samples, min(window, length), highest),
            audio=sound(samples, rate) if rate else None,
            start=place(stretch.start),
            stop=place(stretch.stop),
            highest=f"{highest * rate:,.0f} Hz" if rate else "half the sampling rate",
            whole=length == signals.n_samples,
        )
        excerpts.append(excerpt)
    return excerpts


def _spectrogram(samples: Floats, window: int, highest: float) -> str:
    """Draw the levels up to a frequency, in cycles per sample, as a PNG in a data URL."""
    starts = np.linspace(0, len(samples) - window, _COLUMNS).astype(int)
    frames = np.lib.stride_tricks.sliding_window_view(samples, window)[starts]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(window)))[:, : int(highest * window) + 1]
    decibels = 20 * np.log10(magnitudes / (magnitudes.max() + TINY) + TINY)
    return image(np.clip(1 + decibels / _RANGE_DB, 0, 1).T[::-1], _COLOURS)
