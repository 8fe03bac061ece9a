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

#: In simulated rooms, steady sources followed a louder component with correlations under 0.1,
#: talkers by up to 0.6, and most echoes by more.
_FOLLOWING = 0.3
_FOLLOWING_CLOSELY = 0.62
#: Most echoes led in under 2% of the frames, and talkers of like loudness in over 10%.
_LEADING = 0.03
_LEADING_OFTEN = 0.08
#: Beside the faintest source, a component within 1 dB is as loud, and one 5 dB below is faint.
_AS_LOUD = 0.8
_FAINT = 0.3
#: Below this share of all the power, a component that never leads is noise.
_NOISE = 0.01


def rank_sources(sound: Sound, model: RoomModel) -> tuple[list[int], int]:
    """Sort the components from the surest source down, and say how many to keep.

    An echo rises and falls with a louder component. A source leads now and then: the microphones'
    delays in some frames are its own, and not a louder source's. The more closely a component
    follows another, the more it takes to count it. In doubt it is kept, since losing a talker is
    far worse than keeping an echo.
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

    order = np.argsort(-powers).tolist()
    sources = order[:1]
    for place, component in enumerate(order[1:], 1):
        following = likeness[component, order[:place]].max()
        bar = np.maximum(HEARD, scores[sources].max(axis=0) + AHEAD)
        leading = np.mean(scores[component] > bar)
        loudness = powers[component] / powers[sources].min()
        if following > _FOLLOWING_CLOSELY:
            is_source = loudness > _AS_LOUD or (loudness > _FAINT and leading > _LEADING_OFTEN)
        elif following > _FOLLOWING:
            is_source = loudness > _FAINT or leading > _LEADING
        else:
            is_source = powers[component] > _NOISE * powers.sum() or leading > _LEADING
        if is_source:
            sources.append(component)
    rest = [component for component in order if component not in sources]
    return sources + rest, len(sources)
