"""The steps of a fit, in order."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from lagsep.arrays import Floats, beside, to_numpy
from lagsep.errors import choose, warn
from lagsep.fitting.diagnose import describe_sources, diagnose, doubts, white_noise_statistics
from lagsep.fitting.intake import Intake, take_in
from lagsep.fitting.lag_choice import choose_lags
from lagsep.fitting.short_segments import scales_after_centring
from lagsep.methods import METHODS, Problem
from lagsep.parallel import own_threads, transform_stack
from lagsep.separation import Separation, conventional_order, conventional_signs
from lagsep.solvers import Stopping, fast
from lagsep.statistics import Lags
from lagsep.whitening import Whitening, whiten


def separate(
    data: Any,
    lags: Lags = "auto",
    method: str = "sobi",
    n_components: int | None = None,
    solver: str = "auto",
    *,
    sampling_rate: float | None = None,
    keep_glitches: bool = False,
    device: str | None = None,
    tol: float = 1e-7,
    max_iter: int = 2000,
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
        "sobi" (also called "sobi-sym" and "tdsep"), "sobi-def", "amuse", "tdsep-avg", "acdc",
        "tdsep-hybrid", "jade" or "mle".
    n_components : int, optional
        How many principal components of the standardised channels to keep. By default, the rank.
    solver : {"auto", "jacobi", "fixed-point"}
        The route to the "sobi" estimate. "auto" is the fast one; the others are the papers'.
    sampling_rate : float, optional
        In hertz, if the data do not carry it.
    keep_glitches : bool
        Keep isolated samples that dominate their channel. By default they become gaps.
    device : str, optional
        A GPU to copy the data to, block by block, such as ``"cuda"``. By default the moments and
        the fast solver run where the data are.
    tol : float
        Stop when a step would move no component towards another by more than this.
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
    """
    estimator, stopping = choose(METHODS, method, "method"), Stopping(tol, max_iter)
    options = estimator.settings(
        method, options if solver == "auto" else {**options, "solver": solver}
    )
    intake = take_in(data, lags, method, sampling_rate, keep_glitches, device)
    # Methods that work on the samples, and what a GPU leaves over, are large products, which BLAS
    # spreads well by itself.
    in_pieces = isinstance(intake.scan.moments.products, np.ndarray) and not estimator.needs_samples
    with own_threads(len(intake.columns)) if in_pieces else nullcontext():
        separation = _fit(intake, method, n_components, stopping, options)
    for warning in separation.warnings:
        warn(warning)
    return separation


def _fit(
    intake: Intake,
    method: str,
    n_components: int | None,
    stopping: Stopping,
    options: dict[str, Any],
) -> Separation:
    estimator, moments = METHODS[method], intake.scan.moments
    whitening = whiten(intake.scan, n_components)
    stack = transform_stack(whitening.forward, moments.lagged)
    offered = Problem(stack, moments.lags, moments.pairs).restricted(intake.lags)
    problem, lag_notes = choose_lags(estimator, offered) if intake.automatic else (offered, [])
    if estimator.needs_samples:
        problem = replace(problem, samples=intake.samples(whitening.forward, max(problem.lags)))
    if estimator.tune:
        problem, options = estimator.tune(problem, **options)
    found = estimator.solve(problem, stopping, options)

    rows, mixing, autocorrelations = _in_order(
        to_numpy(found.matrix), whitening, problem, estimator.orthogonal
    )
    unmixing = rows @ whitening.forward
    excerpt = intake.scan.unmixed_excerpt(unmixing)
    sources = describe_sources(estimator, options, problem, autocorrelations, excerpt)
    errors = estimator.diagnostic_errors(problem, rows, sources, options)
    whiteness = white_noise_statistics(offered, rows, moments.n_segments)
    diagnostics, findings = diagnose(problem, autocorrelations, errors, excerpt, whiteness)
    scales, scale_notes = scales_after_centring(moments, unmixing, problem, autocorrelations)

    shortfall = [] if found.converged else [found.shortfall(stopping)]
    return Separation(
        mixing=intake.spread(mixing * scales),
        unmixing=intake.spread(unmixing.T / scales).T,
        mean=intake.spread(moments.mean),
        lags=problem.lags,
        autocorrelations=autocorrelations,
        method=method,
        options={"tol": float(stopping.tol), "max_iter": int(stopping.max_iter), **options},
        converged=found.converged,
        n_iter=found.n_iter,
        n_samples=moments.n_samples,
        rank=whitening.rank,
        glitches=intake.glitches,
        diagnostics=diagnostics,
        layout=intake.layout,
        notes=intake.notes + whitening.notes + lag_notes + scale_notes + findings,
        warnings=shortfall + intake.warnings + doubts(diagnostics, estimator),
    )


def _in_order(
    rows: Floats, whitening: Whitening, problem: Problem, orthogonal: bool
) -> tuple[Floats, ...]:
    """Scale, sort and sign a solution. Return it, the mixing matrix and the autocorrelations."""
    rows = rows / np.sqrt(np.vecdot(rows, rows))[:, None]
    autocorrelations = to_numpy(fast.diagonals(problem.stack, beside(rows, problem.stack)))
    order = conventional_order(autocorrelations)
    rows = rows[order]
    mixing = whitening.backward @ (rows.T if orthogonal else np.linalg.inv(rows))
    signs = conventional_signs(mixing)
    return rows * signs[:, None], mixing * signs, autocorrelations[order]
