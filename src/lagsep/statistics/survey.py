"""One pass over a whole recording, which gives its moments and what else a fit needs to see."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lagsep.arrays import Floats, to_numpy
from lagsep.errors import LagsepError, counted
from lagsep.limits import MAX_CHANNELS, check_memory
from lagsep.parallel import own_threads
from lagsep.recording import Recording
from lagsep.recording.spans import measure_all
from lagsep.statistics.blocks import batches_of, pack
from lagsep.statistics.moments import Moments
from lagsep.statistics.tally import tally_span


@dataclass(frozen=True, slots=True)
class Scan:
    """The moments of a recording, and what else the same pass saw.

    Attributes
    ----------
    moments : Moments
    absences : ndarray of shape (channels,), or None
        The share of the pairs that each channel's own gaps cost. None if there are no gaps.
    excerpt : ndarray of shape (channels + 1, stretches, length), or None
        Short centred stretches from all over the recording. The last row is 0 in gaps, else 1.
    segment_means : ndarray of shape (segments, channels), or None
    """

    moments: Moments
    absences: Floats | None = None
    excerpt: Floats | None = None
    segment_means: Floats | None = None

    def unmixed_excerpt(self, unmixing: Floats) -> Floats | None:
        """Return the excerpt with components (k, channels) in place of the channels."""
        if self.excerpt is None:
            return None
        flat = self.excerpt.reshape(len(self.excerpt), -1)
        return np.concatenate([unmixing @ flat[:-1], flat[-1:]]).reshape(
            -1, *self.excerpt.shape[1:]
        )


def scan(recording: Recording, lags: tuple[int, ...]) -> Scan:
    """Read a recording once."""
    check_size(recording, lags)
    with own_threads(recording.n_channels):
        tally = measure_all(recording, partial(tally_span, (0, *lags)), max(lags))
    counts, centres = tally.segment_means(len(recording.segments))
    n_samples, n_rows = round(counts.sum()), int(recording.lengths.sum())
    mean, between = centres[0], np.zeros((recording.n_channels,) * 2)
    if len(counts) > 1:
        origin = centres[np.argmax(counts)]
        mean = origin + counts @ (centres - origin) / max(n_samples, 1)
        between = (centres - mean).T * counts @ (centres - mean)
    moments = Moments(
        lags=lags,
        mean=mean,
        products=tally.centred_products(centres),
        between=between,
        extremes=np.zeros((2, len(mean))) if tally.extremes is None else tally.extremes,
        longest=int(recording.lengths.max()),
        n_segments=int(np.count_nonzero(counts)),
        n_gaps=n_rows - n_samples,
        layout=recording.layout,
        notes=recording.notes,
    )
    absences = None
    if isinstance(tally.absences, np.ndarray):
        absences = tally.absences[:-1] / max(n_rows - tally.absences[-1], 1)
    excerpt = np.concatenate(tally.excerpt, axis=1) if tally.excerpt else None
    return Scan(moments, absences, excerpt, centres)


def transformed_samples(recording: Recording, matrix: Floats, reach: int) -> Floats:
    """Load the centred signals ``matrix @ x`` as one block, with `reach` zeros after a segment."""
    begins, ends = recording.segments.T
    total = int((recording.lengths + reach).sum())
    check_memory(
        3 * total * recording.n_channels,
        "The samples, of which this method holds about three copies,",
        "Use a second-order method such as 'sobi', which streams, or part of the recording.",
    )
    block = to_numpy(pack(recording, next(batches_of(begins, ends, reach, total)), reach)[0])
    samples = np.empty((len(matrix) + 1, total))
    np.matmul(matrix, block[:-1], out=samples[:-1])
    samples[-1] = block[-1]
    return samples


def check_size(recording: Recording, lags: tuple[int, ...]) -> None:
    """Refuse, before reading anything, a job that is empty or past the limits."""
    if not len(recording.segments):
        raise LagsepError("The recording has no samples to use.")
    if recording.n_channels > MAX_CHANNELS:
        raise LagsepError(
            f"The data have shape {recording.shape}, and the limit is {MAX_CHANNELS:,} channels. "
            "Time must run down the rows: transpose the data, or choose fewer channels."
        )
    size = f"{counted(recording.n_channels, 'channel')} at {counted(len(lags), 'lag')}"
    remedy = "Use fewer channels, or fewer or shorter lags."
    # Cross-spectra take about twice the room of the moments, and a block holds 9 longest lags.
    check_memory(2 * len(lags) * recording.n_channels**2, f"The moments of {size}", remedy)
    check_memory(9 * max(lags) * recording.n_channels, f"Blocks for lag {max(lags):,}", remedy)
