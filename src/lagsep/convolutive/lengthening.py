"""Chooses the frame, by doubling it for as long as the sources come further apart.

Short frames are many, so they find the sources and their order. Long frames hold the echoes, but
are few, so their matrices are noisy. Each band of frequencies takes as much of a longer frame's
answer as helps it.
"""

import numpy as np

from lagsep.arrays import Floats
from lagsep.convolutive.frames import TINY, Sound, Spectra, band_means, power, spread_bands
from lagsep.convolutive.model import RoomModel, interpolate, unmixed
from lagsep.convolutive.spectral import FRAMES_TO_ALIGN, separate_spectra
from lagsep.errors import LagsepError, counted
from lagsep.limits import MAX_MICROPHONES
from lagsep.progress import track

#: The first frame is as long as a short syllable, and the last is at most about a second.
_FIRST_SECONDS = 0.128
_MOST_DOUBLINGS = 3
SHORTEST_FRAME = 128
#: Fewer frames than microphones would make a covariance singular.
_FEWEST_FRAMES = 2 * MAX_MICROPHONES

_BANDS = 32
#: How far a band may move, from the shorter frame's answer to the longer one's.
_STEPS = np.array([0, 0.5, 1], np.float32)
#: A doubling must lower the sources' overlap by this share.
_LEAST_GAIN = 0.01


def first_frame(sound: Sound, sampling_rate: float) -> int:
    """Return the frame to start from, which is shorter than usual if the sound is short."""
    frame = max(SHORTEST_FRAME, 2 ** round(np.log2(_FIRST_SECONDS * sampling_rate)))
    while frame > SHORTEST_FRAME and len(sound.starts(frame)) < FRAMES_TO_ALIGN:
        frame //= 2
    if len(sound.starts(frame)) < FRAMES_TO_ALIGN:
        raise LagsepError(
            f"The recording is too short: it has {counted(int(sound.valid.sum()), 'sample')} of "
            f"sound, and needs {(FRAMES_TO_ALIGN + 1) * SHORTEST_FRAME // 2:,} without gaps. "
            "A few seconds are better."
        )
    return frame


def longer_frames(sound: Sound, first: int) -> list[int]:
    """Return the doublings of the first frame of which the sound has enough."""
    frames = [first << doublings for doublings in range(1, _MOST_DOUBLINGS + 1)]
    return [frame for frame in frames if len(sound.starts(frame)) >= _FEWEST_FRAMES]


def lengthened(sound: Sound, model: RoomModel, sources: Spectra) -> RoomModel:
    """Improve a model with longer frames, given the spectra of its `separated` sources.

    All lengths are judged alike, on what their filters give when it is cut into such spectra.
    """
    first = model.frame
    microphones = model.loudest()
    frames = longer_frames(sound, first)
    for frame in track(frames, "Fitting", len(frames)):
        start = interpolate(model.heard_at(microphones))
        longer = separate_spectra(sound.spectra(frame), len(microphones), start)
        target = longer.heard_at(microphones)
        change = unmixed(sound, target).spectra(first, window_power=2) - sources
        overlaps = np.array([_overlap(sources + step * change) for step in _STEPS])
        if overlaps.min(axis=0).sum() >= (1 - _LEAST_GAIN) * overlaps[0].sum():
            break
        steps = _STEPS[overlaps.argmin(axis=0), None, None]
        sources = sources + spread_bands(steps, len(sources)) * change
        unmixing = start + spread_bands(steps, len(start)) * (target - start)
        model = RoomModel.of(unmixing, longer.covariance)
    return model


def _overlap(sources: Spectra) -> Floats:
    """Sum, in each band, the power of each source in each tile times the others' share there."""
    powers = power(sources)
    total = powers.sum(axis=1) + TINY
    shared = total - np.einsum("fkt,fkt->ft", powers, powers) / total
    return band_means(shared.sum(axis=1), _BANDS)
