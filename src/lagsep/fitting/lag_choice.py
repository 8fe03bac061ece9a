"""Which lags to compute, and which of them to use."""

import numpy as np

from lagsep.arrays import Floats, to_numpy
from lagsep.asymptotics import PairErrors, Sources, symmetric_errors
from lagsep.diagonalize import Stopping, fast
from lagsep.errors import LagsepError
from lagsep.fitting.diagnose import effective_samples, expected_leaks
from lagsep.methods import Method, Problem
from lagsep.moments import describe_lags
from lagsep.spectra import autoregressive_spectra, grid_size, prediction_filters

_DEFAULT = tuple(range(1, 13))
_LONG = tuple(range(1, 101))
#: The sets that "auto" chooses from. A longer reach than 320 would double the cost of the pass.
_CANDIDATES = (
    _DEFAULT,
    (1, 2, 3, 4),
    tuple(range(1, 33)),
    _LONG,
    (1, 2, 3, 4, 6, 8, 11, 16, 22, 30, 40, 60, 80, 120, 160, 240, 320),
    tuple(range(10, 321, 10)),
)
_ALL = tuple(sorted(set().union(*_CANDIDATES)))
#: Another set replaces the default only if its estimated error is smaller by this factor.
_MARGIN = 0.95
#: Rough fits are enough to compare the sets.
_PILOT = Stopping(tol=0.02, max_iter=20)


def lags_to_offer(
    method: Method, n_samples: float = np.inf, longest: float = np.inf
) -> tuple[int, ...]:
    """Return all the lags that "auto" may want, given the length of the longest segment."""
    wanted = {"set": _ALL, "order": _LONG, "unused": _DEFAULT, "one": (1,)}[method.lags]
    reach = max(1, min(longest / 2, max(n_samples / 10, max(_DEFAULT))))
    return wanted if wanted[-1] <= reach else tuple(lag for lag in wanted if lag <= reach)


def given_lags(
    method: Method, name: str, lags: tuple[int, ...]
) -> tuple[tuple[int, ...], list[str]]:
    """Return those of the user's lags that a method uses, and a note if that is not all."""
    if method.lags == "order" and lags != tuple(range(1, len(lags) + 1)):
        raise LagsepError(
            f"Method {name!r} fits autoregressions, so it needs all lags from 1 to their order, "
            f"not {describe_lags(lags)}. Pass the order, as in lags={max(lags)}."
        )
    if method.lags == "one" and len(lags) > 1:
        return lags[:1], [
            f"Method {name!r} uses one lag, so it took the first, {lags[0]}. "
            f"To use another, give it alone in a list: lags=[{lags[-1]}]."
        ]
    return lags, []


def choose_lags(method: Method, offered: Problem) -> tuple[Problem, list[str]]:
    """Choose among the lags on offer from the data, and say what was chosen."""
    if method.lags in ("one", "unused") or offered.stack.shape[1] == 1:
        return offered.restricted(offered.lags[: len(_DEFAULT)]), []
    if method.lags == "order":
        lags = _LONG[: _best_order(offered)]
        note = f"Chose autoregressions of order {len(lags)} from the data, by AIC."
    else:
        lags = _best_set(method, offered)
        note = f"Chose lags {describe_lags(lags)} from the data, for the least estimated error."
    return offered.restricted(lags), [note]


def _best_set(method: Method, offered: Problem) -> tuple[int, ...]:
    available = set(offered.lags)
    candidates = [tuple(lag for lag in lags if lag in available) for lags in _CANDIDATES]
    if not available <= set(_ALL):
        candidates.append(offered.lags)
    candidates = [lags for lags in dict.fromkeys(candidates) if lags]
    errors = [_estimated_error(method, offered, lags) for lags in candidates]
    errors[0] *= _MARGIN
    return candidates[int(np.argmin(errors))]


def _estimated_error(method: Method, offered: Problem, lags: tuple[int, ...]) -> float:
    problem = offered.restricted(lags)
    everything = _pilot(problem, offered)
    columns = [offered.lags.index(lag) for lag in lags]
    spectra = autoregressive_spectra(offered.tapered(everything)[:, :33], grid_size(max(lags)))
    formula = method.errors or symmetric_errors
    errors: PairErrors = formula(Sources(lags, everything[:, columns], spectra))
    return float(expected_leaks(errors, effective_samples(problem), caution=1.0).sum())


def _best_order(offered: Problem) -> int:
    known = offered.tapered(_pilot(offered, offered))[:, : len(_LONG) + 1]
    known[:, 0] += 1e-4
    innovations = prediction_filters(known)[1]
    criterion = offered.pairs[0] * np.log(innovations).mean(axis=0) + 2 * np.arange(known.shape[1])
    return max(1, int(np.argmin(criterion)))


def _pilot(problem: Problem, offered: Problem) -> Floats:
    """Fit roughly, and return the components' autocorrelations (k, lags) at every lag on offer."""
    rotation = fast.solve(problem.stack, None, _PILOT).matrix
    autocorrelations = to_numpy(fast.diagonals(offered.stack, rotation))
    return autocorrelations
