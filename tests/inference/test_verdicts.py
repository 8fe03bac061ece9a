"""Verdicts for components and groups, against known weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lagsep
from lagsep import LagsepError, LagsepWarning, simulate
from lagsep.inference.error_model import ErrorModel
from lagsep.inference.verdicts import strengths_of
from lagsep.metrics import match_components
from lagsep.simulate import ARMA

MIXING = np.array([[1, 0, 0.05], [0.3, 1, 0], [0, 0.2, 1]])


def judged(n_samples, seed=0, **options):
    data = simulate.mixture("ar4", n_samples, MIXING, rng=seed).data
    fit = lagsep.separate(data, 10)
    order = match_components(fit.unmixing, MIXING).order
    inference = lagsep.infer(fit, data)
    return inference.verdicts(**options)[:, order], inference.select_pattern().zeros[:, order]


def test_a_weight_is_judged_by_its_size():
    verdicts, zeros = judged(100_000)
    assert_array_equal(verdicts, np.where(np.abs(MIXING) > 0.1, "reaches", "negligible"))
    assert_array_equal(zeros, MIXING == 0)  # The weight of 0.05 is negligible, but plainly there.
    assert judged(100_000, tolerance=0.02)[0][0, 2] == "reaches"


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_few_samples_leave_weights_unknown_and_seldom_wrong():
    runs = [judged(400, seed) for seed in range(60)]
    verdicts, zeros = (np.array(part) for part in zip(*runs, strict=True))
    assert np.mean(verdicts[:, MIXING == 0] == "unknown") > 0.5
    assert np.mean(verdicts[:, MIXING == 0] == "reaches") < 0.06
    assert np.mean(verdicts[:, MIXING > 0.15] == "negligible") < 0.01
    assert np.all(verdicts[zeros] == "negligible")


def test_a_group_stays_sharp_when_its_members_cannot_be_told_apart():
    mixing = np.array([[1, 0, 0], [0.5, 0.6, 0.3], [0, -0.4, 0.8]])
    data = simulate.mixture([ARMA([0.9]), ARMA([-0.4]), ARMA([-0.4])], 20_000, mixing, rng=0).data
    with pytest.warns(LagsepWarning, match="cannot be told apart"):
        inference = lagsep.infer(lagsep.separate(data, 10), data)
    assert inference.groups == [[1, 2]]
    assert (inference.verdicts()[:, 1:] == "unknown").all()
    verdicts = inference.verdicts(groups=[[1, "source2"], 0])
    assert verdicts.T.tolist() == [
        ["negligible", "reaches", "reaches"],
        ["reaches", "reaches", "negligible"],
    ]
    shares = (mixing[:, 1:] ** 2).sum(axis=1) / (mixing**2).sum(axis=1)
    assert_allclose(inference.strengths([[1, 2]]).values[:, 0] ** 2, shares, atol=0.03)


def test_a_vague_member_does_not_hide_one_that_reaches():
    # At the first channel, component 0 has 0.3 ± 0.02, and component 1 has 0 ± 0.4.
    frame = np.array([[0.3, 0.0, 0.9], [0.0, 0.0, 0.9]])
    variances = np.full((3, 3), (0.02 / 0.9) ** 2)
    variances[2, 1] = (0.4 / 0.9) ** 2
    errors = ErrorModel(variances, np.zeros((3, 3)), np.diag(variances.diagonal()))
    strengths = strengths_of([[0, 1]], frame, errors, np.eye(3), [])
    assert strengths.verdicts(0.1, 0.05).ravel().tolist() == ["reaches", "unknown"]


def test_groups_that_miss_a_channel_are_said_to_reach_it_no_more_than_the_level():
    mixing = np.array([[1, 0, 0], [0.5, 0.6, 0.3], [0.2, -0.4, 0.8]])
    pvalues = []
    for seed in range(200):
        data = simulate.mixture("ar4", 2000, mixing, rng=seed).data
        fit = lagsep.separate(data, 10)
        order, _ = match_components(fit.unmixing, mixing)
        pvalues.append(lagsep.infer(fit, data).strengths([order[1:]]).pvalues[0, 0])
    assert 0.01 < np.mean(np.less(pvalues, 0.05)) < 0.08


def test_components_that_beat_together_are_offered_as_a_group():
    truth = simulate.mixture([ARMA([a]) for a in (0.8, 0.4, -0.1, -0.7)], 10_000, np.eye(4), rng=0)
    beats = 0.2 + 3 * (np.arange(10_000) % 200 < 20)
    data = truth.data * np.where([True, False, True, False], beats[:, None], 1.0)
    fit = lagsep.separate(data, 10)
    order = match_components(fit.unmixing, np.eye(4)).order
    assert lagsep.infer(fit, data).groups == [sorted(order[[0, 2]])]


def test_a_channel_that_was_left_out_is_unknown(truth, infer):
    assert (infer(np.insert(truth.data, 1, 0.1, axis=1)).verdicts()[1] == "unknown").all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": 10}, "between 0 and 1"),
        ({"groups": [[0, 3]]}, "no component 3"),
        ({"groups": [[]]}, "must have a component"),
        ({"groups": "heart"}, "must be a list"),
    ],
)
def test_bad_options_are_named(inference, options, message):
    with pytest.raises(LagsepError, match=message):
        inference.verdicts(**options)
