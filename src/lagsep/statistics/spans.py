"""One pass over a span of a recording: the sums that moments are made from.

A lagged product belongs to the span that its earlier sample is in. The sums of spans that cover a
recording therefore add up to the whole exactly, wherever the cuts fall.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from lagsep.arrays import Array, Floats, Integers, namespace, on_device_of, to_numpy
from lagsep.progress import track
from lagsep.recording import Recording
from lagsep.statistics.centring import batches_of, empty_block, fill, pack
from lagsep.statistics.excerpt import ExcerptPlaces, Piece
from lagsep.statistics.products import fastest_products

#: A read is long enough that per-frequency products are worth their overhead: it has at least so
#: many values, so many samples, and so many times the longest lag.
_VALUES_IN_A_READ = 1 << 20
_SAMPLES_IN_A_READ = 1 << 15
LAGS_IN_A_READ = 8
#: A GPU needs so many times more work in each call.
_LONGER_ON_A_GPU = 8
#: Short segments are packed by themselves if their zeros would multiply the work by more than this.
_MOST_PADDED = 3
#: `_edge_terms` moves the squares of at most so many samples. At longer lags a product is seldom
#: close to the squares, and moving them would only add noise.
_SMOOTH_LAG = 100


@dataclass(frozen=True, slots=True)
class OpenPiece:
    """Part of a segment, multiplied before the whole segment's mean was known.

    `sums`, of shape (1 + lags, channels + 1), holds the mean of the two ends summed over each lag's
    pairs, and last the number of pairs: all that moving the centre takes. `extremes` are as in
    `Filled`.
    """

    segment: int
    centre: Floats
    sums: Floats
    extremes: Floats


@dataclass(slots=True)
class SpanSums:
    """Sums over some rows of a recording, before the means of all its segments are known.

    Attributes
    ----------
    products : array of shape (1 + lags, channels + 1, channels + 1), or None
        As in `LaggedSums`. None if no row is in a segment.
    pieces : list of OpenPiece
        The parts of `products` that are centred provisionally.
    whole : list of (int, ndarray, ndarray)
        Runs of segments that were centred exactly: the first one's number, their sizes and means.
    extremes, absences
        As in `Filled`. The extremes are those of what is centred exactly.
    excerpt : list of Piece
    """

    products: Array = None
    pieces: list[OpenPiece] = field(default_factory=list)
    whole: list[tuple[int, Floats, Floats]] = field(default_factory=list)
    extremes: Floats | None = None
    absences: Floats | float = 0.0
    excerpt: list[Piece] = field(default_factory=list)

    def __add__(self, later: "SpanSums") -> "SpanSums":
        if self.products is None:
            return later
        if later.products is None:
            return self
        return SpanSums(
            self.products + later.products,
            self.pieces + later.pieces,
            self.whole + later.whole,
            widest(self.extremes, later.extremes),
            self.absences + later.absences,
            self.excerpt + later.excerpt,
        )

    def centred_products(self, means: Floats) -> Array:
        """Centre the open pieces on their segments' means, in place, and return the products."""
        while self.pieces:
            piece = self.pieces.pop()
            shift = means[piece.segment] - piece.centre
            move_centre(self.products, piece.sums, shift)
            self.extremes = widest(self.extremes, piece.extremes - shift)
        return self.products


def sum_span(lags: tuple[int, ...], recording: Recording, start: int, stop: int) -> SpanSums:
    """Read rows `start` to `stop` once, and add up their products at lag 0 and at `lags`."""
    lags = (0, *lags)
    segments = recording.segments
    first = int(segments[:, 1].searchsorted(start, "right"))
    last = int(segments[:, 0].searchsorted(stop))
    begins, ends = segments[first:last].T
    if first >= last:
        return SpanSums()
    size = _samples_in_a_read(recording, max(lags), max(start, int(begins[0])), stop)
    whole = (begins >= start) & (ends <= stop) & (ends - begins <= size)
    sums = SpanSums()
    if whole.any():
        sums = _sum_whole(recording, lags, begins[whole], ends[whole], size)
    for index in (~whole).nonzero()[0].tolist():
        begin = max(int(begins[index]), start)
        end = min(int(ends[index]), stop)
        sums += _sum_piece(recording, lags, first + index, begin, end, size)
    return sums


def sum_span_with_excerpt(
    lags: tuple[int, ...], places: ExcerptPlaces, recording: Recording, start: int, stop: int
) -> SpanSums:
    """Do `sum_span`, and keep the rows of an excerpt as they go by."""
    pieces: list[Piece] = []
    tapped = replace(recording, read=partial(places.tap, recording.read, pieces))
    sums = sum_span(lags, tapped, start, stop)
    sums.excerpt = pieces
    return sums


def segment_means(
    spans: Sequence[SpanSums], n_segments: int, n_channels: int
) -> tuple[Floats, Floats]:
    """Return each segment's size (segments,) and mean (segments, channels), from all the spans."""
    counts = np.zeros(n_segments)
    means = np.zeros((n_segments, n_channels))
    for span in spans:
        for first, sizes, centres in span.whole:
            counts[first : first + len(sizes)] = sizes
            means[first : first + len(sizes)] = centres
        for piece in span.pieces:
            if count := round(piece.sums[0, -1]):
                counts[piece.segment] += count
                offset = piece.centre - means[piece.segment] + piece.sums[0, :-1] / count
                means[piece.segment] += offset * (count / counts[piece.segment])
    return counts, means


def widest(one: Floats | None, other: Floats | None) -> Any:
    """Combine two sets of lowest and highest values, each of shape (2, channels) or unknown."""
    if one is None:
        return other
    if other is None:
        return one
    return np.array([np.minimum(one[0], other[0]), np.maximum(one[1], other[1])])


