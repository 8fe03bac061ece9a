"""Puts the sources in the same order at every frequency.

A source's share of the power rises and falls at the same moments in all its frequencies, and
most alike in near ones (Sawada, Araki and Makino 2011). For each pair of sources, the difference
of their shares is a curve in time, whose sign must be chosen so that the frequencies agree.
A source's delays between the microphones are also the same at all frequencies, and have a vote.
"""

from itertools import combinations

import numpy as np

from lagsep.arrays import Booleans, Floats, Integers
from lagsep.convolutive.directions import delay_response, peak_delays, relative_phases
from lagsep.convolutive.frames import TINY, Matrices, Powers, band_means, power, spread_bands

_BANDS = 64
#: The distance, as a share of all frequencies, at which two bands' agreement counts for half.
_REACH = 0.02
#: The vote of the delays, beside that of one band's curve.
_DELAY_VOTE = 0.5
_MOST_ROUNDS = 3


def aligned_order(powers: Powers, mixing: Matrices) -> Integers:
    """Return the order in which to take the sources at each frequency, (frequencies, sources)."""
    n_frequencies, n_sources, _ = powers.shape
    gains = power(mixing).sum(axis=1).astype(np.float32)
    curves = _share_curves(powers * gains[..., None])
    phases = relative_phases(mixing).swapaxes(1, 2)
    order = np.tile(np.arange(n_sources), (n_frequencies, 1))
    for _ in range(_MOST_ROUNDS):
        before = order.copy()
        direct = delay_response(peak_delays(phases), n_frequencies)
        for first, second in combinations(range(n_sources), 2):
            votes = np.vecdot(
                direct[:, first] - direct[:, second], phases[:, first] - phases[:, second]
            )
            votes = _DELAY_VOTE * votes.real / phases.shape[2]
            wrong = np.flatnonzero(_upside_down(curves[:, first] - curves[:, second], votes))
            wrong = wrong[:, None]
            for values in (curves, phases, order):
                values[wrong, [first, second]] = values[wrong, [second, first]]
        if np.array_equal(order, before):
            break
    return order


def _share_curves(powers: Powers) -> Powers:
    """Return each source's share of each tile, centred and of unit length at each frequency."""
    shares = powers / (powers.sum(axis=1, keepdims=True) + TINY)
    shares -= shares.mean(axis=2, keepdims=True)
    shares /= np.sqrt(np.vecdot(shares, shares))[..., None] + TINY
    return shares


def _upside_down(curves: Powers, votes: Floats) -> Booleans:
    """Say which curves (frequencies, frames) to negate. A positive vote is for keeping one."""
    n_bands = min(_BANDS, len(curves) - 1)
    bands = band_means(curves, n_bands)
    places = np.arange(n_bands, dtype=np.float32) / n_bands
    closeness = 1 / (1 + np.abs(places[:, None] - places) / _REACH)
    # The votes take part as one more band, which comes first.
    agreement = np.pad(closeness * (bands @ bands.T), (1, 0)).astype(float)
    agreement[0, 1:] = agreement[1:, 0] = band_means(votes, n_bands)
    signs = _best_signs(agreement)
    references = (closeness * signs[0] * signs[1:]).astype(np.float32) @ bands
    return np.vecdot(curves, spread_bands(references, len(curves))) + votes < 0


def _best_signs(agreement: Floats) -> Floats:
    """Raise ``signs @ agreement @ signs`` by negating runs of bands.

    The usual fault is a whole run in the wrong order, whose bands support one another, so that
    no single one of them would turn.
    """
    signs = np.ones(len(agreement))
    for _ in agreement:
        signed = agreement * np.outer(signs, signs)
        sums = np.pad(signed.cumsum(axis=0).cumsum(axis=1), (1, 0))
        # Entry (start, stop) is for the run of bands from start to stop.
        with_all = sums[:, -1] - sums[:, -1:]
        with_itself = np.add.outer(np.diag(sums), np.diag(sums)) - 2 * sums
        with_others = np.triu(with_all - with_itself)
        start, stop = np.unravel_index(with_others.argmin(), with_others.shape)
        if with_others[start, stop] >= -1e-6 * np.trace(agreement):  # No more than rounding.
            break
        signs[start:stop] *= -1
    return signs
