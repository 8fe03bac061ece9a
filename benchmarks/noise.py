"""Measure the default on mixtures with sensor noise, beside SOBI and the tiles alone.

Usage: python benchmarks/noise.py [RUNS]
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
from common import DATA, duration, print_table
from scipy.fft import dct
from scipy.signal import lfilter

import lagsep
from lagsep import simulate
from lagsep.metrics import match_components, minimum_distance_index
from lagsep.solvers.sensor_noise.information import Information
from lagsep.solvers.sensor_noise.model import NoisyMixture

SAMPLES = 20_000
FITS = {"SOBI": {"method": "sobi"}, "Tiles alone": {"sensor_noise": False}, "Default": {}}
#: The sources that are steady and Gaussian, for which the bound holds, and the bands that it uses.
BOUNDED = ("Rhythms", "AR(1)", "Random AR(4)")
BANDS = 50
#: More channels, with any condition number, for the sources that need cumulants.
LARGER = {"White, Laplace": [(20, None), (32, None)], "Laplace, one Gaussian": [(20, None)]}


def filtered(rng, denominators):
    noise = rng.standard_normal((len(denominators), SAMPLES + 500))
    return np.array([lfilter([1], *pair)[500:] for pair in zip(denominators, noise, strict=True)]).T


def rhythms(rng, count):
    frequencies = np.linspace(0.15, 1.6, count) * rng.uniform(0.95, 1.05, count)
    return filtered(rng, [[1, -1.94 * np.cos(each), 0.97**2] for each in frequencies])


def swelling(rng, count):
    envelopes = np.exp(0.08 * filtered(rng, [[1, -0.995]] * count))
    return envelopes * rng.standard_normal((SAMPLES, count))


def one_gaussian(rng, count):
    return np.c_[rng.laplace(size=(SAMPLES, count - 1)), rng.standard_normal(SAMPLES)]


def autoregressive(rng, count):
    return filtered(rng, [[1, a] for a in np.linspace(-0.85, 0.7, count)])


def half_coloured(rng, count):
    return np.c_[rng.laplace(size=(SAMPLES, count // 2)), autoregressive(rng, count - count // 2)]


def shifted(series, rng, count):
    chosen = [series[index % len(series)] for index in range(count)]
    return np.array([np.roll(each, rng.integers(len(each)))[:SAMPLES] for each in chosen]).T


def source_makers():
    """Return, by name, functions from a generator and a count to sources (samples, count)."""
    makers = {
        "Rhythms": rhythms,
        "AR(1)": autoregressive,
        "Random AR(4)": lambda rng, count: simulate.mixture(count, SAMPLES, rng=rng).sources,
        "White, swelling": swelling,
        "White, Laplace": lambda rng, count: rng.laplace(size=(SAMPLES, count)),
    }
    if DATA.is_dir():
        files = sorted(DATA.glob("speech/*.flac"))
        makers["Speech"] = partial(shifted, [np.asarray(lagsep.read(file))[:, 0] for file in files])
    return makers


def standardised(sources):
    return (sources - sources.mean(axis=0)) / sources.std(axis=0)


def mixed(rng, sources, channels, level, colour=0.0, condition=None):
    """Return data, their mixing matrix and their noise, which is 0.5 to 1.5 times `level`."""
    mixing = rng.uniform(-1, 1, (channels, sources.shape[1]))
    if condition:
        left, _, right = np.linalg.svd(mixing)
        mixing = left * np.geomspace(1, condition, channels) @ right
    clean = sources @ mixing.T
    noise = filtered(rng, [[1, -a] for a in colour * rng.uniform(0.5, 1.5, channels)])
    deviations = level * clean.std() * rng.uniform(0.5, 1.5, channels)
    return clean + noise / noise.std(axis=0) * deviations, mixing, deviations


def least_variances(sources, mixing, deviations, rows):
    """Return the Cramér-Rao bound on each entry of ``rows[j] @ mixing[:, j]``, in white noise."""
    channels, count = mixing.shape
    powers = np.mean(dct(sources, axis=0, norm="ortho").reshape(BANDS, -1, count) ** 2, axis=1)
    cepstra = 2 * np.log(deviations)[None]
    model = NoisyMixture(mixing, powers, np.eye(channels), cepstra, np.zeros(BANDS))
    information = Information.at(model, np.full(BANDS, SAMPLES / BANDS), powers > 0).reduced
    covariance = np.linalg.pinv(information, rcond=1e-7, hermitian=True)
    of_mixing = covariance[: mixing.size, : mixing.size].reshape(2 * mixing.shape)
    return np.einsum("jai,ijmj,jam->aj", rows, of_mixing, rows)


def square(name, make, count, condition, runs):
    """Return each fit's median index, that of the bound, and the default's median time."""
    indices, bounds, seconds = [], [], []
    for rng in np.random.default_rng(0).spawn(runs):
        sources = standardised(make(rng, count))
        data, mixing, deviations = mixed(rng, sources, count, 0.25, condition=condition)
        for options in FITS.values():
            start = time.perf_counter()
            indices.append(
                minimum_distance_index(lagsep.separate(data, **options).unmixing, mixing)
            )
        seconds.append(time.perf_counter() - start)
        if name in BOUNDED:
            leaks = least_variances(sources, mixing, deviations, [np.linalg.inv(mixing)] * count)
            bounds.append(np.sqrt((leaks.sum() - leaks.trace()) / (count - 1)))
    medians = [f"{index:.3f}" for index in np.median(np.reshape(indices, (runs, -1)), axis=0)]
    bound = f"{np.median(bounds):.3f}" if bounds else ""
    return [*medians, bound, duration(np.median(seconds))]


def weight_error(fit, mixing):
    order, signs = match_components(fit.unmixing, mixing)
    return np.sqrt(np.mean((fit.mixing[:, order] * signs - mixing) ** 2))


def tall(name, make, colour, runs):
    """Return how often the count is right, each fit's median error, the bound and the time."""
    right, errors, bounds, seconds = 0, [], [], []
    for rng in np.random.default_rng(0).spawn(runs):
        count, channels = int(rng.integers(3, 9)), int(rng.integers(12, 31))
        sources = standardised(make(rng, count))
        data, mixing, deviations = mixed(rng, sources, channels, 10**-0.5, colour)
        start = time.perf_counter()
        right += lagsep.separate(data, n_components="auto").n_components == count
        seconds.append(time.perf_counter() - start)
        fits = [lagsep.separate(data, n_components=count, **options) for options in FITS.values()]
        fits.append(lagsep.separate(sources @ mixing.T, n_components=count))
        errors.append([weight_error(fit, mixing) for fit in fits])
        # A column's size is left out, since the truth is for the sources' power in this sample.
        across = [np.eye(channels) - np.outer(each, each) / (each @ each) for each in mixing.T]
        bounds.append(np.sqrt(least_variances(sources, mixing, deviations, across).mean()))
    medians = [f"{error:.4f}" for error in np.median(errors, axis=0)]
    bound = f"{np.median(bounds):.4f}" if name in BOUNDED and not colour else ""
    return [f"{right} of {runs}", *medians, bound, duration(np.median(seconds))]


def main():
    runs, makers = int(sys.argv[1]) if sys.argv[1:] else 20, source_makers()
    warnings.simplefilter("ignore", lagsep.LagsepWarning)
    print(f"As many sources as channels, noise of 0.25 s.d.: median index over {runs} runs\n")
    mixtures = {"Laplace, one Gaussian": one_gaussian, "Half Laplace, half AR(1)": half_coloured}
    rows = (
        [name, k, condition or "any", *square(name, make, k, condition, runs)]
        for name, make in (makers | mixtures).items()
        for k, condition in [(4, None), (8, None), *LARGER.get(name, []), (4, 3)]
    )
    print_table(["Sources", "Channels", "Condition", *FITS, "Bound", "Time"], rows)
    print("3 to 8 sources in 12 to 30 channels at 10 dB: median error of a weight\n")
    colours = {"white": 0.0, "coloured": 0.3}
    rows = (
        [name, noise, *tall(name, make, colour, runs)]
        for name, make in makers.items()
        for noise, colour in colours.items()
    )
    print_table(
        [
            "Sources",
            "Noise",
            "Count right",
            *FITS,
            "Default, no noise",
            "Bound",
            "Time with counting",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
