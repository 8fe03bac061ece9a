"""Lasting offsets: too small to show in any one row, and plain in the mean of many."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.chance import chi_squared_limit
from lagsep.statistics.glitches.robust import FAR, ROWS_EACH, UNUSUAL, fault_filters

#: Means are taken over pieces of so many rows, of which any stretch has a whole number.
PIECE = 32


@dataclass(frozen=True, slots=True)
class Shifts:
    """Finds where the mean of one channel departs from what the others' means predict.

    Attributes
    ----------
    filters : dict
        For a piece's rows, and a stretch's if there are enough stretches: the (channels, channels)
        matrix that takes the means of so many to each prediction's error, at unit variance.
    """

    filters: dict[int, Floats]

    @classmethod
    def learn(cls, departures: Floats) -> Self:
        """Learn from (channels, stretches, length)."""
        filters = {}
        for width in (PIECE, departures.shape[2]):
            means = _means(departures, width)
            means = means[:, ~np.isnan(means[0])]
            if means.shape[1] < ROWS_EACH * len(means):
                break
            filters[width] = fault_filters(means, np.eye(len(means)))
        return cls(filters)

    def blank(self, values: Floats, departures: Floats, judged: Booleans) -> bool:
        """Make shifted values NaN, and the departures in their rows. Say whether there are any.

        `judged`, of shape (stretches,), says where to look.
        """
        shifted = np.zeros((*values.shape[:2], values.shape[2] // PIECE), bool)
        for width, filters in self.filters.items():
            lone = _lone_errors(filters, _means(departures, width))
            shifted |= lone.reshape(*values.shape[:2], -1).repeat(width // PIECE, axis=2)
        shifted[:, ~judged] = False
        # A shift begins and ends somewhere in the pieces beside.
        shifted[..., 1:] |= shifted[..., :-1].copy()
        shifted[..., :-1] |= shifted[..., 1:].copy()
        values[shifted.repeat(PIECE, axis=2)] = np.nan
        departures[:, shifted.any(axis=0).repeat(PIECE, axis=1)] = np.nan
        return bool(shifted.any())


def _means(departures: Floats, width: int) -> Floats:
    """Return (channels, runs of `width` rows), with NaN for a run that has a gap."""
    return departures.reshape(len(departures), -1, width).mean(axis=2)


def _lone_errors(filters: Floats, means: Floats) -> Booleans:
    """Mark each run's largest error if it is far out and, unlike a source's, explains the rest."""
    errors = filters @ means
    squares = errors**2
    largest = squares.max(axis=0)
    mahalanobis = filters.diagonal() @ (errors * means)
    lone = mahalanobis - largest < chi_squared_limit(max(len(means) - 1, 1), UNUSUAL)
    return (squares == largest) & (largest > FAR**2) & lone
