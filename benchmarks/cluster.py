"""One Dask worker beside two, each a separate process with one thread."""

import warnings
from functools import partial

import dask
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
        return race(partial(lagsep.separate, lazy, 100), partial(lagsep.infer, fit, lazy), budget=2)


def rows(data):
    # In this order, because starting a worker leaves the variable set in this process.
    for label, trim in [(", without Dask's trimming", None), ("", 65536)]:
        with dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": trim}):
            one, two = seconds_with(1, data), seconds_with(2, data)
        for name, slow, fast in zip(["separate", "infer"], one, two, strict=True):
            yield name + label, duration(slow), duration(fast), ratio(slow, fast)


def main():
    print_table(
        ["64 × 3,200,000, 100 lags", "One worker", "Two workers", "Speed-up"],
        rows(mixture(64, 200_000)),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", lagsep.LagsepWarning)
    main()
