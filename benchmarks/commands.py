"""Time the command line in fresh processes: start-up, whole commands, and very large files."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import DATA, duration, mixture, print_table, race, ratio

import lagsep

LAGSEP = [sys.executable, "-m", "lagsep"]
#: About how many bytes a value takes in each format.
WIDTHS = {"npy": 8, "wav": 4, "edf": 2, "csv": 11}
CHANNELS, RATE = 32, 1000

# A process's peak memory starts from its parent's, so a bare Python starts the command.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def call(*arguments):
    return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout


def start_up():
    numpy, bare, shown = race(
        partial(call, sys.executable, "-c", "import numpy"),
        partial(call, *LAGSEP, "--help"),
        partial(call, *LAGSEP, "infer", "--help"),
        budget=1.0,
    )
    rows = [("`import numpy`", numpy), ("`lagsep --help`", bare), ("`lagsep infer --help`", shown)]
    print_table(
        ["Start-up", "Time", "Against NumPy"],
        [(name, duration(seconds), ratio(seconds, numpy)) for name, seconds in rows],
    )


def whole_commands(folder):
    np.save(small := folder / "small.npy", mixture(3, 10_000))
    paths = [small, DATA / "foetal_ecg.dat", DATA / "bci2000_64ch.edf"]

    def row(path):
        jobs = [
            ["separate", path],
            ["separate", path, "-o", folder / "out"],
            ["infer", path, "-o", folder / "out"],
            ["clean", path, "--remove", "0", "-o", folder / f"cleaned{path.suffix}"],
        ]
        times = race(*(partial(call, *LAGSEP, *job) for job in jobs), budget=1.0)
        return path.name, "{:,} × {}".format(*lagsep.read(path).shape), *map(duration, times)

    header = ["File", "Samples × channels", "`separate`", "`separate -o`", "`infer -o`", "`clean`"]
    print_table(header, (row(path) for path in paths if path.exists()))


def write_large(path, gigabytes):
    """Write one stretch of a mixture over and over."""
    stretch = (mixture(CHANNELS, 100_003) / 30).astype(np.float32)
    n_samples = int(gigabytes * 1e9 / CHANNELS / WIDTHS[path.suffix[1:]])
    recording = lagsep.Recording.from_reader(
        lambda start, stop: stretch.take(np.arange(start, stop), axis=0, mode="wrap"),
        (n_samples, CHANNELS),
        sampling_rate=RATE,
    )
    if path.suffix == ".csv":
        recording = recording.map(lambda rows: rows.astype(float).round(7))
    lagsep.write(path, recording)


def large_file(folder, suffix, gigabytes):
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        path, cells = Path(scratch, f"large.{suffix}"), []
        write_large(path, gigabytes)
        for command in (["separate"], ["infer"], ["clean", "--remove", "0"]):
            with tempfile.TemporaryDirectory(dir=folder) as output:
                target = Path(output, path.name) if command[0] == "clean" else output
                os.sync()  # Or this command would wait for the disk to take the last one's files.
                start = time.perf_counter()
                peak = int(call(sys.executable, "-c", PEAK, *LAGSEP, *command, path, "-o", target))
                seconds = time.perf_counter() - start
            megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
            cells.append(f"{duration(seconds)}, {megabytes:.0f} MB")
        return suffix.upper(), f"{path.stat().st_size / 1e9:.1f} GB", *cells


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", nargs="*", choices=WIDTHS, help="time large files instead")
    parser.add_argument("--gigabytes", nargs="+", type=float, default=[0.2, 2], help="their sizes")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        if options.large is None:
            start_up()
            whole_commands(Path(folder))
            return
        sizes = [(suffix, size) for suffix in options.large or WIDTHS for size in options.gigabytes]
        header = ["32 channels", "Size", "`separate -o`", "`infer -o`", "`clean`"]
        print_table(header, (large_file(folder, *size) for size in sizes))


if __name__ == "__main__":
    main(sys.argv[1:])
