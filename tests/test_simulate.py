import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import lagsep
from lagsep import LagsepError, metrics, simulate
from lagsep.simulate import ARMA

PROCESSES = [
    *(process for model in simulate.MODELS.values() for process in model),
    ARMA(),
    ARMA([0.999]),
    ARMA([1.9, -0.995], [0.5]),
    ARMA([0.0] * 69 + [0.5]),
]


def impulse_response(process, length=40_000):
    return lfilter([1, *process.ma], [1, *np.negative(process.ar)], np.eye(1, length)[0])


def kurtosis(values):
    return (values**4).mean(axis=0) / (values**2).mean(axis=0) ** 2 - 3


def test_models_are_those_of_the_reference_numbers():
    reference = json.loads(
        (Path(__file__).parent / "reference/limiting_covariance.json").read_text()
    )
    assert list(simulate.MODELS) == list(reference)
    for name, model in simulate.MODELS.items():
        assert [list(process.ar) for process in model] == reference[name]["ar"]
        assert [list(process.ma) for process in model] == reference[name]["ma"]


@pytest.mark.parametrize("process", PROCESSES)
def test_autocorrelations_are_those_of_the_impulse_response(process):
    response = impulse_response(process)
    expected = np.correlate(np.append(response, np.zeros(200)), response) / (response @ response)
    for longest in (0, 1, 200):
        assert_allclose(process.autocorrelations(longest), expected[: longest + 1], atol=1e-10)


@pytest.mark.parametrize("process", PROCESSES)
def test_series_is_stationary_from_its_first_sample(process):
    weights = np.array([process.driven_by(unit) for unit in np.eye(process.memory + 150)])
    lags = np.abs(np.subtract.outer(np.arange(150), np.arange(150)))
    assert_allclose(weights.T @ weights, process.autocorrelations(149)[lags], atol=1e-9)


@pytest.mark.parametrize("process", PROCESSES)
def test_long_series_is_the_filtered_noise(process):
    noise = np.random.default_rng(0).standard_normal(5_003)
    series = process.driven_by(np.append(np.zeros(process.memory), noise))
    expected = lfilter([1, *process.ma], [1, *np.negative(process.ar)], noise)
    assert_allclose(series, expected / np.linalg.norm(impulse_response(process)), atol=1e-9)


@pytest.mark.parametrize("ar", [[1.0], [-1.2], [1, 0.8, 0.6], [2, -1], [0.5, 0.5], [0, -1]])
def test_unstable_coefficients_are_refused(ar):
    with pytest.raises(LagsepError, match="not stable"):
        ARMA(ar)


@pytest.mark.parametrize("order", [1, 4, 20])
def test_random_autoregressions_have_bounded_partial_autocorrelations(order):
    for process in simulate.random_ar(10, order, rng=order):
        assert len(process.ar) == order
        known = process.autocorrelations(order)
        for size in range(1, order + 1):
            lags = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
            assert abs(np.linalg.solve(known[lags], known[1 : size + 1])[-1]) < 0.7


@pytest.mark.parametrize("model", [*simulate.MODELS, 5, [ARMA(0.5), ARMA(ma=-0.5)]])
def test_mixture_is_repeatable_and_has_its_autocorrelations(model):
    mixture = simulate.mixture(model, 50_000, rng=1)
    assert_array_equal(mixture.data, simulate.mixture(model, 50_000, rng=1).data)
    assert not np.allclose(mixture.data, simulate.mixture(model, 50_000, rng=2).data)
    assert_allclose(mixture.data, mixture.sources @ mixture.mixing.T, atol=1e-12)
    assert_allclose(np.cov(mixture.sources.T), np.eye(len(mixture.processes)), atol=0.1)
    seen = simulate.mix(mixture.sources).autocorrelations(10)
    assert_allclose(seen, mixture.autocorrelations(10), atol=0.05)


def test_ordered_truth_is_what_a_fit_finds():
    mixing = [[0.9, -0.3, 0.0], [0.2, -0.8, -0.1], [-0.1, -0.3, 0.7]]
    mixture = simulate.mixture(simulate.MODELS["ar4"][::-1], 50_000, mixing, rng=0)
    truth, found = mixture.ordered(10), lagsep.separate(mixture.data, 10)
    assert truth.processes == simulate.MODELS["ar4"]
    assert_array_equal(np.argwhere(truth.zeros), [[0, 0]])
    assert_allclose(truth.sources @ truth.mixing.T, mixture.data, atol=1e-12)
    assert_allclose(found.mixing, truth.mixing, atol=0.03)


def test_volatility_is_shared_and_keeps_the_second_moments():
    calm, wild = (simulate.mixture("ar4", 400_000, volatility=size, rng=0) for size in (0, 0.7))
    assert abs(np.corrcoef(np.abs(calm.sources.T))[0, 1]) < 0.02
    assert np.corrcoef(np.abs(wild.sources.T))[0, 1] > 0.3
    assert_allclose(wild.sources.std(axis=0), 1, atol=0.1)
    seen = simulate.mix(wild.sources).autocorrelations(10)
    assert_allclose(seen, wild.autocorrelations(10), atol=0.03)


