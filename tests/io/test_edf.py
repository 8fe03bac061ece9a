from dataclasses import replace

import edfio
import mne
import numpy as np
import pytest

from lagsep import io
from lagsep.errors import LagsepError, LagsepWarning
from lagsep.recording import as_recording

KINDS = {
    ".edf": (edfio.Edf, edfio.EdfSignal, edfio.read_edf),
    ".bdf": (edfio.Bdf, edfio.BdfSignal, edfio.read_bdf),
}
CHANNELS = [("Fz", 100), ("Temp", 1), ("Cz", 100), ("Cz", 100), ("ECG", 100), ("Resp", 1)]


@pytest.fixture(params=KINDS)
def path(request, tmp_path):
    path = tmp_path / f"in{request.param}"
    save(path)
    return path


def save(path, flat="ECG", annotation=(1.5, 1, "Eyes open")):
    file_class, signal_class, _ = KINDS[path.suffix]
    rng = np.random.default_rng(0)
    signals = [
        signal_class(
            rng.uniform(-90, 90, 5 * rate) * (label != flat),
            rate,
            label=label,
            physical_dimension="uV",
            physical_range=(-100, 150),
        )
        for label, rate in [*CHANNELS, ("Status", 100)]
    ]
    patient, annotations = edfio.Patient(code="P7"), [edfio.EdfAnnotation(*annotation)]
    file_class(signals, patient=patient, annotations=annotations).write(path)


def reference(path):
    return KINDS[path.suffix][2](path)


