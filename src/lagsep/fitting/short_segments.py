"""The variance that centring takes out of short segments, and putting it back.

Centring leaves the directions of the mixing matrix unbiased. But a segment's mean holds part of
each slow source, so the columns come out too small: by 11% for AR(0.85) in 50 samples.
"""

import numpy as np

from lagsep.arrays import Floats
from lagsep.methods import Problem
from lagsep.spectra import autoregressive_spectra, toeplitz
from lagsep.statistics import Moments

_ORDER = 4
#: A smaller loss is below the noise of the estimate.
_NEGLIGIBLE = 0.02


def scales_after_centring(
    moments: Moments, unmixing: Floats, problem: Problem, autocorrelations: Floats
) -> tuple[Floats | float, list[str]]:
    """Return the factors by which the mixing matrix's columns are too small, and a note if any."""
    if moments.n_segments < 2:
        return 1.0, []
    lost = _lost_variance(moments, unmixing, problem.leading(autocorrelations))
    if lost is None:
        return 1.0, []
    return np.sqrt(1 + lost), [
        f"Centring short segments took up to {(lost / (1 + lost)).max():.0%} of a component's "
        "variance. The scale of the mixing matrix allows for that."
    ]


def _lost_variance(moments: Moments, unmixing: Floats, autocorrelations: Floats) -> Floats | None:
    """Estimate the variance of each component's segment means, or None if it is negligible.

    `autocorrelations`, of shape (k, M + 1), are those of the centred components at lags 0..M.
    Offsets make the scatter that was seen too large, so an autoregression predicts how much of it
    is the sources' own.
    """
    seen = np.vecdot(unmixing @ moments.between, unmixing) / moments.n_samples
    length = moments.n_samples / moments.n_segments
    known = autocorrelations[:, : min(_ORDER, int(length) // 4) + 1]
    if seen.max() < _NEGLIGIBLE or known.shape[1] < 2:
        return None
    lost = np.zeros(len(seen))
    for _ in range(12):
        whole = (known + lost[:, None]) / (1 + lost[:, None])
        spectra = autoregressive_spectra(_positive(whole), min(1 << int(length).bit_length(), 4096))
        half = np.pi / 2 * (np.arange(spectra.shape[1]) + 0.5) / spectra.shape[1]
        if length < len(half):
            share = spectra @ (np.sin(length * half) / (length * np.sin(half))) ** 2 / len(half)
        else:
            share = spectra[:, 0] / length
        lost = np.minimum(share * (1 + lost) * (1 - 1 / moments.n_segments), seen)
        if lost.max() < _NEGLIGIBLE:
            return None
    return lost


def _positive(autocorrelations: Floats) -> Floats:
    """Shrink mean products, where needed, until they are those of some process."""
    lowest = np.linalg.eigvalsh(toeplitz(autocorrelations))[:, :1]
    return autocorrelations / (1 + np.maximum(1e-6 - lowest, 0.0))
