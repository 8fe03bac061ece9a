"""The checks that every fit makes of itself, brought together in one figure of trust."""

import numpy as np

from lagsep.arrays import Floats
from lagsep.asymptotics import effective_samples, expected_leaks
from lagsep.diagnostics import Diagnostics
from lagsep.errors import listing
from lagsep.fitting.misfit import Misfit, as_frames, find_misfit
from lagsep.fitting.replicates import Fit
from lagsep.fitting.sampling import confused_groups, describe_sources, sampling_errors, whiteness
from lagsep.fitting.stationarity import drifting, unsteady
from lagsep.methods import Method

#: A warning names so many groups, and so many members of each.
_GROUPS_NAMED = 4
_MEMBERS_NAMED = 12


def diagnose(fit: Fit, autocorrelations: Floats) -> Diagnostics:
    """Check a fit whose components have these autocorrelations, of shape (k, lags)."""
    survey = fit.screened.survey
    sums = fit.statistics.sums
    unmixing = fit.model.unmixing
    n_samples = effective_samples(sums.pairs[1:])
    excerpt = survey.unmixed_excerpt(unmixing)
    sources = describe_sources(fit, autocorrelations, excerpt)
    errors = sampling_errors(fit, sources, n_samples)
    wandering = drifting(autocorrelations, sums.lags, sums.n_samples)

    frames = as_frames(excerpt)
    misfit = Misfit.none(len(unmixing)) if frames is None else find_misfit(frames, wandering)
    variances = errors.variances / n_samples
    if fit.method.formula:  # The formulas are for steady sources.
        variances = variances * misfit.volatility
    leaks = expected_leaks(variances, errors.freedom)
    # Bands that disagree move the estimate as much as noise of that size would.
    biases = expected_leaks(variances * (1 + n_samples * misfit.excess), errors.freedom) - leaks
    by_chance = leaks.sum(axis=1)

    # Lags chosen from the data favour those at which noise looks like a signal, so the test for
    # white noise uses all that were on offer.
    on_offer = survey.moments.sums.at(fit.screened.lags)
    return Diagnostics(
        interference=by_chance + biases.sum(axis=1) + misfit.foreign + _sensor_noise(fit),
        by_chance=by_chance,
        biases=biases + misfit.leaks,
        cause=misfit.cause,
        groups=confused_groups(errors, n_samples),
        whiteness=whiteness(on_offer, unmixing, survey.moments.n_segments),
        misfit=misfit.asymmetry,
        drifting=wandering,
        unsteady=[] if frames is None else unsteady(frames.values, sources.spectra),
    )


def doubts(diagnostics: Diagnostics, method: Method) -> list[str]:
    """Put what should not be trusted into at most two warnings."""
    warnings = []
    if groups := diagnostics.groups:
        named = "; ".join(listing(group, _MEMBERS_NAMED) for group in groups[:_GROUPS_NAMED])
        if len(groups) > _GROUPS_NAMED:
            named += f"; and {len(groups) - _GROUPS_NAMED} more groups"
        warnings.append(
            "These components cannot be told apart, so each is an arbitrary mixture of its "
            f"group: {named}. {method.remedy}"
        )
    if slow := diagnostics.drifting:
        subject = f"Component {slow[0]} drifts"
        if len(slow) > 1:
            subject = f"Components {listing(slow)} drift"
        warnings.append(
            f"{subject} like a random walk, too slowly for the length of the recording. That is "
            "not stationary, so error bars are not justified there. A high-pass filter removes "
            "drift."
        )
    return warnings


def _sensor_noise(fit: Fit) -> Floats:
    """Return the power that each component takes from the sensors' noise, where that was fitted."""
    return fit.model.unmixing**2 @ np.square(fit.model.noise)
