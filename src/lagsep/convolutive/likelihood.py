"""The likelihood of short-time spectra, and the sweeps that raise it.

Each source is Gaussian, with a variance of its own in each tile of the time-frequency plane. With
those variances held, the likelihood of one frequency's unmixing matrix W is

    2 log |det W| - sum over k of w_k V_k w_k',

where w_k is a row of W, and V_k is the covariance of the microphones with each frame divided by
the variance of source k. A sweep estimates the variances and then raises this.
"""

from collections.abc import Callable
from itertools import combinations
from typing import TypeAlias

import numpy as np

from lagsep.arrays import Floats
from lagsep.convolutive.frames import (
    Matrices,
    Powers,
    Spectra,
    adjoint,
    band_means,
    power,
    spread_bands,
)

#: Turns the sources' powers, which have mean 1 at each frequency, into their variances.
VarianceModel: TypeAlias = Callable[[Powers], Powers]

#: No tile's variance is taken to be below this share of its frequency's mean.
FLOOR = np.float32(1e-3)
#: Bands across which a variance is shared. At 16 kHz they are narrower than a voice's pitch.
_BANDS = 256
#: Added to a covariance's diagonal, relative to its mean: ten times single precision's rounding.
_LOADING = 1e-6


class Products:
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
        self.covariance = self.weighted(np.ones((n_frequencies, 1, n_frames), np.float32))[0]

    def weighted(self, weights: Powers) -> Matrices:
        """Return a weighted covariance for each source: (sources, frequencies, size, size)."""
        means = self.values @ weights.swapaxes(1, 2) / weights.shape[2]
        squares, real, imaginary = (part.transpose(2, 0, 1) for part in self._parts(means))
        matrices = np.empty((*squares.shape, self.size), complex)
        diagonal = np.arange(self.size)
        matrices[..., diagonal, diagonal] = squares * (1 + _LOADING)
        matrices[..., self.rows, self.columns] = real + 1j * imaginary
        matrices[..., self.columns, self.rows] = real - 1j * imaginary
        return matrices

    def powers(self, unmixing: Matrices) -> Powers:
        """Return the power of each source in each tile."""
        cross = 2 * unmixing[..., self.rows] * unmixing[..., self.columns].conj()
        factors = np.concatenate([power(unmixing), cross.real, -cross.imag], axis=2)
        powers = factors.astype(np.float32) @ self.values
        return np.abs(powers, out=powers)  # Rounding can take a power below zero.

    def _parts(self, values: Powers) -> list[Powers]:
        return np.split(values, [self.size, self.size + len(self.rows)], axis=1)


def frame_variances(powers: Powers) -> Powers:
    """Share one variance among all frequencies of a frame, which ties their sources together."""
    return np.broadcast_to(powers.mean(axis=0) + FLOOR, powers.shape)


def neighbourhood(powers: Powers) -> Powers:
    """Return the mean power around each tile, over its own band and the two beside it."""
    bands = band_means(powers, min(_BANDS, len(powers) - 1))
    padded = np.concatenate([bands[:1], bands, bands[-1:]])
    return spread_bands((padded[:-2] + bands + padded[2:]) / 3 + FLOOR, len(powers))


def tile_variances(powers: Powers) -> Powers:
    """Add a tile's own power to that around it, as a Student likelihood does."""
    return neighbourhood(powers) + powers


def sweep(unmixing: Matrices, products: Products, model: VarianceModel) -> Matrices:
    """Estimate the variances, and update each row of the unmixing matrices."""
    _, n_sources, size = unmixing.shape
    unmixing = unit_variance(unmixing, products.covariance)
    covariances = products.weighted(np.reciprocal(model(products.powers(unmixing))))
    if n_sources < size:
        # Iterative projection, with steady noise in the directions that hold no source.
        mixing = regression(unmixing, products.covariance)
        solved = np.linalg.solve(covariances, mixing.transpose(2, 0, 1)[..., None])
        unmixing = solved[..., 0].conj().swapaxes(0, 1)
    # With the frequencies last, the arithmetic of tiny matrices runs along long rows.
    rows = np.ascontiguousarray(unmixing.transpose(1, 2, 0))
    covariances = np.ascontiguousarray(covariances.transpose(0, 2, 3, 1))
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
    return updated / np.linalg.norm(updated, axis=1, keepdims=True)


def _projected(rows: Matrices, covariance: Matrices) -> tuple[Matrices, Matrices, Matrices]:
    """Return the entries 00, 01 and 11 of the covariance of what two rows extract."""
    top, bottom = ((covariance * row.conj()).sum(axis=1) for row in rows)
    return (
        (rows[0] * top).sum(axis=0).real,
        (rows[0] * bottom).sum(axis=0),
        (rows[1] * bottom).sum(axis=0).real,
    )
