"""SOBIdef: the sources one after another, strongest first (Illner et al., section 3)."""

from typing import Any

import numpy as np

from lagsep.asymptotics import deflation_errors
from lagsep.errors import LagsepError, is_whole
from lagsep.methods.base import Method
from lagsep.methods.lag_choice import AnySet
from lagsep.methods.whitening import AfterWhitening, Whitened
from lagsep.solvers import Diagonalization, Stopping, deflation


def solve(whitened: Whitened, stopping: Stopping, rng: int) -> Diagonalization:
    """Maximise each row's squared autocorrelations across the rows found before it."""
    stack = whitened.stack.astype(np.float64, copy=False)
    if whitened.start is not None:
        return deflation.refine(stack, whitened.start, stopping)
    return deflation.solve(stack, stopping, np.random.default_rng(rng))


def tune(whitened: Whitened, rng: Any) -> tuple[Whitened, dict[str, Any]]:
    """Turn `rng` into a seed, which a saved fit can hold and which repeats the fit."""
    if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
        rng = np.random.default_rng(rng).integers(1 << 53)  # JSON holds these exactly.
    if not is_whole(rng, 0):
        raise LagsepError(f"rng must be a seed of 0 or more, or a Generator, not {rng!r}.")
    return whitened, {"rng": int(rng)}


METHOD = Method(AfterWhitening(solve, tune), AnySet(), options={"rng": 0}, formula=deflation_errors)
