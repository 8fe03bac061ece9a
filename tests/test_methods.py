"""One conformance suite over every method and solver, and then each method's own behaviour."""

import json
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.signal import lfilter

import lagsep
from lagsep import LagsepError, LagsepWarning, metrics, separate
from lagsep.methods import METHODS, jade
from lagsep.methods.hybrid_cost import Cost, guide_expansion
from lagsep.methods.nonlinear import FUNCTIONS, Term
from lagsep.methods.sandwich import sandwich_errors
from lagsep.methods.whitening import Whitened, Whitening
from lagsep.metrics import minimum_distance_index as distance
from lagsep.recording import as_recording
from lagsep.solvers import ROTATION_SOLVERS, Stopping, deflation
from lagsep.statistics import Statistics, survey

REFERENCE = Path(__file__).parent / "reference"
ROUTES = [(method, "auto") for method in METHODS]
ROUTES += [("sobi", solver) for solver in ROTATION_SOLVERS if solver != "auto"]
every_route = pytest.mark.parametrize(("method", "solver"), ROUTES)
LAGS = 4


def draw(kinds, n_samples, rng):
    """Mix sources: a number is a Gaussian AR(1) coefficient, a name a white distribution."""
    sources = np.array(
        [
            getattr(rng, kind)(size=n_samples)
            if isinstance(kind, str)
            else lfilter([1], [1, -kind], rng.standard_normal(n_samples))
            for kind in kinds
        ]
    )
    size = len(kinds)
    mixing = np.linalg.qr(rng.standard_normal((size, size)))[0] * rng.uniform(1, 3, size)
    mixing = np.linalg.qr(rng.standard_normal((size, size)))[0] @ mixing.T
    return (sources / sources.std(axis=1, keepdims=True)).T @ mixing.T, mixing


@cache
def easy():
    """Sources that differ in spectrum and are far from Gaussian, so every method applies."""
    rng = np.random.default_rng(0)
    noise = [lfilter([1], [1, -a], rng.standard_normal(4000)) for a in (0.9, 0.6, 0.1, -0.8)]
    sources, mixing = np.tanh(2 * np.array(noise)).T, rng.uniform(-1, 1, (4, 4)) + np.eye(4)
    return sources / sources.std(axis=0) @ mixing.T + [1, -2, 3, 0], mixing


@cache
def easy_fit(method, solver):
    return separate(easy()[0], LAGS, method, solver=solver)


def problem_of(signals, lags):
    """Build a problem by the definitions, from centred and whitened signals (samples, k)."""
    count = len(signals)
    stack = np.array([signals[:-lag].T @ signals[lag:] / (count - lag) for lag in lags])
    samples = np.pad(np.column_stack([signals, np.ones(count)]).T, [(0, 0), (0, max(lags))])
    return Whitened((stack + stack.mT) / 2, lags, count - np.array([0.0, *lags]), samples)


def whitened(data):
    return np.linalg.svd(data - data.mean(axis=0), full_matrices=False)[0] * len(data) ** 0.5


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=LagsepWarning):
        return separate(*arguments, **options)


# Conformance


@every_route
def test_sources_are_recovered_in_the_conventional_form(method, solver):
    (data, mixing), fit = easy(), easy_fit(method, solver)
    assert fit.converged
    assert distance(fit.unmixing, mixing) < 0.1
    np.testing.assert_allclose(fit.unmixing @ fit.mixing, np.eye(4), atol=1e-10)
    assert (fit.mixing.sum(axis=0) > 0).all()
    assert (np.diff((fit.autocorrelations**2).sum(axis=1)) < 0).all()
    covariance = np.cov(fit.sources(data).T)
    np.testing.assert_allclose(covariance.diagonal(), 1, atol=0.01)
    if getattr(METHODS[method].estimate, "orthogonal", False):
        assert np.abs(np.triu(covariance, 1)).max() < 1e-9


@every_route
def test_the_fit_is_affine_equivariant(method, solver):
    change = np.random.default_rng(1).standard_normal((4, 4)) * [[1e-6], [1], [1e4], [-3]]
    moved = separate((easy()[0] + 7) @ change.T, LAGS, method, solver=solver)
    assert distance(moved.unmixing @ change, easy_fit(method, solver).mixing) < 1e-5


