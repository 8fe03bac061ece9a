import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from lagsep import LagsepError, metrics

REFERENCE = json.loads((Path(__file__).parent / "reference/mixture.json").read_text())
INDICES = [metrics.minimum_distance_index, metrics.interference_index, metrics.amari_index]
SIZES, SEEDS = st.integers(2, 5), st.integers(0, 2**32 - 1)


@pytest.mark.parametrize("method", ["sobi", "sobi-def", "amuse", "jade"])
def test_indices_are_those_of_r(method):
    fit, mixing = REFERENCE[method], REFERENCE["true_mixing"]
    assert_allclose(metrics.minimum_distance_index(fit["unmixing"], mixing), fit["mdi"], 1e-9)
    assert_allclose(metrics.amari_index(fit["unmixing"], mixing), fit["amari"], 1e-9)


@given(SIZES, SEEDS)
def test_minimum_distance_is_the_least_over_all_orders_and_scales(size, seed):
    rng = np.random.default_rng(seed)
    unmixing, mixing = rng.standard_normal((size, 6)), rng.standard_normal((6, size))
    gain = unmixing @ mixing
    costs = np.array([np.linalg.lstsq(row[:, None], np.eye(size))[1] for row in gain])
    best = min(permutations(range(size)), key=lambda order: costs[order, range(size)].sum())
    expected = np.sqrt(costs[best, range(size)].sum() / (size - 1))
    assert_allclose(metrics.minimum_distance_index(unmixing, mixing), expected)
    assert_array_equal(metrics.match_components(unmixing, mixing).order, best)


def test_interference_is_equation_six():
    gain = [[1.0, -0.2, 0.1], [0.5, 0.0, -2.0], [0.0, 4.0, 0.0]]
    assert_allclose(metrics.interference_index(gain, np.eye(3)), (0.3 / 2 + 0.25 / 2 + 0) / 3)


@given(SIZES, SEEDS)
def test_order_sign_and_scale_are_no_error(size, seed):
    rng = np.random.default_rng(seed)
    mixing = np.linalg.qr(rng.standard_normal((size, size)))[0]
    estimate = mixing[:, rng.permutation(size)] * rng.choice([-1, 1], size)
    unmixing = estimate.T * rng.uniform(0.1, 10, (size, 1))
    assert_allclose([index(unmixing, mixing) for index in INDICES], 0, atol=1e-12)
    order, signs = metrics.match_components(unmixing, mixing)
    assert_allclose(estimate[:, order] * signs, mixing)


def test_tiny_errors_keep_their_digits():
    assert_allclose(metrics.minimum_distance_index([[1, 1e-12], [0, 1]], np.eye(2)), 1e-12)


@pytest.mark.parametrize("index", INDICES)
def test_extremes_and_bad_input(index):
    assert_allclose(index(np.ones((4, 4)), np.eye(4)), 1)
    assert index([[2.0]], [[3.0]]) == 0
    with pytest.raises(LagsepError, match="shapes"):
        index(np.ones((2, 3)), np.ones((2, 3)))
    with pytest.raises(LagsepError, match="finite and not all zero"):
        index([[1, 0], [0, 0]], np.eye(2))
