"""Stretches in which a channel is dead: it holds one value while its sources go on."""

from dataclasses import replace
from functools import partial

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, on_device_of, to_numpy
from lagsep.cleaning.survey import Excerpt
from lagsep.recording import Recording
from lagsep.recording.readers import Read

#: No live channel holds its value for so many rows, however coarsely it is stored.
_SHORTEST = 64
#: Fewer held rows in an excerpt say too little, as does a regression on fewer for each channel.
_FEWEST_HELD = 10
_FEWEST_PER_CHANNEL = 3
#: A channel is dead, not silent, where the others predict this share of its usual variance. Where
#: its own source pauses they predict a quarter at most.
_PREDICTED = 0.5


def without_dead_stretches(channels: Recording, excerpt: Excerpt) -> Recording:
    """Return the channels with gaps where one is dead, or themselves if none ever is."""
    held = excerpt.steps == 0
    if not held.any():
        return channels
    held[1:] &= excerpt.rows[1:] == excerpt.rows[:-1]
    suspects = np.flatnonzero(np.count_nonzero(held, axis=0) >= _FEWEST_HELD).tolist()
    dying = [channel for channel in suspects if _dies(excerpt.rows, held, channel)]
    if not dying:
        return channels
    blank = partial(_blank_held, dying, channels.n_samples)
    return replace(channels, read=channels.reader.edited(blank, _SHORTEST))


def _dies(rows: Floats, held: Booleans, channel: int) -> bool:
    """Say whether the other channels show that one should have moved where it was held."""
    flat = held[:, channel]
    live = ~flat & ~np.isnan(rows[:, channel])
    if live.sum() < _FEWEST_PER_CHANNEL * rows.shape[1]:
        return False
    others = np.nan_to_num(np.delete(rows, channel, axis=1))
    others = others - others[live].mean(axis=0)
    weights = np.linalg.lstsq(others[live], rows[live, channel])[0]
    return bool((others[flat] @ weights).var() > _PREDICTED * rows[live, channel].var())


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
