"""Time tables and data frames against the libraries underneath: python benchmarks/tables.py."""

import tempfile
import warnings
from itertools import chain, starmap
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from common import duration, print_table, race, ratio
from python_calamine import CalamineWorkbook

import lagsep
from lagsep.io import read, write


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

    stored = folder / "table.parquet"
    write(stored, long)
    yield (
        "Read Parquet, 32 × 200,000",
        lambda: np.asarray(read(stored)),
        "polars",
        lambda: pl.read_parquet(stored).to_numpy(),
    )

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


def row(title, ours, peer, theirs):
    mine, other = race(ours, theirs, budget=0.6)
    return title, duration(mine), peer, duration(other), ratio(mine, other)


def main():
    warnings.simplefilter("ignore", lagsep.LagsepWarning)
    with tempfile.TemporaryDirectory() as folder:
        rows = starmap(row, chain(files(Path(folder)), frames()))
        print_table(["Work", "lagsep", "Against", "Its time", "Ratio"], rows)


if __name__ == "__main__":
    main()
