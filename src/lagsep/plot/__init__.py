"""Pictures of a separation. Each function draws on the Axes or Figure given, and returns it.

Matplotlib is imported when the first picture is drawn.
"""

from lagsep.plot.matrices import mixing, reach, scalp, weights
from lagsep.plot.signals import autocorrelations, removal, sources, spectra

__all__ = [
    "autocorrelations", "mixing", "reach", "removal", "scalp", "sources", "spectra", "weights"
]  # fmt: skip
