"""Time reading each binary format against its library alone, and measure memory on large files.

python benchmarks/files.py [--gigabytes 2] [--only speed|memory] [--formats .edf .wav]
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from common import duration, print_table, race, ratio

from lagsep import io
from lagsep.recording import Recording

#: Samples and channels. FLAC holds 8 channels at most, and gets as many values in those.
SIZES = [(20_000, 16), (400_000, 32)]
#: The bytes of one value in the formats that are streamed.
STREAMED = {".npy": 8, ".wav": 4, ".edf": 2, ".bdf": 3}


def noise(n_samples, n_channels):
    """Make a recording of any length that takes no memory."""
    pool = np.random.default_rng(0).uniform(-0.9, 0.9, (10_007, n_channels)).astype(np.float32)
    return Recording.from_reader(
        lambda start, stop: pool.take(np.arange(start, stop) % len(pool), axis=0),
        (n_samples, n_channels),
        sampling_rate=500.0,
        units=["V"] * n_channels,
    )


def libraries():
    """Give, for each format, the plainest call that gets all its samples as floats."""
    import edfio
    import mne
    import soundfile
    from scipy.io import loadmat

    def with_mne(path):
        return mne.io.read_raw(path, verbose="error").get_data()

    return {
        ".npy": ("NumPy", np.load),
        ".npz": ("NumPy", lambda path: np.load(path)["data"]),
        ".mat": ("SciPy", loadmat),
        ".wav": ("soundfile", soundfile.read),
        ".flac": ("soundfile", soundfile.read),
        ".edf": ("edfio", lambda path: [one.data for one in edfio.read_edf(path).signals]),
        ".bdf": ("edfio", lambda path: [one.data for one in edfio.read_bdf(path).signals]),
        ".fif": ("MNE", with_mne),
        ".set": ("MNE", with_mne),
        ".vhdr": ("MNE", with_mne),
    }


def in_blocks(path):
    """Open a file and read every block, as a fit does."""
    for _, rows in io.read(path).blocks():
        # A block may be a memory map, which is not read until each of its pages is touched.
        rows.ravel("K")[::512].sum()


def whole(path):
    """Open a file and gather it in one float64 array."""
    io.read(path).load()


def speed(folder, formats):
    for suffix, (name, library) in libraries().items():
        for n_samples, n_channels in SIZES if not formats or suffix in formats else ():
            if suffix == ".flac":
                n_samples, n_channels = n_samples * n_channels // 8, 8
            path = folder / f"timed{suffix}"
            io.write(path, noise(n_samples, n_channels))
            jobs = (partial(job, path) for job in (library, in_blocks, whole))
            alone, *ours = race(*jobs, budget=0.3)
            shape, peer = f"{n_samples:,} × {n_channels}", f"{name}, {duration(alone)}"
            yield suffix, shape, peer, *(ratio(seconds, alone) for seconds in ours)


def stream(path, n_samples):
    """Write, read and rewrite a file. Return the three times and the peak memory in MB."""
    copy, times = path.with_stem("copy"), [time.perf_counter()]
    io.write(path, noise(n_samples, 32))
    times.append(time.perf_counter())
    in_blocks(path)
    times.append(time.perf_counter())
    io.write(copy, io.read(path).map(lambda rows: rows / 2), original=path)
    times.append(time.perf_counter())
    path.unlink()
    copy.unlink()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return np.diff(times), peak / (1e6 if sys.platform == "darwin" else 1e3)


def memory(folder, formats, gigabytes):
    for suffix, width in STREAMED.items():
        for size in (gigabytes / 10, gigabytes) if not formats or suffix in formats else ():
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                job = fresh.submit(stream, folder / f"large{suffix}", int(size * 1e9 / 32 / width))
                times, peak = job.result()
            yield suffix, f"{size:g} GB", *map(duration, times), f"{peak:.0f} MB"


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2.0, help="size of the large files")
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument("--formats", nargs="+", help="suffixes, by default all")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        # Memory comes first: a child's peak starts from what its parent holds.
        if options.only != "speed":
            header = ["Format, 32 channels", "Size", "Write", "Read", "Rewrite", "Peak memory"]
            print_table(header, memory(Path(folder), options.formats, options.gigabytes))
        if options.only != "memory":
            header = ["Format", "Samples × channels", "Library alone", "In blocks", "As one array"]
            print_table(header, speed(Path(folder), options.formats))


if __name__ == "__main__":
    main(sys.argv[1:])
