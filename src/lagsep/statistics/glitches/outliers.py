"""Telling a glitch from a loud source, given each row's departure from a baseline.

Rows far out form events. An event is signal if it swells gradually, as a blink does, or if it
recurs with one pattern over several channels, as a sparse source does. Any other is a glitch.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lagsep.arrays import Booleans, Floats, Integers
from lagsep.statistics.glitches.bulk import Bulk, Scores
from lagsep.statistics.glitches.events import HYSTERESIS, find_events
from lagsep.statistics.glitches.recurrence import of_sources

#: Unless the excerpt shows mild glitches doing harm, a glitch lies so many times further out than
#: the bulk reaches, and so many standard deviations out in a channel by itself.
_SPARED = 3.0
_OWN_DEVIATIONS = 10.0
#: A tail that is heavier than its quantiles foretold is given this much room instead.
_SPARED_IF_HEAVY = 6.0
#: Where glitches fill this share of the excerpt, they are given no room, and need be only so large.
_MANY = 0.005
_OWN_IF_MANY = 7.0
#: The limit along an axis that is known to hold glitches. It costs one good row in 2,000.
_MILD = 3.5
#: Even then, a glitch lies so far out in some channel by itself.
_OWN_IF_STEADY = 3.0
#: A passage of signal has at least so many far rows in a run, and is at most so many times as loud.
_PASSAGE_ROWS = 50
_LOUDEST = 30


@dataclass(frozen=True, slots=True)
class Limits:
    """How far the signal departs from one baseline.

    Attributes
    ----------
    bulk : Bulk
    brief : bool
        Whether the baseline is the median of so few rows that any step departs from it.
    distance : float
        The Mahalanobis distance beyond which any row is far out.
    along : ndarray of shape (axes,)
        The size beyond which a row that lies along an axis is far out.
    own : float
        The standard deviations that some channel of a far row must also reach by itself.
    """

    bulk: Bulk
    brief: bool
    distance: float
    along: Floats
    own: float = 0.0

    @classmethod
    def learn(cls, values: Floats, departures: Floats, share: float, brief: bool) -> Self:
        """Set the limits from an excerpt that holds this `share` of a recording's rows.

        Both arrays have the shape (stretches, length, channels), and may hold gaps and glitches.
        """
        bulk = Bulk.of(values, departures)
        scores = bulk.score(departures)
        tight = cls(bulk, brief, bulk.distance, np.where(_have_bumps(scores), _MILD, bulk.along))
        excess = tight._excess(scores)
        events = find_events(values, scores, excess, 0.75, brief)
        peaks = events.peaks
        far = excess[peaks] > 1
        gradual = peaks[far & ~events.abrupt]
        is_source = of_sources(scores, peaks, far, values.reshape(len(excess), -1))
        sources = peaks[is_source]

        # Mild glitches can be told only from a signal that has no events of its own.
        quiet = not brief and not len(sources) and len(gradual) <= 0.1 * far.sum()
        if quiet and _is_steady(scores, values.shape[1]) and _do_harm(scores, excess > 1):
            if not _are_louder_signal(scores, excess > 1):
                return replace(tight, own=_OWN_IF_STEADY)
            gradual = peaks[far]

        spared = _SPARED
        own = _OWN_DEVIATIONS
        is_glitch = ~is_source & ~np.isin(peaks, gradual)
        if _are_many(scores, events.rows[(events.abrupt & is_glitch)[events.owners]]):
            spared = 1.0
            own = _OWN_IF_MANY
        elif _has_shoulder(scores, excess):
            spared = _SPARED_IF_HEAVY
        distance = max(spared * bulk.distance, 2 * scores.distances[gradual].max(initial=0.0))
        confined = gradual[scores.on_axis(gradual)]
        along = np.maximum(spared * bulk.along, 2 * scores.along[confined].max(axis=0, initial=0))
        if len(sources):
            # The largest of n values of finite variance grows more slowly than the root of n.
            distance = max(distance, 4 * scores.distances[sources].max() / math.sqrt(share))
            # A source that lies near an axis cannot be told from a fault on it.
            cosines = scores.along[sources] / scores.distances[sources, None]
            along[cosines.max(axis=0) > 0.9] = distance
        return cls(bulk, brief, float(distance), along, own)

    def mark(self, values: Floats, departures: Floats) -> Booleans:
        """Return which values are glitches. All three are (stretches, length, channels)."""
        scores = self.bulk.score(departures)
        excess = self._excess(scores)
        events = find_events(values, scores, excess, 1.0, self.brief)
        # Under the limit, only the rows of a mild burst are in doubt.
        bad = excess[events.rows] > np.minimum(excess[events.peaks] / 3, 1.0)[events.owners]
        rows = events.rows[bad & events.abrupt[events.owners]]
        # A fault of one channel is marked in that channel, and any other in all.
        axis = scores.along[rows].argmax(axis=1)
        confined = (axis < values.shape[2]) & scores.on_axis(rows, slack=0.05)
        cells = np.zeros(scores.standard.shape, bool)
        cells[rows[confined], axis[confined]] = True
        cells[rows[~confined]] = True
        return cells.reshape(values.shape)

    def _excess(self, scores: Scores) -> Floats:
        """Return each row's size as a share of its limit."""
        excess = scores.distances / self.distance
        rows = np.flatnonzero(scores.distances > HYSTERESIS * self.along.min())
        rows = rows[scores.on_axis(rows, slack=0.01)]
        axes = scores.along[rows].argmax(axis=1)
        excess[rows] = np.maximum(excess[rows], scores.along[rows, axes] / self.along[axes])
        if self.own:
            rows = np.flatnonzero(excess > HYSTERESIS)
            own = np.abs(scores.standard[rows]).max(axis=1) / self.own
            excess[rows] = np.minimum(excess[rows], own)
        return excess


