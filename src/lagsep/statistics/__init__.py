"""Lagged moments: exact, mergeable, and made in one pass."""

from lagsep.statistics.lags import Lags, describe_lags, resolve_lags
from lagsep.statistics.mergeable import lagged_moments
from lagsep.statistics.moments import Moments
from lagsep.statistics.survey import Scan, scan

__all__ = ["Lags", "Moments", "Scan", "describe_lags", "lagged_moments", "resolve_lags", "scan"]
