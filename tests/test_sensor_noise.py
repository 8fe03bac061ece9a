from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from noisy_mixtures import laplace, noisy, rhythms, swelling
from numpy.testing import assert_allclose
from scipy.fft import dct
from scipy.signal import lfilter, resample_poly
from support import autoregressions, conditioned, error, has_note, mixed

import lagsep
from lagsep import LagsepError, infer, separate
from lagsep.cli import main
from lagsep.fitting.misfit import find_misfit
from lagsep.fitting.misfit.frames import as_frames
from lagsep.inference.search.modified import inverse
from lagsep.methods.noise_choice import Candidate, errs_less
from lagsep.metrics import match_components
from lagsep.recording import as_recording
from lagsep.simulate import MODELS, mixture
from lagsep.solvers.sensor_noise.information import Gradient, Information
from lagsep.solvers.sensor_noise.model import NoisyMixture
from lagsep.solvers.sensor_noise.scoring import descend, refit_mixings
from lagsep.solvers.sensor_noise.start import blind_start
from lagsep.statistics.cells import Cells, Division, Spectra, read_frames


def weight_error(fit, mixing):
    order, signs = match_components(fit.unmixing, mixing)
    return np.sqrt(np.mean((fit.mixing[:, order] * signs - mixing) ** 2))


def blocks_of(data, count=1):
    recording, rows = as_recording(data), np.eye(data.shape[1])
    division = Division.by_band(rows, Spectra.of(read_frames(recording, len(data))[0], rows))
    return division, division.read(recording, np.linspace(0, len(data), count + 1).astype(int))


def test_cells_are_the_products_of_scipys_cosine_transform():
    data = mixed(samples=40 * 256)[0] + 7
    division, blocks = blocks_of(data, 7)
    cells = sum(blocks[1:], start=blocks[0])
    coefficients = dct(data.reshape(40, 256, 5), axis=1, norm="ortho")
    for band, products in enumerate(cells.products):
        own = coefficients[:, division.edges[band] : division.edges[band + 1]].reshape(-1, 5)
        assert_allclose(products, own.T @ own, atol=1e-9)
        assert cells.counts[band] == len(own)


def test_the_gradient_and_the_information_are_the_likelihoods_derivatives():
    rng = np.random.default_rng(0)
    model = NoisyMixture(
        rng.standard_normal((4, 2)),
        rng.uniform(0.5, 2, (6, 2)),
        rng.standard_normal((4, 5)),
        0.3 * rng.standard_normal((2, 5)),
        np.linspace(0.1, 3, 6),
    )
    counts = rng.uniform(50, 100, 6)
    # Where the data are as the model expects, the curvature is the information.
    cells = Cells(model.covariances * counts[:, None, None], counts, model.frequencies)

    def moved(change):
        return replace(
            model,
            mixing=model.mixing + change[:8].reshape(4, 2),
            cepstra=model.cepstra + change[8:18].reshape(2, 5),
            powers=model.powers + change[18:].reshape(6, 2),
        )

    def gradient(change):
        found = Gradient.at(moved(change), cells)
        return np.r_[found.shared, found.powers.ravel()]

    steps, away = 1e-5 * np.eye(30), 0.1 * rng.standard_normal(30)
    slopes = [moved(away - step).loss(cells) - moved(away + step).loss(cells) for step in steps]
    assert_allclose(gradient(away), np.array(slopes) / 2e-5, atol=1e-5)
    full = np.array([gradient(-step) - gradient(step) for step in steps]) / 2e-5
    schur = full[:18, :18] - full[:18, 18:] @ np.linalg.solve(full[18:, 18:], full[18:, :18])
    information = Information.at(model, counts, model.powers > 0)
    assert_allclose(information.reduced, schur, atol=1e-3)


def test_one_step_refits_are_the_full_refits():
    _, blocks = blocks_of(noisy(count=3, channels=6)[0], 8)
    cells = sum(blocks[1:], start=blocks[0])
    model = descend(blind_start(cells, np.eye(6), 3), cells).model
    full = np.array([descend(model, cells - block).model.mixing for block in blocks])
    quick = refit_mixings(model, cells, blocks)
    assert np.abs(quick - full).max() < 0.1 * np.abs(full - model.mixing).max()


@pytest.mark.parametrize("kind", [rhythms, swelling])
def test_half_of_sobis_index_with_as_many_sources_as_channels(kind):
    indices = []
    for seed in range(3):
        data, mixing, deviations = noisy(kind, seed=seed)
        fit = separate(data)
        indices.append([error(fit, mixing), error(separate(data, method="sobi"), mixing)])
        assert_allclose(fit.noise, deviations, rtol=0.2)
        assert has_note(fit, "noise in each sensor")
    ours, sobi = np.mean(indices, axis=0)
    assert ours < sobi / 2


