"""The search for zeros, against brute force on the dense covariance."""

from itertools import combinations, permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lagsep
from lagsep import simulate
from lagsep.inference import search
from lagsep.inference.estimate import Estimate
from lagsep.inference.search import bound
from lagsep.inference.search.columns import search_columns
from lagsep.inference.search.descent import Sweep
from lagsep.metrics import match_components, minimum_distance_index

pytestmark = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")


def half_zeros(size, n_samples, seed, covariance="jackknife"):
    rng = np.random.default_rng(seed)
    zeros = np.zeros((size, size), bool)
    zeros[~np.eye(size, dtype=bool)] = rng.permutation(size * (size - 1)) < size**2 // 2
    truth = simulate.mixture(size, n_samples, simulate.mixing_matrix(zeros, rng=rng), rng=rng)
    return truth, lagsep.infer(lagsep.separate(truth.data, 10), truth.data, covariance)


def brute_force(inference, penalty, modified):
    """Score every pattern that leaves some permutation of non-zeros."""
    size, covariance = inference.separation.n_components, inference.covariance()
    values, precision = inference.separation.mixing.ravel(order="F"), np.linalg.inv(covariance)
    diagonals = np.array(list(permutations(range(size)))) + size * np.arange(size)
    best, least = np.zeros(size**2, bool), 0.0
    for count in range(1, size**2 - size + 1):
        sets = np.array(list(combinations(range(size**2), count)))
        block, some = (sets[:, :, None], sets[:, None, :]), values[sets, None]
        weighted = precision[block] @ some if modified else np.linalg.solve(covariance[block], some)
        masks = np.zeros((len(sets), size**2), bool)
        np.put_along_axis(masks, sets, True, axis=1)
        costs = (some * weighted).sum(axis=(1, 2)) - penalty * count
        costs[masks[:, diagonals].any(axis=2).all(axis=1)] = np.inf
        if costs.min() < least:
            best, least = masks[costs.argmin()], costs.min()
    return best.reshape(size, size).T


@pytest.mark.parametrize("criterion", ["aic", "bic", "ebic", "bic-mod", "aic-mod"])
@pytest.mark.parametrize(("size", "seed"), [*((3, seed) for seed in range(8)), (4, 0), (4, 1)])
def test_equals_brute_force(size, seed, criterion):
    inference = half_zeros(size, 300, seed, ["jackknife", "asymptotic"][seed % 2])[1]
    pattern = inference.select_pattern(criterion, undecided=False)
    assert pattern.optimal
    expected = brute_force(inference, pattern.penalty, criterion.endswith("mod"))
    assert_array_equal(pattern.zeros, expected)


@pytest.mark.parametrize("modified", [False, True])
def test_branch_and_bound_needs_no_good_start(modified, monkeypatch):
    monkeypatch.setattr(search, "_local_search", lambda _, some, c: (some & False, "none"))
    monkeypatch.setattr(search, "descend_modified", lambda _, some, c, start: some & False)
    inference = half_zeros(4, 3000, 2)[1]
    pattern = inference.select_pattern(4, undecided=False, modified=modified)
    assert pattern.zeros.any()
    assert_array_equal(pattern.zeros, brute_force(inference, 4, modified))


@pytest.mark.parametrize("seed", range(3))
def test_proves_its_optimum_at_six_channels(seed):
    pattern = half_zeros(6, 10_000, seed)[1].select_pattern(undecided=False)
    assert pattern.optimal
    assert pattern.search == "branch and bound"


def test_claims_no_proof_past_the_work_limit(monkeypatch):
    monkeypatch.setattr(bound, "WORK", 1e3)
    pattern = half_zeros(6, 2000, 0)[1].select_pattern("aic")
    assert not pattern.optimal
    assert "work limit" in pattern.search


def test_finds_the_pattern_of_twenty_sources_and_gains_accuracy():
    truth, inference = half_zeros(20, 50_000, 0)
    fit, pattern = inference.separation, inference.select_pattern("ebic")
    assert_array_equal(
        pattern.zeros[:, match_components(fit.unmixing, truth.mixing).order], truth.zeros
    )
    plain = minimum_distance_index(fit.unmixing, truth.mixing)
    assert minimum_distance_index(pattern.separation().unmixing, truth.mixing) < plain / 2
    # The search that larger matrices are left with gets there by itself.
    estimate, everywhere = (
        Estimate.of(fit.mixing, inference.errors.of_directions(), 20),
        np.ones((20, 20), bool),
    )
    assert_array_equal(search_columns(estimate, everywhere, pattern.penalty), pattern.zeros)


def test_flips_equal_a_fresh_sweep():
    rng = np.random.default_rng(0)
    values, covariance = rng.standard_normal(7), np.cov(rng.standard_normal((7, 20)))
    sweep = Sweep(values, covariance, np.arange(7) < 3)
    for entry in [5, 1, 6, 5, 3]:
        sweep.flip(entry)
    fresh = Sweep(values, covariance, np.isin(np.arange(7), [0, 2, 3, 6]))
    assert_array_equal(sweep.zeros, fresh.zeros)
    assert_allclose(sweep.matrix, fresh.matrix)
    assert_allclose(sweep.values, fresh.values)


@pytest.mark.parametrize("seed", [3273, 3371])
def test_a_weak_pair_is_not_left_turned_the_wrong_way(seed):
    """In these draws, a single descent ends with a few false zeros that lock out the true ones."""
    rng = np.random.default_rng(seed)
    zeros = (rng.random((20, 20)) < 0.53) & ~np.eye(20, dtype=bool)
    truth = simulate.mixture(20, 50_000, simulate.mixing_matrix(zeros, rng=rng), rng=rng)
    fit = lagsep.separate(truth.data, 10)
    pattern = lagsep.infer(fit, truth.data).select_pattern("ebic")
    order = match_components(fit.unmixing, truth.mixing).order
    assert np.array_equal(pattern.zeros[:, order], zeros & ~pattern.undecided[order])
