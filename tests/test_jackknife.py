import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from support import error, mixed

import lagsep
from lagsep import LagsepError, infer, separate
from lagsep.metrics import match_components
from lagsep.recording import as_recording
from lagsep.reproduce.trials import aligned
from lagsep.statistics.time_blocks import block_edges

DATA, MIXING = mixed((0.8, 0.3, -0.5), 6400)


def refits_by_brute_force(epochs, fit, **options):
    for left_out in range(len(epochs)):
        refit = separate(np.delete(epochs, left_out, axis=0), fit.lags, **options)
        order, signs = match_components(refit.unmixing, fit.mixing)
        yield refit.mixing[:, order] * signs


@pytest.mark.parametrize("method", ["sobi", "sobi-def", "tdsep-avg", "acdc", "mle"])
def test_variances_equal_those_of_refits_from_scratch(method):
    epochs = mixed((0.8, 0.3, -0.5), 16_000)[0].reshape(16, 1000, 3)
    options = {"method": method} | ({"floor": 0.03} if method == "mle" else {})
    fit = separate(epochs, 5, **options)
    errors = fit.unmixing @ np.array(list(refits_by_brute_force(epochs, fit, **options)))
    assert_allclose(infer(fit, epochs).errors.variances, 15 * errors.var(axis=0), rtol=0.03)


def test_with_fewer_components_the_subspace_varies_too():
    rng = np.random.default_rng(0)
    data = DATA @ rng.standard_normal((3, 7)) + 0.3 * rng.standard_normal((len(DATA), 7))
    epochs = data.reshape(8, 800, 7)
    fit = separate(epochs, 5, n_components=3)
    refits = np.array(list(refits_by_brute_force(epochs, fit, n_components=3)))
    inference = infer(fit, epochs)
    assert_allclose(inference.replicates.mixings, refits, atol=0.1 * refits.std(axis=0).max())
    # Along any direction that the components leave over, the errors are those of the refits.
    outside = np.linalg.inv(inference.frame)[3:] @ refits
    assert_allclose(inference.errors.variances[3:, :3], 7 * outside.var(axis=0), rtol=0.05)


def test_cuts_through_smooth_sources_do_not_inflate_the_variances():
    rng, actual, estimated = np.random.default_rng(0), [], []
    filters = [[1, -1.98 * np.cos(angle), 0.99**2] for angle in (0.02, 0.05, 0.08)]
    for run in range(200):
        data = np.array([lfilter([1], a, rng.standard_normal(11_000))[1000:] for a in filters]).T
        fit = separate(data / data.std(axis=0), 4)
        actual.append(2 * error(fit, np.eye(3)) ** 2)
        if run < 20:
            variances = infer(fit, data / data.std(axis=0)).errors.variances
            estimated.append(variances.sum() - variances.trace())
    assert np.mean(estimated) == pytest.approx(np.mean(actual), rel=0.25)


def test_intervals_cover_the_weights_of_sources_whose_power_varies():
    """A weight is that of the source at its power in this recording."""
    covered = []
    for seed in range(100):
        truth = lagsep.simulate.mixture("ar4", 10_000, np.eye(3), volatility=0.35, rng=seed)
        fit = separate(truth.data, 10)
        inference = infer(fit, truth.data)
        low, high = inference.confidence_interval(0.95)
        assert np.array_equal(low * high < 0, inference.pvalues > 0.05)
        weights = truth.sources.std(axis=0)[:, None] * (fit.mixing > 0.5)
        covered.append((low < weights) & (high > weights))
    assert 0.93 < np.mean(covered) < 0.99


@pytest.mark.parametrize("lengths", [[100] * 64, [100] * 45, [50, 300, 120] * 7, [700] * 9])
def test_epochs_are_not_split_when_there_are_enough(lengths):
    recording = as_recording([DATA[:length] for length in lengths])
    edges = block_edges(recording, 5, None)
    assert set(edges) <= set(recording.segments.ravel())
    assert min(len(lengths), 32) * 0.6 <= len(edges) - 1 <= 32


def test_gaps_glitches_and_absent_channels_are_left_out_as_in_the_fit():
    data = np.c_[DATA, np.full(len(DATA), np.nan), np.ones(len(DATA))]
    data[1000:1500], data[77, 0] = np.nan, 1e5
    errors = infer(separate(data, 5), data).standard_errors
    assert_allclose(errors[:3], infer(separate(DATA, 5), DATA).standard_errors, rtol=0.35)
    assert not errors[3:].any()


@pytest.mark.parametrize("other", [DATA[:-1], mixed((0.8, 0.3, -0.5), 6400, seed=1)[0]])
def test_other_data_are_refused(other):
    with pytest.raises(LagsepError, match="not the data that the fit was made on"):
        infer(separate(DATA, 5), other)


def test_moments_are_refused():
    moments = lagsep.lagged_moments(DATA, 5)
    with pytest.raises(LagsepError, match="needs the samples"):
        infer(separate(moments), moments)


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize("method", ["sobi", "jade"])
def test_a_source_that_lives_in_one_block_gets_huge_error_bars(method):
    data = np.column_stack([DATA, np.zeros(len(DATA))])
    data[100:150, 3] = np.tile([1, 1, -1, -1, 0], 10)
    fit = separate(data, method=method, keep_glitches=True)
    errors = infer(fit, data, blocks=8).standard_errors
    assert np.isfinite(errors).all()
    assert errors[3].max() > np.abs(fit.mixing[3]).max()


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_tests_keep_their_level_when_a_few_loud_blocks_decide():
    single, joint = [], []
    for rng in np.random.default_rng(0).spawn(400):
        mixing = lagsep.simulate.mixing_matrix("h4", rng=rng)
        data = lagsep.simulate.mixture("ar4", 10_000, mixing, volatility=0.7, rng=rng).data
        inference = infer(separate(data, 10), data)
        zeros = aligned(mixing, inference.separation) == 0
        single.append(inference.pvalues[zeros] < 0.05)
        joint.append(inference.test_zeros(zeros).pvalue < 0.05)
    assert 0.04 <= np.mean(single) <= 0.08
    assert 0.03 <= np.mean(joint) <= 0.08


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize("method", ["sobi", "time-frequency"])
def test_samples_in_one_block_alone_are_too_few(method):
    data = np.full((20_000, 2), np.nan)
    data[:500] = np.random.default_rng(0).laplace(size=(500, 2))
    with pytest.raises(LagsepError, match="Too little lies outside the gaps"):
        infer(separate(data, method=method), data)
