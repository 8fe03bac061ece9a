"""The numbers that the page's scripts draw from, ready for JSON. scripts/data.js unpacks them."""

import base64
import hashlib
from typing import Any

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.cleaning.shared_noise import component_covariance
from lagsep.display import joined, printable
from lagsep.plot.axes import seams, wide_band
from lagsep.plot.weighting import Weights
from lagsep.recording import Recording
from lagsep.report.digest import Digest
from lagsep.report.stretches import Stretch
from lagsep.separation import Separation

_BANDS = 200
_MOST_SEAMS = 2000
#: Samples are whole steps up to this, and the one value left over marks a gap.
_LARGEST = np.iinfo(np.int16).max
_GAP = np.iinfo(np.int16).min


def payload(
    weights: Weights, data: Recording, numbers: list[int], digest: Digest
) -> dict[str, Any]:
    """Gather them for these components, which are the digest's sources."""
    frequencies, decibels = digest.welch.densities(_BANDS)
    sizes = (weights.deviations * weights.scales).ravel().tolist()
    return {
        # Ticks are remembered under this, so that another fit never inherits them.
        "fit": hashlib.sha256(weights.fit.unmixing.tobytes()).hexdigest(),
        "rate": data.sampling_rate,
        "length": data.n_samples,
        "seams": seams(data, 0, data.n_samples, _MOST_SEAMS).tolist(),
        "channels": [
            {"name": printable(name), "unit": printable(unit), "size": size}
            for name, unit, size in zip(weights.names, weights.units, sizes, strict=True)
        ],
        "components": _components(weights, numbers, digest),
        "covariance": _covariance(weights.fit, numbers),
        "groups": _groups(weights),
        "colourLimit": weights.columns().colour_limit,
        "eventLength": digest.event_length,
        "signals": digest.n_signals,
        "stretches": [_stretch(stretch) for stretch in digest.stretches],
        "thinned": digest.thinned and _stretch(digest.thinned),
        "lows": _rounded(digest.envelope.low),
        "highs": _rounded(digest.envelope.high),
        "frequencies": frequencies.tolist(),
        "logarithmic": wide_band(data.sampling_rate),
        "spectra": _rounded(decibels),
    }


def _components(weights: Weights, numbers: list[int], digest: Digest) -> list[dict[str, Any]]:
    """Describe each component. Its weights and their margins are in standard deviations."""
    relative = weights.relative
    margins = weights.margins()
    verdicts = weights.verdicts()
    used = weights.fit.used
    components = []
    for number, events in zip(numbers, digest.events, strict=True):
        component = {
            "number": number,
            "events": [{"sample": event.sample, "size": round(event.size, 1)} for event in events],
            "weights": _floats(relative[:, number]),
        }
        if margins is not None:
            component["margins"] = _floats(margins[:, number] / weights.deviations[:, 0])
            component["verdicts"] = _initials(verdicts[:, number].tolist())
        if weights.pattern and weights.pattern.criterion != "verdicts":
            component["zeros"] = np.flatnonzero(weights.pattern.zeros[used, number]).tolist()
        components.append(component)
    return components


def _covariance(fit: Separation, numbers: list[int]) -> list[list[float]] | None:
    """Return that of these components if they share sensor noise, which removal allows for."""
    if not fit.noise.any():
        return None
    covariance = component_covariance(fit.unmixing, fit.noise)
    return [covariance[number, numbers].tolist() for number in numbers]


def _groups(weights: Weights) -> list[dict[str, Any]]:
    if not (weights.inference and weights.inference.groups):
        return []
    columns = weights.columns(weights.inference.groups)
    return [
        {
            "name": joined(members),
            "members": members,
            "weights": _floats(columns.relative[:, column]),
            "verdicts": _initials(columns.verdicts[:, column].tolist()),
        }
        for column, members in enumerate(columns.members)
    ]


def _stretch(stretch: Stretch) -> dict[str, Any]:
    return {
        "start": stretch.start,
        "step": stretch.step,
        "first": stretch.first,
        "samples": _rounded(stretch.values),
    }


def _initials(verdicts: list[str]) -> str:
    return "".join(verdict[0] for verdict in verdicts)


def _floats(values: Floats) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _rounded(values: Floats) -> dict[str, Any]:
    """Round each row of (rows, samples) to 16 bits, with a step of its own."""
    steps = np.fmax.reduce(np.abs(values), axis=1, initial=TINY) / _LARGEST
    counts = np.rint(values / steps[:, None])
    counts[np.isnan(counts)] = _GAP
    packed = base64.b64encode(counts.astype("<i2").tobytes()).decode()
    return {"steps": steps.tolist(), "counts": packed}
