"""Comparing the mixing of two recordings."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lagsep
from lagsep import LagsepError, simulate
from lagsep.metrics import match_components
from lagsep.recording import as_recording
from lagsep.reproduce.trials import interleaved

MIXING = np.array([[0.9, 0.2, -0.3], [0.1, 0.8, 0.4], [-0.5, -0.3, 0.7]])


def inferred(mixing, seed, names=None, n_samples=10_000):
    data = simulate.mixture("ar4", n_samples, mixing, rng=seed).data
    data = data if names is None else pd.DataFrame(data, columns=list(names))
    return lagsep.infer(lagsep.separate(data, 10), data)


@pytest.mark.parametrize("referenced", [False, True])
def test_louder_sources_are_no_difference(referenced):
    mixing = np.vstack([MIXING, -MIXING.sum(axis=0)]) if referenced else MIXING
    results = [
        lagsep.compare(
            inferred(mixing, seed, n_samples=3000),
            inferred(mixing * [3, -1, 0.3], 1000 + seed, n_samples=3000),
        )
        for seed in range(100)
    ]
    assert np.mean([len(result.pairs) == 3 for result in results]) > 0.95
    assert np.mean([result.pvalue < 0.05 for result in results]) < 0.1
    for field in "component_pvalues", "pvalues":
        pvalues = np.concatenate([getattr(result, field).ravel() for result in results])
        assert 0.025 < np.mean(pvalues < 0.05) < 0.085


def test_a_moved_weight_is_found_in_its_component():
    moved = MIXING.copy()
    moved[1, 0] += 0.15
    first = inferred(MIXING, 0)
    result = lagsep.compare(first, inferred(moved, 1))
    component = match_components(first.separation.unmixing, MIXING).order[0]
    clearest = result.component_pvalues.argmin()
    assert result.pvalue < 1e-3
    assert result.pairs[clearest][0] == component
    assert result.pvalues[1, clearest] < 1e-3
    assert "The mixing differs" in str(result)
    assert len(result.to_frame()) == 9


def test_a_source_that_only_one_has_is_named():
    first = inferred(MIXING, 0)
    other = MIXING.copy()
    other[:, 2] = [0.6, -0.7, 0.5]
    result = lagsep.compare(first, inferred(other, 1))
    assert result.pvalue < 1e-6
    assert result.unmatched[0] == [match_components(first.separation.unmixing, MIXING).order[2]]
    assert (len(result.pairs), len(result.unmatched[1])) == (2, 1)
    assert result.unlike == [(result.unmatched[0][0], result.unmatched[1][0])]
    assert "Not matched in the second fit" in result.summary()
    assert "counts as a difference" in " ".join(result.summary().split())


def white_beside(coloured, seed):
    """Infer from three sources, of which only so many have a spectrum that marks them."""
    sources = np.random.default_rng([seed, 1]).standard_normal((10_000, 3))
    sources[:, :coloured] = simulate.mixture("ar4", rng=seed).sources[:, :coloured]
    data = sources @ MIXING.T
    return lagsep.infer(lagsep.separate(data), data)


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_components_that_chance_decides_are_no_difference():
    result = lagsep.compare(white_beside(3, 0), white_beside(1, 1))
    assert (len(result.pairs), result.unlike) == (1, [])

    result = lagsep.compare(white_beside(3, 0), white_beside(0, 1))
    assert (result.pvalue, result.pairs, len(result.to_frame())) == (1, [], 0)
    assert result.summary().startswith("Nothing can be compared")


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_real_eeg_does_not_differ_from_itself_but_does_with_another_gain(shared_data):
    data = lagsep.highpass(lagsep.read(shared_data / "eeglab_data.set"), 1.0).load()
    same, amplified = [], []
    for rng in np.random.default_rng(0).spawn(6):
        first, second = interleaved(data, rng)
        gains = np.where(np.arange(32) == rng.integers(32), 2.0, 1.0)
        one, *others = (
            lagsep.infer(lagsep.separate(x), x) for x in (first, second, second * gains)
        )
        same.append(lagsep.compare(one, others[0]).pvalue < 0.05)
        amplified.append(lagsep.compare(one, others[1]).pvalue < 0.05)
    assert sum(same) <= 1
    assert sum(amplified) >= 5


def test_channels_are_matched_by_name():
    plain = lagsep.compare(inferred(MIXING, 0), inferred(MIXING, 1))
    named = lagsep.compare(
        inferred(MIXING, 0, "abc"), inferred(MIXING[::-1], 1, ["C..", "B..", "A.."])
    )
    assert_allclose(named.pvalues, plain.pvalues, rtol=1e-3)
    with pytest.raises(LagsepError, match="share 1 channel"):
        lagsep.compare(inferred(MIXING, 0, "abc"), inferred(MIXING, 1, "cde"))
    with pytest.raises(LagsepError, match=r"two results of infer\(\)"):
        lagsep.compare(inferred(MIXING, 0).separation, inferred(MIXING, 1))


def test_one_other_unit_for_all_channels_is_no_difference():
    def in_units(seed, factor, units):
        data = simulate.mixture("ar4", 10_000, MIXING, rng=seed).data * factor
        recording = replace(as_recording(data), units=units)
        return lagsep.infer(lagsep.separate(recording, 10), recording)

    first = in_units(0, 1, ["µV"] * 3)
    alike = lagsep.compare(first, in_units(1, 1, ["µV"] * 3))
    in_volts = lagsep.compare(first, in_units(1, 1e-6, ["V"] * 3))
    assert_allclose(in_volts.differences, alike.differences, atol=1e-6)
    assert in_volts.pvalue == pytest.approx(alike.pvalue, rel=1e-3)
    with pytest.raises(LagsepError, match="ch2 is in µV in the first fit but in mV"):
        lagsep.compare(first, in_units(1, [1, 1, 1e-3], ["µV", "µV", "mV"]))
