"""The gradient as a sum over samples, which splits by block of time and by band.

With the priors and the shares held fixed, the gradient is the mean of psi_i(t) y_j(t), where the
score psi_i is a function of source i alone. So it can be summed over any stretches, anywhere.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, Integers, beside, namespace, to_numpy
from lagsep.parallel import in_tiles
from lagsep.solvers.time_frequency.likelihood import OTHER_TERMS, Likelihood, Point
from lagsep.solvers.time_frequency.terms import tile_energies
from lagsep.solvers.time_frequency.transform import Grid

#: The gradient is split into so many bands of equal width.
BANDS = 8


@dataclass(frozen=True, slots=True)
class GradientSums:
    """Sums of psi_i y_j over the samples.

    Attributes
    ----------
    by_time : ndarray of shape (blocks, k, k)
    counts : ndarray of shape (blocks,)
        The samples in each block.
    by_band : ndarray of shape (bands, k, k)
    """

    by_time: Floats
    counts: Floats
    by_band: Floats

    def __add__(self, other: "GradientSums") -> "GradientSums":
        return GradientSums(
            self.by_time + other.by_time, self.counts + other.counts, self.by_band + other.by_band
        )

    @classmethod
    def zeros(cls, blocks: int, size: int) -> Self:
        """Return the sums over no samples."""
        return cls(np.zeros((blocks, size, size)), np.zeros(blocks), np.zeros((BANDS, size, size)))

    @property
    def gradient(self) -> Floats:
        """The mean over all samples, with a zero diagonal."""
        gradient = self.by_time.sum(axis=0) / self.counts.sum()
        np.fill_diagonal(gradient, 0.0)
        return gradient

    def changes_without(self, blocks: Booleans) -> Floats:
        """Return how the mean changes without each of some blocks, and then without each band."""
        total = self.counts.sum()
        counts = self.counts[blocks, None, None]
        in_time = (counts * self.by_time.sum(axis=0) / total - self.by_time[blocks]) / (
            total - counts
        )
        in_bands = (self.by_band.mean(axis=0) - self.by_band) / (total * (1 - 1 / BANDS))
        return np.concatenate([in_time, in_bands])


class GridScore(NamedTuple):
    """A coefficient y has the score y * (linear + cubic * y^2 + tiled / (energy + offset)).

    The energy is the sum of the squares in its tile. The factors have the shape (bands, k, 1).
    """

    grid: Grid
    linear: Floats
    cubic: Floats
    tiled: Floats
    offset: Floats

    def of(self, sources: Array, mask: Booleans, which: slice) -> Array:
        """Return the score in time of `which` sources, of shape (sources, stretches, length)."""
        xp = namespace(sources)
        linear, cubic, tiled, offset = (
            beside(factor[:, which].astype(np.float32), sources) for factor in self[1:]
        )
        frames = self.grid.filled_tiles(mask).ravel()
        coefficients = self.grid.analyse(sources, frames)
        tiles = xp.reshape(coefficients, (*coefficients.shape[:2], self.grid.frames, -1))
        energies = tile_energies(tiles)
        weights = tiled / (energies + offset) + linear
        if self.cubic.any():
            weights += cubic * energies
        scores = xp.reshape(tiles * weights[:, :, None, :], coefficients.shape)
        return self.grid.synthesise(scores, frames, mask.shape)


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
            coefficients = likelihood.coefficients[grid_name]
            grid = coefficients.grid
            linear, cubic, tiled = np.zeros((3, *bands.powers.shape, 1))
            for name, shares in likelihood.shares.items():
                if OTHER_TERMS.get(name, name) != grid_name:
                    continue
                # A term is a mean over its own coefficients, which may leave a few samples out.
                scale = shares[:, None] * likelihood.samples / (coefficients.tiles * grid.span)
                weights = scale * point.terms[name].band_weights[:, :, None]
                if name == "light":
                    cubic += weights
                else:
                    linear += weights
                if name == grid_name:
                    tiled += scale * grid.frames
            if linear.any() or cubic.any():
                offset = grid.frames * bands.priors[:, :, None]
                parts.append(GridScore(grid, linear, cubic, tiled, offset))
        return cls(point.rows, parts)

    def unmixed(self, stretches: Array) -> Array:
        """Return the sources in stretches like those that the likelihood was made from."""
        xp = namespace(stretches)
        rows = beside(self.rows.astype(np.float32), stretches)
        return xp.reshape(rows @ xp.reshape(stretches, (len(self.rows), -1)), stretches.shape)

    def sums(self, sources: Array, mask: Booleans, cuts: Integers) -> GradientSums:
        """Sum the gradient over stretches of the sources (k, stretches, length).

        With the stretches end to end, block b holds the samples from cuts[b] to cuts[b + 1].
        """
        xp = namespace(sources)
        size = sources.shape[0]
        scores = xp.zeros_like(sources)

        def score(which: slice) -> None:
            for part in self.parts:
                scores[which, :, :] += part.of(sources[which, :, :], mask, which)

        in_tiles(score, size, mask.size, sources)
        sums = GradientSums.zeros(len(cuts) - 1, size)
        flat_scores = xp.reshape(scores, (size, -1))
        flat_sources = xp.reshape(sources, (size, -1))
        for block in np.flatnonzero(np.diff(cuts)).tolist():
            span = slice(int(cuts[block]), int(cuts[block + 1]))
            sums.by_time[block] = to_numpy(flat_scores[:, span] @ flat_sources[:, span].T)
            sums.counts[block] = np.count_nonzero(mask.ravel()[span])

        grid = Grid(min(BANDS, mask.shape[1]), 1)
        frames = grid.filled_tiles(mask).ravel()
        by_band = grid.analyse(scores, frames) @ grid.analyse(sources, frames).mT
        sums.by_band[: grid.bands] = to_numpy(by_band)
        return sums
