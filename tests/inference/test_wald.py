"""Wald tests, against the textbook formula on the dense covariance."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import covariance_of_directions

import lagsep
from lagsep import LagsepError, simulate
from lagsep.inference.error_model import ErrorModel
from lagsep.inference.wald import outcome
from lagsep.metrics import match_components


def vec(matrix):
    return matrix.ravel(order="F")


def textbook(inference, A, b=0.0):
    residuals = A @ vec(inference.separation.mixing) - b
    return residuals @ np.linalg.pinv(A @ inference.covariance() @ A.T, 1e-11) @ residuals


def textbook_zeros(inference, A):
    """After a jackknife, zeros are tested with the columns' sizes held."""
    if inference.kind == "asymptotic":
        return textbook(inference, A)
    residuals = A @ vec(inference.separation.mixing)
    return residuals @ np.linalg.solve(A @ covariance_of_directions(inference) @ A.T, residuals)


def test_general_hypothesis(inference, truth):
    A = np.random.default_rng(0).standard_normal((5, 9))
    found = inference.wald_test(A, A @ vec(truth.mixing))
    statistic = textbook(inference, A, A @ vec(truth.mixing))
    assert_allclose(found[:2], (statistic, 5))
    if inference.kind == "asymptotic":
        assert_allclose(found.pvalue, stats.chi2.sf(statistic, 5))


@pytest.mark.parametrize("df", [1, 5, 25])
@pytest.mark.parametrize("freedom", [12, 31])
def test_sums_of_squares_of_students_t_are_rejected_at_the_level(df, freedom):
    sums = np.sum(np.random.default_rng(0).standard_t(freedom, (40_000, df)) ** 2, axis=1)
    assert_allclose(outcome(np.quantile(sums, 0.95), df, freedom).pvalue, 0.05, atol=0.005)


