"""Data frames and series: those of pandas as they are, and all others through narwhals."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from lagsep.arrays import Array, Floats
from lagsep.errors import LagsepError
from lagsep.recording import stamps
from lagsep.recording.base import Recording
from lagsep.recording.clock import Clock, as_clock
from lagsep.recording.columns import Columns, label
from lagsep.recording.signals import Signals, find_signals
from lagsep.recording.texts import kind_of

#: How many values tell whether a column of objects holds numbers, dates or words.
_SAMPLE_ROWS = 100


def to_recording(data: Any, wanted: Collection[str] = ()) -> Recording:
    """Wrap the columns that hold signals or are `wanted`, without copying them."""
    return _signals(_wrap(data), wanted).recording


def from_recording(data: Any, recording: Recording, changed: Recording, same_channels: bool) -> Any:
    """Return sources as an array, and new channels in a frame that keeps everything else."""
    frame = _wrap(data)
    signals = _signals(frame, recording.channel_names)
    if signals.rows.n_samples == signals.rows.n_rows:
        rows = changed.load()
    else:
        rows = signals.rows.spread(changed, 0, signals.rows.n_rows)
    return frame.replace(signals.columns, rows) if same_channels else rows


class _Pandas:
    """A frame of pandas. Narwhals would refuse its repeated names, and slow a small fit by half."""

    def __init__(self, data: Any) -> None:
        if not hasattr(data, "iloc"):
            data = data.to_series()
        self.is_series = data.ndim == 1
        self.data = data
        self.frame = data.to_frame() if self.is_series else data
        labels = self.frame.columns.tolist()
        unnamed = labels == list(range(len(labels)))
        self.names = ["" if unnamed else _name(name) for name in labels]
        #: NumPy's letter for each column's type. Categories are labels, as booleans are.
        self.kinds = [_kind(dtype) for dtype in self.frame.dtypes.array]

    def read(self, start: int, stop: int, columns: list[int]) -> Floats:
        rows = self.frame if stop - start == len(self.frame) else self.frame.iloc[start:stop]
        if columns != list(range(len(self.names))):
            # A slice gives a view, where a list gives a copy.
            run = range(columns[0], columns[-1] + 1)
            rows = rows.iloc[:, slice(run.start, run.stop) if columns == list(run) else columns]
        if any(self.kinds[column] == "O" for column in columns):
            rows = rows.astype(object).where(rows.notna(), np.nan)
        return rows.to_numpy(np.float64, na_value=np.nan)

    def column(self, column: int, start: int = 0, stop: int | None = None) -> Array:
        return self._values(self.frame.iloc[start:stop, column])

    def indexes(self) -> list[tuple[str, Array]]:
        index = self.frame.index
        if type(index).__name__ == "RangeIndex":
            return []
        levels = (index.get_level_values(level) for level in range(index.nlevels))
        return [(_name(level.name or ""), self._values(level)) for level in levels]

    @staticmethod
    def _values(values: Any) -> Array:
        kind = values.dtype.kind
        if kind in "Mm":
            return values.array.to_numpy(f"{kind}8[{getattr(values.array, 'unit', 'ns')}]")
        if kind in "fiu":
            return values.to_numpy(np.float64, na_value=np.nan)
        return np.where(values.isna(), None, values.to_numpy(object))

    def replace(self, columns: list[int], rows: Floats) -> Any:
        import pandas as pd

        frame = self.frame
        if self.is_series:
            return pd.Series(rows[:, 0], frame.index, name=self.data.name, copy=False)
        result = pd.DataFrame(rows, frame.index, frame.columns[columns], copy=False)
        for column in sorted(set(range(frame.shape[1])) - set(columns)):
            kept = frame.iloc[:, column].array.copy()
            result.insert(column, frame.columns[column], kept, allow_duplicates=True)
        result.columns = frame.columns
        result.attrs = frame.attrs
        return result


class _Narwhals:
    """A frame of polars, PyArrow or another library without an index."""

    def __init__(self, data: Any) -> None:
        import narwhals as nw

        frame = nw.from_native(data, allow_series=True, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise LagsepError("The data are a lazy frame. Pass data.collect().")
        if not isinstance(frame, nw.DataFrame | nw.Series):
            raise LagsepError(f"Expected a table or a column of one, not {type(data).__name__}.")
        self.is_series = isinstance(frame, nw.Series)
        self.frame: Any = frame.to_frame() if isinstance(frame, nw.Series) else frame
        self.names = self.frame.columns
        if self.names == [f"column_{column}" for column in range(len(self.names))]:
            self.names = [""] * len(self.names)
        kinds = {nw.Datetime: "M", nw.Date: "M", nw.Duration: "m", nw.Time: "O", nw.String: "O"}
        self.kinds = [
            "f" if dtype.is_numeric() else kinds.get(dtype.base_type(), "b")
            for dtype in self.frame.schema.dtypes()
        ]

    def read(self, start: int, stop: int, columns: list[int]) -> Floats:
        rows = self.frame if stop - start == len(self.frame) else self.frame[start:stop]
        if columns != list(range(len(self.names))):
            rows = rows[:, columns]
        return np.asarray(rows.to_numpy(), np.float64)

    def column(self, column: int, start: int = 0, stop: int | None = None) -> Array:
        values = self.frame[:, column][start:stop]
        if self.kinds[column] in "Mm":
            return values.to_numpy()
        return np.fromiter(values.to_list(), object)

    def indexes(self) -> list[tuple[str, Array]]:
        return []

    def replace(self, columns: list[int], rows: Floats) -> Any:
        import narwhals as nw

        new = []
        for column, values in zip(columns, rows.T, strict=True):
            old = self.frame[:, column]
            series = nw.new_series(old.name, values, backend=self.frame.implementation)
            if old.null_count():  # In these libraries, NaN is a value and spoils every sum.
                series = series.zip_with(~old.is_null(), old.cast(nw.Float64))
            new.append(series)
        result = self.frame.with_columns(new)
        return (result[:, 0] if self.is_series else result).to_native()


def _wrap(data: Any) -> _Pandas | _Narwhals:
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    return _Pandas(data) if "pandas" in libraries else _Narwhals(data)


def _signals(frame: _Pandas | _Narwhals, wanted: Collection[str]) -> Signals:
    n_rows = len(frame.frame)
    if not n_rows or not frame.names:
        raise LagsepError(f"The data frame is empty: it has shape {frame.frame.shape}.")
    numeric = []
    labels = []
    dates = []
    for column, kind in enumerate(frame.kinds):
        if kind in "fiu":
            numeric.append(column)
            continue
        title = label(frame.names, column)
        if kind == "c":
            raise LagsepError(f"The data must be real numbers, but {title} is complex.")
        held, _ = kind_of(frame.column(column, 0, _SAMPLE_ROWS) if kind == "O" else [])
        if kind == "O" and held == "unknown":
            cells = frame.column(column)
            held, _ = kind_of(cells[np.not_equal(cells, np.array(None))][:_SAMPLE_ROWS])
        if kind in "Mm" or held == "date":
            dates += _dates(frame.column(column), title)
        elif held == "number":
            _refuse_words(frame.column(column), title)
            numeric.append(column)
        else:
            labels.append(column)
    for name, values in frame.indexes():
        title = f"the index {name!r}" if name else "the index"
        if values.dtype.kind != "f":
            dates += _dates(values, title)
        elif clock := as_clock(name or "index", title, _reader(values), n_rows, leading=True):
            dates.append(clock)

    def read(start: int, stop: int, columns: list[int]) -> Floats:
        if columns[0] not in labels:
            return frame.read(start, stop, columns)
        cells = np.column_stack([frame.column(column, start, stop) for column in columns])
        _, codes = np.unique(cells.astype(str), return_inverse=True)
        return np.where(np.isin(cells, np.array([None, ""])), np.nan, codes)

    return find_signals(Columns(read, n_rows, frame.names, numeric, labels, dates), wanted)


def _dates(values: Array, title: str) -> list[Clock]:
    """Return the ways in which a column can be read as dates or times."""
    if values.dtype.kind in "Mm":
        origin = values[np.isnat(values).argmin()]
        return [Clock(title, _reader((values - origin) / np.timedelta64(1, "s")))]
    _, forms = kind_of(values[:_SAMPLE_ROWS])
    if not forms:
        return []
    import polars as pl

    texts = pl.Series(map(str, values))
    return [
        Clock(title, _reader(stamps.seconds(texts, form)), wrap=stamps.wrap(form)) for form in forms
    ]


def _refuse_words(values: Array, title: str) -> None:
    for position, cell in enumerate(values.tolist()):
        try:
            float(0 if cell is None else cell)
        except (TypeError, ValueError):
            raise LagsepError(
                f"{title} holds numbers, but also {cell!r} at position {position}. "
                "Make that a number or NaN, or drop the column."
            ) from None


def _reader(values: Floats) -> Callable[[int, int], Floats]:
    return lambda start, stop: values[start:stop]


def _kind(dtype: Any) -> str:
    if dtype.kind == "O" and dtype == "category":
        return "b"
    return dtype.kind.replace("U", "O")


def _name(label: Any) -> str:
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
