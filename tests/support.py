"""Inputs with a known truth, made without lagsep."""

import numpy as np
from scipy.signal import lfilter

from lagsep.metrics import minimum_distance_index

COEFFICIENTS = (0.85, 0.55, 0.2, -0.3, -0.7)


def autoregressions(coefficients=COEFFICIENTS, samples=5000, seed=0):
    """AR(1) sources of unit variance, (samples, sources)."""
    noise = np.random.default_rng(seed).standard_normal((len(coefficients), samples + 200))
    rows = [
        lfilter([(1 - a * a) ** 0.5], [1, -a], e) for a, e in zip(coefficients, noise, strict=True)
    ]
    return np.array(rows).T[200:].copy()


def conditioned(size, condition=2.0, seed=0):
    """A random square matrix with the given condition number."""
    left, right = np.linalg.qr(np.random.default_rng(seed).standard_normal((2, size, size)))[0]
    return left * np.geomspace(1, 1 / condition, size) @ right


def mixed(coefficients=COEFFICIENTS, samples=5000, seed=0):
    """Data and their mixing matrix."""
    mixing = conditioned(len(coefficients), seed=seed)
    return autoregressions(coefficients, samples, seed) @ mixing.T, mixing


def in_sensor_noise(channels=4, size=4, seed=0):
    """Data, sources and mixing matrix of rhythms in noise that unmixing amplifies many times."""
    rng = np.random.default_rng(seed)
    poles = [[1, -1.94 * np.cos(angle), 0.97**2] for angle in np.linspace(0.2, 1.6, size)]
    sources = np.transpose([lfilter([1], each, rng.standard_normal(10_000)) for each in poles])
    sources /= sources.std(axis=0)
    mixing = conditioned(channels)[:, :size]
    mixing[:, 1] = mixing[:, 0] + 0.07 * mixing[:, 1]  # Two sources have nearly one pattern.
    return sources @ mixing.T + 0.15 * rng.standard_normal((10_000, channels)), sources, mixing


def error(separation, mixing):
    return minimum_distance_index(separation.unmixing, mixing)


def covariance_of_directions(inference):
    """The covariance of vec(mixing), given that no column changes its size."""
    fit, covariance = inference.separation, inference.covariance()
    sizes = np.zeros((fit.n_components, *fit.mixing.T.shape))
    for component, row in enumerate(fit.unmixing):
        sizes[component, component] = row
    sizes = sizes.reshape(fit.n_components, -1)
    crossed = sizes @ covariance
    return covariance - crossed.T @ np.linalg.solve(crossed @ sizes.T, crossed)


def has_note(separation, *words):
    return any(all(word in note for word in words) for note in separation.notes)
