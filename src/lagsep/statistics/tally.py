"""One pass over a span of a recording: the sums that moments are made from.

A lagged product belongs to the span that its earlier sample is in. The tallies of spans that cover
a recording therefore add up to the whole exactly, wherever the cuts fall.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lagsep.arrays import Array, Floats, Integers, beside, namespace, to_numpy
from lagsep.progress import track
from lagsep.recording import Recording
from lagsep.statistics.blocks import batches_of, empty_block, fill, pack
from lagsep.statistics.products import fastest_products

#: Diagnostics that need samples get about this many stretches of this many.
_STRETCHES, _STRETCH_LENGTH = 32, 125


@dataclass(frozen=True, slots=True)
class OpenPiece:
    """Part of a segment, multiplied before the whole segment's mean was known.

    `sums`, of shape (lags, channels + 1), holds the mean of the two ends summed over each lag's
    pairs, and last the number of pairs: all that moving the centre takes. `extremes` are as in
    `Filled`.
    """

    segment: int
    centre: Floats
    sums: Floats
    extremes: Floats


@dataclass(slots=True)
class Tally:
    """Sums over some rows of a recording.

    Attributes
    ----------
    products : array of shape (lags, channels + 1, channels + 1)
        Symmetrised lagged products of blocks, summed.
    pieces : list of OpenPiece
        The parts of `products` that are centred provisionally.
    whole : list of (int, ndarray, ndarray)
        Runs of segments that were centred exactly: the first one's number, their sizes and means.
    extremes, absences
        As in `Filled`. The extremes are those of what is centred exactly.
    excerpt : list of ndarray of shape (channels + 1, stretches, length)
        Short stretches of the blocks, spread evenly over the recording.
    """

    products: Array = None
    pieces: list[OpenPiece] = field(default_factory=list)
    whole: list[tuple[int, Floats, Floats]] = field(default_factory=list)
    extremes: Floats | None = None
    absences: Floats | float = 0.0
    excerpt: list[Floats] = field(default_factory=list)

    def __add__(self, later: "Tally") -> "Tally":
        products = [tally.products for tally in (self, later) if tally.products is not None]
        return Tally(
            sum(products[1:], start=products[0]) if products else None,
            self.pieces + later.pieces,
            self.whole + later.whole,
            widest(self.extremes, later.extremes),
            self.absences + later.absences,
            self.excerpt + later.excerpt,
        )

    def segment_means(self, n_segments: int) -> tuple[Floats, Floats]:
        """Return each segment's size (segments,) and mean (segments, channels), if all are here."""
        counts, means = np.zeros(n_segments), np.zeros((n_segments, self.products.shape[1] - 1))
        for first, sizes, centres in self.whole:
            counts[first : first + len(sizes)], means[first : first + len(sizes)] = sizes, centres
        for piece in self.pieces:
            if count := round(piece.sums[0, -1]):
                counts[piece.segment] += count
                offset = piece.centre - means[piece.segment] + piece.sums[0, :-1] / count
                means[piece.segment] += offset * (count / counts[piece.segment])
        return counts, means

    def centred_products(self, means: Floats) -> Array:
        """Centre the open pieces on their segments' means, in place, and return the products."""
        while self.pieces:
            piece = self.pieces.pop()
            shift = means[piece.segment] - piece.centre
            move_centre(self.products, piece.sums, shift)
            self.extremes = widest(self.extremes, piece.extremes - shift)
        return self.products


def tally_span(lags: tuple[int, ...], recording: Recording, start: int, stop: int) -> Tally:
    """Read rows `start` to `stop` once and add up their products at `lags`, which begin with 0."""
    segments = recording.segments
    first = int(segments[:, 1].searchsorted(start, "right"))
    begins, ends = segments[first : segments[:, 0].searchsorted(stop)].T
    size = _block_samples(recording, max(lags), start, stop)
    whole = (begins >= start) & (ends <= stop) & (ends - begins <= size)
    tally = Tally()
    if whole.any():
        tally = _tally_whole(recording, lags, begins[whole], ends[whole], size)
    for index in (~whole).nonzero()[0].tolist():
        span = max(int(begins[index]), start), min(int(ends[index]), stop)
        tally += _tally_piece(recording, lags, first + index, *span, size)
    return tally


def widest(one: Floats | None, other: Floats | None) -> Any:
    """Combine two sets of lowest and highest values, each of shape (2, channels) or unknown."""
    if one is None or other is None:
        return other if one is None else one
    return np.array([np.minimum(one[0], other[0]), np.maximum(one[1], other[1])])


def move_centre(products: Array, sums: Floats, shift: Floats) -> None:
    """Make products, in place, what they would be had `shift` been subtracted as well."""
    shift = np.append(shift, 0.0)
    # With u the sums and n the pairs, P - u d' - d u' + n d d' is P - v d' - d v'.
    half = sums - sums[:, -1:] * shift / 2
    factors = np.stack([half, np.broadcast_to(shift, half.shape)], axis=1)
    products -= beside(factors, products).mT @ beside(factors[:, ::-1].copy(), products)


