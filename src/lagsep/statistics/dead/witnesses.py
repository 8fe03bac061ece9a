"""Whether a quiet channel has died or its sources pause, as the other channels tell it.

It is predicted from them while it lives, which explains some share of its variance. Sources that
pause leave the other channels too, and the prediction then keeps at most 1 - explained of its
variance. It keeps all if only the sensor has died. The line is at their geometric mean.
"""

import math
from typing import NamedTuple

import numpy as np

from lagsep.arrays import TINY, Booleans, Floats, Integers
from lagsep.recording import Recording
from lagsep.statistics.dead.quiet import QUIETER, SHORTEST, Lull, regression
from lagsep.statistics.grid import FixedStretches

#: A regression on fewer rows for each channel says too little.
_FEWEST_PER_CHANNEL = 3
#: A channel lives for at least so many rows of a sample at a time. Rare events are shorter.
_SHORTEST_LIFE = 8
#: A difference in variance counts from so many standard errors.
_EVIDENCE = 3.0
#: So many pieces of a lull are read, and as many of the rest. They are chosen among so many.
_PIECES = 512
_PLACES = 16384
#: Any lull holds a whole piece of this length. Fewer pieces give no standard error.
_LENGTH = SHORTEST // 2
_FEWEST_PIECES = 3
#: The channels that are most like the quiet one hold nearly all that the others know of it.
_WITNESSES = 8
#: A dead channel's noise is its own. A live one's is still a mixture, mostly explained.
_MOSTLY = 0.5
#: Sources go on if their power stays within this factor, with so many standard errors to spare.
#: Blinks and changes of state move that of real EEG by nearly as much.
_STEADY = 5.0
_CONFIDENCE = 2.0
#: Slow changes of power show in the means of so many parts, and not among neighbouring pieces.
_PARTS = 8


def explained_unless_paused(sample: Floats, held: Booleans, channel: int) -> float | None:
    """Regress a channel on the others in a sample. Return None if that shows a pause.

    `held` marks where each channel is quiet, in the sample's shape (channels, rows).
    """
    flat = held[channel]
    live = ~flat & ~np.isnan(sample[channel])
    lives = np.count_nonzero(np.diff(flat)) / 2
    witnesses = held[:, flat].mean(axis=1) < 0.5
    fewest = max(_FEWEST_PER_CHANNEL * len(sample), _SHORTEST_LIFE * lives)
    if live.sum() < fewest or not witnesses.any() or not np.ptp(sample[channel, live]):
        return None
    others = np.nan_to_num(sample[witnesses].T)
    others -= others[live].mean(axis=0)
    predicted = others @ regression(others[live], sample[channel, live])
    explained = float(min(predicted[live].var() / sample[channel, live].var(), 1.0))
    by_chance = math.exp(-_EVIDENCE * math.sqrt(2 / flat.sum() + 2 / live.sum()))
    line = min(math.sqrt(1 - explained), by_chance)
    return None if predicted[flat].var() < line * predicted[live].var() else explained


def explained_in_steps(steps: Floats, small: Booleans, lull: Lull) -> float | None:
    """Do the same for a lull, in the steps between the sample's rows, which drift hardly moves.

    `small` marks the steps that are far below their channel's usual ones.
    """
    held = small.copy()
    held[lull.channel] = lull.quiet[1:] & lull.quiet[:-1]
    if not held[lull.channel].any():
        return None
    steps = steps.copy()
    steps[lull.channel, np.diff(lull.quiet) | lull.loud[1:] | lull.loud[:-1]] = np.nan
    return explained_unless_paused(steps, held, lull.channel)


def rules_out_a_pause(recording: Recording, lull: Lull, unsettled: Booleans) -> bool:
    """Read pieces of a lull and of the channel's life, and say whether its sources go on."""
    places, _ = FixedStretches.spread(recording.segments, _LENGTH, _PLACES * _LENGTH)
    live = _among(places, lull.rows, ~(unsettled | lull.loud))
    quiet = _among(places, lull.rows, lull.quiet)
    if min(len(live), len(quiet)) < _FEWEST_PIECES:
        return False
    channel = lull.channel
    in_life, in_lull = (_read(recording, pieces, channel) for pieces in (live, quiet))
    if min(len(in_life), len(in_lull)) < _FEWEST_PIECES:
        return False
    powers = np.mean(in_life**2, axis=(0, 1)) + TINY
    goes_on = QUIETER**2 * np.mean(in_lull**2, axis=(0, 1)) > powers
    if goes_on[channel] or not goes_on.any():
        return False
    likeness = np.abs(np.einsum("pt,ptc->c", in_life[..., channel], in_life)) / np.sqrt(powers)
    witnesses = np.flatnonzero(goes_on)[np.argsort(-likeness[goes_on])[:_WITNESSES]]
    life, lulled = (_Evidence.of(pieces, channel, witnesses) for pieces in (in_life, in_lull))
    return not lulled.is_a_mixture() and _keeps_its_size(life, lulled)


