from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import autoregressions, conditioned, error, mixed

from lagsep import LagsepWarning, infer, separate, simulate
from lagsep.fitting.misfit import _asymmetry
from lagsep.fitting.misfit.bands import compare_bands
from lagsep.fitting.misfit.frames import as_frames, spectra_of
from lagsep.fitting.misfit.noise import SharedNoise
from lagsep.fitting.misfit.tails import compare_tails
from lagsep.methods import METHODS
from lagsep.reproduce import misfit

quietly = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")


@pytest.mark.parametrize("method", ["sobi", "amuse", "mle"])
def test_interference_predicts_the_actual_leak(method):
    predicted, actual = [], []
    for seed in range(60):
        data, mixing = mixed((0.8, 0.3, -0.5), seed=seed)
        fit = separate(data, 1 if method == "amuse" else 10, method)
        predicted.append(fit.diagnostics.by_chance.sum())
        actual.append(2 * error(fit, mixing) ** 2)
    assert np.mean(predicted) == pytest.approx(np.mean(actual), rel=0.3)


def test_twins_are_named_in_one_warning_with_a_remedy():
    with pytest.warns(LagsepWarning, match="told apart.*1 and 2.*'jade'") as caught:
        fit = separate(mixed((0.9, 0.5, 0.5, -0.2))[0], method="sobi")
    assert len(caught) == 1
    assert fit.diagnostics.groups == [[1, 2]]
    assert "mixed with 2" in fit.summary()


@quietly
@pytest.mark.parametrize("coefficients", [(0.5, 0.5, -0.4), (0.0,) * 4])
@pytest.mark.parametrize("lags", ["auto", 30])
def test_twin_and_white_sources_are_nearly_always_flagged(coefficients, lags):
    fits = [separate(mixed(coefficients, 2000, seed)[0], lags) for seed in range(50)]
    assert np.mean([bool(fit.diagnostics.groups) for fit in fits]) >= 0.9


@pytest.mark.parametrize("model", ["ar4", "arma", "mixed"])
def test_well_separated_sources_raise_no_doubt(model):
    fits = [
        separate(simulate.mixture(model, 10_000, rng=seed).data, method="sobi")
        for seed in range(20)
    ]
    assert not any(fit.diagnostics.unsteady for fit in fits)
    assert all(len(fit.notes) == 1 for fit in fits)  # The choice of lags.
    assert sum(fit.diagnostics.cause is not None for fit in fits) <= 1  # Its level is 2%.


@quietly
@pytest.mark.parametrize(
    ("shape", "lags"), [((2000, 4), 10), ((40, 50, 4), 10), ((2000, 4), "auto")]
)
def test_the_white_noise_test_keeps_its_size(shape, lags):
    fits = [separate(mixed((0.8, -0.6, 0, 0), 2000, s)[0].reshape(shape), lags) for s in range(400)]
    counts = np.array([fit.diagnostics.n_signals for fit in fits])
    assert counts.min() == 2
    assert 0.02 <= np.mean(counts > 2) <= 0.085


def true_interference(fit, images):
    """From each source's part of the data, (sources, samples, channels)."""
    powers = (images @ fit.unmixing.T).var(axis=1)
    return powers.sum(axis=0) / powers.max(axis=0) - 1


def images_of(coefficients, mixing, seed, samples=10_000):
    return autoregressions(coefficients, samples, seed).T[:, :, None] * mixing.T[:, None]


@quietly
@pytest.mark.parametrize("delay", [1, 20, 500])
def test_equal_cross_delays_are_admitted_and_named(delay):
    images = images_of((0.8, -0.3), np.array([[1, 0.6], [0.6, 1]]), seed=0)
    for source, image in enumerate(images):
        image[:, 1 - source] = np.roll(image[:, 1 - source], delay)
    fit = separate(images.sum(axis=0), method="sobi")
    assert np.all(fit.diagnostics.interference > true_interference(fit, images) / 5)
    assert "clear" not in fit.diagnostics.grades
    assert fit.summary().startswith("The model of instantaneous, independent sources does not hold")
    assert delay == 1 or "delays between the channels" in fit.diagnostics.cause
    assert "negligible" not in infer(fit, images.sum(axis=0)).verdicts()


