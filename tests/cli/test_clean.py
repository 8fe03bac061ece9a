from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import lagsep
from lagsep.recording import as_recording


def values(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)


@pytest.mark.parametrize(
    ("remove", "components"), [("0,2", [0, 2]), ("source1", [1]), ("0-1", [0, 1])]
)
def test_components_are_those_that_separate_numbered(run, table, truth, remove, components):
    fit = run.json("separate", table, "--lags", "3")
    found = run.json("clean", table, "--lags", "3", "--remove", remove, "-o", "y.csv")
    assert found["removed"] == components
    sources = (truth.data - fit["mean"]) @ np.transpose(fit["unmixing"])
    expected = truth.data - sources[:, components] @ np.transpose(fit["mixing"])[components]
    np.testing.assert_allclose(values("y.csv")[:, 1:], expected, atol=1e-9)
    np.testing.assert_array_equal(values("y.csv")[:, 0], values(table)[:, 0])


@pytest.mark.parametrize("suffix", ["npy", "wav", "edf"])
@pytest.mark.parametrize("remove", [[], ["--remove", ""], ["--remove", "none"]])
def test_removing_nothing_changes_nothing(run, truth, suffix, remove):
    original, copy = Path(f"x.{suffix}"), Path(f"y.{suffix}")
    lagsep.write(original, as_recording(truth.data, 100))
    run("clean", original, "-o", copy, "--components", "2", *remove)
    np.testing.assert_array_equal(np.asarray(lagsep.read(copy)), np.asarray(lagsep.read(original)))


def test_an_excluded_channel_is_kept_in_the_same_format(run, table):
    run("clean", table, "--exclude", "b", "--remove", "0", "-o", "y.csv")
    np.testing.assert_array_equal(values("y.csv")[:, 2], values(table)[:, 2])


def test_a_saved_fit_finds_its_channels_by_name(run, table, save, truth):
    run("separate", table, "-o", "out", "--no-report")
    a, b, c = truth.data[:500].T
    save("other.csv", c=c, extra=a * b, a=a, b=b)
    run("clean", "other.csv", "--fit", "out/fit.npz", "--remove", "0", "-o", "y.csv")
    expected = lagsep.load("out/fit.npz").remove(truth.data[:500], 0)
    np.testing.assert_allclose(values("y.csv")[:, [2, 3, 0]], expected, atol=1e-9)
    np.testing.assert_array_equal(values("y.csv")[:, 1], a * b)
    save("short.csv", a=a, b=b)
    assert "no channel 'c'" in run.fails(
        "clean", "short.csv", "--fit", "out/fit.npz", "-o", "z.csv"
    )


@pytest.mark.parametrize(("chosen", "columns"), [("ch2,ch0,ch1", [2, 0, 1]), ("ch0,ch1", [0, 1])])
def test_a_saved_fit_remembers_which_columns_of_an_array_it_used(run, truth, chosen, columns):
    np.save("x.npy", truth.data)
    run("separate", "x.npy", "--channels", chosen, "-o", "out", "--no-report")
    run("clean", "x.npy", "--fit", "out/fit.npz", "--remove", "0", "-o", "y.npy")
    expected = truth.data.copy()
    expected[:, columns] = lagsep.load("out/fit.npz").remove(truth.data[:, columns], 0)
    np.testing.assert_allclose(np.load("y.npy"), expected, atol=1e-12)


def test_a_saved_fit_reads_a_channel_that_is_left_out_by_default(run, truth):
    names = ["Cz", "Pz", "Marker"]
    lagsep.write("x.edf", replace(as_recording(truth.data, 100), channel_names=names))
    options = ["--channels", ",".join(names)]
    run("separate", "x.edf", *options, "-o", "out", "--no-report")
    run("clean", "x.edf", "--fit", "out/fit.npz", "--remove", "2", "-o", "saved.edf")
    run("clean", "x.edf", *options, "--remove", "2", "-o", "fresh.edf")
    assert Path("saved.edf").read_bytes() == Path("fresh.edf").read_bytes()


def test_the_command_in_the_report_runs(run, truth, monkeypatch):
    calls = []
    monkeypatch.setattr("lagsep.report.write_report", lambda *_, **given: calls.append(given))
    np.save("-x.npy", truth.data.T)
    options = ["--transpose", "--exclude", "ch1", "--sampling-rate", "100", "--highpass", "1"]
    run("separate", *options, "-o", "out", "--", "-x.npy")
    run(*calls[0]["clean_command"][1:], "--remove", "1")
    run("clean", "./-x.npy", *options, "--remove", "1", "-o", "y.npy")
    np.testing.assert_array_equal(np.load("out/-x-cleaned.npy"), np.load("y.npy"))
    assert calls[0]["command"] == ["lagsep", "separate", *options, "-o", "out", "--", "-x.npy"]