def move_centre(products: Array, sums: Floats, shift: Floats) -> None:
    """Make products, in place, what they would be had `shift` been subtracted as well."""
    shift = np.append(shift, 0.0)
    # With u the sums and n the pairs, P - u d' - d u' + n d d' is P - v d' - d v'.
    half = sums - sums[:, -1:] * shift / 2
    factors = np.stack([half, np.broadcast_to(shift, half.shape)], axis=1)
    products -= on_device_of(factors, products).mT @ on_device_of(factors[:, ::-1].copy(), products)


def _samples_in_a_read(recording: Recording, longest_lag: int, begin: int, stop: int) -> int:
    samples = max(
        _VALUES_IN_A_READ // (recording.n_channels + 1),
        _SAMPLES_IN_A_READ,
        LAGS_IN_A_READ * longest_lag,
    )
    if stop - begin > samples and not isinstance(recording.read(begin, begin + 1), np.ndarray):
        return _LONGER_ON_A_GPU * samples
    return samples


def _sum_whole(
    recording: Recording, lags: tuple[int, ...], begins: Integers, ends: Integers, size: int
) -> SpanSums:
    """Sum over segments that each fit in a read, packed end to end with zeros between them."""
    lengths = ends - begins
    longest = int(lengths.max())
    usable = tuple(lag for lag in lags if lag < longest)
    padding = max(usable)
    samples = int(lengths.sum())
    padded = samples + padding * len(begins)
    if padded > _MOST_PADDED * samples:
        # Segments much shorter than the lags go by themselves, with fewer lags and fewer zeros.
        short = lengths < padding / 2
        kinds = sorted([short, ~short], key=lambda kind: lengths[kind].sum())
        less, more = (_sum_whole(recording, lags, begins[k], ends[k], size) for k in kinds)
        return more + less

    products = fastest_products(usable, recording.n_channels + 1, padded, size)
    sums = SpanSums()
    batches = list(batches_of(begins, ends, padding, size))
    for batch in track(batches, "Lagged moments", len(batches)):
        block, fillings = pack(recording, batch, padding)
        for run, filled in zip(batch, fillings, strict=True):
            sums.extremes = widest(sums.extremes, filled.extremes)
            sums.absences += filled.absences
            first = int(recording.segments[:, 0].searchsorted(run.start))
            sums.whole.append((first, filled.counts, filled.centres))
        products.add(block, block.shape[1] - padding)
    sums.products = products.total()
    if len(usable) < len(lags):
        xp = namespace(sums.products)
        known = dict(zip(usable, xp.unstack(sums.products), strict=True))
        sums.products = xp.stack([known.get(lag, xp.zeros_like(known[0])) for lag in lags])
    return sums


def _sum_piece(
    recording: Recording, lags: tuple[int, ...], segment: int, start: int, stop: int, size: int
) -> SpanSums:
    """Sum over part of one segment, centred on the mean of its first read that has any samples."""
    longest_lag = max(lags)
    segment_start, segment_stop = recording.segments[segment].tolist()
    n_reads = math.ceil((stop - start) / size)
    size = math.ceil((stop - start) / n_reads)  # Reads of even length.
    products = fastest_products(lags, recording.n_channels + 1, stop - start, size)
    sums = SpanSums()
    near = min(longest_lag, _SMOOTH_LAG)
    edges = []
    block = centres = extremes = None
    starts = range(start, stop, size)
    for begin in track(starts, "Lagged moments", len(starts)):
        length = min(size, stop - begin)
        rows = recording.read(begin, min(begin + length + longest_lag, segment_stop))
        if block is None:
            block = empty_block(rows, size + longest_lag)
        filled = fill(block[:, None, : length + longest_lag], rows, recording, begin, centres)
        if filled.counts[0]:
            centres = filled.centres
        extremes = widest(extremes, filled.extremes)
        sums.absences += filled.absences
        products.add(block, length)
        # Multiplying makes a copy, before the block is filled again.
        if begin == start and start > segment_start:
            edges.append((0.5, 1.0 * block[:, :near]))
        if begin + length == stop and stop < segment_stop:
            edges.append((-0.5, 1.0 * block[:, length : length + near]))
    del block
    sums.products = products.total()
    if edges:
        sums.products[1:, ...] += _edge_terms(edges, lags)
    if centres is not None and extremes is not None:
        ends_summed = to_numpy(sums.products[:, -1, :]).copy()
        sums.pieces.append(OpenPiece(segment, centres[0], ends_summed, extremes))
    return sums


def _edge_terms(edges: list[tuple[float, Array]], lags: tuple[int, ...]) -> Array:
    """Move half the squares of the `lag` samples after each cut to the span that they lie in.

    x(t) x(t + lag) is half of x(t)^2 + x(t + lag)^2 less their squared difference. For a smooth
    source the squares that spill over a cut would swamp that difference, and inflate a jackknife.
    What one span gains here its neighbour loses, so the total does not change.
    """
    xp = namespace(edges[0][1])
    # Time runs down the rows, with the edges side by side: (samples, edges, channels + 1).
    samples = xp.stack([block.T for _, block in edges], axis=1)
    weighted = xp.stack([weight * block.T for weight, block in edges], axis=1)
    near, _, channels = samples.shape
    squares = {0: 0.0}
    done = 0
    for count in sorted({min(lag, near) for lag in lags[1:]}):
        left = xp.reshape(samples[done:count, ...], (-1, channels))
        right = xp.reshape(weighted[done:count, ...], (-1, channels))
        squares[count] = squares[done] + left.T @ right
        done = count
    return xp.stack([squares[min(lag, near)] for lag in lags[1:]])
