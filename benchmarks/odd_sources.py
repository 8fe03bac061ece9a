"""Look for the default's failures in random mixtures of unlike sources, beside SOBI and JADE.

Usage: python benchmarks/odd_sources.py [RUNS] [FIRST_SEED]

Each run has 2 to 6 sources of random kinds, and 1,000 to 10,000 samples. No method can separate
some of them, such as two that are white and Gaussian.
"""

import sys
import warnings

import numpy as np
from common import print_table
from scipy.signal import lfilter, resample_poly, sawtooth

import lagsep
from lagsep.metrics import minimum_distance_index


def autoregression(coefficient, innovations):
    return lfilter([1], [1, -coefficient], innovations)


def phases(rng, n):
    """Return those of a wave that has two cycles in all, or five samples in each, or between."""
    frequency = np.exp(rng.uniform(np.log(2 / n), np.log(0.2)))
    return 2 * np.pi * (frequency * np.arange(n) + rng.random())


def swelling(rng, n):
    return np.exp(0.05 * autoregression(0.995, rng.normal(size=n))) * rng.normal(size=n)


def rhythm(rng, n):
    return lfilter([1], [1, -1.96 * np.cos(rng.uniform(0.1, 2)), 0.96], rng.normal(size=n))


BROAD = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.laplace(size=n),
    lambda rng, n: rng.uniform(size=n),
    lambda rng, n: rng.standard_t(4, n),
    lambda rng, n: rng.exponential(size=n),
    lambda rng, n: rng.poisson(3, n),
    lambda rng, n: rng.random(n) < 0.5,
    lambda rng, n: rng.random(n) < 0.21,  # It has a Gaussian's kurtosis.
    lambda rng, n: (rng.random(n) < 0.03) * rng.normal(size=n) + rng.normal(size=n) / 20,
    lambda rng, n: autoregression(rng.uniform(-0.9, 0.95), rng.normal(size=n)),
    lambda rng, n: autoregression(rng.uniform(0, 0.9), rng.laplace(size=n)),
    swelling,
    rhythm,
]
NARROW = [
    lambda rng, n: autoregression(1 - 10 ** rng.uniform(-3, -1.3), rng.normal(size=n)),
    lambda rng, n: np.sin(phases(rng, n)),
    lambda rng, n: np.sin(phases(rng, n) * np.linspace(1, 1.5, n)),
    lambda rng, n: np.sign(np.sin(phases(rng, n))),
    lambda rng, n: sawtooth(phases(rng, n)),
]


def standardised(signals):
    return (signals - signals.mean(axis=0)) / signals.std(axis=0)


def with_noise(data, rng):
    return data + 10 ** rng.uniform(-2, -0.5) * data.std() * rng.normal(size=data.shape)


def with_drift(data, rng):
    """Add a smooth trend of up to 100 standard deviations to some of the channels."""
    samples, size = data.shape
    trends = rng.normal(size=data.shape).cumsum(axis=0).cumsum(axis=0)
    if rng.random() < 0.5:
        trends = np.exp(-np.outer(np.linspace(0, 1, samples), rng.uniform(0.1, 10, size)))
    drifts = np.arange(size) <= rng.integers(size)
    return data + 10 ** rng.uniform(0, 2) * drifts * standardised(trends)


def oversampled(data, rng):
    return with_noise(resample_poly(data[:1500], rng.choice([5, 10, 20]), 1), rng)


CASES = {
    "Clean": (BROAD + NARROW, lambda data, _: data),
    "Sensor noise of 0.01 to 0.3 s.d.": (BROAD + NARROW, with_noise),
    "Drift in some channels": (BROAD, with_drift),
    "Oversampled 5 to 20 times, with that noise": (BROAD, oversampled),
}


def run(kinds, spoil, seed):
    """Return the indices of the default, SOBI and JADE, and if the default is falsely clear."""
    rng = np.random.default_rng(seed)
    samples = rng.choice([1000, 2000, 2000, 5000, 10_000])
    size = rng.integers(2, 7)
    sources = np.column_stack([kind(rng, samples) for kind in rng.choice(kinds, size)])
    mixing = rng.uniform(-1, 1, (size, size))
    data = spoil(standardised(sources.astype(float)) @ mixing.T, rng)
    fits = [
        lagsep.separate(data, method=method, n_components=size)
        for method in ("auto", "sobi", "jade")
    ]
    gains = (fits[0].unmixing @ mixing) ** 2
    is_mixed = gains.max(axis=1) < 0.8 * gains.sum(axis=1)  # Over 25% interference.
    is_clear = np.equal(fits[0].diagnostics.grades, "clear")
    indices = [minimum_distance_index(fit.unmixing, mixing) for fit in fits]
    return *indices, np.any(is_mixed & is_clear)


def row(name, seeds):
    ours, sobi, jade, falsely_clear = np.transpose([run(*CASES[name], seed) for seed in seeds])
    rival = np.minimum(sobi, jade)
    loses = (ours > 2 * rival) & (ours > 0.1)
    wins = (rival > 2 * ours) & (rival > 0.1)
    medians = (f"{np.median(each):.3f}" for each in (ours, sobi, jade))
    return name, *medians, *(f"{np.mean(each):.1%}" for each in (wins, loses, falsely_clear))


def main(runs=1000, first=0):
    seeds = range(int(first), int(first) + int(runs))
    header = ["Data", "Default", "SOBI", "JADE", "Far better", "Far worse", "Falsely clear"]
    print_table(header, (row(name, seeds) for name in CASES))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
