"""Stretches of samples that are picked out of blocks as they pass, with none read again."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Floats
from lagsep.plot.blocks import Block


@dataclass(frozen=True)
class Stretch:
    """Every `step`-th sample from `start` on, as (signals, samples), of signals from `first` on."""

    start: int
    values: Floats
    first: int = 0
    step: int = 1

    @classmethod
    def empty(cls, signals: range, samples: range) -> "Stretch":
        """Make room for a stretch that `add` fills."""
        values = np.full((len(signals), len(samples)), np.nan)
        return cls(samples.start, values, signals.start, samples.step)

    @property
    def stop(self) -> int:
        """Where the next sample would be."""
        return self.start + self.step * self.values.shape[1]

    def add(self, block: Block) -> None:
        """Copy what a block holds of this stretch."""
        # So many of its samples lie before the block.
        earlier = len(range(self.start, block.start, self.step))
        start = self.start + earlier * self.step
        stop = min(self.stop, block.stop)
        if start < stop:
            signals = slice(self.first, self.first + len(self.values))
            shared = block.values[signals, start - block.start : stop - block.start : self.step]
            self.values[:, earlier : earlier + shared.shape[1]] = shared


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
        self._recent = _Recent(reach)
        self._unfinished: list[Stretch] = []

    def add(self, block: Block) -> None:
        """Take in the next rows."""
        self._recent.add(block)
        self._unfinished = [around for around in self._unfinished if around.stop > block.start]
        for around in self._unfinished:
            around.add(block)

        sources = block.filled[: len(self.found)]
        largest = np.maximum(sources.max(axis=1), -sources.min(axis=1))
        for source, samples in enumerate(sources):
            if largest[source] > self._smallest(source):
                self._search(source, np.abs(samples), block.start)

    def _search(self, source: int, sizes: Floats, start: int) -> None:
        """Offer the peaks of one source in a block, from the largest down."""
        peak = int(sizes.argmax())
        while sizes[peak] > self._smallest(source):
            self._offer(source, start + peak, float(sizes[peak]))
            sizes[max(peak - self._reach, 0) : peak + self._reach + 1] = 0.0
            peak = int(sizes.argmax())

    def _smallest(self, source: int) -> float:
        """Return the size that an event must exceed to be kept."""
        events = self.found[source]
        return events[-1].size if len(events) == self._count else 0.0

    def _offer(self, source: int, sample: int, size: float) -> None:
        """Keep an event, unless it is the flank of a larger one in an earlier block."""
        events = self.found[source]
        near = [other for other in events if abs(other.sample - sample) <= self._reach]
        if any(other.size >= size for other in near):
            return
        around = self._around(source, sample)
        apart = [other for other in events if abs(other.sample - sample) > self._reach]
        ranked = sorted([*apart, Event(sample, size, around)], key=lambda event: -event.size)
        self.found[source] = ranked[: self._count]

    def _around(self, source: int, sample: int) -> Stretch:
        """Start an event's stretch with the samples at hand. Later blocks add the rest."""
        signals = range(source, source + 1)
        if self._with_all[source]:
            signals = range(len(self._recent.blocks[-1].values))
        samples = range(max(sample - self._reach, 0), min(sample + self._reach, self._n_samples))
        around = self._recent.stretch(signals, samples)
        self._unfinished.append(around)
        return around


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
        self._recent.add(block)
        samples_at_hand = range(max(block.start - self._length, 0), block.stop)
        if len(samples_at_hand) < self._length:
            return
        at_hand = self._recent.stretch(range(len(self._energies)), samples_at_hand)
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
    """The newest block, and those that hold so many samples before it."""

    def __init__(self, length: int) -> None:
        self.blocks: deque[Block] = deque()
        self._length = length

    def add(self, block: Block) -> None:
        """Take in the next rows."""
        self.blocks.append(block)
        while self.blocks[0].stop <= block.start - self._length:
            self.blocks.popleft()

    def stretch(self, signals: range, samples: range) -> Stretch:
        """Return a stretch that may lie across blocks, with NaN where it is still to come."""
        stretch = Stretch.empty(signals, samples)
        for block in self.blocks:
            stretch.add(block)
        return stretch
