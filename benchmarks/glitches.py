"""What glitches cost a fit, which of them are found in real recordings, and what is mistaken."""

import warnings

import numpy as np
from common import DATA, print_table
from recordings import with_waveforms
from scipy.signal import lfilter

import lagsep
from lagsep.metrics import minimum_distance_index

SIZES = (1, 2, 3, 5, 12, 40, 1e6)
SPOILERS = {
    "Spikes": (False, False),
    "Spikes of random size": (False, True),
    "One offset": (True, False),
    "One burst of noise": (True, True),
}


def autoregressions(rng, samples=5000):
    sources = [
        lfilter([(1 - a * a) ** 0.5], [1, -a], rng.standard_normal(samples + 200))[200:]
        for a in (0.85, 0.55, 0.2, -0.3, -0.7)
    ]
    return np.transpose(sources)


def spoiled(data, size, burst, noisy, rng):
    """Add so many standard deviations to 2% of the second channel's rows."""
    count = len(data) // 50
    rows = rng.choice(len(data), count, replace=False)
    if burst:
        rows = rng.integers(len(data) - count) + np.arange(count)
    data = data.copy()
    data[rows, 1] += size * data[:, 1].std() * (rng.standard_normal(count) if noisy else 1)
    return data, rows


def cost(size, burst, noisy, seed, samples=5000):
    rng = np.random.default_rng(seed)
    left, right = np.linalg.qr(rng.standard_normal((2, 5, 5)))[0]
    mixing = left * np.geomspace(1, 0.5, 5) @ right
    clean = autoregressions(rng, samples) @ mixing.T
    fits = [lagsep.separate(x, 12) for x in (spoiled(clean, size, burst, noisy, rng)[0], clean)]
    with_them, without = (minimum_distance_index(fit.unmixing, mixing) for fit in fits)
    return with_them / without


def pulses(rng, height, width, period):
    shape = np.exp(-(((np.arange(5000) % period - 100) / width) ** 2) / 2)
    return np.c_[height * shape, autoregressions(rng)] + 0.2 * rng.standard_normal((5000, 6))


def sparse(rng):
    spikes = (rng.random((5000, 5)) < 0.01) * rng.standard_normal((5000, 5))
    return spikes + 0.01 * rng.standard_normal((5000, 5))


SOURCES = {
    "Sparse": sparse,
    "Laplace": lambda rng: rng.laplace(size=(5000, 5)),
    "Student's t(3)": lambda rng: rng.standard_t(3, (5000, 5)),
    "Blinks of 50 s.d.": lambda rng: pulses(rng, 50, 8, 1500),
    "Blinks of 4 s.d.": lambda rng: pulses(rng, 4, 8, 400),
    "Beats of 50 s.d., one row wide": lambda rng: pulses(rng, 50, 0.5, 200),
    "Beats of 10 s.d.": lambda rng: pulses(rng, 10, 1, 200),
}


def mistaken(sources, size):
    """Return the share of 100 random mixtures in which any row is left out."""
    mixtures = (
        sources(rng)[:, :size] @ rng.uniform(-1, 1, (size, size))
        for rng in np.random.default_rng(0).spawn(100)
    )
    return f"{np.mean([bool(lagsep.separate(data, 2).glitches) for data in mixtures]):.0%}"


def mistaken_in_real_waveforms(samples):
    """Mix real heartbeats, blinks and rhythms with a third of the weights zero, and add noise."""
    lost = []
    for rng in np.random.default_rng(1).spawn(200):
        waves = with_waveforms("oset_26ch", rng.integers(1000), False)[0][:samples]
        size = rng.integers(2, 6)
        mixing = rng.uniform(0.4, 1, (size, size)) * rng.choice([-1, 0, 1], (size, size))
        data = waves[:, rng.permutation(5)[:size]] @ mixing
        data += rng.uniform(0.1, 0.5) * rng.standard_normal(data.shape)
        lost.append(bool(lagsep.separate(data, 2).glitches))
    return f"{np.mean(lost):.1%}"


def real_row(file):
    data = np.asarray(lagsep.read(file))[:60_000]
    cells = [file.name, len(lagsep.separate(data, 2).glitches)]
    for size, burst in (3, False), (10, False), (30, False), (30, True), (100, True):
        spoilt, rows = spoiled(data, size, burst, False, np.random.default_rng(0))
        cells.append(f"{np.isin(rows, lagsep.separate(spoilt, 2).glitches).mean():.0%}")
    return cells


def worst_costs(how, samples, runs):
    return (f"{max(cost(size, *how, seed, samples) for seed in range(runs)):.1f}" for size in SIZES)


def main():
    for samples, runs in (5000, 10), (100_000, 3):
        title = f"SOBI's index over the clean one at {samples:,} samples, worst of {runs}"
        print_table(
            [title, *(f"{size:g} s.d." for size in SIZES)],
            ([name, *worst_costs(how, samples, runs)] for name, how in SPOILERS.items()),
        )
    print_table(
        ["Runs that lose a row", "2 channels", "3", "5"],
        ([name, *(mistaken(make, size) for size in (2, 3, 5))] for name, make in SOURCES.items()),
    )
    if DATA.is_dir():
        lengths = 500, 1000, 5000
        print_table(
            ["Runs that lose a row", *(f"{length:,} samples" for length in lengths)],
            [["Real waveforms in noise", *map(mistaken_in_real_waveforms, lengths)]],
        )
    files = [file for file in sorted(DATA.glob("*.*")) if file.suffix not in (".fdt", ".wav")]
    print_table(
        ["Found", "Rows as it is", "Spikes of 3 s.d.", "10", "30", "An offset of 30", "100"],
        map(real_row, files),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
