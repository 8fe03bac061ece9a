import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import autoregressions, conditioned, error, has_note, mixed

import lagsep

DATA, MIXING = mixed(samples=20_000)


def held(rows, value, channels=1, data=DATA):
    data = data.copy()
    data[rows, channels] = value
    return data


@pytest.mark.parametrize("method", ["sobi", "time-frequency"])
@pytest.mark.parametrize("rows", [slice(14_000, None), slice(1500, 5500)], ids=["end", "middle"])
@pytest.mark.parametrize("value", [0.0, 0.3, -9999.0])
def test_a_dead_stretch_is_fitted_as_a_gap(method, rows, value):
    fit = lagsep.separate(held(rows, value), method=method)
    expected = lagsep.separate(held(rows, np.nan), method=method)
    assert_allclose(fit.mixing, expected.mixing, atol=0.01)
    assert (fit.dying, has_note(fit, "dead", "ch1")) == ([1], True)


def test_keep_glitches_keeps_it():
    assert lagsep.separate(held(slice(6000), 0), 12, keep_glitches=True).n_samples == len(DATA)


def test_channels_that_die_together():
    data = autoregressions(samples=20_000) @ conditioned(5, 30).T
    for group in [0, 1], [2, 3], [1, 2, 4], [0, 1, 2, 3]:
        assert lagsep.separate(held(slice(6000), 0, group, data), 12).dying == group


def test_it_is_seen_though_the_others_grow_a_little_quieter():
    data = held(slice(6000), 0, 1, autoregressions(samples=20_000) @ conditioned(5, 30).T)
    data[:6000] *= 0.75
    assert lagsep.separate(data, 12).dying == [1]


def test_it_is_seen_though_the_others_hardly_predict_it():
    for seed in range(8):
        data = autoregressions(seed=seed) @ conditioned(5, 1.1).T
        assert lagsep.separate(held(slice(1500), 0, 1, data), 12).dying == [1]


def test_it_is_seen_through_a_filter_and_on_dask():
    data = held(slice(14_000, None), 0.0)
    for given in lagsep.highpass(data, 0.1, sampling_rate=250), da.from_array(data, (3010, 5)):
        assert lagsep.separate(given, 12).n_samples == 14_000


def test_error_bars_and_a_saved_fit_leave_out_the_same_rows(tmp_path):
    data = held(slice(6000), 0)
    lagsep.separate(data, 12).save(tmp_path / "fit.npz")
    found = lagsep.infer(lagsep.load(tmp_path / "fit.npz"), data)
    gapped = held(slice(6000), np.nan)
    expected = lagsep.infer(lagsep.separate(gapped, 12), gapped)
    assert_allclose(found.standard_errors, expected.standard_errors)


def test_a_channel_that_is_mostly_dead_goes_only_if_the_others_hold_its_sources():
    needed = lagsep.separate(held(slice(12_000), 0), 12)
    assert (needed.n_samples, error(needed, MIXING) < 0.05) == (8000, True)
    six = np.c_[DATA, DATA @ [0.5, 0.5, 0.5, 0, 0] + 0.1 * DATA[::-1, 0]]
    spare = lagsep.separate(held(slice(12_000), 0, 5, six), 12)
    assert (spare.n_samples, spare.used.tolist()) == (len(DATA), [0, 1, 2, 3, 4])


@pytest.mark.parametrize(("channels", "alive"), [(5, 1000), (16, 8000)])
def test_a_loose_electrode_that_soon_dies_costs_no_rows(channels, alive):
    data = mixed(np.linspace(0.85, -0.7, channels - 1), 20_000)[0]
    loose = np.random.default_rng(0).standard_normal(20_000) * (np.arange(20_000) < alive)
    fit = lagsep.separate(np.c_[data, loose], 12)
    assert (fit.n_samples, len(fit.used)) == (20_000, channels - 1)


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_the_order_of_the_fits_own_channels_is_not_doubted_because_one_dies():
    rng = np.random.default_rng(0)
    data = np.outer(DATA[:2000, 0], [0.26, -0.2, 0.24, -0.75]) + 0.05 * rng.normal(size=(2000, 4))
    data[1400:, 0] = 0
    assert not lagsep.separate(data, 12).remove(data, 0)[1400:, 0].any()


def test_the_gaps_of_a_constant_channel_cost_no_rows():
    data = np.c_[DATA, np.full(len(DATA), 0.1)]
    data[::100, 5] = np.nan
    fit = lagsep.separate(data, 12)
    assert (fit.n_samples, has_note(fit, "Left out", "ch5")) == (len(DATA), True)
    assert np.isfinite(lagsep.infer(fit, data).standard_errors[:5]).all()


def test_a_brief_hold_costs_no_pass():
    data = held(slice(6000, 6060), 0)
    lengths = []

    def read(start, stop):
        lengths.append(stop - start)
        return data[start:stop]

    lagsep.separate(lagsep.Recording.from_reader(read, data.shape), 12)
    assert sum(lengths) < 1.5 * len(data)


def pausing():
    sources = autoregressions([0.85, -0.3])
    sources[1500:, 0] = 0
    return sources @ [[1, 1], [0, 1]]


LIVE = {
    "a source that pauses": pausing(),
    "digital silence": held(slice(5000), 0, slice(None)),
    "rare events": np.c_[DATA, np.convolve(np.arange(20_000) % 200 == 0, np.hanning(20), "same")],
    "coarse values": np.round(2 * DATA),
}


@pytest.mark.parametrize("name", LIVE)
def test_what_is_not_dead(name):
    fit = lagsep.separate(LIVE[name], 12)
    assert (fit.dying, has_note(fit, "dead")) == ([], False)
