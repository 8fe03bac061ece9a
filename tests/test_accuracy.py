"""Automatic lags and maximum likelihood, against fixed lags and the truth."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from support import autoregressions, conditioned, error, has_note, mixed

import lagsep
from lagsep import separate, simulate
from lagsep.asymptotics import expected_leaks
from lagsep.methods import likelihood
from lagsep.methods.whitening import Whitened
from lagsep.solvers import Stopping

pytestmark = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")


def filtered(filters, samples, seed, noise=0.0):
    rng = np.random.default_rng(seed)
    sources = np.array([signal.lfilter(*f, rng.standard_normal(samples)) for f in filters]).T
    mixing = conditioned(len(filters), seed=seed)
    data = sources / sources.std(axis=0) @ mixing.T
    return data + noise * rng.standard_normal(data.shape), mixing


def echoes(seed):
    return filtered([(np.r_[1, np.zeros(lag - 1), 0.6], 1) for lag in (27, 45, 73)], 10_000, seed)


def oversampled(seed):
    resonances = [(1, [1, -1.98 * np.cos(angle), 0.99**2]) for angle in (0.02, 0.04, 0.08)]
    return filtered(resonances, 30_000, seed, noise=0.2)


def model_one(seed):
    truth = simulate.mixture("ar4", 10_000, rng=seed)
    return truth.data, truth.mixing


def mean_square(make, runs, **options):
    cases = (make(seed) for seed in range(runs))
    return np.mean(
        [
            error(separate(data, **{"method": "sobi", **options}), mixing) ** 2
            for data, mixing in cases
        ]
    )


@pytest.mark.parametrize("make", [model_one, echoes, oversampled])
def test_automatic_lags_do_as_well_as_the_better_fixed_choice(make):
    short, long, auto = (mean_square(make, 15, lags=lags) ** 0.5 for lags in (12, 100, "auto"))
    assert auto < 1.1 * min(short, long)


def test_the_default_lags_are_not_left_for_a_trifling_gain():
    assert separate(mixed((0.6, -0.6))[0], method="sobi").lags == tuple(range(1, 13))


def test_what_chance_gives_twins_seldom_sways_the_choice_of_lags():
    fits = [separate(mixed((0.5, 0.5), 2000, seed)[0], method="sobi") for seed in range(30)]
    assert sum(fit.lags == tuple(range(1, 13)) for fit in fits) >= 20


def test_white_sources_do_not_sway_the_choice_of_lags():
    white = [(np.ones(1), 1)] * 5
    late = [(np.r_[1, np.zeros(lag - 1), 0.6], 1) for lag in (27, 45, 73)]
    for seed in range(8):
        early, _ = mixed((0.9, 0.5, -0.6, 0, 0, 0, 0, 0), 3000, seed)
        assert max(separate(early, method="sobi").lags) <= 12
        assert max(separate(filtered(late + white, 10_000, seed)[0], method="sobi").lags) >= 73


def test_the_choice_is_reported_and_repeats_the_fit():
    data, _ = echoes(0)
    fit = separate(data, method="sobi")
    assert has_note(fit, "Chose lags 1-100")
    assert_allclose(separate(data, fit.lags).mixing, fit.mixing, atol=1e-9)


def test_automatic_lags_fit_inside_short_segments():
    assert max(separate(mixed()[0].reshape(500, 10, 5), method="sobi").lags) <= 5


def test_the_likelihood_gradient_is_that_of_its_value():
    moments = lagsep.lagged_moments(mixed()[0], 6)
    stack = np.concatenate([moments.covariance[None], moments.lagged])
    rows, step = conditioned(5, seed=1), 1e-6 * conditioned(5, seed=2)
    up, down = (likelihood.expansion(stack, rows + sign * step @ rows).value for sign in (1, -1))
    assert likelihood.expansion(stack, rows).gradient @ step.ravel() == pytest.approx(
        (up - down) / 2, 1e-5
    )


def test_the_likelihood_nears_the_bound_and_beats_sobi():
    # The bound on T (p - 1) times the mean squared index is 2.6 here, and SOBI's figure 4.0.
    scaled = 2 * 10_000 * mean_square(model_one, 150, method="mle")
    assert scaled == pytest.approx(2.6, rel=0.2)


def test_one_pair_that_is_hard_to_tell_apart_does_not_keep_the_floor_high():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        sources = np.empty((12, 10_000))
        for source in sources:
            polynomial = np.ones(1)
            for reflection in rng.uniform(-0.8, 0.8, 4):
                polynomial = np.r_[polynomial, 0] + reflection * np.r_[0, polynomial[::-1]]
            source[:] = signal.lfilter([1], polynomial, rng.standard_normal(10_500))[500:]
        data = sources.T / sources.std(axis=1)
        chosen, low = (separate(data, 4, "mle", floor=floor) for floor in ("auto", 0.003))
        assert error(chosen, np.eye(12)) < 1.5 * error(low, np.eye(12))


def exact(coefficients, samples=5000):
    """The lagged covariances of unmixed AR(1) sources, free of sampling error."""
    stack = np.array([np.diag(np.power(coefficients, lag)) for lag in (1, 2, 3, 4)])
    return Whitened(stack, (1, 2, 3, 4), np.full(5, float(samples)))


def test_the_floor_is_lowered_only_for_spectra_that_gain_by_it():
    flat, steep = (likelihood.tune(exact(pair), "auto")[1] for pair in [(0.2, -0.2), (0.9, 0.3)])
    assert flat["floor"] == likelihood.FLOORS[0] > steep["floor"]


@pytest.mark.parametrize(("move", "lowered"), [(0.8, True), (2.0, False)])
def test_no_promise_of_a_lower_floor_excuses_a_move_beyond_the_error(monkeypatch, move, lowered):
    # Each floor promises a tenth of the last one's squared error, and moves by `move` times that.
    def leaks(whitened, rows, floor):
        return np.full((2, 2), 1e-4 * floor)

    def moved(whitened, rows, floor, leaks):
        return rows + np.sqrt(move * 10 * leaks) * rows[::-1]

    monkeypatch.setattr(likelihood, "_leaks", leaks)
    monkeypatch.setattr(likelihood, "_roughly", moved)
    floor = likelihood.tune(exact((0.9, 0.5)), "auto")[1]["floor"]
    assert floor == likelihood.FLOORS[-1 if lowered else 0]


def test_twins_that_chance_sets_apart_may_still_move_freely_at_the_next_floor():
    leaks = []
    for seed in range(30):
        data = autoregressions((0.7, 0.7), 2000, seed)
        autocorrelations = separate(data, 4, "sobi").autocorrelations
        stack = np.array([np.diag(at_lag) for at_lag in autocorrelations.T])
        twins = Whitened(stack, (1, 2, 3, 4), 2000.0 - np.arange(5))
        leaks.append(likelihood._leaks(twins, np.eye(2), 3.0)[0, 1])
    assert np.median(leaks) > 0.9


def test_the_likelihood_does_not_chase_the_rounding_between_twins():
    twins = exact((0.8, 0.8, 0.3, 0.3))
    for seed in range(3):
        mixing = conditioned(4, 1, seed)
        problem = replace(twins, stack=mixing @ twins.stack @ mixing.T, start=mixing.T)
        assert likelihood.solve(problem, Stopping(), 0.03).n_iter == 1


def test_twins_are_expected_to_leak_as_much_as_a_random_turn_does():
    angles = np.linspace(0, np.pi / 4, 1000)
    leaks = expected_leaks(np.full((2, 2), 50.0), freedom=10)
    assert leaks[0, 1] == pytest.approx(np.mean(np.sin(angles) ** 2), rel=0.02)


def test_the_order_is_chosen_from_the_data():
    orders = [len(separate(model_one(seed)[0], method="mle").lags) for seed in range(15)]
    assert min(orders) == np.median(orders) == 4
    with pytest.raises(lagsep.LagsepError, match="all lags from 1"):
        separate(mixed()[0], [1, 3], "mle")


def test_no_order_is_spent_on_bands_below_the_lowest_floor():
    filters = [signal.butter(8, edge) for edge in (0.3, 0.5)]
    fade = np.hanning(20_000)[:, None]  # Abrupt ends would fill the empty bands.
    fit = separate(fade * filtered(filters, 20_000, 0)[0], method="mle")
    assert len(fit.lags) < 35  # To follow the spectra all the way down takes over 40.


@pytest.mark.parametrize("noise", [0.0, 0.003, 0.05])
@pytest.mark.parametrize("band", [(0.3, "lowpass"), ((0.35, 0.45), "bandstop")])
def test_the_likelihood_is_not_led_astray_by_empty_bands(band, noise):
    def make(seed):
        sources = autoregressions((0.9, 0.5, -0.4), 20_000, seed)
        sources = signal.sosfiltfilt(signal.butter(8, *band, output="sos"), sources, axis=0)
        mixing = conditioned(3, seed=seed)
        data = sources / sources.std(axis=0) @ mixing.T
        return data + noise * np.random.default_rng(seed + 99).standard_normal(data.shape), mixing

    assert mean_square(make, 5, method="mle") < 2 * mean_square(make, 5, lags=12)


def test_the_likelihood_separates_pure_sines():
    sines, mixing = np.sin(np.arange(5000)[:, None] * [0.1, 0.37, 1.3]), conditioned(3)
    fit = separate(sines @ mixing.T, method="mle")
    assert fit.converged
    assert error(fit, mixing) < 0.01


@pytest.mark.parametrize(
    "name",
    [
        "foetal_ecg.dat",
        "eeglab_data.set",
        "short_psg.edf",
        "biosemi_16ch_status.bdf",
        "openbci_multi_annot.bdf",
    ],
)
@pytest.mark.parametrize("method", ["sobi", "mle"])
def test_real_recordings_converge_with_few_warnings(shared_data, name, method):
    fit = separate(lagsep.read(shared_data / name), method=method)
    assert fit.converged
    assert len(fit.warnings) <= 2
    assert_allclose(fit.unmixing @ fit.mixing, np.eye(fit.n_components), atol=1e-6)
