"""Data frames and series of pandas and polars."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lagsep.arrays import Array, Floats
from lagsep.errors import LagsepError
from lagsep.recording import stamps
from lagsep.recording.base import Recording
from lagsep.recording.clock import Clock, as_clock
from lagsep.recording.columns import Sorted, label, sort_columns

_SAMPLE_ROWS = 100


def to_recording(data: Any) -> Recording:
    """Wrap the columns that hold signals, without copying them."""
    return _sort(_library(data)).recording


def map_rows(
    data: Any, recording: Recording, function: Callable[[Array], Array], names: list[str] | None
) -> Any:
    """Return sources as an array, and new channels in a frame that keeps everything else."""
    rows = recording.map(function, names).load()
    if names is not None:
        return rows
    table = _library(data)
    columns = list(range(rows.shape[1]))
    if len(columns) < len(table.names):
        columns = _sort(table).columns
    return table.replace(columns, rows)


class _Pandas:
    def __init__(self, data: Any) -> None:
        self.data, self.frame = data, data.to_frame() if data.ndim == 1 else data
        labels = self.frame.columns.tolist()
        unnamed = labels == list(range(len(labels)))
        self.names = ["" if unnamed else _name(name) for name in labels]
        self.kinds = [kind.kind for kind in self.frame.dtypes.array]
        for column, kind in enumerate(self.kinds):
            if kind == "O" and self.frame.dtypes.iloc[column] == "category":
                self.kinds[column] = "b"

    def read(self, start: int, stop: int, columns: list[int]) -> Floats:
        rows = self.frame if stop - start == len(self.frame) else self.frame.iloc[start:stop]
        if len(columns) < len(self.names):
            run = columns[-1] - columns[0] == len(columns) - 1
            rows = rows.iloc[:, slice(columns[0], columns[-1] + 1) if run else columns]
        if "O" in self.kinds and any(self.kinds[column] == "O" for column in columns):
            rows = rows.astype(object).where(rows.notna(), np.nan)
        return rows.to_numpy(np.float64, na_value=np.nan)

    def column(self, column: int) -> Any:
        return self.frame.iloc[:, column]

    def indexes(self) -> list[tuple[str, Any, str]]:
        index = self.frame.index
        if type(index).__name__ == "RangeIndex":
            return []
        levels = (index.get_level_values(level) for level in range(index.nlevels))
        return [(_name(level.name or ""), level, level.dtype.kind) for level in levels]

    def cells(self, values: Any, limit: int | None = None) -> list[Any]:
        return values.take(range(min(limit or len(values), len(values)))).dropna().tolist()

    def texts(self, values: Any) -> Any:
        import polars as pl

        return pl.Series([str(value) for value in values.tolist()])

    def seconds(self, values: Any) -> Floats:
        times = values.array
        times = times.to_numpy(f"{values.dtype.kind}8[{getattr(times, 'unit', 'ns')}]")
        return (times - times[np.isnat(times).argmin()]) / np.timedelta64(1, "s")

    def replace(self, columns: list[int], rows: Floats) -> Any:
        import pandas as pd

        frame = self.frame
        if self.data.ndim == 1:
            return pd.Series(rows[:, 0], frame.index, name=self.data.name, copy=False)
        result = pd.DataFrame(rows, frame.index, frame.columns[columns], copy=False)
        for column in sorted(set(range(frame.shape[1])) - set(columns)):
            kept = self.column(column).array.copy()
            result.insert(column, frame.columns[column], kept, allow_duplicates=True)
        result.columns, result.attrs = frame.columns, frame.attrs
        return result


class _Polars:
    def __init__(self, data: Any) -> None:
        if hasattr(data, "collect"):
            raise LagsepError("The data are a lazy frame. Pass data.collect().")
        self.data, self.frame = data, data.to_frame() if len(data.shape) == 1 else data
        self.names = self.frame.columns
        if self.names == [f"column_{column}" for column in range(len(self.names))]:
            self.names = [""] * len(self.names)
        self.kinds = [
            "f" if kind.is_numeric() else "M" if kind.is_temporal() else
            "O" if str(kind) == "String" else "b"
            for kind in self.frame.dtypes
        ]  # fmt: skip

    def read(self, start: int, stop: int, columns: list[int]) -> Floats:
        rows = self.frame if stop - start == len(self.frame) else self.frame[start:stop]
        rows = rows if len(columns) == len(self.names) else rows[:, columns]
        return np.asarray(rows.to_numpy(), np.float64)

    def column(self, column: int) -> Any:
        return self.frame.to_series(column)

    def indexes(self) -> list[tuple[str, Any, str]]:
        return []

    def cells(self, values: Any, limit: int | None = None) -> list[Any]:
        return values[:limit].drop_nulls().to_list()

    def texts(self, values: Any) -> Any:
        return values

    def seconds(self, values: Any) -> Floats:
        times = (values - values.min()).to_numpy()
        return times / np.timedelta64(1, "s")

    def replace(self, columns: list[int], rows: Floats) -> Any:
        import polars as pl

        names = self.frame.columns
        result = self.frame.with_columns(
            pl.DataFrame(rows, [names[at] for at in columns], orient="row")
        )
        return result.to_series() if len(self.data.shape) == 1 else result


def _library(data: Any) -> _Pandas | _Polars:
    if hasattr(data, "iloc"):
        return _Pandas(data)
    if hasattr(data, "to_frame") and not hasattr(data, "null_count"):
        return _Pandas(data.to_series())
    return _Polars(data)


def _sort(table: _Pandas | _Polars) -> Sorted:
    n_rows, names = len(table.frame), table.names
    if not n_rows or not names:
        raise LagsepError(f"The data frame is empty: it has shape {table.frame.shape}.")
    numeric, labels, clocks = [], [], []
    for column, kind in enumerate(table.kinds):
        if kind in "fiu":
            numeric.append(column)
        elif kind == "c":
            raise LagsepError(
                f"The data must be real numbers, but {label(names, column)} is complex."
            )
        elif found := _dates(table, table.column(column), kind, label(names, column)):
            clocks += found
        elif kind in "OU" and _holds_numbers(table, column):
            numeric.append(column)
        else:
            labels.append(column)
    for name, values, kind in table.indexes():
        title = f"the index {name!r}" if name else "the index"
        if kind not in "fiu":
            clocks += _dates(table, values, kind, title)
            continue
        read = _reader(values.to_numpy(np.float64, na_value=np.nan))
        clocks += filter(None, [as_clock(name or "index", title, read, n_rows, leading=True)])
    return sort_columns(table.read, n_rows, names, numeric, clocks=clocks, labels=labels)


def _dates(table: _Pandas | _Polars, values: Any, kind: str, title: str) -> list[Clock]:
    """Return the ways in which a column can be read as dates or times."""
    if kind in "Mm":
        return [Clock(title, _reader(table.seconds(values)))]
    if kind not in "OU":
        return []
    forms = stamps.common_formats([str(cell).strip() for cell in table.cells(values, 8)])
    return [
        Clock(title, _reader(stamps.seconds(table.texts(values), form)), wrap=stamps.wrap(form))
        for form in forms
    ]


def _holds_numbers(table: _Pandas | _Polars, column: int) -> bool:
    """Tell numbers that are kept as objects or as text from labels, and name a stray word."""
    values = table.column(column)
    sample = table.cells(values, _SAMPLE_ROWS) or table.cells(values)
    if 2 * sum(map(_is_number, sample)) <= len(sample):
        return False
    for cell in table.cells(values):
        if not _is_number(cell):
            raise LagsepError(
                f"{label(table.names, column)} holds numbers, but also {cell!r} at position "
                f"{list(map(str, values)).index(str(cell))}. Make that NaN, or drop the column."
            )
    return True


def _is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return not isinstance(cell, bool)


def _reader(values: Floats) -> Callable[[int, int], Floats]:
    return lambda start, stop: values[start:stop]


def _name(label: Any) -> str:
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
