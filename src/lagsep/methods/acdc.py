"""ACDC as Illner et al. run it (section 3.1): on whitened data, with lag 0 in the stack."""

import numpy as np

from lagsep.methods.base import Method, Problem
from lagsep.solvers import Diagonalization, Stopping, acdc, fast
from lagsep.solvers.result import ROUGHLY


def fit(problem: Problem, stopping: Stopping) -> Diagonalization:
    """Fit the identity and the lagged covariances by least squares, from a rough SOBI estimate."""
    stack = np.concatenate([np.eye(problem.stack.shape[1])[None], problem.stack])
    start = fast.solve(stack[1:], None, ROUGHLY).matrix if problem.start is None else problem.start
    return acdc.refine(stack, start, stopping)


METHOD = Method(fit, None, orthogonal=False)
