"""The checks that every fit makes of itself, and their wording."""

import numpy as np

from lagsep.arrays import TINY, Booleans, Floats, beside, namespace, to_numpy
from lagsep.asymptotics import (
    PairErrors,
    Sources,
    effective_samples,
    expected_leaks,
    sampled_freedom,
)
from lagsep.diagnostics import Diagnostics
from lagsep.errors import listing
from lagsep.fitting.replicates import Fit
from lagsep.methods import Method
from lagsep.spectra import rough_spectra, sample_autocorrelations, tapered
from lagsep.statistics import LaggedSums

#: The order of the autoregressions that stand for the sources' spectra.
_SPECTRAL_ORDER = 8
#: Standard deviations by which two components must differ beyond what noise gives equal ones.
_DISTINCT = 2.0
#: Components drift if they remember for longer than one of this many parts of the recording.
_PARTS = 32


def diagnose(fit: Fit, autocorrelations: Floats) -> tuple[Diagnostics, list[str]]:
    """Check a fit whose components have these autocorrelations (k, lags). Return notes too."""
    survey = fit.screened.survey
    sums = fit.statistics.sums
    n_samples = effective_samples(sums.pairs[1:])
    excerpt = survey.unmixed_excerpt(fit.model.unmixing)
    errors = _errors(fit, _sources(fit, autocorrelations, excerpt), n_samples)

    misfit = None
    unsteady = []
    notes = []
    if excerpt is not None and excerpt.shape[2] > 2:
        misfit, delayed = _asymmetry(excerpt)
        unsteady = _unsteady(excerpt, errors.variances.diagonal())
        if delayed:
            notes.append(
                f"Components {listing(delayed)} lead or lag one another (misfit {misfit:.2f}): "
                "mixing is not quite instantaneous, or there are more sources than channels."
            )
    # Lags chosen from the data favour those at which noise looks like a signal, so the test for
    # white noise uses all that were on offer.
    on_offer = survey.moments.sums.at(fit.screened.lags)
    diagnostics = Diagnostics(
        interference=expected_leaks(errors.variances / n_samples, errors.freedom).sum(axis=1),
        groups=_groups(_confused(errors, n_samples)),
        whiteness=_whiteness(on_offer, fit.model.unmixing, survey.moments.n_segments),
        misfit=misfit,
        drifting=_drifting(autocorrelations.T, sums.lags, sums.n_samples),
        unsteady=unsteady,
    )
    return diagnostics, notes


def _sources(fit: Fit, autocorrelations: Floats, excerpt: Floats | None) -> Sources:
    """Add rough spectra to a fit's autocorrelations, from the excerpt if it used too few lags."""
    sums = fit.statistics.sums
    known = tapered(autocorrelations, sums.lags, sums.pairs)
    if not fit.method.lags.autoregressive:
        known = known[:, : _SPECTRAL_ORDER + 1]
        if known.shape[1] <= _SPECTRAL_ORDER // 2 and excerpt is not None:
            known = sample_autocorrelations(excerpt[:-1, ::2, :120], _SPECTRAL_ORDER)
    spectra = rough_spectra(known, max(sums.lags))
    return Sources(sums.lags, autocorrelations, spectra, fit.model.options)


def _errors(fit: Fit, sources: Sources, n_samples: float) -> PairErrors:
    """Estimate a fit's errors by refits, unless its method knows a quicker way."""
    if fit.method.formula:
        return fit.method.formula(sources)
    if fit.method.rough_errors:
        return fit.method.rough_errors(fit.statistics, fit.model, sources)
    errors = fit.replicates().gain_errors(fit.model.unmixing)
    leaks = (errors**2).sum(axis=0)
    freedom = sampled_freedom(leaks, len(sources.lags))
    # The blocks would count a source's changing power as chance, and so hide it.
    variances = n_samples * leaks
    np.fill_diagonal(variances, (sources.spectra**2).mean(axis=1) / 2)
    covariances = n_samples * (errors * errors.mT).sum(axis=0)
    np.fill_diagonal(covariances, 0.0)
    return PairErrors(variances, covariances, freedom)


