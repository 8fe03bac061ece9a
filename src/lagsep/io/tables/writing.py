"""Numbers as the rows of a new table, or in place of some cells of an old one."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lagsep.arrays import Floats, Integers
from lagsep.io.tables.chunks import Chunk, joined, read_cells, split_cells
from lagsep.io.tables.dialect import Dialect
from lagsep.io.tables.outline import Outline
from lagsep.recording import Recording


def output_columns(recording: Recording) -> tuple[list[str], Iterator[Floats]]:
    """Return the header and the blocks of a new table, with times if the rate is known.

    The time starts again at each seam, which is how `read` finds the seams again.
    """
    rate = recording.sampling_rate
    starts, stops = recording.segments.T
    seams = np.concatenate([[0], starts[1:][starts[1:] == stops[:-1]]])

    def blocks() -> Iterator[Floats]:
        for start, block in recording.blocks("Writing"):
            if rate:
                rows = np.arange(start, start + len(block))
                times = (rows - seams[np.searchsorted(seams, rows, "right") - 1]) / rate
                block = np.column_stack([times, block])
            yield np.asarray(block, np.float64)

    header = recording.channel_names
    return (["time (s)", *header] if rate else header), blocks()


def guard_names(header: str, dialect: Dialect) -> str:
    """Return a line of names in which none is a formula."""
    cells = split_cells(pl.Series([header.rstrip("\n")]), dialect.separator)[0]
    guarded = cells.str.replace(r'^( *"?)([=+\-@\t\r].)', "${1}'${2}")
    if guarded.equals(cells):
        return header
    return dialect.separator.join(guarded) + "\n"


def with_numbers(
    chunk: Chunk,
    places: Integers,
    numbers: Floats,
    columns: list[int],
    outline: Outline,
) -> str:
    """Return a chunk's text with new numbers in some columns of the rows at `places`."""
    separator = chunk.separator
    decimal = outline.decimal
    new = pl.DataFrame(numbers, [str(column) for column in columns], orient="row")
    if chunk.regular and len(places) == chunk.n_rows and not outline.wrappings:
        cells = read_cells(chunk.content, separator, chunk.width).with_columns(new)
        return cells.write_csv(
            include_header=False, separator=separator, decimal_comma=decimal == ","
        )
    lines = chunk.lines["text"].clone()
    if len(places):
        old = split_cells(chunk.rows["text"].gather(places), separator, chunk.quoted)
        new = _printed(new, separator, decimal)
        for column in outline.wrappings.keys() & columns:
            texts = old.list.get(column, null_on_oob=True)
            parts = texts.str.extract_groups(outline.wrappings[column].pattern).struct
            wrapped = parts["1"].fill_null("") + new[str(column)] + parts["3"].fill_null("")
            new = new.with_columns(wrapped.alias(str(column)))
        rows = _with_cells(old, new, separator)
        lines.scatter(chunk.lines["is_row"].arg_true().gather(places), rows)
    return joined(lines).decode()


def _printed(numbers: pl.DataFrame, separator: str, decimal: str) -> pl.DataFrame:
    """Print numbers with the fewest digits that read back exactly."""
    text = pl.all().cast(pl.String)
    if decimal == ",":
        text = text.str.replace(".", ",", literal=True)
    if decimal == separator:
        text = '"' + text + '"'
    return numbers.select(text.name.keep())


def _with_cells(old: pl.Series, new: pl.DataFrame, separator: str) -> pl.Series:
    """Join lists of cells into rows, with new ones in the columns that they are named after."""
    last = max(map(int, new.columns))
    names = [str(column) for column in range(max(old.list.len().to_numpy().max(), last + 1))]
    cells = old.list.to_struct(names).struct.unnest().with_columns(new)
    # A row that ends early stays short, unless a channel comes after its end.
    cells = cells.with_columns(pl.col(names[:last]).fill_null(""))
    return cells.select(pl.concat_str(pl.all(), separator=separator, ignore_nulls=True)).to_series()
