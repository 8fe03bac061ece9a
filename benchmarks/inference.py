"""What error bars and zero patterns cost, in fits and in dense inversions.

python benchmarks/inference.py [default] [asymptotic] [jackknife] [patterns]
"""

import sys
import tracemalloc
import warnings
from functools import partial

import numpy as np
from common import duration, mixture, print_table, race, real_eeg

import lagsep
from lagsep import simulate


def peak_memory(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:,.0f} MB"


def fit_with_errors(data, lags):
    return lagsep.infer(lagsep.separate(data, lags), data, "asymptotic").standard_errors


def default():
    def row(name, data):
        fit = partial(lagsep.separate, data)
        once, with_trust, errors = race(
            fit, lambda: fit().diagnostics, partial(lagsep.infer, fit(), data), budget=2
        )
        return name, duration(once), f"{with_trust / once - 1:.2f}", f"{errors / once:.1f}"

    def rows():
        for name, data in real_eeg().items():
            yield row(name, data)
        for channels, samples in [(3, 10_000), (32, 60_000), (64, 150_000)]:
            yield row(f"{channels} × {samples:,}", mixture(channels, samples))

    print("The default fit, and what its figure of trust and `infer` add\n")
    print_table(["Data", "Fit", "Trust, in fits", "`infer`, in fits"], rows())


def asymptotic():
    def row(channels):
        data = mixture(channels, 10_000)
        both = partial(fit_with_errors, data, 10)
        fit, total = race(partial(lagsep.separate, data, 10), both, budget=1)
        return channels, duration(fit), duration(total), f"{total / fit:.1f}", peak_memory(both)

    print("Asymptotic standard errors, at 10,000 samples and 10 lags\n")
    print_table(["Channels", "Fit", "Fit and errors", "In fits", "Memory"], map(row, [3, 32, 256]))


def jackknife():
    def row(name, data):
        fit = partial(lagsep.separate, data, 100)
        once, refits = race(fit, partial(lagsep.infer, fit(), data), budget=1)
        return name, duration(once), duration(refits), f"{refits / once:.1f}"

    def rows():
        for name, data in real_eeg().items():
            yield row(name, data)
        for channels, samples in [(64, 150_000), (128, 300_000)]:
            yield row(f"{channels} × {samples:,}", mixture(channels, samples))

    print("The jackknife, with 100 lags\n")
    print_table(["Data", "Fit", "Jackknife", "In fits"], rows())


def half_zeros(channels, samples):
    rng = np.random.default_rng(0)
    zeros = (rng.random((channels, channels)) < 0.5) & ~np.eye(channels, dtype=bool)
    return simulate.mixture(channels, samples, simulate.mixing_matrix(zeros, rng=rng), rng=rng).data


def patterns():
    matrix = np.random.default_rng(0).standard_normal((4096, 4096))
    (inversion,) = race(partial(np.linalg.inv, matrix), budget=1)

    def row(name, inference, **options):
        select = partial(inference.select_pattern, "ebic", **options)
        (seconds,), pattern = race(select, budget=0.5), select()
        counts = pattern.undecided.sum(), f"{pattern.zeros.sum():,}"
        costs = duration(seconds), f"{seconds / inversion:.2g}", peak_memory(select)
        return name, *counts, pattern.search, *costs

    def rows():
        if (data := real_eeg().get("bci2000_64ch")) is not None:
            inference = lagsep.infer(lagsep.separate(data, 100), data)
            yield row("bci2000_64ch", inference)
            yield row("The same, `undecided=False`", inference, undecided=False)
        for channels, samples in [(6, 10_000), (20, 50_000), (64, 150_000), (256, 150_000)]:
            data = half_zeros(channels, samples)
            inference = lagsep.infer(lagsep.separate(data, 10), data, "asymptotic")
            yield row(f"{channels} × {samples:,}, half zeros", inference)

    print(f"By extended BIC. Inverting 4,096 × 4,096 takes {duration(inversion)}\n")
    header = ["Data", "Undecided", "Zeros", "Search", "Time", "In inversions", "Memory"]
    print_table(header, rows())


def main(names=()):
    tables = {table.__name__: table for table in (default, asymptotic, jackknife, patterns)}
    with warnings.catch_warnings(action="ignore", category=lagsep.LagsepWarning):
        for name in names or tables:
            tables[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
