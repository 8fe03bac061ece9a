"""The separation of an array of short-time spectra: sweeps and alignments, in order."""

import numpy as np

from lagsep.convolutive.alignment import aligned_order
from lagsep.convolutive.frames import Matrices, Spectra, adjoint, covariance_of
from lagsep.convolutive.likelihood import FrameProducts, regression, sweep, unit_variance
from lagsep.convolutive.model import RoomModel

#: With fewer frames than this, chance likenesses in time would spoil the order of the sources.
FRAMES_TO_ALIGN = 64


def separate_spectra(spectra: Spectra, n_sources: int, start: Matrices | None = None) -> RoomModel:
    """Fit one unmixing matrix to each frequency.

    Parameters
    ----------
    spectra : ndarray of shape (frequencies, microphones, frames)
        Of a frame whose length is a power of two. Their covariances must not be singular.
    n_sources : int
    start : ndarray of shape (frequencies, n_sources, microphones), optional
        Unmixing matrices to improve.
    """
    covariance = covariance_of(spectra)
    # The sweeps work on what the start extracts. The microphones themselves are too alike at low
    # frequencies for single precision.
    basis = _whitening(covariance, n_sources) if start is None else start
    basis = unit_variance(_completed(basis, covariance), covariance)
    products = FrameProducts(basis.astype(np.complex64) @ spectra)

    def swept(unmixing: Matrices, n_sweeps: int) -> Matrices:
        for _ in range(n_sweeps):
            unmixing = sweep(unmixing, products)
        return unmixing

    def aligned(unmixing: Matrices) -> Matrices:
        order = aligned_order(products.powers(unmixing), regression(unmixing @ basis, covariance))
        return np.take_along_axis(unmixing, order[..., None], axis=1)

    unmixing = np.tile(np.eye(n_sources, spectra.shape[1], dtype=complex), (len(spectra), 1, 1))
    n_sweeps = n_sources + 1  # More sources take longer to settle.
    if start is None:
        unmixing = aligned(swept(unmixing, n_sweeps))
    unmixing = swept(unmixing, n_sweeps)
    if spectra.shape[2] >= FRAMES_TO_ALIGN:
        unmixing = aligned(unmixing)
    return RoomModel.of(sweep(unmixing, products) @ basis, covariance)


def _whitening(covariance: Matrices, n_sources: int) -> Matrices:
    """Return rows that extract uncorrelated signals from each frequency's strongest directions."""
    values, vectors = np.linalg.eigh(covariance)
    principal = adjoint(vectors / np.sqrt(values)[:, None])
    if n_sources < covariance.shape[1]:
        return principal[:, -n_sources:]
    return vectors @ principal  # Each signal is then nearest to one microphone at all frequencies.


def _completed(rows: Matrices, covariance: Matrices) -> Matrices:
    """Make the matrices square, with rows that extract what is uncorrelated with the others."""
    _, n_sources, size = rows.shape
    if n_sources == size:
        return rows
    root = np.linalg.cholesky(covariance)
    rest = np.linalg.qr(adjoint(rows @ root), mode="complete").Q[..., n_sources:]
    return np.concatenate([rows, adjoint(rest) @ np.linalg.inv(root)], axis=1)
