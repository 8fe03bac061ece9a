"""Error bars, tests and zero patterns for a mixing matrix."""

from typing import Any

from lagsep.errors import LagsepError, choose
from lagsep.fitting.pipeline import separate_screened
from lagsep.fitting.request import Request
from lagsep.fitting.screening import screen
from lagsep.inference.asymptotic import asymptotic
from lagsep.inference.comparison import Comparison, compare
from lagsep.inference.jackknife import jackknife
from lagsep.inference.limiting import cramer_rao_bound, limiting_covariance
from lagsep.inference.pattern import Pattern
from lagsep.inference.refitting import fitted_recording, restore_fit
from lagsep.inference.result import Inference
from lagsep.inference.selection import CRITERIA
from lagsep.inference.wald import WaldTest
from lagsep.recording import Recording
from lagsep.separation import Separation

__all__ = [
    "CRITERIA",
    "Comparison",
    "Inference",
    "Pattern",
    "WaldTest",
    "compare",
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

    References
    ----------
    K. Illner et al. (2015). Model selection using limiting distributions of second-order blind
    source separation algorithms. Signal Processing. doi:10.1016/j.sigpro.2015.01.017.

    Examples
    --------
    >>> mixing = [[1, 0, 0], [0.5, 1, 0], [0.4, 0.6, 1]]
    >>> data = lagsep.simulate.mixture("ar4", 10_000, mixing, rng=0).data
    >>> inference = lagsep.infer(lagsep.separate(data), data)
    >>> inference.verdicts()[0].tolist()  # At the first channel
    ['reaches', 'negligible', 'negligible']
    """
    unused = choose({"jackknife": window, "asymptotic": blocks}, covariance, "covariance")
    if unused is not None:
        raise LagsepError(
            "`blocks` is for the jackknife, and `window` for the asymptotic covariance."
        )
    recording = fitted_recording(separation, data, device)
    if covariance == "asymptotic":
        return asymptotic(separation, recording, window)
    return jackknife(separation, restore_fit(separation, recording, blocks), blocks)


def separate_and_infer(recording: Recording, request: Request, covariance: str) -> Inference:
    """Do `separate` and `infer` in one, so that a jackknife need not read a long file again."""
    by_block = covariance == "jackknife" and not recording.is_small
    separation, fit = separate_screened(screen(recording, request, by_block), request)
    if covariance == "jackknife":
        return jackknife(separation, fit)
    return infer(separation, recording, covariance, device=request.device)
