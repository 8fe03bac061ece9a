"""Sources that hide in a pair of components.

A mixture of two sources has fainter tails than they do, or tails of another kind: a light-tailed
and a spiky source give two components that are both a little spiky. The loss suits itself to that,
and may have a minimum there. The pair's cumulants show whether a turn would bring out more.
"""

import math
from functools import partial

import numpy as np

from lagsep.arrays import Array, Floats, to_numpy
from lagsep.solvers.time_frequency.likelihood import Likelihood
from lagsep.solvers.time_frequency.terms import Bands

#: Any angle is within 12 degrees of one of these, or of a quarter turn, which only swaps the pair.
_TURNS = np.radians([22.5, 45, 67.5])
#: A turn must promise this many times the information that the pair has, plus its square: two
#: cumulants estimate it only to first order, and overrate the dependent components of a heart.
_PROMISE = 2
#: It must also gain this much over all samples. Chance gives a Gaussian 3 from its skewness and 4
#: from its kurtosis, and one pair in 70 this much more at its best turn.
_BEYOND_CHANCE = 40
#: A source with two values has no end of information. Rounding leaves it about 1 over this.
_SHARPEST = 0.01


def uncovered(likelihood: Likelihood, rows: Floats) -> Floats | None:
    """Return the rows with a turn of each pair that hides a source, if any does."""
    samples = likelihood.coefficients("samples")
    rows = rows / np.sqrt(Bands(samples, rows).powers.T)
    bands = Bands(samples, rows)
    correlations = to_numpy(bands.images[0, ...]) @ rows.T
    np.fill_diagonal(correlations, 0.0)
    _, (by_squares, by_cubes, of_squares) = samples.means(partial(_sum_products, bands.single))
    third = by_squares.diagonal()
    fourth = by_cubes.diagonal()

    # The moments of cos(turn) y_i + sin(turn) y_j, by the binomial theorem: (turns, k, k).
    angles = np.concatenate([_TURNS, _TURNS + math.pi / 2])[:, None, None]
    cos = np.cos(angles)
    sin = np.sin(angles)
    variances = 1 + 2 * cos * sin * correlations
    cubes = cos**3 * third[:, None] + sin**3 * third
    cubes += 3 * cos * sin * (cos * by_squares + sin * by_squares.T)
    fourths = cos**4 * fourth[:, None] + sin**4 * fourth + 6 * (cos * sin) ** 2 * of_squares
    fourths += 4 * cos * sin * (cos**2 * by_cubes + sin**2 * by_cubes.T)
    first, second = np.split(_information(cubes / variances**1.5, fourths / variances**2 - 3), 2)
    turned = first + second

    own = _information(third, fourth - 3)
    known = np.maximum(own[:, None] + own, likelihood.contrasts)
    promised = turned.max(axis=0)
    gains = likelihood.samples * (promised - known)
    hides = np.triu((promised > (_PROMISE + known) * known) & (gains > _BEYOND_CHANCE), 1)

    free = np.ones(len(rows), bool)
    for pair in sorted(np.argwhere(hides), key=lambda pair: -gains[*pair]):
        if free[pair].all():
            angle = _TURNS[turned[:, *pair].argmax()]
            turn = [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
            rows[pair] = turn @ rows[pair]
            free[pair] = False
    return None if free.all() else rows


def _information(skewness: Floats, excess: Floats) -> Floats:
    """Estimate the Fisher information beyond a Gaussian's, given the excess kurtosis too.

    Skewness gives what a quadratic score gains. Spiky tails count as those of Student's t with the
    same kurtosis, so that a few outliers promise little.
    """
    of_skewness = skewness**2 / np.maximum(excess + 2 - skewness**2, _SHARPEST)
    spiky = np.maximum(excess, 0.0)
    of_spiky_tails = 3 * spiky**2 / ((3 + spiky) * (6 + 7 * spiky))
    light = np.minimum(excess, 0.0)
    of_light_tails = light**2 / np.maximum(6 + 3 * light, _SHARPEST)
    return of_skewness + of_spiky_tails + of_light_tails


def _sum_products(rows: Array, _: slice, chunk: Array) -> tuple[list[Array], list[Array]]:
    """Sum the products of y^2 with y, of y^3 with y, and of y^2 with y^2."""
    sources = rows @ chunk
    squares = sources * sources
    return [], [squares @ sources.mT, (squares * sources) @ sources.mT, squares @ squares.mT]
