"""A square mixing matrix from cumulants of fourth order, to which Gaussian noise adds nothing.

For independent sources, the signals' cumulants (k, k, k, k) are the sum over the sources of their
kurtosis times the fourth outer power of their column. That is fitted by least squares, whose equal
weights suit whitened signals.
"""

from typing import NamedTuple, Self

import numpy as np

from lagsep.arrays import Floats

_ITERATIONS = 100
#: A fit stops at a step that moves no entry by more than this.
_LEAST_STEP = 1e-4
_FIRST_DAMPING = 1e-2
#: A priori, either part of a sensor's noise is about this share of the most that all can have.
_OF_THE_BOUND = 0.25
#: A source with a smaller share of the power along its column would show no cumulant.
_FAINTEST = 0.01


def moments_of(signals: Floats) -> Floats:
    """Sum over samples (k, n) all that the cumulants of centred signals need.

    That is the Gram matrix of a constant and the signals' products in pairs.
    """
    first, second = np.triu_indices(len(signals))
    products = np.vstack([np.ones(signals.shape[1]), signals[first] * signals[second]])
    return products @ products.T


def cumulants_of(moments: Floats, size: int) -> Floats:
    """Return the cumulants (k, k, k, k) of `size` signals, from a sum of their `moments_of`."""
    first, second = np.triu_indices(size)
    places = np.empty((size, size), int)
    places[first, second] = places[second, first] = np.arange(1, len(moments))
    means = moments / max(moments[0, 0], 1.0)
    pairs = np.multiply.outer(means[0, places], means[0, places])
    gaussian = pairs + pairs.transpose(0, 2, 1, 3) + pairs.transpose(0, 2, 3, 1)
    return means[places][:, :, places] - gaussian


class Decomposition(NamedTuple):
    """Columns (k, k), each as long as the fourth root of its kurtosis, and that one's sign."""

    columns: Floats
    signs: Floats

    @classmethod
    def near(cls, cumulants: Floats, mixing: Floats) -> Self:
        """Fit the cumulants, starting from the directions of a mixing matrix.

        If the true one is almost singular, that spends a column on a direction that holds only
        noise. So a second start moves the weakest column to where most is left unexplained.
        """
        first = cls._along(cumulants, mixing).fitted(cumulants)
        left = first.residual(cumulants).reshape(len(mixing), -1)
        moved = first.columns.copy()
        moved[:, np.abs(first.kurtoses).argmin()] = np.linalg.eigh(left @ left.T)[1][:, -1]
        second = cls._along(cumulants, moved).fitted(cumulants)
        return min(first, second, key=lambda fit: fit.misfit(cumulants))

    @classmethod
    def _along(cls, cumulants: Floats, mixing: Floats) -> Self:
        directions = mixing / np.linalg.norm(mixing, axis=0)
        kurtoses = np.sum(_contracted(cumulants, directions) * directions, axis=0)
        return cls(directions * np.abs(kurtoses) ** 0.25, np.sign(kurtoses))

    @property
    def kurtoses(self) -> Floats:
        """What each source adds to the cumulant along its own column."""
        return self.signs * np.sum(self.columns**2, axis=0) ** 2

    def fitted(self, cumulants: Floats) -> Self:
        """Go to the nearest optimum, by Levenberg and Marquardt's steps."""
        best = self
        least = self.misfit(cumulants)
        damping = _FIRST_DAMPING
        for _ in range(_ITERATIONS):
            step = best._step(cumulants, damping)
            trial = best._replace(columns=best.columns + step)
            misfit = trial.misfit(cumulants)
            if misfit < least:
                best = trial
                least = misfit
                damping /= 10
            else:
                damping *= 10
            if np.abs(step).max() < _LEAST_STEP:
                break
        return best

    def without(self, source: int) -> Self:
        """Return the other sources."""
        return type(self)(np.delete(self.columns, source, axis=1), np.delete(self.signs, source))

    def residual(self, cumulants: Floats) -> Floats:
        """Return what the sources leave of the cumulants."""
        squares = _outer_squares(self.columns)
        return cumulants - (squares * self.signs @ squares.T).reshape(cumulants.shape)

    def misfit(self, cumulants: Floats) -> float:
        """Return the sum of the squares of the residual."""
        return float(np.sum(self.residual(cumulants) ** 2))

    def _step(self, cumulants: Floats, damping: float) -> Floats:
        columns, signs = self
        gradient = 4 * signs * _contracted(self.residual(cumulants), columns)
        # The Jacobian's Gram matrix, between entry a of column s and entry b of column t.
        inner = columns.T @ columns
        signed_squares = np.outer(signs, signs) * inner**2
        gram = 4 * np.einsum("st,ab->asbt", signed_squares * inner, np.eye(len(columns)))
        gram += 12 * np.einsum("st,at,bs->asbt", signed_squares, columns, columns)
        damped = gram.reshape(columns.size, -1) + damping * np.eye(columns.size)
        return np.linalg.solve(damped, gradient.ravel()).reshape(columns.shape)


class Powers(NamedTuple):
    """How sources and noise make up the covariance of whitened signals.

    Attributes
    ----------
    mixing : ndarray of shape (k, k)
        For sources of unit variance.
    variances : ndarray of shape (sensors,)
    """

    mixing: Floats
    variances: Floats

    @classmethod
    def of(cls, columns: Floats, error: float, sensors: Floats, guess: Floats) -> Self:
        """Fit the powers along the sources' columns, and along the `sensors` (k, sensors).

        Noise along a source's column passes for that source, up to the `error` of its direction. So
        the variances have a prior: a `guess` (sensors,), plus a shared part and each sensor's own.
        """
        directions = columns / np.linalg.norm(columns, axis=0)
        of_sources = _outer_squares(directions)
        of_sensors = _outer_squares(sensors)
        covariance = np.eye(len(columns)).ravel()

        beyond = np.eye(covariance.size) - of_sources @ np.linalg.pinv(of_sources)
        design = beyond @ of_sensors
        bounds = 1 / np.sum(sensors**2, axis=0)
        prior = (_OF_THE_BOUND * bounds.min()) ** 2 * (1 + np.eye(len(bounds)))
        normal = design.T @ design + error**2 * np.linalg.inv(prior)
        variances = guess + np.linalg.solve(normal, design.T @ (covariance - of_sensors @ guess))
        variances = np.clip(variances, 0.0, bounds)

        powers = np.linalg.lstsq(of_sources, covariance - of_sensors @ variances)[0]
        return cls(directions * np.sqrt(np.clip(powers, _FAINTEST, 1.0)), variances)


def _outer_squares(columns: Floats) -> Floats:
    return (columns[:, None] * columns).reshape(-1, columns.shape[1])


def _contracted(cumulants: Floats, columns: Floats) -> Floats:
    """Multiply three of the four axes by each column in turn."""
    twice = cumulants.reshape(len(columns), len(columns), -1) @ _outer_squares(columns)
    return np.sum(twice * columns, axis=1)
