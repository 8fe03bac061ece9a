"""The limits and safeguards of the noise model, each on the input that it is there for."""

import numpy as np
import pytest
from scipy.signal import butter, lfilter, sosfilt
from support import autoregressions, conditioned, error

from lagsep import separate
from lagsep.recording import as_recording
from lagsep.solvers import sensor_noise as solver
from lagsep.solvers.sensor_noise.information import Information
from lagsep.solvers.sensor_noise.scoring import descend
from lagsep.solvers.sensor_noise.start import blind_start, stands_out
from lagsep.statistics.cells import Cells, Division, Spectra, read_frames


def draws(count):
    return np.random.default_rng(0).spawn(count)


def rhythms(rng, count, samples=20_000):
    poles = [[1, -1.94 * np.cos(angle), 0.97**2] for angle in np.linspace(0.2, 1.6, count)]
    sources = np.transpose([lfilter([1], each, rng.standard_normal(samples)) for each in poles])
    return sources / sources.std(axis=0)


def swollen(rng, sources):
    samples, count = sources.shape
    sources = sources * np.exp(0.8 * autoregressions([0.995] * count, samples, rng))
    return sources / sources.std(axis=0)


def recorded(rng, sources, channels, noise):
    """Mix with random weights, and add white noise of a given standard deviation."""
    clean = sources @ rng.uniform(-1, 1, (sources.shape[1], channels))
    return clean + noise * rng.standard_normal(clean.shape)


def division_of(data):
    rows = np.eye(data.shape[1])
    spectra = Spectra.of(read_frames(as_recording(data), len(data))[0], rows)
    return Division.by_band(rows, spectra), spectra


def cells_of(data):
    division, spectra = division_of(data)
    return division.cells(spectra)


def start_for(cells, size):
    return blind_start(cells, np.eye(cells.products.shape[1]), size)


@pytest.mark.parametrize("shape", [(160, 2), (1600, 40)])
def test_no_cell_of_a_short_recording_holds_too_little_for_a_covariance(shape):
    cells = cells_of(np.random.default_rng(0).standard_normal(shape))
    # By Marchenko and Pastur's law, three coefficients a signal leave the weakest direction 0.18.
    assert np.linalg.eigvalsh(cells[cells.filled].covariances).min() > 0.18
    assert cells.counts[cells.filled].min() >= 20


def test_every_block_of_a_short_recording_has_a_frame_for_its_refit():
    data = np.random.default_rng(0).standard_normal((2000, 3))
    blocks = division_of(data)[0].read(as_recording(data), np.arange(0, 2001, 100))
    assert all(block.counts.sum() > 0 for block in blocks)


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_too_few_samples_to_fill_the_cells_keep_every_component():
    data = np.random.default_rng(0).laplace(size=(20, 3)) @ conditioned(3, 10)
    assert separate(data, n_components="auto").n_components == 3


def test_noise_is_fitted_that_is_faint_beside_all_directions_but_one():
    for rng in draws(2):
        left, _, right = np.linalg.svd(rng.standard_normal((4, 4)))
        mixing = left * [1, 1, 1, 0.02] @ right
        data = rhythms(rng, 4) @ mixing.T + 0.02 * rng.standard_normal((20_000, 4))
        assert error(separate(data), mixing) < 0.03


def test_an_empty_band_spares_the_search_for_noise():
    rng = np.random.default_rng(0)
    data = recorded(rng, rhythms(rng, 4), 4, 0.25)
    filtered = sosfilt(butter(12, 0.5, output="sos"), data, axis=0)
    assert solver.may_matter(cells_of(data), np.eye(4), 4, len(data))
    assert not solver.may_matter(cells_of(filtered), np.eye(4), 4, len(data))


