"""One Dask worker beside two, each a separate process with one thread."""

import warnings
from functools import partial

import dask.array as da
from common import duration, mixture, print_table, race, ratio
from distributed import Client, LocalCluster, wait

import lagsep


def seconds_with(workers, data):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=workers, **settings) as cluster, Client(cluster) as client:
        # The same block over and over, with the rows already on the workers.
        block = client.scatter(data, broadcast=True)
        lazy = da.concatenate([da.from_delayed(block, data.shape, data.dtype)] * 16)
        lazy = lazy.map_blocks(lambda rows: rows.copy()).persist()
        wait(lazy)
        fit = lagsep.separate(lazy, 100)
        return race(partial(lagsep.separate, lazy, 100), partial(lagsep.infer, fit, lazy), budget=4)


def main():
    data = mixture(64, 200_000)
    one, two = seconds_with(1, data), seconds_with(2, data)
    print_table(
        ["64 × 3,200,000, 100 lags", "One worker", "Two workers", "Speed-up"],
        [
            (name, duration(slow), duration(fast), ratio(slow, fast))
            for name, slow, fast in zip(["separate", "infer"], one, two, strict=True)
        ],
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", lagsep.LagsepWarning)
    main()
