import json

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from support import autoregressions, conditioned, error, has_note, mixed

import lagsep
from lagsep.recording import as_recording
from lagsep.statistics.dead import find_deaths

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


def coarse(data):
    """Whole numbers with a standard deviation of 5, as from a 16-bit gradiometer."""
    return np.round(5 * data / data.std(axis=0))


@pytest.mark.parametrize(("stride", "band"), [(64, 0.5), (1, 0.03)], ids=["long", "smooth"])
def test_values_that_recur_in_coarse_data_cost_no_regression(stride, band):
    noise = np.random.default_rng(0).standard_normal((4000 * stride, 6))
    data = coarse(signal.lfilter(*signal.butter(4, band), noise, axis=0) @ conditioned(6, 3).T)
    rows = range(0, len(data), stride)
    deaths = find_deaths(as_recording(data), data[rows].T, rows, data.std(axis=0))
    assert not deaths.explained


def test_a_dead_stretch_shows_in_coarse_data():
    fit = lagsep.separate(held(slice(3000, 5000), 2.0, data=coarse(DATA)), 12)
    assert fit.dying == [1]
    assert fit.n_samples == pytest.approx(18_000, abs=3)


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


def highpassed(data, cutoff=1.0):
    return signal.sosfiltfilt(signal.butter(2, cutoff, "high", fs=250, output="sos"), data, axis=0)


def in_16_bits(data):
    step = np.abs(data).max(axis=0) / 32767
    return np.round(data / step) * step


def noisy(rows, channels=1, data=DATA):
    """A disconnected input, with 1% of its live size left."""
    shape = data[rows, channels].shape
    noise = 0.01 * data[:, channels].std() * np.random.default_rng(1).standard_normal(shape)
    return held(rows, noise, channels, data)


DEAD = slice(8000, 14_000)
UNHELD = {
    "noise": lambda: noisy(DEAD),
    "zero-phase filter": lambda: highpassed(held(DEAD, 1.0)),
    "causal filter": lambda: np.float32(signal.lfilter([1, -1], [1, -0.99], held(DEAD, 1.0), 0)),
    "notch": lambda: signal.lfilter(*signal.iirnotch(50, 30, 250), noisy(DEAD), axis=0),
    "a filtered step to the rail": lambda: in_16_bits(highpassed(held(DEAD, 100.0), 0.5)),
    "a filtered fill value": lambda: highpassed(held(DEAD, -9999.0)),
}


@pytest.mark.parametrize("name", UNHELD)
def test_a_dead_stretch_need_not_hold_a_value(name):
    data = UNHELD[name]()
    fit = lagsep.separate(data, 12)
    assert fit.dying == [1]
    assert 12_500 < fit.n_samples <= 14_000
    assert error(fit, MIXING) < 0.05
    for cleaner in fit, lagsep.separate(DATA, 12):
        cleaned = cleaner.remove(data, 0)
        assert np.array_equal(cleaned[DEAD, 1], data[DEAD, 1])
        assert np.all(cleaned[:7000, 1] != data[:7000, 1])


def test_noise_is_seen_in_an_orthogonal_mixture_and_when_it_lasts_for_most_of_the_time():
    data = autoregressions(samples=20_000) @ conditioned(5, 1.0).T
    assert lagsep.separate(noisy(slice(3000, None), 1, data), 12).dying == [1]


def test_noise_is_seen_in_channels_that_die_together():
    assert lagsep.separate(noisy(DEAD, [1, 3]), 12).dying == [1, 3]


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_noise_is_seen_beside_a_far_louder_event():
    data = noisy(DEAD)
    data[:1500] *= 1 + 50 * signal.windows.tukey(1500)[:, None]
    assert lagsep.separate(data, 12).dying == [1]


def test_the_stretches_do_not_depend_on_how_rows_are_read(tmp_path):
    data = np.c_[np.full(len(DATA), np.nan), noisy(DEAD)]
    fit = lagsep.separate(data, 12)
    ((channel, start, stop),) = fit.dead_stretches
    assert (channel, 7800 < start <= 8000, 14_000 <= stop < 14_200) == (2, True, True)  # 1%
    chunked = da.from_array(data, (7010, 6))
    assert lagsep.separate(chunked, 12).dead_stretches == fit.dead_stretches
    fit.save(tmp_path / "fit.npz")
    gaps = np.isnan(lagsep.load(tmp_path / "fit.npz").as_fitted(chunked).load()[:, 2])
    assert np.flatnonzero(gaps).tolist() == list(range(start, stop))


def test_cleaning_spares_the_very_rows_that_the_fit_left_out():
    data = noisy(DEAD)
    fit = lagsep.separate(data, 12)
    ((_, start, stop),) = fit.dead_stretches
    spared = fit.stream_remove(as_recording(data), 0).load()[:, 1] == data[:, 1]
    assert np.flatnonzero(spared).tolist() == list(range(start, stop))


def test_a_fit_of_format_2_opens(tmp_path):
    data = held(DEAD, 0.0)
    lagsep.separate(data, 12).save(tmp_path / "fit.npz")
    with np.load(tmp_path / "fit.npz") as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").item()) | {"format": 2}
    del header["fields"]["dead_stretches"], header["fields"]["first_row"]
    np.savez(tmp_path / "old.npz", header=json.dumps(header), **arrays)
    old = lagsep.load(tmp_path / "old.npz")
    assert np.isnan(old.as_fitted(data).load()).sum() == 6000
    assert not old.remove(data, 0)[DEAD, 1].any()


def quiet_but_live(name):
    first, second, third = autoregressions([0.8, 0.3, -0.4], 20_000).T
    times = np.arange(20_000)
    early = times < 12_000
    late_burst = np.where(times < 19_000, 0.3, 3.0)
    channels = {
        "a source that stops": [first * early, first * early + second],
        "one that reaches no other channel": [first * early, second],
        # The first channel is quiet while the second goes on, but it still holds the same source.
        "two that take turns": [
            np.where(early, first, 0.03 * second),
            np.where(early, first, second),
        ],
        "a much louder one takes over": [first * early, np.where(early, first, 4 * second)],
        "a brief one takes over": [first * early, np.where(early, first, second * late_burst)],
        "slow waves": [np.sin(times / 400), np.sin(times / 400) + np.sin(times / 450 + 1)],
    }[name]
    return np.column_stack(channels) + 1e-3 * np.c_[third, third[::-1]]


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize(
    "name",
    [
        "a source that stops",
        "one that reaches no other channel",
        "two that take turns",
        "a much louder one takes over",
        "a brief one takes over",
        "slow waves",
    ],
)
def test_what_is_quiet_but_not_dead(name):
    assert lagsep.separate(quiet_but_live(name), 12).dying == []


def test_cleaning_asks_once_whether_the_data_are_the_fits_own(monkeypatch):
    fit = lagsep.separate(noisy(DEAD), 12)
    asked = []
    monkeypatch.setattr(lagsep.Separation, "was_made_on", lambda *_: asked.append(True))
    with pytest.raises(lagsep.LagsepError, match="another order"):
        fit.remove(DATA[:, ::-1], 0)
    assert len(asked) == 1
