"""The choice of the prefilter from the sources' spectra, which sets the frames and the floor.

It drops the empty band of an oversampled recording, so that frames are counted in samples that
carry something. It also tames drift and evens out the spectrum, so that the mean power is a fair
measure for the floor.
"""

import math
from collections.abc import Collection

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, namespace, on_device_of, to_numpy
from lagsep.solvers.time_frequency.bandwidth import (
    LEAST_DECIMATION,
    differ_in_detail,
    differ_only_when_slow,
    oversampling,
)
from lagsep.solvers.time_frequency.prefilter import End, Prefilter

#: Spectra are means over at most so many windows, of at most so many samples.
_WINDOWS = 32
_WINDOW = 1024
#: The window spreads a constant over so many frequencies.
_SPREAD = 2
#: Decimation leaves at least so many samples in a stretch, and so many for each source.
_SHORTEST = 16
_SAMPLES_PER_SOURCE = 50
#: An occupied band of no more than so many frequencies may be all drift, and is no reason for it.
_ALL_DRIFT = 4 * _SPREAD
#: Power below this share of the occupied band, 1 Hz of EEG at 128 Hz, may be drift.
_DRIFT = 1 / 64
#: So many cosines, of up to one and a half cycles, hold four fifths of a random walk's power.
_TREND_COSINES = 3
#: By chance, a white source's power there is up to so many times that just above.
_CHANCE_RISE = 5
#: A signal with less than this share of its power in the upper half has only rounding there.
_EMPTY = 1e-9
#: Of a slow tone, less than this share is left. Of a spectrum that falls as f^-1.8, more is.
_NOTHING_LEFT = 0.003
#: Sensor noise would reach every source. It has not reached one that loses less than this share.
_NOISE_FREE = 0.05
#: Below this share of the mean density a band was filtered out, and is raised no further.
_STOPBAND = 0.01
#: What few sources have, such as a tone, counts for at most this many times the median density.
_FEW_SOURCES = 4
#: A line is narrow beside this share of its frequency.
_AROUND = 0.25
#: Gains that all lie within this ratio are not worth a pass over the samples.
_NEARLY_FLAT = 1.5


