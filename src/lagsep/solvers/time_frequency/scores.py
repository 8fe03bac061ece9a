"""The gradient as a sum over samples, which splits by block of time.

With the priors and the shares held fixed, the gradient is the mean of psi_i(t) y_j(t), where the
score psi_i is a function of source i alone. So it can be summed over any stretches, anywhere.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple, Self

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, Integers, namespace, on_device_of, to_numpy
from lagsep.parallel import in_tiles
from lagsep.solvers.time_frequency.likelihood import Likelihood, Point
from lagsep.solvers.time_frequency.products import map_if_large
from lagsep.solvers.time_frequency.terms import tile_energies
from lagsep.solvers.time_frequency.transform import Grid


@dataclass(frozen=True, slots=True)
class GradientSums:
    """Sums of psi_i y_j (blocks, k, k) over blocks of time, and the samples in each (blocks,)."""

    products: Floats
    counts: Floats

    def __add__(self, other: "GradientSums") -> "GradientSums":
        return GradientSums(self.products + other.products, self.counts + other.counts)

    @property
    def gradient(self) -> Floats:
        """The mean over all samples, with a zero diagonal."""
        gradient = self.products.sum(axis=0) / self.counts.sum()
        np.fill_diagonal(gradient, 0.0)
        return gradient

    def changes(self) -> Floats:
        """Return how the mean changes without each block that has any samples."""
        total = self.counts.sum()
        mean = self.products.sum(axis=0) / total
        counts = self.counts[self.counts > 0, None, None]
        return (counts * mean - self.products[self.counts > 0]) / np.maximum(total - counts, 1)


class GridScore(NamedTuple):
    """A coefficient y has the score y * (linear + cubic * y^2 + tiled / (energy + offset)).

    The energy is the sum of the squares in its tile. The factors have the shape (bands, k, 1).
    """

    grid: Grid
    linear: Floats
    cubic: Floats
    tiled: Floats
    offset: Floats

    def of(self, sources: Array, frames: Integers, which: slice) -> Array:
        """Return the score in time of `which` sources, of shape (sources, stretches, length)."""
        xp = namespace(sources)
        linear, cubic, tiled, offset = (
            on_device_of(factor[:, which].astype(np.float32), sources) for factor in self[1:]
        )
        coefficients = self.grid.analyse(sources, frames)
        tiles = xp.reshape(coefficients, (*coefficients.shape[:2], self.grid.frames, -1))
        energies = tile_energies(tiles)
        weights = tiled / (energies + offset) + linear
        if self.cubic.any():
            weights += cubic * energies
        scores = xp.reshape(tiles * weights[:, :, None, :], coefficients.shape)
        return self.grid.synthesise(scores, frames, sources.shape[1:])


@dataclass(frozen=True, slots=True)
class Score:
    """The scores of the sources ``rows @ stretches``: a small value that needs no data."""

    rows: Floats
    parts: list[GridScore]

    @classmethod
    def at(cls, likelihood: Likelihood, point: Point) -> Self:
        """Fix a likelihood's priors and shares as they are at a point."""
        parts = []
        for grid_name, bands in point.bands.items():
            coefficients = likelihood.coefficients(grid_name)
            grid = coefficients.grid
            linear, cubic, tiled = np.zeros((3, *bands.powers.shape, 1))
            for term, shares in likelihood.shares.items():
                if term.grid != grid_name:
                    continue
                # A term is a mean over its own coefficients, which may leave a few samples out.
                scale = shares[:, None] * likelihood.samples / (coefficients.tiles * grid.span)
                weights = scale * point.terms[term].band_weights[:, :, None]
                if term.model == "light":
                    cubic += weights
                else:
                    linear += weights
                if term.model == "tiled":
                    tiled += scale * grid.frames
            if linear.any() or cubic.any():
                offset = grid.frames * bands.priors[:, :, None]
                parts.append(GridScore(grid, linear, cubic, tiled, offset))
        return cls(point.rows, parts)

    def sums(self, sources: Array, mask: Booleans, cuts: Integers) -> GradientSums:
        """Sum the gradient over stretches of the sources (k, stretches, length).

        With the stretches end to end, block b holds the samples from cuts[b] to cuts[b + 1].
        """
        xp = namespace(sources)
        size = sources.shape[0]
        scores = xp.empty_like(sources)
        frames = [part.grid.filled_tiles(mask).ravel() for part in self.parts]

        def score(which: slice) -> None:
            some = sources[which, :, :]
            pairs = zip(self.parts, frames, strict=True)
            scores[which, :, :] = reduce(add, (part.of(some, own, which) for part, own in pairs))

        in_tiles(score, size, mask.size, sources)
        flat_scores = xp.reshape(scores, (size, -1))
        flat_sources = xp.reshape(sources, (size, -1))
        sums = GradientSums(np.zeros((len(cuts) - 1, size, size)), np.zeros(len(cuts) - 1))

        def sum_block(block: int) -> None:
            span = slice(int(cuts[block]), int(cuts[block + 1]))
            sums.products[block] = to_numpy(flat_scores[:, span] @ flat_sources[:, span].T)
            sums.counts[block] = np.count_nonzero(mask.ravel()[span])

        map_if_large(sum_block, np.flatnonzero(np.diff(cuts)).tolist(), sources)
        return sums
