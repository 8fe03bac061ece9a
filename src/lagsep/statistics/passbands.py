"""The frequencies that a filter of all channels has passed. Only there is sensor noise white."""

import numpy as np

from lagsep.arrays import TINY, Booleans, Floats

#: Natural spectra fall no faster than the square of the frequency, and filters faster than this.
_STEEPEST = 3
#: A filter takes some bin down to this share of the power at the edge of its passband.
_STOPPED = 1 / 4
#: A notch, or a high-pass against drift, leaves at least this share of the bins.
_NEARLY_ALL = 0.9


def possible_passbands(coefficients: Floats) -> list[Booleans | None]:
    """Return the bins that may have been passed, widest first. None stands for all of them.

    `coefficients` is (bins, frames, signals). Where most bins are faint, they may be a filter's
    stopband or the very noise that is sought. So the first answer keeps them, and the next not.
    """
    powers = np.einsum("bfi,bfi->bi", coefficients[1:], coefficients[1:])
    # A geometric mean follows what all signals share, rather than the peaks of a few.
    levels = np.exp(np.log(powers + TINY).mean(axis=1))
    wide = _passband(levels, _NEARLY_ALL)
    narrow = _passband(levels, 0.0)
    if narrow is None or narrow[1:].mean() >= _NEARLY_ALL:
        return [wide]
    return [wide, narrow]


def _passband(levels: Floats, least_share: float) -> Booleans | None:
    """Keep the strongest bins, up to where their levels fall as only a filter makes them."""
    ranked = np.sort(levels)[::-1]
    shares = np.arange(1, len(ranked) + 1) / len(ranked)
    edge = ranked[np.argmax(ranked * shares**_STEEPEST * (shares >= least_share))]
    if ranked[-1] >= _STOPPED * edge:
        return None
    return np.append(True, levels >= edge)  # Bin 0, the mean, keeps its place.