def _block_samples(recording: Recording, reach: int, start: int, stop: int) -> int:
    """Choose a block long enough that per-frequency products are worth their overhead."""
    samples = max((1 << 20) // (recording.n_channels + 1), 1 << 15, 8 * reach)
    if stop - start > samples and not isinstance(recording.read(start, start + 1), np.ndarray):
        return 8 * samples  # A GPU needs far more work in each call.
    return samples


def _tally_whole(
    recording: Recording, lags: tuple[int, ...], begins: Integers, ends: Integers, size: int
) -> Tally:
    """Tally segments that each fit in a block, packed end to end with zeros between them."""
    lengths = ends - begins
    longest, samples = int(lengths.max()), int(lengths.sum())
    usable = tuple(lag for lag in lags if lag < longest)
    reach, channels = max(usable), recording.n_channels + 1
    total = samples + reach * len(begins)
    if total > 3 * samples:
        # Segments much shorter than the reach go by themselves, with fewer lags and fewer zeros.
        kinds = sorted([lengths < reach / 2, lengths >= reach / 2], key=lambda k: lengths[k].sum())
        less, more = (_tally_whole(recording, lags, begins[k], ends[k], size) for k in kinds)
        return more + replace(less, excerpt=[])
    products, tally = fastest_products(usable, channels, total, size), Tally()
    batches = list(batches_of(begins, ends, reach, size))
    for batch in track(batches, "Lagged moments", len(batches)):
        block, seen = pack(recording, batch, reach)
        for run, filled in zip(batch, seen, strict=True):
            tally.extremes = widest(tally.extremes, filled.extremes)
            tally.absences += filled.absences
            first = int(recording.segments[:, 0].searchsorted(run.start))
            tally.whole.append((first, filled.counts, filled.centres))
        width, last = block.shape[1] - reach, batch[-1]
        products.add(block, width)
        tally.excerpt += _stretches(block, width, recording, batch[0].start, last.stop)
    tally.products = products.total()
    if len(usable) < len(lags):
        xp = namespace(tally.products)
        known = dict(zip(usable, xp.unstack(tally.products), strict=True))
        tally.products = xp.stack([known.get(lag, xp.zeros_like(known[0])) for lag in lags])
    return tally


def _tally_piece(
    recording: Recording, lags: tuple[int, ...], segment: int, start: int, stop: int, size: int
) -> Tally:
    """Tally part of one segment, centred on the mean of its first block that has any samples."""
    reach, (first, end) = max(lags), recording.segments[segment].tolist()
    near, edges = min(reach, 2 * len(lags) + 16), []
    n_blocks = math.ceil((stop - start) / size)
    size = math.ceil((stop - start) / n_blocks)  # Blocks of even length.
    products, tally = fastest_products(lags, recording.n_channels + 1, stop - start, size), Tally()
    buffer, centres, extremes = None, None, None
    starts = range(start, stop, size)
    for begin in track(starts, "Lagged moments", len(starts)):
        length = min(size, stop - begin)
        rows = recording.read(begin, min(begin + length + reach, end))
        buffer = empty_block(rows, size + reach) if buffer is None else buffer
        filled = fill(buffer[:, None, : length + reach], rows, recording, begin, centres)
        centres = filled.centres if filled.counts[0] else centres
        extremes = widest(extremes, filled.extremes)
        tally.absences += filled.absences
        products.add(buffer, length)
        if begin == start > first:
            edges.append((0.5, 1.0 * buffer[:, :near]))
        if begin + length == stop < end:
            edges.append((-0.5, 1.0 * buffer[:, length : length + near]))
        tally.excerpt += _stretches(buffer, length, recording, begin, begin + length)
    del buffer
    tally.products = products.total()
    if edges:
        tally.products[1:, ...] += _edge_terms(edges, lags)
    if centres is not None and extremes is not None:
        sums = to_numpy(tally.products[:, -1, :]).copy()
        tally.pieces.append(OpenPiece(segment, centres[0], sums, extremes))
    return tally


def _edge_terms(edges: list[tuple[float, Array]], lags: tuple[int, ...]) -> Array:
    """Move half the squares of the `lag` samples after each cut to the span that they lie in.

    x(t) x(t + lag) is half of x(t)^2 + x(t + lag)^2 less their squared difference. For a smooth
    source the squares that spill over a cut would swamp that difference, and inflate a jackknife.
    What one span gains here its neighbour loses, so the total does not change.
    """
    xp, near = namespace(edges[0][1]), edges[0][1].shape[1]
    samples = xp.stack([block.T for _, block in edges], axis=2)
    weighted = xp.stack([weight * block.T for weight, block in edges], axis=1)
    sums = samples @ weighted
    for step in range(1, near):  # A cumulative sum along the first axis is five times slower.
        sums[step, ...] += sums[step - 1, ...]
    return xp.take(sums, beside(np.minimum(lags[1:], near) - 1, sums), axis=0)


def _stretches(
    block: Array, width: int, recording: Recording, start: int, stop: int
) -> list[Floats]:
    """Copy from a block, which holds rows `start` to `stop`, its share of the excerpt."""
    length = min(_STRETCH_LENGTH, recording.n_samples)
    share = _STRETCHES * stop // recording.n_samples - _STRETCHES * start // recording.n_samples
    if not (count := min(share, width // length)):
        return []
    spaced = namespace(block).reshape(
        block[:, : width - width % count], (block.shape[0], count, -1)
    )
    return [to_numpy(spaced[:, :, :length]).copy()]
