"""Steps that several studies' trials share."""

from time import perf_counter
from typing import Any

import numpy as np
from numpy.random import Generator

from lagsep.arrays import Floats
from lagsep.fitting import separate
from lagsep.inference import Inference, infer
from lagsep.metrics import match_components
from lagsep.separation import Separation
from lagsep.simulate import Mixture

LEVEL = 0.05
SAMPLES = 10_000
#: Illner et al. use lags 1..10 throughout, and test these two estimators.
LAGS = 10
ESTIMATORS = {"SOBIdef": "sobi-def", "SOBIsym": "sobi"}
#: A recording is dealt out to its interleaved halves in so many pieces.
_PIECES = 64


def timed(data: Any, **options: Any) -> tuple[Separation, float]:
    """Return a fit, and the milliseconds that the whole call took."""
    start = perf_counter()
    return separate(data, **options), 1e3 * (perf_counter() - start)


def asymptotic(truth: Mixture, estimator: str) -> Inference:
    """Fit and infer as Illner et al. do."""
    return infer(separate(truth.data, LAGS, ESTIMATORS[estimator]), truth.data, "asymptotic")


def aligned(mixing: Floats, fit: Separation) -> Floats:
    """Put the columns of a mixing matrix into the order and signs of a fit."""
    order, signs = match_components(fit.unmixing, mixing)
    return (mixing * signs)[:, np.argsort(order)]


def column_pvalue(inference: Inference, mixing: Floats, column: int, value: Floats) -> float:
    """Test that the estimate of one column of a true mixing matrix has a given value."""
    order, signs = match_components(inference.separation.unmixing, mixing)
    entries = np.eye(mixing.size).reshape(-1, len(mixing), mixing.size)[order[column]]
    return inference.wald_test(entries, signs[column] * value).pvalue


def interleaved(data: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """Cut data into pieces from a random start, and return the even and the odd ones as epochs."""
    length = len(data) // (_PIECES + 1)
    pieces = data[rng.integers(length) :][: _PIECES * length].reshape(_PIECES, length, -1)
    return pieces[::2], pieces[1::2]
