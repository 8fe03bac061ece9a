"""The limits and safeguards of the likelihood's solver, each on the input that it is there for."""

from unittest.mock import patch

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose
from scipy.linalg import hadamard
from scipy.signal import lfilter, resample_poly, welch
from support import autoregressions, conditioned, error

from lagsep import highpass, read, separate
from lagsep.metrics import minimum_distance_index
from lagsep.solvers import Stopping
from lagsep.solvers.time_frequency import Sample, Solution, solve
from lagsep.solvers.time_frequency.bandwidth import differ_in_detail
from lagsep.solvers.time_frequency.descent import bounded, descend, moved
from lagsep.solvers.time_frequency.filter_choice import choose_prefilter
from lagsep.solvers.time_frequency.hidden import uncovered
from lagsep.solvers.time_frequency.likelihood import Point
from lagsep.solvers.time_frequency.lost import are_sources
from lagsep.solvers.time_frequency.prefilter import Prefilter
from lagsep.solvers.time_frequency.refits import _conjugate_gradients, refit_steps

SAMPLES = 20_000


def draws(count):
    return np.random.default_rng(0).spawn(count)


def one_stretch(signals):
    """Return signals (samples, k) as the solver takes them, with their mask."""
    stretches = (signals / signals.std(axis=0)).T[:, None].astype(np.float32, order="C")
    return stretches, np.ones(stretches.shape[1:], bool)


def prefilter_of(signals):
    return choose_prefilter(*one_stretch(signals))


def unfiltered(signals):
    return Sample(Prefilter(), np.eye(signals.shape[1]), *one_stretch(signals))