@pytest.mark.filterwarnings("ignore:These components:lagsep.LagsepWarning")
def test_a_few_hundred_samples_are_enough_to_show_noise():
    cases = [noisy(rhythms, 3, 3, 0.3, 400, seed) for seed in range(8)]
    ours = np.mean([error(separate(data), mixing) for data, mixing, _ in cases])
    plain = [error(separate(data, sensor_noise=False), mixing) for data, mixing, _ in cases]
    assert ours < 0.7 * np.mean(plain)


def test_a_source_under_the_noise_is_found():
    rng = np.random.default_rng(0)
    sources, mixing = rhythms(rng, 20_000, 4), conditioned(4, 30)
    data = sources / sources.std(axis=0) @ mixing.T + 0.1 * rng.standard_normal((20_000, 4))
    assert error(separate(data), mixing) < error(separate(data, 20), mixing) / 3


def almost_singular(seed):
    """Return data in which one direction holds a twentieth as much source as noise."""
    rng = np.random.default_rng(seed)
    left, _, right = np.linalg.svd(rng.standard_normal((4, 4)))
    mixing = left * [1.6, 1.1, 0.7, 0.015] @ right
    sources = mixture([*MODELS["ar4"], MODELS["mixed"][1]], 50_000, rng=rng).sources
    return sources / sources.std(axis=0) @ mixing.T + 0.3 * rng.standard_normal((50_000, 4)), mixing


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize("seed", range(8))
def test_an_almost_singular_mixing_matrix_is_found(seed):
    data, mixing = almost_singular(seed)
    fit = separate(data)
    signed = np.hstack([mixing, -mixing])
    distances = np.linalg.norm(signed[:, :, None] - fit.mixing[:, None], axis=0).min(axis=0)
    assert np.median(distances) < 0.05
    assert np.all(distances < 4 * np.linalg.norm(infer(fit, data).standard_errors, axis=0))
    assert fit.diagnostics.cause is None
    assert fit.diagnostics.doubtful.any()


def test_errors_of_an_almost_singular_mixing_matrix_are_those_of_its_refits():
    data, _ = almost_singular(0)
    inference = infer(separate(data), data)
    direct = np.linalg.norm(inference.replicates.deviations(inference.replicates.mixings), axis=0)
    assert 0.7 < np.median(inference.standard_errors / direct) < 1.5

    covariance = inference.covariance()
    assert_allclose(covariance.diagonal(), inference.standard_errors.ravel("F") ** 2)
    constraints = np.random.default_rng(0).standard_normal((5, 16))
    values = constraints @ inference.separation.mixing.ravel("F")
    statistic = values @ np.linalg.solve(constraints @ covariance @ constraints.T, values)
    assert_allclose(inference.wald_test(constraints).statistic, statistic, rtol=1e-6)
    errors = inference.errors
    assert_allclose(inverse(errors).times(errors.times(direct)), direct, rtol=1e-5)


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize(("channels", "asked"), [(5, None), (10, 4)])
def test_components_beyond_the_sources_hold_only_noise(channels, asked):
    for seed in range(3):
        data = noisy(count=3, channels=channels, seed=seed)[0]
        fit = separate(data, n_components=asked)
        tall = separate(data, n_components=3)
        assert_allclose(fit.unmixing[:3], tall.unmixing, atol=0.03 * abs(tall.unmixing).max())
        assert np.all(fit.diagnostics.interference_db[3:] > 10)
        verdicts = infer(fit, data).verdicts()
        assert np.mean(verdicts[:, :3] == "reaches") > 0.7
        assert not np.any(verdicts[:, 3:] == "reaches")


def test_sources_that_the_model_cannot_tell_apart_are_left_to_the_tiles():
    for rng in np.random.default_rng(0).spawn(4):
        sources, mixing = resample_poly(rng.laplace(size=(2000, 3)), 10, 1), conditioned(3)
        data = sources / sources.std(axis=0) @ mixing.T + 0.15 * rng.standard_normal((20_000, 3))
        assert error(separate(data), mixing) < 0.15