def test_the_command_in_the_report_cleans_every_file_from_any_folder(run, truth, monkeypatch):
    calls = []
    monkeypatch.setattr("lagsep.report.write_report", lambda *_, **given: calls.append(given))
    parts = {"first": truth.data[:1000], "second": truth.data[1000:]}
    for name, part in parts.items():
        np.save(name, part)
    run("separate", "first.npy", "second.npy", "-o", "out")
    fit = lagsep.load("out/fit.npz")
    monkeypatch.chdir("out")
    run(*calls[0]["clean_command"][1:], "--remove", "1")
    for name, part in parts.items():
        np.testing.assert_allclose(np.load(f"cleaned/{name}-cleaned.npy"), fit.remove(part, [1]))


def test_highpass_cleans_the_data_as_they_are(run, truth):
    # Drift enters as the third source does, so taking out the first must leave all of it.
    drift = np.outer(np.linspace(-3, 3, 3000) ** 3, truth.mixing[:, 2]) + np.array([1e4, -500, 30])
    np.save("x.npy", truth.data + drift)
    run(
        "clean",
        "x.npy",
        "--sampling-rate",
        "100",
        "--highpass",
        "0.5",
        "--remove",
        "0",
        "-o",
        "y.npy",
    )
    removed = truth.data + drift - np.load("y.npy")
    assert np.abs(removed.mean(axis=0)).max() < 0.01
    assert np.corrcoef(removed[:, 0], truth.sources[:, 0])[0, 1] > 0.9


def test_refusals_lose_nothing(run, table, truth, snapshot):
    run("separate", table, "-o", "out", "--no-report")
    lagsep.lagged_moments(truth.data, 2).save("moments.npz")
    before = snapshot()
    for options, message in [
        (["-o", "./x.csv"], "also an input"),
        (["-o", "out/fit.npz", "--fit", "out/fit.npz"], "also an input"),
        (["-o", "y.csv", "--remove", "3"], "no component 3"),
        (["-o", "y.csv", "--remove", "2-1"], "'2-1' is not"),
        (["-o", "y.csv", "--remove", "1.5"], "'1.5' is not"),
        (["-o", "y.doc"], "suffix must be"),
        (["-o", "nowhere/y.csv"], "does not exist"),
        (["-o", "y.csv", "--fit", "out/fit.npz", "--highpass", "1"], "cannot be used with --fit"),
        (["-o", "y.csv", "--fit", "out/mixing.csv"], "not saved by lagsep"),
        (["-o", "y.csv", "--fit", "moments.npz"], "not a fit"),
        (["-o", "y.csv", "--fit", "absent.npz"], "absent.npz: No such file"),
    ]:
        assert message in run.fails("clean", table, *options)
    assert snapshot() == before


def test_one_component_holds_the_blink_after_a_highpass(run, shared_data):
    path = shared_data / "eeglab_data.set"
    fit = run.json("separate", path, "--highpass", "1")
    channel = fit["channel_names"].index("FPz")
    data = np.asarray(lagsep.highpass(lagsep.read(path), 1)) - fit["mean"]
    peak = data[np.argmax(np.abs(data[:, channel]))]
    assert (fit["mixing"][channel] * (fit["unmixing"] @ peak) / peak[channel]).max() > 0.9


def test_labels_and_numbers_choose_what_to_remove(run, save, truth):
    hum = np.outer(np.sin(2 * np.pi * 50 * np.arange(3000) / 200), [3, -2, 1, 2])
    quiet = truth.data @ np.random.default_rng(0).standard_normal((3, 4))
    save("x.csv", **dict(zip("abcd", (quiet + hum).T, strict=True)))
    options = ["x.csv", "--sampling-rate", "200"]
    line = run.json("separate", *options)["labels"].index(["line"])
    assert f"Labels\n- line (mains hum): component {line}.\n" in run("separate", *options)

    assert run.json("clean", *options, "--remove", "Line", "-o", "y.csv")["removed"] == [line]
    assert (values("y.csv") - quiet).std() < 0.05
    other = (line + 1) % 4
    found = run.json("clean", *options, "--remove", f"line,heart,{other}", "-o", "y.csv")
    assert found["removed"] == sorted([line, other])

    assert "0 components removed" in run("clean", *options, "--remove", "blink", "-o", "y.csv")
    assert "No component is labelled blink, so nothing was removed" in run.err
    np.testing.assert_array_equal(values("y.csv"), values("x.csv"))
    assert "sampling rate" in run.fails("clean", "x.csv", "--remove", "line", "-o", "z.csv")
    assert "one of blink, eye" in run.fails("clean", *options, "--remove", "blinks", "-o", "z.csv")