def test_short_delays_show_as_asymmetry():
    sources, (data, mixing) = autoregressions(), mixed()
    delays = np.random.default_rng(0).integers(0, 3, mixing.shape)
    delayed = sum(np.roll(sources, delay, 0) @ (mixing * (delays == delay)).T for delay in range(3))
    plain, fit = separate(data, method="sobi"), separate(delayed, method="sobi")
    assert plain.diagnostics.misfit < 0.05 < 0.15 < fit.diagnostics.misfit
    assert "lead or lag" in fit.diagnostics.cause
    assert plain.diagnostics.cause is None
    assert fit.summary().startswith("The model of instantaneous, independent sources does not hold")


@quietly
@pytest.mark.parametrize(("extra", "words"), [("source", "more sources"), ("step", "a step")])
def test_one_source_too_many_is_admitted_and_named(extra, words):
    badly_mixed, named = [], []
    for seed in range(20):
        mixing = conditioned(5, seed=seed)[:4]
        images = images_of((0.85, 0.4, -0.4, -0.8, 0.0), mixing, seed)
        if extra == "step":
            images[-1] = np.outer(np.arange(10_000) > 4000, [0, 2 * mixing[1].std() * 5**0.5, 0, 0])
        fit = separate(images.sum(axis=0), method="sobi")
        badly_mixed += fit.diagnostics.interference[true_interference(fit, images) > 0.25].tolist()
        named.append(words in (fit.diagnostics.cause or ""))
    assert len(badly_mixed) >= 10
    assert np.mean(np.array(badly_mixed) > 0.03) >= 0.9
    assert np.mean(named) >= 0.8


@quietly
def test_a_step_in_the_one_channel_of_a_source_is_admitted():
    data = autoregressions((0.8, 0.2, -0.5), 10_000, seed=0)
    data[4000:, 1] += 2 * data[:, 1].std()
    fit = separate(data)
    assert fit.diagnostics.grades[np.abs(fit.mixing[1]).argmax()] == "doubtful"
    assert "a step" in fit.diagnostics.cause


@quietly
@pytest.mark.parametrize("kind", ["line", "delay-20", "delay-500"])
def test_line_noise_and_delays_give_no_false_claims_about_swelling_sources(kind):
    runs = [next(misfit.trial(np.random.default_rng(n), None, "swelling", kind)) for n in range(30)]
    assert np.mean([run["falsely_clear"] for run in runs]) <= 0.05
    assert np.mean([run["falsely_negligible"] for run in runs]) <= 0.05


@pytest.mark.parametrize("volatility", [0, 0.7])
def test_sources_that_fit_the_model_are_claimed_at_their_true_interference(volatility):
    claimed, actual, causes = [], [], []
    for seed in range(100):
        truth = simulate.mixture("ar4", 10_000, volatility=volatility, rng=seed)
        fit = separate(truth.data, 10)
        claimed.append(fit.diagnostics.by_chance.sum())
        actual.append(2 * error(fit, truth.mixing) ** 2)
        causes.append(fit.diagnostics.cause is not None)
    assert 0.5 < np.mean(claimed) / np.mean(actual) < 2
    assert np.mean(causes) <= 0.05


def test_bands_that_are_almost_empty_show_no_misfit():
    sines = np.sin(np.arange(20_000)[:, None] * [0.1, 0.37, 1.3, 2.0])
    assert separate(sines @ conditioned(4).T, 10).diagnostics.cause is None


