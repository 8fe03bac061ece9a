"""Every criterion, plot and writer, each beside the least that its job could cost."""

import io
import tempfile
import warnings
from functools import partial
from pathlib import Path

import edfio
import numpy as np
import soundfile
from common import duration, print_table, race, ratio
from matplotlib.figure import Figure
from scipy.io import savemat

import lagsep
from lagsep import plot, simulate
from lagsep.inference import CRITERIA

RATE = 250


def half_zeros(channels, samples):
    zeros = np.random.default_rng(0).random((channels, channels)) < 0.5
    np.fill_diagonal(zeros, False)
    data = simulate.mixture(channels, samples, simulate.mixing_matrix(zeros, rng=0), rng=0).data
    return data, lagsep.infer(lagsep.separate(data, 12, sampling_rate=RATE), data)


def criteria(inferences):
    for criterion in CRITERIA:
        jobs = [partial(inference.select_pattern, criterion) for inference in inferences]
        yield criterion, *map(duration, race(*jobs, budget=0.2))


def plots(data, inference):
    fit, pattern = inference.separation, inference.select_pattern()

    def saved(draw):
        draw(figure := Figure(layout="constrained"))
        figure.savefig(io.BytesIO(), format="png")

    pictures = {
        "sources": lambda figure: plot.sources(fit, data, ax=figure.subplots()),
        "spectra": lambda figure: plot.spectra(fit, data, ax=figure.subplots()),
        "autocorrelations": lambda figure: plot.autocorrelations(fit, data, ax=figure.subplots()),
        "removal": lambda figure: plot.removal(fit, data, [0], ax=figure.subplots()),
        "mixing": lambda figure: plot.mixing(pattern, ax=figure.subplots()),
        "weights": lambda figure: plot.weights(inference, 0, ax=figure.subplots()),
        "reach": lambda figure: plot.reach(pattern, ax=figure.subplots()),
    }
    bare = partial(saved, lambda figure: figure.subplots().plot([0, 1]))
    for name, draw in pictures.items():
        ours, least = race(partial(saved, draw), bare, budget=0.4)
        yield name, duration(ours), ratio(ours, least)


def writers(data, folder):
    data = data[:, :8] / np.abs(data).max()

    def with_edfio(path):
        edfio.Edf([edfio.EdfSignal(channel, RATE) for channel in data.T]).write(path)

    libraries = {
        ".npy": lambda path: np.save(path, data),
        ".npz": lambda path: np.savez(path, data),
        ".mat": lambda path: savemat(path, {"data": data}),
        ".wav": lambda path: soundfile.write(path, data, RATE, "FLOAT"),
        ".flac": lambda path: soundfile.write(path, data, RATE, "PCM_24"),
        ".edf": with_edfio,
    }
    for suffix, write in libraries.items():
        ours, theirs = race(
            partial(lagsep.write, folder / f"ours{suffix}", data, sampling_rate=RATE),
            partial(write, folder / f"theirs{suffix}"),
            budget=0.3,
        )
        yield suffix, duration(ours), ratio(ours, theirs)


def main():
    (_, small), (data, middle), (_, large) = (half_zeros(p, 200_000) for p in (4, 14, 40))
    print_table(["Criterion", "4 channels", "14", "40"], criteria([small, middle, large]))
    print_table(["Plot, 14 × 200,000", "Time", "Over a plot of one line"], plots(data, middle))
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["Writing 8 × 200,000", "Time", "Over the library"], writers(data, Path(folder))
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", lagsep.LagsepWarning)
    main()
