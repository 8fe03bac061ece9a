import numpy as np
import pytest
from support import autoregressions, error, has_note, mixed

from lagsep import LagsepWarning, separate, simulate

quietly = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")


@pytest.mark.parametrize("method", ["sobi", "amuse", "mle"])
def test_interference_predicts_the_actual_leak(method):
    predicted, actual = [], []
    for seed in range(60):
        data, mixing = mixed((0.8, 0.3, -0.5), seed=seed)
        fit = separate(data, 1 if method == "amuse" else 10, method)
        predicted.append(fit.diagnostics.interference.sum())
        actual.append(2 * error(fit, mixing) ** 2)
    assert np.mean(predicted) == pytest.approx(np.mean(actual), rel=0.3)


def test_twins_are_named_in_one_warning_with_a_remedy():
    with pytest.warns(LagsepWarning, match="told apart.*1 and 2.*'jade'") as caught:
        fit = separate(mixed((0.9, 0.5, 0.5, -0.2))[0])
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
    for seed in range(20):
        fit = separate(simulate.mixture(model, 10_000, rng=seed).data)
        assert len(fit.notes) == 1  # The choice of lags.
        assert not fit.diagnostics.unsteady


@quietly
@pytest.mark.parametrize(
    ("shape", "lags"), [((2000, 4), 10), ((40, 50, 4), 10), ((2000, 4), "auto")]
)
def test_the_white_noise_test_keeps_its_size(shape, lags):
    fits = [separate(mixed((0.8, -0.6, 0, 0), 2000, s)[0].reshape(shape), lags) for s in range(400)]
    counts = np.array([fit.diagnostics.n_signals for fit in fits])
    assert counts.min() == 2
    assert 0.02 <= np.mean(counts > 2) <= 0.085


def test_delays_show_as_misfit_and_a_note():
    sources, (data, mixing) = autoregressions(), mixed()
    delays = np.random.default_rng(0).integers(0, 3, mixing.shape)
    delayed = sum(np.roll(sources, delay, 0) @ (mixing * (delays == delay)).T for delay in range(3))
    plain, fit = separate(data), separate(delayed)
    assert plain.diagnostics.misfit < 0.05 < 0.15 < fit.diagnostics.misfit
    assert has_note(fit, "lead or lag")
    assert not has_note(plain, "lead or lag")
    assert f"{fit.diagnostics.misfit:.2f}" in fit.summary()


def test_a_source_whose_power_changes_is_marked():
    sources = autoregressions((0.8, 0.4, -0.2), 20_000)
    sources[10_000:, 1] *= 2.5
    assert separate(sources).diagnostics.unsteady == [1]
