"""Which pulses are a heart's, and how much of each component follows them.

The brain can pulse steadily too: periodic discharges recur at a heart's rate. So an ECG decides
where there is one, and otherwise the pulses must have the shape and the timing of heartbeats.
"""

from typing import NamedTuple

import numpy as np

from lagsep.arrays import TINY, Booleans, Floats
from lagsep.labels.beats import PULSED, WANDER, by_beat
from lagsep.labels.pulses import average_round, kurtoses, locked_shares, maxima, upright
from lagsep.labels.references import shares_with
from lagsep.labels.windows import Windows

#: The rates of a heart, from an athlete's at rest to a foetus's, per minute.
_SLOWEST = 35
_FASTEST = 220
#: A QRS complex lies within so many seconds of its peak. The next is this share of a period away
#: at least, which is past the T wave.
_QRS_REACH = 0.1
_REFRACTORY = 0.6
#: The root mean square frequency of a QRS complex is above this, in hertz. That of a pulse 70 ms
#: long, the shortest that counts as a sharp wave of the brain, is below it.
_QRS_FREQUENCY = 9.0
#: So many seconds after its peak a heart rests, in the ST segment, and a spike has its slow wave.
_ST_SEGMENT = (0.09, 0.17)
#: There, a heart's signal stays under this share of the peak.
_RESTING = 0.3
#: From one beat to the next, a heart's period mostly changes by less than this share.
_STEADY = 0.08


class _Beats(NamedTuple):
    """A signal's pulses: the signal's number, their rate per minute, and where they are."""

    signal: int
    rate: float
    places: Booleans


def heart_shares(windows: Windows, rates: list[float | None]) -> Floats:
    """Return the share of each signal that follows the heart, given how often each one pulses.

    Of several hearts it is the slowest, which is the mother's beside a foetus's.
    """
    # An ECG lead that has come off picks up the brain, through the reference electrode.
    pulsed = kurtoses(windows.sharp) > PULSED
    leads = [lead for lead in windows.references["ecg"] if pulsed[lead]]
    shares = shares_with(windows.sharp, leads)
    pulsing = [
        _beats_in(windows, signal, rate)
        for signal, rate in enumerate(rates)
        if rate and _SLOWEST <= rate <= _FASTEST
    ]
    hearts = _slowest([beats for beats in pulsing if beats.signal in leads])
    if not hearts:
        shaped = _slowest([beats for beats in pulsing if _has_qrs_shape(windows, beats)])
        hearts = [beats for beats in shaped if _is_steady(beats)]
    for beats in hearts:
        locked = locked_shares(windows.sharp, beats.places, round(_QRS_REACH * windows.rate))
        shares = np.maximum(shares, locked)
        # A component that pulses faster holds another heart as well.
        shares[[(rate or 0) > WANDER * beats.rate for rate in rates]] = 0.0
    return shares


def _beats_in(windows: Windows, signal: int, rate: float) -> _Beats:
    gap = round(_REFRACTORY * 60 / rate * windows.rate)
    return _Beats(signal, rate, maxima(upright(windows.sharp[signal]), gap))


def _slowest(pulsing: list[_Beats]) -> list[_Beats]:
    groups = by_beat([beats.rate for beats in pulsing])
    return [pulsing[member] for _, members in groups[:1] for member in members]


def _has_qrs_shape(windows: Windows, beats: _Beats) -> bool:
    """Tell a QRS complex from a sharp wave, which is slower, and from a spike and its slow wave."""
    first, reach = (round(seconds * windows.rate) for seconds in _ST_SEGMENT)
    sharp = average_round(windows.sharp[beats.signal], beats.places, reach)
    slow = average_round(windows.slow[beats.signal], beats.places, reach)
    power = np.abs(np.fft.rfft(sharp)) ** 2
    frequencies = np.fft.rfftfreq(len(sharp), 1 / windows.rate)
    frequency = np.sqrt(power @ frequencies**2 / max(power.sum(), TINY))
    afterwards = np.abs(slow[reach + first :]).max()
    return bool(frequency > _QRS_FREQUENCY and afterwards < _RESTING * abs(sharp[reach]))


def _is_steady(beats: _Beats) -> bool:
    periods = [np.diff(np.flatnonzero(window)) for window in beats.places]
    changes = np.concatenate([np.diff(np.log(some)) for some in periods])
    return bool(len(changes) and np.median(np.abs(changes)) < _STEADY)
