"""The rank of a recording: which of its weakest directions are only rounding.

Size alone cannot tell rounding from the weakest source of an ill-conditioned mixture. Keeping
rounding is nearly harmless and dropping a source is not, so dropping takes more evidence.
"""

import numpy as np

from lagsep.arrays import EPSILON, Floats
from lagsep.spectra import sample_autocorrelations
from lagsep.statistics import Statistics, Survey

_EPSILON_32 = float(np.finfo(np.float32).eps)
#: A direction with more of a channel's variance than this is never taken for rounding.
_WEAK = 1e-3
#: Rounding stands clear of the sources, by at least this factor in variance.
_GAP = 10
#: Rounding to a step has a twelfth of its square as variance. Channels that were rounded before
#: and after they were combined have that twice, and sampling adds some.
_ROUNDING_VARIANCE = 3 / 12
#: How many standard errors from zero an autocorrelation or a tilt may be by chance.
_BY_CHANCE = 5
#: A mixture of sources can look white at one lag, but hardly at all of these.
_FIRST_LAGS = (1, 2, 3, 4)
#: Values lie on a grid if their differences are whole multiples of the least, to within this.
_OFF_GRID = 0.01
#: So many stretches of an excerpt show that.
_GRID_STRETCHES = 4
#: Centring leaves differences between equal values of up to this share of a channel's peak.
_CENTRING_ERROR = 1e-9
#: A weight counts as that of a constraint to within the tilt that noise gives its direction. The
#: eigenvectors' arithmetic allows no less than the least, and past the most a source could pass.
_LEAST_TILT = 1e-6
_MOST_TILT = 0.03
#: With no more tilt than this, a white source does not pass for a constraint by chance.
_EXACT_TILT = 1e-4
#: So many channels do not sum to zero by chance, even if their sum is not white.
_REFERENCED_CHANNELS = 4


def numerical_rank(variances: Floats) -> int:
    """Count the principal components that are larger than the errors of their arithmetic."""
    # The eigenvalues' errors add up like a random walk over the channels.
    error = 4 * len(variances) ** 0.5 * EPSILON * variances[0]
    return int(np.count_nonzero(variances > error))


def find_rank(statistics: Statistics, survey: Survey, resolution: Floats | None) -> int:
    """Count the principal components that are more than rounding.

    `resolution` is each channel's step of rounding, where the reader knows it.
    """
    variances, weights = statistics.principal_axes
    most = numerical_rank(variances)
    for rank in range(int(np.count_nonzero(variances > _WEAK)), most):
        if variances[rank - 1] <= _GAP * variances[rank]:
            continue
        weak = weights[rank:most]
        sizes = variances[rank:most]
        arithmetic = EPSILON * variances[0] / sizes
        white = _are_white(weak / np.sqrt(sizes)[:, None], arithmetic, survey)
        if white and np.all(sizes < _ROUNDING_VARIANCE * weak**2 @ _steps(survey, resolution) ** 2):
            return rank
        tilt = _tilt(sizes[0] / variances[rank - 1], statistics.sums.n_samples)
        # Without an excerpt the steps are not known, and then being white must do.
        any_count = white and (tilt < _EXACT_TILT or survey.excerpt is None)
        deviations = np.sqrt(statistics.sums.covariance.diagonal())
        if _are_constraints(weights[rank:], deviations, tilt, any_count):
            return rank
    return most


