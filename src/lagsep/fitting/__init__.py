"""`separate`: screen the data, choose the lags, fit, diagnose, and warn once."""

from lagsep.fitting.pipeline import separate

__all__ = ["separate"]
