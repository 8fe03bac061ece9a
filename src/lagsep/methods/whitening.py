"""Whitening that does not depend on units, for the methods that ask for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lagsep.arrays import Array, Floats, to_numpy
from lagsep.methods.base import Model, Settings
from lagsep.solvers import Diagonalization
from lagsep.statistics import Statistics

#: A refit keeps this much variance for a source that lives only in the block that it leaves out.
_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True, slots=True)
class Whitening:
    """A map from the channels to k uncorrelated signals of unit variance, and back.

    Attributes
    ----------
    forward : ndarray of shape (k, channels)
    backward : ndarray of shape (channels, k)
        Both are zero at a constant channel.
    """

    forward: Floats
    backward: Floats

    @classmethod
    def principal(cls, statistics: Statistics, size: int) -> "Whitening":
        """Keep the leading principal components of the channels, each scaled to unit variance."""
        variances, weights = statistics.principal_axes
        roots = np.sqrt(variances[:size])
        channel_variances = statistics.sums.covariance.diagonal()[:, None]
        return cls(weights[:size] / roots[:, None], weights[:size].T * roots * channel_variances)

    @classmethod
    def nearest(cls, statistics: Statistics, unmixing: Floats) -> "Whitening":
        """Decorrelate the signals ``unmixing @ x``, and change them as little as can be."""
        covariance = statistics.sums.covariance
        inner = unmixing @ covariance @ unmixing.T
        deviations = np.sqrt(np.maximum(inner.diagonal(), _LEAST_VARIANCE))
        variances, vectors = np.linalg.eigh(inner / deviations / deviations[:, None])
        inverse_root = vectors / np.sqrt(np.maximum(variances, _LEAST_VARIANCE)) @ vectors.T
        forward = inverse_root / deviations @ unmixing
        return cls(forward, covariance @ forward.T * statistics.varying[:, None])


@dataclass(frozen=True, slots=True)
class Whitened:
    """A whitened recording of k signals.

    Attributes
    ----------
    stack : array of shape (lags, k, k)
        The symmetrised lagged covariances. The one at lag 0 is the identity.
    lags : tuple of int
    pairs : ndarray of shape (1 + lags,)
        How many pairs of samples each covariance is the mean of, starting with lag 0.
    samples : array or None
        For a method that gathers them, as `Samples.transformed` gives them.
    start : ndarray of shape (k, k), or None
        Close to the solution, and a rotation if the method is orthogonal.
    """

    stack: Array
    lags: tuple[int, ...]
    pairs: Floats
    samples: Array = None
    start: Floats | None = None

    @classmethod
    def of(cls, statistics: Statistics, whitening: Whitening) -> "Whitened":
        """Whiten statistics."""
        sums = statistics.sums
        samples = statistics.samples and statistics.samples.transformed(whitening.forward)
        return cls(sums.lagged(whitening.forward), sums.lags, sums.pairs, samples)


@dataclass(frozen=True, slots=True)
class AfterWhitening:
    """A `Method.estimate` that whitens the statistics, and has a solver unmix what results.

    Attributes
    ----------
    solve : callable
        ``solve(whitened, stopping, **options)`` gives B, whose rows unmix the whitened signals.
    tune : callable or None
        ``tune(whitened, **options)`` checks the options and settles those that depend on the data.
        It returns `whitened`, perhaps with a start, and the options. Refits skip it.
    orthogonal : bool
        Whether B is a rotation, so that the components are exactly uncorrelated.
    on_device : bool
        Whether `solve` takes a stack that lives on a GPU. Otherwise it is handed a NumPy copy.
    """

    solve: Callable[..., Diagonalization]
    tune: Callable[..., tuple[Whitened, dict[str, Any]]] | None = None
    orthogonal: bool = True
    on_device: bool = False

    def __call__(self, statistics: Statistics, settings: Settings, start: Model | None) -> Model:
        """Fit a model with no noise."""
        whitening, rows = self._whitening(statistics, settings, start)
        whitened = replace(Whitened.of(statistics, whitening), start=rows)
        if not self.on_device:
            whitened = replace(whitened, stack=to_numpy(whitened.stack))
        options = settings.options
        if self.tune and start is None:
            whitened, options = self.tune(whitened, **options)

        solution = self.solve(whitened, settings.stopping, **options)
        rows = to_numpy(solution.matrix)
        rows = rows / np.sqrt(np.vecdot(rows, rows))[:, None]
        inverse = rows.T if self.orthogonal else np.linalg.inv(rows)
        return Model(
            mixing=whitening.backward @ inverse,
            unmixing=rows @ whitening.forward,
            noise=np.zeros(len(statistics.varying)),
            options=options,
            n_iter=solution.n_iter,
            step=solution.step,
        )

    def _whitening(
        self, statistics: Statistics, settings: Settings, start: Model | None
    ) -> tuple[Whitening, Floats | None]:
        """Whiten, and express the start in those coordinates."""
        size = settings.n_components
        if start is None:
            return Whitening.principal(statistics, size), None
        if size < settings.rank:  # The subspace that is kept is part of the estimate.
            whitening = Whitening.principal(statistics, size)
        else:
            whitening = Whitening.nearest(statistics, start.unmixing)
            if self.orthogonal:
                return whitening, np.eye(size)
        rows = start.unmixing @ whitening.backward
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        if self.orthogonal:
            left, _, right = np.linalg.svd(rows)
            rows = left @ right  # The nearest rotation.
        return whitening, rows
