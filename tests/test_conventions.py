"""The signs of components must not hang on rounding."""

import numpy as np
import pytest

from lagsep.conventions import conventional_signs


@pytest.mark.parametrize(
    ("mixing", "signs"),
    [
        ([[3, 2], [-1, -3], [-2, 1]], [1, -1]),
        ([[3, 1, 1], [-1, 2, 1], [-2, 1, 3]], [1, 1, 1]),
        ([[1, 1], [-1, 2]], [1, 1]),
    ],
    ids=["average reference", "one column sums to zero", "two entries tie"],
)
def test_where_a_sum_is_zero_the_first_largest_entry_is_positive(mixing, signs):
    mixing = np.array(mixing, float)
    # An average reference is often stored with few digits.
    rounding = 1e-3 if len(mixing) > len(signs) else 1e-12
    for seed in range(10):
        errors = rounding * np.random.default_rng(seed).standard_normal(mixing.shape)
        assert conventional_signs(mixing + errors).tolist() == signs
        assert (-conventional_signs(-mixing + errors)).tolist() == signs