@pytest.mark.parametrize("level", [0.03, 0.25])
def test_uneven_noise_is_no_difference_between_sources(level):
    for seed, rng in enumerate(np.random.default_rng(1).spawn(6)):
        sources = resample_poly(rng.laplace(size=(2000, 4)), 10, 1)
        mixing = conditioned(4, 3, seed)
        data = sources / sources.std(axis=0) @ mixing.T
        data += level * data.std() * rng.uniform(0.5, 1.5, 4) * rng.standard_normal(data.shape)
        assert error(separate(data), mixing) < 0.2


def test_speech_need_not_fit_the_model_in_full(shared_data):
    talks = [
        np.asarray(lagsep.read(file))[:, 0] for file in sorted(shared_data.glob("speech/*.flac"))
    ]
    for rng in np.random.default_rng(0).spawn(8):
        sources = np.array(
            [np.roll(talk, rng.integers(len(talk)))[:20_000] for talk in talks[:3]]
        ).T
        mixing = conditioned(3, 20, rng.integers(99))
        clean = sources / sources.std(axis=0) @ mixing.T
        data = clean + 0.02 * clean.std() * rng.standard_normal(clean.shape)
        assert error(separate(data), mixing) < 0.03


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_steady_sources_must_fit_the_model_in_full():
    # The first is a filtered copy of the second, which an almost singular mixture can mimic.
    white = np.random.default_rng(0).standard_normal((2, 5000))
    copy = mixture("ar4", 5000, rng=0).sources[:, 0]
    assert not separate(np.c_[copy, white.T]).noise.any()


def test_columns_that_are_arbitrary_in_both_fits_do_not_decide():
    turned = np.eye(3)
    turned[1:, 1:] = [[0.8, -0.6], [0.6, 0.8]]
    variances = np.array([0.001, 0.18, 0.18])
    assert not errs_less(Candidate(turned, variances), Candidate(np.eye(3), variances), 1.0)
    known = Candidate(turned, np.full(3, 0.001))
    assert errs_less(known, Candidate(np.eye(3), variances), 1.0)
    assert not errs_less(known, Candidate(np.eye(3), np.zeros(3)), 0.4)


def test_refits_vary_by_what_only_the_prior_says():
    # Of white signals, the data cannot say which part is noise.
    _, blocks = blocks_of(np.random.default_rng(0).standard_normal((16_384, 2)), 32)
    cells = sum(blocks[1:], start=blocks[0])
    powers = np.ones((len(cells.counts), 2))
    model = NoisyMixture(
        0.5**0.5 * np.eye(2), powers, np.eye(2), np.log([[0.5, 0.5]]), cells.frequencies, 0.15
    )
    squares = refit_mixings(model, cells, blocks).diagonal(0, 1, 2) ** 2
    # The two sources take up what the two sensors' noise differs by.
    spread = np.sqrt(31) * np.std(squares[:, 0] - squares[:, 1])
    assert_allclose(spread, 0.5 * 0.15 * np.sqrt(2), rtol=0.3)


@pytest.mark.parametrize(("count", "channels"), [(52, 52), (30, 90)])
def test_noise_is_owned_up_to_where_the_model_is_too_large_to_fit(count, channels):
    rng = np.random.default_rng(0)
    mixing = np.linalg.qr(rng.standard_normal((channels, count))).Q @ conditioned(count, 3)
    data = mixture(count, 20_000, mixing, rng=rng).data
    deviation = 0.3 * data.std()
    fit = separate(data + deviation * rng.standard_normal(data.shape), n_components=count)
    shares = np.sum((deviation * fit.unmixing) ** 2, axis=1)
    excess = fit.diagnostics.interference_db - 10 * np.log10(shares)
    assert excess.min() > -1
    assert np.median(excess) < 3
    assert has_note(fit, "does not allow for")


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_noise_that_is_only_suspected_keeps_components_from_being_clear():
    def smooth(rng, samples, count):
        return autoregressions([0.55, 0.2, -0.3], samples, rng.integers(1000))

    cases = [noisy(smooth, 3, 3, 1.0, 5000, seed)[0] for seed in range(30)]
    unfitted = [data for data in cases if not separate(data).noise.any()]
    ours, theirs = (
        np.mean(["clear" in separate(data, **options).diagnostics.grades for data in unfitted])
        for options in ({}, {"sensor_noise": False})
    )
    assert ours < theirs - 0.15


@pytest.mark.parametrize("kind", [laplace, swelling])
def test_white_sources_seldom_raise_a_suspicion_of_noise(kind):
    raised = 0
    for seed in range(20):
        data = noisy(kind, level=0, samples=5000, seed=seed)[0]
        plain = separate(data, sensor_noise=False).diagnostics.interference
        raised += separate(data).diagnostics.interference.sum() > 1.1 * plain.sum()
    assert raised <= 4


