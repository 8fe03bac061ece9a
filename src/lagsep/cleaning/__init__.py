"""Taking sources out of a recording, and leaving all else as it is."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lagsep.arrays import Array, beside, namespace
from lagsep.recording import Recording, map_rows

if TYPE_CHECKING:
    from lagsep.separation import Separation


def remove(fit: "Separation", data: Any, components: list[int]) -> Any:
    """Return the data without the components, as the kind of object that came in."""
    return map_rows(data, partial(_remover, fit, components), None)


def stream_remove(fit: "Separation", recording: Recording, components: list[int]) -> Recording:
    """Return the recording without the components, computed as its blocks are read."""
    return recording.map(_remover(fit, components, recording))


def _remover(
    fit: "Separation", components: list[int], recording: Recording
) -> Callable[[Array], Array]:
    columns = np.array(fit.columns_in(recording))
    mean = fit.mean[fit.used]
    unmixing = fit.unmixing[components][:, fit.used]
    mixing = np.zeros((recording.n_channels, len(components)))
    mixing[columns] = fit.mixing[fit.used][:, components]
    reached = np.count_nonzero(mixing, axis=1) > 0

    def subtract(rows: Array) -> Array:
        xp = namespace(rows)
        rows = xp.astype(rows, xp.float64, copy=False)
        centred = xp.take(rows, beside(columns, rows), axis=1) - beside(mean, rows)
        part = centred @ beside(unmixing, rows).T @ beside(mixing, rows).T
        # A gap times a zero weight is still NaN, which must not spread to such a channel.
        return rows - xp.where(beside(reached, rows), part, 0.0)

    return subtract
