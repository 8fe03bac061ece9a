"""Sharp pulses that recur at a steady rate, as a heart's do."""

from collections.abc import Sequence

import numpy as np

from lagsep.arrays import Floats
from lagsep.spectra import sample_autocorrelations

#: Beyond this kurtosis a signal may hold pulses. Gaussian noise has 3.
PULSED = 4.0
#: The periods that are looked for, in seconds: 250 to 30 a minute.
_SHORTEST = 0.24
_LONGEST = 2.0
#: A window must hold so many periods.
_FEWEST_PERIODS = 4
#: Smoothing over so many seconds allows for a pulse that comes a little early or late.
_JITTER = 0.06
#: The least autocorrelation after one period and after two.
_ONCE = 0.3
_TWICE = 0.2
#: A peak with this share of the highest one's height is the period, and the highest its multiple.
_NEARLY_BEST = 0.7
#: Over minutes a heart's rate wanders by up to this factor. At one time, two components measure
#: it to within the next.
WANDER = 1.25
_SAME_RATE = 1.04


def beats(signals: Floats, rate: float) -> list[float | None]:
    """Find how many times a minute pulses recur in each of (signals, windows, samples), if they do.

    Each window is timed by itself, and most must agree.
    """
    shortest = int(_SHORTEST * rate)
    longest = int(min(_LONGEST * rate, signals.shape[2] / _FEWEST_PERIODS))
    if longest < shortest + 2:
        return [None] * len(signals)
    periods = [_steady_period(windows, shortest, longest, rate) for windows in signals]
    return [period and 60 * rate / period for period in periods]


def by_beat(rates: Sequence[float | None]) -> list[tuple[float, list[int]]]:
    """Group the components that carry one pulse, which each measures a little differently."""
    groups: list[list[tuple[float, int]]] = []
    for rate, number in sorted((rate, number) for number, rate in enumerate(rates) if rate):
        if not groups or rate > _SAME_RATE * groups[-1][0][0]:
            groups.append([])
        groups[-1].append((rate, number))
    return [(group[len(group) // 2][0], sorted(n for _, n in group)) for group in groups]


def _steady_period(windows: Floats, shortest: int, longest: int, rate: float) -> float | None:
    # Steep slopes mark a pulse whatever its sign, and whatever slow wave it rides on.
    energy = np.diff(windows) ** 2
    pulsed = (energy**2).mean(axis=1) > PULSED * energy.mean(axis=1) ** 2
    if 2 * pulsed.sum() <= len(windows):
        return None
    width = round(_JITTER * rate)
    sums = energy[pulsed].cumsum(axis=1)
    strength = np.sqrt(np.maximum(sums[:, width:] - sums[:, :-width], 0))
    strength -= strength.mean(axis=1, keepdims=True)
    correlations = sample_autocorrelations(strength[:, None], 2 * longest + width)
    periods = np.array([p for row in correlations if (p := _period(row, shortest, longest))])
    if 2 * len(periods) <= len(windows):
        return None
    middle = float(np.median(periods))
    agreeing = np.abs(np.log(periods / middle)) < np.log(WANDER)
    return middle if 2 * agreeing.sum() > len(windows) else None


def _period(correlations: Floats, shortest: int, longest: int) -> float | None:
    """Return the first lag that is nearly the best, if the correlation is back at twice it."""
    lags = np.arange(shortest, longest + 1)
    here = correlations[lags]
    peaks = lags[(here > correlations[lags - 1]) & (here >= correlations[lags + 1])]
    best = correlations[peaks].max(initial=0.0)
    if best < _ONCE:
        return None
    lag = int(peaks[np.argmax(correlations[peaks] > _NEARLY_BEST * best)])
    slack = max(1, min(lag // 10, len(correlations) - 2 * lag - 1))
    again = correlations[2 * lag - slack : 2 * lag + slack + 1].max()
    falls_between = min(correlations[:lag].min(), correlations[lag : 2 * lag].min()) <= 0
    if again < _TWICE or not falls_between:
        return None
    # The top of a parabola through the peak and its neighbours.
    before, peak, after = correlations[lag - 1 : lag + 2]
    return float(lag + (before - after) / (2 * (before - 2 * peak + after)))
