"""Parquet files, through polars."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from lagsep.arrays import Floats
from lagsep.errors import LagsepError, listing
from lagsep.io.extras import Extras
from lagsep.io.options import ReadOptions
from lagsep.io.tables.spool import Spool
from lagsep.io.tables.table import Table, naming
from lagsep.io.tables.writing import output_columns
from lagsep.progress import track
from lagsep.recording import Recording, stamps
from lagsep.recording.columns import Columns
from lagsep.recording.texts import GAPS, kind_of

#: How many values are decoded at a time, and how many a written group of rows holds.
_BATCH_VALUES = 1 << 21
#: A group of rows is decoded whole, and PyArrow writes groups of this many.
_BATCH_ROWS = 1 << 20
#: How many values tell whether a column of strings holds numbers, dates or words.
_SAMPLE_ROWS = 100


def read(path: Path, options: ReadOptions) -> Recording:
    """Decode a file once, into memory or a temporary file."""
    return _table(path, options).recording


def contents(path: Path, options: ReadOptions, names: list[str]) -> tuple[Recording, Extras]:
    """Give all columns of numbers, for a copy in another format."""
    return _table(path, replace(options, channels=None, exclude=None)).contents(names)


def write(path: Path, recording: Recording) -> None:
    """Write a column of float64 for each channel, after one of times if the rate is known."""
    names, blocks = output_columns(recording)
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise LagsepError(f"{path.name} cannot hold two columns called {listing(repeated)}.")
    schema = pl.Schema(dict.fromkeys(names, pl.Float64))
    _save(path, schema, (pl.DataFrame(block, schema, orient="row") for block in blocks))


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Copy a file with new values in the recording's channels. Whole numbers become float64."""
    table = _table(original, options)
    file = pl.scan_parquet(original, glob=False)
    schema = file.collect_schema()
    names = [schema.names()[column] for column in table.columns_of(recording)]
    widened = {name: pl.Float64() for name in names if not schema[name].is_float()}
    schema = pl.Schema({**schema, **widened})
    # Polars would take a name such as "*" for a pattern, so columns are chosen by position.
    kept = [pl.nth(column) for column, name in enumerate(schema) if name not in names]

    def frames() -> Iterator[pl.DataFrame]:
        size = max(_BATCH_VALUES // len(schema), 1)
        starts = range(0, table.rows.n_rows, size)
        for start in track(starts, "Writing", len(starts)):
            stop = min(start + size, table.rows.n_rows)
            columns = file.select(kept).slice(start, stop - start).collect().to_dict()
            for name, values in zip(
                names, table.rows.spread(recording, start, stop).T, strict=True
            ):
                columns[name] = pl.Series(name, values, nan_to_null=True).cast(schema[name])
            yield pl.DataFrame([columns[name] for name in schema])

    metadata = pl.read_parquet_metadata(original)
    if widened:
        # This is where pandas keeps its index, and with it the columns' old types.
        metadata.pop("pandas", None)
        metadata.pop("ARROW:schema", None)
    _save(path, schema, frames(), metadata)


def _table(path: Path, options: ReadOptions) -> Table:
    """Decode a file, and say where its channels and samples are."""
    options.refuse(path, "transpose", "variable", "decimal", "encoding")
    file = pl.scan_parquet(path, glob=False)
    head = file.head(_SAMPLE_ROWS).collect()
    names = head.columns
    if names in ([f"{prefix}{at}" for at in range(len(names))] for prefix in ("", "column_")):
        # These are what pandas and polars call columns that have no names.
        names = [""] * len(names)
    excluded = options.spelled_as(names).exclude or ()
    numeric = {}
    labels = {}
    dates = []
    for column, cells in enumerate(head):
        if names[column] in excluded:
            continue
        cell = pl.nth(column)
        name = repr(cells.name)
        kind, forms = kind_of(cells if cells.dtype == pl.String else [])
        if kind == "unknown" and cells.dtype == pl.String:
            later = file.select(cell).filter(pl.first() != "").head(_SAMPLE_ROWS)
            kind, forms = kind_of(later.collect().to_series())
        if cells.dtype.is_numeric():
            numeric[column] = cell.cast(pl.Float64)
        elif kind == "number":
            numeric[column] = cell.str.to_lowercase().replace(list(GAPS), None).cast(pl.Float64)
        elif cells.dtype == pl.Time:
            dates.append((name, cell.cast(pl.Int64) / 1e9, stamps.wrap(stamps.ELAPSED)))
        elif cells.dtype.is_temporal():
            elapsed = cell - pl.lit(cells.min() or 0).cast(cells.dtype)
            dates.append((name, elapsed.dt.total_seconds(fractional=True), np.inf))
        elif forms:
            dates += [(name, _seconds(cell, form), stamps.wrap(form)) for form in forms]
        else:
            filled = cell != "" if cells.dtype == pl.String else cell.is_not_null()
            labels[column] = pl.when(filled).then(cell.hash().cast(pl.Float64))
    n_rows = file.select(pl.len()).collect().item()
    stored = [*numeric.values(), *labels.values(), *(seconds for _, seconds, _ in dates)]
    spool = Spool([*numeric, *labels], [(name, wrap) for name, _, wrap in dates])
    starts = range(0, n_rows, _BATCH_ROWS)
    for start in track(starts, "Decoding", len(starts)):
        n_batch = min(_BATCH_ROWS, n_rows - start)
        spool.append(n_batch, _decoded(file.slice(start, n_batch), n_batch, stored))
    columns = Columns(spool.read, n_rows, names, list(numeric), list(labels), spool.clocks())
    with naming(path):
        return Table.of_columns(columns, options)


def _seconds(cell: pl.Expr, form: str) -> pl.Expr:
    return cell.map_batches(lambda texts: pl.Series(stamps.seconds(texts, form)), pl.Float64)


def _decoded(rows: pl.LazyFrame, n_rows: int, columns: list[pl.Expr]) -> Iterator[Floats]:
    """Decode some rows, a few columns at a time."""
    width = max(_BATCH_VALUES // n_rows, 1)
    for first in range(0, len(columns), width):
        named = {str(at): column for at, column in enumerate(columns[first : first + width])}
        yield from (values.to_numpy() for values in rows.select(**named).collect())


def _save(
    path: Path,
    schema: pl.Schema,
    frames: Iterator[pl.DataFrame],
    metadata: dict[str, str] | None = None,
) -> None:
    """Write frames as they come. Polars would hide an error in making them inside its own."""
    errors: list[Exception] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from frames
        except Exception as error:
            errors.append(error)

    size = max(_BATCH_VALUES // len(schema), 1)
    try:
        rows = register_io_source(source, schema=schema)
        rows.sink_parquet(path, compression="snappy", row_group_size=size, metadata=metadata)
    except pl.exceptions.PolarsError as error:
        raise LagsepError(f"Cannot write {path.name}: {error}") from error
    if errors:
        raise errors[0]
