"""Which lags to compute, and which of them to use."""

import numpy as np

from lagsep.arrays import Array, Floats, beside, namespace, to_numpy
from lagsep.asymptotics import Sources, expected_leaks, symmetric_errors
from lagsep.errors import LagsepError
from lagsep.fitting.diagnose import effective_samples
from lagsep.methods import Method, Problem
from lagsep.methods.likelihood import FLOORS
from lagsep.parallel import transform_stack
from lagsep.separation import conventional_order
from lagsep.solvers import ROUGHLY, fast
from lagsep.spectra import autoregressive_spectra, best_orders, grid_size, prediction_filters
from lagsep.statistics.lags import ALL_CANDIDATES, CANDIDATES, describe_lags

_DEFAULT = CANDIDATES[0]
_ORDERS = tuple(range(1, 101))
_SPECTRAL_ORDER = 32
#: A component counts for no more interference than this. Most of a full EEG montage is past it
#: with any lags, and estimates of such large errors are too poor to rank the sets.
_HOPELESS = 0.1


def lags_to_offer(method: Method, n_samples: int, longest: int) -> tuple[int, ...]:
    """Return all the lags that "auto" may want, given the length of the longest segment."""
    wanted = {"set": ALL_CANDIDATES, "order": _ORDERS, "unused": _DEFAULT, "one": (1,)}[method.lags]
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
        lags = _ORDERS[: _best_order(offered)]
        note = f"Chose autoregressions of order {len(lags)} from the data, by AIC."
    else:
        lags = _best_set(method, offered)
        note = f"Chose lags {describe_lags(lags)} from the data, for the least estimated error."
    return offered.restricted(lags), [note]


def _best_set(method: Method, offered: Problem) -> tuple[int, ...]:
    """Estimate each candidate's error from one rough fit on all the lags, and take the least."""
    position = {lag: index for index, lag in enumerate(offered.lags)}
    candidates = [tuple(lag for lag in lags if lag in position) for lags in CANDIDATES]
    candidates = [lags for lags in dict.fromkeys(candidates) if lags]
    members = np.zeros((len(candidates), len(position)))
    for row, lags in zip(members, candidates, strict=True):
        row[[position[lag] for lag in lags]] = 1.0

    rotation = fast.solve(offered.stack, None, ROUGHLY).matrix
    rotated = transform_stack(rotation, offered.stack)
    profiles = to_numpy(namespace(rotated).linalg.diagonal(rotated)).T
    order = conventional_order(profiles)
    profiles = profiles[order]
    seen, signal, residual = _pair_sums(rotated, members)[..., order, :][..., order]
    known = offered.tapered(profiles)[:, : _SPECTRAL_ORDER + 1]
    spectra = autoregressive_spectra(known, grid_size(max(offered.lags) // 2), slack=0.2)

    totals = []
    for index, lags in enumerate(candidates):
        used = members[index] > 0
        n_samples = effective_samples(offered.pairs[1:][used])
        sources = Sources(lags, profiles[:, used], spectra)
        errors = symmetric_errors(sources)
        # A residual beyond twice what noise explains is misfit, such as sensor noise. It moves the
        # estimate as much as noise of that size would.
        expected = errors.freedom * errors.variances * seen[index] / n_samples
        misfit = np.maximum(residual[index] / (expected + expected.T + 1e-300), 1.0)
        if method.errors not in (None, symmetric_errors):
            errors = method.errors(sources)
        variances = errors.variances * misfit * seen[index] / (signal[index] + 1e-300)
        leaks = expected_leaks(variances / n_samples, errors.freedom / misfit, caution=1.0)
        interference = leaks.sum(axis=1)
        totals.append((interference / (1 + interference / _HOPELESS)).sum())
    # Another set must beat the default clearly, and the more so the poorer the fit.
    totals[0] *= max(0.95 - 0.4 * totals[0] / (_HOPELESS * len(profiles)), 0.75)
    return candidates[int(np.argmin(totals))]


def _pair_sums(rotated: Array, members: Floats) -> Floats:
    """Sum over each set of lags (sets, lags) what tells each pair of components apart.

    Returns three arrays (sets, k, k): the squared differences of autocorrelation as they are, the
    same once the pair is turned to its best angle for that set, and the squares left off the
    diagonal at that angle.
    """
    xp, sets = namespace(rotated), beside(members, rotated)
    diagonals, flat = xp.linalg.diagonal(rotated), xp.reshape(rotated, (members.shape[1], -1))
    differences = xp.reshape(diagonals[:, :, None] - diagonals[:, None, :], flat.shape)
    seen, mixed, off = (
        to_numpy(sets @ (one * other))
        for one, other in [(differences, differences), (differences, flat), (flat, flat)]
    )
    middle, radius = seen / 2 + 2 * off, np.sqrt((seen / 2 - 2 * off) ** 2 + 4 * mixed**2)
    return np.reshape([seen, middle + radius, (middle - radius) / 4], (3, -1, *rotated.shape[1:]))


def _best_order(offered: Problem) -> int:
    rotation = fast.solve(offered.stack, None, ROUGHLY).matrix
    known = offered.tapered(to_numpy(fast.diagonals(offered.stack, rotation)))
    known[:, 0] += FLOORS[-1]
    innovations = prediction_filters(known)[1]
    return max(1, int(best_orders(np.exp(np.log(innovations).mean(axis=0)), offered.pairs[0])))
