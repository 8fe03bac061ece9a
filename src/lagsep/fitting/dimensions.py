"""Which channels vary, and how many components a fit has."""

from typing import Any

import numpy as np

from lagsep.arrays import EPSILON, Booleans
from lagsep.errors import LagsepError, counted, is_whole, listing
from lagsep.fitting.rank import numerical_rank
from lagsep.limits import MAX_VALUE
from lagsep.methods.sensor_noise import count_sources
from lagsep.recording import Recording
from lagsep.statistics import Moments, Statistics

#: A constant such as 0.1 does not centre to exactly zero, but to within this share of itself.
_CENTRING_ERROR = 64 * EPSILON


def varying_channels(moments: Moments) -> tuple[Booleans, list[str]]:
    """Find the channels that are not constant, and name the others in a note."""
    names = moments.layout.channel_names
    tiny = (moments.peak > 0) & (moments.peak < 1 / MAX_VALUE)
    if tiny.any():
        raise LagsepError(f"Channel {names[np.argmax(tiny)]} is too small to square. Rescale it.")
    varying = moments.covariance.diagonal() > _CENTRING_ERROR**2 * moments.squared_offsets
    if varying.all():
        return varying, []
    if not varying.any():
        raise LagsepError("Every channel is constant, so there is nothing to separate.")
    constant = [names[channel] for channel in np.flatnonzero(~varying)]
    return varying, [f"Left out because constant: {listing(constant, 20)}."]


def count_components(
    statistics: Statistics, recording: Recording | None, rank: int, asked: Any
) -> tuple[int, list[str]]:
    """Return how many components to fit, and notes on why they are fewer than the channels."""
    variances, _ = statistics.principal_axes
    notes = []
    if len(variances) == 1:
        notes.append("There is only one channel, so the source is that channel, standardised.")
    if rank < len(variances):
        notes.append(
            f"The {len(variances)} channels have rank {rank}: some are combinations of others, "
            "as after an average reference."
        )
    if asked is None:
        return rank, notes
    if isinstance(asked, str) and asked == "auto":
        count, note = _count_sources(statistics, recording, rank)
        return count, [*notes, note]
    if not is_whole(asked, 1):
        raise LagsepError(f"n_components must be a positive whole number or 'auto', not {asked!r}.")
    if asked > numerical_rank(variances):
        raise LagsepError(f"{asked} components were asked for, but the rank is {rank}.")
    if asked < rank:
        share = variances[:asked].sum() / variances.sum()
        notes.append(
            f"Kept {counted(asked, 'component')} of {rank}, with {share:.1%} of the variance of "
            "the standardised channels."
        )
    return int(asked), notes


def _count_sources(
    statistics: Statistics, recording: Recording | None, rank: int
) -> tuple[int, str]:
    if recording is None:
        raise LagsepError("n_components='auto' needs the samples, not only their moments.")
    count = count_sources(statistics, recording.with_offset(0.0), rank)
    if count is None:
        return rank, "Kept every component, since none was shown to hold sensor noise alone."
    return count, f"Found {counted(count, 'source')}. The rest of the data is sensor noise."
