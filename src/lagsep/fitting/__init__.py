"""`separate`: read, whiten, choose lags, solve, diagnose, and warn once."""

from lagsep.fitting.lag_choice import lags_to_offer
from lagsep.fitting.pipeline import separate

__all__ = ["lags_to_offer", "separate"]
