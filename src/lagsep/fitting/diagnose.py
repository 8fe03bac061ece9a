"""The checks that every fit makes of itself, brought together in one figure of trust."""

from dataclasses import dataclass, replace

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.asymptotics import PairErrors, Sources, effective_samples, expected_leaks
from lagsep.diagnostics import Diagnostics
from lagsep.errors import listing
from lagsep.fitting.misfit import Misfit, find_misfit
from lagsep.fitting.misfit.frames import Frames, as_frames
from lagsep.fitting.replicates import Fit
from lagsep.fitting.sampling import confused_groups, describe_sources, sampling_errors, whiteness
from lagsep.fitting.stationarity import drifting, unsteady
from lagsep.methods import Method, Model
from lagsep.statistics import LaggedSums
from lagsep.statistics.excerpt import unmixed

#: A warning names so many groups, and so many members of each.
_GROUPS_NAMED = 4
_MEMBERS_NAMED = 12


@dataclass(frozen=True, eq=False)
class Checks:
    """What a fit finds out at once, to warn of it, and all that its `Diagnostics` need.

    Those take a third as long again as a small fit, so they wait until someone reads them.
    """

    groups: list[list[int]]
    drifting: list[int]
    model: Model
    deviations: Floats
    sources: Sources
    errors: PairErrors
    assume_steady: bool
    n_samples: float
    on_offer: LaggedSums
    n_segments: int
    excerpt: Floats | None

    @classmethod
    def of(cls, fit: Fit, autocorrelations: Floats) -> "Checks":
        """Check a fit whose components have these autocorrelations, of shape (k, lags)."""
        survey = fit.screened.survey
        sums = fit.statistics.sums
        n_samples = effective_samples(sums.pairs[1:])
        sources = describe_sources(fit, autocorrelations)
        errors = sampling_errors(fit, sources, n_samples)
        return cls(
            groups=confused_groups(errors, n_samples),
            drifting=drifting(autocorrelations, sums.lags, sums.n_samples),
            model=replace(fit.model, work=None),  # That is as large as the samples.
            deviations=np.sqrt(sums.covariance.diagonal()),
            sources=sources,
            errors=errors,
            assume_steady=fit.method.formula is not None,
            n_samples=n_samples,
            # Lags chosen from the data favour those at which noise looks like a signal, so the
            # test for white noise uses all that were on offer.
            on_offer=survey.moments.sums.at(fit.screened.lags),
            n_segments=survey.moments.n_segments,
            excerpt=survey.excerpt,
        )

    def diagnostics(self) -> Diagnostics:
        """Add up sampling error, misfit and sensor noise."""
        unmixing = self.model.unmixing
        frames, misfit = self._misfit()
        variances = self.errors.variances / self.n_samples
        if self.assume_steady:
            variances = variances * misfit.volatility
        leaks = expected_leaks(variances, self.errors.freedom)
        # Bands that disagree move the estimate as much as noise of that size would.
        inflated = variances * (1 + self.n_samples * misfit.excess)
        with_misfit = expected_leaks(inflated, self.errors.freedom)
        # What two components share may have leaked either way, and likelier where chance would too.
        direction = variances / (variances + variances.T + TINY)
        sensor_noise = unmixing**2 @ np.maximum(self.model.noise, self.model.ignored_noise) ** 2
        # A separation that ignores noise leaks about as much as that makes two components covary.
        by_noise = _noise_covariance(unmixing, self.model.ignored_noise) ** 2
        np.fill_diagonal(by_noise, 0.0)
        return Diagnostics(
            interference=with_misfit.sum(axis=1) + misfit.foreign + sensor_noise,
            by_chance=leaks.sum(axis=1),
            biases=with_misfit - leaks + direction * misfit.leaks + by_noise,
            cause=misfit.cause,
            groups=self.groups,
            whiteness=whiteness(self.on_offer, unmixing, self.n_segments),
            misfit=misfit.asymmetry,
            drifting=self.drifting,
            unsteady=unsteady(frames.values, self.sources.spectra) if frames else [],
        )

    def _misfit(self) -> tuple[Frames | None, Misfit]:
        unmixing = self.model.unmixing
        # The checks are for components of unit variance, their noise included.
        unmixing = unmixing / np.sqrt(1 + unmixing**2 @ self.model.noise**2)[:, None]
        if self.excerpt is None or not (frames := as_frames(unmixed(self.excerpt, unmixing))):
            return None, Misfit.none(len(unmixing))
        noise = _noise_covariance(unmixing, self.model.noise)
        sensors = _noise_covariance(unmixing, self.deviations)
        is_filtered = self.model.noise_is_filtered
        return frames, find_misfit(frames, self.drifting, noise, sensors, self.groups, is_filtered)


def _noise_covariance(unmixing: Floats, deviations: Floats | float) -> Floats:
    """Return the covariance that the sensors' own noise gives the components."""
    patterns = unmixing * deviations
    return patterns @ patterns.T


def doubts(checks: Checks, method: Method) -> list[str]:
    """Put what should not be trusted into at most two warnings."""
    warnings = []
    if groups := checks.groups:
        named = "; ".join(listing(group, _MEMBERS_NAMED) for group in groups[:_GROUPS_NAMED])
        if len(groups) > _GROUPS_NAMED:
            named += f"; and {len(groups) - _GROUPS_NAMED} more groups"
        warnings.append(
            "These components cannot be told apart, so each is an arbitrary mixture of its "
            f"group: {named}. {method.remedy}"
        )
    if slow := checks.drifting:
        subject = f"Component {slow[0]} drifts"
        if len(slow) > 1:
            subject = f"Components {listing(slow)} drift"
        warnings.append(
            f"{subject} like a random walk, too slowly for the length of the recording. That is "
            "not stationary, so error bars are not justified there. A high-pass filter removes "
            "drift."
        )
    return warnings
