"""The symmetric estimator: SOBI, SOBIsym and TDSEP are three names for it."""

from lagsep.arrays import beside
from lagsep.asymptotics import symmetric_errors
from lagsep.errors import choose
from lagsep.methods.base import Method, Problem
from lagsep.solvers import ROTATION_SOLVERS, Diagonalization, Stopping


def fit(problem: Problem, stopping: Stopping, solver: str) -> Diagonalization:
    """Maximise the sum of the squared diagonals over rotations (Illner et al., eq. 2)."""
    start = None if problem.start is None else beside(problem.start, problem.stack)
    return choose(ROTATION_SOLVERS, solver, "solver")(problem.stack, start, stopping)


METHOD = Method(fit, symmetric_errors, options={"solver": "auto"}, on_device=True)
