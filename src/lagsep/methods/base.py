"""What an estimator is given, and what it must provide."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lagsep.arrays import Array, Floats, beside, namespace, to_numpy
from lagsep.asymptotics import PairErrors, Sources, symmetric_errors
from lagsep.errors import LagsepError, listing
from lagsep.solvers import Diagonalization, Stopping


@dataclass(frozen=True, slots=True)
class Problem:
    """A whitened recording of k signals.

    Attributes
    ----------
    stack : array of shape (lags, k, k)
        The symmetrised lagged covariances. The one at lag 0 is the identity.
    lags : tuple of int
    pairs : ndarray of shape (1 + lags,)
        How many pairs of samples each covariance is the mean of, starting with lag 0.
    samples : ndarray of shape (k + 1, samples), or None
        Only for a method that `needs_samples`: the centred, whitened signals, with zeros in the
        gaps and at least the longest lag of zeros after each segment. The last row is 1 where a
        sample counts and 0 elsewhere.
    start : ndarray of shape (k, k), or None
        Close to the solution, and a rotation if the method is orthogonal. A refit goes to the
        optimum nearest to it.
    """

    stack: Array
    lags: tuple[int, ...]
    pairs: Floats
    samples: Floats | None = None
    start: Floats | None = None

    def restricted(self, lags: tuple[int, ...]) -> "Problem":
        """Return the problem with only some of its lags."""
        if lags == self.lags:
            return self
        if lags == self.lags[: len(lags)]:
            stack, pairs = self.stack[: len(lags), ...], self.pairs[: len(lags) + 1]
        else:
            position = {lag: index for index, lag in enumerate(self.lags)}
            rows = np.array([position[lag] for lag in lags])
            stack = namespace(self.stack).take(self.stack, beside(rows, self.stack), axis=0)
            pairs = self.pairs[np.append(0, rows + 1)]
        return replace(self, stack=stack, lags=lags, pairs=pairs)

    def leading(self, autocorrelations: Floats) -> Floats:
        """Cut autocorrelations (k, lags) down to lags 0, 1, 2..., as far as none is missing."""
        count = next((n for n, lag in enumerate(self.lags) if lag != n + 1), len(self.lags))
        return np.concatenate([np.ones((len(autocorrelations), 1)), autocorrelations[:, :count]], 1)

    def tapered(self, autocorrelations: Floats) -> Floats:
        """Return `leading` as sums over the sum of squares, which have a positive spectrum."""
        leading = self.leading(autocorrelations)
        return leading * (self.pairs[: leading.shape[1]] / self.pairs[0])


@dataclass(frozen=True, slots=True)
class Method:
    """One estimator.

    Attributes
    ----------
    fit : callable
        ``fit(problem, stopping, **options)`` gives B, whose rows unmix the whitened signals.
    errors : callable or None
        The limiting covariance from the sources' spectra, where a formula exists.
    estimated_errors : callable or None
        For diagnostics, if there is none and SOBI's will not do:
        ``estimated_errors(problem, B, sources, **options)``.
    options : mapping
        The method's own keyword arguments and their defaults. Values must be plain JSON.
    tune : callable or None
        ``tune(problem, **options)`` settles the options that depend on the data, once, so that
        refits share them. It returns the problem, perhaps with a start, and the options.
    lags : {"set", "one", "order", "unused"}
        What the method makes of its lags: any set, a single one, 1..K as the order of a model,
        or nothing, so that they only serve to sort the components.
    orthogonal : bool
        Whether B is a rotation, so that the components are exactly uncorrelated.
    needs_samples : bool
        Whether lagged moments are not enough.
    on_device : bool
        Whether `fit` takes a stack that lives on a GPU. Otherwise it is handed a NumPy copy.
    remedy : str
        What to tell a user whose components this method cannot tell apart.
    """

    fit: Callable[..., Diagonalization]
    errors: Callable[[Sources], PairErrors] | None
    estimated_errors: Callable[..., PairErrors] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    tune: Callable[..., tuple[Problem, dict[str, Any]]] | None = None
    lags: str = "set"
    orthogonal: bool = True
    needs_samples: bool = False
    on_device: bool = False
    remedy: str = (
        "Their autocorrelations are alike at these lags. Try other lags, or, if the sources are "
        "not Gaussian, method 'tdsep-hybrid' or 'jade'."
    )

    def settings(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Complete the user's options with the defaults, and refuse those of other methods."""
        if unknown := [repr(option) for option in given if option not in self.options]:
            own = f" Its options are {listing(self.options)}." if self.options else ""
            raise LagsepError(f"Method {name!r} has no option {listing(unknown)}.{own}")
        return {**self.options, **given}

    def solve(
        self, problem: Problem, stopping: Stopping, options: Mapping[str, Any]
    ) -> Diagonalization:
        """Call `fit` with what it can take."""
        if not self.on_device:
            problem = replace(problem, stack=to_numpy(problem.stack))
        return self.fit(problem, stopping, **options)

    def diagnostic_errors(
        self, problem: Problem, rows: Floats, sources: Sources, options: Mapping[str, Any]
    ) -> PairErrors:
        """Return the errors of a solution by whichever way the method has."""
        if self.estimated_errors:
            return self.estimated_errors(problem, rows, sources, **options)
        return (self.errors or symmetric_errors)(sources)
