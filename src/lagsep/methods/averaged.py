"""The estimators that need one eigendecomposition: AMUSE and the averaged TDSEP."""

import numpy as np

from lagsep.asymptotics import averaged_errors
from lagsep.methods.base import Method, Problem
from lagsep.solvers import Diagonalization, Stopping


def fit(problem: Problem, stopping: Stopping) -> Diagonalization:
    """Diagonalise the mean of the lagged covariances (Ziehe and Müller, "Averaging")."""
    return Diagonalization(np.linalg.eigh(problem.stack.sum(axis=0))[1].T)


METHOD = Method(fit, averaged_errors)
#: With one lag this is AMUSE, and the method of Molgedey and Schuster.
AMUSE = Method(fit, averaged_errors, lags="one")