def test_files_with_offsets_of_their_own_keep_them(run, truth):
    np.save("x.npy", truth.data)
    np.save("far.npy", truth.data + np.array([1e4, -500, 30]))
    run("clean", "x.npy", "far.npy", "--remove", "0", "-o", "both.npy")
    run("separate", "x.npy", "-o", "out", "--no-report")
    run("clean", "far.npy", "--fit", "out/fit.npz", "--remove", "0", "-o", "one.npy")
    cleaned = [*np.split(np.load("both.npy"), 2), np.load("one.npy")]
    for after, name in zip(cleaned, ["x.npy", "far.npy", "far.npy"], strict=True):
        np.testing.assert_allclose(after.mean(axis=0), np.load(name).mean(axis=0), atol=1e-9)


@pytest.mark.parametrize("left_out", ["by its type", "by --exclude"])
def test_an_ecg_that_was_left_out_still_finds_the_heart(run, save, truth, left_out):
    # Beats at random are no rhythm, so that only the ECG can tell.
    rng = np.random.default_rng(0)
    ecg = np.convolve(rng.random(3000) < 0.01, [0, 4, 10, 4, 0], "same")
    rows = np.column_stack([truth.data[:, 0], ecg]) @ [[1, 0.5], [-0.4, 1]]
    if left_out == "by its type":
        mne = pytest.importorskip("mne")
        info = mne.create_info(["a", "b", "chest"], 100, ["eeg", "eeg", "ecg"])
        mne.io.RawArray(np.c_[rows, ecg].T, info, verbose="error").save(
            "x_raw.fif", verbose="error"
        )
        given = ["x_raw.fif"]
    else:
        save("x.csv", time=np.arange(3000) / 100, a=rows[:, 0], b=rows[:, 1], ECG=ecg)
        given = ["x.csv", "--exclude", "ECG"]
    found = run.json("clean", *given, "--remove", "heart", "-o", "y.npz")
    assert (found["channel_names"], len(found["removed"])) == (["a", "b"], 1)
    cleaned = np.asarray(lagsep.read("y.npz", channels=["b"]))[:, 0]
    assert abs(np.corrcoef(cleaned, ecg)[0, 1]) < 0.1


def test_drift_does_not_go_out_with_an_artefact(run, truth):
    hum = np.outer(np.sin(2 * np.pi * 50 * np.arange(3000) / 200), [3, -2, 1, 2])
    drift = np.outer(np.linspace(-300, 300, 3000), [1, 0, 0, 0])
    quiet = truth.data @ np.random.default_rng(0).standard_normal((3, 4))
    np.save("x.npy", quiet + hum + drift)
    options = ["x.npy", "--sampling-rate", "200", "-o", "y.npy"]
    assert "high-passed at 1 Hz" in run("clean", *options, "--remove", "line")
    assert "drift" not in run.err  # That was the doubt about the fit that was dropped.
    error = np.load("y.npy") - quiet - drift
    assert np.asarray(lagsep.highpass(error, 2, sampling_rate=200)).std() < 0.05
    # With no channel to spare, shutting out the ramp lets in some of the others' slow band.
    slow = quiet - np.asarray(lagsep.highpass(quiet, 1, sampling_rate=200))
    assert error.std() < slow.std()


def test_drift_that_goes_with_a_numbered_fit_is_warned_of(run, truth):
    # Drift and hum have one map, so that no fit can part them.
    both = np.sin(2 * np.pi * 50 * np.arange(3000) / 200) + np.linspace(-30, 30, 3000)
    quiet = truth.data @ np.random.default_rng(0).standard_normal((3, 4))
    np.save("x.npy", quiet + np.outer(both, [3, -2, 1, 2]))
    run("clean", "x.npy", "--sampling-rate", "200", "-o", "y.npy", "--remove", "line,3")
    assert "Drift is most of component 0" in run.err
