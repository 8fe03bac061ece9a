"""What stands out in a component: a beat, a rhythm, or the marks of an eye blink."""

from collections.abc import Sequence

import numpy as np

from lagsep.arrays import Floats
from lagsep.plot.digest import Envelope
from lagsep.plot.head import Head
from lagsep.plot.weighting import Weights
from lagsep.recording import Layout, Recording
from lagsep.spectra import sample_autocorrelations

#: Beyond these kurtoses a signal may hold pulses, and is called spiky. Gaussian noise has 3.
PULSED, SPIKY = 4.0, 7.0
#: A beat is looked for in so many seconds, at about this rate, with a period between these.
_BEAT_SECONDS, _BEAT_RATE, _PERIODS = 20, 100, (0.24, 2.0)


def is_sound(layout: Layout) -> bool:
    """Say whether a recording has the sampling rate of sound, and no physical units."""
    return 4000 <= (layout.sampling_rate or 0) <= 192_000 and not any(layout.units or ())


def beats_in(sources: Recording, layout: Layout) -> list[float | None]:
    """Find each channel's `beats` in the middle of the longest segment, unless it is sound."""
    rate, longest = sources.sampling_rate or 0, int(sources.lengths.max())
    if not rate or longest < rate or is_sound(layout):
        return [None] * sources.n_channels
    step = max(1, int(rate / _BEAT_RATE))
    bins = min(int(_BEAT_SECONDS * rate), longest) // step
    if bins < 2:
        return [None] * sources.n_channels
    start = int(sources.segments[np.argmax(sources.lengths)].sum() - bins * step) // 2
    coarse = Envelope.of(sources, start, start + bins * step, bins)
    return beats((coarse.low + coarse.high) / 2, rate / step)


def by_beat(rates: Sequence[float | None]) -> list[tuple[float, list[int]]]:
    """Group the components that carry one pulse, which each measures a little differently."""
    groups: list[list[tuple[float, int]]] = []
    for rate, number in sorted((rate, number) for number, rate in enumerate(rates) if rate):
        if not groups or rate > 1.04 * groups[-1][0][0]:
            groups.append([])
        groups[-1].append((rate, number))
    return [(group[len(group) // 2][0], sorted(n for _, n in group)) for group in groups]


def beats(signals: Floats, rate: float) -> list[float | None]:
    """Find how many times a minute sharp pulses recur in each of (signals, samples), if they do."""
    shortest, longest = int(_PERIODS[0] * rate), int(min(_PERIODS[1] * rate, signals.shape[1] / 4))
    if rate < 40 or longest < shortest + 2:
        return [None] * len(signals)
    # Steep slopes mark a pulse whatever its sign, and whatever slow wave it rides on.
    energy = np.nan_to_num(np.diff(signals)) ** 2
    pulsed = (energy**2).mean(axis=1) > PULSED * energy.mean(axis=1) ** 2
    # Smoothing over 60 ms allows for a pulse that comes a little early or late.
    width, sums = round(0.06 * rate), energy.cumsum(axis=1)
    strength = np.sqrt(np.maximum(sums[:, width:] - sums[:, :-width], 0))
    strength -= strength.mean(axis=1, keepdims=True)
    correlations = sample_autocorrelations(strength[:, None], 2 * longest + width)
    periods = [
        _period(row, shortest, longest) if sharp else None
        for row, sharp in zip(correlations, pulsed, strict=True)
    ]
    return [period and 60 * rate / period for period in periods]


def rhythms(frequencies: Floats, decibels: Floats) -> list[float | None]:
    """Find each spectrum's highest point, if that is a peak well above both of its sides."""
    found: list[float | None] = []
    for levels in decibels:
        top = int(np.argmax(levels))
        sides = [
            levels[
                (frequencies >= low * frequencies[top]) & (frequencies <= high * frequencies[top])
            ]
            for low, high in ((0.5, 0.85), (1.15, 1.5))
        ]
        clear = top > 3 and all(levels[top] > np.median(side) + 9 for side in sides if len(side))
        found.append(float(frequencies[top]) if clear else None)
    return found


def frontal(head: Head, weights: Weights, number: int) -> bool:
    """Tell whether a component is strong at the forehead alone, with one sign above both eyes."""
    values, (x, y) = weights.fitted[head.rows, number], head.positions.T
    peak = np.argmax(np.abs(values))
    if values[peak] ** 2 < 0.15 * weights.deviations[head.rows[peak], 0] ** 2:
        return False
    values = values / values[peak]
    front, back = y > 0.75 * y.max(), y < 0
    if y.max() < 0.5 or not back.any() or not front[peak]:
        return False
    sides = [values[front & side] for side in (x <= 0.05, x >= -0.05)]
    return all(side.max(initial=0) > 0.5 for side in sides) and abs(values[back].mean()) < 0.4


def _period(correlations: Floats, shortest: int, longest: int) -> float | None:
    """Return the first lag that is nearly the best, if the correlation is back at twice it."""
    lags = np.arange(shortest, longest + 1)
    here = correlations[lags]
    peaks = lags[(here > correlations[lags - 1]) & (here >= correlations[lags + 1])]
    if not len(peaks) or (best := correlations[peaks].max()) < 0.3:
        return None
    lag = int(peaks[np.argmax(correlations[peaks] > 0.7 * best)])
    slack = max(1, min(lag // 10, len(correlations) - 2 * lag - 1))
    again = correlations[2 * lag - slack : 2 * lag + slack + 1].max()
    if min(correlations[:lag].min(), correlations[lag : 2 * lag].min()) > 0 or again < 0.2:
        return None
    before, peak, after = correlations[lag - 1 : lag + 2]
    return float(lag + (before - after) / (2 * (before - 2 * peak + after)))
