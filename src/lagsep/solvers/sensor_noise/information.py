"""Fisher's information and the gradient of the Whittle likelihood.

The powers of one cell touch no other cell, so they are eliminated cell by cell. What is left is one
dense system in the shared parameters: the mixing matrix and then the cepstra, each row by row.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.solvers.sensor_noise.model import NoisyMixture
from lagsep.statistics.cells import Cells

#: A column's size trades against its powers. This much damping settles that, and nothing else.
LEAST_DAMPING = 1e-7


class Gradient(NamedTuple):
    """That of the log-likelihood, in the shared parameters and in the powers (cells, k)."""

    shared: Floats
    powers: Floats

    @classmethod
    def at(cls, model: NoisyMixture, cells: Cells) -> "Gradient":
        """Compute it."""
        size = model.mixing.shape[1]
        errors = cells.products - cells.counts[:, None, None] * model.covariances
        pulls = model.precisions @ (errors @ model.filters)
        variances = np.einsum("bic,ic->bc", pulls, model.columns) / 2
        mixing = np.einsum("bij,bj->ij", pulls[:, :, :size], model.powers)
        cepstra = model.cosines.T @ (variances[:, size:] * model.noise)
        cepstra = cepstra.ravel() - model.prior @ model.surprise
        return cls(np.concatenate([mixing.ravel(), cepstra]), variances[:, :size])


class Step(NamedTuple):
    """A change to each part of a model, and the gain in log-likelihood that it should bring."""

    mixing: Floats
    cepstra: Floats
    powers: Floats
    gain: float


@dataclass(frozen=True, eq=False)
class Information:
    """Fisher's information at a model, with the powers eliminated.

    Attributes
    ----------
    model : NoisyMixture
    reduced : ndarray of shape (shared, shared)
        The Schur complement.
    coupling : ndarray of shape (cells, k, shared)
        How far the best powers fall as the shared parameters rise.
    inverses : ndarray of shape (cells, k, k)
        Of the powers' own information. Zero for those that are held at their bound.
    """

    model: NoisyMixture
    reduced: Floats
    coupling: Floats
    inverses: Floats

    @classmethod
    def at(cls, model: NoisyMixture, counts: Floats, free: Booleans) -> Self:
        """Compute it for cells with these `counts`, in which only the `free` powers may move."""
        n_cells, size = model.powers.shape
        # With K the precision and V the columns, G = V'KV. The variances of columns c and d have
        # the information G[c, d]^2 / 2, and that of c with A[i, j] has (KV)[i, c] G[c, j] P[j].
        gram = model.columns.T @ model.filters
        among_variances = counts[:, None, None] * gram**2 / 2
        weighted = counts[:, None, None] * gram[:, :, :size] * model.powers[:, None, :]
        with_mixing = model.filters.mT[:, :, :, None] * weighted[:, :, None, :]
        # The derivatives of the sensors' variances by their cepstra: (cells, terms, sensors).
        slopes = model.cosines[:, :, None] * model.noise[:, None, :]
        with_cepstra = among_variances[:, :, None, size:] * slopes[:, None]
        # Each variance with each shared parameter: (cells, columns, shared).
        flat = (n_cells, gram.shape[1], -1)
        with_shared = np.concatenate(
            [with_mixing.reshape(flat), with_cepstra.reshape(flat)], axis=2
        )

        n_mixing = model.mixing.size
        n_shared = with_shared.shape[2]
        shared = np.empty((n_shared, n_shared))
        shared[:n_mixing, :n_mixing] = _among_mixing(model, counts, weighted[:, :size])
        by_sensor = slopes.T @ with_shared[:, size:].transpose(1, 0, 2)
        shared[n_mixing:] = by_sensor.transpose(1, 0, 2).reshape(-1, n_shared)
        shared[:n_mixing, n_mixing:] = shared[n_mixing:, :n_mixing].T
        shared[n_mixing:, n_mixing:] += model.prior

        inverses = _inverses(among_variances[:, :size, :size], free)
        coupling = inverses @ with_shared[:, :size]
        shared -= with_shared[:, :size].reshape(-1, n_shared).T @ coupling.reshape(-1, n_shared)
        return cls(model, shared, coupling, inverses)

    def steps(self, gradients: list[Gradient], damping: float = LEAST_DAMPING) -> list[Step]:
        """Return the scoring step for each gradient."""
        model = self.model
        n_mixing = model.mixing.size
        coupling = self.coupling.reshape(model.powers.size, -1)
        pulls = np.array([each.shared - each.powers.ravel() @ coupling for each in gradients])
        matrix = self._damped(damping)
        # This keeps a vanishing noise from falling by more than a factor of e in one step.
        cepstra = np.arange(n_mixing, len(matrix))
        matrix[cepstra, cepstra] += np.abs(pulls[:, n_mixing:].mean(axis=0))

        steps = []
        changes = np.linalg.solve(matrix, pulls.T).T
        for gradient, pull, change in zip(gradients, pulls, changes, strict=True):
            own = (self.inverses @ gradient.powers[:, :, None])[:, :, 0]
            step = Step(
                mixing=change[:n_mixing].reshape(model.mixing.shape),
                cepstra=change[n_mixing:].reshape(model.cepstra.shape),
                powers=own / (1 + damping) - self.coupling @ change,
                gain=float(change @ pull + np.vdot(own, gradient.powers)) / 2,
            )
            steps.append(step)
        return steps

    def _damped(self, damping: float) -> Floats:
        return self.reduced + np.diag(damping * np.abs(self.reduced.diagonal()) + LEAST_DAMPING)


def power_covariances(model: NoisyMixture, counts: Floats) -> Floats:
    """Return the covariance (cells, k, k) of each cell's powers, if all else were known."""
    gram = model.mixing.T @ model.precisions @ model.mixing
    return _inverses(counts[:, None, None] * gram**2 / 2, np.ones(model.powers.shape, bool))


def _among_mixing(model: NoisyMixture, counts: Floats, weighted: Floats) -> Floats:
    """Return the information between A[i, j] and A[m, l], given `weighted` = count G[j, l] P[l].

    It is the sum over cells of count P[j] P[l] (K[i, m] G[j, l] + (KA)[i, l] (KA)[m, j]).
    """
    n_signals, size = model.mixing.shape
    n_cells = len(counts)
    inner = (weighted * model.powers[:, :, None]).reshape(n_cells, -1)
    first = model.precisions.reshape(n_cells, -1).T @ inner
    first = first.reshape(n_signals, n_signals, size, size).transpose(0, 2, 1, 3)
    outer = (model.filters[:, :, :size] * model.powers[:, None, :]).reshape(n_cells, -1)
    second = outer.T * counts @ outer
    second = second.reshape(n_signals, size, n_signals, size).transpose(0, 3, 2, 1)
    return (first + second).reshape(n_signals * size, -1)


def _inverses(matrices: Floats, free: Booleans) -> Floats:
    """Invert the `free` rows and columns of each matrix, and give zeros for the others."""
    pairs = free[:, :, None] & free[:, None, :]
    diagonals = np.einsum("bii->bi", matrices)
    added = np.where(free & (diagonals > 0), LEAST_DAMPING * diagonals, 1.0)
    return np.linalg.inv(matrices * pairs + added[:, :, None] * np.eye(free.shape[1])) * pairs