def test_patterns_are_those_of_the_text():
    places = {name: (np.argwhere(mask) + 1).tolist() for name, mask in simulate.PATTERNS.items()}
    assert places == {
        "h1": [[1, 2]],
        "h2": [[1, 2], [2, 3]],
        "h3": [[1, 2], [1, 3]],
        "h4": [[1, 2], [1, 3], [2, 1], [3, 1]],
    }
    assert_array_equal(simulate.mixing_matrix("h4", rng=0) == 0, simulate.PATTERNS["h4"])


@given(arrays(bool, st.tuples(st.integers(1, 5), st.integers(1, 4)), fill=st.nothing()))
def test_mixing_matrix_has_its_zeros_and_full_rank_or_cannot(zeros):
    channels, k = zeros.shape
    if all(zeros[rows, range(k)].any() for rows in permutations(range(channels), k)):
        with pytest.raises(LagsepError, match="at most"):
            simulate.mixing_matrix(zeros, rng=0)
        return
    mixing = simulate.mixing_matrix(zeros, 0.5, 2.0, rng=0)
    assert_array_equal(mixing == 0, zeros)
    assert np.all((np.abs(mixing[~zeros]) >= 0.5) & (np.abs(mixing[~zeros]) <= 2))
    assert np.linalg.matrix_rank(mixing) == k


def test_mixing_matrix_has_both_signs():
    assert_allclose(np.mean(simulate.mixing_matrix(40, rng=0) > 0), 0.5, atol=0.05)


@pytest.mark.parametrize(("name", "n_sources"), simulate.DATA_SETS.items())
def test_data_sets_can_be_separated_and_say_what_they_assume(name, n_sources):
    mixture = simulate.data_set(name, rng=0)
    assert mixture.data.shape == (10_000, n_sources)
    assert ("explode" if name == "gaussians" else "stood in") in mixture.notes[0]
    found = lagsep.separate(mixture.data, 10)
    assert metrics.interference_index(found.unmixing, mixture.mixing) < 0.03


def test_hybrid_set_has_all_three_kinds_of_source():
    mixture = simulate.data_set("hybrid", 50_000, rng=0)
    excess = kurtosis(mixture.sources[:, 2:]).reshape(5, 3)
    # The standard error of a Gaussian process's kurtosis grows with its memory.
    errors = np.sqrt(24 * (2 * (mixture.autocorrelations(500)[4::3] ** 4).sum(axis=1) - 1) / 50_000)
    assert np.all(excess[:, 0] > 3)
    assert np.all(excess[:, 1] < -1)
    assert np.all(np.abs(excess[:, 2]) < 4 * errors)


def test_sounds_are_used_however_they_come(tmp_path):
    sounds = simulate.mixture("ar4", 900, rng=0).sources / 8
    lagsep.write(tmp_path / "first.npy", sounds[:, :1])
    stereo = np.column_stack([sounds[:800, 1] + 0.1, sounds[:800, 1]])
    listed = simulate.data_set("acoustic", sounds=[lagsep.read(tmp_path / "first.npy"), stereo])
    assert listed.notes == []
    assert_allclose(listed.sources, simulate.mix(sounds[:800, :2]).sources, atol=1e-12)
    hybrid = simulate.data_set("hybrid", sounds=sounds, rng=0)
    assert_allclose(hybrid.sources[:, :3], simulate.mix(sounds).sources, atol=1e-12)
    assert "last 14" in hybrid.notes[0]
    assert "Used 2 of the 3" in simulate.data_set("acoustic", sounds=sounds, rng=0).notes[0]
    assert "Synthetic flute" in simulate.data_set("acoustic", sounds=sounds[:, 0], rng=0).notes[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ARMA([np.nan]), "finite"),
        (lambda: simulate.mixture("ar5"), "Choose from ar4"),
        (lambda: simulate.mixture([0.5, 0.2]), "list of ARMA"),
        (lambda: simulate.mixture(n_samples=0), "n_samples"),
        (lambda: simulate.mixture(n_samples=10**12), "fewer samples"),
        (lambda: simulate.mixture(mixing=np.eye(2)), r"\(channels, 3\)"),
        (lambda: simulate.mixture(mixing=simulate.PATTERNS["h1"]), "see mixing_matrix"),
        (lambda: simulate.mixture(volatility=-1), "volatility"),
        (lambda: simulate.mixing_matrix(np.eye(3)), "boolean"),
        (lambda: simulate.mixing_matrix(3, 1.0, 0.5), "low <= high"),
        (lambda: simulate.mix(np.ones((9, 2))), "constant"),
        (lambda: simulate.data_set("acoustic", 99, sounds=[np.arange(9)]), "has 9 samples"),
    ],
)
def test_bad_requests_are_named(call, message):
    with pytest.raises(LagsepError, match=message):
        call()
