"""Finding a fit again in the data that `infer` is given."""

from typing import Any

import numpy as np

from lagsep.errors import LagsepError
from lagsep.fitting.replicates import Fit
from lagsep.fitting.screening import Screened
from lagsep.methods import METHODS, Model, Settings
from lagsep.recording import Recording
from lagsep.recording.devices import on_device
from lagsep.separation import Separation, difference_from_fit
from lagsep.solvers import Stopping
from lagsep.statistics import LaggedSums, Statistics, survey
from lagsep.statistics.time_blocks import block_edges


def fitted_recording(separation: Separation, data: Any, device: str | None) -> Recording:
    """Return the `used` channels of the data, as the fit saw them."""
    if not isinstance(separation, Separation):
        raise LagsepError("The first argument must be a Separation, as separate() returns.")
    if separation.pattern:
        raise LagsepError("Error bars belong to the plain fit, not to one with zeros imposed.")
    recording = separation.as_fitted(data)
    return on_device(recording.take(separation.columns_in(recording)), device)


def restore_fit(separation: Separation, recording: Recording, blocks: int | None) -> Fit:
    """Read a `fitted_recording` once, by block of time, to be able to refit it."""
    lags = separation.lags
    method = METHODS[separation.method]
    edges = block_edges(recording, max(lags), blocks)
    surveyed = survey(recording, lags, edges, thorough=method.needs_samples)
    check_same_data(separation, surveyed.moments.sums)

    used = separation.used
    options = {name: separation.options[name] for name in method.options}
    stopping = Stopping(separation.options["tol"], separation.options["max_iter"])
    samples = method.gather(recording.with_offset(0.0), lags) if method.gather else None
    return Fit(
        Screened(surveyed, separation.layout, used.tolist(), recording, lags),
        method,
        Statistics(surveyed.moments.sums, np.ones(len(used), bool), samples),
        Settings(separation.n_components, separation.rank, stopping, options),
        Model(
            separation.mixing[used], separation.unmixing[:, used], separation.noise[used], options
        ),
    )


def check_same_data(separation: Separation, sums: LaggedSums) -> None:
    """Refuse sums that are not the fit's own, since error bars from other data mean nothing."""
    if not (reason := difference_from_fit(separation, sums)):
        return
    remedy = "Pass the same data to separate() and infer()."
    if separation.highpass:
        remedy = f"It was made on lagsep.highpass(data, {separation.highpass:g}). Pass that."
    raise LagsepError(f"These are not the data that the fit was made on ({reason}). {remedy}")
