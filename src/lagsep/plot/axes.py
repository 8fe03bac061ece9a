"""How time and frequency are laid along an axis, in the plots and in the report."""

from lagsep.arrays import Integers
from lagsep.recording import Recording

_SECONDS = {"days": 86_400, "h": 3600, "min": 60}
#: A unit of time is used once an axis spans so many of it.
_FEWEST_UNITS = 5
#: Above this rate, in hertz, a linear axis would crowd the rhythms of EEG into its first tenth.
_WIDE_RATE = 300


def time_unit(rate: float | None, n_samples: int) -> tuple[float, str]:
    """Choose the unit for so many samples: how many samples are one unit, and its name."""
    if not rate:
        return 1.0, "samples"
    for name, seconds in _SECONDS.items():
        if n_samples / rate >= _FEWEST_UNITS * seconds:
            return seconds * rate, name
    return rate, "s"


def seams(recording: Recording, start: int, stop: int, most: int) -> Integers:
    """Return the samples in a range at which a new segment starts, or none if over `most`."""
    starts = recording.segments[1:, 0]
    inside = starts[(starts > start) & (starts < stop)]
    return inside if len(inside) <= most else inside[:0]


def wide_band(rate: float | None) -> bool:
    """Tell whether frequencies span so much that they need a logarithmic axis."""
    return rate is not None and rate > _WIDE_RATE
