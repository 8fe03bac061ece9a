"""Mixtures with noise in each sensor."""

import numpy as np
from scipy.signal import lfilter
from support import autoregressions, conditioned


def rhythms(rng, samples, count):
    frequencies = np.linspace(0.2, 1.6, count)
    noise = rng.standard_normal((count, samples + 500))
    rows = [
        lfilter([1], [1, -1.94 * np.cos(frequency), 0.97**2], each)[500:]
        for frequency, each in zip(frequencies, noise, strict=True)
    ]
    return np.transpose(rows)


def swelling(rng, samples, count):
    envelopes = autoregressions([0.995] * count, samples, rng.integers(1000))
    return rng.standard_normal((samples, count)) * np.exp(0.8 * envelopes)


def laplace(rng, samples, count):
    return rng.laplace(size=(samples, count))


def noisy(kind=rhythms, count=4, channels=4, level=0.25, samples=20_000, seed=0, colour=0.0):
    """Return data, their mixing matrix, and the standard deviations of their noise."""
    rng = np.random.default_rng(seed)
    sources = kind(rng, samples, count)
    mixing = conditioned(count, 4, seed)
    if channels > count:
        mixing = rng.uniform(-1, 1, (channels, count))
    clean = (sources - sources.mean(axis=0)) / sources.std(axis=0) @ mixing.T
    noise = lfilter([1], [1, -colour], rng.standard_normal(clean.shape), axis=0)
    deviations = level * clean.std(axis=0)
    return clean + noise / noise.std(axis=0) * deviations, mixing, deviations
