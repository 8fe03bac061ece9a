"""Pictures and sounds as data URLs."""

import base64
import io
import wave
from collections.abc import Sequence

import numpy as np
from PIL import Image

from lagsep.arrays import Floats

#: The steps of a colour scale. The count is even, so that its middle is one of its colours.
_STEPS = 64
#: The largest sample of a sound, which is 4 dB below full scale.
_PEAK = 20_000


def image(values: Floats, colours: Sequence[str]) -> str:
    """Colour a matrix of values between 0 and 1 on a scale through these colours, as a PNG."""
    anchors = np.array([list(bytes.fromhex(colour.removeprefix("#"))) for colour in colours])
    places = np.linspace(0, len(anchors) - 1, _STEPS + 1)
    palette = [np.interp(places, range(len(anchors)), primary) for primary in anchors.T]
    picture = Image.fromarray(np.rint(values * _STEPS).astype(np.uint8, order="C"))
    picture.putpalette(np.column_stack(palette).astype(np.uint8).tobytes())
    file = io.BytesIO()
    picture.save(file, "png")
    return _url("image/png", file)


def sound(samples: Floats, rate: float) -> str:
    """Return samples at a comfortable level as a WAV."""
    gain = _PEAK / (np.abs(samples).max() or 1)
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, round(rate), len(samples), "NONE", ""))
        writer.writeframes((gain * samples).astype(np.int16).data)
    return _url("audio/wav", file)


def _url(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
