"""The variance that centring takes out of short segments, and putting it back.

Centring leaves the directions of the mixing matrix unbiased. But a segment's mean holds part of
each slow source, so the columns come out too small: by 11% for AR(0.85) in 50 samples.
"""

import numpy as np

from lagsep.arrays import Floats
from lagsep.methods import Model
from lagsep.spectra import autoregressive_spectra, leading, toeplitz
from lagsep.statistics import Moments

#: The autoregressions have this order, or a quarter of a segment's length if that is less.
_ORDER = 4
#: Each round takes the error down by about the share that is lost, so this many leave little.
_ROUNDS = 12
#: Past so many points, a segment's mean has the spectrum's value at frequency zero.
_FINEST_GRID = 4096
#: The least eigenvalue that makes a Toeplitz matrix safely positive.
_LEAST_EIGENVALUE = 1e-6
#: A smaller loss is below the noise of the estimate.
_NEGLIGIBLE = 0.02


def scales_after_centring(
    moments: Moments, model: Model, autocorrelations: Floats, lags: tuple[int, ...]
) -> tuple[Floats | None, list[str]]:
    """Return the factors by which the mixing matrix's columns are too small, if any, and a note."""
    if moments.n_segments < 2:
        return None, []
    lost = _lost_variance(moments, model.unmixing, leading(autocorrelations, lags))
    if lost is None:
        return None, []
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
    for _ in range(_ROUNDS):
        whole = (known + lost[:, None]) / (1 + lost[:, None])
        share = _variance_of_mean(_positive(whole), length)
        lost = np.minimum(share * (1 + lost) * (1 - 1 / moments.n_segments), seen)
        if lost.max() < _NEGLIGIBLE:
            return None
    return lost


def _variance_of_mean(autocorrelations: Floats, length: float) -> Floats:
    """Return the variance of the mean of so many samples: the spectrum under Fejér's kernel."""
    points = min(1 << int(length).bit_length(), _FINEST_GRID)
    spectra = autoregressive_spectra(autocorrelations, points)
    points = spectra.shape[1]
    if length >= points:
        return spectra[:, 0] / length
    half_angles = np.pi / 2 * (np.arange(points) + 0.5) / points
    kernel = (np.sin(length * half_angles) / (length * np.sin(half_angles))) ** 2
    return spectra @ kernel / points


def _positive(autocorrelations: Floats) -> Floats:
    """Shrink mean products, where needed, until they are those of some process."""
    lowest = np.linalg.eigvalsh(toeplitz(autocorrelations))[:, :1]
    return autocorrelations / (1 + np.maximum(_LEAST_EIGENVALUE - lowest, 0.0))