def test_error_bars_allow_for_noise_that_the_tiles_ignore():
    scores = []
    for seed in range(6):
        data, mixing, _ = noisy(laplace, 3, 8, 0.7, 60_000, seed)
        fit = separate(data, n_components=3)
        order, signs = match_components(fit.unmixing, mixing)
        errors = infer(fit, data).standard_errors[:, order]
        scores.append((fit.mixing[:, order] * signs - mixing) / errors)
    assert np.sqrt(np.mean(np.square(scores))) < 1.3


def test_smooth_spectra_lean_on_the_sensors_being_alike():
    def smooth(rng, samples, count):
        return autoregressions([0.85, 0.1, -0.7], samples, rng.integers(1000))

    cases = [noisy(smooth, 3, 3, samples=50_000, seed=seed) for seed in range(4)]
    ours = np.mean([error(separate(data), mixing) for data, mixing, _ in cases])
    assert ours < np.mean([error(separate(data, 12), mixing) for data, mixing, _ in cases]) / 2


def test_no_noise_is_fitted_where_there_is_none():
    fitted = [separate(mixed(seed=seed)[0]).noise.any() for seed in range(20)]
    assert sum(fitted) <= 1
    assert not separate(resample_poly(mixed(samples=2000)[0], 10, 1)).noise.any()
    assert not separate(noisy()[0], sensor_noise=False).noise.any()


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize("name", ["foetal_ecg.dat", "eeglab_data.set", "bci2000_64ch.edf"])
def test_real_recordings_keep_the_tiles_and_all_their_components(shared_data, name):
    data = np.asarray(lagsep.read(shared_data / name))[:8000]
    fit = separate(data, n_components="auto")
    assert (fit.n_components, fit.noise.any()) == (data.shape[1], False)
    plain = separate(data, sensor_noise=False).diagnostics
    assert_allclose(fit.diagnostics.interference, plain.interference, rtol=0.01)


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_eeg_that_its_authors_cleaned_loses_only_its_rounding(shared_data):
    data = np.asarray(lagsep.read(shared_data / "eegmat_500hz.edf"))[:8000]
    fit = separate(data, method="sobi", n_components="auto")
    left = data - fit.sources(data) @ fit.mixing.T
    assert fit.n_components < 21
    assert np.all(left.std(axis=0) < 0.01 * data.std(axis=0))


@pytest.mark.parametrize("colour", [0.0, 0.3])
@pytest.mark.parametrize("kind", [rhythms, swelling, laplace])
@pytest.mark.parametrize(("count", "channels"), [(3, 12), (8, 12), (5, 30)])
def test_sources_are_counted(kind, count, channels, colour):
    data = noisy(kind, count, channels, 10**-0.5, 5000, colour=colour)[0]
    assert separate(data, n_components="auto").n_components == count


@pytest.mark.parametrize("count", [4, 5, 6])
def test_weak_white_sources_are_not_counted_as_noise(count):
    data = laplace(np.random.default_rng(0), 10_000, count) @ conditioned(count, 30).T
    assert separate(data, n_components="auto").n_components == count


def test_a_faint_correlation_of_the_noise_is_no_source_however_long_the_recording():
    data, _, deviations = noisy(rhythms, 3, 10, 0.3, 60_000)
    pattern = np.random.default_rng(8).standard_normal(10)
    shared = 0.1 * deviations.mean() * np.random.default_rng(9).standard_normal((60_000, 1))
    assert separate(data + shared * pattern, n_components="auto").n_components == 3


def test_one_component_of_data_that_are_not_noise():
    assert not separate(mixed()[0], n_components=1).noise.any()


def test_counting_serves_any_method_and_needs_the_samples():
    data = noisy(count=3, channels=8)[0]
    assert has_note(separate(data, method="sobi", n_components="auto"), "Found 3 sources")
    assert separate(mixed()[0], n_components="auto").n_components == 5
    with pytest.raises(LagsepError, match="needs the samples"):
        separate(lagsep.lagged_moments(data, 10), n_components="auto")


