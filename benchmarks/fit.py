"""The whole `separate` call, with all checks and diagnostics, beside its two peers."""

import sys
import tracemalloc
import warnings
from functools import partial

import numpy as np
from common import duration, mixture, print_table, race, ratio, real_eeg, time_in_r
from pyriemann.geometry.ajd import uwedge

import lagsep

#: R needs over a minute past this many multiplications, so it runs there only on request.
_QUICK_IN_R = 1e10


def numpy_and_uwedge(data, lags):
    """One product per lag, then pyRiemann's diagonaliser: the fastest peer found."""
    centred, samples = data - data.mean(axis=0), len(data)
    stack = np.array([centred[: samples - k].T @ centred[k:] / (samples - k) for k in (0, *lags)])
    return uwedge((stack + stack.mT) / 2)[0]


def cases():
    yield "3 × 10,000", mixture(3, 10_000), 10
    yield "17 × 10,000", mixture(17, 10_000), 50
    yield from ((name, data, 100) for name, data in real_eeg().items())
    for channels, samples, lags in [
        (64, 150_000, 100),
        (128, 300_000, 100),
        # Other sizes, as a check.
        (5, 2_000, 20),
        (9, 60_000, 12),
        (23, 500_000, 70),
        (90, 120_000, 150),
    ]:
        yield f"{channels} × {samples:,}", mixture(channels, samples), lags


def row(name, data, lags, full):
    ours, peer = race(
        partial(lagsep.separate, data, lags), partial(numpy_and_uwedge, data, range(1, lags + 1))
    )
    work = data.size * data.shape[1] * lags
    in_r = None
    if work < (10 * _QUICK_IN_R if full else _QUICK_IN_R / 10):
        in_r = time_in_r(f"SOBI(x, {lags}, maxiter = 2000)", data)
    return name, lags, duration(ours), ratio(peer, ours), ratio(in_r, ours)


def extra_memory(data, lags):
    tracemalloc.start()
    lagsep.separate(data, lags)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main(full=False):
    print_table(
        ["Channels × samples", "Lags", "lagsep", "Against NumPy + uwedge", "Against R's SOBI"],
        (row(*case, full) for case in cases()),
    )
    data = mixture(128, 300_000)
    share = extra_memory(data, 100) / data.nbytes
    print(f"Extra memory at 128 × 300,000: {share:.0%} of the input.\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(full="--full" in sys.argv)
