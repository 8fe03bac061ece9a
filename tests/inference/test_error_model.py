"""Errors that are extreme, or that depend on what the fit's own lags do not show."""

import numpy as np
import pytest
from scipy.signal import lfilter
from support import autoregressions, conditioned

import lagsep
from lagsep.asymptotics import UNBOUNDED
from lagsep.inference.error_model import ErrorModel
from lagsep.inference.search.modified import inverse


def test_errors_that_are_tied_exactly_can_still_be_inverted():
    ones = np.ones((2, 2))
    precision = inverse(ErrorModel(ones, ones - np.eye(2), ones).invertible())
    assert np.linalg.eigvalsh(precision.dense(np.eye(2), 2)).min() > 0


def test_a_pair_that_cannot_be_separated_leaves_the_other_errors_their_digits():
    variances = np.full((3, 3), 1e-4)
    variances[0, 1] = variances[1, 0] = UNBOUNDED
    errors = ErrorModel(variances, np.zeros((3, 3)), 1e-4 * np.eye(3)).invertible()
    frame = conditioned(3)
    unmixing = np.linalg.inv(frame)
    found = unmixing @ errors.of_column(frame, 0) @ unmixing.T
    assert found[2, 2] == pytest.approx(1e-4, rel=1e-4)


def test_the_error_of_a_size_allows_for_an_echo_beyond_the_lags_of_the_fit():
    echo = np.r_[1, np.zeros(59), 0.6]
    data = lfilter(echo, 1, np.random.default_rng(0).standard_normal(20_000))[:, None]
    inference = lagsep.infer(lagsep.separate(data, 4), data, "asymptotic")
    # T times the variance of a standard deviation is half the sum of squared autocorrelations.
    expected = (1 + 2 * (0.6 / 1.36) ** 2) / 2
    found = len(data) * inference.standard_errors.item() ** 2 / data.var()
    assert found == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("covariance", ["jackknife", "asymptotic"])
def test_an_ill_conditioned_mixture_is_known_for_the_data_of_its_fit(covariance):
    sources = autoregressions()
    errors = []
    for mixing in np.eye(5), conditioned(5, 3e6):
        data = sources @ mixing.T
        inference = lagsep.infer(lagsep.separate(data, 4), data, covariance)
        errors.append(np.median(inference.errors.variances))
    assert errors[1] == pytest.approx(errors[0], rel=0.3)