def patch(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def test_signals_at_the_main_rate_are_used_and_the_rest_named(path):
    recording = io.read(path)
    assert recording.channel_names == ["Fz", "Cz", "Cz#2"]
    assert (recording.sampling_rate, recording.units) == (100, ["uV"] * 3)
    expected = [reference(path).signals[index].data for index in (0, 2, 3)]
    np.testing.assert_array_equal(recording.load().T, expected)
    for phrase in ["Status", "ECG (flat)", "Temp and Resp (sampled at 1 Hz", "Annotations", "Cz#2"]:
        assert phrase in " ".join(recording.notes)


def test_other_channels_can_be_asked_for(path):
    slow = io.read(path, channels=["Resp", "Temp"])
    assert slow.sampling_rate == 1
    np.testing.assert_array_equal(slow.load()[:, 0], reference(path).get_signal("Resp").data)
    assert io.read(path, exclude=["Status", "Temp"]).n_channels == 3
    with pytest.raises(LagsepError, match="Fz at 100 Hz and Temp at 1 Hz"):
        io.read(path, channels=["Fz", "Temp"])


def test_a_channel_flat_in_one_file_only_is_kept(path):
    save(other := path.with_stem("other"), flat=None)
    assert io.read([path, other]).channel_names == ["Fz", "Cz", "Cz#2", "ECG"]


def test_an_unknown_record_count(path):
    patch(path, b"5       1       8   ", b"-1      1       8   ")
    assert io.read(path).n_samples == 500
    path.write_bytes(path.read_bytes()[:-10])
    recording = io.read(path)
    assert recording.n_samples == 400
    assert "fill no record" in recording.notes[0]


def test_a_record_count_below_the_length(path):
    whole = io.read(path).load()
    path.write_bytes(path.read_bytes() + bytes(5000))
    np.testing.assert_array_equal(io.read(path).load(), whole)
    save(path)
    patch(path, b"5       1       8   ", b"3       1       8   ")
    recording = io.read(path)
    np.testing.assert_array_equal(recording.load(), whole)
    assert "declares 3 records, but the file holds 5" in recording.notes[0]


def test_records_of_another_size_than_the_header_says_are_refused(path):
    patch(path, b"100     1       100     ", b"10      1       100     ")
    with pytest.raises(LagsepError, match="not as its header says"):
        io.read(path)


def test_a_signal_with_an_empty_range_is_left_out(path):
    path.write_bytes(path.read_bytes().replace(b"150     ", b"-100    ", 1))
    recording = io.read(path)
    assert recording.channel_names == ["Cz", "Cz#2"]
    assert "Left out Fz (empty range)." in recording.notes
    io.write(path.with_stem("out"), recording, original=path)
    assert path.with_stem("out").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_microvolts_in_either_encoding(path, encoding):
    patch(path, b"uV      ", "µV".encode(encoding).ljust(8))
    assert io.read(path).units == ["µV"] * 3


@pytest.mark.parametrize(("text", "n_segments"), [("Edge of bed", 1), ("EDGE boundary", 2)])
def test_only_the_words_for_a_join_are_seams(path, text, n_segments):
    save(path, annotation=(2, 0, text))
    assert len(io.read(path).segments) == n_segments


def test_rounded_record_times_are_no_seams(tmp_path):
    signals = [edfio.EdfSignal(row, 256) for row in np.random.default_rng(0).normal(size=(2, 256))]
    bad = [edfio.EdfAnnotation(0.875, 0.125, "BAD")]
    edfio.Edf(signals, data_record_duration=0.125, annotations=bad).write(tmp_path / "a.edf")
    for time in (b"+0.125", b"+0.375", b"+0.625"):
        patch(tmp_path / "a.edf", time + b"\x14\x14", time[:4] + b"00\x14\x14")
    assert io.read(tmp_path / "a.edf").segments.tolist() == [[0, 224]]


def test_a_date_in_place_of_the_version(cases):
    recording = io.read(path := cases / "06-date-as-version.edf")
    assert (recording.shape, recording.sampling_rate) == ((1280, 5), 128)
    expected = mne.io.read_raw(path, verbose="error").get_data(units="uV")
    np.testing.assert_allclose(recording.load().T, expected, atol=1e-9)


def test_discontinuities_are_seams_and_bad_spans_follow_the_clock(path):
    save(path, annotation=(8.25, 0.5, "BAD_blink"))
    patch(path, b"DF+C", b"DF+D")
    patch(path, b"+3\x14\x14", b"+7\x14\x14")
    patch(path, b"+4\x14\x14", b"+8\x14\x14")
    assert io.read(path).segments.tolist() == [[0, 300], [300, 425], [475, 500]]


def test_rewriting_keeps_the_rest_and_widens_only_what_outgrew(path):
    target, recording = path.with_stem("out"), io.read(path)
    io.write(target, recording, original=path)
    assert target.read_bytes() == path.read_bytes()

    io.write(target, recording.map(lambda rows: rows * [1, 40, 0.5]), original=path)
    before, after = reference(path), reference(target)
    assert (after.patient.code, after.annotations) == ("P7", before.annotations)
    for index, (old, new) in enumerate(zip(before.signals, after.signals, strict=True)):
        step = np.ptp(new.physical_range) / np.ptp(new.digital_range)
        factor = {2: 40, 3: 0.5}.get(index, 1)
        np.testing.assert_allclose(new.data, factor * old.data, rtol=0, atol=0.501 * step)
        assert (new.physical_range == old.physical_range) == (index != 2)
    with pytest.raises(LagsepError, match="gaps"):
        io.write(target, recording.map(lambda rows: rows * np.nan), original=path)


@pytest.mark.parametrize("suffix", KINDS)
@pytest.mark.parametrize("rate", [256, 0.1, 600.615])
def test_other_readers_agree_with_a_new_file(tmp_path, suffix, rate):
    scales = [1e-13, 1e-5, 1, 1e9]
    values = np.random.default_rng(0).standard_normal((777, 4)) * scales
    path = tmp_path / f"a{suffix}"
    io.write(path, replace(as_recording(values), sampling_rate=rate))
    raw = mne.io.read_raw(path, verbose="error")
    assert raw.info["sfreq"] == pytest.approx(rate, rel=1e-6)
    assert reference(path).is_continuous
    for read in (raw.get_data(), [signal.data for signal in reference(path).signals]):
        np.testing.assert_allclose(np.transpose(read)[:777] / scales, values / scales, atol=1e-4)
    assert io.read(path).n_samples == 777


@pytest.mark.parametrize("suffix", KINDS)
@pytest.mark.parametrize("rate", [2000, 2048, 16_000])
def test_records_keep_to_the_standard_size_and_the_rate(tmp_path, suffix, rate):
    values, path = np.random.default_rng(0).standard_normal((3000, 64)), tmp_path / f"a{suffix}"
    io.write(path, replace(as_recording(values), sampling_rate=rate))
    file = reference(path)
    assert (path.stat().st_size - file.bytes_in_header_record) / file.num_data_records <= 61_440
    assert file.signals[0].sampling_frequency == rate


def test_whole_numbers_stay_exact(tmp_path):
    values = np.random.default_rng(0).integers(0, 255, (300, 3)) * [1, -100, 250]
    io.write(tmp_path / "a.edf", replace(as_recording(values), sampling_rate=100))
    np.testing.assert_array_equal([s.data for s in reference(tmp_path / "a.edf").signals], values.T)


def test_names_that_collide_when_cut_are_numbered(tmp_path):
    names = ["Left temporal lobe 1", "Left temporal lobe 2", "Left temporal lo"]
    values = np.random.default_rng(0).standard_normal((300, 3))
    recording = replace(as_recording(values), sampling_rate=100, channel_names=names)
    with pytest.warns(LagsepWarning, match="lobe 2 to Left temporal #3"):
        io.write(tmp_path / "a.edf", recording)
    expected = ("Left temporal #2", "Left temporal #3", "Left temporal lo")
    assert reference(tmp_path / "a.edf").labels == expected


def test_what_a_new_file_cannot_hold_is_warned_of(tmp_path):
    values = np.random.default_rng(0).standard_normal((300, 2))
    recording, path = replace(as_recording(values), sampling_rate=100), tmp_path / "a.edf"
    with pytest.warns(LagsepWarning, match="16 ASCII"):
        io.write(path, replace(recording, channel_names=["a", "Température rectale"]))
    with pytest.warns(LagsepWarning, match="ch1 coarsely"):
        io.write(path, recording.map(lambda rows: np.add(rows, [0, 1e9])))
    values[90:120, 0] = np.nan
    with pytest.warns(LagsepWarning, match="30 samples filled in"):
        io.write(path, recording)
    assert io.read(path).segments.tolist() == [[0, 90], [120, 300]]


@pytest.mark.filterwarnings("ignore:BDF header indicates -1")
@pytest.mark.parametrize(
    ("name", "shape", "left_out"),
    [
        ("bci2000_64ch.edf", (15_872, 64), ["EDF Annotations"]),
        ("short_psg.edf", (30_000, 3), ["Resp", "EMG", "Temp", "Event marker"]),
        ("openbci_multi_annot.bdf", (30_875, 14), ["BDF Annotations", "Trigger", "ECG", "acc1"]),
        ("biosemi_16ch_status.bdf", (15_360, 16), ["Status"]),
    ],
)
def test_real_files(shared_data, tmp_path, name, shape, left_out):
    path = shared_data / name
    recording, file = io.read(path), reference(path)
    assert recording.shape == shape
    assert all(label in " ".join(recording.notes) for label in left_out)
    expected = [file.get_signal(label).data for label in recording.channel_names]
    np.testing.assert_array_equal(recording.load().T, expected)
    io.write(tmp_path / name, recording, original=path)
    assert (tmp_path / name).read_bytes()[244:] == path.read_bytes()[244:]


def test_faster_microphones_do_not_outvote_the_electrodes(tmp_path):
    rng = np.random.default_rng(0)
    rates = {"C3-M2": 100, "C4-M1": 100, "Snore": 500, "Mic": 500}
    signals = [
        edfio.EdfSignal(rng.normal(size=4 * rate), rate, label=name) for name, rate in rates.items()
    ]
    edfio.Edf(signals).write(tmp_path / "night.edf")
    assert io.read(tmp_path / "night.edf").channel_names == ["C3-M2", "C4-M1"]


def test_decimal_commas_in_the_header(tmp_path):
    values = np.random.default_rng(0).uniform(-1, 1, 400)
    signal = edfio.EdfSignal(values, 100, physical_range=(-1.25, 1.25))
    content = edfio.Edf([signal], data_record_duration=0.5).to_bytes()
    path = tmp_path / "comma.edf"
    path.write_bytes(content[:244] + content[244:512].replace(b".", b",") + content[512:])
    assert io.read(path).sampling_rate == 100
    np.testing.assert_allclose(np.ravel(io.read(path)), values, atol=1e-4)
