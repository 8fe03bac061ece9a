"""The limiting covariance of a fit, with the sources' spectra estimated from the data."""

from dataclasses import replace

import numpy as np

from lagsep.arrays import Floats
from lagsep.asymptotics import Sources, effective_samples
from lagsep.errors import LagsepError, is_whole
from lagsep.inference.error_model import ErrorModel
from lagsep.inference.groups import correlations, find_groups
from lagsep.inference.limiting import formula_of
from lagsep.inference.refitting import check_same_data
from lagsep.inference.result import Inference
from lagsep.methods import METHODS
from lagsep.recording import Recording
from lagsep.separation import Separation
from lagsep.spectra import autoregressive_spectra, grid_size, spectra_of, tapered
from lagsep.statistics import resolve_lags, survey

#: The highest order of the autoregressions is the fit's longest lag, held within this range.
_ORDERS = 100, 320
#: The formula takes a spectral line for noise whose amplitude has not yet had time to vary, and
#: would leave the size of its column unknown. Any other source past this variance is drifting.
_LINE_VARIANCE = 1 / 32


def asymptotic(fit: Separation, recording: Recording, window: int | None) -> Inference:
    """Estimate the errors of a fit from its `fitted_recording`, in one pass."""
    formula = formula_of(fit.method)
    if fit.is_tall:
        raise LagsepError(
            f"The asymptotic covariance has no formula for fewer components ({fit.n_components}) "
            f"than the rank ({fit.rank}), since the subspace that was kept varies too. Use the "
            "jackknife."
        )
    order = _order(fit, recording, window)
    lags = (*fit.lags, *sorted(set(range(1, order + 1)) - set(fit.lags)))
    surveyed = survey(recording, lags)
    sums = surveyed.moments.sums
    check_same_data(fit, sums)
    pairs = sums.pairs
    first = sums.at(tuple(range(1, order + 1)))
    unmixing = fit.unmixing[:, fit.used]
    known = tapered(first.autocorrelations(unmixing), first.lags, first.pairs)

    points = grid_size(max(lags))
    if window is None:
        spectra = autoregressive_spectra(known, points, fit.n_samples)
    else:
        spectra = spectra_of(known, points)
        _refuse_negative(fit, spectra)
    errors = formula(Sources(fit.lags, fit.autocorrelations, spectra, fit.options))
    n_samples = effective_samples(pairs[1 : len(fit.lags) + 1])
    if window is None:
        variances = errors.variances.copy()
        np.fill_diagonal(variances, _scale_variances(spectra, n_samples))
        errors = replace(errors, variances=variances)
    return Inference(
        fit,
        "asymptotic",
        ErrorModel.limiting(errors, n_samples).invertible(),
        frame=fit.mixing,
        correlations=correlations(unmixing, sums.covariance),
        groups=find_groups(fit, surveyed.unmixed_excerpt(unmixing)),
    )


def _scale_variances(spectra: Floats, n_samples: float) -> Floats:
    """Return T Var E[i, i], with an allowance for its own noise that vanishes as 1 / T.

    A peak that came out weak makes both the column and this variance too small. Student's t would
    allow for the variance's relative noise about once, and that correlation doubles it.
    """
    squares = (spectra**2).mean(axis=1)
    noise = 8 * ((spectra * (spectra / squares[:, None] - 1)) ** 2).mean(axis=1) / n_samples
    return np.minimum(squares / 2 * (1 + 2 * noise), _LINE_VARIANCE * n_samples)


def _order(fit: Separation, recording: Recording, window: int | None) -> int:
    """Return the longest lag that the spectra are made from."""
    longest = int(recording.lengths.max())
    if window is None:
        wanted = int(np.clip(max(fit.lags), *_ORDERS))
        return max(1, min(wanted, fit.n_samples // 10, longest // 2))
    if not is_whole(window, 1) or window >= longest:
        raise LagsepError(
            f"window must be a whole number of lags from 1 to {longest - 1:,}, not {window!r}."
        )
    return len(resolve_lags(window, None))


def _refuse_negative(fit: Separation, spectra: Floats) -> None:
    if METHODS[fit.method].lags.autoregressive and spectra.min() <= 0:
        raise LagsepError(
            f"A rectangular window makes a spectrum negative here, and method {fit.method!r} needs "
            "its inverse. Leave out `window`."
        )
