"""The block jackknife: the same fit, with one block of time after another left out."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lagsep.arrays import EPSILON, Floats, Integers
from lagsep.fitting.fit import fit
from lagsep.fitting.screening import Screened
from lagsep.methods import Method, Model, Settings
from lagsep.parallel import own_threads
from lagsep.solvers import Stopping
from lagsep.statistics import LaggedSums, Statistics, TimeBlock
from lagsep.statistics.time_blocks import FEWEST_USABLE, TooFewBlocksError, block_edges, map_blocks

#: A refit stops at this fraction of how far the best-determined component is expected to move.
_PRECISION = 0.7

_TOO_LITTLE = "Too little lies outside the gaps for a jackknife. Trim them off."


@dataclass(frozen=True, eq=False)
class Replicates:
    """Refits that each leave out one part of the data, with their components as in the fit.

    Attributes
    ----------
    mixings : ndarray of shape (parts, channels, k)
    shares : ndarray of shape (parts,)
        How much of the data each one left out.
    axes : ndarray of shape (k, k, k), or None
        With sensor noise, column j errs about independently along those of ``mixing @ axes[j]``.
        Without it, those are the mixing matrix's own.
    """

    mixings: Floats
    shares: Floats
    axes: Floats | None = None

    def deviations(self, values: Floats) -> Floats:
        """Centre and weight a value (parts, ...) of each refit, so that squares sum to a variance.

        The weights allow for parts of unequal size (Busing, Meijer and van der Leeden 1999).
        """
        count = len(self.shares)
        centre = np.tensordot((1 - self.shares) / (count - 1), values, 1)
        weights = np.sqrt((1 / self.shares - 1) / count)
        deviations = values - centre
        deviations *= weights.reshape(count, *[1] * centre.ndim)
        return deviations

    def gain_errors(self, unmixing: Floats) -> Floats:
        """Return the `deviations` of E (parts, k, k), where a refit gives mixing @ (I - E).

        They are coordinates along the `axes`, if there are any.
        """
        gains = unmixing @ self.mixings
        if self.axes is not None:
            gains = np.linalg.solve(self.axes, gains.T).T.astype(np.float64)
        # Leaks come from the refits' unmixing matrices. Their mixing matrices shrink when a loud
        # block is left out, and so understate just the errors that shared volatility causes.
        own = np.arange(len(unmixing))
        gains[:, own, own] += EPSILON  # A source may live only in the block that is left out.
        errors = np.linalg.inv(gains).astype(np.float64, copy=False)
        errors[:, own, own] = -gains[:, own, own]
        del gains  # With a thousand channels, each copy takes hundreds of megabytes.
        return self.deviations(errors)


@dataclass(frozen=True, eq=False)
class Fit:
    """A model, and all that it takes to fit it again."""

    screened: Screened
    method: Method
    statistics: Statistics
    settings: Settings
    model: Model

    @own_threads()
    def replicates(self, blocks: int | None = None, least_leak: float | None = None) -> Replicates:
        """Refit without each block of time.

        `least_leak` is the smallest Var E[i, j] that is expected, and sets how precise a refit is.
        By default it is one over the number of samples.
        """
        recording = self.screened.recording
        assert recording is not None
        edges = block_edges(recording, max(self.statistics.sums.lags), blocks)
        if self.method.refits:
            refits = self._linearised(edges, exact=least_leak is not None)
        else:
            refits = self._refitted(edges, least_leak)
        if len(refits) < FEWEST_USABLE:
            raise TooFewBlocksError(_TOO_LITTLE)

        mixings = np.array([mixing for mixing, _ in refits])
        # The fit's sizes may allow for what centring took from short segments, and then the
        # refits' are all smaller by one factor.
        mixings /= np.vecdot(self.model.unmixing, mixings.mean(axis=0).T)
        axes = None
        if self.model.noise.any():
            unmixing = self.model.unmixing
            axes = _error_axes(unmixing @ self.statistics.sums.covariance @ unmixing.T)
        return Replicates(mixings, np.array([share for _, share in refits]), axes)

    def _refitted(self, edges: Integers, least_leak: float | None) -> list[tuple[Floats, float]]:
        """Call the method again without each block, and return the mixing matrices and shares."""
        recording = self.screened.recording
        assert recording is not None
        sums = self.statistics.sums
        if least_leak is None:
            least_leak = 1 / sums.n_samples
        move = float(np.sqrt(least_leak / (len(edges) - 1)))
        stopping = self.settings.stopping
        settings = replace(
            self.settings,
            stopping=Stopping(max(_PRECISION * move, stopping.tol), stopping.max_iter),
            options=self.model.options,
        )
        refit = partial(_refit_without, self.method, self.statistics, settings, self.model)
        return map_blocks(refit, recording, self.screened.survey, sums.lags, edges)

    def _linearised(self, edges: Integers, exact: bool) -> list[tuple[Floats, float]]:
        """Ask the method for its refits. `exact` ones also vary in size, and in their subspace."""
        recording = self.screened.recording
        assert recording is not None
        assert self.method.refits is not None
        linear = self.method.refits(self.statistics, self.settings, self.model, edges, exact)
        mixings = list(linear.by_time)
        if exact and not self.model.noise.any():  # A fit with noise varies both by itself.
            sums = self.statistics.sums
            without = partial(_covariance_without, sums.at(()))
            covariances = map_blocks(without, recording, self.screened.survey, sums.lags, edges)
            if len(covariances) == len(mixings):
                pairs = zip(mixings, covariances, strict=True)
                mixings = [self._regressed(mixing, covariance) for mixing, covariance in pairs]
        return list(zip(mixings, linear.shares.tolist(), strict=True))

    def _regressed(self, mixing: Floats, covariance: Floats) -> Floats:
        """Regress the channels on a refit's sources, in data with the given covariance."""
        unmixing = np.linalg.solve(self.model.unmixing @ mixing, self.model.unmixing)
        inner = unmixing @ covariance @ unmixing.T
        if self.settings.n_components < self.settings.rank:
            mixing = covariance @ unmixing.T @ np.linalg.pinv(inner, hermitian=True)
        return mixing * np.sqrt(np.maximum(inner.diagonal(), EPSILON))


def _error_axes(covariance: Floats) -> Floats:
    """Return `Replicates.axes` for components with this covariance, their noise included.

    Errors are about independent along the patterns of uncorrelated signals. Noise correlates the
    components, so these are the nearest signals that are uncorrelated (Löwdin 1950), with patterns
    as long as the column that errs. Its own axis stays, since that is its size.
    """
    values, vectors = np.linalg.eigh(covariance)
    values = np.maximum(values, EPSILON * values[-1])  # Noise may swamp a faint component.
    root = vectors * np.sqrt(values) @ vectors.T
    lengths = np.sqrt(vectors**2 @ (1 / values))
    identity = np.eye(len(covariance))
    return np.where(identity[:, None] == 1, identity, root * lengths[:, None, None])


def _check_the_rest(sums: LaggedSums, block: TimeBlock) -> None:
    if block.sums.n_samples >= sums.n_samples:
        raise TooFewBlocksError(_TOO_LITTLE)


def _covariance_without(sums: LaggedSums, block: TimeBlock) -> Floats:
    _check_the_rest(sums, block)
    return (sums - block.sums.at(())).covariance


def _refit_without(
    method: Method, statistics: Statistics, settings: Settings, start: Model, block: TimeBlock
) -> tuple[Floats, float]:
    _check_the_rest(statistics.sums, block)
    model = fit(method, statistics.without(block), settings, start)
    return model.mixing, block.sums.n_samples / statistics.sums.n_samples