def _do_harm(scores: Scores, far: Booleans) -> bool:
    """Say whether far rows add more to some variance than three times its sampling error."""
    n_rows = np.count_nonzero(scores.distances)
    if np.count_nonzero(far) < 3:  # So few may be the tail of a source.
        return False
    added = np.linalg.norm(scores.whitened[far], 2) ** 2 / n_rows
    return bool(added > 3 * math.sqrt(2 / n_rows))


def _are_louder_signal(scores: Scores, far: Booleans) -> bool:
    """Say whether the far rows are a passage in which all sources are louder alike.

    They then have the covariances of the bulk, at lags 0 and 1, but for one factor.
    """
    pairs = np.flatnonzero(far[:-1] & far[1:])
    if len(pairs) < _PASSAGE_ROWS or scores.distances.max() > _LOUDEST * scores.bulk.distance:
        return False
    size = 2 * scores.whitened.shape[1]
    directions = scores.whitened / np.maximum(scores.distances, 1.0)[:, None]
    both = np.hstack([directions[:-1], directions[1:]])
    bulk = both[~far[:-1] & ~far[1:] & (scores.distances[:-1] > 0)]
    usual = bulk.T @ bulk / len(bulk) + 1e-9 * np.eye(size)
    passage = both[pairs].T @ both[pairs] / len(pairs)
    ratios = np.sqrt(np.abs(np.linalg.eigvals(np.linalg.solve(usual, passage))))
    # Chance spreads them as Marchenko and Pastur's law has it, and more for correlated rows.
    return bool(np.abs(ratios - 1).max() < 2 * math.sqrt(size / len(pairs)))


def _are_many(scores: Scores, rows: Integers) -> bool:
    """Say whether many of these rows are large, and more than the signal's tail leads up to."""
    sizes = np.abs(scores.standard).max(axis=1)
    large = np.count_nonzero(sizes[rows] > _OWN_IF_MANY)
    middling = np.count_nonzero((sizes > 4) & (sizes <= _OWN_IF_MANY))
    return bool(large > _MANY * len(sizes) and large > middling)


def _is_steady(scores: Scores, length: int) -> bool:
    """Say whether most stretches are equally loud, as those of real recordings seldom are."""
    squares = scores.distances.reshape(-1, length) ** 2
    counts = np.count_nonzero(squares, axis=1)
    usual = squares < scores.bulk.distance**2
    loudness = (squares * usual).sum(axis=1) / np.maximum((usual & (squares > 0)).sum(axis=1), 1)
    low, high = np.quantile(loudness[2 * counts >= counts.max()], [0.2, 0.8])
    # The mean of n squares has a relative error of sqrt(2 / n), and more if they are correlated.
    return bool(high < low * (1.1 + 5 / math.sqrt(counts.max() * len(scores.bulk.scales))))


def _has_shoulder(scores: Scores, excess: Floats) -> bool:
    """Say whether more rows come near the limit than a Gaussian tail would bring there."""
    near = (scores.distances > 0.75 * scores.bulk.distance) & (excess <= 1)
    return bool(np.count_nonzero(near) > 2 + len(excess) / 2000)


def _have_bumps(scores: Scores) -> Booleans:
    """Say along which axes far more rows lie 4 to 8 standard deviations out than 3 to 4.

    The tail of a source falls off, so these rows are a population of their own.
    """
    rows = np.flatnonzero(scores.along.max(axis=1) > 3)
    rows = rows[scores.on_axis(rows)]
    sizes = scores.along[rows]
    own = sizes == sizes.max(axis=1, keepdims=True)
    within = np.count_nonzero(own & (sizes <= 4), axis=0)
    beyond = np.count_nonzero(own & (sizes > 4) & (sizes < 8), axis=0)
    return (beyond >= 10) & (beyond > 2 * within)
