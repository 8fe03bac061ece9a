"""Time tables and data frames against the libraries underneath: python benchmarks/tables.py."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from python_calamine import CalamineWorkbook

import lagsep
from lagsep.io import read, write


def best_times(*functions, seconds=1.0):
    """Time functions in turn, so that a slow moment of the machine hits all alike."""
    best, rounds, deadline = [np.inf] * len(functions), 0, time.perf_counter() + seconds
    while rounds < 3 or time.perf_counter() < deadline:
        for at, function in enumerate(functions):
            start = time.perf_counter()
            function()
            best[at] = min(best[at], time.perf_counter() - start)
        rounds += 1
    return best


def signals(n_samples, n_channels):
    noise = np.random.default_rng(0).normal(size=(n_samples + 1, n_channels))
    values = noise[1:] + np.linspace(-0.9, 0.9, n_channels) * noise[:-1]
    return pd.DataFrame(values, columns=[f"E{at}" for at in range(n_channels)])


def files(folder):
    """Yield what is timed, our call, the library's name and its call."""
    long = signals(200_000, 32)
    timed = long.round(4).assign(time=np.arange(len(long)) / 250)
    dated = long.round(4).assign(when=pd.date_range("2024", periods=len(long), freq="4ms"))
    gaps = long.round(4).mask(np.random.default_rng(1).random(long.shape) < 0.01)
    european = {"separator": ";", "decimal_comma": True}
    path = folder / "table.csv"
    for title, table, dialect, options in [
        ("17 digits", long, {}, {}),
        ("4 decimals, times", timed, {}, {}),
        ("4 decimals, dates", dated, {}, {"try_parse_dates": True}),
        ("4 decimals, 1% empty", gaps, {}, {}),
        ("decimal commas", timed, european, {}),
    ]:
        frame = pl.DataFrame({name: column.to_numpy() for name, column in table.items()})
        frame.fill_nan(None).write_csv(path, **dialect)
        yield (
            f"Read CSV, 32 × 200,000, {title}",
            lambda: np.asarray(read(path)),
            "polars",
            lambda given=dialect | options: pl.read_csv(path, **given).to_numpy(),
        )

    aligned = folder / "table.dat"
    for n_samples, n_channels in [(100_000, 16), (2500, 9)]:
        np.savetxt(aligned, long.iloc[:n_samples, :n_channels], "%10.4f")
        title = f"Read aligned text, {n_channels} × {n_samples:,}"
        yield title, lambda: np.asarray(read(aligned)), "NumPy", lambda: np.loadtxt(aligned)

    book = folder / "table.xlsx"
    write(book, long.iloc[:10_000, :16])

    def calamine():
        sheet = CalamineWorkbook.from_path(book).get_sheet_by_index(0, load_merged_cells=False)
        return np.array(sheet.to_python()[1:])

    yield "Read XLSX, 16 × 10,000", lambda: np.asarray(read(book)), "calamine", calamine

    values = np.ascontiguousarray(long)
    yield (
        "Write CSV, 32 × 200,000",
        lambda: write(path, values),
        "polars",
        lambda: pl.DataFrame(values).write_csv(path),
    )
    recording, copy = read(path), folder / "copy.csv"
    yield (
        "Rewrite CSV, 32 × 200,000",
        lambda: write(copy, recording, original=path),
        "polars",
        lambda: pl.read_csv(path).write_csv(copy),
    )


def frames():
    for n_samples, n_channels in [(10_000, 3), (200_000, 48)]:
        table = signals(n_samples, n_channels)
        values = np.ascontiguousarray(table)
        index = pd.date_range("2024", periods=n_samples, freq="4ms")
        for title, data in [
            ("pandas", table),
            ("pandas, time index", table.set_axis(index)),
            ("polars", pl.DataFrame(values, list(table.columns))),
        ]:
            yield (
                f"Fit {title}, {n_channels} × {n_samples:,}",
                lambda data=data: lagsep.separate(data, lags=10),
                "the array",
                lambda values=values: lagsep.separate(values, lags=10),
            )


def main():
    print("| Work | lagsep (ms) | Against | Its time (ms) | Ratio |\n|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for cases in (files(Path(folder)), frames()):
            for title, ours, peer, theirs in cases:
                mine, other = best_times(ours, theirs)
                cells = (
                    title,
                    f"{1e3 * mine:.4g}",
                    peer,
                    f"{1e3 * other:.4g}",
                    f"{mine / other:.2f}",
                )
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
