"""Numbers as compact SVG paths, images and sounds for a page."""

import base64
import io
import wave
from dataclasses import dataclass

import numpy as np
from PIL import Image

from lagsep.arrays import Booleans, Floats
from lagsep.plot.weighting import DIVERGING

#: Curves are drawn in whole steps, of which a chart is this many high.
HEIGHT = 200

_LEVELS = 65
_ANCHORS = np.array([list(bytes.fromhex(colour[1:])) for colour in DIVERGING])
_PALETTE = np.column_stack(
    [
        np.interp(np.linspace(0, len(_ANCHORS) - 1, _LEVELS), range(len(_ANCHORS)), primary)
        for primary in _ANCHORS.T
    ]
).astype(np.uint8)
# Looking a step up is several times faster than printing it.
_STEPS = np.array([f"{step: d}" for step in range(-HEIGHT, HEIGHT + 1)], dtype=object)


@dataclass(frozen=True)
class Axis:
    """A title, and ticks as their distance along the axis in per cent and their label."""

    title: str
    ticks: list[tuple[float, str]]

    @classmethod
    def linear(cls, title: str, low: float, high: float, most: int = 6) -> "Axis":
        """Put at most so many ticks at round numbers."""
        span = (high - low) or 1.0
        steps = 10 ** np.floor(np.log10(span / most)) * np.array([1, 2, 5, 10])
        step = steps[np.argmax(steps * most > span)]
        values = step * np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1)
        return cls(title, [_tick((value - low) / span, value) for value in values])

    @classmethod
    def logarithmic(cls, title: str, low: float, high: float) -> "Axis":
        """Put ticks at powers of ten, and at 2 and 5 times them if that makes too few."""
        powers = 10 ** np.arange(np.floor(np.log10(low)), np.log10(high))
        values = powers if high > 100 * low else np.outer(powers, [1, 2, 5]).ravel()
        inside = values[(low <= values) & (values <= high)]
        return cls(title, [_tick(np.log(at / low) / np.log(high / low), at) for at in inside])


def curve(values: Floats, low: float, high: float, lower: Floats | None = None) -> str:
    """Draw a line with a point per unit across, or the band down to `lower`. NaN breaks it."""

    def heights(part: Floats) -> list[str]:
        scaled = np.rint((high - part) * (HEIGHT / ((high - low) or 1))).clip(0, HEIGHT).astype(int)
        return [str(scaled[0]), *_STEPS[np.diff(scaled) + HEIGHT].tolist()]

    parts = []
    for start, stop in runs(~np.isnan(values)):
        first, *steps = heights(values[start:stop])
        parts.append(f"M{start}.5 {first}l0 0" + " 1".join(["", *steps]))
        if lower is not None:
            first, *steps = heights(lower[start:stop][::-1])
            parts.append(f"V{first}l0 0" + "-1".join(["", *steps]) + "z")
    return "".join(parts)


def polyline(across: Floats, values: Floats, low: float, high: float) -> str:
    """Draw a line through points at uneven whole-numbered places."""
    heights = np.rint((high - values) * (HEIGHT / (high - low))).clip(0, HEIGHT + 2)
    return "M" + " ".join(map(str, np.column_stack([across, heights]).astype(int).ravel().tolist()))


def runs(mask: Booleans) -> list[list[int]]:
    """Return the start and stop of each stretch of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()


def colour(value: float) -> str:
    """Return the CSS colour of a value between -1 and 1."""
    return "#" + _PALETTE[_levels(np.asarray(value))].tobytes().hex()


def image(values: Floats) -> str:
    """Colour a matrix of values between -1 and 1, and return it as a PNG in a data URL."""
    picture, file = Image.fromarray(_levels(values).astype(np.uint8)), io.BytesIO()
    picture.putpalette(_PALETTE.tobytes())
    picture.save(file, "png")
    return _url("image/png", file)


def sound(samples: Floats, rate: float) -> str:
    """Return samples at a comfortable level as a WAV in a data URL."""
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, round(rate), len(samples), "NONE", ""))
        writer.writeframes(
            (samples * (20_000 / (np.abs(samples).max() or 1))).astype(np.int16).data
        )
    return _url("audio/wav", file)


def _levels(values: Floats) -> np.ndarray:
    return np.rint((values.clip(-1, 1) + 1) * (_LEVELS // 2)).astype(int)


def _tick(place: float, value: float) -> tuple[float, str]:
    return round(100 * float(place), 2), f"{value + 0.0:,.10g}".replace("-", "−")


def _url(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
