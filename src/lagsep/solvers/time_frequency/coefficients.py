"""A recording's coefficients on one grid, laid out for quick passes over them."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, Integers, namespace, to_numpy
from lagsep.parallel import in_tiles
from lagsep.solvers.time_frequency.products import map_if_large
from lagsep.solvers.time_frequency.transform import Grid

#: Values in a chunk, so that it stays in one core's cache with what is computed from it.
_CHUNK = 1 << 17
#: But it has so many coefficients for each source, or its (k, k) sums would outgrow the data.
_PER_SOURCE = 8


class Coefficients:
    """The coefficients of stretches (k, stretches, length), in one tile out of every `stride`.

    Attributes
    ----------
    grid : Grid
    tiles : int
        How many each band has.
    chunks : list of (slice, array)
        Some whole bands or part of one, and the coefficients (k, bands * frames * tiles) there. In
        a band the tiles' first frames come first, then their second ones, so that loops are long.
    covariances : array of shape (bands, k, k)
    """

    def __init__(self, grid: Grid, stretches: Array, mask: Booleans, stride: int = 1) -> None:
        xp = namespace(stretches)
        size = stretches.shape[0]
        tiles = grid.filled_tiles(mask)[:, ::stride]
        self.grid = grid
        self.tiles = tiles.shape[1]

        columns = grid.bands * tiles.size
        # An even number of chunks suits two cores. A GPU is best left to divide the work by itself.
        wanted = 2 * round(columns / max(_CHUNK // size, _PER_SOURCE * size) / 2)
        if not (wanted and isinstance(stretches, np.ndarray)):
            wanted = 1
        runs = np.array_split(tiles, min(math.ceil(wanted / grid.bands), self.tiles), axis=1)
        frames = np.concatenate([run.ravel() for run in runs])
        self._values = _analysed(grid, stretches, frames)
        groups = min(wanted, grid.bands)
        heights = pairwise(grid.bands * group // groups for group in range(groups + 1))
        widths = list(pairwise(np.cumsum([0] + [run.size for run in runs]).tolist()))
        self.chunks = [
            (slice(low, high), xp.reshape(self._values[:, low:high, start:stop], (size, -1)))
            for low, high in heights
            for start, stop in widths
        ]

        by_band = xp.permute_dims(self._values, (1, 0, 2))
        self.covariances = xp.empty(
            (grid.bands, size, size), dtype=xp.float32, device=by_band.device
        )

        def multiply(bands: slice) -> None:
            some = by_band[bands, :, :]
            self.covariances[bands, :, :] = some @ some.mT / len(frames)

        in_tiles(multiply, grid.bands, size * len(frames), stretches)

    def means(
        self, measure: Callable[[slice, Array], tuple[list[Array], list[Array]]]
    ) -> tuple[Floats, Floats]:
        """Average over the tiles what ``measure(bands, chunk)`` sums over those of a chunk.

        It gives a list of sums (k, bands), whose means stay by band and come as (bands, k), and a
        list of sums (k, k), whose means are over the bands too.
        """
        found = map_if_large(lambda chunk: measure(*chunk), self.chunks, self._values)
        size = self.covariances.shape[1]
        by_band = np.zeros((len(found[0][0]), self.grid.bands, size))
        by_pair = np.zeros((len(found[0][1]), size, size))
        for (bands, _), (sums, products) in zip(self.chunks, found, strict=True):
            for total, each in zip(by_band, sums, strict=True):
                total[bands] += to_numpy(each).T
            by_pair += [to_numpy(each) for each in products]
        return by_band / self.tiles, by_pair / (self.tiles * self.grid.bands)


def _analysed(grid: Grid, stretches: Array, frames: Integers) -> Array:
    """Do `Grid.analyse` a few sources at a time."""
    size, count, length = stretches.shape
    if grid.bands == 1:
        return grid.analyse(stretches, frames)  # If these are all the samples, there is no copy.
    shape = (size, grid.bands, len(frames))
    values = namespace(stretches).empty(shape, dtype=stretches.dtype, device=stretches.device)

    def analyse(sources: slice) -> None:
        values[sources, :, :] = grid.analyse(stretches[sources, :, :], frames)

    in_tiles(analyse, size, count * length, stretches)
    return values
