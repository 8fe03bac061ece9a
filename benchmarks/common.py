"""What the benchmarks share: inputs, a fair stopwatch, R, and Markdown tables."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import lagsep

#: The folder of real recordings. Rows that need them are skipped without it.
DATA = Path(os.environ.get("LAGSEP_DATA", Path(__file__).parents[2] / "shared" / "data"))
RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")


def mixture(channels, samples, seed=0):
    """Mix random stable AR(4) sources by a random matrix: (samples, channels)."""
    from scipy.signal import lfilter

    rng = np.random.default_rng(seed)
    sources = np.empty((channels, samples))
    for source in sources:
        polynomial = np.ones(1)
        for reflection in rng.uniform(-0.8, 0.8, 4):
            polynomial = np.r_[polynomial, 0] + reflection * np.r_[0, polynomial[::-1]]
        source[:] = lfilter([1], polynomial, rng.standard_normal(samples + 500))[500:]
    sources /= sources.std(axis=1, keepdims=True)
    return sources.T @ rng.uniform(-1, 1, (channels, channels)).T


def real_eeg():
    """Return the real EEG recordings that are at hand, as arrays by name."""
    files = {"eeglab_data": "eeglab_data.set", "bci2000_64ch": "bci2000_64ch.edf"}
    return {
        name: np.asarray(lagsep.read(DATA / file))
        for name, file in files.items()
        if (DATA / file).exists()
    }


def race(*jobs, budget=2.0):
    """Time jobs in turn, round after round, and return the best seconds of each.

    Taking turns exposes all of them to the same noise. Each runs for about `budget` seconds in
    all, and at least once.
    """
    best = [np.inf] * len(jobs)
    spent = [0.0] * len(jobs)
    for turn in range(1, 5):
        for index, job in enumerate(jobs):
            while spent[index] < budget * turn / 4:
                start = time.perf_counter()
                job()
                seconds = time.perf_counter() - start
                best[index], spent[index] = min(best[index], seconds), spent[index] + seconds
    return best


def time_in_r(call, data, budget=2.0, timeout=None):
    """Return the best seconds of an R call on the matrix `x`, or None without R and JADE."""
    if not RSCRIPT:
        return None
    script = f"""
        library(JADE)
        x <- matrix(readBin(commandArgs(TRUE), "double", {data.size}), {len(data)}, byrow = TRUE)
        times <- c()
        while (sum(times) < {budget}) {{
            start <- Sys.time()
            {call}
            times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
        }}
        cat(min(times))
    """
    with tempfile.TemporaryDirectory() as folder:
        data.astype(np.float64).tofile(values := Path(folder, "x.bin"))
        (program := Path(folder, "time.R")).write_text(script)
        done = subprocess.run(
            [RSCRIPT, program, values], capture_output=True, text=True, timeout=timeout
        )
    return float(done.stdout) if done.returncode == 0 else None


def duration(seconds):
    if seconds is None:
        return "not run"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def ratio(slow, fast):
    return "not run" if slow is None else f"{slow / fast:,.{1 if slow < 100 * fast else 0}f}×"


def print_table(header, rows):
    """Print a Markdown table, each row as soon as it is measured."""
    for row in (header, ["---"] * len(header)):
        print("| " + " | ".join(row) + " |")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
