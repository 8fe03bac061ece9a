"""scikit-learn transformers over `lagsep.separate`."""

from lagsep.estimators.transformers import ACDC, AMUSE, SOBI, TDSEP, TimeFrequency

__all__ = ["ACDC", "AMUSE", "SOBI", "TDSEP", "TimeFrequency"]
