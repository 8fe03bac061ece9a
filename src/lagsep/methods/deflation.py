"""SOBIdef: the sources one after another, strongest first (Illner et al., section 3)."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from lagsep.asymptotics import deflation_errors
from lagsep.diagonalize import Diagonalization, Stopping, deflation
from lagsep.errors import LagsepError
from lagsep.methods.base import Method, Problem


def fit(problem: Problem, stopping: Stopping, rng: int) -> Diagonalization:
    """Maximise each row's squared autocorrelations across the rows found before it."""
    stack = problem.stack.astype(np.float64, copy=False)
    if problem.start is not None:
        return deflation.refine(stack, problem.start, stopping)
    return deflation.solve(stack, stopping, np.random.default_rng(rng))


class _Seeded(Method):
    def settings(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Turn `rng` into a seed, which a saved fit can hold and which repeats the fit."""
        seed = super().settings(name, given)["rng"]
        if seed is None or isinstance(seed, np.random.Generator | np.random.SeedSequence):
            seed = np.random.default_rng(seed).integers(1 << 53)
        if not isinstance(seed, Integral) or int(seed) < 0:
            raise LagsepError(f"rng must be a seed of 0 or more, or a Generator, not {seed!r}.")
        return {"rng": int(seed)}


METHOD = _Seeded(fit, deflation_errors, options={"rng": 0})