def _are_white(rows: Floats, arithmetic: Floats, survey: Survey) -> bool:
    """Say whether signals of unit variance have no more autocorrelation than noise and rounding."""
    moments = survey.moments

    def by_chance(autocorrelations: Floats, pairs: Floats) -> bool:
        # Centring a segment of n samples lowers every autocorrelation of white noise by 1 / n.
        beyond = np.abs(autocorrelations + moments.n_segments / moments.n_samples)
        return bool(np.all(beyond < _BY_CHANCE / np.sqrt(pairs + 1) + 2 * arithmetic[:, None]))

    if not by_chance(moments.sums.autocorrelations(rows), moments.pairs[1:]):
        return False
    if moments.lags[: len(_FIRST_LAGS)] == _FIRST_LAGS:
        return True
    excerpt = survey.unmixed_excerpt(rows)
    if excerpt is None or excerpt.shape[2] <= max(_FIRST_LAGS):
        return True
    # The last row is the mask, whose autocorrelations are the shares of pairs that are there.
    sums = sample_autocorrelations(excerpt, max(_FIRST_LAGS))[:, 1:]
    n_samples = excerpt[-1].sum()
    pairs = np.maximum(sums[-1] * n_samples, 1.0)
    return by_chance(sums[:-1] * n_samples / pairs, pairs)


def _steps(survey: Survey, resolution: Floats | None) -> Floats:
    """Return the coarsest step that each channel may have been rounded to."""
    moments = survey.moments
    # Float32 is the coarsest storage that leaves no grid. Its step at a few standard deviations:
    steps = 4 * _EPSILON_32 * np.sqrt(moments.covariance.diagonal())
    if resolution is not None:
        steps = np.maximum(steps, resolution)
    if survey.excerpt is None:
        return np.maximum(steps, _EPSILON_32 * np.sqrt(moments.squared_offsets))
    some = survey.excerpt[:, :: max(survey.excerpt.shape[1] // _GRID_STRETCHES, 1)]
    values = np.where(some[-1] > 0, some[:-1], np.nan)
    differences = np.diff(np.sort(values)).reshape(len(values), -1)
    real = differences > _CENTRING_ERROR * moments.peak[:, None]
    least = differences.min(axis=1, where=real, initial=np.inf)
    multiples = differences / least[:, None]
    on_grid = np.all(np.abs(multiples - np.rint(multiples)) < _OFF_GRID, axis=1, where=real)
    # An offset that was held in float32 leaves a step of its own, unless finer values were seen.
    by_offset = _EPSILON_32 * np.sqrt(moments.squared_offsets)
    steps = np.maximum(steps, np.where(by_offset <= 4 * least, by_offset, 0.0))
    return np.maximum(steps, np.where(on_grid & real.any(axis=1), least, 0.0))


def _tilt(ratio: float, n_samples: int) -> float:
    """Bound the angle by which noise turns a direction with this share of the next one's variance.

    Noise that differs between channels turns it in proportion to the ratio, and its chance
    correlation with the sources in proportion to the root.
    """
    tilt = 2 * ratio + (_BY_CHANCE + 1) * np.sqrt(ratio / n_samples)
    return float(min(tilt + _LEAST_TILT, _MOST_TILT))


def _are_constraints(weights: Floats, deviations: Floats, tilt: float, any_count: bool) -> bool:
    """Say whether each direction is a plain sum of channels, or a channel less a mean of others.

    Without `any_count`, only plain sums of several channels count.
    """
    for row in np.abs(_reduced_rows(weights * deviations)):
        involved = row > 2 * tilt
        sizes = row[involved] / deviations[involved]
        # A channel that is the mean of n others weighs n times as much, which is twice or more.
        is_mean = sizes > 1.5 * sizes.min()
        nearest = np.where(is_mean, len(sizes) - 1, 1) * deviations[involved]
        nearest *= nearest @ row[involved] / (nearest @ nearest)
        if np.abs(nearest - row[involved]).max() > 2 * tilt:
            return False
        if not any_count and (len(sizes) < _REFERENCED_CHANNELS or is_mean.any()):
            return False
    return True


def _reduced_rows(rows: Floats) -> Floats:
    """Return the reduced row echelon form, which parts constraints that eigenvectors mix."""
    for index in range(len(rows)):
        pivot = np.argmax(np.abs(rows[index]))
        row = rows[index] / rows[index, pivot]
        rows = rows - np.outer(rows[:, pivot], row)
        rows[index] = row
    return rows
