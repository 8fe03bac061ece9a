"""The likelihood of short-time spectra, and the sweeps that raise it.

Each source is Gaussian, with a variance of its own in each tile of the time-frequency plane. With
those variances held, the likelihood of one frequency's unmixing matrix W is

    2 log |det W| - sum over k of w_k V_k w_k',

where w_k is a row of W, and V_k is the covariance of the microphones with each frame divided by
the variance of source k. A sweep estimates the variances and then raises this.
"""

from functools import cached_property
from itertools import combinations

import numpy as np

from lagsep.arrays import Floats
from lagsep.convolutive.frames import (
    TINY,
    Matrices,
    Powers,
    Spectra,
    adjoint,
    band_means,
    power,
    spread_bands,
)

#: No tile's variance is taken to be below this share of its frequency's mean.
FLOOR = np.float32(1e-3)
#: Bands across which a variance is shared. At 16 kHz they are narrower than a voice's pitch.
_BANDS = 256
#: Added to a covariance's diagonal, relative to its mean: ten times single precision's rounding.
_LOADING = 1e-6


class FrameProducts:
    """The products x x' of each frame, from which a sweep needs only real matrix products."""

    def __init__(self, spectra: Spectra) -> None:
        n_frequencies, self.size, n_frames = spectra.shape
        self.rows, self.columns = np.triu_indices(self.size, 1)
        # The squares come first, then the real parts above the diagonal, then the imaginary parts.
        self.values = np.empty((n_frequencies, self.size**2, n_frames), np.float32)
        squares, real, imaginary = self._parts(self.values)
        squares[:] = power(spectra)
        for pair, (row, column) in enumerate(zip(self.rows, self.columns, strict=True)):
            product = spectra[:, row] * spectra[:, column].conj()
            real[:, pair] = product.real
            imaginary[:, pair] = product.imag
        self.means = np.einsum("fpt->fp", self.values)[..., None] / n_frames

    @cached_property
    def covariance(self) -> Matrices:
        """The covariance at each frequency, (frequencies, size, size)."""
        return self._matrices(self.means)[0].transpose(2, 0, 1)

    def weighted(self, weights: Powers) -> Matrices:
        """Return a weighted covariance for each source: (sources, size, size, frequencies).

        With the frequencies last, the arithmetic of these tiny matrices runs along long rows.
        """
        return self._matrices(self.values @ weights.mT / weights.shape[2])

    def powers(self, unmixing: Matrices, relative: bool = False) -> Powers:
        """Return each source's power in each tile, perhaps relative to its frequency's mean."""
        single = unmixing.astype(np.complex64)
        cross = 2 * single[..., self.rows] * single[..., self.columns].conj()
        factors = np.concatenate([power(single), cross.real, -cross.imag], axis=2)
        if relative:
            factors /= np.abs(factors @ self.means) + TINY
        powers = np.ascontiguousarray(factors) @ self.values
        return np.abs(powers, out=powers)  # Rounding can take a power below zero.

    def _matrices(self, means: Powers) -> Matrices:
        squares, real, imaginary = self._parts(np.ascontiguousarray(means.T))
        n_sources, _, n_frequencies = squares.shape
        matrices = np.empty((n_sources, self.size, self.size, n_frequencies), complex)
        diagonal = np.arange(self.size)
        matrices[:, diagonal, diagonal] = squares * (1 + _LOADING)
        above = real + 1j * imaginary
        matrices[:, self.rows, self.columns] = above
        matrices[:, self.columns, self.rows] = above.conj()
        return matrices

    def _parts(self, values: Powers) -> list[Powers]:
        return np.split(values, [self.size, self.size + len(self.rows)], axis=1)


def tile_variances(powers: Powers) -> Powers:
    """Return the mean power around each tile, over its own band and the two beside it.

    The powers have mean 1 at each frequency.
    """
    bands = band_means(powers, min(_BANDS, len(powers) - 1))
    padded = np.concatenate([bands[:1], bands, bands[-1:]])
    return spread_bands((padded[:-2] + bands + padded[2:]) / 3 + FLOOR, len(powers))


def sweep(unmixing: Matrices, products: FrameProducts) -> Matrices:
    """Estimate the variances, and update each row of the unmixing matrices."""
    _, n_sources, size = unmixing.shape
    weights = np.reciprocal(tile_variances(products.powers(unmixing, relative=True)))
    covariances = products.weighted(weights)
    if n_sources < size:
        # Iterative projection, with steady noise in the directions that hold no source.
        columns = regression(unmixing, products.covariance).transpose(2, 0, 1)
        solved = np.linalg.solve(covariances.transpose(0, 3, 1, 2), columns[..., None])
        unmixing = solved[..., 0].conj().swapaxes(0, 1)
    rows = np.ascontiguousarray(unmixing.transpose(1, 2, 0))
    for pair in map(list, combinations(range(n_sources), 2)):
        rows[pair] = _best_pair(rows[pair], covariances[pair[0]], covariances[pair[1]])
    return rows.transpose(2, 0, 1)


def variances(unmixing: Matrices, covariance: Matrices) -> Floats:
    """Return the variance of each source at each frequency, (frequencies, sources)."""
    return np.einsum("fkm,fmn,fkn->fk", unmixing, covariance, unmixing.conj()).real


def unit_variance(unmixing: Matrices, covariance: Matrices) -> Matrices:
    """Scale the rows so that each source has variance 1 at each frequency."""
    return unmixing / np.sqrt(variances(unmixing, covariance))[..., None]


def regression(unmixing: Matrices, covariance: Matrices) -> Matrices:
    """Return the mixing matrices that predict the microphones best from the sources."""
    _, n_sources, size = unmixing.shape
    if n_sources == size:
        return np.linalg.inv(unmixing)
    cross = unmixing @ covariance
    return adjoint(np.linalg.solve(cross @ adjoint(unmixing), cross))


def _best_pair(rows: Matrices, first: Matrices, second: Matrices) -> Matrices:
    """Return the best two combinations of two rows, given their sources' covariances.

    They are the eigenvectors of the 2 × 2 problem [[a, b], [b*, d]] u = λ [[e, g], [g*, h]] u
    (Ono 2012). The first source takes the smaller eigenvalue.
    """
    a, b, d = _projected(rows, first)
    e, g, h = _projected(rows, second)
    quadratic = e * h - power(g)
    linear = a * h + d * e - 2 * (b * g.conj()).real
    constant = a * d - power(b)
    root = np.sqrt(np.maximum(linear**2 - 4 * quadratic * constant, 0))
    smaller = 2 * constant / (linear + root)
    larger = (linear + root) / (2 * quadratic)
    # Where the eigenvalues are equal, any rows will do, and this keeps the present ones.
    keep = _LOADING * (a + d)
    top = (d - smaller * h + keep) * rows[0] - (b - smaller * g) * rows[1]
    bottom = (larger * e - a + keep) * rows[1] - (larger * g - b).conj() * rows[0]
    updated = np.array([top, bottom])
    return updated * power(updated).sum(axis=1, keepdims=True) ** -0.5


def _projected(rows: Matrices, covariance: Matrices) -> tuple[Matrices, Matrices, Matrices]:
    """Return the entries 00, 01 and 11 of the covariance of what two rows extract."""
    conjugates = rows.conj()
    products = covariance[:, 0] * conjugates[:, 0, None]
    for column in range(1, len(covariance)):
        products += covariance[:, column] * conjugates[:, column, None]
    top, bottom = products
    return (
        (rows[0] * top).sum(axis=0).real,
        (rows[0] * bottom).sum(axis=0),
        (rows[1] * bottom).sum(axis=0).real,
    )
