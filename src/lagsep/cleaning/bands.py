"""Measuring the sources that are to go: over all frequencies at once, or with drift apart.

A fit to high-passed data says nothing of what is slower. Its weights would take one channel's drift
for a source and spread it to the rest. Yet a third of a blink's height lies below 1 Hz, and would
stay if only the fast band were cleaned. So the slow band gets weights of its own.
"""

from dataclasses import dataclass, replace

import numpy as np

from lagsep.arrays import Floats
from lagsep.cleaning.checks import relative_sizes
from lagsep.cleaning.survey import Excerpt, Survey
from lagsep.cleaning.weights import Model, Weights

#: A source may be up to twice as large in the slow band as in the fit. Beyond that it is drift.
_MOST_SLOW_VARIANCE = 2.0**2


@dataclass(frozen=True)
class OneBand:
    """The fit's weights, applied to the data less each segment's means."""

    model: Model
    survey: Survey

    @property
    def excerpt(self) -> Excerpt:
        """Some of the data to which the fit's own weights are applied."""
        return self.survey.excerpt

    def part(self, start: int, rows: Floats) -> Floats:
        """Return the sources' part of the rows from `start` on. It is 0 in the gaps."""
        offsets = self.survey.offsets(start, start + len(rows))
        weights = self.model.weights
        # Centring the few sources spares a copy of the many channels. A gap makes them NaN.
        sources = weights.unmixing @ rows.T
        sources -= weights.unmixing @ offsets.T
        if not np.isnan(sources).any():
            return self.model.mixed(sources.T)
        centred = rows - offsets
        return np.where(np.isnan(centred), 0.0, self.model.mixed(weights.sources(centred)))


@dataclass(frozen=True)
class TwoBands:
    """The fit's weights above a cutoff, and weights that shut out drift below it."""

    whole: OneBand
    fast: Survey
    slow_weights: Weights

    @classmethod
    def of(cls, whole: OneBand, fast: Survey) -> "TwoBands":
        """Find the slow band's weights, given the survey of a high-passed copy."""
        # The data may all be in another unit than the fit's.
        _, unit = relative_sizes(whole.model, fast.excerpt)
        slow = np.nan_to_num(whole.excerpt.rows - fast.excerpt.rows) / unit
        return cls(whole, fast, _slow_weights(whole.model, slow))

    @property
    def excerpt(self) -> Excerpt:
        """Some of the data to which the fit's own weights are applied."""
        return self.fast.excerpt

    def part(self, start: int, rows: Floats, filtered: Floats) -> Floats:
        """Return the sources' part of the rows from `start` on. It is 0 in the gaps."""
        model = self.whole.model
        stop = start + len(rows)
        fast = filtered - self.fast.offsets(start, stop)
        slow = rows - self.whole.survey.offsets(start, stop) - fast
        gaps = np.isnan(slow)
        fast[gaps] = np.nan
        sources = model.weights.sources(fast) + self.slow_weights.sources(slow)
        return np.where(gaps, 0.0, model.mixed(sources))


def _slow_weights(model: Model, slow: Floats) -> Weights:
    """Find the weights that pass the sources' maps unchanged, and the least of all else.

    This is the minimum-variance beamformer ``inv(A' P A) A' P``, where P is the inverse of the slow
    rows' covariance plus the fit's. With no drift these are the fit's own weights, and they turn
    away only from directions in which drift outweighs the fitted data.
    """
    drift = slow.T @ slow / max(len(slow), 1)
    both = replace(model.weights, covariance=model.weights.covariance + drift)
    matched = model.maps.T @ both.precision
    unmixing = np.linalg.solve(matched @ model.maps, matched)
    # If every channel drifts by itself, no weights shut it all out. Wiener's gain for a source of
    # the largest plausible variance then leaves the slow band nearly alone.
    variances = np.vecdot(unmixing @ drift, unmixing)
    gains = _MOST_SLOW_VARIANCE / np.maximum(variances, _MOST_SLOW_VARIANCE)
    return replace(both, unmixing=gains[:, None] * unmixing)
