"""The steps of a fit, in order."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from lagsep.convolutive.detection import delay_warnings
from lagsep.diagnostics import CLEAR
from lagsep.errors import warn
from lagsep.fitting.diagnose import Checks, doubts
from lagsep.fitting.dimensions import count_components, varying_channels
from lagsep.fitting.fit import fit
from lagsep.fitting.rank import find_rank
from lagsep.fitting.replicates import Fit
from lagsep.fitting.request import Request
from lagsep.fitting.screening import Screened, screen
from lagsep.fitting.short_segments import scales_after_centring
from lagsep.methods import Model, Settings
from lagsep.parallel import own_threads
from lagsep.separation import Separation
from lagsep.solvers.result import MAX_ITER, TOL
from lagsep.statistics import Lags, Moments, Statistics
from lagsep.statistics.variogram import planned_variogram


def separate(
    data: Any,
    lags: Lags = "auto",
    method: str = "auto",
    n_components: int | str | None = None,
    solver: str = "auto",
    *,
    sampling_rate: float | None = None,
    keep_glitches: bool = False,
    device: str | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    **options: Any,
) -> Separation:
    """Recover the sources that are mixed in a recording.

    Parameters
    ----------
    data : array of shape (samples, channels)
        Or epochs (epochs, samples, channels), a list of segments, a data frame, a recording from
        `lagsep.read`, an MNE Raw or Epochs, a Dask, PyTorch or CuPy array, or `Moments`. NaN marks
        a gap. Each segment is centred by itself, and no lagged product crosses a seam or a gap.
    lags : int, duration, sequence or "auto"
        K means 1..K, and a sequence is taken as it is. A duration, such as ``"40ms"``, needs a
        sampling rate. "auto" chooses from the data, or takes the lags that `Moments` were made for.
    method : str
        "auto" is "time-frequency", unless lags, a solver or `Moments` are given, which mean "sobi".
        The papers' methods are "sobi" (also called "sobi-sym" and "tdsep"), "sobi-def", "amuse",
        "tdsep-avg", "acdc", "tdsep-hybrid" and "jade". "mle" is for autoregressive sources.
    n_components : int or "auto", optional
        By default, the rank. "auto" leaves out what is shown to be sensor noise. Fewer than the
        rank span the leading principal components of the standardised channels, unless
        "time-frequency" finds that many sources in sensor noise.
    solver : {"auto", "jacobi", "fixed-point"}
        The route to the "sobi" estimate. "auto" is the fast one; the others are the papers'.
    sampling_rate : float, optional
        In hertz, if the data do not carry it.
    keep_glitches : bool
        Keep spikes, bursts, fill values and stretches in which a channel is dead. By default they
        become gaps.
    device : str, optional
        A GPU to copy the data to, block by block, such as ``"cuda"``. By default the moments and
        the fast solver run where the data are.
    tol : float
        Stop when a step would move no component towards another by more than this.
        "time-frequency" stops sooner, within its option `precision` of the sampling error.
    max_iter : int
        Stop after so many iterations, with a warning.
    **options
        The method's own settings.

    Returns
    -------
    Separation

    Raises
    ------
    LagsepError
        A ValueError, if the input has no answer.

    Warns
    -----
    LagsepWarning
        If the solver did not converge, or some components cannot be trusted.

    References
    ----------
    A. Ziehe and K.-R. Müller (1998). TDSEP: an efficient algorithm for blind separation using time
    structure. ICANN, 675-680.

    K. Illner et al. (2015). Model selection using limiting distributions of second-order blind
    source separation algorithms. Signal Processing. doi:10.1016/j.sigpro.2015.01.017.

    Examples
    --------
    >>> truth = lagsep.simulate.mixture("ar4", rng=0)
    >>> fit = lagsep.separate(truth.data)
    >>> fit.method, fit.n_components
    ('time-frequency', 3)
    >>> lagsep.metrics.minimum_distance_index(fit.unmixing, truth.mixing) < 0.05
    True

    Giving lags chooses SOBI:

    >>> lagsep.separate(truth.data, lags=10).method
    'sobi'
    """
    if method == "auto" and isinstance(data, Moments):
        method = "sobi"
    request = Request.of(
        lags,
        method,
        n_components,
        solver,
        sampling_rate=sampling_rate,
        keep_glitches=keep_glitches,
        device=device,
        tol=tol,
        max_iter=max_iter,
        **options,
    )
    separation, _ = separate_screened(screen(data, request), request)
    return separation


def separate_screened(screened: Screened, request: Request) -> tuple[Separation, Fit]:
    """Do all of `separate` that follows the reading. Also return what refits would need."""
    # Work on all the samples, and what a GPU leaves over, are large products, which BLAS spreads
    # well by itself.
    on_cpu = isinstance(screened.survey.moments.products, np.ndarray)
    in_pieces = on_cpu and (request.method.streams or not request.method.gather)
    with own_threads(len(screened.columns)) if in_pieces else nullcontext():
        fitted, notes = _fit(screened, request)
        separation = _describe(fitted, request, notes)
    for warning in separation.warnings:
        warn(warning)
    return separation, fitted


def _fit(screened: Screened, request: Request) -> tuple[Fit, list[str]]:
    """Settle the rank, the number of components and the lags, and then fit."""
    method = request.method
    recording = screened.recording
    moments = screened.survey.moments
    varying, channel_notes = varying_channels(moments)
    statistics = Statistics(moments.sums.at(screened.lags), varying)
    rank = find_rank(statistics, screened.survey, recording.resolution if recording else None)
    n_components, count_notes = count_components(statistics, recording, rank, request.n_components)
    settings = Settings(n_components, rank, request.stopping, request.options)
    notes = screened.notes + channel_notes + count_notes

    if screened.automatic:
        lags, lag_notes = method.lags.choose(statistics, settings, method.formula)
        statistics = statistics.at(lags)
        notes += lag_notes
    if method.gather and recording:
        samples = method.gather(screened.for_the_method(), statistics.sums.lags)
        statistics = replace(statistics, samples=samples)
    return Fit(screened, method, statistics, settings, fit(method, statistics, settings)), notes


def _describe(fitted: Fit, request: Request, notes: list[str]) -> Separation:
    """Check a fit, and record it with all that was done."""
    screened = fitted.screened
    moments = screened.survey.moments
    sums = fitted.statistics.sums
    autocorrelations = sums.autocorrelations(fitted.model.unmixing)
    checks = Checks.of(fitted, autocorrelations)

    model = fitted.model
    variances = sums.covariance.diagonal() * fitted.statistics.varying
    scales, scale_notes = scales_after_centring(moments, model, autocorrelations, sums.lags)
    if scales is not None:
        variances = variances + model.mixing**2 @ (scales**2 - 1)
        model = model.scaled(scales)

    stopping = request.stopping
    shortfall = stopping.warnings(model.n_iter, model.step)
    delays = delay_warnings(screened.recording, thorough=request.method.gather is not None)
    return Separation(
        mixing=screened.spread(model.mixing),
        unmixing=screened.spread(model.unmixing.T).T,
        noise=screened.spread(model.noise),
        mean=screened.spread(moments.mean),
        deviations=screened.spread(np.sqrt(variances)),
        first_row=screened.spread(screened.survey.first_row),
        variogram=planned_variogram(screened.survey, screened.columns, screened.layout),
        lags=sums.lags,
        autocorrelations=autocorrelations,
        method=request.name,
        options={"tol": float(stopping.tol), "max_iter": int(stopping.max_iter), **model.options},
        converged=not shortfall,
        n_iter=model.n_iter,
        n_samples=moments.n_samples,
        rank=fitted.settings.rank,
        highpass=screened.recording.highpass if screened.recording else None,
        keep_glitches=request.keep_glitches,
        glitches=screened.glitches,
        dying=screened.dying,
        dead_stretches=screened.dead_stretches,
        pattern=None,
        diagnostics=checks.diagnostics,
        layout=screened.layout,
        notes=notes + scale_notes + _noise_notes(model),
        warnings=shortfall + screened.warnings + delays + doubts(checks, request.method),
    )


def _noise_notes(model: Model) -> list[str]:
    if model.noise.any():
        return ["Allowed for noise in each sensor. Some of it stays in the components."]
    if np.sum((model.unmixing * model.ignored_noise) ** 2, axis=1).max() > CLEAR:
        return [
            "The sensors seem to have noise of their own, which the separation does not allow "
            "for. Interference and error bars do."
        ]
    return []
