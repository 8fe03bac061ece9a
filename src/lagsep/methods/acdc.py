"""ACDC as Illner et al. run it (section 3.1): on whitened data, with lag 0 in the stack."""

import numpy as np

from lagsep.asymptotics import PairErrors, Sources, symmetric_errors
from lagsep.methods.base import Method, Model
from lagsep.methods.lag_choice import AnySet
from lagsep.methods.whitening import AfterWhitening, Whitened
from lagsep.solvers import ROUGHLY, Diagonalization, Stopping, acdc, fast
from lagsep.statistics import Statistics


def solve(whitened: Whitened, stopping: Stopping) -> Diagonalization:
    """Fit the identity and the lagged covariances by least squares, from a rough SOBI estimate."""
    start = whitened.start
    if start is None:
        start = fast.solve(whitened.stack, None, ROUGHLY).matrix
    identity = np.eye(len(start))
    return acdc.refine(np.concatenate([identity[None], whitened.stack]), start, stopping)


def rough_errors(statistics: Statistics, model: Model, sources: Sources) -> PairErrors:
    """Take SOBI's errors: it fits the same covariances, and differs only in holding lag 0 exact."""
    return symmetric_errors(sources)


METHOD = Method(AfterWhitening(solve, orthogonal=False), AnySet(), rough_errors=rough_errors)
