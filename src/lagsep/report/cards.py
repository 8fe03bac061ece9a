"""What the page shows of each component."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Floats
from lagsep.display import figure
from lagsep.labels import LABELS, Findings, is_sound
from lagsep.labels.beats import PULSED
from lagsep.plot.digest import (
    Block,
    Digest,
    Envelope,
    digest,
    fitted_sources,
    seams,
    time_unit,
    wide_band,
)
from lagsep.plot.head import Head
from lagsep.plot.weighting import Weights, largest, variance_shares
from lagsep.recording import Recording
from lagsep.report import drawing, words
from lagsep.report.drawing import Axis

#: Past this many components, only those with the most variance get a card.
MOST_CARDS = 256
_MOST_BARS = 10
#: All players together hold at most so many samples, and each at most so many seconds.
_SOUND_SAMPLES, _SOUND_SECONDS = 1_200_000, 8
_SPECTRUM_WIDTH = 1000
#: Beyond this kurtosis a component is called spiky. Gaussian noise has 3.
_SPIKY = 7.0
#: A spectrum has a peak where it is so many decibels above the band to either side, whose ends are
#: these multiples of its frequency. The lowest few frequencies have no such band below them.
_PEAK_DB = 9
_SIDES = ((0.5, 0.85), (1.15, 1.5))
_LOWEST_PEAK = 4


class Bar(NamedTuple):
    """A weight, with places in per cent across its chart. `interval` is a place and a width."""

    name: str
    text: str
    kind: str
    left: float
    width: float
    interval: tuple[float, float] | None


class Curve(NamedTuple):
    """An SVG path, and the vertical axis that it is scaled to."""

    path: str
    axis: Axis


@dataclass(frozen=True)
class Timeline:
    """A stretch of all the sources. `gaps` and `seams` are SVG paths."""

    curves: list[Curve]
    axis: Axis
    width: int
    filled: bool
    gaps: str
    seams: str

    @classmethod
    def of(cls, sources: Recording, envelope: Envelope) -> "Timeline":
        """Draw an envelope, with each source scaled to its own extremes."""
        start, stop, width = int(envelope.edges[0]), int(envelope.edges[-1]), envelope.low.shape[1]
        curves = [
            Curve(
                drawing.curve(upper, low, high, None if envelope.exact else lower),
                Axis.linear("", low, high, 5),
            )
            for upper, lower, low, high in zip(
                envelope.high, envelope.low, *envelope.limits, strict=True
            )
        ]
        per_unit, unit = time_unit(sources.sampling_rate, stop - start)
        gaps = drawing.runs(np.isnan(envelope.high[0]))
        joins = (seams(sources, start, stop) - start) * width / (stop - start)
        return cls(
            curves,
            Axis.linear(f"time ({unit})", start / per_unit, stop / per_unit),
            width,
            not envelope.exact,
            "".join(f"M{left} 0H{right}v{drawing.HEIGHT}H{left}z" for left, right in gaps),
            "".join(f"M{place:.1f} 0v{drawing.HEIGHT}" for place in joins),
        )


@dataclass(frozen=True)
class Card:
    """One component. `beat` is per minute, `rhythm` is in hertz, and media are data URLs."""

    number: int
    share: float
    kurtosis: float
    beat: float | None
    rhythm: float | None
    labels: tuple[str, ...]
    standing: words.Standing
    whole: Curve
    close: Curve | None
    spectrum: Curve
    bars: list[Bar]
    scalp: str | None
    sound: str | None

    @property
    def tags(self) -> list[str]:
        """A few words each on what stands out."""
        tags = [f"like {LABELS[name]}" for name in self.labels]
        if self.beat:
            tags.append(f"repeats about {self.beat:.0f} times a minute")
        elif self.rhythm:
            tags.append(f"peak near {figure(self.rhythm, 2)} Hz")
        return [*tags, "spiky"] if self.kurtosis > _SPIKY and not self.beat else tags


@dataclass(frozen=True)
class Cards:
    """The cards and what they share.

    `zoomed` is whether the overview starts with the close-up, as it does when the envelopes would
    be solid bars.
    """

    items: list[Card]
    whole: Timeline
    close: Timeline | None
    frequencies: Axis
    head: Head | None
    zoomed: bool

    @classmethod
    def of(cls, weights: Weights, data: Recording, findings: Findings) -> "Cards":
        """Read the sources once, and a few seconds of them again."""
        shares, head, rate = variance_shares(weights.fit), Head.of(weights), data.sampling_rate
        numbers = sorted(largest(shares, MOST_CARDS).tolist())
        sources, count = fitted_sources(weights.fit, data, numbers), len(numbers)
        found = digest(sources, 1000 if count <= 64 else 500)
        audible = is_sound(data.layout)

        beats = [findings.beats[number] for number in numbers]
        pulsed = found.kurtosis.max() > PULSED

        whole, close = Timeline.of(sources, found.envelope), None
        length = 400  # Single waves show in so many samples, but pulses need seconds.
        if rate and not audible and (pulsed or any(beats)):
            length = int(np.clip(5 * rate, length, 50_000))
        if sources.n_samples >= 1.5 * length:
            stretch = _lively(found.envelope, length)
            close = Timeline.of(sources, Envelope.of(sources, *stretch, 1300))
        axis, spectra, rhythms = _spectra(found, rate)
        sounds = _sounds(sources, found.envelope) if audible else [None] * count
        maps = head.maps(weights.fitted[:, numbers], 40) if head else None
        standings, (estimates, margins) = words.standings(weights), weights.estimates()
        items = [
            Card(
                number=number,
                share=shares[number],
                kurtosis=found.kurtosis[index],
                beat=beats[index],
                rhythm=rhythms[index],
                labels=findings.labels[number],
                standing=standings[number],
                whole=whole.curves[index],
                close=close.curves[index] if close else None,
                spectrum=spectra[index],
                bars=_bars(weights, number, estimates, margins),
                scalp=None if maps is None else drawing.image(maps[index]),
                sound=sounds[index],
            )
            for index, number in enumerate(numbers)
        ]
        dense = sources.n_samples > 5 * length and not audible
        zoomed = dense and (any(beats) or not pulsed)
        return cls(items, whole, close, axis, head, zoomed)


def _lively(envelope: Envelope, length: int) -> tuple[int, int]:
    """Choose a stretch without gaps or silence, and otherwise the one in the middle."""
    edges = envelope.edges
    length = min(length, int(edges[-1]))
    spans = np.nan_to_num(envelope.high - envelope.low + envelope.exact)
    # The cap keeps a burst of noise from counting for more than an ordinary bin.
    activity = np.minimum(spans / (spans.mean(axis=1, keepdims=True) + 1e-300), 0.4).mean(axis=0)
    window = max(1, length * len(activity) // int(edges[-1]))
    scores = np.convolve(activity, np.ones(window) / window, "valid")
    best = np.argmax(scores - 0.002 * np.abs(np.linspace(-1, 1, len(scores))))
    start = min(int(edges[best]), int(edges[-1]) - length)
    return start, start + length


def _sounds(sources: Recording, envelope: Envelope) -> list[str | None]:
    rate = sources.sampling_rate or 1.0
    length = int(min(_SOUND_SECONDS * rate, _SOUND_SAMPLES / sources.n_channels))
    clips = Block.read(sources, *_lively(envelope, length)).centred()
    return [drawing.sound(clip, rate) if length >= rate / 2 else None for clip in clips]


def _spectra(found: Digest, rate: float | None) -> tuple[Axis, list[Curve], list[float | None]]:
    frequencies, decibels = found.spectra.densities(rate, 160)
    title, top = f"frequency ({'Hz' if rate else 'cycles per sample'})", (rate or 1) / 2
    if wide_band(rate):
        axis = Axis.logarithmic(title, frequencies[0], top)
        across = np.log(frequencies / frequencies[0]) / np.log(top / frequencies[0])
    else:
        axis, across = Axis.linear(title, 0, top), frequencies / top
    curves = []
    for levels in decibels:
        high = levels.max() + 2
        low = np.clip(levels.min() - 2, high - 70, high - 30)
        path = drawing.polyline(np.rint(across * _SPECTRUM_WIDTH), levels, low, high)
        curves.append(Curve(path, Axis.linear("", low, high, 5)))
    if not rate:
        return axis, curves, [None] * len(curves)
    frequencies, decibels = found.spectra.densities(rate, 1000)
    return axis, curves, [_peak(frequencies, levels) for levels in decibels]


def _peak(frequencies: Floats, decibels: Floats) -> float | None:
    """Return the frequency of a spectrum's highest point, if that is well above both its sides."""
    top = int(np.argmax(decibels))
    if top < _LOWEST_PEAK:
        return None
    multiples = frequencies / frequencies[top]
    for low, high in _SIDES:
        side = decibels[(multiples >= low) & (multiples <= high)]
        if len(side) and decibels[top] <= np.median(side) + _PEAK_DB:
            return None
    return float(frequencies[top])


def _bars(weights: Weights, number: int, estimates: Floats, margins: Floats | None) -> list[Bar]:
    rows = largest(estimates[:, number], _MOST_BARS)
    values = estimates[rows, number]
    spreads = np.zeros(len(rows)) if margins is None else margins[rows, number]
    scale = 50 / (np.abs(values) + spreads).max()
    bars = []
    for row, value, spread in zip(rows, values.tolist(), spreads.tolist(), strict=True):
        interval = round(50 + (value - spread) * scale, 1), round(2 * spread * scale, 1)
        bars.append(
            Bar(
                weights.names[row],
                figure(value) + ("" if margins is None else f" ± {figure(spread, 2)}"),
                "zero" if weights.zeros[row, number] else "plus" if value > 0 else "minus",
                round(50 + min(value, 0) * scale, 1),
                round(abs(value) * scale, 1),
                None if margins is None else interval,
            )
        )
    return bars
