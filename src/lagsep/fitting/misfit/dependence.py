"""Two measures of how a pair's innovations depend on each other. Neither counts the fit's leaks.

In both, `known` (m, m) is the covariance that fitted sensor noise gives the innovations.
"""

from typing import NamedTuple

import numpy as np

from lagsep.arrays import Array, Floats
from lagsep.fitting.misfit.frames import FRAME
from lagsep.fitting.misfit.innovations import Innovations

#: Sizes below this share of the loud samples' count as alike.
_FLOOR = 0.1
#: A leak is plain from so many standard errors on.
_PLAIN = 3
#: Tails so vague that chance can show a leak of this size would put in more than they take out.
_LARGE_LEAK = 0.3
#: Smaller covariances do not matter. The sizes of a binary source vary by its leaks alone.
_IMMATERIAL = 1e-3


class Measured(NamedTuple):
    """A figure (m, m) of each pair that is zero if the model holds, and its standard error."""

    values: Floats
    errors: Floats

    @property
    def deviations(self) -> Floats:
        """The values in their standard errors."""
        return self.values / self.errors

    def beyond(self, limit: float) -> Floats:
        """Return by how much the values' sizes pass so many standard errors, or else 0."""
        return np.maximum(np.abs(self.values) - limit * self.errors, 0.0)


def unexplained_covariances(innovations: Innovations, known: Floats) -> Measured:
    """Take from each covariance the two leaks that the tails show. Shared noise remains."""
    values = innovations.values
    n_samples = values.shape[1]
    # Half of a pair's covariance, less one of its leaks, is a mean product with these weights.
    weights = values / 2
    weights -= innovations.scores
    halves = weights @ values.T / n_samples
    # The errors come from the products themselves, since sources may swell together.
    products = weights * values
    crossed = products @ products.T
    squares = np.square(weights, out=weights) @ np.square(values, out=products).T
    errors = np.sqrt(np.abs(squares + squares.T + 2 * crossed)) / n_samples
    return Measured(halves + halves.T - known, np.maximum(errors, _IMMATERIAL))


def covarying_sizes(innovations: Innovations, known: Floats, volatility: Floats) -> Measured:
    """Measure how sizes covary. A spiky source with the power u in two components gives about u².

    A little of it shows best in the row's logarithm, since it keeps that from zero. Sources that
    only swell together do so in neighbouring samples too, so changes of size count.
    """
    sizes = np.abs(_without_leaks(innovations))
    n_samples = sizes.shape[1]
    powers = np.square(sizes)
    # Between its spikes a sparse component is nothing but leaks, so sizes start from a floor.
    loud = np.vecdot(powers, sizes).mean() / n_samples
    powers += (_FLOOR * loud) ** 2
    np.sqrt(powers, out=sizes)
    columns = np.subtract(sizes[:, 1:], sizes[:, :-1], out=powers[:, 1:])
    rows = np.diff(np.log(sizes, out=sizes))
    covariances = rows @ columns.T / n_samples
    # Gaussian noise gives up to the square of its covariance. And an envelope that takes a frame
    # to change still changes a little from one sample to the next.
    allowed = known**2 + np.log(volatility) / (4 * FRAME)
    covariances -= np.clip(covariances, 0.0, allowed)
    # Neighbouring changes share a sample, which raises the variance of their products by half.
    squares = np.square(rows, out=rows) @ np.square(columns, out=columns).T
    return Measured(covariances, np.maximum(np.sqrt(1.5 * squares) / n_samples, _IMMATERIAL))


def _without_leaks(innovations: Innovations) -> Array:
    """Take out the leaks that the tails plainly show, as a method blind to tails leaves them."""
    values = innovations.values
    scores = innovations.scores
    leaks = values @ scores.T / values.shape[1]
    least = _PLAIN * np.sqrt(np.vecdot(scores, scores)) / values.shape[1]
    correction = -leaks * (np.abs(leaks) > least) * (least < _LARGE_LEAK)
    np.fill_diagonal(correction, 1.0)
    return correction @ values
