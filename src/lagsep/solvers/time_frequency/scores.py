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
    """Sums of psi_i y_j over blocks of time.

    Attributes
    ----------
    products : dict of ndarray of shape (k, k)
        By block. A part of a recording has only those of the blocks that it touches.
    counts : ndarray of shape (blocks,)
        The samples in each.
    """

    products: dict[int, Floats]
    counts: Floats

    def __add__(self, other: "GradientSums") -> "GradientSums":
        products = self.products | other.products
        for block in self.products.keys() & other.products.keys():
            products[block] = self.products[block] + other.products[block]
        return GradientSums(products, self.counts + other.counts)

    @property
    def mean(self) -> Floats:
        """The mean over all samples. Off the diagonal, that is the gradient."""
        return reduce(add, self.products.values()) / self.counts.sum()

    def changes(self) -> Floats:
        """Return how the mean changes without each block that has any samples: (blocks, k, k)."""
        mean = self.mean
        filled = np.flatnonzero(self.counts).tolist()
        counts = self.counts[filled]
        changes = counts[:, None, None] * mean
        for change, block in zip(changes, filled, strict=True):
            change -= self.products[block]
        changes /= np.maximum(counts.sum() - counts, 1)[:, None, None]
        return changes


class GridScore(NamedTuple):
    """A coefficient y has the score y * (linear + cubic * y^2 + tiled / (energy + offset)).

    The energy is the sum of the squares in its tile. For skewed sources, single samples also score
    constant + quadratic * y^2. The factors have the shape (k, bands, 1).
    """

    grid: Grid
    linear: Floats
    cubic: Floats
    tiled: Floats
    offset: Floats
    constant: Floats
    quadratic: Floats

    def of(self, sources: Array, frames: Integers, which: slice) -> Array:
        """Return the score in time of `which` sources, of shape (sources, stretches, length)."""
        xp = namespace(sources)
        linear, cubic, tiled, offset, constant, quadratic = (
            on_device_of(factor[which].astype(np.float32), sources) for factor in self[1:]
        )
        coefficients = self.grid.analyse(sources, frames)
        tiles = xp.reshape(coefficients, (*coefficients.shape[:2], self.grid.frames, -1))
        energies = tile_energies(tiles)
        weights = tiled / (energies + offset) + linear
        if self.cubic.any():
            weights += cubic * energies
        scores = xp.reshape(tiles * weights[:, :, None, :], coefficients.shape)
        if self.quadratic.any():
            scores += constant + quadratic * energies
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
        for name in dict.fromkeys(term.grid for term in likelihood.shares):
            coefficients = likelihood.coefficients(name)
            grid = coefficients.grid
            linear, cubic, tiled, constant, quadratic = np.zeros(
                (5, len(point.rows), grid.bands, 1)
            )
            offset = np.ones_like(linear)
            for term, shares in likelihood.shares.items():
                if term.grid != name:
                    continue
                evaluation = point.terms[term]
                # A term is a mean over its own coefficients, which may leave a few samples out.
                scale = shares[:, None, None] * likelihood.samples / coefficients.tiles / grid.span
                weights = scale * evaluation.band_weights.T[:, :, None]
                if term.model == "light":
                    cubic += weights
                else:
                    linear += weights
                if evaluation.even is not None:
                    constant, quadratic = scale * evaluation.even[:, :, None, None]
                if evaluation.priors is not None:
                    tiled += scale * grid.frames
                    offset = grid.frames * evaluation.priors.T[:, :, None]
            parts.append(GridScore(grid, linear, cubic, tiled, offset, constant, quadratic))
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
        counts = np.zeros(len(cuts) - 1)

        def sum_block(block: int) -> Floats:
            span = slice(int(cuts[block]), int(cuts[block + 1]))
            counts[block] = np.count_nonzero(mask.ravel()[span])
            return to_numpy(flat_scores[:, span] @ flat_sources[:, span].T).astype(np.float64)

        touched = np.flatnonzero(np.diff(cuts)).tolist()
        products = map_if_large(sum_block, touched, sources)
        return GradientSums(dict(zip(touched, products, strict=True)), counts)