@pytest.mark.parametrize("kind", [rhythms, swelling, laplace])
def test_a_tall_fit_beats_principal_components(kind):
    data, mixing, deviations = noisy(kind, 3, 8, 0.5, 40_000, colour=0.3)
    fit = separate(data, n_components=3)
    plain = separate(data, n_components=3, sensor_noise=False)
    ours, theirs = (np.linalg.norm(f.mixing @ f.mixing.T - mixing @ mixing.T) for f in (fit, plain))
    assert ours < theirs / 2
    if kind is not laplace:  # Within their subspace, only the tiles can separate white sources.
        assert weight_error(fit, mixing) < weight_error(plain, mixing) / 2
    assert_allclose(fit.noise, deviations, rtol=0.06)
    assert_allclose(fit.unmixing @ fit.mixing, np.eye(3), atol=1e-9)


def test_units_offsets_gaps_and_an_average_reference():
    data, mixing, _ = noisy(count=3, channels=10)
    clean = weight_error(separate(data, n_components=3), mixing)
    units = np.geomspace(1e-9, 1e3, 10)
    holed = np.c_[(data + 1e4) * units, np.full(len(data), 0.1)]
    holed[np.random.default_rng(0).random(len(data)) < 0.01, 2] = np.nan
    fit = separate(holed, n_components="auto")
    fit = replace(
        fit, mixing=fit.mixing[:10] / units[:, None], unmixing=fit.unmixing[:, :10] * units
    )
    assert weight_error(fit, mixing) < 2 * clean
    referenced = separate(data - data.mean(axis=1, keepdims=True), n_components="auto")
    assert weight_error(referenced, mixing - mixing.mean(axis=0)) < 2 * clean


def test_a_long_recording_is_used_whole_wherever_it_lies():
    data, mixing, _ = noisy(count=3, channels=12, samples=300_000)
    fit = separate(data, n_components=3)
    short = separate(data[:25_000], n_components=3)
    assert error(fit, mixing) < error(short, mixing) / 2
    chunked = separate(da.from_array(data, (70_001, 12)), n_components=3)
    assert_allclose(chunked.mixing, fit.mixing, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "count", "channels"), [(rhythms, 3, 3), (rhythms, 3, 8), (laplace, 3, 8)]
)
def test_error_bars_cover_the_truth(kind, count, channels):
    scores = []
    for seed in range(8):
        data, mixing, _ = noisy(kind, count, channels, 0.4, 10_000, seed)
        fit = separate(data, n_components=count)
        order, signs = match_components(fit.unmixing, mixing)
        errors = infer(fit, data).standard_errors[:, order]
        scores.append((fit.mixing[:, order] * signs - mixing) / errors)
    # The truth is for the sources' power in this very sample, so sizes err less than is claimed.
    assert 0.2 < np.sqrt(np.mean(np.square(scores))) < 1.3


def test_noise_that_was_fitted_is_interference_but_no_misfit():
    data, mixing, deviations = noisy()
    fit = separate(data)
    assert fit.diagnostics.cause is None
    order = match_components(fit.unmixing, mixing).order
    expected = 10 * np.log10(np.linalg.inv(mixing) ** 2 @ deviations**2)
    assert_allclose(fit.diagnostics.interference_db[order], expected, atol=1)


def test_shared_noise_is_no_misfit_and_hides_no_echo():
    rng = np.random.default_rng(1)
    components = np.r_[rng.standard_normal((2, 16, 1024)), np.ones((1, 16, 1024))]
    colour = lfilter([1], [1, -0.9], rng.standard_normal((2, 16, 1024))) * 0.19**0.5
    components[:2] = 0.5**0.5 * (colour + components[0])  # Both hold the same noise.
    noise = np.full((2, 2), 0.5)
    assert find_misfit(as_frames(components), [], noise, noise, []).cause is None
    assert find_misfit(as_frames(components), [], 0 * noise, noise, []).cause is not None
    components[1] += 0.2 * np.roll(colour[0], 300, axis=1)
    assert find_misfit(as_frames(components), [], noise, noise, []).delay == 300


def test_the_command_counts_and_saves_the_noise(tmp_path):
    data, _, deviations = noisy(count=3, channels=6)
    np.save(tmp_path / "x.npy", data)
    assert not main(["separate", str(tmp_path / "x.npy"), "--components=auto", f"-o{tmp_path}/out"])
    assert_allclose(lagsep.load(tmp_path / "out" / "fit.npz").noise, deviations, rtol=0.1)


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_no_square_fit_is_tried_where_most_directions_are_noise(monkeypatch):
    monkeypatch.delattr("lagsep.solvers.sensor_noise.descend")
    rng = np.random.default_rng(0)
    data = lagsep.simulate.mixture(6, 20_000, rng.uniform(-1, 1, (24, 6)), rng=rng).data
    assert not separate(data + 0.3 * rng.standard_normal(data.shape)).noise.any()
