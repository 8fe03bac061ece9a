"""Statistics of a recording: exact, made in one pass, and kept by block of time."""

from lagsep.statistics.lags import Lags, describe_lags, resolve_lags
from lagsep.statistics.mergeable import lagged_moments
from lagsep.statistics.moments import Moments
from lagsep.statistics.passes import Survey, survey
from lagsep.statistics.sums import LaggedSums, Statistics, TimeBlock

__all__ = [
    "LaggedSums",
    "Lags",
    "Moments",
    "Statistics",
    "Survey",
    "TimeBlock",
    "describe_lags",
    "lagged_moments",
    "resolve_lags",
    "survey",
]
