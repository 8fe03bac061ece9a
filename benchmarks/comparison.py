"""Set the accuracy and time of lagsep's methods beside FastICA's and Picard's, all at defaults.

Usage: python benchmarks/comparison.py [RUNS]
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
from common import DATA, duration, print_table
from joblib import Parallel, delayed
from picard import picard
from sklearn.decomposition import FastICA

import lagsep
from lagsep import simulate
from lagsep.metrics import minimum_distance_index
from lagsep.reproduce.statistics import median
from lagsep.reproduce.tables import with_error

SAMPLES = 10_000


def ours(method, data):
    return lagsep.separate(data, method=method).unmixing


def fast_ica(data):
    return FastICA(random_state=0).fit(data).components_


def picard_ica(data):
    whitener, rotation, _ = picard(data.T, random_state=0)
    return rotation @ whitener


OURS = "time-frequency", "sobi", "mle", "acdc", "jade", "tdsep-hybrid"
METHODS = {name: partial(ours, name) for name in OURS}
METHODS |= {"FastICA": fast_ica, "Picard": picard_ica}


def driven(processes, draw):
    """Drive processes by innovations that `draw(size)` makes: (samples, k)."""
    return np.array([each.driven_by(draw(each.memory + SAMPLES)) for each in processes]).T


def stretches(series, rng):
    """Cut each series at its own random place, which makes real sources independent."""
    return np.array([each[rng.integers(len(each) - SAMPLES) :][:SAMPLES] for each in series]).T


def swelling(rng):
    """Scale white noise by envelopes whose logarithms are AR(0.995), with a deviation of 0.5."""
    envelopes = [simulate.ARMA([0.995]).sample(SAMPLES, rng=rng) for _ in range(4)]
    return np.exp(0.5 * np.transpose(envelopes)) * rng.standard_normal((SAMPLES, 4))


def source_makers():
    """Return, by name, functions from a generator to sources (samples, k)."""
    ar4, twins, white = simulate.MODELS["ar4"], [simulate.ARMA([0.5])] * 4, [simulate.ARMA()] * 4
    makers = {
        "Model (i), Gaussian": lambda rng: simulate.mixture("ar4", rng=rng).sources,
        "Model (iv), Gaussian": lambda rng: simulate.mixture("close", rng=rng).sources,
        "8 random AR(4), Gaussian": lambda rng: simulate.mixture(8, rng=rng).sources,
        "Model (i), Laplace innovations": lambda rng: driven(ar4, partial(rng.laplace, 0, 1)),
        "4 of one AR(1), Laplace innovations": lambda rng: driven(
            twins, partial(rng.laplace, 0, 1)
        ),
        "4 white, Laplace": lambda rng: driven(white, partial(rng.laplace, 0, 1)),
        "4 white, uniform": lambda rng: driven(white, partial(rng.uniform, -1, 1)),
        "4 white, exponential": lambda rng: driven(white, partial(rng.exponential, 1)),
        "4 white, swelling independently": swelling,
    }
    if DATA.is_dir():
        sounds = [np.asarray(lagsep.read(DATA / f"source{n}.wav"))[:, 0] for n in (5, 7, 9)]
        eeg = np.asarray(lagsep.highpass(lagsep.read(DATA / "eeglab_data.set"), 1.0)).T
        makers |= {
            "3 sounds": partial(stretches, sounds),
            "3 sounds and white noise": lambda rng: np.column_stack(
                [stretches(sounds, rng), rng.standard_normal(SAMPLES)]
            ),
            "4 stretches of one sound": partial(stretches, sounds[:1] * 4),
            "4 EEG channels, out of step": lambda rng: stretches(rng.choice(eeg, 4, False), rng),
        }
    return makers


def run(sources, rng):
    """Mix the sources, and return each method's index and seconds."""
    truth, results = simulate.mix(sources, rng=rng), []
    with warnings.catch_warnings(action="ignore"):
        for method in METHODS.values():
            start = time.perf_counter()
            unmixing = method(truth.data)
            seconds = time.perf_counter() - start
            results.append((minimum_distance_index(unmixing, truth.mixing), seconds))
    return results


def main():
    runs, results = int(sys.argv[1]) if sys.argv[1:] else 100, {}
    for name, make in source_makers().items():
        generators = np.random.default_rng(0).spawn(runs)
        tasks = (delayed(run)(make(rng), rng) for rng in generators)
        results[name] = np.transpose(Parallel(-1)(tasks))

    def cells(indices):
        found = [median(each) for each in indices]
        for value, error in found:
            text = with_error(value, error)
            yield f"**{text}**" if value == min(found)[0] else text

    print(f"Median minimum distance index over {runs} runs of {SAMPLES:,} samples\n")
    print_table(["Sources", *METHODS], ([name, *cells(r[0])] for name, r in results.items()))
    print("Median time\n")
    times = ([name, *map(duration, np.median(r[1], axis=1))] for name, r in results.items())
    print_table(["Sources", *METHODS], times)


if __name__ == "__main__":
    main()
