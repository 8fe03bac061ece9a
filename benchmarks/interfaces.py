"""What each way in costs beside the plain fit, and shapes that are awkward for the kernels."""

import warnings
from functools import partial

import dask.array as da
import mne
import numpy as np
import pandas as pd
from common import duration, mixture, print_table, race, ratio
from fit import numpy_and_uwedge

import lagsep


def ways_in(data):
    fit = partial(lagsep.separate, lags=100)
    plain, channels = fit(data), data.shape[1]
    gappy = np.where(np.random.default_rng(0).random((len(data), 1)) < 0.01, np.nan, data)
    info = mne.create_info(channels, 250.0, "eeg")
    yield "SOBI estimator", partial(lagsep.SOBI(lags=100).fit, data)
    yield "pandas data frame", partial(fit, pd.DataFrame(data).add_prefix("c"))
    yield "MNE Raw", partial(fit, mne.io.RawArray(data.T.copy(), info, verbose=False))
    yield "Dask array, on threads", partial(fit, da.from_array(data, (50_000, -1), name=False))
    yield "float32", partial(fit, data.astype(np.float32))
    yield "column-major", partial(fit, np.asfortranarray(data))
    yield "500 epochs", partial(fit, data.reshape(500, -1, channels))
    yield "300 segments of many lengths", partial(fit, np.split(data, _cuts(len(data), 300)))
    yield "NaN in 1% of the samples", partial(fit, gappy)
    yield 'lags="auto"', partial(lagsep.separate, data, method="sobi")
    yield 'method="mle"', partial(lagsep.separate, data, method="mle")
    yield 'method="mle", 100 lags', partial(fit, data, method="mle")
    yield "jackknife", partial(lagsep.infer, plain, data)
    yield "asymptotic covariance", partial(lagsep.infer, plain, data, "asymptotic")
    yield "sources", partial(plain.sources, data)
    yield "remove", partial(plain.remove, data, [0, 3])


def _cuts(samples, count):
    return np.sort(np.random.default_rng(1).choice(samples, count - 1, replace=False))


def awkward():
    yield "2 × 10,000,000, 10 lags", mixture(2, 10_000_000), range(1, 11)
    yield "300 × 20,000, 20 lags", mixture(300, 20_000), range(1, 21)
    yield "16 × 100,000, 2,000 lags", mixture(16, 100_000), range(1, 2001)
    yield "32 × 500,000, lags 1, 50, 3,000", mixture(32, 500_000), [1, 50, 3000]
    yield (
        "5,000 epochs of 24 × 40, 12 lags",
        mixture(24, 200_000).reshape(5000, 40, 24),
        range(1, 13),
    )
    yield "2 × 500, 2 lags", mixture(2, 500), [1, 2]


def main():
    data = mixture(48, 200_000)

    def multiples():
        for name, job in ways_in(data):
            plain, seconds = race(partial(lagsep.separate, data, 100), job, budget=0.5)
            yield name, duration(seconds), f"{seconds / plain:.2f}"

    def against_the_peer():
        for name, values, lags in awkward():
            # The peer knows no epochs, so it gets them end to end.
            peer = partial(numpy_and_uwedge, values.reshape(-1, values.shape[-1]), lags)
            ours, theirs = race(partial(lagsep.separate, values, lags), peer, budget=1)
            yield name, duration(ours), ratio(theirs, ours)

    print_table(["48 × 200,000, 100 lags", "Time", "Plain fits"], multiples())
    print_table(["Shape", "lagsep", "Against NumPy + uwedge"], against_the_peer())


if __name__ == "__main__":
    warnings.simplefilter("ignore", lagsep.LagsepWarning)
    main()
