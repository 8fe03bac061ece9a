"""Whether channels without names are in the fit's order, judged by their variograms.

The variograms are compared by the distance between their logarithms. That lets the channels' fine
differences count as much as their largest common source, and moving channels only moves its rows
and columns, so one product of matrices tries every swap.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagsep.arrays import TINY, Booleans, Floats, Integers
from lagsep.cleaning.fitted import Fitted
from lagsep.cleaning.weights import Model
from lagsep.errors import LagsepError, listing, warn
from lagsep.statistics.variogram import complete_steps, step_covariance

#: Directions with less than this share of a channel's variance hold mostly rounding and filters.
_RIDGE = 1e-3
#: Another order is believed if it leaves less than this share of the misfit. Stretches of real
#: recordings seldom come so far by themselves. Up to the second share, it is not ruled out.
_BELIEVED = 2 / 3
_RULED_OUT = 1.1
#: Chance changes a misfit by less than this at each lag, over the number of rows.
_CHANCE = 20
#: So many swaps are tried in full, which is all of them among four channels.
_SWAPS = 6
#: A swap matters if it changes a source, or its part in a channel, by this many of their s.d.
_MATTERS = 0.02


def check_order(fit: Fitted, model: Model, steps: Floats) -> None:
    """Refuse channels that suit the fit better in another order, and warn if that is left open.

    `steps` are those of the data's `Excerpt`. They lie elsewhere than those of the fit's variogram,
    so where sources come and go even the fit's own data can differ from it. Those are spared.
    """
    comparison = Comparison.of(fit, steps)
    channels = comparison.channels
    matters = _swaps_that_matter(model)[np.ix_(channels, channels)]
    if not matters.any():
        return
    # In an order, entry j is the fit's channel that the data's column j would be.
    as_given = np.arange(len(channels))
    orders = [*comparison.best_swaps(matters), comparison.best_order()]
    orders = [order for order in orders if matters[as_given, order].any()]
    shares = [comparison.misfit_left(order) for order in orders]
    if min(shares) >= _RULED_OUT or fit.is_own():
        return
    moved = channels[orders[np.argmin(shares)] != as_given]
    names = listing(fit.names[channel] for channel in moved)
    if min(shares) < _BELIEVED:
        raise LagsepError(
            f"The channels {names} seem to be in another order than in the fit, and there are no "
            "names to match them by. Put them in the fit's order (--channels), or fit this "
            "recording itself."
        )
    warn(
        f"The data cannot confirm the order of their channels, least of all of {names}. The "
        "result is right if it is the fit's. Channels with names need no such check."
    )


@dataclass(frozen=True)
class Comparison:
    """A fit's variogram beside the data's, at the lags that both have.

    Attributes
    ----------
    channels : ndarray of int
        Those that move in the data. A dead one has nothing to be known by.
    fitted, found : ndarray of shape (lags, channels, channels)
        The logarithms of the two.
    variogram : ndarray of shape (lags, channels, channels)
        The data's.
    unmixing : ndarray of shape (k, channels)
        With no rows unless the sources are all there is, and can be measured from these channels.
    chance : float
        By how much sampling error could change a misfit.
    """

    channels: Integers
    fitted: Floats
    found: Floats
    variogram: Floats
    unmixing: Floats
    chance: float

    @classmethod
    def of(cls, fit: Fitted, steps: Floats) -> "Comparison":
        """Compare a fit with steps of shape (lags, rows, channels), which are NaN in the gaps."""
        complete = [complete_steps(at_lag) for at_lag in steps]
        found = np.array([step_covariance(at_lag) for at_lag in complete])
        channels = np.flatnonzero(found[0].diagonal())
        both = np.array([fit.variogram(), found])[..., channels[:, None], channels]
        known = (both.diagonal(axis1=2, axis2=3) > 0).all(axis=(0, 2))
        both = both[:, known]
        counts = np.maximum([len(at_lag) for at_lag in complete], 1)
        chance = _CHANCE * np.sum(1 / counts[known]) + TINY
        unmixing = fit.unmixing[:, channels]
        if fit.is_tall or len(channels) < len(fit.names):
            unmixing = unmixing[:0]
        fitted, found = _logarithms(both)
        return cls(channels, fitted, found, both[1], unmixing, chance)

    def best_swaps(self, allowed: Booleans) -> list[Integers]:
        """Return the orders, one allowed swap away, that bring the logarithms nearest."""
        likeness = (self.found @ self.fitted).sum(axis=0)
        # That product miscounts the four entries in which the two channels meet.
        corners = (_contrasts(self.found) * _contrasts(self.fitted)).sum(axis=0)
        losses = 2 * _contrasts(likeness) - corners
        pairs = np.argwhere(np.triu(allowed))
        orders = []
        for i, j in pairs[np.argsort(losses[*pairs.T])[:_SWAPS]]:
            order = np.arange(len(allowed))
            order[[i, j]] = j, i
            orders.append(order)
        return orders

    def best_order(self) -> Integers:
        """Match the channels by what no order changes: their rows, each sorted."""
        from scipy.optimize import linear_sum_assignment

        likeness = (np.sort(self.found) @ np.sort(self.fitted).mT).sum(axis=0)
        _, order = linear_sum_assignment(likeness, maximize=True)
        return np.asarray(order)

    def misfit_left(self, order: Integers) -> float:
        """Return the misfit in an order, over that of the data as they are."""
        as_given = np.arange(len(order))
        moved = np.flatnonzero(order != as_given)
        distance = self._distance(order, moved) / self._distance(as_given, moved)
        # Sources that take turns at being loud can look like a swap, but they stay uncorrelated.
        return distance * self._dependence(order) / self._given_dependence

    @cached_property
    def _given_dependence(self) -> float:
        return self._dependence(np.arange(len(self.channels)))

    def _distance(self, order: Integers, rows: Integers) -> float:
        """Sum the squared differences of the logarithms, in some rows and in those columns."""
        squares = (self.found[:, rows] - self.fitted[:, order[rows]][:, :, order]) ** 2
        return float(2 * squares.sum() - squares[:, :, rows].sum() + self.chance)

    def _dependence(self, order: Integers) -> float:
        """Sum the squared correlations between the steps of different sources."""
        unmixing = self.unmixing[:, order]
        covariances = unmixing @ self.variogram @ unmixing.T
        variances = np.maximum(covariances.diagonal(axis1=1, axis2=2), TINY)
        correlations = covariances / _outer(np.sqrt(variances))
        return float(2 * np.sum(np.triu(correlations, 1) ** 2) + self.chance)


def _logarithms(covariances: Floats) -> Floats:
    """Take the logarithm of the correlations, and add the channels' log sizes to its diagonal.

    Channels in far different units then cost no precision, and a unit that all share drops out.
    """
    sizes = np.sqrt(covariances.diagonal(axis1=-2, axis2=-1))
    values, vectors = np.linalg.eigh(covariances / _outer(sizes))
    logarithms = vectors * np.log(np.maximum(values, 0) + _RIDGE)[..., None, :] @ vectors.mT
    diagonal = np.einsum("...ii->...i", logarithms)
    diagonal += np.log(sizes)
    diagonal -= diagonal.sum(axis=-1, keepdims=True) / max(diagonal.shape[-1], 1)
    return np.asarray(logarithms)


def _swaps_that_matter(model: Model) -> Booleans:
    """Mark the pairs of channels whose swap would change the sources that go, or where they go."""
    unmixing = model.weights.unmixing
    # The swap adds ``(w[i] - w[j]) * (x[j] - x[i])`` to a source of unit variance.
    in_sources = _contrasts(unmixing.T @ unmixing) * _contrasts(model.weights.covariance)
    in_channels = _contrasts(model.maps @ model.maps.T) / model.deviations**2
    return np.maximum(in_sources, np.maximum(in_channels, in_channels.T)) > _MATTERS**2


def _contrasts(matrices: Floats) -> Floats:
    """Return ``m[i, i] + m[j, j] - m[i, j] - m[j, i]``: of a covariance, that of x[i] - x[j]."""
    diagonal = matrices.diagonal(axis1=-2, axis2=-1)
    return diagonal[..., :, None] + diagonal[..., None, :] - matrices - matrices.mT


def _outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]
