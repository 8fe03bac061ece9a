"""Filling gaps, so that a filter or a frame can pass over them.

The same linear rule fills every signal, so what it puts in is mixed just as the data are.
"""

import numpy as np

from lagsep.arrays import Array, Booleans, namespace, on_device_of


def bridged(stretches: Array, mask: Booleans) -> Array:
    """Fill each gap in stretches (k, stretches, length), which hold zeros there, with a line.

    Zeros would make steps, which spread drift over every band. A line between single samples would
    draw their noise out over the gap. So it joins the means of as many samples as the gap is long.
    """
    if mask.all():
        return stretches
    xp = namespace(stretches)
    size, _, length = stretches.shape
    changes = np.diff(~mask, axis=1, prepend=False, append=False)
    stretch, edges = np.nonzero(changes)
    begins = stretch[::2] * length
    starts = begins + edges[::2]
    stops = begins + edges[1::2]
    widths = stops - starts

    samples = xp.reshape(stretches, (size, -1))
    totals = xp.cumulative_sum(samples, axis=1, dtype=xp.float64, include_initial=True)
    counts = np.cumulative_sum(mask.ravel(), include_initial=True)

    def mean_over(first: Array, last: Array) -> Array:
        sums = xp.take(totals, on_device_of(last, totals), axis=1)
        sums = sums - xp.take(totals, on_device_of(first, totals), axis=1)
        return sums / on_device_of(np.maximum(counts[last] - counts[first], 1.0), totals)

    before = mean_over(np.maximum(starts - widths, begins), starts)
    after = mean_over(stops, np.minimum(stops + widths, begins + length))

    places = np.flatnonzero(~mask)
    gap = np.arange(len(widths)).repeat(widths)
    shares = (places - starts[gap] + 1) / (widths[gap] + 1)
    shares[(starts == begins)[gap]] = 1.0  # At the ends of a stretch, the line is level.
    shares[(stops == begins + length)[gap]] = 0.0
    lines = xp.take(before, on_device_of(gap, totals), axis=1) * on_device_of(1 - shares, totals)
    lines += xp.take(after, on_device_of(gap, totals), axis=1) * on_device_of(shares, totals)

    origins = np.arange(mask.size)
    origins[places] = mask.size + np.arange(len(places))
    both = xp.concat([samples, xp.astype(lines, samples.dtype)], axis=1)
    return xp.reshape(xp.take(both, on_device_of(origins, both), axis=1), stretches.shape)
