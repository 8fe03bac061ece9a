"""Large glitches: a channel leaps far beyond anything that its signal does, and leaps back."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagsep.arrays import Booleans, Floats, Integers
from lagsep.statistics.glitches.recurrence import is_louder_signal, of_sources
from lagsep.statistics.glitches.robust import FAR, ROOM, UNUSUAL, deviations

#: A leap covers this share of an excursion's height in one step. A sampled Gaussian pulse covers
#: less if its standard deviation is a row or more.
_LEAP = 0.5
#: A source with tails as heavy as Student's t(5) seldom passes so many standard deviations.
LEAST_HEIGHT = 20.0
#: A channel with lesser bursts of noise in so many stretches makes its own, as a muscle does. They
#: have no shape to tell them by, and may reach so many standard deviations.
_HABITUAL = 3
_MUSCLE_HEIGHT = 100.0


@dataclass(frozen=True, slots=True)
class Excursions:
    """The runs of unusual values in single channels that pass `FAR`.

    Attributes
    ----------
    places, owners : ndarray of shape (values,)
        The flat indices of all their values, and the excursion that each belongs to.
    peaks : ndarray of shape (excursions,)
        The flat index of each one's largest value.
    abrupt : ndarray of shape (excursions,)
        Whether it holds two leaps. A blink or a heartbeat has none, and a step has one.
        A low one counts as abrupt, since the signal under it hides its shape.
    noisy : ndarray of shape (excursions,)
        Whether it holds more leaps than two spikes would.
    """

    places: Integers
    owners: Integers
    peaks: Integers
    abrupt: Booleans
    noisy: Booleans

    @classmethod
    def find(cls, values: Floats, departures: Floats) -> Self:
        """Search values, given their departures from a baseline.

        Both have the shape (channels, stretches, length), and are in standard deviations.
        """
        length = values.shape[2]
        values = values.ravel()
        sizes = np.abs(departures).ravel()
        places = np.flatnonzero(sizes > UNUSUAL)
        # A burst of noise may pass through zero for a row.
        apart = (np.diff(places, prepend=0) > 2) | (np.diff(places // length, prepend=0) > 0)
        runs = np.cumsum(apart)
        high = np.isin(runs, runs[sizes[places] > FAR])
        places = places[high]
        _, firsts, owners = np.unique(runs[high], return_index=True, return_inverse=True)
        peaks = places[np.lexsort((-sizes[places], owners))[firsts]]

        # The steps into all values, and those out of the excursion. At a gap or at the end of a
        # stretch, the channel may have leapt unseen.
        into = np.abs(values[places] - values[places - 1])
        into = np.where(np.isnan(into) | (places % length == 0), sizes[places], into)
        out = np.abs(values[places] - values.take(places + 1, mode="clip"))
        out = np.where(np.isnan(out) | (places % length == length - 1), sizes[places], out)
        out[:-1][(np.diff(places) == 1) & (np.diff(owners) == 0)] = 0.0
        # The signal under a glitch makes up some of its height.
        least = _LEAP * (sizes[peaks] - UNUSUAL)[owners]
        leaps = np.bincount(owners, into > least) + np.bincount(owners, out > least)
        abrupt = (leaps >= 2) | (sizes[peaks] < FAR + UNUSUAL)
        return cls(places, owners, peaks, abrupt, leaps > 4)


@dataclass(frozen=True, slots=True)
class LeapLimits:
    """How far the signal of each channel departs from one baseline.

    Attributes
    ----------
    scales, limits : ndarray of shape (channels, 1, 1)
        The standard deviations of the departures, and how many of them a glitch passes.
    eventful : bool
        Whether the signal has events of its own.
    """

    scales: Floats
    limits: Floats
    eventful: bool

    @classmethod
    def learn(cls, values: Floats, departures: Floats, share: float) -> Self:
        """Set the limits above the signal's own events, in an excerpt with this share of all."""
        scales = deviations(departures)
        departures = departures / scales
        found = Excursions.find(values / scales, departures)
        channels, rows = np.divmod(found.peaks, values[0].size)
        heights = np.abs(departures.ravel()[found.peaks])
        gradual = np.zeros(len(values))
        np.maximum.at(gradual, channels[~found.abrupt], heights[~found.abrupt])

        by_row = departures.reshape(len(values), -1).T
        highest = np.fmax.reduce(np.abs(by_row), axis=1)
        leading = found.abrupt & (heights == highest[rows])
        sources = of_sources(values, departures, scales, rows[leading])
        # The largest of n spikes of finite variance grows more slowly than the root of n.
        spikes = ROOM * heights[leading][sources].max(initial=0.0) / math.sqrt(share)
        loud = np.zeros(len(by_row), bool)
        loud[found.places % len(by_row)] = True
        if is_louder_signal(by_row, loud):
            spikes = max(spikes, heights.max())
        limits = np.maximum(ROOM * np.maximum(gradual, spikes), LEAST_HEIGHT)
        lesser = np.unique(found.peaks[found.noisy & (heights < LEAST_HEIGHT)] // values.shape[2])
        is_muscle = np.bincount(lesser // values.shape[1], minlength=len(values)) >= _HABITUAL
        limits[is_muscle] = np.maximum(limits[is_muscle], _MUSCLE_HEIGHT)
        return cls(scales, limits[:, None, None], bool(gradual.any() or spikes))

    def mark(self, values: Floats, departures: Floats) -> tuple[Booleans, Booleans]:
        """Say which values are glitches, and which belong to gradual excursions."""
        departures = departures / self.scales
        found = Excursions.find(values / self.scales, departures)
        sizes = np.abs(departures.ravel()[found.places])
        limits = self.limits.ravel()[found.places // values[0].size]
        heights = np.abs(departures.ravel()[found.peaks])[found.owners]
        abrupt = found.abrupt[found.owners]
        # The signal beside a spike may be unusual too, but is not of the spike's order. A burst,
        # which has several such values, goes whole.
        is_large = sizes > np.minimum(heights / 3, limits)
        is_burst = np.bincount(found.owners, is_large)[found.owners] > 2
        bad = abrupt & (heights > limits) & (is_large | is_burst)
        glitches = np.zeros(values.shape, bool)
        glitches.flat[found.places[bad]] = True
        gradual = np.zeros(values.shape, bool)
        gradual.flat[found.places[~abrupt]] = True
        return glitches, gradual
