"""Time the report against one Matplotlib figure per component: python benchmarks/report.py."""

import base64
import io
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import DATA, duration, mixture, print_table, race, ratio
from matplotlib.figure import Figure

import lagsep
from lagsep.report import write_report


def figure_per_component(path, fit, data):
    """Write the plain alternative: time course, spectrum and weights as a PNG each.

    It draws less than the report does: no zoom, channel, scalp map, matrix or layout engine.
    """
    images = []
    for source, weights in zip(fit.sources(data).T, fit.mixing.T, strict=True):
        figure = Figure(figsize=(11, 3))
        course, spectrum, profile = figure.subplots(1, 3, width_ratios=[2, 1, 1])
        course.plot(source, linewidth=0.6)
        spectrum.psd(source, NFFT=512, Fs=fit.sampling_rate)
        profile.plot(weights, "o")
        figure.savefig(file := io.BytesIO(), format="png", dpi=100)
        images.append(base64.b64encode(file.getvalue()).decode())
    path.write_text("".join(f'<img src="data:image/png;base64,{image}">' for image in images))


def cases():
    """Yield a name, the data, their sampling rate, and whether Matplotlib runs too."""
    for name, file in ("Foetal ECG", "foetal_ecg.dat"), ("EEG", "bci2000_64ch.edf"):
        if (DATA / file).exists():
            yield name, lagsep.read(DATA / file), None, True
    yield "Simulated sound", mixture(3, 441_000), 44_100, True
    for channels, samples in (64, 16_000), (64, 1_600_000), (256, 100_000):
        yield "Simulated", mixture(channels, samples), 128, False


def rows(folder):
    ours, theirs = folder / "report.html", folder / "figures.html"
    for name, data, rate, compared in cases():
        fit = lagsep.separate(data, sampling_rate=rate)
        jobs = [partial(write_report, ours, fit, data)]
        jobs += [partial(figure_per_component, theirs, fit, data)] * compared
        fast, slow, *_ = *race(*jobs, budget=1.5), None
        samples, channels = np.shape(data)
        size = f"{ours.stat().st_size / 1e6:.2f} MB"
        label = f"{name}, {channels} × {samples:,}"
        yield label, size, duration(fast), duration(slow), ratio(slow, fast)


def main():
    warnings.simplefilter("ignore", lagsep.LagsepWarning)
    with tempfile.TemporaryDirectory() as folder:
        header = ["Channels × samples", "Size", "Report", "A figure per component", "Ratio"]
        print_table(header, rows(Path(folder)))


if __name__ == "__main__":
    main()
