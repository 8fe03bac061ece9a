"""Levels and scales that glitches do not sway. Time runs along the last axis, and NaN is a gap."""

import numpy as np

from lagsep.arrays import Floats

#: One Gaussian value in 370 lies so many standard deviations out, and one in 25 million so many.
UNUSUAL = 3.0
FAR = 5.5
#: A limit lies so many times further out than the signal was seen to go.
ROOM = 2.0
#: This share is added to each variance, so that a duplicated channel leaves an inverse.
RIDGE = 1e-10
#: A precision matrix is fitted to at least so many rows for each of its own,
ROWS_EACH = 10
#: so many times, each without the values beyond so many standard deviations.
_ROUNDS = 3
TRIMMED = 4.0
#: Nine tenths of a Gaussian's sizes lie below so many standard deviations.
_NINE_TENTHS = 1.645


def quantiles(values: Floats, share: float = 0.5) -> Floats:
    """Return what this share of the values lie below, on an axis of length 1."""
    gaps = np.isnan(values)
    counts = values.shape[-1] - (gaps.sum(axis=-1, keepdims=True) if gaps.any() else np.intp(0))
    places = (share * counts).astype(np.intp)
    # Gaps go last in both orders. Either is faster than np.nanquantile.
    if np.ptp(places) == 0:
        place = int(places.max())
        return np.partition(values, place)[..., place, None]
    return np.take_along_axis(np.sort(values), places, axis=-1)


def less_medians(values: Floats, width: int) -> Floats:
    """Subtract from each `width` values their median."""
    pieces = values.reshape(*values.shape[:-1], -1, min(width, values.shape[-1]))
    return (pieces - quantiles(pieces)).reshape(values.shape)


def deviations(centred: Floats) -> Floats:
    """Return the standard deviations (signals, 1, 1) of (signals, stretches, length)."""
    return quantiles(np.abs(centred).reshape(len(centred), 1, -1), 0.9) / _NINE_TENTHS


def fault_filters(vectors: Floats, faults: Floats) -> Floats:
    """Return the filters that best show some faults in the usual ones of some vectors.

    With P the precision matrix of the vectors y, a fault in the pattern f shows in f' P y, whose
    variance is f' P f.

    Parameters
    ----------
    vectors : ndarray of shape (size, count)
        In standard deviations, and without gaps.
    faults : ndarray of shape (patterns, size)

    Returns
    -------
    ndarray of shape (patterns, size)
        Their outputs have unit variance.
    """
    filters = None
    for _ in range(_ROUNDS):
        outputs = vectors if filters is None else filters @ vectors
        largest = np.maximum(outputs.max(axis=0), -outputs.min(axis=0))
        usual = vectors.compress(largest <= max(TRIMMED, np.median(largest)), axis=1)
        covariance = usual @ usual.T / usual.shape[1] + RIDGE * np.eye(len(usual))
        filters = np.linalg.solve(covariance, faults.T).T
        filters /= np.sqrt(np.vecdot(filters, faults))[:, None]
    return np.asarray(filters)
