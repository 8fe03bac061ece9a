"""Tells sources from what only fills the spare microphones: their echoes, and faint noise."""

import numpy as np

from lagsep.convolutive.directions import (
    AHEAD,
    HEARD,
    delay_response,
    peak_delays,
    relative_phases,
)
from lagsep.convolutive.frames import Sound, power
from lagsep.convolutive.model import RoomModel, separated
from lagsep.convolutive.trust import envelope_correlations

#: In simulated rooms, most echoes led in under 2% of the frames, and most talkers in over 6%.
_LEADING_SHARE = 0.03
#: Echoes followed their talker with correlations over 0.5, and steady sources none over 0.1.
_FOLLOWING = 0.3
#: The share of the power below which a component that never leads is noise.
_FAINT = 0.01
#: A loud component is kept even if it looks like an echo, since losing a talker is far worse.
#: It must be 5 dB fainter than every source to go.
_FAINTER = 0.3


def rank_sources(sound: Sound, model: RoomModel) -> tuple[list[int], int]:
    """Sort the components from the surest source down, and say how many to keep.

    A source leads now and then: the microphones' delays in some frames are its own, and not a
    louder source's. A component that never does is still a source if it is not faint and does not
    rise and fall with a louder one.
    """
    frame = model.frame // 2
    observed = relative_phases(sound.spectra(frame, window_power=2))
    direct = delay_response(peak_delays(relative_phases(model.mixing)), len(observed))
    # Random phases would give these a standard deviation of 1.
    scores = np.tensordot(direct.conj().astype(np.complex64), observed, ((0, 1), (0, 1))).real
    scores /= np.sqrt(observed.shape[0] * observed.shape[1] / 2)
    components = separated(sound, model)
    likeness = envelope_correlations(power(components.spectra(frame, window_power=2)))
    powers = model.image_spectra.sum(axis=(0, 1))

    loudest, *others = np.argsort(-powers).tolist()
    sources = [loudest]
    for component in others:
        bar = np.maximum(HEARD, scores[sources].max(axis=0) + AHEAD)
        leads = np.mean(scores[component] > bar) > _LEADING_SHARE
        follows = likeness[component, sources].max() > _FOLLOWING
        faint = powers[component] < _FAINT * powers.sum()
        if leads or not (follows or faint):
            sources.append(component)
    rest = [component for component in others if component not in sources]
    doubtful = np.count_nonzero(powers[rest] > _FAINTER * powers[sources].min())
    return sources + rest, len(sources) + int(doubtful)
