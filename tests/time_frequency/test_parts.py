"""The transform, the loss and its derivatives, each against a plain computation."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from lagsep.solvers import Stopping
from lagsep.solvers.time_frequency import Sample, Solution, refits, solve
from lagsep.solvers.time_frequency.bandwidth import _are_gaussian
from lagsep.solvers.time_frequency.descent import moved
from lagsep.solvers.time_frequency.gaps import bridged
from lagsep.solvers.time_frequency.prefilter import Prefilter
from lagsep.solvers.time_frequency.products import unmixed
from lagsep.solvers.time_frequency.refits import refit_steps
from lagsep.solvers.time_frequency.scores import Score
from lagsep.solvers.time_frequency.transform import Grid


def whole(stretches):
    return np.ones(stretches.shape[1:], bool)


def varied_sources(samples=8192, seed=0):
    """A spiky, a light-tailed, a swelling and a steady source, and one that bursts in a band."""
    rng = np.random.default_rng(seed)
    swell = np.exp(np.sin(np.arange(samples) / 90))
    bursts = rng.standard_normal(samples) * (0.2 + (np.arange(samples) % 1024 < 300))
    sources = np.array(
        [
            rng.laplace(size=samples),
            rng.uniform(-1, 1, samples),
            swell * rng.standard_normal(samples),
            lfilter([1], [1, -0.8], rng.standard_normal(samples)),
            lfilter([1], [1, -0.9, 0.9], bursts) + rng.standard_normal(samples),
        ]
    )
    return (sources / sources.std(axis=1, keepdims=True)).astype(np.float32)


@pytest.fixture(scope="module")
def solution():
    """The likelihood with every term in use, away from its optimum, on stretches with a gap."""
    skewed = np.random.default_rng(3).exponential(size=(1, 8192)).astype(np.float32) - 1
    stretches = np.vstack([varied_sources(), skewed]).reshape(6, 4, -1)
    mask = whole(stretches)
    mask[1, 500:900] = False
    stretches *= mask
    rows = np.eye(6) + 0.03 * np.random.default_rng(1).standard_normal((6, 6))
    found = Solution.at(Sample(Prefilter(), np.eye(6), bridged(stretches, mask), mask), rows)
    assert len(found.likelihood.shares) == 8
    return found


@pytest.mark.parametrize("grid", [Grid(1, 1), Grid(8, 4), Grid(11, 2), Grid(64, 4)])
def test_the_transform_is_orthogonal_inside_a_stretch(grid):
    stretches = np.random.default_rng(0).standard_normal((2, 3, 1030)).astype(np.float32)
    frames = grid.filled_tiles(whole(stretches)).ravel()
    coefficients = grid.analyse(stretches, frames)
    back = grid.synthesise(coefficients, frames, stretches.shape[1:])
    assert_allclose(back[:, :, 64:900], stretches[:, :, 64:900], atol=1e-5)
    assert np.vdot(back, stretches) == pytest.approx(np.vdot(coefficients, coefficients), rel=1e-5)


def test_a_tone_falls_in_its_band():
    tone = np.cos(np.pi * 20.5 / 64 * np.arange(4096), dtype=np.float32).reshape(1, 1, -1)
    grid = Grid(64, 4)
    power = np.sum(grid.analyse(tone, grid.filled_tiles(whole(tone)).ravel()) ** 2, axis=(0, 2))
    assert power[19:22].sum() > 0.98 * power.sum()


@pytest.mark.parametrize("length", [2, 8, 40, 250, 476, 1000, 30_504])
def test_tiles_fill_a_stretch_of_any_length(length):
    for grid in Grid(8, 4), Grid(64, 4):
        span = grid.fitted_to(length).span
        assert length // span * span >= 0.9 * length


def test_gaps_are_bridged_by_straight_lines():
    values = np.array([[[3, 1, 0, 0, 4, 6], [0, 0, 0, 0, 0, 0], [0, 0, 7, 9, 0, 5]]], np.float32)
    expected = [[3, 1, 3, 4, 4, 6], [0, 0, 0, 0, 0, 0], [8, 8, 7, 9, 7, 5]]
    assert_allclose(bridged(values, values[0] != 0)[0], expected, atol=1e-6)


def test_smooth_gaussian_signals_pass_for_gaussian():
    for rng in np.random.default_rng(0).spawn(10):
        signals = lfilter([1], np.poly([0.99, 0.99]), rng.standard_normal((3, 10_240)))
        assert _are_gaussian(signals.reshape(3, -1, 1024), np.ones(3, bool))


def test_the_gradient_is_the_derivative_of_the_loss(solution):
    likelihood = solution.likelihood
    point = solution.descent.point
    step = 2e-3 * np.random.default_rng(2).standard_normal((6, 6))
    higher, lower = (likelihood.evaluate(moved(point.rows, s * step)) for s in (1, -1))
    change = (likelihood.loss(higher) - likelihood.loss(lower)) / 2
    assert change == pytest.approx(np.vdot(likelihood.gradient(point), step), rel=0.01)


def test_the_parts_of_the_gradient_add_up(solution):
    sample = solution.sample
    score = Score.at(solution.likelihood, solution.descent.point)
    sums = score.sums(
        unmixed(score.rows, sample.stretches), sample.mask, np.array([0, 99, 5000, 8192])
    )
    gradient = solution.likelihood.gradient(solution.descent.point)
    assert_allclose(sums.mean * (1 - np.eye(6)), gradient, atol=1e-5)
    assert sums.counts.tolist() == [99, 4501, 3192]


@pytest.mark.parametrize("route", ["blocks", "passes"])
def test_linearised_refits_agree_with_true_ones_where_the_model_is_wrong(route, monkeypatch):
    if route == "passes":  # As for very many sources, with three iterations.
        monkeypatch.setattr(refits, "_MOST_MEASURED", 0)
    rng = np.random.default_rng(0)
    sources = np.concatenate([varied_sources(seed=0)[[0, 2, 3]], varied_sources(seed=1)[2:]])
    data = rng.standard_normal((4, 6)) @ sources  # More sources than channels.
    data = np.linalg.solve(np.linalg.cholesky(np.cov(data)), data)
    stretches = data.astype(np.float32).reshape(4, 16, -1)
    fit = solve(Sample.of(stretches, whole(stretches)), Stopping(), 0.01)
    likelihood = fit.likelihood
    point = fit.descent.point
    score = Score.at(likelihood, point)
    sums = score.sums(
        unmixed(score.rows, fit.sample.stretches), fit.sample.mask, 512 * np.arange(17)
    )
    steps = refit_steps(likelihood, point, sums.changes(), exact=True)

    true_steps = []
    for block in range(16):
        rest = np.delete(fit.sample.stretches, block, axis=1)
        sample = Sample(Prefilter(), np.eye(4), rest, whole(rest))
        rows = Solution.at(sample, point.rows).descended(Stopping(), 0.01).descent.rows
        true_steps.append(rows @ np.linalg.inv(point.rows) * (1 - np.eye(4)))
    true_steps -= np.mean(true_steps, axis=0)
    assert np.linalg.norm(steps - true_steps) < 0.5 * np.linalg.norm(true_steps)
    assert np.linalg.norm(steps) == pytest.approx(np.linalg.norm(true_steps), rel=0.2)


def test_the_likelihood_of_many_sources_takes_a_few_times_the_memory_of_their_samples():
    stretches = np.random.default_rng(0).laplace(size=(600, 1, 6000)).astype(np.float32)
    tracemalloc.start()
    Solution.at(Sample(Prefilter(), np.eye(600), stretches, whole(stretches)), np.eye(600))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 16 * stretches.nbytes


def test_white_spiky_sources_need_no_pass_over_frames():
    stretches = np.random.default_rng(0).laplace(size=(4, 1, 300_000)).astype(np.float32)
    sample = Sample(Prefilter(), np.eye(4), stretches, whole(stretches))
    shares = Solution.at(sample, np.eye(4)).likelihood.shares
    assert [term.grid for term in shares if term.model == "tiled"] == ["samples"]
