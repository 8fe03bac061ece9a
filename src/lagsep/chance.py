"""How large chance makes a statistic. Importing SciPy for this would take longer than a fit."""

import math

#: The median size of a standard normal variable.
NORMAL_MEDIAN = 0.6745


def normal_limit(probability: float) -> float:
    """Return the value that a standard normal variable passes with a probability below 0.05.

    It inverts the tail's leading term, density over value, and is right to about 1%.
    """
    twice_log = -2 * math.log(probability)
    square = twice_log - math.log(2 * math.pi * twice_log)
    return math.sqrt(twice_log - math.log(2 * math.pi * (square + 1)))


def chi_squared_limit(freedom: float, deviations: float) -> float:
    """Return the chi-squared value that is as rare as a normal one (Wilson and Hilferty 1931)."""
    variance = 2 / (9 * freedom)
    return freedom * (1 - variance + deviations * math.sqrt(variance)) ** 3


def chi_squared_deviations(value: float, freedom: float) -> float:
    """Return the normal value that is as rare as a chi-squared one. It inverts the above."""
    variance = 2 / (9 * freedom)
    return (math.cbrt(value / freedom) - 1 + variance) / math.sqrt(variance)
