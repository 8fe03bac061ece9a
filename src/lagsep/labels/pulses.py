"""Pulses in time courses: where they are, their shape, and how much of a signal follows them."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagsep.arrays import TINY, Booleans, Floats
from lagsep.chance import NORMAL_MEDIAN

#: A pulse stands so many robust standard deviations high, where noise is 1 sample in 700.
_LEAST_HEIGHT = 3.0
#: It also has this share of the height of the few tallest, so that ripples do not count.
_OF_THE_TALLEST = 0.3
_FEW = 5
#: A slow signal has much the same median in every few samples.
_THINNING = 4
#: The seconds to either side of a blink that belong to it, and the least between two.
BLINK_REACH = 0.5
_BLINK_GAP = 0.25


class Pulses(NamedTuple):
    """The large pulses that a signal has on one side.

    Attributes
    ----------
    places : ndarray of bool, shape (windows, samples)
    share : float
        Of the signal's variance that their average explains.
    peak : float
        Of that average. It is negative if the pulses point down.
    noise : float
        The signal's robust standard deviation.
    width : float
        Of that average at half its height, in seconds.
    rebound : float
        Its largest swing to the other side, over its height.
    """

    places: Booleans
    share: float
    peak: float
    noise: float
    width: float
    rebound: float

    @classmethod
    def of(cls, signal: Floats, rate: float) -> "Pulses":
        """Find them in (windows, samples)."""
        side = _heavier_side(signal)
        signal = side * signal
        places = maxima(signal, round(_BLINK_GAP * rate))
        tallest = np.median(np.sort(signal[places])[-_FEW:]) if places.any() else 0.0
        noise = np.median(np.abs(signal[:, ::_THINNING])) / NORMAL_MEDIAN
        places &= signal > max(_LEAST_HEIGHT * noise, _OF_THE_TALLEST * tallest)
        if not places.any():
            return cls(places, share=0.0, peak=0.0, noise=noise, width=0.0, rebound=0.0)
        reach = round(BLINK_REACH * rate)
        average = average_round(signal, places, reach)
        height = average[reach]
        return cls(
            places=places,
            share=float(locked_shares(signal[None], places, reach)[0]),
            peak=side * height,
            noise=noise,
            width=np.count_nonzero(average > height / 2) / rate,
            rebound=-average.min() / height,
        )


def upright(signal: Floats) -> Floats:
    """Turn a signal so that its heavier tail points up."""
    return _heavier_side(signal) * signal


def _heavier_side(signal: Floats) -> int:
    return -1 if np.sum(signal * signal * signal) < 0 else 1


def kurtoses(signals: Floats) -> Floats:
    """Return the kurtosis of each of (signals, windows, samples), which have no mean."""
    squares = signals.reshape(len(signals), -1) ** 2
    return (squares**2).mean(axis=1) / np.maximum(squares.mean(axis=1) ** 2, TINY)


def maxima(signal: Floats, reach: int) -> Booleans:
    """Mark the samples of (windows, samples) that are the highest within reach, but the ends."""
    padded = np.pad(signal, ((0, 0), (reach, reach)), constant_values=-np.inf)
    # Only the few samples that are above both neighbours need the full comparison.
    places = np.zeros(signal.shape, bool)
    places[:, 1:-1] = (signal[:, 1:-1] > signal[:, :-2]) & (signal[:, 1:-1] >= signal[:, 2:])
    nearby = sliding_window_view(padded, 2 * reach + 1, axis=1)[places]
    places[places] = signal[places] >= nearby.max(axis=1)
    return places


def locked_shares(signals: Floats, places: Booleans, reach: int) -> Floats:
    """Return the share of each signal's variance that repeats round the marked samples.

    `signals` is (signals, windows, samples). Only the products of different events are summed, so
    that noise gives 0 however few events there are.
    """
    events = _around(signals, places, reach)
    count = events.shape[1]
    if count < 2:
        return np.zeros(len(signals))
    products = (events.sum(axis=1) ** 2).sum(axis=1) - (events**2).sum(axis=(1, 2))
    energies = np.vecdot(signals, signals).sum(axis=1)
    return products / (count - 1) / np.maximum(energies, TINY)


def average_round(signal: Floats, places: Booleans, reach: int) -> Floats:
    """Average the stretches of (windows, samples) that lie within reach of the marked samples."""
    return _around(signal[None], places, reach)[0].mean(axis=0)


def _around(signals: Floats, places: Booleans, reach: int) -> Floats:
    """Cut out (signals, events, 2 * reach + 1), with zeros beyond the ends of a window."""
    windows, samples = np.nonzero(places)
    times = samples[:, None] + np.arange(-reach, reach + 1)
    inside = (times >= 0) & (times < places.shape[1])
    return signals[:, windows[:, None], np.where(inside, times, 0)] * inside
