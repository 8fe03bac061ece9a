"""One pass over a whole recording, which gives its moments and what else a fit needs to see."""

from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np

from lagsep.arrays import Floats, Integers, namespace
from lagsep.errors import LagsepError, counted
from lagsep.limits import MAX_CHANNELS, check_memory
from lagsep.parallel import own_threads
from lagsep.recording import Recording
from lagsep.recording.kept import KeptRows
from lagsep.statistics.excerpt import ExcerptPlaces, unmixed
from lagsep.statistics.moments import Moments
from lagsep.statistics.spans import (
    LAGS_IN_A_READ,
    SpanSums,
    segment_means,
    sum_span_with_excerpt,
    widest,
)
from lagsep.statistics.sums import LaggedSums, TimeBlock

#: The sums of each block of time are kept if they take no more than this in all.
_KEPT_BYTES = 160 << 20
#: With fewer values than this in a block of time, threads cost more than they save.
_WORTH_THREADS = 1 << 15


@dataclass(frozen=True, slots=True)
class Survey:
    """The moments of a recording, and what else the same pass saw.

    Attributes
    ----------
    moments : Moments
    absences : ndarray of shape (channels,), or None
        The share of the pairs that each channel's own gaps cost. None if there are no gaps.
    excerpt : ndarray of shape (channels + 1, stretches, length), or None
        Centred stretches from all over the recording. The last row is 0 in gaps and at
        seams, else 1.
    comb : ndarray of shape (channels, rows), or None
        Centred rows at even steps through the whole recording, with NaN for gaps.
    stride : int
        The step between those rows, of which the first is row 0.
    segment_means : ndarray of shape (segments, channels), or None
        Without the offset of any filter.
    blocks : list of TimeBlock
        The moments' products by block of time, if they were asked for and are small enough.
    """

    moments: Moments
    absences: Floats | None = None
    excerpt: Floats | None = None
    comb: Floats | None = None
    stride: int = 1
    segment_means: Floats | None = None
    blocks: list[TimeBlock] = field(default_factory=list)

    @property
    def first_row(self) -> Floats:
        """The comb's first row without a gap, about the first segment's means. NaN if unknown."""
        if self.comb is None or self.segment_means is None:
            return np.full(len(self.moments.mean), np.nan)
        first = np.isnan(self.comb).any(axis=0).argmin() if self.moments.n_gaps else 0
        return self.comb[:, first] + self.segment_means[0]

    def unmixed_excerpt(self, unmixing: Floats) -> Floats | None:
        """Return the excerpt with components (k, channels) in place of the channels."""
        return None if self.excerpt is None else unmixed(self.excerpt, unmixing)


def survey(
    recording: Recording,
    lags: tuple[int, ...],
    edges: Integers | None = None,
    thorough: bool = False,
    kept: KeptRows | None = None,
) -> Survey:
    """Read a recording once, and keep the sums between neighbouring `edges` apart if they fit.

    A `thorough` survey keeps a longer excerpt, for a method beside which checking it is cheap.
    `kept` copies its rows as they go by, without the offset of any filter.
    """
    check_size(recording, lags)
    places = ExcerptPlaces.spread_over(recording, thorough)
    bytes_each = 8 * (len(lags) + 1) * (recording.n_channels + 1) ** 2
    by_block = edges is not None and (len(edges) - 1) * bytes_each <= _KEPT_BYTES
    cuts = edges.tolist() if edges is not None and by_block else [0, recording.n_samples]
    source = recording.with_offset(0.0)
    if kept:
        source = source.transformed(kept.watch)
    with own_threads(recording.n_channels):
        spans: list[SpanSums] = source.measure(
            partial(sum_span_with_excerpt, lags, places),
            cuts,
            lookahead=max(lags),
            label="Lagged moments",
            threaded=recording.n_samples * recording.n_channels > _WORTH_THREADS * len(cuts),
        )

    counts, means = segment_means(spans, len(recording.segments), recording.n_channels)
    blocks = _centred_blocks(spans, cuts, lags, means)
    total = sum((block.sums for block in blocks[1:]), start=blocks[0].sums)
    mean, between = _mean_and_scatter(counts, means)
    extremes = np.zeros((2, recording.n_channels))
    for span in spans:
        extremes = widest(extremes, span.extremes)
    n_rows = int(recording.lengths.sum())
    moments = Moments(
        lags=lags,
        mean=mean + recording.reader.offset(),
        products=total.products,
        between=between,
        extremes=extremes,
        longest=int(recording.lengths.max()),
        n_segments=int(np.count_nonzero(counts)),
        n_gaps=n_rows - total.n_samples,
        layout=recording.layout,
        notes=recording.notes,
    )
    pieces = [piece for span in spans for piece in span.excerpt]
    return Survey(
        moments,
        absences=_absences(spans, n_rows),
        excerpt=places.excerpt(pieces, recording, means, moments.n_gaps > 0),
        comb=places.comb(pieces, recording, means),
        stride=places.stride,
        segment_means=means,
        blocks=blocks if by_block else [],
    )


def check_size(recording: Recording, lags: tuple[int, ...]) -> None:
    """Refuse, before reading anything, a job that is empty or past the limits."""
    channels = recording.n_channels
    if not len(recording.segments):
        raise LagsepError("The recording has no samples to use.")
    if channels > MAX_CHANNELS:
        raise LagsepError(
            f"The data have shape {recording.shape}, and the limit is {MAX_CHANNELS:,} channels. "
            "Time must run down the rows: transpose the data, or choose fewer channels."
        )
    size = f"{counted(channels, 'channel')} at {counted(len(lags), 'lag')}"
    remedy = "Use fewer channels, or fewer or shorter lags."
    # Cross-spectra take about twice the room of the moments.
    check_memory(2 * len(lags) * channels**2, f"The moments of {size}", remedy)
    rows_read = (LAGS_IN_A_READ + 1) * max(lags)
    check_memory(rows_read * channels, f"Blocks for lag {max(lags):,}", remedy)


def _centred_blocks(
    spans: list[SpanSums], cuts: list[int], lags: tuple[int, ...], means: Floats
) -> list[TimeBlock]:
    example = next(span.products for span in spans if span.products is not None)
    blocks = []
    for span, (start, stop) in zip(spans, pairwise(cuts), strict=True):
        if span.products is None:  # It lies between two segments.
            span.products = namespace(example).zeros_like(example)
        blocks.append(TimeBlock(start, stop, LaggedSums(lags, span.centred_products(means))))
    return blocks


def _mean_and_scatter(counts: Floats, means: Floats) -> tuple[Floats, Floats]:
    """Return the mean over all segments, and the scatter of their means about it."""
    if len(counts) == 1:
        return means[0], np.zeros((means.shape[1],) * 2)
    origin = means[np.argmax(counts)]  # A large offset then costs no digits.
    mean = origin + counts @ (means - origin) / max(counts.sum(), 1)
    return mean, (means - mean).T * counts @ (means - mean)


def _absences(spans: list[SpanSums], n_rows: int) -> Floats | None:
    absences = sum(span.absences for span in spans)
    if not isinstance(absences, np.ndarray):
        return None
    broken_pairs = absences[:-1]
    empty_rows = absences[-1]
    return broken_pairs / max(n_rows - empty_rows, 1)
