"""The default and what follows it, through every interface, on shapes that nothing was tuned on."""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import dask.array as da
import mne
import numpy as np
import pandas as pd
import polars as pl
from common import duration, print_table, race
from default import swelling
from room_cases import DATA, RATE, shoebox, talkers

import lagsep
from lagsep.mne import fit_ica
from lagsep.report import write_report

SAMPLING_RATE = 250.0
#: Channels, and then epochs and their length.
SHAPES = {
    "8 × 2,500": (8, 1, 2_500),
    "2 × 10,000,000": (2, 1, 10_000_000),
    "5,000 epochs of 24 × 50": (24, 5_000, 50),
    "306 × 300,000": (306, 1, 300_000),
}


def ways_in(data):
    """Yield the default's fit through each interface that can hold the data."""
    info = mne.create_info(data.shape[-1], SAMPLING_RATE, "eeg")
    yield "`TimeFrequency().fit`", partial(lagsep.TimeFrequency().fit, data)
    chunks = (-(-len(data) // 8), *data.shape[1:])
    yield "Dask array", partial(lagsep.separate, da.from_array(data, chunks, name=False))
    if data.ndim == 3:
        inst = mne.EpochsArray(data.mT, info)
    else:
        inst = mne.io.RawArray(data.T, info)
        yield "pandas frame", partial(lagsep.separate, pd.DataFrame(data).add_prefix("c"))
        yield "polars frame", partial(lagsep.separate, pl.DataFrame(data))
    yield "MNE object", partial(lagsep.separate, inst)
    yield "`fit_ica`", partial(fit_ica, inst)


def uses(data, folder):
    """Yield what is done with a fit."""
    fit = lagsep.separate(data, sampling_rate=SAMPLING_RATE)
    inference = lagsep.infer(fit, data)
    yield '`n_components="auto"`', partial(lagsep.separate, data, n_components="auto")
    yield "Fit and summary", lambda: lagsep.separate(data).summary()
    yield "`infer`", partial(lagsep.infer, fit, data)
    yield "Its summary", inference.summary
    yield "`select_pattern`", inference.select_pattern
    yield "`compare`", partial(lagsep.compare, inference, inference)
    yield "`label`", partial(lagsep.label, fit, data)
    yield "`sources`", partial(fit.sources, data)
    yield "`remove`", partial(fit.remove, data, [0])
    report = Path(folder, "report.html")
    yield "The report", partial(write_report, report, fit, data, inference=inference)


def column(channels, epochs, length):
    data = swelling(channels, epochs * length)
    if epochs > 1:
        data = data.reshape(epochs, length, channels)
    (plain,) = race(partial(lagsep.separate, data), budget=1)
    cells = {"`separate`": duration(plain)}
    with tempfile.TemporaryDirectory() as folder:
        for jobs in ways_in(data), uses(data, folder):
            for name, job in jobs:
                (seconds,) = race(job, budget=0.5)
                cells[name] = f"{seconds / plain:.2f}"
                print(name, duration(seconds), file=sys.stderr)
    return cells


def rooms():
    speech = talkers()
    for n_talkers in 2, 4:
        sound = shoebox(speech[:n_talkers], 8, 0.3, np.random.default_rng(0)).sum(axis=0)
        fit = partial(lagsep.separate_convolutive, sound, sampling_rate=RATE)
        room = fit()
        jobs = fit, partial(room.sources, sound), partial(room.images, sound)
        yield n_talkers, *map(duration, race(*jobs, partial(room.remove, sound, [0]), budget=1))


def main(only):
    shapes = {name: shape for name, shape in SHAPES.items() if name.startswith(only)}
    columns = [column(*shape) for shape in shapes.values()]
    names = max(columns, key=len, default=[])
    rows = ([name, *(cells.get(name, "") for cells in columns)] for name in names)
    print_table(["In fits of the array", *shapes], rows)
    if DATA.is_dir() and "rooms".startswith(only):
        print_table(
            ["Talkers at 8 microphones", "Fit", "`sources`", "`images`", "`remove`"], rooms()
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    mne.set_log_level("ERROR")
    main("".join(sys.argv[1:]))
