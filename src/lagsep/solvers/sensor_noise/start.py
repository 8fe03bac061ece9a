"""Where a fit starts, and a lower bound on the number of sources."""

from dataclasses import replace

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.solvers import fast
from lagsep.solvers.result import ROUGHLY
from lagsep.solvers.sensor_noise.model import ROUNDING, NoisyMixture, least_squares_powers
from lagsep.statistics.cells import Cells

#: The noise starts at this share of its upper bound.
_OF_THE_BOUND = 0.7
#: Every direction of the sources' subspace starts with at least this share of signal.
_LEAST_SIGNAL = 0.1
#: Principal factors are iterated so often.
_FACTOR_ROUNDS = 10
#: So few rounds may leave the strongest direction of noise so many times the weakest.
_UNEVEN = 1.5


def noise_shares(cells: Cells, sensors: Floats, variances: Floats) -> Floats:
    """Return the shares of the signals' principal directions that noise would hold, least first."""
    patterns = np.linalg.solve(np.linalg.cholesky(cells.covariance), sensors)
    return np.linalg.eigvalsh(patterns * variances @ patterns.T).astype(np.float64)


def fewest_sources(cells: Cells, sensors: Floats) -> int:
    """Count the directions with more variance than the noise can have (Guttman 1954)."""
    shares = noise_shares(cells, sensors, _noise_bounds(cells.covariance, sensors))
    # The edge of Marchenko and Pastur's law, with as much again to spare.
    chance = (1 + 2 * np.sqrt(len(sensors) / cells.counts.sum())) ** 2
    return int(np.count_nonzero(shares * chance < 1))


def stands_out(cells: Cells, sensors: Floats, size: int) -> bool:
    """Say cheaply whether `size` directions stand clear of a rest that may be sensor noise.

    Measured against the noise, the rest is then about equally strong in all directions, and the
    last but one of the sources is well above it. In real EEG they tail off.
    """
    shares = _subspace(cells, sensors, size)[1]
    chance = (1 + np.sqrt(len(shares) / cells.counts.sum())) ** 4
    even = shares[-1] < _UNEVEN * chance * shares[size]
    return bool(even and shares[size] > _UNEVEN * shares[max(size - 2, 0)])


def blind_start(cells: Cells, sensors: Floats, size: int) -> NoisyMixture:
    """Guess the noise, take it away, and diagonalise the cells in the subspace that is left."""
    noise, shares, filters = _subspace(cells, sensors, size)
    deviations = np.sqrt(np.maximum(1 - shares[:size], _LEAST_SIGNAL))
    rows = filters[:size] / deviations[:, None]
    signal = rows @ (cells.covariances - sensors * noise @ sensors.T) @ rows.T
    weights = np.sqrt(cells.shares / np.einsum("bii->b", rows @ cells.covariances @ rows.T))
    stack = (signal - np.eye(size)) * weights[:, None, None]
    rotation = fast.solve(stack, None, ROUGHLY).matrix if size > 1 else np.eye(1)
    mixing = cells.covariance @ filters[:size].T * deviations @ rotation.T
    return _start_at(cells, sensors, mixing, noise)


def moved_start(cells: Cells, model: NoisyMixture) -> NoisyMixture:
    """Move a fit's weakest source to where the fit leaves most power unexplained.

    If the mixing matrix is almost singular, the blind start spends a column on a direction that
    holds only noise. Its powers are then zero, so nothing pulls it away from there.
    """
    roots = np.linalg.cholesky(model.covariances)
    whiteners = np.linalg.inv(roots)
    ratios, directions = np.linalg.eigh(whiteners @ cells.covariances @ whiteners.mT)
    worst = np.argmax((ratios[:, -1] - 1) * np.sqrt(cells.counts))
    mixing = model.mixing.copy()
    mixing[:, model.weakest] = roots[worst] @ directions[worst, :, -1]
    return restart(cells, model, mixing)


def shrunk_start(cells: Cells, sensors: Floats, mixing: Floats) -> NoisyMixture:
    """Give all sensors half the most noise that they can share, and take it out of a square fit."""
    patterns = np.linalg.solve(mixing, sensors)
    shares, directions = np.linalg.eigh(patterns @ patterns.T)
    level = 1 / (2 * shares[-1])
    root = directions * np.sqrt(1 - level * shares) @ directions.T
    return _start_at(cells, sensors, mixing @ root, np.full(sensors.shape[1], level))


def restart(cells: Cells, model: NoisyMixture, mixing: Floats) -> NoisyMixture:
    """Return a model with the same noise, another mixing matrix, and powers to suit these cells."""
    start = _start_at(cells, model.sensors, mixing, model.noise_variances())
    return replace(model, mixing=start.mixing, powers=start.powers, frequencies=cells.frequencies)


def _start_at(cells: Cells, sensors: Floats, mixing: Floats, noise: Floats) -> NoisyMixture:
    """Return the model with this mixing matrix and these white variances, and powers to suit."""
    powers = least_squares_powers(mixing, cells.covariances - sensors * noise @ sensors.T)
    cepstra = np.log(noise)[None]
    model = NoisyMixture(mixing, np.maximum(powers, 0.0), sensors, cepstra, cells.frequencies)
    return model.standardised(cells)


def _subspace(cells: Cells, sensors: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    """Guess the sensors' variances by principal factors.

    Also return the noise's share of each direction, least first, and the rows that measure them.
    """
    whitener = np.linalg.inv(np.linalg.cholesky(cells.covariance))
    patterns = whitener @ sensors
    noise = _OF_THE_BOUND * tightest_bounds(cells, sensors)
    bounds = _noise_bounds(cells.covariance, sensors)
    shares, directions = np.linalg.eigh(patterns * noise @ patterns.T)
    for _ in range(_FACTOR_ROUNDS if size < len(sensors) else 0):
        # Outside the subspace there is only noise. Scale each sensor's to match what is there.
        outside = (directions[:, size:].T @ patterns) ** 2 / shares[size:, None]
        ratios = (outside / shares[size:, None]).sum(axis=0) / np.maximum(outside.sum(axis=0), TINY)
        noise = np.minimum(noise * ratios, bounds)
        shares, directions = np.linalg.eigh(patterns * noise @ patterns.T)
    return noise, shares, directions.T @ whitener


def _noise_bounds(covariances: Floats, sensors: Floats) -> Floats:
    """Return the variance of each sensor that the others do not predict, which bounds its noise."""
    covariances = covariances + ROUNDING * np.eye(len(sensors))
    return 1 / np.sum(np.linalg.solve(covariances, sensors) * sensors, axis=-2)


def tightest_bounds(cells: Cells, sensors: Floats) -> Floats:
    """Return bounds on white noise from the quietest cells."""
    unbiased = cells.counts / (cells.counts - len(sensors) + 1)
    bounds = np.sort(_noise_bounds(cells.covariances, sensors) * unbiased[:, None], axis=0)
    return np.minimum(bounds[len(bounds) // 10], _noise_bounds(cells.covariance, sensors))
