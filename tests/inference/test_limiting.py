"""Limiting covariances, against BSSasymp's numbers, closed forms and simulation."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lagsep
from lagsep import LagsepError, simulate
from lagsep.metrics import match_components
from lagsep.simulate import ARMA

REFERENCE = Path(__file__).parents[1] / "reference"
MODELS = json.loads((REFERENCE / "limiting_covariance.json").read_text())


def autocorrelations(processes, longest=1000):
    return np.array([process.autocorrelations(longest) for process in processes])


def exact_errors(truth, lags, method="sobi"):
    covariance = lagsep.limiting_covariance(
        truth.autocorrelations(3000), truth.mixing, lags, method
    )
    return np.sqrt(covariance.diagonal() / len(truth.data)).reshape(truth.mixing.shape, order="F")


@pytest.mark.parametrize("of", ["mixing", "unmixing"])
@pytest.mark.parametrize("method", ["sobi", "sobi-def"])
@pytest.mark.parametrize("name", MODELS)
def test_matches_bssasymp(name, method, of):
    model = MODELS[name]
    known = autocorrelations(map(ARMA, model["ar"], model["ma"]))
    found = lagsep.limiting_covariance(known, model["mixing"], model["lags"], method, of)
    assert_allclose(found, model[method][f"{of}_covariance"], rtol=0, atol=1e-9)


def test_deflation_takes_columns_in_any_order():
    model, order = MODELS["arma"], [2, 0, 1]
    known = autocorrelations(map(ARMA, model["ar"], model["ma"]))[order]
    found = lagsep.limiting_covariance(known, np.array(model["mixing"])[:, order], 10, "sobi-def")
    entries = np.arange(9).reshape(3, 3)[order].ravel()
    expected = np.array(model["sobi-def"]["mixing_covariance"])[np.ix_(entries, entries)]
    assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("method", "lags"), [("amuse", [2]), ("tdsep-avg", 3)])
def test_other_estimators_match_simulation(method, lags):
    processes, mixing = [ARMA([0.7]), ARMA([0.1, -0.5])], np.array([[1, 0.4], [-0.3, 0.8]])
    series = simulate.mixture(processes, 400 * 2000, mixing, rng=0).data.reshape(400, 2000, 2)
    estimates = []
    for data in series:
        fit = lagsep.separate(data, lags, method)
        order, signs = match_components(fit.unmixing, mixing)
        estimates.append((fit.mixing[:, order] * signs).ravel(order="F"))
    expected = lagsep.limiting_covariance(autocorrelations(processes), mixing, lags, method)
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    # 400 runs leave a standard error of up to 0.07.
    assert_allclose(2000 * np.cov(np.transpose(estimates)) / scale, expected / scale, atol=0.25)


def test_bound_has_its_closed_form_for_first_order_sources():
    a, b = 0.8, -0.3
    bound = lagsep.cramer_rao_bound(autocorrelations([ARMA([a]), ARMA([b])]))
    over_a, over_b = (1 + a * a - 2 * a * b) / (1 - a * a), (1 + b * b - 2 * a * b) / (1 - b * b)
    assert_allclose(bound, np.array([[0, over_b], [over_a, 0]]) / (over_a * over_b - 1))


def test_likelihood_meets_the_bound_and_sobi_does_not():
    known = autocorrelations(simulate.MODELS["ar4"])
    bound, off = lagsep.cramer_rao_bound(known), ~np.eye(3, dtype=bool)
    likelihood, sobi = (
        lagsep.limiting_covariance(known, np.eye(3), 10, method).diagonal().reshape(3, 3).T
        for method in ("mle", "sobi")
    )
    assert_allclose(likelihood[off], bound[off])
    assert np.all(sobi[off] > bound[off])


def test_equal_spectra_have_no_finite_variance():
    known = autocorrelations([ARMA([0.5]), ARMA([-0.5]), ARMA([0.5])])
    assert np.argwhere(np.isinf(lagsep.cramer_rao_bound(known))).tolist() == [[0, 2], [2, 0]]
    with pytest.raises(LagsepError, match="cannot tell sources 0 and 2 apart"):
        lagsep.limiting_covariance(known, np.eye(3), 10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"autocorrelations": [[0.5, 0.2], [0.3, 0.1]]}, "starts with 1"),
        ({"autocorrelations": [1, 0.5]}, "two-dimensional"),
        ({"mixing": np.eye(3)}, r"Expected \(channels, 2\)"),
        ({"mixing": np.ones((2, 2)), "of": "unmixing"}, "full rank"),
        ({"of": "sources"}, "Choose from mixing, unmixing"),
        ({"mixing": np.ones((20_000, 2))}, "GiB"),
    ],
)
def test_bad_arguments_are_named(change, message):
    good = {"autocorrelations": [[1, 0.4], [1, -0.2]], "mixing": np.eye(2), "lags": 1}
    with pytest.raises(LagsepError, match=message):
        lagsep.limiting_covariance(**good | change)


@pytest.mark.parametrize(("window", "within"), [(100, 0.01), (None, 0.05)])
def test_standard_errors_match_bssasymp(window, within):
    expected = json.loads((REFERENCE / "mixture.json").read_text())["asymptotic"]
    data = np.loadtxt(REFERENCE / "mixture.csv", delimiter=",", skiprows=1)
    fit = lagsep.separate(data, 10)
    order, _ = match_components(fit.unmixing, expected["mixing"])
    found = lagsep.infer(fit, data, "asymptotic", window=window).standard_errors[:, order]
    assert_allclose(found, expected["standard_errors"], rtol=within)


def test_narrow_bands_are_resolved():
    processes = [ARMA([2 * 0.998 * np.cos(0.5), -(0.998**2)]), ARMA([0.6]), ARMA([-0.5])]
    truth = simulate.mixture(processes, 300_000, np.eye(3) + 0.3, rng=1).ordered(10)
    fit = lagsep.separate(truth.data, 10)
    found = lagsep.infer(fit, truth.data, "asymptotic").standard_errors
    assert_allclose(found, exact_errors(truth, 10), rtol=0.15)


def test_gaps_and_seams_are_respected():
    truth = simulate.mixture("ar4", 40_000, np.eye(3) + 0.3, rng=2).ordered(10)
    data = truth.data.copy()
    data[5000:15_000] = np.nan
    segments = [data[:20_000], data[20_000:] + 1e4]
    found = lagsep.infer(lagsep.separate(segments, 10), segments, "asymptotic").standard_errors
    assert_allclose(found, exact_errors(truth, 10) * np.sqrt(4 / 3), rtol=0.08)


def test_a_pure_sine_keeps_its_weights():
    sources = simulate.mixture("ar4", 5000, rng=3).sources.copy()
    sources[:, 0] = np.sin(0.3 * np.arange(5000))
    data = simulate.mix(sources, np.eye(3) + 0.3).data
    assert lagsep.infer(lagsep.separate(data, 10), data, "asymptotic").pvalues.max() < 1e-6


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize("method", ["acdc", "jade", "tdsep-hybrid"])
def test_methods_without_a_formula_are_refused_by_name(method):
    data = simulate.mixture("ar4", 1000, rng=0).data
    with pytest.raises(LagsepError, match=f"'{method}' has no formula"):
        lagsep.infer(lagsep.separate(data, 5, method), data, "asymptotic")