def test_a_method_needs_no_formula_for_its_diagnostics_and_error_bars(monkeypatch):
    monkeypatch.setitem(METHODS, "new", replace(METHODS["sobi"], formula=None))
    data, _ = mixed((0.9, 0.5, 0.5, -0.2))
    with pytest.warns(LagsepWarning, match="told apart.*1 and 2"):
        new, known = (separate(data, 10, method) for method in ("new", "sobi"))
    assert new.diagnostics.groups == [[1, 2]]
    assert_allclose(
        new.diagnostics.by_chance[[0, 3]], known.diagnostics.by_chance[[0, 3]], rtol=0.5
    )
    assert_allclose(infer(new, data).pvalues[:, 0], infer(known, data).pvalues[:, 0], atol=0.01)


def test_a_source_whose_power_changes_is_marked():
    sources = autoregressions((0.8, 0.4, -0.2), 20_000)
    sources[10_000:, 1] *= 2.5
    assert separate(sources).diagnostics.unsteady == [1]


@quietly
@pytest.mark.parametrize("length", [100, 4000])
def test_gaps_are_no_misfit(length):
    causes = []
    for seed in range(40):
        data, _ = mixed(samples=20_000, seed=seed)
        kept = np.random.default_rng(seed).permutation(len(data) // length) % 5 < 2
        data[~kept.repeat(length)] = np.nan
        causes.append(separate(data, 12).diagnostics.cause is not None)
    assert np.mean(causes) <= 0.05


@quietly
def test_one_source_too_many_is_claimed_at_about_its_power():
    ratios = []
    for seed in range(20):
        images = images_of((0.85, 0.4, -0.4, -0.8, 0.0), conditioned(5, seed=seed)[:4], seed)
        fit = separate(images.sum(axis=0), method="sobi")
        ratios.append(fit.diagnostics.interference.sum() / true_interference(fit, images).sum())
    assert 0.7 < np.median(ratios) < 2


@pytest.mark.parametrize(("samples", "volatility"), [(256, 0), (32_768, 0.7)])
def test_chance_asymmetry_is_not_put_down_to_delays(samples, volatility):
    sources = simulate.mixture(12, samples, volatility=volatility, rng=0).sources
    frames = np.vstack([sources.T / sources.std(axis=0)[:, None], np.ones(samples)])
    assert not _asymmetry(frames)[1]


@quietly
def test_too_short_a_recording_is_not_checked_for_misfit():
    assert separate(mixed(samples=200)[0], 3).diagnostics.misfit is None


@quietly
def test_what_chance_puts_out_of_phase_does_not_count_beside_a_misfit_of_others():
    sources = autoregressions((0.995, 0.98, -0.3, -0.8), 4096, seed=0)
    data = sources / sources.std(axis=0)
    data[:, 2:] += 0.6 * np.roll(data[:, [3, 2]], 1, axis=0)
    frames = as_frames(np.vstack([data.T, np.ones(4096)]).reshape(5, 4, 1024))
    spectra = spectra_of(frames)
    powers = np.vecdot(spectra, spectra).real
    no_noise = SharedNoise.white(np.zeros((4, 4)), powers.shape[1])
    bands = compare_bands(spectra, powers, no_noise, np.ones((4, 4)), frames.n_samples)
    assert bands.disagree
    assert not bands.out_of_phase[0, 1]


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize("cut", ["whole", "epochs", "gaps"])
def test_the_joins_in_an_excerpt_are_no_misfit(cut):
    alarms = 0
    for seed in range(12):
        data = simulate.mixture(20, 10_000, rng=seed).data.copy()
        if cut == "gaps":
            data[50::100] = np.nan
        fit = separate(data.reshape(-1, 100, 20) if cut == "epochs" else data, 10)
        alarms += fit.diagnostics.cause is not None
    assert alarms <= 2


def test_among_many_gaussian_components_chance_tails_show_no_misfit():
    for seed in range(2):
        sources = np.random.default_rng(seed).standard_normal((300, 2048))
        frames = as_frames(np.vstack([sources, np.ones(2048)]).reshape(301, 2, 1024))
        noise = np.zeros((300, 300))
        assert not compare_tails(
            frames, SharedNoise.white(noise, 32), np.eye(300), noise + 1, []
        ).disagree
