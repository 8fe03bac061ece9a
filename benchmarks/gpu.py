"""A high-density recording on a GPU, copying included, beside the same machine's CPUs."""

import os
import time
import warnings
from functools import partial

import numpy as np
from common import duration, mixture, print_table, race, ratio

import lagsep


def main(channels=306, samples=1_000_000, lags=100):
    import cupy
    import torch

    data = mixture(channels, samples)
    on_cpu = lagsep.separate(data, lags)
    (cpu,) = race(partial(lagsep.separate, data, lags), budget=8)
    print(f"{torch.cuda.get_device_name()} against {os.cpu_count()} CPU cores\n")

    def row(name, fit):
        difference = np.abs(fit().unmixing @ on_cpu.mixing - np.eye(channels)).max()
        (seconds,) = race(fit, budget=4)
        return name, duration(seconds), ratio(cpu, seconds), f"{difference:.0e}"

    def rows():
        yield "NumPy", duration(cpu), "", ""
        yield row('device="cuda"', partial(lagsep.separate, data, lags, device="cuda"))
        yield row(
            "PyTorch, already there", partial(lagsep.separate, torch.asarray(data).cuda(), lags)
        )
        yield row("CuPy, already there", partial(lagsep.separate, cupy.asarray(data), lags))

    print_table(["Fit", "Time", "Speed-up", "Largest difference"], rows())
    seconds = []
    for device in ("cpu", "cuda"):
        start = time.perf_counter()
        lagsep.infer(on_cpu, data, device=device)
        seconds.append(time.perf_counter() - start)
    print(f"Jackknife: {duration(seconds[0])} on the CPUs, {duration(seconds[1])} on the GPU.\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", lagsep.LagsepWarning)
    main()
