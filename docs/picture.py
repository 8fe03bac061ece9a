"""Make the README's picture from simulated data: python docs/picture.py."""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy.signal import lfilter

import lagsep

RATE, SECONDS, SHOWN = 200, 300, 5
MIXING = np.array(
    [[1.0, 0.7, 0.0, 0.5], [0.8, 0.0, 0.9, 0.6], [0.0, 0.9, 0.7, -0.7], [-0.7, 0.6, 0.8, 0.0]]
)


def simulated_sources(rng):
    """Return a slow wave, a waxing and waning rhythm, a heartbeat and noise, as (samples, 4)."""
    noise = rng.standard_normal((4, RATE * SECONDS))

    def resonance(drive, hertz, radius):
        return lfilter([1], [1, -2 * radius * np.cos(2 * np.pi * hertz / RATE), radius**2], drive)

    onsets = np.cumsum(rng.normal(0.8 * RATE, 6, SECONDS * 2)).astype(int)
    beats = np.isin(np.arange(RATE * SECONDS), onsets) + 0.008 * noise[2]
    rows = [resonance(noise[0], 1, 0.99), resonance(noise[1], 8, 0.99), resonance(beats, 20, 0.8)]
    return np.column_stack([*rows, noise[3]])


def main():
    """Separate the mixture, and draw the channels, the sources and the zeros."""
    data = lagsep.simulate.mix(simulated_sources(np.random.default_rng(0)), MIXING).data
    sep = lagsep.separate(data, sampling_rate=RATE)
    pattern = lagsep.infer(sep, data).select_pattern()

    figure = Figure(figsize=(11, 3.1), layout="constrained")
    mixed, separated, matrix = figure.subplots(1, 3, width_ratios=[5, 5, 3])
    shown, rows = data[: SHOWN * RATE], np.arange(len(MIXING))
    heights = rows - 0.9 * (shown - shown.mean(axis=0)) / np.ptp(shown, axis=0)
    mixed.plot(np.arange(len(shown)) / RATE, heights, color="dimgrey", linewidth=0.7)
    mixed.set(xlabel="time (s)", xlim=(0, SHOWN), ylim=(len(rows) - 0.5, -0.5))
    mixed.set_yticks(rows, sep.channel_names)
    lagsep.plot.sources(sep, data, stop=SHOWN, ax=separated)
    lagsep.plot.mixing(pattern, ax=matrix).get_legend().remove()
    titles = ["Recorded channels", "Recovered sources", "Mixing matrix (• zero)"]
    for ax, title in zip((mixed, separated, matrix), titles, strict=True):
        ax.set_title(title, loc="left", fontsize=11)
        ax.spines[["top", "right"]].set_visible(ax is matrix)

    figure.savefig(file := io.BytesIO(), format="png", dpi=130)
    small = Image.open(file).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE)
    small.save(Path(__file__).with_suffix(".png"), optimize=True)


if __name__ == "__main__":
    main()
