"""Error bars, tests and zero patterns for a mixing matrix."""

from typing import Any

from lagsep.errors import LagsepError, choose
from lagsep.inference.asymptotic import asymptotic
from lagsep.inference.jackknife import jackknife
from lagsep.inference.limiting import cramer_rao_bound, limiting_covariance
from lagsep.inference.pattern import Pattern
from lagsep.inference.refit_data import fitted_recording
from lagsep.inference.result import Inference
from lagsep.inference.selection import CRITERIA
from lagsep.inference.wald import WaldTest
from lagsep.recording.devices import on_device
from lagsep.separation import Separation

__all__ = [
    "CRITERIA",
    "Inference",
    "Pattern",
    "WaldTest",
    "cramer_rao_bound",
    "infer",
    "limiting_covariance",
]


def infer(
    separation: Separation,
    data: Any,
    covariance: str = "jackknife",
    *,
    blocks: int | None = None,
    window: int | None = None,
    device: str | None = None,
) -> Inference:
    """Put error bars on a separation's mixing matrix.

    Parameters
    ----------
    separation : Separation
    data : array of shape (samples, channels), or any input that `separate` takes
        The data that the fit was made on, and not only their moments.
    covariance : {"jackknife", "asymptotic"}
        The jackknife refits with one block of time left out after another, and holds when the
        sources swell and fade together. The asymptotic covariance is that of Illner et al., for
        independent, stationary Gaussian sources. On real data it is often far too small.
    blocks : int, optional
        For the jackknife: how many. By default 32, or fewer if they would be short against the
        lags.
    window : int, optional
        For the asymptotic covariance: take the sources' spectra from their autocorrelations up to
        this lag, as the R package BSSasymp does. By default they come from autoregressions, which
        are never negative and resolve narrow peaks.
    device : str, optional
        A GPU to work on, as in `separate`.

    Returns
    -------
    Inference
    """
    estimate, setting, stray = choose(
        {"jackknife": (jackknife, blocks, window), "asymptotic": (asymptotic, window, blocks)},
        covariance,
        "covariance",
    )
    if stray is not None:
        raise LagsepError(
            "`blocks` is for the jackknife, and `window` for the asymptotic covariance."
        )
    errors = estimate(separation, on_device(fitted_recording(separation, data), device), setting)
    return Inference(separation, covariance, errors.steadied())