def test_weak_rhythms_that_are_as_strong_in_every_direction_are_not_sensor_noise():
    rng = np.random.default_rng(0)
    strong = recorded(rng, rhythms(rng, 3), 8, 0.1)
    weak = 0.3 * rhythms(rng, 8) @ conditioned(8, 1)
    assert solver.fit_tall(cells_of(strong), np.eye(8), 3) is not None
    assert solver.fit_tall(cells_of(strong + weak), np.eye(8), 3) is None


def test_two_spare_channels_are_enough_to_count_sources_only_if_they_are_coloured():
    rng = np.random.default_rng(0)

    def count(sources, channels):
        cells = cells_of(recorded(rng, sources, channels, 0.25))
        return solver.count_sources(cells, np.eye(channels))

    white = swollen(rng, rng.standard_normal((20_000, 3)))
    assert count(rhythms(rng, 3), 5) == 3
    assert count(white, 5) is None
    assert count(white, 8) == 3


@pytest.mark.filterwarnings("ignore:These components:lagsep.LagsepWarning")
def test_more_swelling_sources_than_channels_are_not_taken_for_noise():
    for rng in draws(4):
        data = recorded(rng, swollen(rng, rng.standard_normal((20_000, 7))), 4, 0.0)
        assert not separate(data).noise.any()


def test_a_model_that_does_not_hold_is_not_polished():
    steps = []
    for rng in draws(4):
        cells = cells_of(recorded(rng, rhythms(rng, 12), 5, 0.0))
        steps.append(descend(start_for(cells, 5), cells, max_iter=100).n_iter)
    assert np.mean(steps) < 25


def test_a_wild_step_of_the_noise_is_survived(monkeypatch):
    rng = np.random.default_rng(0)
    cells = cells_of(recorded(rng, rhythms(rng, 4), 4, 0.25))
    optimum = descend(start_for(cells, 4), cells).loss
    steps, errors = Information.steps, iter([1000.0])

    def wild_at_first(*arguments):
        (step,) = steps(*arguments)
        return [step._replace(cepstra=step.cepstra + next(errors, 0.0))]

    monkeypatch.setattr(Information, "steps", wild_at_first)
    with np.errstate(over="raise"):
        assert descend(start_for(cells, 4), cells).loss == pytest.approx(optimum, abs=1)


def test_noise_stays_flat_in_the_bands_where_sources_hide_it():
    for rng in draws(4):
        slow = lfilter([1], [1, -1.6, 0.7], rhythms(rng, 3, 5000), axis=0)
        data = slow / slow.std(axis=0) @ conditioned(3).T + 0.03 * rng.standard_normal(slow.shape)
        cells = cells_of(data)
        noise = descend(start_for(cells, 3).with_terms(4), cells).model.noise
        assert np.all(noise.max(axis=0) < 10 * noise.min(axis=0))


def test_sources_stand_out_from_noise_that_differs_tenfold_between_sensors():
    for rng in draws(4):
        mixing = rng.uniform(-1, 1, (8, 4))
        covariance = mixing @ mixing.T + np.diag(np.geomspace(0.02, 0.2, 8))
        cells = Cells(np.tile(600 * covariance, (32, 1, 1)), np.full(32, 600.0), np.zeros(32))
        assert stands_out(cells, np.eye(8), 4)


def test_a_square_fit_starts_a_few_steps_from_its_optimum():
    steps = []
    for rng in draws(10):
        cells = cells_of(recorded(rng, rhythms(rng, 6), 6, 0.25))
        steps.append(descend(start_for(cells, 6), cells).n_iter)
    assert np.mean(steps) < 4.3


def test_a_start_whose_noise_leaves_a_direction_no_signal_does_not_stall_the_fit():
    residuals = []
    for rng in draws(6):
        sources = swollen(rng, rng.standard_normal((10_000, 4)))
        cells = cells_of(recorded(rng, sources, 4, 0.01))
        residuals.append(descend(start_for(cells, 4), cells).model.residual(cells))
    assert np.mean(residuals) < 1.5