def _whiteness(sums: LaggedSums, unmixing: Floats, n_segments: int) -> Floats:
    """Return, for each j, the chi-squared statistic and degrees of freedom of "j on are white".

    It sums the squared lagged covariances of those components.
    """
    size = len(unmixing)
    stack = sums.lagged(unmixing)
    flat = namespace(stack).reshape(stack, (-1, size * size))
    # Centring a segment of n samples lowers every autocorrelation of white noise by 1 / n.
    flat[:, :: size + 1] += n_segments / sums.n_samples
    flat *= flat
    squares = to_numpy(beside(sums.pairs[1:], flat) @ flat)
    last_first = squares[::-1].reshape(size, size)
    statistics = last_first.cumsum(axis=0).cumsum(axis=1).diagonal()
    counts = np.arange(1, size + 1)
    freedom = len(sums.lags) * counts * (counts + 1) / 2
    return np.array([statistics, freedom])[:, ::-1]


def doubts(diagnostics: Diagnostics, method: Method) -> list[str]:
    """Put what should not be trusted into at most two warnings."""
    warnings = []
    if groups := diagnostics.groups:
        named = "; ".join(listing(group, 12) for group in groups[:4])
        more = f"; and {len(groups) - 4} more groups" if len(groups) > 4 else ""
        warnings.append(
            f"These components cannot be told apart, so each is an arbitrary mixture of its "
            f"group: {named}{more}. {method.remedy}"
        )
    if drifting := diagnostics.drifting:
        which = f"Components {listing(drifting)} drift" if len(drifting) > 1 else None
        warnings.append(
            f"{which or f'Component {drifting[0]} drifts'} like a random walk, too slowly for the "
            "length of the recording. That is not stationary, so error bars are not justified "
            "there. A high-pass filter removes drift."
        )
    return warnings


def _confused(errors: PairErrors, n_samples: float) -> Booleans:
    # Between equal sources, T / 4V is about the top eigenvalue of a 2 x 2 Wishart matrix.
    difference = np.sqrt(n_samples / 4 / (np.minimum(errors.variances, errors.variances.T) + TINY))
    confused = difference < np.sqrt(errors.freedom) + _DISTINCT
    confused.flat[:: len(confused) + 1] = False
    return confused


def _groups(linked: Booleans) -> list[list[int]]:
    """Return the connected sets of more than one member."""
    groups, left = [], linked.sum(axis=1) > 0
    while left.any():
        members = np.arange(len(left)) == np.argmax(left)
        while ((grown := members | linked[members].any(axis=0)) != members).any():
            members = grown
        groups.append(np.flatnonzero(members).tolist())
        left &= ~members
    return groups


def _drifting(autocorrelations: Floats, lags: tuple[int, ...], n_samples: float) -> list[int]:
    """Find components whose autocorrelations (lags, k) would take too long to fall to zero."""
    first = min(lags)
    last = max(lag for lag in lags if lag <= 12 * first)
    near, far = (1 - autocorrelations[lags.index(lag)] for lag in (first, last))
    if far.min() > 0.25:
        return []
    # The fall is linear in the lag for a random walk, and quadratic for a smooth signal.
    near, far = np.maximum(np.abs(near), 1e-15), np.maximum(np.abs(far), 1e-15)
    power = np.clip(np.log(far / near) / np.log(last / first), 1, 2) if last > first else 2
    memory = last * far ** (-1 / power)
    slow = (memory > n_samples / _PARTS) & (far < 0.25) & (near <= far)
    return np.flatnonzero(slow).tolist()


def _asymmetry(excerpt: Floats) -> tuple[float, list[int]]:
    """Return the misfit, and the components in which it is more than noise."""
    flat = excerpt.reshape(len(excerpt), -1).astype(np.float32)
    # The few pairs that join two stretches are unrelated samples, which add only noise.
    lagged = np.array([flat[:, :-lag] @ flat[:, lag:].T for lag in (1, 2)])
    pairs = max(*lagged[:, -1, -1].tolist(), 1.0)
    skew = np.abs(lagged - lagged.mT)[:, :-1, :-1].max(axis=(0, 1)) / (2 * pairs)
    return float(skew.max()), (skew > max(0.08, 5 / pairs**0.5)).nonzero()[0].tolist()


def _unsteady(excerpt: Floats, scale_variances: Floats) -> list[int]:
    """Find components whose power differs between stretches more than their spectra explain."""
    energies = np.vecdot(excerpt, excerpt)
    counts, total = energies[-1], float(energies[-1].sum())
    if len(counts) < 8 or not total:
        return []
    expected = energies[:-1].sum(axis=1, keepdims=True) * (counts / total)
    spread = ((energies[:-1] - expected) ** 2).sum(axis=1) / (np.vecdot(expected, expected) + TINY)
    by_chance = np.minimum(scale_variances * (4 * len(counts) / total), 2.0)
    return (spread > 0.05 + 3 * by_chance).nonzero()[0].tolist()