def choose_prefilter(stretches: Array, mask: Booleans, spared: Collection[End] = ()) -> Prefilter:
    """Choose the filter for roughly separated sources, of shape (k, stretches, length).

    It drops none of the `spared` ends of the spectrum.
    """
    size, _, length = stretches.shape
    if length < _SHORTEST:
        return Prefilter()
    windows = _windows(stretches, mask)
    spectra = _mean_spectra(windows)
    factor = oversampling(spectra, windows)
    is_all_drift = spectra.shape[1] // factor <= _ALL_DRIFT
    most = min(length // _SHORTEST, int(mask.sum()) // (_SAMPLES_PER_SOURCE * size))
    decimation = min(factor, most)
    if decimation < LEAST_DECIMATION or is_all_drift or "noise" in spared:
        decimation = 1

    top = (spectra.shape[1] - 1) // decimation + 1
    edge = max(round(top * _DRIFT), _SPREAD)
    shares = spectra / spectra.sum(axis=1, keepdims=True)
    in_drift = shares[:, : edge + 1].sum(axis=1)

    # If all sources are slow, what looks like drift may be all that there is to go by.
    is_empty = is_all_drift and shares[:, top // 2 :].sum(axis=1).max() < _EMPTY
    drops_drift = "drift" not in spared and not is_empty
    shapes = spectra / spectra[:, edge if drops_drift else 0 : top].mean(axis=1, keepdims=True)
    # Whitening the common spectrum would sharpen spikes, and also let the weakest bands, where
    # noise lives, count as much as the strongest. Go halfway: to the square root of the spectrum.
    gains = _common_spectrum(shapes) ** -0.25
    is_flat = gains.max() < _NEARLY_FLAT * gains.min()
    are_alike = decimation == 1 and not is_flat and differ_only_when_slow(spectra, windows)
    if drops_drift and are_alike and in_drift.min() > 1 / 2:
        return Prefilter(shares.mean(axis=0) ** -0.5, is_sharp=True)

    # Sources that are still mixed look alike, and hide the detail in which they differ.
    is_sharp = are_alike or (decimation == 1 and differ_in_detail(spectra * gains**2, windows))
    lost = _lost_as_noise(shares[:, top:].sum(axis=1))

    if drops_drift:
        # Drift is what most sources show, or any trend. It is lowered as far below the rest as it
        # was above. A few slow waves keep their power, without which their weights are lost.
        above = slice(edge, 2 * edge + 1)
        rises = spectra[:, : edge + 1] / spectra[:, above].mean(axis=1, keepdims=True)
        of_most = np.quantile(rises, 0.5, axis=0, method="lower")
        rise = np.vstack([of_most, rises[_are_trends(stretches)]]).max(axis=0)
        gains[: edge + 1] = gains[above].mean() / np.maximum(rise, 1.0)
        gains[0] = 0.0  # What is slower than a window is mostly the sensors' baselines.
        is_flat &= rise.max() < _CHANCE_RISE
        lost |= _lost_as_drift(in_drift)
    if is_flat and decimation == 1:
        return Prefilter(is_sharp=is_sharp)
    return Prefilter(gains, decimation, is_sharp, lost)


def _are_trends(stretches: Array) -> Booleans:
    """Say which signals have most of their power in a stretch's slowest cosines."""
    xp = namespace(stretches)
    length = stretches.shape[2]
    angles = np.outer(np.arange(length) + 0.5, np.arange(1, _TREND_COSINES + 1)) * np.pi / length
    cosines = np.cos(angles.astype(np.float32)) * math.sqrt(2 / length)
    slowest = to_numpy(stretches @ on_device_of(cosines, stretches))
    energies = to_numpy(xp.vecdot(stretches, stretches))
    return np.sum(slowest**2, axis=(1, 2)) > energies.sum(axis=1) / 2


def _lost_as_drift(dropped: Floats) -> dict[End, Booleans]:
    """Name the slow sources, if there is but one or if one has nothing else.

    Several correlate by chance in their few cycles, and what is quicker tells them apart better.
    """
    is_lost = dropped > 1 / 2
    return {"drift": is_lost} if is_lost.sum() == 1 or 1 - dropped.max() < _NOTHING_LEFT else {}


def _lost_as_noise(dropped: Floats) -> dict[End, Booleans]:
    """Name the sources of which decimation drops most, unless the others show noise as well."""
    is_lost = dropped > 1 / 2
    return {"noise": is_lost} if np.all(is_lost | (dropped < _NOISE_FREE)) else {}


def _common_spectrum(shapes: Floats) -> Floats:
    """Return the spectrum to even out, given each source's (k, frequencies) at a mean of 1.

    It has the lines that lie on top of most sources, such as the mains, but none that is a source
    itself. A filter that lowered a tone would leave little but the clicks at a stretch's ends.
    """
    median = np.quantile(shapes, 0.5, axis=0, method="lower")
    common = np.minimum(shapes.mean(axis=0), _FEW_SOURCES * median)
    background = _without_lines(common)
    if background.sum() < common.sum() / 2:  # Most sources are lines.
        common = background
    return np.maximum(common, _STOPBAND)


def _without_lines(spectrum: Floats) -> Floats:
    """Return the geometric mean of a spectrum around each frequency."""
    frequencies = np.arange(len(spectrum))
    reach = (_AROUND * frequencies).astype(int)
    starts = frequencies - reach
    stops = np.minimum(frequencies + reach + 1, len(spectrum))
    totals = np.cumulative_sum(np.log(spectrum), include_initial=True)
    return np.exp((totals[stops] - totals[starts]) / (stops - starts))


def _windows(stretches: Array, mask: Booleans) -> Array:
    """Return evenly spread windows (k, windows, samples), those with least gaps."""
    xp = namespace(stretches)
    size, count, length = stretches.shape
    longest = min(_WINDOW, length, max(int(mask.sum()) // 8, _SHORTEST))
    window = 1 << (longest.bit_length() - 1)
    each = min(2 * length // window - 1, _WINDOWS)
    starts = np.linspace(0, length - window, each).astype(int) + length * np.arange(count)[:, None]
    places = starts.reshape(-1, 1) + np.arange(window)
    present = mask.ravel()[places].sum(axis=1)
    places = places[present >= np.median(present[present > 0])]
    places = places[:: -(-len(places) // _WINDOWS)]
    samples = xp.reshape(stretches, (size, -1))
    windows = xp.take(samples, on_device_of(places.ravel(), samples), axis=1)
    return xp.reshape(windows, (size, -1, window))


def _mean_spectra(windows: Array) -> Floats:
    """Return Welch's estimate from zero to the Nyquist frequency, as (k, frequencies)."""
    xp = namespace(windows)
    taper = on_device_of(np.hanning(windows.shape[2] + 1)[1:].astype(np.float32), windows)
    power = xp.mean(xp.abs(xp.fft.rfft(windows * taper, norm="ortho")) ** 2, axis=1)
    spectra = to_numpy(power).astype(np.float64)
    spectra[:, 0] = spectra[:, :2].max(axis=1)  # Centring a short stretch takes this power away.
    # Single precision leaves this much in every band, unless the windows missed a source.
    return spectra + np.finfo(np.float32).eps ** 2 * max(spectra.max(), 1.0)
