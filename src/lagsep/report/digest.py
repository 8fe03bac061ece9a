"""All that the page holds of a recording, gathered in one pass and of bounded size.

A short recording is held whole. Of a longer one the page holds each source's envelope, the samples
around its largest events, all signals in a few stretches, and a thinned copy of all signals.
"""

import math
from dataclasses import dataclass

import numpy as np

from lagsep.arrays import TINY, Array, Floats, to_numpy
from lagsep.labels import is_sound
from lagsep.plot.blocks import centred_blocks
from lagsep.plot.envelope import Envelope
from lagsep.plot.welch import Welch
from lagsep.recording import Recording
from lagsep.report.stretches import Event, Events, Loudest, Stretch
from lagsep.separation import Separation

#: The samples that a page holds, of all signals together. In base 64 they fill 4 MB.
BUDGET = 1_500_000
#: Of those, so many are for players if there are any. One plays between so many seconds.
_FOR_PLAYERS = 0.75
_PLAYER_SECONDS = (0.5, 8.0)
#: The shares of a long recording's. The rest is for events that hold only their own source.
_FOR_STRETCHES = 0.4
_FOR_ENVELOPES = 0.2
_FOR_THINNED = 0.2
#: An envelope has at least a bin for each pixel of a chart, and at most so many.
_BINS = (1000, 16_000)

_EVENTS = 5
#: An event is shown for so many seconds, within these numbers of samples. It is shortened until
#: the page has room for so many with all their signals, but not below so many samples.
_EVENT_SECONDS = 3
_EVENT_SAMPLES = (400, 4096)
_FEWEST_STRETCHES = 12
_SHORTEST_EVENT = 16
#: So many stretches are spread evenly, to show the recording where nothing stands out.
_ORDINARY = 3


