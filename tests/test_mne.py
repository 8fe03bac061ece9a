import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lagsep
from lagsep import LagsepError, simulate
from lagsep.metrics import match_components
from lagsep.mne import fit_ica

mne = pytest.importorskip("mne")

EEG = ["Fp1", "Fp2", "F3", "F4", "C3", "C4", "O1", "O2"]
UNITS = {"eeg": 1e-5, "mag": 1e-13, "grad": 1e-11, "eog": 1e-4, "stim": 1.0, "misc": 1e3}
SOURCES = [simulate.ARMA([ar, -0.5]) for ar in np.linspace(1.3, -1.3, 8)]
MIXTURE = simulate.mixture(SOURCES, 8_000, np.eye(8) + simulate.mixing_matrix(8, rng=0) / 3, rng=0)


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("warning"):
        yield


def make_raw(types=("eeg",) * 8, data=MIXTURE.data):
    """Eight channels with offsets and unequal gains, the first source as EOG, and a trigger."""
    types = [*types, "eog", "stim"]
    rows = np.column_stack([(data + 3) * np.arange(1, 9), MIXTURE.sources[:, 0], np.zeros(8_000)])
    info = mne.create_info([*EEG, "EOG", "STI"], 100, types)
    return mne.io.RawArray((rows * [UNITS[kind] for kind in types]).T, info)


def mixed_units():
    return make_raw(["eeg", "mag", "grad", "grad", "mag", "eeg", "eeg", "eeg"])


def projected():
    return make_raw().set_eeg_reference(projection=True).apply_proj()


def marked_bad(raw):
    raw.info["bads"] = ["F3"]
    return raw


def epochs_of(raw, **settings):
    return mne.Epochs(
        raw, mne.make_fixed_length_events(raw, duration=2.5), None, 0, 1.99, None, **settings
    )


def assert_same_data(found, expected):
    sizes = np.abs(expected).max(axis=-1, keepdims=True) + 1e-300
    assert_allclose(found / sizes, expected / sizes, atol=1e-6)


CASES = {
    "EEG": (make_raw, 8, 8),
    "MEG and EEG": (mixed_units, 8, 8),
    "average reference": (lambda: make_raw().set_eeg_reference(), 8, 7),
    "active projector": (projected, 8, 7),
    "inactive projector": (lambda: make_raw().set_eeg_reference(projection=True), 8, 8),
    "bad channel": (lambda: marked_bad(make_raw()), 7, 7),
    "bad after projection": (lambda: marked_bad(projected()), 7, 7),
    "flat channel": (lambda: make_raw().apply_function(lambda row: 0 * row, "C3"), 7, 7),
    "epochs": (lambda: epochs_of(mixed_units(), preload=True), 8, 8),
}


@pytest.mark.parametrize("n_components", [None, 4, 1])
@pytest.mark.parametrize(("make", "n_channels", "rank"), CASES.values(), ids=CASES)
def test_ica_is_the_separation(make, n_channels, rank, n_components, tmp_path):
    inst = make()
    before, n_projectors = inst.get_data().copy(), len(inst.info["projs"])
    expected = lagsep.separate(inst, 10, n_components=n_components)
    fitted = fit_ica(inst, 10, n_components=n_components)
    assert_array_equal(inst.get_data(), before)
    assert len(inst.info["projs"]) == n_projectors
    fitted.save(tmp_path / "fit-ica.fif")

    for ica in (fitted, mne.preprocessing.read_ica(tmp_path / "fit-ica.fif")):
        assert type(ica) is mne.preprocessing.ICA
        assert (len(ica.ch_names), ica.n_components_) == (n_channels, n_components or rank)
        assert (ica.method, ica.fit_params["lags"]) == ("sobi", list(range(1, 11)))
        sources = ica.get_sources(inst).get_data().swapaxes(-1, -2)
        assert_allclose(sources, expected.sources(inst), atol=1e-6)
        assert_same_data(ica.apply(inst.copy()).get_data(), before)
        cleaned = ica.apply(inst.copy(), exclude=[0]).get_data()
        # MNE takes a source's mean out of each epoch, where `remove` leaves the epoch its own.
        removed = expected.remove(inst, [0]).get_data()
        assert_same_data(*(x - x.mean(axis=-1, keepdims=True) for x in (cleaned, removed)))
        # The maps are the mixing matrix, with one scale for each type of channel.
        ratios = ica.get_components() / expected.mixing[expected.used]
        types = ica.get_channel_types()
        assert_allclose(ratios / ratios[[types.index(kind) for kind in types], :1], 1, rtol=1e-6)


