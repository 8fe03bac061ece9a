"""Moments that are kept to be merged with others, so that their recording is read only once."""

from dataclasses import replace
from typing import Any

import numpy as np

from lagsep.arrays import to_numpy
from lagsep.errors import listing, warn
from lagsep.recording import Recording, as_recording
from lagsep.statistics.lags import Lags, resolve_lags
from lagsep.statistics.moments import Moments
from lagsep.statistics.passes import survey

#: In fewer samples than this, one that holds a quarter of the variance need not be a glitch.
GLITCH_SAMPLES = 1000

#: A sample is a glitch if it is so many standard deviations out,
_FAR_OUT = 20
#: and holds the first share of its channel's variance, as each of ten does. The second suffices.
_GLITCH_SHARES = (1 / 13, 1 / 4)


def lagged_moments(data: Any, lags: Lags, *, sampling_rate: float | None = None) -> Moments:
    """Compute the lagged moments of a recording in one pass.

    Parameters
    ----------
    data : array of shape (samples, channels), or any input that `separate` takes
        It may be shorter than the lags, if its moments are to be joined with others.
    lags : int, duration, sequence or "auto"
        K means 1..K. A duration, such as ``"40ms"``, needs a sampling rate. "auto" keeps all the
        lags that `separate` may choose from.
    sampling_rate : float, optional
        In hertz, if the data do not carry it.

    Returns
    -------
    Moments
        `separate` takes them in place of data. They merge by `Moments.join` and `Moments.pool`.

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> moments = lagsep.lagged_moments(data, lags=10)
    >>> lagsep.separate(moments).lags
    (1, 2, 3, 4, 5, 6, 7, 8, 9, 10)
    """
    recording = as_recording(data, sampling_rate)
    moments = survey(recording, resolve_lags(lags, recording.sampling_rate)).moments
    warn_of_glitches(moments)
    return with_ends(moments, recording)


def with_ends(moments: Moments, recording: Recording) -> Moments:
    """Add to the moments of an unbroken recording the rows that `Moments.join` needs."""
    if len(recording.segments) != 1:
        return moments
    (start, stop) = recording.segments[0].tolist()
    longest_lag = max(moments.lags)
    head, tail = (
        np.array(to_numpy(recording.read(*rows)), np.float64)
        for rows in [
            (start, min(start + longest_lag, stop)),
            (max(stop - longest_lag, start), stop),
        ]
    )
    return replace(moments, head=head, tail=tail)


def warn_of_glitches(moments: Moments) -> None:
    """Warn of single samples that dominate a channel, where no second pass can leave them out."""
    if moments.n_samples < GLITCH_SAMPLES:
        return
    least, enough = np.multiply(_GLITCH_SHARES, moments.n_samples)
    limit = np.clip(_FAR_OUT**2, least, enough)
    if len(channels := np.flatnonzero(moments.peak**2 > limit * moments.covariance.diagonal())):
        names = listing(moments.layout.channel_names[channel] for channel in channels)
        warn(
            f"One sample holds much of the variance of {names}, which spoils a fit. "
            "Make it NaN, or pass the data themselves to separate(), which leaves glitches out."
        )
