"""The source models (section 3.1) and zero patterns (section 6) of Illner et al. 2015."""

import numpy as np

from lagsep.arrays import Booleans
from lagsep.simulate.processes import ARMA

#: Models (i) to (iv), in that order.
MODELS: dict[str, tuple[ARMA, ...]] = {
    "ar4": (
        ARMA([0.2, -0.5, 0.5, -0.4]),
        ARMA([0.3, 0.1, -0.7, 0.2]),
        ARMA([-0.2, 0.3, 0.1, 0.1]),
    ),
    "arma": (
        # The paper drops the comma after this first MA coefficient.
        ARMA([-0.4, 0.2, -0.3], [0.1, -0.3, 0.2, 0.2, -0.1]),
        ARMA([0.2, 0.5, -0.1], [0.7, 0.4, -0.3, 0.1, -0.2]),
        ARMA([0.5, -0.1, 0.1], [-0.5, -0.4, -0.2, 0.5, 0.1]),
    ),
    "mixed": (
        ARMA([0.5, 0.1, 0.3]),
        ARMA([0.7]),
        ARMA(ma=[0.4, 0.2, -0.1, -0.4, 0.3, 0.2, 0.6, 0.1, -0.3, -0.1]),
    ),
    "close": (
        ARMA(ma=[-0.25, 0.1, 0.5]),
        ARMA(ma=[-0.3, 0.1, 0.35]),
        ARMA(ma=[-0.2, 0.07, 0.4]),
    ),
}


def _zeros(*rows: str) -> Booleans:
    zeros = np.array([list(row) for row in rows]) == "0"
    zeros.flags.writeable = False
    return zeros


#: True at the zeros, as in the paper's text. The captions of its Figs. 3 and 4 swap h2 and h3.
PATTERNS: dict[str, Booleans] = {
    "h1": _zeros("*0*", "***", "***"),
    "h2": _zeros("*0*", "**0", "***"),
    "h3": _zeros("*00", "***", "***"),
    "h4": _zeros("*00", "0**", "0**"),
}