def test_one_zero_agrees_with_the_entrywise_results(inference):
    assert_allclose(inference.covariance().diagonal(), vec(inference.standard_errors) ** 2)
    assert_allclose(inference.test_zeros((1, 0)).pvalue, inference.pvalues[1, 0])
    low, _ = inference.confidence_interval(0.9)
    assert_allclose(inference.wald_test(np.eye(9)[4], low[1, 1]).pvalue, 0.1, rtol=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_zeros_are_a_special_case(inference, seed):
    mask = np.random.default_rng(seed).random((3, 3)) < 0.6
    np.fill_diagonal(mask, False)
    A = np.eye(9)[vec(mask)]
    assert_allclose(inference.test_zeros(mask), inference.wald_test(A), rtol=1e-7)
    assert_allclose(inference.test_zeros(mask).statistic, textbook_zeros(inference, A), rtol=1e-4)


def test_entries_by_name(truth, infer):
    inference = infer(pd.DataFrame(truth.data, columns=["Fp1", "Cz", "O2"]))
    expected = inference.test_zeros(np.array([[0, 1, 0], [0, 0, 0], [1, 0, 0]], bool))
    assert inference.test_zeros([("Fp1", 1), ("O2", "source0"), (2, 0)]) == expected
    for entries, message in [
        ([("Pz", 0)], "no channel 'Pz'"),
        ([("Cz", 3)], "no component 3"),
        (np.ones((2, 3), bool), r"shape \(2, 3\)"),
        ([], "nothing to test"),
        ("Cz", "pairs"),
    ]:
        with pytest.raises(LagsepError, match=message):
            inference.test_zeros(entries)


def test_redundant_and_contradictory_constraints(inference):
    A = np.eye(9)[[1, 2]]
    repeated = np.vstack([A, 1e6 * (A[0] - A[1]), np.zeros(9)])
    assert_allclose(inference.wald_test(repeated), inference.wald_test(A))
    for b in ([0, 0, 1e3, 0], [0, 0, 0, 1e-20]):
        with pytest.raises(LagsepError, match="contradict"):
            inference.wald_test(repeated, b)
    with pytest.raises(LagsepError, match=r"shape \(constraints, 9\)"):
        inference.wald_test(np.eye(3))


def test_tiny_pvalues_keep_their_digits(truth):
    inference = lagsep.infer(lagsep.separate(truth.data, 10), truth.data, "asymptotic")
    A, b = np.eye(9)[[1, 5]], [0.1, -0.2]
    found = inference.wald_test(A, b)
    assert 0 < found.pvalue < 1e-50
    assert_allclose(found.pvalue, np.exp(-found.statistic / 2))  # Two degrees of freedom.


def test_units_do_not_matter(truth, infer, inference):
    units = np.array([1e-13, 1e3, 1e-5])
    scaled = infer(truth.data * units)
    assert_allclose(scaled.test_zeros(truth.zeros), inference.test_zeros(truth.zeros), rtol=1e-5)
    signs = np.sign(np.diag(inference.separation.unmixing / units @ scaled.separation.mixing))
    found = scaled.wald_test(np.eye(9), vec(truth.mixing * units[:, None] * signs))
    assert_allclose(found, inference.wald_test(np.eye(9), vec(truth.mixing)), rtol=1e-5)


def test_average_reference_lowers_the_degrees_of_freedom(referenced, infer):
    inference = infer(referenced.data)
    column = np.eye(12)[:4]
    assert inference.wald_test(column).df == 3
    some = column[:2]
    assert_allclose(inference.wald_test(some).statistic, textbook_zeros(inference, some), 1e-3)
    assert_allclose(
        inference.test_zeros([(row, 0) for row in range(4)]), inference.wald_test(column)
    )
    with pytest.raises(LagsepError, match="contradict"):
        inference.wald_test(column, 1.0)
    with pytest.raises(LagsepError, match="nothing to test"):
        inference.wald_test(column.sum(axis=0))


@pytest.mark.parametrize("value", [0.1, np.nan])
def test_channels_left_out_count_for_nothing(truth, infer, inference, value):
    wider = infer(np.insert(truth.data, 1, value, axis=1))
    assert (wider.pvalues[1] == 1).all()
    assert_allclose(np.delete(wider.pvalues, 1, axis=0), inference.pvalues, rtol=1e-4)
    mask = np.insert(truth.zeros, 1, True, axis=0)
    for found in wider.test_zeros(mask), wider.wald_test(np.eye(12)[vec(mask)]):
        assert_allclose(found, inference.test_zeros(truth.zeros), rtol=1e-5)
    assert np.array_equal(wider.select_pattern().zeros, np.insert(truth.zeros, 1, False, axis=0))


def noisy_tall(seed, n_samples=10_000):
    """Three sources in 14 channels, of which the last has only its own noise."""
    rng = np.random.default_rng(seed)
    zeros = rng.random((14, 3)) < 0.3
    zeros[:3], zeros[-1] = ~np.eye(3, dtype=bool), True
    mixing = simulate.mixing_matrix(zeros, 0.5, rng=rng)
    data = simulate.mixture("ar4", n_samples, mixing, rng=rng).data
    return data + 0.03 * rng.standard_normal(data.shape), mixing


def test_a_tall_fit_has_joint_tests_and_a_covariance():
    data, _ = noisy_tall(0)
    fit = lagsep.separate(data, 10, n_components=3)
    inference = lagsep.infer(fit, data)
    assert_allclose(inference.covariance().diagonal(), vec(inference.standard_errors) ** 2)
    assert_allclose(inference.test_zeros((2, 1)).pvalue, inference.pvalues[2, 1])
    A = np.random.default_rng(0).standard_normal((5, 42))
    assert_allclose(inference.wald_test(A, 1.0).statistic, textbook(inference, A, 1.0))
    with pytest.raises(LagsepError, match=r"fewer components \(3\) than the rank \(14\)"):
        lagsep.infer(fit, data, "asymptotic")


@pytest.mark.parametrize("criterion", ["verdicts", "ebic", "bic-mod", "fdr"])
def test_a_channel_that_no_source_reaches_is_given_none(criterion):
    data, mixing = noisy_tall(1)
    fit = lagsep.separate(data, 10, n_components=3)
    pattern = lagsep.infer(fit, data).select_pattern(criterion)
    assert pattern.zeros[-1].all()
    assert not pattern.zeros[:, match_components(fit.unmixing, mixing).order][mixing != 0].any()


def test_scales_from_few_blocks_can_be_inverted():
    """With more components than blocks, a true hypothesis must still cost about 1 per column."""
    rng = np.random.default_rng(0)
    draws = 0.01 * (rng.standard_normal((1031, 64)) + 2 * rng.standard_normal((1031, 1)))
    scales = draws[:31].T @ draws[:31] / 31
    model = ErrorModel(np.diag(scales.diagonal()), np.zeros((64, 64)), scales, 31).invertible()
    fresh = draws[31:]
    assert 0.7 < np.vecdot(fresh @ np.linalg.inv(model.scales), fresh).mean() / 64 < 1.6


def test_true_zeros_are_rejected_at_about_the_level(infer):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(150):
        truth = simulate.mixture("ar4", 2000, np.eye(3), rng=rng)
        inference = infer(truth.data)
        order = match_components(inference.separation.unmixing, truth.mixing).order
        pvalues += inference.pvalues[:, order][truth.zeros].tolist()
    assert 0.025 < np.mean(np.array(pvalues) < 0.05) < 0.08


def test_infer_refuses_what_has_no_answer(truth):
    fit = lagsep.separate(truth.data, 10)
    for arguments, message in [
        ({"covariance": "sandwich"}, "jackknife, asymptotic"),
        ({"window": 100}, "`window` for the asymptotic"),
        ({"covariance": "asymptotic", "window": 0}, "window must be"),
        ({"covariance": "asymptotic", "data": truth.data[:, ::-1]}, "not the data"),
        ({"separation": lagsep.infer(fit, truth.data).select_pattern().separation()}, "plain fit"),
    ]:
        with pytest.raises(LagsepError, match=message):
            lagsep.infer(**{"separation": fit, "data": truth.data} | arguments)


def test_numbers_that_could_be_a_mask_or_pairs_are_refused(truth, infer):
    two = infer(truth.data[:, 1:])
    with pytest.raises(LagsepError, match="could be a mask"):
        two.test_zeros(np.array([[0, 1], [0, 0]]))
    assert two.test_zeros([(0, 1), (0, 0)]) == two.test_zeros([[True, True], [False, False]])


def test_an_average_reference_that_was_rounded_still_makes_a_constraint_redundant(
    referenced, infer
):
    inference = infer(np.round(300 * referenced.data))
    with pytest.raises(LagsepError, match="nothing to test"):
        inference.wald_test(np.eye(12)[:4].sum(axis=0))