@pytest.mark.parametrize("n_components", [None, 4])
def test_fit_on_projected_epochs_applies_to_the_raw_data(n_components):
    raw = make_raw().set_eeg_reference(projection=True)
    ica = fit_ica(epochs_of(raw), 10, n_components=n_components)
    expected = ica.separation_.sources(raw.copy().apply_proj())
    assert_allclose(ica.get_sources(raw).get_data().T, expected, atol=1e-6)


def test_what_is_left_over_is_sorted_by_variance():
    raw = mixed_units()
    ica = fit_ica(raw, 10, n_components=3)
    scores = ica.pca_components_ @ ica.pre_whitener_ @ raw.get_data(ica.ch_names)
    assert_allclose(np.cov(scores, bias=True), np.diag(ica.pca_explained_variance_), atol=1e-8)
    assert np.all(np.diff(ica.pca_explained_variance_[3:]) < 0)


def test_bad_spans_and_joins_are_seams_also_when_read_from_disk(tmp_path):
    spoiled = MIXTURE.data.copy()
    spoiled[1_000:1_200] *= 100
    first = make_raw(data=spoiled).set_annotations(mne.Annotations([10], [2], ["BAD_move"]))
    raw = mne.concatenate_raws([first.crop(1), make_raw(data=MIXTURE.data[::-1] + 50)])
    raw.save(tmp_path / "joined_raw.fif", fmt="double")
    lazy = mne.io.read_raw_fif(tmp_path / "joined_raw.fif")
    rows = raw.get_data("eeg").T
    expected = lagsep.separate([rows[:900], rows[1_100:7_900], rows[7_900:]], 10)
    for inst in (raw, lazy):
        assert_allclose(lagsep.separate(inst, 10).mixing, expected.mixing, atol=1e-10)
        ica = fit_ica(inst, "100ms")
        assert ica.n_samples_ == 15_700
        cleaned = ica.apply(raw.copy(), exclude=[0]).get_data("eeg")
        assert_same_data(cleaned, rows.T - expected.mixing[:, :1] @ expected.sources(rows).T[:1])
    assert_allclose(ica.get_sources(lazy).get_data().T, expected.sources(rows), atol=1e-4)
    assert not lazy.preload


def test_epochs_are_segments_and_rejected_ones_are_left_out():
    spoiled = MIXTURE.data.copy()
    spoiled[300] = 1e3
    epochs = epochs_of(make_raw(data=spoiled), reject={"eeg": 1e-2})
    ica, found = fit_ica(epochs, 10), lagsep.separate(epochs, 10)
    assert (ica.current_fit, ica.reject_, ica.n_samples_) == ("epochs", {"eeg": 1e-2}, 31 * 200)
    assert not epochs.preload
    expected = lagsep.separate(epochs.get_data("eeg").swapaxes(1, 2), 10)
    assert_allclose(found.mixing, expected.mixing, atol=1e-10)


def test_picks():
    raw = marked_bad(mixed_units())
    assert fit_ica(raw, 10, picks="meg").ch_names == ["Fp2", "F4", "C3"]
    assert fit_ica(raw, 10, picks=["EOG", "F3", "Fp1"]).ch_names == ["Fp1", "F3", "EOG"]
    assert len(raw.ch_names) == 10
    with pytest.raises(LagsepError, match="Cannot pick"):
        fit_ica(raw, picks=["Cz"])


def test_meg_does_not_pick_the_reference_sensors():
    raw = make_raw(["mag"] * 8).set_channel_types({"O1": "ref_meg", "O2": "ref_meg"})
    assert fit_ica(raw, 10, picks="meg").ch_names == EEG[:6]
    assert fit_ica(raw, 10, picks=["meg", "ref_meg"]).ch_names == EEG


@pytest.mark.parametrize("picks", [None, ["eeg", "eog"]])
def test_a_fit_finds_its_channels_whatever_their_type_or_mark(picks):
    raw = make_raw(["eeg"] * 7 + ["eog"]).drop_channels("EOG")
    ica = fit_ica(raw, 10, picks=picks)
    expected = ica.apply(raw.copy(), exclude=[0]).get_data()
    marked_bad(raw)
    assert_same_data(ica.separation_.remove(raw, [0]).get_data(), expected)
    assert_allclose(ica.separation_.sources(raw), ica.get_sources(raw).get_data().T, atol=1e-6)
    errors = lagsep.infer(ica.separation_, raw).standard_errors
    assert errors.shape == (len(ica.ch_names),) * 2


