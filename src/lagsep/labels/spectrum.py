"""What the spectra say: mains hum, rhythms, and how power is spread."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagsep.arrays import TINY, Booleans, Floats
from lagsep.spectra import summed_power

_MAINS = (50, 60)
#: A tapered frame of one second spreads a sine over less than this to either side, in hertz.
_LOBE = 2.0
#: The background under a peak is the median over so many hertz to either side.
_BACKGROUND = 5.0
#: Theta, alpha and beta rhythms peak between these frequencies.
_RHYTHMS = (4.5, 30.0)
#: Below this is drift, which counts for nothing.
_LOWEST = 0.75


@dataclass(frozen=True)
class Spectra:
    """Power (signals, frequencies), from frames of a second. All results are (signals,)."""

    frequencies: Floats
    power: Floats

    @classmethod
    def of(cls, signals: Floats, rate: float) -> "Spectra":
        """Apply Welch's method to (signals, samples)."""
        length = min(round(rate), signals.shape[1])
        frames = sliding_window_view(signals, length, axis=1)[:, :: length // 2]
        frames = frames - frames.mean(axis=2, keepdims=True)
        # This scale makes the power sum to the variance.
        taper = np.hanning(length)
        taper /= np.sqrt(taper @ taper * length / 2)
        power = summed_power(frames * taper, length) / frames.shape[1]
        frequencies = np.arange(power.shape[1]) * rate / length
        return cls(frequencies[frequencies > _LOWEST], power[:, frequencies > _LOWEST])

    @classmethod
    def average(cls, parts: "list[Spectra]") -> "Spectra":
        """Average the spectra of several windows."""
        return cls(parts[0].frequencies, np.mean([part.power for part in parts], axis=0))

    def share(self, low: float, high: float = np.inf) -> Floats:
        """Return the share of the power that is in a band, with hum left out."""
        power = self.power - self._hum
        band = self._between(low, high)
        return power[:, band].sum(axis=1) / np.maximum(power.sum(axis=1), TINY)

    def line_share(self) -> Floats:
        """Return the share of the power that is hum."""
        return self._hum.sum(axis=1) / self.variance

    def rhythm_share(self) -> Floats:
        """Return the share of the power that the largest rhythm has above the background."""
        centres = self._between(*_RHYTHMS)
        # The flank of a slower hump, such as a blink's, is no rhythm.
        padded = np.pad(self.power, ((0, 0), (1, 1)))
        is_peak = (self.power >= padded[:, :-2]) & (self.power >= padded[:, 2:])
        lobes = np.abs(self.frequencies[:, None] - self.frequencies[centres]) <= _LOBE
        sizes = (self._excess @ lobes) * is_peak[:, centres]
        return sizes.max(axis=1, initial=0.0) / self.variance

    def slope(self, lower: tuple[float, float], upper: tuple[float, float]) -> Floats:
        """Return the slope of log power on log frequency, between two bands' medians.

        It is minus infinity if the spectrum ends before the upper band does.
        """
        if self.frequencies[-1] < upper[1]:
            return np.full(len(self.power), -np.inf)
        bands = [self._between(*band) for band in (lower, upper)]
        levels = [np.log(np.median(self.power[:, band], axis=1) + TINY) for band in bands]
        places = [np.log(np.median(self.frequencies[band])) for band in bands]
        return (levels[1] - levels[0]) / (places[1] - places[0])

    @cached_property
    def variance(self) -> Floats:
        """The variance, without that of drift."""
        return np.maximum(self.power.sum(axis=1), TINY)

    @cached_property
    def _excess(self) -> Floats:
        """The power above the running median, which follows any steady fall exactly."""
        reach = round(_BACKGROUND / (self.frequencies[1] - self.frequencies[0]))
        # Power is mirrored at half the sampling rate, where hum may well be.
        padded = np.pad(self.power, ((0, 0), (0, reach)), "reflect")
        padded = np.pad(padded, ((0, 0), (reach, 0)), "edge")
        background = np.median(sliding_window_view(padded, 2 * reach + 1, axis=1), axis=2)
        return np.maximum(self.power - background, 0.0)

    @cached_property
    def _hum(self) -> Floats:
        """The excess at either mains frequency and at its harmonics."""
        near = np.zeros(len(self.frequencies), bool)
        for mains in _MAINS:
            harmonics = mains * np.maximum(np.round(self.frequencies / mains), 1)
            near |= np.abs(self.frequencies - harmonics) < _LOBE
        return self._excess * near

    def _between(self, low: float, high: float) -> Booleans:
        return (self.frequencies >= low) & (self.frequencies <= high)
