"""SOBIdef: the sources one after another, strongest first (Illner et al., section 3)."""

from numbers import Integral
from typing import Any

import numpy as np

from lagsep.asymptotics import deflation_errors
from lagsep.errors import LagsepError
from lagsep.methods.base import Method, Problem
from lagsep.solvers import Diagonalization, Stopping, deflation


def fit(problem: Problem, stopping: Stopping, rng: int) -> Diagonalization:
    """Maximise each row's squared autocorrelations across the rows found before it."""
    stack = problem.stack.astype(np.float64, copy=False)
    if problem.start is not None:
        return deflation.refine(stack, problem.start, stopping)
    return deflation.solve(stack, stopping, np.random.default_rng(rng))


def tune(problem: Problem, rng: Any) -> tuple[Problem, dict[str, Any]]:
    """Turn `rng` into a seed, which a saved fit can hold and which repeats the fit."""
    if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
        rng = np.random.default_rng(rng).integers(1 << 53)
    if not isinstance(rng, Integral) or int(rng) < 0:
        raise LagsepError(f"rng must be a seed of 0 or more, or a Generator, not {rng!r}.")
    return problem, {"rng": int(rng)}


METHOD = Method(fit, deflation_errors, options={"rng": 0}, tune=tune)
