"""Summaries of repeated runs. Each returns a value and its Monte Carlo standard error."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from lagsep.arrays import Floats

Statistic: TypeAlias = Callable[[Floats], tuple[float, float]]

_RESAMPLES = 200


def mean(runs: Floats) -> tuple[float, float]:
    """Average the runs."""
    return runs.mean(), runs.std(ddof=1) / np.sqrt(len(runs))


def percent(runs: Floats) -> tuple[float, float]:
    """Average truth values or shares, in per cent."""
    return mean(100 * runs)


def count(runs: Floats) -> tuple[float, float]:
    """Count the true runs."""
    return runs.sum(), len(runs) * mean(runs)[1]


def median(runs: Floats) -> tuple[float, float]:
    """Take the middle run."""
    return _bootstrap(np.median, runs)


def ratio_of_means(pairs: Floats) -> tuple[float, float]:
    """Divide the means of two quantities that each run measured, (runs, 2)."""
    return _bootstrap(lambda runs: np.divide(*runs.mean(axis=0)), pairs)


def ratio_of_medians(pairs: Floats) -> tuple[float, float]:
    """Divide the medians of two quantities that each run measured, (runs, 2)."""
    return _bootstrap(lambda runs: np.divide(*np.median(runs, axis=0)), pairs)


def _bootstrap(statistic: Callable[[Floats], float], runs: Floats) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    again = [statistic(rng.choice(runs, len(runs))) for _ in range(_RESAMPLES)]
    return statistic(runs), float(np.std(again, ddof=1))
