"""Stretches of samples that are picked out of blocks as they pass, with none read again."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Floats
from lagsep.plot.blocks import Block


@dataclass(frozen=True)
class Stretch:
    """The samples from `start` on, as (signals, samples), of the signals from `first` on."""

    start: int
    values: Floats
    first: int = 0

    @classmethod
    def empty(cls, n_signals: int, start: int, stop: int) -> "Stretch":
        """Make room for a stretch that `add` fills."""
        return cls(start, np.full((n_signals, stop - start), np.nan))

    @property
    def stop(self) -> int:
        """The sample after the last."""
        return self.start + self.values.shape[1]

    def add(self, block: Block) -> None:
        """Copy what a block holds of this stretch."""
        start = max(self.start, block.start)
        stop = min(self.stop, block.stop)
        if start < stop:
            shared = block.values[:, start - block.start : stop - block.start]
            self.values[:, start - self.start : stop - self.start] = shared


class Event(NamedTuple):
    """Where a source is far from 0, how far, and the samples around there."""

    sample: int
    size: float
    around: Stretch


class Events:
    """Each source's largest events, which are more than `reach` samples apart.

    Parameters
    ----------
    with_all : list of bool
        For each source, whether its events keep all signals, and not only its own. The sources
        are the first signals of each block.
    count : int
        How many events to keep of each.
    reach : int
        How many samples to keep on either side.
    n_samples : int

    Attributes
    ----------
    found : list of list of Event
        For each source, the largest first.
    """

    def __init__(self, with_all: list[bool], count: int, reach: int, n_samples: int) -> None:
        self.found: list[list[Event]] = [[] for _ in with_all]
        self._with_all = with_all
        self._count = count
        self._reach = reach
        self._n_samples = n_samples
        self._recent = _Recent(2 * reach)
        self._searched = 0

    def add(self, block: Block) -> None:
        """Take in the next rows."""
        at_hand = self._recent.extended(block)
        # The last samples wait for the next block, which holds those after them.
        stop = block.stop if block.stop == self._n_samples else block.stop - self._reach
        if stop <= self._searched:
            return
        searched = slice(self._searched - at_hand.start, stop - at_hand.start)
        for source in range(len(self.found)):
            sizes = np.fmax(np.abs(at_hand.values[source, searched]), 0.0)
            while sizes[peak := int(sizes.argmax())] > self._smallest(source):
                self._offer(source, self._searched + peak, float(sizes[peak]), at_hand)
                sizes[max(peak - self._reach, 0) : peak + self._reach + 1] = 0.0
        self._searched = stop

    def _smallest(self, source: int) -> float:
        """Return the size that an event must exceed to be kept."""
        events = self.found[source]
        return events[-1].size if len(events) == self._count else 0.0

    def _offer(self, source: int, sample: int, size: float, at_hand: Stretch) -> None:
        """Keep an event, unless it is the flank of a larger one in an earlier block."""
        events = self.found[source]
        near = [other for other in events if abs(other.sample - sample) <= self._reach]
        if any(other.size >= size for other in near):
            return
        start = max(sample - self._reach, 0)
        samples = slice(start - at_hand.start, sample + self._reach - at_hand.start)
        if self._with_all[source]:
            around = Stretch(start, at_hand.values[:, samples].copy())
        else:
            around = Stretch(start, at_hand.values[[source], samples], source)
        apart = [other for other in events if abs(other.sample - sample) > self._reach]
        ranked = sorted([*apart, Event(sample, size, around)], key=lambda event: -event.size)
        self.found[source] = ranked[: self._count]


class Loudest:
    """Each source's stretch of a given length with the most energy. Sounds may take turns.

    Attributes
    ----------
    found : dict
        For each source, a Stretch that is centred and has zeros in the gaps.
    """

    def __init__(self, n_sources: int, length: int) -> None:
        self.found: dict[int, Stretch] = {}
        self._energies = np.full(n_sources, -1.0)
        self._length = length
        self._recent = _Recent(length)

    def add(self, block: Block) -> None:
        """Take in the next rows."""
        at_hand = self._recent.extended(block)
        if at_hand.values.shape[1] < self._length:
            return
        for source, samples in enumerate(at_hand.values):
            # Steps between samples ignore an offset and rumble.
            steps = np.nan_to_num(np.diff(samples, prepend=samples[0]))
            totals = np.r_[0.0, np.cumsum(steps**2)]
            energies = totals[self._length :] - totals[: -self._length]
            best = int(energies.argmax())
            if energies[best] > self._energies[source]:
                self._energies[source] = energies[best]
                loudest = np.ma.masked_invalid(samples[None, best : best + self._length])
                centred = (loudest - loudest.mean()).filled(0.0)
                self.found[source] = Stretch(at_hand.start + best, centred, source)


class _Recent:
    """The last samples that have passed, so that a stretch can lie across two blocks."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._parts: list[Floats] = []

    def extended(self, block: Block) -> Stretch:
        """Return a block's values with those before them."""
        values = np.hstack([*self._parts, block.values])
        self._parts = [values[:, -self._length :]]
        return Stretch(block.stop - values.shape[1], values)
