"""The covariance of a cell under the model, and how well it fits the one that was measured."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lagsep.arrays import Floats
from lagsep.statistics.cells import Cells

#: The prior standard deviation of the terms that colour the noise. An AR(1) with coefficient a has
#: a first term of 2a.
_COLOUR = 0.5
#: A prior this wide on the log variances only keeps one that the data hardly show from vanishing.
_ANY_LEVELS = 3.0

#: The signals have unit variance, and less than this in a cell is rounding. A noise-free source can
#: be quite silent in one, as a square wave is between its edges.
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class NoisyMixture:
    """Independent sources and sensor noise, with r signals made from p sensors.

    The covariance in cell b is ``A diag(P_b) A' + S diag(N_b) S'``.

    Attributes
    ----------
    mixing : ndarray of shape (r, k)
        A.
    powers : ndarray of shape (cells, k)
        P, which is never negative.
    sensors : ndarray of shape (r, p)
        S: how each sensor's noise shows in the signals. It is not fitted.
    cepstra : ndarray of shape (terms, p)
        Each sensor's log noise spectrum, as a cosine series. One term makes it white.
    frequencies : ndarray of shape (cells,)
        In radians a sample.
    spread, levels : float, and ndarray of shape (p,) or 0
        A priori, the sensors' log variances lie within `spread` of `levels`, up to one constant.
    shift : float
        That constant's prior standard deviation.
    """

    mixing: Floats
    powers: Floats
    sensors: Floats
    cepstra: Floats
    frequencies: Floats
    spread: float = _ANY_LEVELS
    levels: Floats | float = 0.0
    shift: float = np.inf

    @cached_property
    def cosines(self) -> Floats:
        """The terms of the series in each cell, of shape (cells, terms)."""
        return np.cos(np.outer(self.frequencies, np.arange(len(self.cepstra))))

    @cached_property
    def prior(self) -> Floats:
        """The precision of the Gaussian prior on the cepstra, taken row by row."""
        n_sensors = self.sensors.shape[1]
        precision = np.eye(self.cepstra.size) / _COLOUR**2
        precision[:n_sensors, :n_sensors] = (np.eye(n_sensors) - 1 / n_sensors) / self.spread**2
        precision[:n_sensors, :n_sensors] += 1 / (n_sensors * self.shift) ** 2
        return precision

    @cached_property
    def surprise(self) -> Floats:
        """The cepstra less their prior mean, row by row."""
        return np.concatenate([self.cepstra[0] - self.levels, self.cepstra[1:].ravel()])

    @cached_property
    def noise(self) -> Floats:
        """N, of shape (cells, p)."""
        return np.exp(self.cosines @ self.cepstra)

    @cached_property
    def columns(self) -> Floats:
        """The sources' patterns and then the sensors', of shape (r, k + p)."""
        return np.hstack([self.mixing, self.sensors])

    @cached_property
    def covariances(self) -> Floats:
        """Those of the cells, of shape (cells, r, r)."""
        variances = np.hstack([self.powers, self.noise])
        covariances = (self.columns * variances[:, None, :]) @ self.columns.T
        return covariances + ROUNDING * np.eye(len(self.columns))

    @cached_property
    def precisions(self) -> Floats:
        """Their inverses."""
        return np.linalg.inv(self.covariances).astype(np.float64, copy=False)

    @cached_property
    def filters(self) -> Floats:
        """The precisions times the columns, of shape (cells, r, k + p)."""
        return self.precisions @ self.columns

    @property
    def weakest(self) -> int:
        """Which source has the shortest column."""
        return int(np.linalg.norm(self.mixing, axis=0).argmin())

    @property
    def freedom(self) -> int:
        """The entries of the covariances, less the parameters."""
        n_signals, size = self.mixing.shape
        entries = len(self.powers) * n_signals * (n_signals + 1) // 2
        return max(entries - (n_signals - 1) * size - self.powers.size - self.cepstra.size, 1)

    def loss(self, cells: Cells) -> float:
        """Return Whittle's negative log-likelihood, up to a constant, with the noise's prior."""
        signs, logarithms = np.linalg.slogdet(self.covariances)
        if not np.all(signs > 0):
            return np.inf
        traces = np.einsum("bij,bij->b", self.precisions, cells.covariances)
        prior = self.surprise @ self.prior @ self.surprise
        return float(cells.counts @ (logarithms + traces) + prior) / 2

    def residual(self, cells: Cells) -> float:
        """Return Pearson's statistic over its degrees of freedom: near 1 if the model holds."""
        errors = self.precisions @ cells.covariances - np.eye(len(self.mixing))
        return float(cells.counts @ np.einsum("bij,bji->b", errors, errors) / 2 / self.freedom)

    def residual_outside(self, cells: Cells) -> float:
        """Return the same without the sources' covariances, so that it tests only the noise."""
        n_cells, n_signals, _ = cells.products.shape
        size = self.mixing.shape[1]
        errors = self.precisions @ cells.covariances - np.eye(n_signals)
        filters = self.filters[:, :, :size]
        inside = np.linalg.solve(self.mixing.T @ filters, self.mixing.T @ errors @ filters)
        squares = np.einsum("bij,bji->b", errors, errors) - np.einsum("bij,bji->b", inside, inside)
        entries = n_cells * (n_signals * (n_signals + 1) - size * (size + 1)) / 2
        freedom = entries - (n_signals - size) * size - self.cepstra.size
        return float(cells.counts @ squares / 2 / max(freedom, 1))

    def noise_variances(self) -> Floats:
        """Return each sensor's, over all frequencies."""
        frequencies = (np.arange(32) + 0.5) * np.pi / 32
        return replace(self, frequencies=frequencies).noise.mean(axis=0)

    def with_terms(self, n_terms: int) -> "NoisyMixture":
        """Return the same model, with room for the noise to be coloured."""
        cepstra = np.zeros((n_terms, self.sensors.shape[1]))
        cepstra[: len(self.cepstra)] = self.cepstra
        return replace(self, cepstra=cepstra)

    def standardised(self, cells: Cells) -> "NoisyMixture":
        """Return the same model, with sources of unit variance over all cells."""
        # A column with no power would otherwise shrink at every step, until it underflows.
        least = np.finfo(float).eps / np.sum(self.mixing**2, axis=0)
        variances = np.maximum(cells.shares @ self.powers, least)
        return replace(
            self, mixing=self.mixing * np.sqrt(variances), powers=self.powers / variances
        )


def least_squares_powers(mixing: Floats, covariances: Floats) -> Floats:
    """Return the powers (..., k) that best make up some covariances of whitened signals.

    Unlike the variances of unmixed signals, they are precise even if `mixing` is almost singular.
    """
    along_columns = np.vecdot(mixing.T @ covariances, mixing.T)
    return along_columns @ np.linalg.pinv((mixing.T @ mixing) ** 2, hermitian=True)


def least_squares_unmixing(mixing: Floats, covariance: Floats) -> Floats:
    """Return the rows that pass each source at unit gain, no other, and the least noise.

    Under the model, weighting by the signals' covariance gives the same rows as weighting by the
    noise's, and it also works where a sensor has none.
    """
    filters = np.linalg.solve(covariance, mixing).T
    return np.linalg.solve(filters @ mixing, filters)
