"""Ziehe and Müller's eq. (4): lagged covariances and nonlinear ones, by a gradient method.

Without a constraint the cost is least at an unmixing matrix of zero, so it is minimised over
rotations of the whitened signals.
"""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from lagsep.asymptotics import PairErrors, Sources, symmetric_errors
from lagsep.errors import LagsepError, choose, is_whole
from lagsep.methods.base import Method, Model
from lagsep.methods.hybrid_cost import Cost, guide_expansion
from lagsep.methods.lag_choice import AnySet
from lagsep.methods.nonlinear import FUNCTIONS, Term
from lagsep.methods.sandwich import sandwich_errors
from lagsep.methods.whitening import AfterWhitening, Whitened
from lagsep.parallel import own_threads
from lagsep.solvers import Diagonalization, Stopping, fast
from lagsep.solvers.ascent import Memory, ascend
from lagsep.solvers.result import ROUGHLY
from lagsep.statistics import Statistics
from lagsep.statistics.samples import AllSamples

#: Odd functions alone also vanish at 45 degrees between two sources of one distribution, and
#: even ones alone are flat at the solution. The last pair responds to skewness.
_DEFAULT_PAIRS = (("odd-bell", "identity"), ("even-bell", "even-bell"), ("even-bell", "identity"))
#: A looser tolerance stops on the plateau round a saddle, where several sources are still mixed.
_GUIDED = Stopping(tol=1e-4, max_iter=300)
#: Steps larger than this are taken in float32.
_COARSE = 2e-5


@own_threads()
def solve(
    whitened: Whitened, stopping: Stopping, linear_weight: float, **nonlinear: Any
) -> Diagonalization:
    """Minimise eq. (4), from components that are as far from white Gaussian noise as can be."""
    terms = nonlinear_terms(whitened.lags, **nonlinear)
    if not terms:
        return fast.solve(whitened.stack, whitened.start, stopping)
    stack = whitened.stack.astype(np.float64)
    cost = Cost(stack * linear_weight**0.5, whitened.samples, terms)
    coarse = replace(cost, samples=whitened.samples.astype(np.float32))
    rotation = whitened.start
    if rotation is None:
        rotation = fast.solve(stack, None, ROUGHLY).matrix
        rotation = ascend(
            partial(guide_expansion, cost.stack, coarse.samples), rotation, _GUIDED
        ).matrix
    memory = Memory()
    rough = ascend(
        coarse.expansion, rotation, replace(stopping, tol=max(stopping.tol, _COARSE)), memory
    )
    if stopping.tol >= _COARSE and rough.converged:
        return rough
    if not (left := stopping.max_iter - rough.n_iter):
        return stopping.result(rough.matrix, rough.n_iter, max(rough.step, _COARSE))
    found = ascend(cost.expansion, rough.matrix, replace(stopping, max_iter=left), memory)
    return replace(found, n_iter=rough.n_iter + found.n_iter)


def nonlinear_terms(
    lags: tuple[int, ...], f: Any, g: Any, nonlinear_weight: float, nonlinear_lags: int | str
) -> list[Term]:
    """List the matrices of the second term, from the method's options."""
    pairs = _DEFAULT_PAIRS if f is None else zip(f, g, strict=True)
    used = (0, *(lags if isinstance(nonlinear_lags, str) else lags[:nonlinear_lags]))
    terms = [Term(f, g, lag, nonlinear_weight) for f, g in pairs for lag in used]
    return terms if nonlinear_weight else []


def rough_errors(statistics: Statistics, model: Model, sources: Sources) -> PairErrors:
    """Treat the first term as more covariances, with the identity for f and g."""
    nonlinear = dict(model.options)
    linear_weight = nonlinear.pop("linear_weight")
    linear = symmetric_errors(sources)
    terms = nonlinear_terms(sources.lags, **nonlinear)
    if not terms:
        return linear
    if not linear_weight:
        return sandwich_errors(statistics, model, sources, terms)
    terms += [Term("identity", "identity", lag, linear_weight) for lag in sources.lags]
    return sandwich_errors(statistics, model, sources, terms, linear.freedom)


def tune(whitened: Whitened, **options: Any) -> tuple[Whitened, dict[str, Any]]:
    """Check the options, and make lists of `f` and `g`."""
    weights = ("linear_weight", "nonlinear_weight")
    for option in weights:
        if not (isinstance(weight := options[option], Real) and 0 <= float(weight) < np.inf):
            raise LagsepError(f"{option} must be a number of 0 or more, not {weight!r}.")
        options[option] = float(weight)
    if not any(options[option] for option in weights):
        raise LagsepError("linear_weight and nonlinear_weight are both 0, so no cost is left.")
    count = options["nonlinear_lags"]
    if not (is_whole(count, 0) or str(count) == "all"):
        raise LagsepError(
            f"nonlinear_lags says how many of the lags the second term uses besides lag 0: "
            f"a whole number or 'all', not {count!r}."
        )
    if options["f"] is not None or options["g"] is not None:
        options["f"], options["g"] = _paired_names(options["f"], options["g"])
    return whitened, options


def _paired_names(f: Any, g: Any) -> tuple[list[str], list[str]]:
    """Repeat a single name to match a list. A function that is not given is the identity."""
    sides = ["identity" if side is None else side for side in (f, g)]
    left, right = (list(side) if isinstance(side, list | tuple) else [side] for side in sides)
    for name in left + right:
        choose(FUNCTIONS, name, "function")
    count = max(len(left), len(right))
    if not {len(left), len(right)} <= {1, count} - {0}:
        raise LagsepError(f"f has {len(left)} functions and g has {len(right)}. They go in pairs.")
    return left * (count // len(left)), right * (count // len(right))


METHOD = Method(
    AfterWhitening(solve, tune),
    AnySet(),
    gather=AllSamples.read,
    options={
        "f": None,
        "g": None,
        "linear_weight": 1.0,
        "nonlinear_weight": 1.0,
        "nonlinear_lags": 0,
    },
    rough_errors=rough_errors,
    remedy=(
        "Neither their autocorrelations at these lags nor their distributions set them apart. No "
        "method can separate Gaussian sources that have one spectrum."
    ),
)
