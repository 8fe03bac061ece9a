"""Whether what the prefilter dropped was drift or noise, or the greater part of some sources.

A slow source looks like drift, and a white one like the noise of an oversampled recording. With
most of it gone, a fit hardly keeps it out of the others. But what is left of a source has the same
pattern as what was dropped, whereas the sensors' drift and noise have patterns of their own.
"""

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.chance import chi_squared_limit

#: The rough fit's patterns err by about this much.
_ROUGH = 0.015
#: Patterns agree unless they differ by so many standard errors.
_DEVIATIONS = 4


def are_sources(lost: Booleans, rows: Floats, variances: Floats) -> bool:
    """Say whether the patterns of some rough sources are those of as many fitted ones.

    Parameters
    ----------
    lost : ndarray of shape (k,)
        The rough sources of which the filter dropped most. If that is all, any patterns would do.
    rows : ndarray of shape (k, k)
        They turn the rough sources into the fitted ones, at unit variance after the filter.
    variances : ndarray of shape (k, k)
        The sampling variance of the leak of each fitted source (column) into each other one (row).
    """
    if lost.all() or not lost.any():
        return False
    patterns = rows[:, lost]
    leverages = np.sum(np.linalg.qr(patterns).Q ** 2, axis=1)
    others, holders = np.split(leverages.argsort(), [len(lost) - lost.sum()])
    leaks = patterns[others] @ np.linalg.pinv(patterns[holders])
    squares = leaks**2 / (variances[np.ix_(others, holders)] + _ROUGH**2)
    return bool(squares.sum() < chi_squared_limit(squares.size, _DEVIATIONS))
