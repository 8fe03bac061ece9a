"""Error bars, tests and zero patterns for a mixing matrix."""

from typing import Any

from lagsep.errors import LagsepError, choose
from lagsep.inference.asymptotic import asymptotic
from lagsep.inference.jackknife import jackknife
from lagsep.inference.limiting import cramer_rao_bound, limiting_covariance
from lagsep.inference.pattern import Pattern
from lagsep.inference.refitting import fitted_recording, restore_fit
from lagsep.inference.result import Inference
from lagsep.inference.selection import CRITERIA
from lagsep.inference.wald import WaldTest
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
    unused = choose({"jackknife": window, "asymptotic": blocks}, covariance, "covariance")
    if unused is not None:
        raise LagsepError(
            "`blocks` is for the jackknife, and `window` for the asymptotic covariance."
        )
    recording = fitted_recording(separation, data, device)
    if covariance == "asymptotic":
        errors = asymptotic(separation, recording, window)
    else:
        errors = jackknife(separation, restore_fit(separation, recording, blocks), blocks)
    return Inference(separation, covariance, errors.steadied())