@pytest.mark.parametrize("n_components", [None, 2])
@pytest.mark.filterwarnings("ignore::lagsep.errors.LagsepWarning")
def test_apply_matches_channels_by_name(n_components):
    raw = mne.io.read_raw(Path(__file__).parent / "cases" / "17-reordered_raw.fif", preload=True)
    fitted = fit_ica(raw, n_components=n_components)
    expected = fitted.separation_.remove(raw, [0]).get_data()
    for ica in (fitted.copy(), pickle.loads(pickle.dumps(fitted))):
        ica.exclude = [0]
        for names in (raw.ch_names[::-1], np.roll(raw.ch_names, 1).tolist()):
            cleaned = ica.apply(raw.copy().reorder_channels(names))
            assert cleaned.ch_names == names
            assert_same_data(cleaned.get_data(raw.ch_names), expected)
    with pytest.raises(LagsepError, match=f"lack {raw.ch_names[0]}"):
        fitted.apply(raw.copy().drop_channels(raw.ch_names[0]))


@pytest.mark.parametrize("share", [0.8, 0.99])
@pytest.mark.filterwarnings("ignore")
def test_arguments_as_mne_users_write_them(share):
    spoiled = MIXTURE.data.copy()
    spoiled[1_050:1_090, 0] += 300
    spoiled[4_000:4_200, 5] = 0
    raw = make_raw(["eeg", "mag", "grad", "grad", "mag", "eeg", "eeg", "eeg"], spoiled)
    raw.apply_function(lambda row: row - row.mean(), EEG)
    limits = {"reject": {"eeg": 2e-3}, "flat": {"eeg": 1e-9}}
    theirs = mne.preprocessing.ICA(share, max_iter=1).fit(raw, **limits)
    unused = {"decim": 3, "random_state": 97, "max_iter": "auto", "verbose": False}
    ours = fit_ica(raw, 10, n_components=share, **limits, **unused)
    assert (ours.n_components_, ours.n_samples_) == (theirs.n_components_, theirs.n_samples_)
    assert ours.n_samples_ == 7_600
    assert fit_ica(epochs_of(raw), 10, **limits).n_samples_ == 30 * 200
    with pytest.raises(LagsepError, match="in volts"):
        fit_ica(raw, reject={"eeg": 1e-9})
    with pytest.raises(LagsepError, match="no type of channel"):
        fit_ica(raw, reject={"EEG": 1e-4})


def test_units_that_mne_cannot_undo_are_refused():
    raw = make_raw(["mag"] * 7 + ["misc"])
    with pytest.raises(LagsepError, match="each type of channel by itself"):
        fit_ica(raw, 10, n_components=2, picks=EEG)
    assert_same_data(fit_ica(raw, 10, picks=EEG).apply(raw.copy()).get_data(), raw.get_data())


def test_find_bads_eog_finds_the_source_in_the_eog():
    raw = make_raw()
    ica = fit_ica(raw, 10)
    true_mixing = MIXTURE.mixing * np.arange(1, 9)[:, None]
    blink = match_components(ica.separation_.unmixing, true_mixing).order[0]
    assert ica.find_bads_eog(raw, measure="correlation", threshold=0.9)[0] == [blink]


def test_plots():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    raw = make_raw().set_montage("easycap-M1").crop(0, 20)
    ica = fit_ica(raw, 10, n_components=2)
    with mne.viz.use_browser_backend("matplotlib"):
        figures = [
            ica.plot_components(show=False),
            ica.plot_sources(raw, show=False),
            *ica.plot_properties(raw, picks=0, show=False),
        ]
    assert all(figure.axes for figure in figures)
    assert "sobi" in repr(ica)
    assert "sobi" in ica._repr_html_()
    plt.close("all")


@pytest.mark.filterwarnings("ignore::lagsep.errors.LagsepWarning")  # Weak components are alike.
@pytest.mark.parametrize("eog_type", ["eog", "eeg"])
def test_blinks_are_removed_from_real_eeg(shared_data, eog_type):
    raw = mne.io.read_raw_eeglab(shared_data / "eeglab_data.set", preload=True, verbose="error")
    raw.filter(1, None).set_channel_types({"EOG1": eog_type, "EOG2": eog_type})
    ica = fit_ica(raw)
    assert_same_data(ica.apply(raw.copy()).get_data(), raw.get_data())
    signal = raw.get_data("FPz")[0]
    peaks = mne.preprocessing.peak_finder(signal, thresh=150e-6)[0]
    peaks = peaks[signal[peaks] > 150e-6]

    def left(exclude):
        return ica.apply(raw.copy(), exclude=exclude).get_data("FPz")[0, peaks].mean()

    found, _ = ica.find_bads_eog(raw, ["EOG1", "EOG2"])
    assert len(peaks) > 10
    assert min(abs(left([component])) for component in found) < 0.1 * left([])
    assert abs(left(found)) < 0.15 * left([])


def test_other_input_is_refused():
    with pytest.raises(LagsepError, match="Raw or Epochs, not ndarray"):
        fit_ica(MIXTURE.data)


def test_without_mne_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mne", None)
    with pytest.raises(ImportError, match=r"pip install 'lagsep\[mne\]'"):
        fit_ica(None)
