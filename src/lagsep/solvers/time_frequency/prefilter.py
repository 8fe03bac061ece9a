"""One filter for all sources, chosen from their spectra, which sets the frames and the floor.

A filter that every channel shares leaves the mixing as it is. This one drops the empty band of
an oversampled recording, so that frames are counted in samples that carry something. It also
tames drift and evens out the spectrum, so that the mean power is a fair measure for the floor.
"""

from dataclasses import dataclass

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, fast_length, namespace, on_device_of, to_numpy
from lagsep.parallel import in_tiles
from lagsep.solvers.time_frequency.bandwidth import (
    LEAST_DECIMATION,
    differ_in_detail,
    differ_only_when_slow,
    oversampling,
)

#: Spectra are means over at most so many windows, of at most so many samples.
_WINDOWS = 32
_WINDOW = 1024
#: Decimation leaves at least so many samples in a stretch, and so many for each source.
_SHORTEST = 16
_SAMPLES_PER_SOURCE = 50
#: Power below this share of the occupied band, 1 Hz of EEG at 128 Hz, may be drift.
_DRIFT = 1 / 64
#: Below this share of the mean density a band was filtered out, and is raised no further.
_STOPBAND = 0.01
#: What few sources have, such as a tone, counts for at most this many times the median density.
_FEW_SOURCES = 4
#: A line is narrow beside this share of its frequency.
_AROUND = 0.25
#: Gains that all lie within this ratio are not worth a pass over the samples.
_NEARLY_FLAT = 1.5


@dataclass(frozen=True, slots=True)
class Prefilter:
    """A zero-phase filter, followed by decimation.

    Attributes
    ----------
    gains : ndarray or None
        At equal steps from zero to the Nyquist frequency. None leaves the samples as they are.
    decimation : int
        One sample in so many is kept.
    is_sharp : bool
        Whether the sources' spectra differ in finer detail than the usual frames resolve.
    """

    gains: Floats | None = None
    decimation: int = 1
    is_sharp: bool = False

    def apply(self, stretches: Array, mask: Booleans) -> tuple[Array, Booleans]:
        """Filter stretches (k, stretches, length) whose gaps are bridged, and thin their mask."""
        if self.gains is None:
            return stretches, mask
        xp = namespace(stretches)
        size, count, length = stretches.shape
        thinned = mask[:, :: self.decimation]
        kept = thinned.shape[1]

        # Mirror images on both sides keep the circular convolution from joining the two ends.
        margin = min(len(self.gains) // self.decimation + 1, kept // 2)
        short = fast_length(kept + 2 * margin)
        before = margin * self.decimation
        after = short * self.decimation - length - before
        mirrored = np.pad(np.arange(length), (before, after), "symmetric")
        left = on_device_of(mirrored[:before], stretches)
        right = on_device_of(mirrored[before + length :], stretches)
        gains = self._response(short * self.decimation)[: short // 2 + 1]
        gains = on_device_of(gains.astype(np.float32), stretches)
        filtered = xp.empty((size, count, kept), dtype=stretches.dtype, device=stretches.device)

        def filter_some(sources: slice) -> None:
            some = stretches[sources, :, :]
            ends = [xp.take(some, left, axis=2), some, xp.take(some, right, axis=2)]
            spectrum = xp.fft.rfft(xp.concat(ends, axis=2), norm="ortho")
            spectrum = spectrum[:, :, : short // 2 + 1] * gains
            signals = xp.fft.irfft(spectrum, n=short, norm="ortho")
            filtered[sources, :, :] = signals[:, :, margin : margin + kept]

        in_tiles(filter_some, size, count * length, stretches)
        return filtered, thinned

    def _response(self, length: int) -> Floats:
        """Return the gains for an FFT of a given length, from taps that fit within the margins."""
        assert self.gains is not None
        reach = len(self.gains) - 1
        taps = np.fft.irfft(self.gains)[:reach] * np.hanning(2 * reach + 1)[reach:-1]
        return 2 * np.fft.rfft(taps, length).real - taps[0]


def choose_prefilter(stretches: Array, mask: Booleans) -> Prefilter:
    """Choose the filter for roughly separated sources, of shape (k, stretches, length)."""
    size, _, length = stretches.shape
    if length < _SHORTEST:
        return Prefilter()
    windows = _windows(stretches, mask)
    spectra = _mean_spectra(windows)
    most = min(length // _SHORTEST, int(mask.sum()) // (_SAMPLES_PER_SOURCE * size))
    decimation = min(oversampling(spectra, windows), most)
    if decimation < LEAST_DECIMATION:
        decimation = 1

    top = (spectra.shape[1] - 1) // decimation + 1
    edge = max(round(top * _DRIFT), 2)  # The window spreads a constant over two frequencies.
    shapes = spectra / spectra[:, edge:top].mean(axis=1, keepdims=True)
    # Whitening the common spectrum would sharpen spikes, and also let the weakest bands, where
    # noise lives, count as much as the strongest. Go halfway: to the square root of the spectrum.
    gains = _common_spectrum(shapes) ** -0.25
    is_sharp = decimation == 1 and differ_in_detail(spectra * gains**2, windows)
    if decimation == 1 and gains.max() < _NEARLY_FLAT * gains.min():
        return Prefilter(is_sharp=is_sharp)
    if decimation == 1 and differ_only_when_slow(spectra, windows):
        # What looks like drift is all that there is to go by, against the weak bands above it.
        return Prefilter(shapes.mean(axis=0) ** -0.5, is_sharp=True)

    # Drift that most sources show is in every sensor, and is lowered as far below the rest as
    # it was above. A few slow sources keep their power, without which their weights are lost.
    above = slice(edge, 2 * edge + 1)
    rise = np.median(spectra[:, : edge + 1] / spectra[:, above].mean(axis=1, keepdims=True), axis=0)
    gains[: edge + 1] = gains[above].mean() / np.maximum(rise, 1.0)
    gains[0] = 0.0  # What is slower than a window is mostly the sensors' baselines.
    return Prefilter(gains, decimation, is_sharp)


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
