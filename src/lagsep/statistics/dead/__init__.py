"""Stretches in which a channel is dead: far quieter than when it lives, while its sources go on.

Evenly spread rows show where a channel is quiet (`quiet`), and the other channels say whether its
sources go on (`witnesses`). No live sensor holds one value, so one that does is dead unless they
show a pause. One that still moves, by its own noise or a filter's tail, is dead only if they rule
a pause out.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, Integers, on_device_of, to_numpy
from lagsep.recording import Recording
from lagsep.recording.readers import Read
from lagsep.statistics.dead.quiet import QUIETER, SHORTEST, Lull, held_channels, lulls
from lagsep.statistics.dead.witnesses import (
    explained_in_steps,
    explained_unless_paused,
    rules_out_a_pause,
)

#: A live value beside a held one may be near it by chance, but seldom more than so many in a row.
_NEAR_BY_CHANCE = 3


class Deaths(NamedTuple):
    """The channels that are dead at times.

    Attributes
    ----------
    explained : dict
        For each, the share of its variance that the others explain while it lives.
    stretches : list of [channel, start, stop]
        The rows in which one is dead without holding a value.
    """

    explained: dict[int, float]
    stretches: list[list[int]]


def find_deaths(
    recording: Recording, sample: Floats, rows: range | Integers, deviations: Floats
) -> Deaths:
    """Find the channels that are dead at times. Up to 32,768 rows are read for each that may be.

    Parameters
    ----------
    recording : Recording
    sample : ndarray of shape (channels, rows)
        Evenly spread rows of it, centred. NaN marks a gap.
    rows : range or ndarray of shape (rows,)
        Their numbers.
    deviations : ndarray of shape (channels,)
        The channels' standard deviations.
    """
    deaths = Deaths({}, [])
    steps = sample[:, 1:] - sample[:, :-1]
    sizes = np.abs(steps)
    for channel, held in held_channels(sizes, deviations):
        if (share := explained_unless_paused(sample, held, channel)) is not None:
            deaths.explained[channel] = share
    if not (found := list(lulls(sample, sizes, deviations, rows))):
        return deaths

    small = QUIETER * sizes <= np.nan_to_num(sizes).mean(axis=1, keepdims=True)
    settled = set()
    for lull in found:
        channel = lull.channel
        if channel in settled or (share := explained_in_steps(steps, small, lull)) is None:
            continue
        unsettled = lull.unsettled(sample)
        stretches = list(_unheld_stretches(recording, sample[channel], lull, unsettled))
        is_known = not stretches and channel in deaths.explained
        if is_known or rules_out_a_pause(recording, lull, unsettled):
            settled.add(channel)
            deaths.explained.setdefault(channel, share)
            deaths.stretches.extend(stretches)
    return deaths


def without_dead_stretches(
    recording: Recording, dying: Iterable[int], stretches: Sequence[Sequence[int]]
) -> Recording:
    """Return the recording with NaN, before any filter, where one of those channels is dead.

    That is where it holds a value, and in `stretches`, which are as in `Deaths`.
    """
    if not (channels := list(dying)):
        return recording
    blank = partial(_blank, channels, stretches, recording.n_samples)
    return replace(recording, read=recording.reader.edited(blank, SHORTEST))


def _unheld_stretches(
    recording: Recording, values: Floats, lull: Lull, unsettled: Booleans
) -> Iterable[list[int]]:
    """Yield the stretches of a lull, but for those of one value, whose very ends `_blank` finds."""
    edges = np.array([-1, *lull.rows, recording.n_samples])
    for first, last in np.flatnonzero(np.diff(unsettled, prepend=False, append=False)).reshape(
        -1, 2
    ):
        quiet = first + np.flatnonzero(lull.quiet[first:last])[_NEAR_BY_CHANCE:-_NEAR_BY_CHANCE]
        held = values[quiet]
        if recording.highpass:  # Its tails go once what was held before it is a gap.
            start = lull.rows[quiet[len(quiet) // 2]]
            stop = min(start + SHORTEST, recording.n_samples)
            held = to_numpy(recording.unfiltered().read(start, stop))[:, lull.channel]
        if (held != held[0]).any():
            yield [lull.channel, int(edges[first] + 1), int(edges[last + 1])]


def _blank(
    dying: list[int],
    stretches: Sequence[Sequence[int]],
    n_samples: int,
    read: Read,
    start: int,
    stop: int,
) -> Array:
    """Read some rows, with NaN in those channels' long runs of one value, and in the stretches."""
    low = max(start - SHORTEST, 0)
    given = read(low, min(stop + SHORTEST, n_samples))
    rows = np.array(to_numpy(given), np.float64)
    for channel in dying:
        values = rows[:, channel]
        runs = np.cumsum(np.diff(values, prepend=np.nan) != 0)
        values[np.bincount(runs)[runs] >= SHORTEST] = np.nan
    for channel, first, last in stretches:
        rows[max(first - low, 0) : max(last - low, 0), channel] = np.nan
    return on_device_of(rows[start - low : stop - low], given)