@every_route
def test_a_saved_fit_holds_what_repeats_it(method, solver, tmp_path):
    easy_fit(method, solver).save(tmp_path / "fit.npz")
    saved = lagsep.load(tmp_path / "fit.npz")
    again = separate(easy()[0], LAGS, saved.method, **saved.options)
    np.testing.assert_allclose(again.mixing, saved.mixing, atol=1e-7)
    np.testing.assert_array_equal(
        separate(easy()[0], LAGS, method, solver=solver).mixing, saved.mixing
    )


@every_route
def test_gaps_seams_and_a_repeated_channel_do_no_harm(method, solver):
    data = easy()[0][:, [0, 1, 2, 3, 0]]
    data[700:760] = data[::97, 1] = np.nan
    fit = separate([data[:1500] + 50, data[1500:]], LAGS, method, solver=solver)
    assert distance(fit.unmixing, easy_fit(method, solver).mixing[[0, 1, 2, 3, 0]]) < 0.04


@every_route
def test_one_channel_is_its_own_source(method, solver):
    data = easy()[0][:, :1]
    fit = separate(data, method=method, solver=solver)
    np.testing.assert_allclose(fit.mixing, [[data.std()]], rtol=0.01)


@every_route
def test_moments_serve_or_are_refused_by_name(method, solver):
    fit = partial(separate, lagsep.lagged_moments(easy()[0], LAGS), LAGS, method, solver=solver)
    if METHODS[method].needs_samples:
        with pytest.raises(LagsepError, match=f"'{method}' needs the samples"):
            fit()
    else:
        assert distance(fit().unmixing, easy_fit(method, solver).mixing) < 1e-6


@every_route
def test_running_out_of_iterations_is_reported(method, solver):
    if easy_fit(method, solver).n_iter == 1:
        assert separate(easy()[0], LAGS, method, solver=solver, max_iter=1).converged
        return
    with pytest.warns(LagsepWarning, match="did not converge"):
        assert not separate(easy()[0], LAGS, method, solver=solver, max_iter=1).converged


@every_route
def test_white_gaussian_noise_converges_with_a_warning(method, solver):
    data = np.random.default_rng(0).standard_normal((1000, 4))
    with pytest.warns(LagsepWarning, match="cannot be told apart"):
        assert separate(data, LAGS, method, solver=solver).converged


@pytest.mark.parametrize(("method", "solver"), [r for r in ROUTES if r[0] != "time-frequency"])
def test_a_refit_in_float32_returns_to_the_solution(method, solver):
    fit, estimator = easy_fit(method, solver), METHODS[method].estimate
    problem = problem_of(whitened(easy()[0]), fit.lags)
    options = {name: fit.options[name] for name in METHODS[method].options}
    if estimator.tune:
        problem, options = estimator.tune(problem, **options)
    rows = estimator.solve(problem, Stopping(), **options).matrix
    rows = rows[np.argsort(-np.sum(np.diagonal(rows @ problem.stack @ rows.T, 0, 1, 2) ** 2, 0))]
    nudge = np.triu(np.full((4, 4), 0.03), 1)
    warm = replace(problem, stack=np.float32(problem.stack), start=expm(nudge - nudge.T) @ rows)
    found = estimator.solve(warm, Stopping(1e-4), **options)
    assert found.converged
    assert distance(found.matrix, np.linalg.inv(rows)) < 5e-4


@every_route
def test_the_jackknife_gives_errors_of_the_right_size(method, solver):
    (data, mixing), fit = easy(), easy_fit(method, solver)
    order, signs = metrics.match_components(fit.unmixing, mixing)
    errors = lagsep.infer(fit, data, blocks=16).standard_errors[:, order]
    assert 0.3 < np.sqrt(np.mean(((fit.mixing[:, order] * signs - mixing) / errors) ** 2)) < 2.5


@pytest.mark.parametrize("method", METHODS)
def test_an_option_of_another_method_is_refused(method):
    with pytest.raises(LagsepError, match="has no option 'colour'"):
        separate(easy()[0], method=method, colour=1)


@pytest.mark.parametrize(
    ("method", "solver"), [r for r in ROUTES if r[0] in ("sobi", "sobi-def", "amuse", "jade")]
)
def test_estimates_and_indices_match_r(method, solver):
    numbers = json.loads((REFERENCE / "mixture.json").read_text())
    data = np.loadtxt(REFERENCE / "mixture.csv", delimiter=",", skiprows=1)
    fit = quietly(data, numbers["lags"], method, solver=solver)
    theirs, truth = numbers[method], numbers["true_mixing"]
    assert distance(theirs["unmixing"], fit.mixing) < 1e-5
    assert distance(fit.unmixing, truth) == pytest.approx(theirs["mdi"], abs=1e-6)
    assert metrics.amari_index(fit.unmixing, truth) == pytest.approx(theirs["amari"], abs=1e-6)


