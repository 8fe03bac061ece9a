"""Gaussian maximum likelihood with autoregressive sources, from the lagged moments alone.

With each source's prediction filter concentrated out, the log-likelihood per sample is
log |det B| less half the sum of the logs of the innovation variances.
"""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from lagsep import stacks
from lagsep.arrays import EPSILON, TINY, Floats, to_numpy
from lagsep.asymptotics import PairErrors, Sources, expected_leaks, weighted_errors
from lagsep.errors import LagsepError
from lagsep.methods.base import Formula, LagRule, Method, Settings
from lagsep.methods.whitening import AfterWhitening, Whitened, Whitening
from lagsep.solvers import ROUGHLY, Diagonalization, Stopping, fast
from lagsep.solvers.ascent import Expansion, ascend
from lagsep.spectra import (
    autocorrelations_of,
    autoregressive_spectra,
    best_orders,
    filter_autocovariances,
    grid_size,
    prediction_filters,
    spectra_of,
    tapered,
)
from lagsep.statistics import Statistics, describe_lags

#: White noise of one of these relative powers is added to each source's model. Without it the
#: empty bands of a filtered recording, which hold only sensor noise, would outweigh the signal.
FLOORS = (3.0, 0.3, 0.03, 3e-3, 3e-4)
_MOST_LAGS = 1000
#: A lower floor must promise to cut the squared error by this share.
_WORTHWHILE = 0.04
#: By chance alone, the squared move that it causes is about the cut. It may be so many times that,
_CONSISTENT = 3.0
#: and at most this multiple of the squared error that there was to cut.
_LARGEST_MOVE = 1.2
#: The trial fits stop at this share of the typical error.
_PRECISION = 0.1
#: The least curvature that a pair is given, and the rounding in the gradient's sums.
_FLATTEST = 1e-10
_GRADIENT_NOISE = 64 * EPSILON


class Order(LagRule):
    """The lags are 1 to the order of the autoregressions."""

    candidates = tuple(range(1, 101))
    autoregressive = True

    def accept(self, name: str, lags: tuple[int, ...]) -> tuple[tuple[int, ...], list[str]]:
        """Refuse any other lags."""
        if lags != tuple(range(1, len(lags) + 1)):
            raise LagsepError(
                f"Method {name!r} fits autoregressions, so it needs all lags from 1 to their "
                f"order, not {describe_lags(lags)}. Pass the order, as in lags={max(lags)}."
            )
        return lags, []

    def choose(
        self, statistics: Statistics, settings: Settings, formula: Formula | None
    ) -> tuple[tuple[int, ...], list[str]]:
        """Choose one order for all the components of a rough SOBI fit, by AIC."""
        if settings.n_components == 1:
            return super().choose(statistics, settings, formula)
        sums = statistics.sums
        stack = sums.lagged(Whitening.principal(statistics, settings.n_components).forward)
        rotation = fast.solve(stack, None, ROUGHLY).matrix
        known = tapered(to_numpy(stacks.diagonals(stack, rotation)), sums.lags, sums.pairs)
        known[:, 0] += FLOORS[-1]
        _, innovations = prediction_filters(known)
        geometric_means = np.exp(np.log(innovations).mean(axis=0))
        order = max(1, int(best_orders(geometric_means, sums.n_samples)))
        note = f"Chose autoregressions of order {order} from the data, by AIC."
        return self.candidates[:order], [note]


def tune(whitened: Whitened, floor: float | str) -> tuple[Whitened, dict[str, Any]]:
    """Start from SOBI and, unless a floor is given, lower it for as long as the estimate agrees.

    If the model holds, a lower floor only sharpens the estimate. A move beyond the sampling error
    means that the weak bands tell another story than the strong ones (Lepski's rule).
    """
    if len(whitened.lags) > _MOST_LAGS:
        raise LagsepError(f"Method 'mle' takes an order of at most {_MOST_LAGS}. Use fewer lags.")
    rows = fast.solve(whitened.stack, None, ROUGHLY).matrix
    whitened = replace(whitened, start=rows)
    if floor != "auto":
        if not (isinstance(floor, Real) and 0 < float(floor) < np.inf):
            raise LagsepError(f"floor must be 'auto' or a positive number, not {floor!r}.")
        return whitened, {"floor": float(floor)}

    size = len(rows)
    if size == 1:
        return whitened, {"floor": FLOORS[0]}
    is_pair = ~np.eye(size, dtype=bool)
    chosen = FLOORS[0]
    leaks = _leaks(whitened, rows, chosen)
    rows = _roughly(whitened, rows, chosen, leaks)
    for lower in FLOORS[1:]:
        # Each pair is measured against its own error. In a plain sum, one pair that is hard to
        # tell apart would decide by chance alone.
        lower_leaks = _leaks(whitened, rows, lower)
        cut = 1 - np.exp(np.log(lower_leaks[is_pair] / leaks[is_pair]).mean())
        if cut < _WORTHWHILE:
            break
        trial = _roughly(whitened, rows, lower, lower_leaks)
        moves = (trial @ np.linalg.inv(rows))[is_pair] ** 2
        if np.mean(moves / leaks[is_pair]) > min(_CONSISTENT * cut, _LARGEST_MOVE):
            break
        rows = trial
        chosen = lower
        leaks = lower_leaks
    return replace(whitened, start=rows), {"floor": chosen}


