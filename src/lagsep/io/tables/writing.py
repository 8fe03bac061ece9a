"""Numbers as the rows of a new table, or in place of some cells of an old one."""

import io
from collections.abc import Iterator
from itertools import groupby

import numpy as np
import polars as pl

from lagsep.arrays import Floats, Integers
from lagsep.io.tables.body import Chunk, joined, split_cells
from lagsep.io.tables.dialect import Dialect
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
    cells = split_cells(pl.Series([header.rstrip("\n")]), dialect.separator, quoted=True)[0]
    guarded = cells.str.replace(r'^( *"?)([=+\-@\t\r].)', "${1}'${2}")
    if guarded.equals(cells):
        return header
    return dialect.separator.join(guarded) + "\n"


def with_numbers(
    chunk: Chunk,
    places: Integers,
    numbers: Floats,
    columns: list[int],
    separator: str,
    decimal: str,
) -> str:
    """Return a chunk's text with new numbers in some columns of the rows at `places`."""
    lines = chunk.lines["text"]
    if len(places):
        old = split_cells(chunk.rows["text"].gather(places), separator, chunk.quoted)
        if old.list.len().to_numpy().min() <= max(columns):
            # Some rows end before a channel that starts late.
            width = max(old.list.len().to_numpy().max(), max(columns) + 1)
            old = old.list.gather(list(range(width)), null_on_oob=True)
            old = old.list.eval(pl.element().fill_null(""))
        n_cells = old.list.len()
        # Neighbouring columns that are all new, or all old, go in as one piece of text.
        pieces = []
        for is_new, group in groupby(range(n_cells.to_numpy().max()), columns.__contains__):
            run = list(group)
            if is_new:
                new = numbers[:, [columns.index(column) for column in run]]
                pieces.append(_printed(new, separator, decimal))
            else:
                kept = old.list.slice(run[0], len(run)).list.join(separator)
                pieces.append(kept.set(n_cells <= run[0], None))
        rows = pl.select(pl.concat_str(pieces, separator=separator, ignore_nulls=True))
        positions = chunk.lines["is_row"].arg_true().gather(places)
        lines = lines.clone().scatter(positions, rows.to_series())
    return joined(lines).decode()


def _printed(numbers: Floats, separator: str, decimal: str) -> pl.Series:
    """Print each row with the fewest digits that read back exactly."""
    content = io.BytesIO()
    pl.DataFrame(numbers, orient="row").write_csv(
        content, include_header=False, separator=separator, decimal_comma=decimal == ","
    )
    return pl.read_lines(content.getvalue()).to_series()
