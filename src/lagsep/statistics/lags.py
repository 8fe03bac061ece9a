"""Lags as users give them: a count, a sequence, or durations."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from lagsep.errors import LagsepError, listing
from lagsep.limits import MAX_LAG, MAX_LAGS

Lags: TypeAlias = int | str | timedelta | Iterable[int | str | timedelta]

#: The sets that "auto" chooses from, the default first. A reach beyond 320 would double the cost.
CANDIDATES = (
    tuple(range(1, 13)),
    (1, 2, 3, 4),
    tuple(range(1, 33)),
    tuple(range(1, 101)),
    (1, 2, 3, 4, 6, 8, 11, 16, 22, 30, 40, 60, 80, 120, 160, 240, 320),
    tuple(range(10, 321, 10)),
)
ALL_CANDIDATES = tuple(sorted(set().union(*CANDIDATES)))

_DURATION = re.compile(r"(\d+\.?\d*(?:e-?\d+)?|\.\d+)\s*(s|ms|us|µs)")
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6}


def is_auto(lags: Lags) -> bool:
    """Say whether the lags are to be chosen from the data."""
    return isinstance(lags, str) and lags == "auto"


def resolve_lags(lags: Lags, sampling_rate: float | None) -> tuple[int, ...]:
    """Turn lags into numbers of samples.

    One value K means 1..K, and a sequence is taken as it is. A value is a whole number or a
    duration such as "40ms". Text may list values and ranges, as in "1-10,20,0.5s", and a
    range may have a step: "10-320/10". "auto" gives every lag that it may choose.
    """
    if is_auto(lags):
        return ALL_CANDIDATES
    if isinstance(lags, str) and not _is_one_value(lags):
        ranges = [_range(part, sampling_rate) for part in lags.split(",") if part.strip()]
        _check_count(sum(map(len, ranges)))
        resolved = [lag for span in ranges for lag in span]
    elif isinstance(lags, str) or not isinstance(lags, Iterable) or getattr(lags, "ndim", 1) == 0:
        count = _samples(lags, sampling_rate)
        _check_count(count)
        return tuple(range(1, count + 1))
    else:
        values = lags if isinstance(lags, Sequence | np.ndarray) else list(lags)
        _check_count(len(values))
        resolved = [_samples(lag, sampling_rate) for lag in values]
    if len(set(resolved)) < len(resolved):
        repeated = [lag for lag, times in Counter(resolved).items() if times > 1]
        raise LagsepError(f"Lag {listing(repeated)} is given more than once.")
    return tuple(resolved)


def describe_lags(lags: Sequence[int]) -> str:
    """Write lags in the short form that `resolve_lags` reads back, such as "1-10,20-90/10"."""
    parts = []
    first = 0
    while first < len(lags):
        last = first
        step = lags[min(first + 1, len(lags) - 1)] - lags[first]
        while step > 0 and last + 1 < len(lags) and lags[last + 1] - lags[last] == step:
            last += 1
        if last - first < (1 if step == 1 else 4):
            last = first
        span = f"-{lags[last]}" if step == 1 else f"-{lags[last]}/{step}"
        parts.append(f"{lags[first]}{span if last > first else ''}")
        first = last + 1
    text = ",".join(parts)
    return f"{text}," if len(lags) == 1 and lags[0] > 1 else text


def _is_one_value(text: str) -> bool:
    return "," not in text and len(_ends(text)) == 1


def _ends(text: str) -> list[str]:
    return re.split(r"(?<=[\ds])\s*(?:-|\.\.|:)\s*", text.strip(), maxsplit=1)


def _range(text: str, sampling_rate: float | None) -> range:
    span, _, step = text.partition("/")
    ends = [_samples(end, sampling_rate) for end in _ends(span)]
    if ends[-1] < ends[0]:
        raise LagsepError(f"The range of lags {text.strip()} runs backwards.")
    return range(ends[0], ends[-1] + 1, _samples(step or 1, sampling_rate))


def _samples(lag: Any, sampling_rate: float | None) -> int:
    value = lag[()] if isinstance(lag, np.ndarray) else lag
    if (seconds := _seconds(value)) is not None:
        if not sampling_rate:
            raise LagsepError(f"Lag {lag} is a duration, but the sampling rate is not known.")
        value = round(min(seconds * sampling_rate, MAX_LAG + 1))
        if value < 1:
            raise LagsepError(f"Lag {lag} is shorter than one sample at {sampling_rate:g} Hz.")
    elif isinstance(value, str) and re.fullmatch(r"\s*[-+]?\d{1,18}\s*", value):
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Real) or value != value or value % 1:
        raise LagsepError(
            f"Lag {lag} is neither a whole number of samples nor a duration such as '40ms'."
        )
    samples: Any = math.floor(value)
    if samples < 1:
        raise LagsepError(f"Lag {lag} is not positive. Lags start at 1; lag 0 is always used.")
    if samples > MAX_LAG:
        raise LagsepError(f"Lag {lag} is past the limit of {MAX_LAG:,} samples. Use a shorter one.")
    return samples


def _seconds(value: Any) -> float | None:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    match = isinstance(value, str) and _DURATION.fullmatch(value.strip())
    return float(match[1]) * _SECONDS[match[2]] if match else None


def _check_count(count: int) -> None:
    if count == 0:
        raise LagsepError("No lags were given. At least one is needed.")
    if count > MAX_LAGS:
        raise LagsepError(
            f"{count:,} lags are past the limit of {MAX_LAGS:,}. Space them more widely."
        )