def _roughly(whitened: Whitened, rows: Floats, floor: float, leaks: Floats) -> Floats:
    """Move unit rows to a floor's solution, to within a small part of its typical error."""
    typical = np.sqrt(leaks.sum()) / len(rows)
    tol = min(_PRECISION * typical, ROUGHLY.tol) + Stopping().tol
    rows = solve(replace(whitened, start=rows), replace(ROUGHLY, tol=tol), floor).matrix
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def solve(whitened: Whitened, stopping: Stopping, floor: float) -> Diagonalization:
    """Climb the likelihood from the start that `tune` or a refit gave. The lags are 1..order."""
    # Sums over the sum of squares, unlike means, keep every prediction error positive.
    sums = whitened.stack * (whitened.pairs[1:] / whitened.pairs[0])[:, None, None]
    stack = np.concatenate([np.eye(sums.shape[1])[None] * (1 + floor), sums])
    return ascend(partial(expansion, stack), whitened.start, stopping)


def expansion(stack: Floats, rows: Floats) -> Expansion:
    """Evaluate the likelihood of unmixing rows, for covariances at lags 0..order."""
    images = stacks.images(stack, rows)
    autocovariances = (images @ rows[:, :, None])[:, :, 0]
    weights, innovations = _inverse_autocovariances(autocovariances)
    weights[:, 1:] *= 2
    gradient = -(weights[:, None, :] @ images)[:, 0] @ rows.T
    np.fill_diagonal(gradient, 0.0)  # The scale of a row does not matter.

    # Each pair has the curvature [[ratios[i, j], 1], [1, ratios[j, i]]], which is singular for
    # equal spectra. Adding the gradient along that direction bounds the step there.
    ratios = weights @ autocovariances.T
    balanced = gradient / np.sqrt(ratios)
    ratios *= 1 + np.abs(balanced - balanced.T) + _FLATTEST
    determinants = np.maximum(ratios * ratios.T - 1, _FLATTEST)

    def precondition(flat: Floats) -> Floats:
        derivative = flat.reshape(rows.shape)
        return ((ratios.T * derivative - derivative.T) / determinants).ravel()

    value = np.linalg.slogdet(rows)[1] - np.log(innovations).sum() / 2
    rounding = 4 * EPSILON * float(np.abs(weights).sum())
    return Expansion(float(value), gradient.ravel(), precondition, rounding, _GRADIENT_NOISE)


def errors(sources: Sources) -> PairErrors:
    """The limiting errors, which meet the Cramér-Rao bound if the order is high enough."""
    known = autocorrelations_of(sources.spectra, len(sources.lags))
    floor = sources.options.get("floor", 0.0)
    known[:, 0] *= 1 + floor
    inverse = _inverse_autocovariances(known)[0]
    inverse[:, 0] *= 1 + floor
    weights = spectra_of(inverse, sources.spectra.shape[1])
    return weighted_errors(sources.spectra, weights, len(sources.lags))


def _leaks(whitened: Whitened, rows: Floats, floor: float) -> Floats:
    """Predict the squared errors E[i, j]^2 at a floor, for sources like those that rows give."""
    autocorrelations = stacks.diagonals(whitened.stack, rows)
    spectra = autoregressive_spectra(
        tapered(autocorrelations, whitened.lags, whitened.pairs), grid_size(len(whitened.lags))
    )
    found = errors(Sources(whitened.lags, autocorrelations, spectra, {"floor": floor}))
    leaks = found.variances / whitened.pairs[0]
    # A pair that one floor cannot tell apart may move as far as it likes at the next.
    return expected_leaks(leaks, found.freedom, caution=2.0, most=1.0) + TINY


def _inverse_autocovariances(autocovariances: Floats) -> tuple[Floats, Floats]:
    """Return the cosine coefficients of 1 / spectrum, and the innovation variances."""
    filters, innovations = prediction_filters(autocovariances)
    return filter_autocovariances(filters) / innovations[:, -1:], innovations[:, -1]


METHOD = Method(
    AfterWhitening(solve, tune, orthogonal=False),
    Order(),
    options={"floor": "auto"},
    formula=errors,
)
