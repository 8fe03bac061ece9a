"""Choosing a set of lags from the data, for the least estimated error."""

from typing import NamedTuple

import numpy as np

from lagsep.arrays import TINY, Array, Floats, namespace, on_device_of, to_numpy
from lagsep.asymptotics import Sources, effective_samples, expected_leaks, symmetric_errors
from lagsep.conventions import conventional_order
from lagsep.methods.base import Formula, LagRule, Settings
from lagsep.methods.whitening import Whitening
from lagsep.solvers import ROUGHLY, fast
from lagsep.spectra import rough_spectra, tapered
from lagsep.stacks import transform_stack
from lagsep.statistics import LaggedSums, Statistics
from lagsep.statistics.lags import ALL_CANDIDATES, CANDIDATES, describe_lags

#: The order of the autoregressions that stand for the sources' spectra.
_SPECTRAL_ORDER = 32
#: A component counts for no more interference than this. Most of a full EEG montage is past it
#: with any lags, and estimates of such large errors are too poor to rank the sets.
_HOPELESS = 0.1
#: Those estimates are noisy, so another set must beat the default by a margin. It grows from the
#: least, for a perfect fit, by the slope times the share of hopeless components, up to the most.
_LEAST_MARGIN = 0.05
_MARGIN_SLOPE = 0.4
_MOST_MARGIN = 0.25


class AnySet(LagRule):
    """The rule of a method that diagonalises the covariances at any set of lags."""

    candidates = ALL_CANDIDATES

    def choose(
        self, statistics: Statistics, settings: Settings, formula: Formula | None
    ) -> tuple[tuple[int, ...], list[str]]:
        """Estimate each candidate's error from one rough fit on all lags, and take the least."""
        if settings.n_components == 1:
            return super().choose(statistics, settings, formula)
        whitening = Whitening.principal(statistics, settings.n_components)
        lags = _best_set(statistics.sums, whitening, formula or symmetric_errors)
        note = f"Chose lags {describe_lags(lags)} from the data, for the least estimated error."
        return lags, [note]


class _PairSums(NamedTuple):
    """What tells each pair of components apart, summed over a set of lags. Each is (k, k).

    Attributes
    ----------
    contrast : ndarray
        The squared differences of autocorrelation as they are.
    best_contrast : ndarray
        The same once the pair is turned to its best angle for that set.
    residual : ndarray
        The squares left off the diagonal at that angle.
    """

    contrast: Floats
    best_contrast: Floats
    residual: Floats


def _best_set(sums: LaggedSums, whitening: Whitening, formula: Formula) -> tuple[int, ...]:
    position = {lag: index for index, lag in enumerate(sums.lags)}
    possible = (tuple(lag for lag in lags if lag in position) for lags in CANDIDATES)
    sets = [lags for lags in dict.fromkeys(possible) if lags]
    members = np.zeros((len(sets), len(position)))
    for row, lags in zip(members, sets, strict=True):
        row[[position[lag] for lag in lags]] = 1.0

    stack = sums.lagged(whitening.forward)
    rotated = transform_stack(fast.solve(stack, None, ROUGHLY).matrix, stack)
    autocorrelations = to_numpy(namespace(rotated).linalg.diagonal(rotated)).T
    order = conventional_order(autocorrelations)
    autocorrelations = autocorrelations[order]
    pair_sums = _pair_sums(rotated, members)[..., order, :][..., order]
    known = tapered(autocorrelations, sums.lags, sums.pairs)[:, : _SPECTRAL_ORDER + 1]
    spectra = rough_spectra(known, max(sums.lags))

    totals = []
    for lags, row, own in zip(sets, members, pair_sums, strict=True):
        used = row > 0
        sources = Sources(lags, autocorrelations[:, used], spectra)
        n_samples = effective_samples(sums.pairs[1:][used])
        interference = _interference(sources, _PairSums(*own), n_samples, formula)
        totals.append((interference / (1 + interference / _HOPELESS)).sum())
    hopeless_share = totals[0] / (_HOPELESS * len(order))
    totals[0] *= 1 - min(_LEAST_MARGIN + _MARGIN_SLOPE * hopeless_share, _MOST_MARGIN)
    return sets[int(np.argmin(totals))]


def _interference(sources: Sources, pairs: _PairSums, n_samples: float, formula: Formula) -> Floats:
    """Estimate each component's interference with one set of lags."""
    errors = symmetric_errors(sources)
    # A residual beyond twice what noise explains is misfit, such as sensor noise. It moves the
    # estimate as much as noise of that size would.
    by_noise = errors.freedom * errors.variances * pairs.contrast / n_samples
    misfit = np.maximum(pairs.residual / (by_noise + by_noise.T + TINY), 1.0)
    if formula is not symmetric_errors:
        errors = formula(sources)
    variances = errors.variances * misfit * pairs.contrast / (pairs.best_contrast + TINY)
    return expected_leaks(variances / n_samples, errors.freedom / misfit, caution=1.0).sum(axis=1)


def _pair_sums(rotated: Array, members: Floats) -> Floats:
    """Return `_PairSums` for each set of lags (sets, lags), of shape (sets, 3, k, k)."""
    xp = namespace(rotated)
    sets = on_device_of(members, rotated)
    diagonals = xp.linalg.diagonal(rotated)
    entries = xp.reshape(rotated, (members.shape[1], -1))
    differences = xp.reshape(diagonals[:, :, None] - diagonals[:, None, :], entries.shape)
    contrast = to_numpy(sets @ (differences * differences))
    crossed = to_numpy(sets @ (differences * entries))
    off_diagonal = to_numpy(sets @ (entries * entries))
    # Turning a pair turns the points (difference, 2 * entry), so the best and the worst sums are
    # the eigenvalues of their 2 x 2 scatter matrix.
    middle = contrast / 2 + 2 * off_diagonal
    radius = np.sqrt((contrast / 2 - 2 * off_diagonal) ** 2 + 4 * crossed**2)
    sums = np.stack([contrast, middle + radius, (middle - radius) / 4], axis=1)
    return sums.reshape(len(members), 3, *rotated.shape[1:])
