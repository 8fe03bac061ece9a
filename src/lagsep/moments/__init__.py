"""Lagged moments: exact, mergeable, and made in one pass."""

from lagsep.moments.lags import Lags, describe_lags, resolve_lags
from lagsep.moments.mergeable import lagged_moments
from lagsep.moments.statistics import Moments
from lagsep.moments.survey import Scan, scan

__all__ = ["Lags", "Moments", "Scan", "describe_lags", "lagged_moments", "resolve_lags", "scan"]