@dataclass(frozen=True)
class Digest:
    """What one pass finds out about some sources.

    Attributes
    ----------
    envelope : Envelope
    welch : Welch
    kurtosis : ndarray of shape (sources,)
        3 for a Gaussian source.
    events : list of list of Event
    event_length : int
    stretches : list of Stretch
        Their signals are the sources and then, unless those add up to them, the channels.
    n_signals : int
    thinned : Stretch or None
        All signals at even steps through the recording. None if one stretch holds every sample.
    players : list of Stretch
        One for each source of sound, or none.
    """

    envelope: Envelope
    welch: Welch
    kurtosis: Floats
    events: list[list[Event]]
    event_length: int
    stretches: list[Stretch]
    n_signals: int
    thinned: Stretch | None
    players: list[Stretch]

    @classmethod
    def of(cls, fit: Separation, data: Recording, numbers: list[int]) -> "Digest":
        """Read the data as fitted. The first of the components get the most room."""
        signals = _signals(fit, data, numbers)
        n_samples, n_signals = signals.shape
        count = len(numbers)
        plan = _Plan.of(data, count, n_signals)

        envelope = Envelope(count, 0, n_samples, plan.bins)
        welch = Welch(signals, count)
        loudest = Loudest(count, plan.player_length)
        with_all = [shared > 0 for shared in plan.shared_events]
        events = Events(with_all, _EVENTS, plan.event_length // 2, n_samples)
        stretches = [Stretch.empty(range(n_signals), samples) for samples in plan.ordinary]
        thinned = None
        if plan.thinned:
            thinned = Stretch.empty(range(n_signals), plan.thinned)
        # The counts, and the sums of the second and fourth powers.
        sums = np.zeros((3, count))
        shortest = max(welch.shortest_block, plan.player_length)
        for block in centred_blocks(signals, 0, n_samples, shortest):
            for stretch in stretches:
                stretch.add(block)
            if thinned:
                thinned.add(block)
            events.add(block)
            sources = block.first(count)
            envelope.add(sources)
            welch.add(sources)
            if plan.player_length:
                loudest.add(sources)
            squares = sources.filled**2
            sums[0] += sources.valid.sum()
            sums[1] += squares.sum(axis=1)
            sums[2] += np.vecdot(squares, squares)

        if thinned:
            stretches += _around(events, plan.shared_events)
        return cls(
            envelope=envelope,
            welch=welch,
            kurtosis=sums[0] * sums[2] / np.maximum(sums[1] ** 2, TINY),
            events=events.found,
            event_length=plan.event_length,
            stretches=stretches,
            n_signals=n_signals,
            thinned=thinned,
            players=list(loudest.found.values()),
        )


@dataclass(frozen=True)
class _Plan:
    """How the budget is spent. `shared_events` counts each source's that hold all signals."""

    bins: int
    event_length: int
    shared_events: list[int]
    ordinary: list[range]
    thinned: range | None
    player_length: int

    @classmethod
    def of(cls, data: Recording, n_sources: int, n_signals: int) -> "_Plan":
        n_samples = data.n_samples
        player_length = _player_length(data, n_sources)
        budget = BUDGET - n_sources * player_length
        length = int(np.clip(_EVENT_SECONDS * (data.sampling_rate or 0), *_EVENT_SAMPLES))
        if n_samples * n_signals <= budget:
            return cls(_BINS[0], length, [0] * n_sources, [range(n_samples)], None, player_length)

        room = int(_FOR_STRETCHES * budget) // n_signals
        length = max(min(length, room // _FEWEST_STRETCHES), _SHORTEST_EVENT)
        # Events are dealt out in rounds: first each source's largest, as far as they go.
        dealt = np.clip(room // length - _ORDINARY, 0, _EVENTS * n_sources)
        shared_events = np.bincount(np.arange(dealt) % n_sources, minlength=n_sources)
        half = (room - dealt * length) // (2 * _ORDINARY)
        middles = (np.arange(_ORDINARY) + 0.5) * n_samples / _ORDINARY
        step = math.ceil(n_samples * n_signals / (_FOR_THINNED * budget))
        return cls(
            bins=int(np.clip(_FOR_ENVELOPES * budget / (2 * n_sources), None, _BINS[1])),
            event_length=length,
            shared_events=shared_events.tolist(),
            ordinary=[range(int(middle - half), int(middle + half)) for middle in middles],
            thinned=range(0, n_samples, step),
            player_length=player_length,
        )


def _player_length(data: Recording, n_sources: int) -> int:
    """Return how many samples each player holds, or 0 if there are to be none."""
    if not (data.sampling_rate and is_sound(data.layout)):
        return 0
    shortest, longest = (int(seconds * data.sampling_rate) for seconds in _PLAYER_SECONDS)
    length = min(longest, data.n_samples, int(_FOR_PLAYERS * BUDGET) // n_sources)
    return length if length >= shortest else 0


def _signals(fit: Separation, data: Recording, numbers: list[int]) -> Recording:
    """Return the sources and, if those do not span them, the channels in standard deviations."""
    used = fit.used
    matrix = fit.unmixing[numbers][:, used]
    if len(numbers) < fit.rank:
        matrix = np.vstack([matrix, np.diag(1 / fit.deviations[used])])
    offsets = matrix @ fit.mean[used, None]

    columns: list[int] | slice = fit.columns_in(data)
    if columns == list(range(data.n_channels)):
        columns = slice(None)  # This picks them without a copy.

    def unmix(rows: Array) -> Floats:
        # In this order the product lies in memory as a `Block` wants it, which spares a copy.
        signals = matrix @ to_numpy(rows)[:, columns].T
        signals -= offsets
        return signals.T

    names = [str(signal) for signal in range(len(matrix))]
    return data.map(unmix, names)


def _around(events: Events, shared_events: list[int]) -> list[Stretch]:
    """Return the stretch around each event: with all signals where there is room, or its own."""
    stretches = []
    for source, (found, shared) in enumerate(zip(events.found, shared_events, strict=True)):
        for rank, event in enumerate(found):
            around = event.around
            if rank >= shared:
                around = Stretch(around.start, around.values[[source - around.first]], source)
            stretches.append(around)
    return stretches
