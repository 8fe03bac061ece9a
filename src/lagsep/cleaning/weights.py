"""The weights that measure sources, also where channels are missing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagsep.arrays import Floats
from lagsep.cleaning.fitted import Fitted
from lagsep.cleaning.shared_noise import component_covariance, unpredicted

#: The share of each channel's variance that counts as its own, so that a covariance of low rank
#: has an inverse. It is far above rounding, and far below any real sensor's noise.
_RIDGE = 1e-9


@dataclass(frozen=True)
class Weights:
    """Rows that measure some sources (sources, channels), and the channels' covariance."""

    unmixing: Floats
    covariance: Floats

    @cached_property
    def precision(self) -> Floats:
        """The inverse of the covariance."""
        sizes = np.sqrt(self.covariance.diagonal())
        scales = np.outer(sizes, sizes)
        return np.linalg.inv(self.covariance / scales + _RIDGE * np.eye(len(sizes))) / scales

    def sources(self, rows: Floats) -> Floats:
        """Measure the sources in centred rows, from the channels that each row has."""
        return self.completed(rows) @ self.unmixing.T

    def completed(self, rows: Floats) -> Floats:
        """Replace each NaN in centred rows by its best linear prediction from the rest of its row.

        With the precision P, the missing channels m are ``-inv(P[m, m]) @ P[m, rest] @ x[rest]``.
        """
        missing = np.isnan(rows)
        if not missing.any():
            return rows
        rows = np.where(missing, 0.0, rows)
        holed = np.flatnonzero(missing.any(axis=1))
        # Rows that lack the same channels share one system of equations.
        packed = np.ascontiguousarray(np.packbits(missing[holed], axis=1))
        patterns = packed.view(f"V{packed.shape[1]}").ravel()
        order = np.argsort(patterns)
        changes = np.flatnonzero(patterns[order][1:] != patterns[order][:-1]) + 1
        for alike in np.split(holed[order], changes):
            absent = np.flatnonzero(missing[alike[0]])
            precision = self.precision[absent]
            predicted = np.linalg.solve(precision[:, absent], -precision @ rows[alike].T)
            rows[alike[:, None], absent] = predicted.T
        return rows


@dataclass(frozen=True)
class Model:
    """A fit at the channels that it used.

    Attributes
    ----------
    names : list of str
    deviations : ndarray of shape (channels,)
    maps : ndarray of shape (channels, removed)
        The columns of the mixing matrix that are to go.
    weights : Weights
        For those components.
    """

    names: list[str]
    deviations: Floats
    maps: Floats
    weights: Weights

    @classmethod
    def of(cls, fit: Fitted, components: list[int]) -> "Model":
        """Describe a fit from which some components are to be removed."""
        covariance = channel_covariance(fit.mixing, fit.deviations, fit.noise, fit.is_tall)
        unmixing = fit.unmixing[components]
        if fit.noise.any():
            shared = component_covariance(fit.unmixing, fit.noise)
            unmixing = unpredicted(shared, components) @ fit.unmixing
        return cls(
            names=fit.names,
            deviations=fit.deviations,
            maps=fit.mixing[:, components],
            weights=Weights(unmixing, covariance),
        )

    def mixed(self, sources: Floats) -> Floats:
        """Return what the sources that are to go (rows, removed) put in the channels."""
        if sources.shape[1] == 1:  # The operator @ then takes three times as long.
            return np.dot(sources, self.maps.T)
        return sources @ self.maps.T


def channel_covariance(mixing: Floats, deviations: Floats, noise: Floats, is_tall: bool) -> Floats:
    """Return the covariance that a fit gives its channels. The arguments are as in `Fitted`."""
    covariance = mixing @ mixing.T
    own = noise**2
    if is_tall:
        # What the components leave of each channel's variance counts as its own noise.
        own = np.maximum(own, deviations**2 - covariance.diagonal())
    return covariance + np.diag(np.maximum(own, _RIDGE * deviations**2))