@pytest.mark.parametrize(
    ("file", "by_r"), [("eeglab_data.set", 982.19663), ("bci2000_64ch.edf", 470.42156)]
)
def test_real_eeg_converges(shared_data, file, by_r):
    moments = lagsep.lagged_moments(lagsep.read(shared_data / file), 100)
    assert (quietly(moments, 100).autocorrelations ** 2).sum() > by_r - 1e-5
    assert quietly(moments, 100, "sobi-def").converged
    assert quietly(moments, 12, "acdc").converged


# The methods of one eigendecomposition


@pytest.mark.parametrize(("method", "lags"), [("amuse", (3,)), ("tdsep-avg", (1, 2, 5))])
def test_the_mean_lagged_covariance_is_diagonalised(method, lags):
    sources = quietly(easy()[0], lags, method).sources(easy()[0])
    assert np.abs(np.triu(problem_of(sources, lags).stack.mean(axis=0), 1)).max() < 1e-10


# Deflation


def test_deflation_solves_the_papers_equation_with_the_strongest_first():
    rng = np.random.default_rng(0)
    for _ in range(10):
        stack = problem_of(whitened(rng.standard_normal((200, 5))), (1, 2, 3, 4, 5, 6)).stack
        rows = deflation.solve(stack, Stopping(), rng).matrix
        rotated = rows @ stack @ rows.T
        pull = np.einsum("kii,kij->ij", rotated, rotated)
        assert np.abs(np.triu(pull, 1)).max() < 1e-12
        assert (np.diff(pull.diagonal()) <= 0).all()


def test_deflation_starts_from_a_random_vector_that_beats_the_axes():
    stack = np.array([[[0.0, 1], [1, 0]], [[0.5, 0], [0, -0.5]]])
    start = deflation._best(stack, np.random.default_rng(0).standard_normal((200, 2)))
    np.testing.assert_allclose(np.abs(start), 0.5**0.5, atol=0.03)


def test_deflation_is_equivariant_where_the_start_matters():
    rng = np.random.default_rng(0)
    for _ in range(3):
        data, change = rng.standard_normal((500, 8)), rng.standard_normal((8, 8))
        fit, moved = (quietly(x, 12, "sobi-def") for x in (data, data @ change.T))
        assert distance(moved.unmixing @ change, fit.mixing) < 1e-6


def test_deflation_refines_a_start_in_its_own_order():
    mixing = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3)))[0]
    stack = mixing * np.diag([0.3, 0.6, 0.9])[:, None] @ mixing.T
    start = expm(np.triu(np.full((3, 3), 0.02), 1) - np.tril(np.full((3, 3), 0.02), -1)) @ mixing.T
    rows = deflation.refine(stack, start, Stopping()).matrix
    np.testing.assert_allclose(rows @ mixing, np.eye(3), atol=1e-9)


def test_a_generator_is_saved_as_a_seed(tmp_path):
    fits = [separate(easy()[0], LAGS, "sobi-def", rng=np.random.default_rng(n)) for n in (1, 1, 2)]
    fits[0].save(tmp_path / "fit.npz")
    assert lagsep.load(tmp_path / "fit.npz").options == fits[1].options != fits[2].options
    with pytest.raises(LagsepError, match="rng must be"):
        separate(easy()[0], LAGS, "sobi-def", rng="seven")


# ACDC


def test_acdc_is_the_solver_on_the_whitened_stack_with_the_identity():
    data = easy()[0]
    signals = whitened(data)
    stack = np.concatenate([np.eye(4)[None], problem_of(signals, (1, 2, 3, 4)).stack])
    mixing = np.linalg.lstsq(signals @ lagsep.joint_diagonalize(stack, "acdc").T, data)[0].T
    assert distance(easy_fit("acdc", "auto").unmixing, mixing) < 1e-6
    assert distance(easy_fit("sobi", "auto").unmixing, mixing) > 1e-4


# JADE


def test_cumulants_follow_their_definition(monkeypatch):
    monkeypatch.setattr(jade, "_BLOCK_VALUES", 1)
    signals, eye = whitened(easy()[0]), np.eye(4)
    full = np.einsum("ti,tj,tk,tl->ijkl", *[signals] * 4) / len(signals)
    full -= sum(np.einsum(f"{pairs}->ijkl", eye, eye) for pairs in ("ij,kl", "ik,jl", "il,jk"))
    expected = (full * np.sqrt(2 - eye)[:, :, None, None])[np.triu_indices(4)]
    found = jade.cumulants(problem_of(signals, (9,)).samples)
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_jade_refuses_more_components_than_memory_allows():
    with pytest.raises(LagsepError, match=r"cumulants of 140 components.*n_components"):
        separate(np.random.default_rng(0).standard_normal((300, 140)), 1, "jade")


