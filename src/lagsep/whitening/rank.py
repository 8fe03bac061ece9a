"""The rank of a recording: which of its weakest directions are only rounding.

Size alone cannot tell rounding from the weakest source of an ill-conditioned mixture. Keeping
rounding is nearly harmless and dropping a source is not, so dropping takes more evidence.
"""

import numpy as np

from lagsep.arrays import Floats, to_numpy
from lagsep.parallel import transform_stack
from lagsep.spectra import sample_autocorrelations
from lagsep.statistics import Scan

EPSILON = float(np.finfo(np.float64).eps)
_EPSILON_32 = float(np.finfo(np.float32).eps)
#: A direction with more of a channel's variance than this is never taken for rounding.
_WEAK = 1e-3
#: A mixture of sources can look white at one lag, but hardly at all of these.
_FIRST_LAGS = (1, 2, 3, 4)


def find_rank(strengths: Floats, directions: Floats, usable: int, seen: Scan) -> int:
    """Count how many of the first `usable` principal directions are more than rounding."""
    strong = int(np.count_nonzero(strengths > _WEAK))
    if strong >= usable:
        return usable
    # Rounding stands clear of the rest: look only below a wide gap.
    gaps = np.flatnonzero(strengths[strong - 1 : usable - 1] > 10 * strengths[strong:usable])
    scales = np.sqrt(seen.moments.covariance.diagonal())
    for rank in (strong + gaps).tolist():
        weak, sizes = directions[rank:usable], strengths[rank:usable]
        # Rounding tilts a constraint's direction by about this much, and no more.
        ratio = sizes[0] / strengths[rank - 1]
        tilt = min(2 * ratio + 6 * np.sqrt(ratio / seen.moments.n_samples) + 1e-6, 0.03)
        rounding = False
        if _are_white(weak / np.sqrt(sizes)[:, None], EPSILON * strengths[0] / sizes, seen):
            steps = _steps(seen)
            # Had an offset been held in float32, it would have left coarse steps between values.
            by_offsets = _EPSILON_32**2 * seen.moments.squared_offsets
            in_float32 = (_EPSILON_32 * scales) ** 2 + by_offsets * (by_offsets <= 16 * steps**2)
            if np.all(sizes < 4 * weak**2 @ in_float32):
                return rank
            # With much leeway a real white source can pass for a constraint by chance.
            rounding = tilt < 1e-4 or bool(np.all(sizes < weak**2 @ steps**2 / 4))
        if _are_constraints(directions[rank:], scales, rounding, tilt):
            return rank
    return usable


def _are_white(rows: Floats, arithmetic: Floats, seen: Scan) -> bool:
    """Say whether signals of unit variance have no more autocorrelation than noise and rounding."""
    moments = seen.moments

    def by_chance(found: Floats, pairs: Floats) -> bool:
        # Centring a segment of n samples lowers every autocorrelation of white noise by 1 / n.
        beyond = np.abs(found + moments.n_segments / moments.n_samples)
        return bool(np.all(beyond < 5 / np.sqrt(pairs[:, None] + 1) + 2 * arithmetic))

    sums = to_numpy(transform_stack(rows, moments.products[1:, :-1, :-1])).diagonal(0, 1, 2)
    if not by_chance(sums / np.maximum(moments.pairs[1:, None], 1.0), moments.pairs[1:]):
        return False
    excerpt = None if moments.lags[:4] == _FIRST_LAGS else seen.unmixed_excerpt(rows)
    if excerpt is None or excerpt.shape[2] <= max(_FIRST_LAGS):
        return True
    # The last row is the mask, whose autocorrelations are the shares of pairs that are there.
    sums = sample_autocorrelations(excerpt, max(_FIRST_LAGS))[:, 1:].T
    shares = np.maximum(sums[:, -1:], 1e-6)
    return by_chance(sums[:, :-1] / shares, shares[:, 0] * excerpt[-1].sum())


def _steps(seen: Scan) -> Floats:
    """Bound each channel's step of rounding by the smallest difference between its values."""
    if seen.excerpt is None:
        return np.sqrt(seen.moments.covariance.diagonal())
    values = np.where(seen.excerpt[-1] > 0, seen.excerpt[:-1], np.nan)
    gaps, largest = np.diff(np.sort(values)), seen.moments.peak
    return gaps.min(axis=(1, 2), where=gaps > 1e-9 * largest[:, None, None], initial=largest.max())


def _are_constraints(directions: Floats, scales: Floats, rounding: bool, tilt: float) -> bool:
    """Say whether each direction is a plain sum of channels, or a channel less a mean of others.

    Unless the directions look like `rounding`, only sums of four or more channels count.
    """
    rows = directions * scales
    for index in range(len(rows)):  # Reduced row echelon form parts the constraints again.
        pivot = np.argmax(np.abs(rows[index]))
        row = rows[index] / rows[index, pivot]
        rows = rows - np.outer(rows[:, pivot], row)
        rows[index] = row
    for row in np.abs(rows):
        involved = row > 2 * tilt
        ratios = row[involved] / scales[involved]
        whole = np.where(ratios > 1.5 * ratios.min(), len(ratios) - 1, 1)
        nearest = whole * scales[involved]
        nearest *= nearest @ row[involved] / (nearest @ nearest)
        sums_to_zero = len(whole) >= 4 and whole.max() == 1
        if np.abs(nearest - row[involved]).max() > 2 * tilt or not (rounding or sums_to_zero):
            return False
    return True
