"""Light-tailed sources that hide in a pair of components.

Mixed in equal parts with a spiky source, a light-tailed one gives two components that are both a
little spiky. The loss then suits itself to that, and has a minimum there. Their sum or their
difference gives the source away.
"""

import math
from functools import partial

import numpy as np

from lagsep.arrays import Floats, to_numpy
from lagsep.solvers.time_frequency.likelihood import Likelihood
from lagsep.solvers.time_frequency.terms import Bands, sum_powers


def uncovered(likelihood: Likelihood, rows: Floats) -> Floats | None:
    """Return rows with the sum and difference of each pair that hides a source, if any does."""
    samples = likelihood.coefficients("samples")
    bands = Bands(samples, rows)
    _, (cubes, squares) = samples.means(partial(sum_powers, bands.single, True))
    deviations = np.sqrt(bands.powers[0])
    scales = np.outer(deviations, deviations)
    correlations = to_numpy(bands.images[0, ...]) @ rows.T / scales
    cubes = cubes / scales / deviations[:, None] ** 2
    squares = squares / scales**2
    own = squares.diagonal()

    # The excess kurtoses of each pair's sum and difference, by the binomial theorem.
    even = own[:, None] + own + 6 * squares
    odd = 4 * (cubes + cubes.T)
    np.fill_diagonal(correlations, 0.0)
    of_sums = (even + odd) / (2 + 2 * correlations) ** 2 - 3
    of_differences = (even - odd) / (2 - 2 * correlations) ** 2 - 3
    lightest = np.minimum(of_sums, of_differences)
    hides = lightest < np.minimum.outer(own, own) - 3

    turned = rows / deviations[:, None]
    free = np.ones(len(rows), bool)
    for pair in sorted(np.argwhere(np.triu(hides, 1)), key=lambda pair: lightest[*pair]):
        if not likelihood.shows_light_tails(lightest[*pair]):
            break
        if free[pair].all():
            turned[pair] = np.array([[1, 1], [1, -1]]) @ turned[pair] / math.sqrt(2)
            free[pair] = False
    return None if free.all() else turned