# The hybrid


def assert_gradient(expansion_at, rng):
    rotation = np.linalg.qr(rng.standard_normal((4, 4)))[0]
    turn = np.triu(rng.standard_normal((4, 4)), 1)
    turn -= turn.T
    up, down = (expansion_at(expm(step * turn) @ rotation).value for step in (1e-5, -1e-5))
    assert expansion_at(rotation).gradient @ turn.ravel() == pytest.approx(
        (up - down) / 2e-5, rel=1e-6
    )


def gappy_problem(rng, n_samples=500):
    problem = problem_of(whitened(rng.exponential(size=(n_samples, 4))), (1, 3))
    problem.samples[:, 40:60] = 0.0
    return problem


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_hybrid_gradient_is_the_costs(name):
    rng = np.random.default_rng(0)
    problem, terms = gappy_problem(rng), [Term(name, "tanh"), Term("square", name, 3, 0.7)]
    assert_gradient(Cost(problem.stack, problem.samples, terms).expansion, rng)


def test_the_guides_gradient_is_its_criterions():
    rng = np.random.default_rng(0)
    problem = gappy_problem(rng)
    assert_gradient(partial(guide_expansion, problem.stack, problem.samples), rng)


@pytest.mark.parametrize("n_samples", [500, 80_000])
def test_the_hybrid_cost_is_eq_4(n_samples):
    problem = gappy_problem(np.random.default_rng(0), n_samples)
    signals, mask, expected = problem.samples[:-1], problem.samples[-1], 0.0
    for lag in (0, 3):
        times = np.flatnonzero(mask[:-3] * mask[lag : len(mask) - 3 + lag])
        both = np.cov(np.tanh(signals[:, times]), signals[:, times + lag] ** 3, bias=True)
        expected += np.sum(both[:4, 4:] ** 2 * (1 - np.eye(4)))
    cost = Cost(0 * problem.stack, problem.samples, [Term("tanh", "cube", lag) for lag in (0, 3)])
    assert -2 * cost.expansion(np.eye(4)).value == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    "kinds",
    [
        ["uniform"] * 6,
        ["laplace"] * 4,
        ["uniform", "uniform", "laplace", "laplace", "exponential", "exponential", "normal"],
        [0.8, 0.3, -0.5],
        [0.8, -0.4, "uniform", "uniform", "laplace", "normal"],
    ],
    ids=["sub-Gaussian", "super-Gaussian", "all shapes", "coloured", "both"],
)
def test_the_hybrid_separates_by_either_route_without_a_warning(kinds):
    for seed in range(3):
        data, mixing = draw(kinds, 5000, np.random.default_rng(seed))
        assert distance(separate(data, method="tdsep-hybrid").unmixing, mixing) < 0.1


def test_the_hybrid_does_not_stall_among_many_sources_of_one_distribution():
    rng = np.random.default_rng(0)
    for _ in range(40):
        data, mixing = draw(["uniform"] * 8, 2000, rng)
        assert distance(separate(data, method="tdsep-hybrid").unmixing, mixing) < 0.1


def test_the_hybrid_saves_evaluations_by_allowing_for_components_that_stay_dependent(monkeypatch):
    rng = np.random.default_rng(0)
    slow = [draw(np.linspace(0.9, 0.99, 8), 500, rng)[0] for _ in range(3)]

    def evaluations():
        with patch.object(Cost, "expansion", autospec=True, side_effect=Cost.expansion) as counted:
            for data in slow:
                quietly(data, 1, "tdsep-hybrid", keep_glitches=True, tol=1e-3)
        return counted.call_count

    allowing = evaluations()
    monkeypatch.setattr("lagsep.methods.hybrid_cost._DEPENDENCE", 0.0)
    assert allowing < 0.95 * evaluations()


def test_the_first_term_alone_is_sobi():
    fit = separate(easy()[0], LAGS, "tdsep-hybrid", nonlinear_weight=0)
    assert distance(fit.unmixing, easy_fit("sobi", "auto").mixing) < 1e-7


