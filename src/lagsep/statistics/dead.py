"""Stretches in which a channel is dead: it holds one value while its sources go on."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, on_device_of, to_numpy
from lagsep.recording import Recording
from lagsep.recording.readers import Read

#: No live channel holds its value for so many rows, however coarsely it is stored.
_SHORTEST = 64
#: A filter makes of a held value a tail, which soon changes by less than this share of the signal.
_TAIL = 1e-4
#: Fewer held rows in a sample say too little, as does a regression on fewer for each channel.
_FEWEST_HELD = 10
_FEWEST_PER_CHANNEL = 3
#: A channel lives for at least so many rows of a sample at a time. Rare events are shorter.
_SHORTEST_LIFE = 8
#: A fall in variance counts from so many standard errors.
_EVIDENCE = 3.0


def dying_channels(sample: Floats, deviations: Floats) -> dict[int, float]:
    """Find the channels that may be dead at times.

    Parameters
    ----------
    sample : ndarray of shape (channels, rows)
        Evenly spread rows of a recording, centred. NaN marks a gap.
    deviations : ndarray of shape (channels,)
        The channels' standard deviations.

    Returns
    -------
    dict
        For each such channel, the share of its variance that the others explain while it lives.
    """
    same = np.abs(sample[:, 1:] - sample[:, :-1]) <= _TAIL * deviations[:, None]
    if np.count_nonzero(same) < _FEWEST_HELD:
        return {}
    # Whole numbers often come twice by chance, and seldom three times.
    thrice = np.pad(same[:, 1:] & same[:, :-1], [(0, 0), (2, 2)])
    held = thrice[:, 2:] | thrice[:, 1:-1] | thrice[:, :-2]
    suspects = np.flatnonzero(np.count_nonzero(held, axis=1) >= _FEWEST_HELD).tolist()
    verdicts = {channel: _explained_if_dead(sample, held, channel) for channel in suspects}
    return {channel: share for channel, share in verdicts.items() if share is not None}


def without_dead_stretches(recording: Recording, dying: Iterable[int]) -> Recording:
    """Return the recording with NaN, before any filter, where one of those channels is dead."""
    if not (channels := list(dying)):
        return recording
    blank = partial(_blank_held, channels, recording.n_samples)
    return replace(recording, read=recording.reader.edited(blank, _SHORTEST))


def _explained_if_dead(sample: Floats, held: Booleans, channel: int) -> float | None:
    """Regress a channel on the others. Return None if it holds because its sources pause."""
    flat = held[channel]
    live = ~flat & ~np.isnan(sample[channel])
    lives = np.count_nonzero(np.diff(flat)) / 2
    witnesses = held[:, flat].mean(axis=1) < 0.5
    fewest = max(_FEWEST_PER_CHANNEL * len(sample), _SHORTEST_LIFE * lives)
    if live.sum() < fewest or not witnesses.any():
        return None
    others = np.nan_to_num(sample[witnesses].T)
    others -= others[live].mean(axis=0)
    predicted = others @ np.linalg.lstsq(others[live], sample[channel, live])[0]
    explained = float(min(predicted[live].var() / sample[channel, live].var(), 1.0))
    # Sources that pause leave the other channels too, and the prediction keeps 1 - explained of its
    # variance. It keeps all if only the sensor has died. The line is at their geometric mean.
    by_chance = math.exp(-_EVIDENCE * math.sqrt(2 / flat.sum() + 2 / live.sum()))
    line = min(math.sqrt(1 - explained), by_chance)
    return None if predicted[flat].var() < line * predicted[live].var() else explained


def _blank_held(dying: list[int], n_samples: int, read: Read, start: int, stop: int) -> Array:
    """Read some rows, with NaN in the long runs of one value that those channels have."""
    low = max(start - _SHORTEST, 0)
    given = read(low, min(stop + _SHORTEST, n_samples))
    rows = np.array(to_numpy(given), np.float64)
    for channel in dying:
        values = rows[:, channel]
        runs = np.cumsum(np.diff(values, prepend=np.nan) != 0)
        values[np.bincount(runs)[runs] >= _SHORTEST] = np.nan
    return on_device_of(rows[start - low : stop - low], given)