def oversampled(rng, factor):
    return resample_poly(rng.standard_normal((SAMPLES // factor, 3)), factor, 1)


def echoes(rng, lags):
    taps = [np.r_[1, np.zeros(lag), 0.7] for lag in lags]
    return np.transpose([lfilter(each, [1], rng.standard_normal(SAMPLES)) for each in taps])


def want_finer_bands(signals):
    spectra = welch(signals.T, nperseg=1024, detrend=False, return_onesided=False)[1][:, :513]
    return differ_in_detail(spectra, sliding_window_view(signals.T, 1024, axis=1)[:, ::512])


def test_slightly_coloured_noise_does_not_hide_oversampling():
    rng = np.random.default_rng(0)
    noise = 0.3 * autoregressions([0.2] * 3, SAMPLES, rng)
    assert 6 <= prefilter_of(oversampled(rng, 10) + noise).decimation <= 10


def test_nor_does_a_faint_line_far_above_the_sources():
    rng = np.random.default_rng(0)
    line = 0.002 * np.sin(2 * np.arange(SAMPLES))[:, None]
    noise = 0.003 * rng.standard_normal((SAMPLES, 3))
    assert 6 <= prefilter_of(oversampled(rng, 10) + line + noise).decimation <= 10


def test_finer_bands_are_for_detail_that_the_usual_ones_mostly_lose():
    rng = np.random.default_rng(0)
    # An echo ripples the spectrum, and 64 bands resolve that only if it is well under 128 samples.
    assert want_finer_bands(echoes(rng, [61, 74, 88]))
    assert not want_finer_bands(echoes(rng, [15, 20, 25]))


def test_one_pair_among_many_sources_does_not_get_them_all_finer_bands():
    rng = np.random.default_rng(0)
    pair = echoes(rng, [74, 88])
    others = autoregressions(np.r_[-0.9:-0.5:5j, 0.5:0.9:5j], SAMPLES, rng)
    assert want_finer_bands(np.c_[pair, others[:, :2]])
    assert not want_finer_bands(np.c_[pair, others])


def test_drift_is_lowered_even_where_it_is_quicker_than_a_window():
    rng = np.random.default_rng(0)
    signals = autoregressions([0.5, 0.0, -0.5], SAMPLES, rng)
    drift = 3 * oversampled(rng, 100)
    prefilter = prefilter_of(signals + drift)

    def power_left(part):
        stretches, mask = one_stretch(part)
        return part.var() * prefilter.apply(stretches, mask)[0].var()

    assert power_left(drift) < 0.1 * power_left(signals)


def test_a_trend_in_one_signal_is_dropped_up_to_the_ends_and_a_slow_wave_is_not():
    others = autoregressions([0.5, -0.5], 2000, np.random.default_rng(0))
    times = np.linspace(0, 1, 2000)

    def largest_left(slow):
        signals = np.c_[slow - slow.mean() + 1e-4 * others[::-1, 0], others]
        return np.abs(prefilter_of(signals).apply(*one_stretch(signals))[0][0]).max()

    assert largest_left(times) < 0.004
    assert largest_left(np.sin(2 * np.pi * 6 * times)) > 0.2  # Any fit lowers it by about half.


def test_several_sources_with_1_over_f_spectra_never_get_the_band_of_drift_back():
    spectra = np.fft.rfft(np.random.default_rng(0).standard_normal((SAMPLES, 4)), axis=0)
    slopes = np.arange(1, len(spectra) + 1)[:, None] ** -np.array([0.0, 0.3, 0.7, 0.8])
    signals = np.fft.irfft(spectra * slopes, axis=0)
    assert prefilter_of(signals[:, :3]).lost["drift"].tolist() == [False, False, True]
    assert "drift" not in prefilter_of(signals).lost


def test_patterns_agree_to_within_the_rough_fit_however_precise_the_fine_one():
    def agree(leak):
        return are_sources(np.array([True, False]), np.array([[1, 0], [leak, 1]]), np.zeros((2, 2)))

    assert agree(0.02)
    assert not agree(0.1)


def test_chance_seldom_turns_a_pair_of_gaussian_twins():
    samples = (unfiltered(rng.standard_normal((2000, 2))) for rng in draws(60))
    likelihoods = (Solution.at(sample, np.eye(2)).likelihood for sample in samples)
    assert np.mean([uncovered(each, np.eye(2)) is not None for each in likelihoods]) < 0.1


def test_the_dependent_components_of_real_eeg_hide_nothing(shared_data):
    eeg = np.asarray(highpass(read(shared_data / "eeglab_data.set"), 1.0))
    fit = Solution.at(Sample.of(*one_stretch(separate(eeg).sources(eeg))), np.eye(32))
    fit = fit.descended(Stopping(), 0.2)
    assert uncovered(fit.likelihood, fit.descent.point.rows) is None


def test_white_sources_cost_no_pass_of_a_filter():
    assert prefilter_of(np.random.default_rng(0).laplace(size=(SAMPLES, 4))).gains is None


def test_spiky_sources_that_swell_only_a_little_cost_no_pass_over_tiles_of_frames():
    rng = np.random.default_rng(0)
    swell = np.exp(0.15 * autoregressions([0.995] * 4, 50_000, rng))
    sample = unfiltered(swell * rng.laplace(size=swell.shape))
    shares = Solution.at(sample, np.eye(4)).likelihood.shares
    assert [term.grid for term in shares if term.model == "tiled"] == ["samples"]


@pytest.mark.parametrize("size", [2, 4])
def test_light_tails_part_sources_that_are_mixed_exactly_evenly(size):
    mixing = hadamard(size)
    for rng in draws(3):
        data = rng.uniform(-1, 1, (5000, size)) @ mixing.T
        rows = solve(unfiltered(data), Stopping()).rows / data.std(axis=0)
        assert minimum_distance_index(rows, mixing) < 0.05


def test_a_loss_that_adapts_on_the_way_parts_fully_mixed_sources_in_few_steps():
    steps = []
    for rng in draws(6):
        swell = np.exp([0.7, 0, 0.7, 0] * autoregressions([0.995] * 4, 5000, rng))
        sources = autoregressions([0.9, 0.5, 0.0, -0.7], 5000, rng) * swell
        sample = unfiltered(sources / sources.std(axis=0) @ hadamard(4))
        steps.append(solve(sample, Stopping()).descent.n_iter)
    assert np.mean(steps) < 8.5


class Wavering:
    """A quadratic loss in the angle of two sources, whose optimum changes sides as it adapts."""

    samples = 1000
    hessian = np.full((2, 2), 3.0)
    optimum = np.array([[0.0, 0.2], [-0.2, 0.0]])

    def evaluate(self, rows, thorough=False):
        return Point(rows, {})

    def adapt(self, point, try_all):
        self.optimum = -self.optimum

    def gradient(self, point):
        return point.rows - point.rows.T - 2 * self.optimum

    def loss(self, point):
        return np.sum(self.gradient(point) ** 2) / 4


def test_a_loss_that_wavers_as_it_adapts_settles_in_the_end():
    assert not descend(Wavering(), Point(np.eye(2), {}), Stopping(max_iter=100), 0.2).shortfall


def test_a_wild_step_stops_short_of_swapping_its_pair_and_holds_no_other_back():
    step = np.array([[0, 3, 0, 0], [-3, 0, 0, 0], [0, 0, 0, 0.1], [0, 0, -0.1, 0]])
    shortened = bounded(step, gradient=-step)
    assert 0 < shortened[0, 1] < np.pi / 4
    assert_allclose(shortened[2:], step[2:])


def test_one_step_does_not_end_a_fit_of_sources_with_close_spectra():
    mixing = conditioned(3)
    from_optimum, from_truth = [], []
    for rng in draws(4):
        data = autoregressions((0.5, 0.58, -0.3), 30_000, rng) @ mixing.T
        fine = separate(data, precision=0.02, sensor_noise=False)
        from_optimum.append(error(separate(data, sensor_noise=False), fine.mixing))
        from_truth.append(error(fine, mixing))
    assert np.mean(from_optimum) < 0.2 * np.mean(from_truth)  # The default precision.


def refitted(sources, size_of_changes):
    """Return the steps that undo some changes of the gradient, and the passes that they took."""
    size = sources.shape[1]
    fit = Solution.at(unfiltered(sources), np.eye(size))
    likelihood = fit.likelihood
    changes = size_of_changes * np.random.default_rng(0).standard_normal((8, size, size))
    with patch.object(likelihood, "evaluate", wraps=likelihood.evaluate) as evaluate:
        steps = refit_steps(likelihood, fit.descent.point, changes, exact=True)
    return steps, evaluate.call_count


def test_refits_of_independent_sources_take_one_pass():
    _, passes = refitted(np.random.default_rng(0).laplace(size=(SAMPLES, 6)), 0.001)
    assert passes == 1


def test_refits_of_sources_that_depend_on_one_another_undo_the_change_of_the_gradient():
    shares_left = []
    for rng in draws(5):
        data = autoregressions(np.linspace(-0.95, 0.95, 8), 5000, rng) @ rng.standard_normal((8, 4))
        white = np.linalg.svd(data, full_matrices=False).U
        fit = solve(unfiltered(white), Stopping(), 0.01).measured()
        likelihood, point = fit.likelihood, fit.descent.point
        changes = 0.001 * rng.standard_normal((8, 4, 4)) * (1 - np.eye(4))
        refits = moved(point.rows, refit_steps(likelihood, point, changes, exact=True))
        after = [likelihood.gradient(likelihood.evaluate(rows)) for rows in refits]
        left = after + changes - likelihood.gradient(point)
        shares_left.append(np.linalg.norm(left) / np.linalg.norm(changes))
    assert np.mean(shares_left) < 0.2


def test_refits_of_gaussian_twins_turn_them_far_but_do_not_swap_them():
    steps, _ = refitted(np.random.default_rng(0).standard_normal((SAMPLES, 2)), 0.01)
    assert 0.2 < np.abs(steps).max() < np.pi / 4


def test_a_refit_does_not_run_along_a_direction_that_is_flat():
    by_pairs = np.array([[[0.0, 0.01], [-0.01, 0.0]]])
    steps = _conjugate_gradients(lambda step: step / 1000, np.copy, by_pairs, iterations=30)
    assert 1 <= steps[0, 0, 1] / by_pairs[0, 0, 1] < 3