def test_the_second_term_alone_at_lag_0_is_jutten_and_heraults_criterion():
    data, mixing = draw(["uniform"] * 3, 4000, np.random.default_rng(0))
    options = {"method": "tdsep-hybrid", "f": "cube", "g": "tanh", "linear_weight": 0}
    fit, shuffled = (
        separate(x, **options) for x in (data, np.random.default_rng(1).permutation(data))
    )
    assert distance(fit.unmixing, mixing) < 0.06
    assert distance(fit.unmixing, shuffled.mixing) < 1e-6


def test_nonlinear_lags_separate_white_gaussian_sources_whose_power_is_coloured():
    rng, errors = np.random.default_rng(0), {0: [], "all": []}
    for _ in range(8):
        data, mixing = draw([0.95, 0.9], 8000, rng)
        data = np.linalg.solve(mixing, data.T).T * rng.choice([-1, 1], (8000, 2)) @ mixing.T
        for lags, found in errors.items():
            fit = quietly(data, 4, "tdsep-hybrid", nonlinear_lags=lags, linear_weight=0)
            found.append(distance(fit.unmixing, mixing))
    assert np.mean(errors["all"]) < 0.15 < np.mean(errors[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"f": "sine"}, "Unknown function 'sine'"),
        ({"g": np.tanh}, "Unknown function"),
        ({"f": ["tanh", "cube"], "g": ["tanh"] * 3}, "go in pairs"),
        ({"f": []}, "go in pairs"),
        ({"linear_weight": -1}, "linear_weight must be"),
        ({"linear_weight": 0, "nonlinear_weight": 0}, "both 0"),
        ({"nonlinear_lags": [1, 2]}, "whole number or 'all'"),
    ],
)
def test_bad_hybrid_options_are_refused(options, message):
    with pytest.raises(LagsepError, match=message):
        separate(easy()[0], method="tdsep-hybrid", **options)


# Diagnostics from the samples


@pytest.mark.parametrize(
    ("method", "kinds"),
    [("jade", ["uniform", "uniform", "laplace"]), ("tdsep-hybrid", [0.7, "uniform", "laplace"])],
)
def test_the_estimated_interference_is_about_the_true_one(method, kinds):
    rng, totals = np.random.default_rng(0), np.zeros(2)
    for _ in range(60):
        data, mixing = draw(kinds, 2000, rng)
        fit = separate(data, LAGS, method)
        totals += fit.diagnostics.by_chance.sum(), 2 * distance(fit.unmixing, mixing) ** 2
    assert 0.7 < totals[0] / totals[1] < 1.4


@pytest.mark.parametrize(
    ("method", "kinds"),
    [("jade", [0.8, 0.3, "uniform"]), ("tdsep-hybrid", ["normal", "normal", "uniform"])],
)
def test_inseparable_sources_are_named_nine_times_in_ten(method, kinds):
    rng = np.random.default_rng(0)
    fits = [quietly(draw(kinds, 1000, rng)[0], method=method) for _ in range(100)]
    assert sum([len(group) for group in fit.diagnostics.groups] == [2] for fit in fits) >= 90
    assert METHODS[method].remedy in next(fit for fit in fits if fit.warnings).warnings[0]


def test_twins_are_named_though_many_lags_give_chance_many_ways_to_part_them():
    rng = np.random.default_rng(0)
    fits = [quietly(draw([0.0, 0.0], 500, rng)[0], 50, "tdsep-hybrid") for _ in range(40)]
    assert sum(bool(fit.diagnostics.groups) for fit in fits) >= 36


def test_the_error_of_a_components_scale_grows_with_its_tails(monkeypatch):
    found = []

    def recorded(*arguments):
        found.append(sandwich_errors(*arguments))
        return found[-1]

    monkeypatch.setattr(jade, "sandwich_errors", recorded)
    data, _ = draw(["laplace"] * 2, 20_000, np.random.default_rng(0))
    assert separate(data, LAGS, "jade").diagnostics.by_chance.max() < 0.01
    # T times the variance of a standard deviation is (kurtosis - 1) / 4, and Laplace's is 6.
    np.testing.assert_allclose(found[0].variances.diagonal(), 5 / 4, rtol=0.2)


@pytest.mark.parametrize("second", [0.0, 1.0], ids=["silent", "a copy"])
def test_a_refit_can_whiten_what_is_left_when_a_source_is_gone(second):
    sums = survey(as_recording(easy()[0][:, :1] * [1, second]), (1,)).moments.sums
    whitening = Whitening.nearest(Statistics(sums, np.ones(2, bool)), np.eye(2))
    assert np.abs(whitening.forward).max() < 1e13
