"""Finding a fit's own samples again in the data that `infer` is given."""

from typing import Any

import numpy as np

from lagsep.arrays import Floats, beside, to_numpy
from lagsep.errors import LagsepError
from lagsep.recording import Recording, as_recording
from lagsep.separation import Separation
from lagsep.solvers.fast import diagonals
from lagsep.statistics import Moments


def fitted_recording(separation: Separation, data: Any) -> Recording:
    """Return the data as the fit saw them: its `used` channels, with gaps for its glitches."""
    if not isinstance(separation, Separation):
        raise LagsepError("The first argument must be a Separation, as separate() returns.")
    if "pattern" in separation.options:
        raise LagsepError("Error bars belong to the plain fit, not to one with zeros imposed.")
    if isinstance(data, Moments):
        raise LagsepError("Error bars need the samples, not only their moments. Pass the data.")
    recording = as_recording(data)
    return recording.take(separation.columns_in(recording)).with_gaps(separation.glitches)


def unit_unmixing(separation: Separation, moments: Moments) -> Floats:
    """Return the unmixing matrix on the used channels, scaled to unit variance in the moments.

    The moments are those of `fitted_recording`, and start with the fit's lags. They are checked
    to be the fit's own, since error bars from other data would mean nothing.
    """
    unmixing = separation.unmixing[:, separation.used]
    if moments.n_samples == separation.n_samples:
        variances = np.vecdot(unmixing @ moments.covariance, unmixing)
        unmixing = unmixing / np.sqrt(np.maximum(variances, 1e-300))[:, None]
        lagged = moments.lagged[: len(separation.lags), ...]
        found = to_numpy(diagonals(lagged, beside(unmixing, lagged)))
        # An ill-conditioned mixture costs the autocorrelations all but a few digits.
        slack = 1e-5 + 1e-14 * (unmixing**2 @ moments.covariance.diagonal())[:, None]
        if np.all(np.abs(found - separation.autocorrelations) < slack):
            return unmixing
        reason = "their autocorrelations differ"
    else:
        reason = f"{moments.n_samples:,} usable samples here, {separation.n_samples:,} there"
    raise LagsepError(
        f"These are not the data that the fit was made on ({reason}). Pass the same data to "
        "separate() and infer()."
    )
