"""What chance alone does to a fit: its errors, and which components may be alike or white."""

import numpy as np

from lagsep.arrays import Booleans, Floats, namespace, on_device_of, to_numpy
from lagsep.asymptotics import UNBOUNDED, PairErrors, Sources, sampled_freedom
from lagsep.fitting.replicates import Fit
from lagsep.spectra import rough_spectra, sample_autocorrelations, tapered
from lagsep.statistics import LaggedSums
from lagsep.statistics.excerpt import unmixed
from lagsep.statistics.time_blocks import TooFewBlocksError

#: The order of the autoregressions that stand for the sources' spectra.
_SPECTRAL_ORDER = 8
#: They need only so much of each stretch of an excerpt. With the lags, that is a fast FFT.
_SPECTRAL_SAMPLES = 512 - _SPECTRAL_ORDER
#: Standard deviations by which two components must differ beyond what noise gives equal ones.
_DISTINCT = 2.0


def describe_sources(fit: Fit, autocorrelations: Floats) -> Sources:
    """Add rough spectra to a fit's autocorrelations, from the excerpt if it used too few lags."""
    sums = fit.statistics.sums
    excerpt = fit.screened.survey.excerpt
    known = tapered(autocorrelations, sums.lags, sums.pairs)
    if not fit.method.lags.autoregressive:
        known = known[:, : _SPECTRAL_ORDER + 1]
        if known.shape[1] <= _SPECTRAL_ORDER // 2 and excerpt is not None:
            stretches = unmixed(excerpt[:, :, :_SPECTRAL_SAMPLES], fit.model.unmixing)[:-1]
            known = sample_autocorrelations(stretches, _SPECTRAL_ORDER)
    spectra = rough_spectra(known, max(sums.lags))
    return Sources(sums.lags, autocorrelations, spectra, fit.model.options)


def sampling_errors(fit: Fit, sources: Sources, n_samples: float) -> PairErrors:
    """Estimate a fit's errors by refits, unless its method knows a quicker way."""
    if fit.method.formula:
        return fit.method.formula(sources)
    if fit.method.rough_errors:
        return fit.method.rough_errors(fit.statistics, fit.model, sources)
    try:
        errors = fit.replicates().gain_errors(fit.model.unmixing)
    except TooFewBlocksError:  # The fit stands, but nothing vouches for it.
        unknown = np.full((len(fit.model.unmixing),) * 2, UNBOUNDED)
        return PairErrors(unknown, np.zeros_like(unknown), len(sources.lags))
    leaks = np.einsum("bij,bij->ij", errors, errors)
    covariances = np.einsum("bij,bji->ij", errors, errors)
    np.fill_diagonal(covariances, 0.0)
    freedom = sampled_freedom(leaks, len(sources.lags))
    return PairErrors(n_samples * leaks, n_samples * covariances, freedom)


def confused_groups(errors: PairErrors, n_samples: float) -> list[list[int]]:
    """Find the sets of components that differ no more than chance makes equal ones differ."""
    # Between equal sources, T / 4V is about the top eigenvalue of a 2 x 2 Wishart matrix.
    least = np.minimum(errors.variances, errors.variances.T)
    confused = n_samples < 4 * least * (np.sqrt(errors.freedom) + _DISTINCT) ** 2
    confused.flat[:: len(confused) + 1] = False
    return _connected(confused)


def whiteness(sums: LaggedSums, unmixing: Floats, n_segments: int) -> Floats:
    """Return, for each j, the chi-squared statistic and degrees of freedom of "j on are white".

    It sums the squared lagged covariances of those components.
    """
    size = len(unmixing)
    stack = sums.lagged(unmixing)
    flat = namespace(stack).reshape(stack, (-1, size * size))
    # Centring a segment of n samples lowers every autocorrelation of white noise by 1 / n.
    flat[:, :: size + 1] += n_segments / sums.n_samples
    flat *= flat
    squares = to_numpy(on_device_of(sums.pairs[1:], flat) @ flat)
    last_first = squares[::-1].reshape(size, size)
    statistics = last_first.cumsum(axis=0).cumsum(axis=1).diagonal()
    counts = np.arange(1, size + 1)
    freedom = len(sums.lags) * counts * (counts + 1) / 2
    return np.array([statistics, freedom])[:, ::-1]


def _connected(linked: Booleans) -> list[list[int]]:
    """Return the connected sets of more than one member.

    SciPy has `connected_components`, but importing it would take longer than most fits.
    """
    groups = []
    left = linked.any(axis=1)
    while left.any():
        members = np.arange(len(linked)) == np.argmax(left)
        while (linked[members].any(axis=0) & ~members).any():
            members |= linked[members].any(axis=0)
        groups.append(np.flatnonzero(members).tolist())
        left &= ~members
    return groups
