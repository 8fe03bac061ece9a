"""The default `separate` call, with its checks, beside FastICA and Picard at their defaults.

Usage: python benchmarks/default.py [--full]

With --full it adds 128 × 600,000, and Gaussian sources, on which the peers do not converge. Those
rows take them many minutes.
"""

import sys
import warnings
from functools import partial

import numpy as np
from common import DATA, duration, mixture, print_table, race, ratio
from picard import picard
from recordings import EEG, eeg
from scipy.signal import lfilter
from sklearn.decomposition import FastICA

import lagsep


def spiky(channels, samples):
    """Mix white Laplace sources: the peers' best case, and one where SOBI gives no start."""
    rng = np.random.default_rng(0)
    return rng.laplace(size=(samples, channels)) @ rng.uniform(-1, 1, (channels, channels))


def swelling(channels, samples):
    """Mix AR(1) sources that swell and fade independently, which every method can separate."""
    rng = np.random.default_rng(0)
    sources = rng.standard_normal((channels, samples))
    for source, coefficient in zip(sources, rng.uniform(-0.9, 0.9, channels), strict=True):
        envelope = np.exp(lfilter([0.05], [1, -0.995], rng.standard_normal(samples)))
        source[:] = lfilter([1], [1, -coefficient], envelope * source)
    return sources.T @ rng.uniform(-1, 1, (channels, channels))


def cases(full):
    if DATA.is_dir():
        for name in EEG:
            yield f"{name}, {eeg(name).shape[1]} × {len(eeg(name)):,}", eeg(name)
    sizes = [(32, 60_000), (64, 150_000)]
    kinds = {"Swelling AR(1)": swelling, "White Laplace": spiky}
    if full:
        sizes.append((128, 600_000))
        kinds["Gaussian AR(4)"] = mixture
    for kind, make in kinds.items():
        for channels, samples in sizes:
            if kind != "Gaussian AR(4)" or channels == 32:
                yield f"{kind}, {channels} × {samples:,}", make(channels, samples)


def row(name, data):
    ours, fast_ica, picard_ica = race(
        partial(lagsep.separate, data),
        partial(FastICA(random_state=0).fit, data),
        partial(picard, data.T, random_state=0),
    )
    return name, duration(ours), ratio(fast_ica, ours), ratio(picard_ica, ours)


def main(full=False):
    header = ["Recording", "lagsep", "Against FastICA", "Against Picard"]
    print_table(header, (row(*case) for case in cases(full)))
    data = mixture(3, 10_000)
    ours, sobi = race(partial(lagsep.separate, data), partial(lagsep.separate, data, method="sobi"))
    print(f"At 3 × 10,000 it takes {duration(ours)}, or {ours / sobi:.1f} fits of SOBI.\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(full="--full" in sys.argv)
