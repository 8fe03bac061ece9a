"""Measure the default on noisy mixtures whose channels were all filtered afterwards.

Usage: python benchmarks/filtered_noise.py [RUNS]
"""

import sys
import warnings

import numpy as np
from common import print_table
from noise import mixed, source_makers, standardised
from scipy.signal import butter, iirnotch, sosfiltfilt, tf2sos

import lagsep
from lagsep.metrics import match_components, minimum_distance_index

RATE = 250
FILTERS = {
    "None": np.array([[1.0, 0, 0, 1, 0, 0]]),
    "Notch at 50 Hz": tf2sos(*iirnotch(50, 30, RATE)),
    "Under 100 Hz": butter(8, 100, fs=RATE, output="sos"),
    "1 to 40 Hz": butter(4, [1, 40], "bandpass", fs=RATE, output="sos"),
    "Under 20 Hz": butter(4, 20, fs=RATE, output="sos"),
}
#: Sources and channels.
SHAPES = [(4, 4), (16, 16), (4, 16)]


def run(rng, make, sections, count, channels):
    """Return whether noise was fitted, two indices, and the stated less the true interference."""
    sources = standardised(make(rng, count))
    data, mixing, _ = mixed(rng, sources, channels, 0.25)
    data, sources = (sosfiltfilt(sections, each, axis=0) for each in (data, sources))
    fit = lagsep.separate(data, n_components=count)
    plain = lagsep.separate(data, n_components=count, sensor_noise=False)
    order = match_components(fit.unmixing, mixing).order
    correlations = np.corrcoef(fit.sources(data)[:, order].T, sources.T).diagonal(count)
    true = 10 * np.log10(1 / correlations**2 - 1)
    # The cleanest component is the one that a user would rely on.
    cleanest = fit.diagnostics.interference_db[order].argmin()
    excess = fit.diagnostics.interference_db[order][cleanest] - true[cleanest]
    indices = [minimum_distance_index(each.unmixing, mixing) for each in (plain, fit)]
    return [fit.noise.any(), *indices, excess]


def row(makers, name, count, channels, runs):
    found = np.array(
        [
            run(rng, make, FILTERS[name], count, channels)
            for make in makers.values()
            for rng in np.random.default_rng(0).spawn(runs)
        ]
    )
    plain, default, excess = np.median(found[:, 1:], axis=0)
    fitted = f"{int(found[:, 0].sum())} of {len(found)}"
    optimistic = str(np.sum(found[:, 3] < -6))
    medians = f"{plain:.3f}", f"{default:.3f}", f"{excess:+.1f} dB"
    return [f"{count} in {channels}", name, fitted, *medians, optimistic]


def main():
    runs, makers = int(sys.argv[1]) if sys.argv[1:] else 4, source_makers()
    warnings.simplefilter("ignore", lagsep.LagsepWarning)
    print_table(
        ["Sources", "Filter", "Noise fitted", "Tiles alone", "Default", "Stated", "6 dB too low"],
        (row(makers, name, *shape, runs) for shape in SHAPES for name in FILTERS),
    )


if __name__ == "__main__":
    main()