class _Evidence(NamedTuple):
    """A channel (pieces, length), and what it is predicted from (pieces, length, regressors)."""

    own: Floats
    others: Floats

    @classmethod
    def of(cls, pieces: Floats, channel: int, witnesses: Integers) -> "_Evidence":
        """Take each row's neighbours too, which predict a channel even in an orthogonal mixture."""
        others = pieces[..., witnesses]
        lagged = np.concatenate([others[:, :-2], others[:, 1:-1], others[:, 2:]], axis=2)
        return cls(pieces[:, 1:-1, channel], lagged)

    def prediction(self) -> tuple[Floats, Floats]:
        """Predict every other piece by weights from the rest, lest chance explain it.

        Also return the two sets of weights, of shape (regressors, 2).
        """
        size = self.others.shape[2]
        halves = [(self.others[at::2].reshape(-1, size), self.own[at::2].ravel()) for at in (1, 0)]
        weights = np.column_stack([regression(*half) for half in halves])
        both = self.others @ weights
        pieces = np.arange(len(both))
        return both[pieces, :, pieces % 2], weights

    def is_a_mixture(self) -> bool:
        """Say whether the others explain most of the channel in most pieces."""
        errors = _powers(self.own - self.prediction()[0])
        return bool(np.mean(errors < _MOSTLY * _powers(self.own)) > _MOSTLY)


def _keeps_its_size(life: _Evidence, lull: _Evidence) -> bool:
    """Say whether a prediction is about as large in the lull, and surely larger than in a pause."""
    predicted, weights = life.prediction()
    before = _powers(predicted)
    after = np.mean((lull.others @ weights) ** 2, axis=(1, 2))
    if not (before.any() and after.any()):
        return False
    kept = after.mean() / before.mean()
    unexplained = _powers(life.own - predicted).mean()
    in_a_pause = (unexplained + _powers(lull.own).mean()) / _powers(life.own).mean()
    by_chance = math.exp(_EVIDENCE * _error(before, after, _PIECES))
    line = math.sqrt(in_a_pause)
    if not max(line, in_a_pause * by_chance) < kept < by_chance / line:
        return False
    # Sources that come and go could take each other's place, and then their power is not steady.
    error = max(_error(before, after, n_parts) for n_parts in (_PIECES, _PARTS))
    return abs(math.log(kept)) + _CONFIDENCE * error < math.log(_STEADY)


def _error(before: Floats, after: Floats, n_parts: int) -> float:
    """Return the standard error of the log ratio of two means, from those of their parts."""
    variance = 0.0
    for powers in before, after:
        edges = np.linspace(0, len(powers), min(n_parts, len(powers)) + 1).astype(int)
        means = np.add.reduceat(powers, edges[:-1]) / np.diff(edges)
        variance += (means / powers.mean()).var(ddof=1) / len(means)
    return math.sqrt(variance)


def _among(places: FixedStretches, rows: Integers, marks: Booleans) -> FixedStretches:
    """Choose evenly among the places that have only marked rows in them and next to them."""
    unmarked = np.append(0, np.cumsum(~marks))
    before = np.maximum(rows.searchsorted(places.firsts, "right") - 1, 0)
    after = np.minimum(rows.searchsorted(places.stops - 1) + 1, len(rows))
    inside = np.flatnonzero(unmarked[before] == unmarked[after])
    return places[inside[:: math.ceil(len(inside) / _PIECES) or 1]]


def _read(recording: Recording, places: FixedStretches, channel: int) -> Floats:
    """Read the pieces that have a channel: (pieces, length, channels), centred, with 0 in gaps."""
    values = places.read(recording.with_offset(0.0))
    present = np.isfinite(values) & np.isfinite(values[..., [channel]])
    values[~present] = 0.0
    means = values.sum(axis=1, keepdims=True) / np.maximum(present.sum(axis=1, keepdims=True), 1)
    return np.asarray((values - means) * present)[present[..., channel].any(axis=1)]


def _powers(pieces: Floats) -> Floats:
    return np.asarray(np.mean(pieces**2, axis=1))
