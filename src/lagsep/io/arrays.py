"""What NPY, NPZ and MAT share: an array as a recording, and new values put back into it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from lagsep.arrays import Array
from lagsep.io.options import ReadOptions
from lagsep.io.samples import first_that_fits, merged
from lagsep.recording import Recording
from lagsep.recording.columns import Columns, non_signals
from lagsep.recording.signals import find_signals

FLOAT = np.dtype(np.float64)


def choose_channels(array: Recording, options: ReadOptions) -> Recording:
    """Keep the columns of an array that hold signals and that the options ask for."""
    whole, signals = sort_columns(array, options)
    if array.resolution is not None or array.read(0, 0).dtype.kind in "iu":
        signals = replace(signals, resolution=np.ones(signals.n_channels))
    return options.apply(signals, set(whole.channel_names) - set(signals.channel_names))


def sort_columns(array: Recording, options: ReadOptions) -> tuple[Recording, Recording]:
    """Sort the columns as in a table. Return all of them, and the signals under the same names."""
    if array.n_channels == 1:
        return array, array
    if not array.is_unbroken:
        # The array knows its own seams, so no column is asked about them.
        reasons = {}
        if array.named and options.channels is None:
            reasons = non_signals(Columns.of(array))
        names, notes = ReadOptions().pick(array.channel_names, reasons)
        return array, replace(array.select(names), notes=[*array.notes, *notes])
    signals, columns, _ = find_signals(Columns.of(array), options.channels or (), skip_rows=False)
    if signals.channel_names == array.channel_names:
        return array, array
    kept = dict(zip(columns, signals.channel_names, strict=True))
    names = [kept.get(at, f"column {at + 1}") for at in range(array.n_channels)]
    return (
        array if array.named else replace(array, channel_names=names),
        replace(
            signals,
            sampling_rate=array.sampling_rate or signals.sampling_rate,
            positions=array.take(columns).positions,
            notes=[*array.notes, *signals.notes],
        ),
    )


def with_values(
    stored: Array, orient: Callable[[Array], Array], whole: Recording, changed: Recording
) -> Array:
    """Copy an array with new values in some channels. `whole` is made of ``orient(stored)``."""

    def attempt(dtype: np.dtype[Any]) -> Array:
        copy = np.empty_like(stored, dtype)
        for start, rows in merged(whole, changed, dtype):
            put_rows(orient(copy), start, rows)
        return copy

    return first_that_fits(attempt, [stored.dtype, FLOAT])


def oriented(stored: Array, transpose: bool) -> Array:
    """View an array with time down the rows."""
    return stored.swapaxes(-1, -2) if transpose and stored.ndim > 1 else stored


def put_rows(target: Array, start: int, rows: Array) -> None:
    """Assign consecutive rows, which may run over several epochs."""
    if target.ndim < 3:
        target[start : start + len(rows)] = rows if target.ndim == 2 else rows[:, 0]
    else:
        target[np.divmod(np.arange(start, start + len(rows)), target.shape[1])] = rows
