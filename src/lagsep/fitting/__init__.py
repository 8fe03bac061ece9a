"""`separate`: read, whiten, choose lags, solve, diagnose, and warn once."""

from lagsep.fitting.pipeline import separate

__all__ = ["separate"]
