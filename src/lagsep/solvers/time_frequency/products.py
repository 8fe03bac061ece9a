"""Matrix products over stretches (k, stretches, length), shared among the cores."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lagsep.arrays import Array, Floats, namespace, on_device_of, to_numpy
from lagsep.parallel import in_tiles, parallel_map, worth_threads


def unmixed(rows: Floats, stretches: Array) -> Array:
    """Return the signals ``rows @ stretches``, in the shape of the stretches."""
    xp = namespace(stretches)
    samples = xp.reshape(stretches, (len(rows), -1))
    single = on_device_of(rows.astype(np.float32), samples)
    result = xp.empty_like(samples)

    def unmix(span: slice) -> None:
        result[:, span] = single @ samples[:, span]

    in_tiles(unmix, samples.shape[1], len(rows), samples)
    return xp.reshape(result, stretches.shape)


def covariance_of(stretches: Array) -> Floats:
    """Return the mean products of the signals, of shape (k, k)."""
    samples = namespace(stretches).reshape(stretches, (stretches.shape[0], -1))
    size, count = samples.shape
    parts = in_tiles(lambda span: samples[:, span] @ samples[:, span].T, count, size, samples)
    return np.sum([to_numpy(part) for part in parts], axis=0, dtype=np.float64) / count


def map_if_large(function: Callable[[Any], Any], items: Sequence[Any], values: Array) -> list[Any]:
    """Map over the parts of some values, on all cores if they are enough to be worth it."""
    if worth_threads(math.prod(values.shape), values):
        return parallel_map(function, items)
    return [function(item) for item in items]
