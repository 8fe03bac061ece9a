"""Zero patterns as users meet them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support import covariance_of_directions

import lagsep
from lagsep import LagsepError, LagsepWarning, simulate
from lagsep.inference import CRITERIA
from lagsep.metrics import match_components
from lagsep.simulate import ARMA


def zeros_in_true_order(pattern, mixing):
    return pattern.zeros[:, match_components(pattern.inference.separation.unmixing, mixing).order]


@pytest.mark.parametrize("name", simulate.PATTERNS)
@pytest.mark.parametrize("criterion", ["verdicts", "ebic"])
def test_finds_the_papers_patterns(name, infer, criterion):
    truth = simulate.mixture("ar4", 10_000, simulate.mixing_matrix(name, rng=0), rng=0)
    pattern = infer(truth.data).select_pattern(criterion)
    assert (pattern.criterion, pattern.optimal) == (criterion, True)
    assert_array_equal(zeros_in_true_order(pattern, truth.mixing), truth.zeros)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("undecided", [True, False])
def test_mixing_is_the_likeliest_under_the_zeros(inference, criterion, undecided):
    pattern = inference.select_pattern(criterion, undecided=undecided)
    held = undecided and not criterion.endswith("-mod")
    covariance = covariance_of_directions(inference) if held else inference.covariance()
    values, zeros = inference.separation.mixing.ravel(order="F"), pattern.zeros.ravel(order="F")
    shift = covariance[:, zeros] @ np.linalg.solve(covariance[np.ix_(zeros, zeros)], values[zeros])
    assert zeros.any()
    assert_allclose(pattern.mixing.ravel(order="F"), values - shift, atol=1e-7)
    assert_array_equal(pattern.mixing == 0, pattern.zeros)


def test_penalties(inference):
    penalties = [inference.select_pattern(name).penalty for name in ("aic", "bic-mod", "ebic", 7)]
    assert_allclose(penalties, [2, np.log(10_000), np.log(10_000) + 2 * np.log(9), 7])


@pytest.mark.parametrize("alpha", [0.05, 0.4, 0.7])
def test_entrywise_rules(inference, alpha):
    adjusted = stats.false_discovery_control(inference.pvalues.ravel()).reshape(3, 3)
    assert_array_equal(inference.select_pattern("fdr", alpha=alpha).zeros, adjusted > alpha)
    tested = inference.select_pattern("h-test", alpha=alpha)
    assert_array_equal(tested.zeros, inference.pvalues > alpha)


def test_separation_leaves_channels_at_zeros_untouched(inference, truth):
    fit = inference.select_pattern().separation()
    assert_allclose(fit.unmixing @ fit.mixing, np.eye(3), atol=1e-12)
    assert_array_equal(fit.remove(truth.data, 0)[:, 1:], truth.data[:, 1:])
    assert_allclose(fit.sources(truth.data).std(axis=0), 1, atol=0.02)


def test_small_weights_set_to_zero_do_not_leak_into_a_faint_source():
    # Each channel has a little of every source. The last is a mix of them and a faint source.
    rng = np.random.default_rng(0)
    mixing = np.eye(12) + np.where(np.eye(12), 0, rng.choice([-0.012, 0.012], (12, 12)))
    mixing[-1] = rng.uniform(0.3, 1, 11) @ mixing[:-1] + 0.02 * np.eye(12)[-1]
    rhythms = [ARMA([1.6 * np.cos(angle), -0.64]) for angle in np.linspace(0.3, 2.8, 12)]
    truth = simulate.mixture(rhythms, 20_000, mixing, rng=rng)
    pattern = lagsep.infer(lagsep.separate(truth.data), truth.data).select_pattern()
    assert pattern.zeros.sum() > 50
    assert not pattern.refitted

    fit = pattern.separation()
    correlations = np.corrcoef(fit.sources(truth.data).T, truth.sources.T)[:12, 12:]
    assert np.abs(correlations).max(axis=0).min() > 0.99
    untouched = pattern.zeros[:, 0]
    assert_array_equal(fit.remove(truth.data, 0)[:, untouched], truth.data[:, untouched])


@pytest.mark.parametrize("criterion", CRITERIA)
def test_twins_are_undecided(infer, criterion):
    truth = simulate.mixture([ARMA([0.8]), ARMA([-0.4]), ARMA([-0.4])], 5000, np.eye(3), rng=0)
    with pytest.warns(LagsepWarning, match="cannot be told apart"):
        inference = infer(truth.data)
    pattern = inference.select_pattern(criterion)
    assert pattern.undecided.tolist() == [False, True, True]
    assert not pattern.zeros[:, 1:].any()
    assert "2 of 3 components undecided" in pattern.summary()
    assert "cannot be told apart: 1 and 2" in inference.summary()
    assert inference.select_pattern(criterion, undecided=False).zeros[:, 1:].any()


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": 1e9},
        {"criterion": 1e9, "modified": True},
        {"criterion": "h-test", "alpha": 1e-300},
    ],
)
@pytest.mark.parametrize("undecided", [True, False])
def test_rank_is_never_lost(inference, referenced, infer, options, undecided):
    for some in inference, infer(referenced.data):
        pattern = some.select_pattern(**options, undecided=undecided)
        assert pattern.zeros.any() or (undecided and pattern.undecided.any())
        assert np.linalg.matrix_rank(pattern.mixing, tol=1e-8) == 3


def test_uncertain_sizes_do_not_become_zeros():
    """One loud stretch leaves the size of every column uncertain, but not its direction."""
    truth = simulate.mixture("ar4", 10_000, simulate.mixing_matrix("h1", 0.5, rng=0), rng=0)
    data = truth.data * np.where(np.arange(10_000) // 400 == 11, 6, 1)[:, None]
    inference = lagsep.infer(lagsep.separate(data, 10), data)
    for pattern in [inference.select_pattern(name, alpha=1e-4) for name in ("ebic", "fdr")]:
        assert_array_equal(zeros_in_true_order(pattern, truth.mixing), truth.zeros)
    assert inference.select_pattern("ebic", undecided=False).zeros.sum() == 6


def test_average_reference_is_kept(referenced, infer):
    pattern = infer(referenced.data).select_pattern()
    assert_array_equal(zeros_in_true_order(pattern, referenced.mixing), referenced.zeros)
    assert_allclose(pattern.mixing.sum(axis=0), 0, atol=1e-10)


def test_a_duplicated_channel_gets_the_same_zeros(truth, infer):
    pattern = infer(truth.data[:, [0, 1, 2, 1]] * [1, 1, 1, 1e-9]).select_pattern()
    assert_array_equal(pattern.zeros, truth.zeros[[0, 1, 2, 1]])


def test_one_channel(truth, infer):
    inference = infer(truth.data[:, :1])
    assert [inference.select_pattern(name).zeros.item() for name in CRITERIA] == [False] * 8


def test_frames_are_tidy(inference, truth):
    pattern = inference.select_pattern()
    frame, columns = pattern.to_frame(), ["estimate", "standard_error", "pvalue", "zero"]
    assert frame[["channel", "component", "verdict", *columns]].equals(inference.to_frame())
    row = frame.set_index(["channel", "component"]).loc["ch2", 0]
    expected = (
        inference.separation.mixing,
        inference.standard_errors,
        inference.pvalues,
        truth.zeros,
    )
    assert row[columns].tolist() == [matrix[2, 0] for matrix in expected]
    assert row.largest_effect == np.abs(inference.confidence_interval())[:, 2, 0].max()
    assert f"0 [{row.largest_effect:.2g}]" in str(pattern)
    assert "no evidence of an effect" in str(inference.select_pattern("bic"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "BIC"}, "Choose from verdicts, ebic, bic"),
        ({"criterion": -1}, "not negative"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"criterion": "fdr", "modified": True}, "modified form"),
    ],
)
def test_bad_options_are_named(inference, options, message):
    with pytest.raises(LagsepError, match=message):
        inference.select_pattern(**options)


def test_most_of_a_real_montage_is_undecided(shared_data):
    recording = lagsep.read(shared_data / "bci2000_64ch.edf")
    with pytest.warns(LagsepWarning):
        inference = lagsep.infer(lagsep.separate(recording, 12), recording)
    pattern = inference.select_pattern("ebic")
    assert pattern.undecided.sum() > 32
    assert not pattern.zeros[:, pattern.undecided].any()
    assert "components are undecided" in pattern.summary()
    assert len(inference.summary().splitlines()) < 30
    assert np.linalg.matrix_rank(pattern.mixing) == 64
    for criterion in "ebic", "fdr", "h-test":
        constrained = inference.select_pattern(criterion).mixing
        relative = np.array([constrained, inference.separation.mixing])
        lengths = np.linalg.norm(relative / inference.separation.deviations[:, None], axis=1)
        assert (lengths[0] / lengths[1]).min() > 0.5


@pytest.mark.parametrize("criterion", ["ebic", "fdr"])
def test_a_faint_source_is_not_made_to_vanish(criterion):
    """Its column is mostly what leaks in from a loud one, so it could be almost all zeros."""
    mixing = np.array([[1, 0, 0.002], [1, 0.3, 0.001], [0.5, 1, 0]])
    data = simulate.mixture([ARMA([0.8]), ARMA([-0.5]), ARMA([0.5])], 3000, mixing, rng=0).data
    fit = lagsep.separate(data, 10)
    pattern = lagsep.infer(fit, data).select_pattern(criterion)
    lengths = np.linalg.norm(
        np.array([pattern.mixing, fit.mixing]) / data.std(axis=0)[:, None], axis=1
    )
    assert (lengths[0] / lengths[1]).min() > 0.5


def test_weights_that_rest_on_the_zeros_are_named(inference):
    """Channels that are almost copies leave it open which of them holds a small weight."""
    mixing = [[1, 0.01, 0], [1, -0.01, 0], [0.3, 0, 1]]
    data = simulate.mixture("ar4", 2000, mixing, rng=0).data
    close = lagsep.infer(lagsep.separate(data, 10), data, inference.kind)
    pattern = close.select_pattern("ebic")
    assert np.sum(~pattern.zeros & (close.pvalues > 0.05)) == 1
    assert "keeps 1 weight whose own interval includes zero" in " ".join(pattern.notes)
    assert not inference.select_pattern().notes


def test_zeros_that_their_joint_test_rejects_get_a_note(infer, inference):
    data = simulate.mixture("ar4", 10_000, np.eye(3) + 0.08 * (1 - np.eye(3)), rng=0).data
    assert "Tested together" in " ".join(infer(data).select_pattern(500).notes)
    assert "Tested together" not in " ".join(inference.select_pattern("bic").notes)
