"""A recording's coefficients on one grid, laid out for quick passes over them."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, Integers, namespace, to_numpy
from lagsep.parallel import in_tiles
from lagsep.solvers.time_frequency.products import map_if_large
from lagsep.solvers.time_frequency.transform import Grid

#: Values in a chunk, so that it stays in one core's cache with what is computed from it.
_CHUNK = 1 << 17


class Coefficients:
    """The coefficients of stretches (k, stretches, length), in one tile out of every `stride`.

    Attributes
    ----------
    grid : Grid
    tiles : int
        How many each band has.
    chunks : list of (slice, array)
        Some bands, and their coefficients (bands, k, frames * tiles) in some of the tiles. The
        tiles' first frames come first, then their second ones, so that every loop is a long one.
    covariances : array of shape (bands, k, k)
    """

    def __init__(self, grid: Grid, stretches: Array, mask: Booleans, stride: int = 1) -> None:
        xp = namespace(stretches)
        size = stretches.shape[0]
        tiles = grid.filled_tiles(mask)[:, ::stride]
        self.grid = grid
        self.tiles = tiles.shape[1]

        # A GPU is best left to divide the work by itself.
        room = _CHUNK if isinstance(stretches, np.ndarray) else size * mask.size
        runs = np.array_split(tiles, min(-(-tiles.size * size // room), self.tiles), axis=1)
        frames = np.concatenate([run.ravel() for run in runs])
        values = _analysed(grid, stretches, frames)
        height = max(room // (size * runs[0].size), 1)
        heights = pairwise([*range(0, grid.bands, height), grid.bands])
        widths = list(pairwise(np.cumsum([0] + [run.size for run in runs]).tolist()))
        self.chunks = [
            (slice(low, high), values[low:high, :, start:stop])
            for low, high in heights
            for start, stop in widths
        ]
        self._values = values

        self.covariances = xp.zeros(
            (grid.bands, size, size), dtype=xp.float32, device=values.device
        )
        products = self._map(lambda _, chunk: chunk @ chunk.mT)
        for (bands, _), product in zip(self.chunks, products, strict=True):
            self.covariances[bands, :, :] += product / len(frames)

    def means(
        self, measure: Callable[[slice, Array], tuple[list[Array], list[Array]]]
    ) -> tuple[Floats, Floats]:
        """Average over the tiles what ``measure(bands, chunk)`` sums over those of a chunk.

        It gives a list of sums (bands, k), whose means stay by band, and a list of sums
        (bands, k, k), whose means are over the bands too.
        """

        def on_host(bands: slice, chunk: Array) -> tuple[list[Floats], list[Floats]]:
            sums, products = measure(bands, chunk)
            products = [namespace(chunk).sum(product, axis=0) for product in products]
            return [to_numpy(each) for each in sums], [to_numpy(each) for each in products]

        found = self._map(on_host)
        size = self.covariances.shape[1]
        by_band = np.zeros((len(found[0][0]), self.grid.bands, size))
        by_pair = np.zeros((len(found[0][1]), size, size))
        for (bands, _), (sums, products) in zip(self.chunks, found, strict=True):
            by_band[:, bands] += sums
            by_pair += products
        return by_band / self.tiles, by_pair / (self.tiles * self.grid.bands)

    def _map(self, function: Callable[[slice, Array], Array]) -> list[Array]:
        return map_if_large(lambda chunk: function(*chunk), self.chunks, self._values)


def _analysed(grid: Grid, stretches: Array, frames: Integers) -> Array:
    """Do `Grid.analyse` a few sources at a time."""
    size, count, length = stretches.shape
    if grid.bands == 1 and len(frames) == count * length:
        return grid.analyse(stretches, frames)  # These are the samples themselves, with no copy.
    shape = (grid.bands, size, len(frames))
    values = namespace(stretches).empty(shape, dtype=stretches.dtype, device=stretches.device)

    def analyse(sources: slice) -> None:
        values[:, sources, :] = grid.analyse(stretches[sources, :, :], frames)

    in_tiles(analyse, size, count * length, stretches)
    return values
