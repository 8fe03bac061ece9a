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
from lagsep.arrays import Floats, to_numpy
from lagsep.asymptotics import PairErrors, Sources, expected_leaks, weighted_errors
from lagsep.errors import LagsepError
from lagsep.methods.base import Formula, LagRule, Method, Settings
from lagsep.methods.whitening import AfterWhitening, Whitened, Whitening
from lagsep.metrics import minimum_distance_index
from lagsep.solvers import ROUGHLY, Diagonalization, Stopping, fast
from lagsep.solvers.ascent import Slope, ascend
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
#: A lower floor must promise to cut the squared error to this fraction,
_WORTHWHILE = 0.96
#: and the squared move that it causes must be within this multiple of the cut.
_CONSISTENT = 3.0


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

    chosen, allowed = FLOORS[0], np.inf
    for lower in FLOORS:
        variance = _variance(whitened, rows, lower)
        if variance > _WORTHWHILE * allowed:
            break
        precision = Stopping(0.1 * min(np.sqrt(variance) / len(rows), 0.2) + 1e-7, 20)
        trial = solve(whitened, precision, lower).matrix
        trial /= np.linalg.norm(trial, axis=1, keepdims=True)
        move = minimum_distance_index(trial, np.linalg.inv(rows)) ** 2 * (len(rows) - 1)
        if move > min(_CONSISTENT * (allowed - variance), 1.2 * allowed):
            break
        rows, chosen, allowed = trial, lower, variance
        whitened = replace(whitened, start=rows)
    return whitened, {"floor": chosen}


def solve(whitened: Whitened, stopping: Stopping, floor: float) -> Diagonalization:
    """Climb the likelihood from the start that `tune` or a refit gave. The lags are 1..order."""
    # Sums over the sum of squares, unlike means, keep every prediction error positive.
    sums = whitened.stack * (whitened.pairs[1:] / whitened.pairs[0])[:, None, None]
    stack = np.concatenate([np.eye(sums.shape[1])[None] * (1 + floor), sums])
    return ascend(partial(slope, stack), whitened.start, stopping)


def slope(stack: Floats, rows: Floats) -> Slope:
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
    ratios *= 1 + np.abs(balanced - balanced.T) + 1e-10
    determinants = np.maximum(ratios * ratios.T - 1, 1e-10)

    def precondition(flat: Floats) -> Floats:
        pull = flat.reshape(rows.shape)
        return ((ratios.T * pull - pull.T) / determinants).ravel()

    value = np.linalg.slogdet(rows)[1] - np.log(innovations).sum() / 2
    rounding = 1e-15 * float(np.abs(weights).sum())
    return Slope(float(value), gradient.ravel(), precondition, rounding, 1e-14)


def errors(sources: Sources) -> PairErrors:
    """The limiting errors, which meet the Cramér-Rao bound if the order is high enough."""
    known = autocorrelations_of(sources.spectra, len(sources.lags))
    floor = sources.options.get("floor", 0.0)
    known[:, 0] *= 1 + floor
    inverse = _inverse_autocovariances(known)[0]
    inverse[:, 0] *= 1 + floor
    weights = spectra_of(inverse, sources.spectra.shape[1])
    return weighted_errors(sources.spectra, weights, len(sources.lags))


def _variance(whitened: Whitened, rows: Floats, floor: float) -> float:
    """Predict the sum of the squared errors at a floor, for sources like those that rows give."""
    autocorrelations = stacks.diagonals(whitened.stack, rows)
    spectra = autoregressive_spectra(
        tapered(autocorrelations, whitened.lags, whitened.pairs), grid_size(len(whitened.lags))
    )
    found = errors(Sources(whitened.lags, autocorrelations, spectra, {"floor": floor}))
    leaks = found.variances / whitened.pairs[0]
    # A pair that one floor cannot tell apart may move as far as it likes at the next.
    return float(expected_leaks(leaks, found.freedom, caution=2.0, most=1.0).sum())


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
