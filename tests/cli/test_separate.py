import csv
from pathlib import Path

import numpy as np
import pytest
import soundfile

import lagsep
from lagsep.cli import COMMANDS


def cells(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def matrix(path):
    return np.array([row[1:] for row in cells(path)[1:]], float)


def test_json_and_files_hold_the_fit_that_python_gives(run, table, truth):
    found = run.json("separate", table, "-o", "out/deep", "--lags", "50ms")
    fit = lagsep.separate(truth.data, lags=5)
    assert found["channel_names"] == ["a", "b", "c"]
    assert (found["n_samples"], found["sampling_rate"]) == (3000, pytest.approx(100))
    assert found["lags"] == [1, 2, 3, 4, 5]
    for name in ("mean", "mixing", "unmixing"):
        np.testing.assert_allclose(found[name], getattr(fit, name), atol=1e-9)
    assert matrix("out/deep/mixing.csv").tolist() == found["mixing"]
    assert matrix("out/deep/unmixing.csv").tolist() == found["unmixing"]
    assert lagsep.load("out/deep/fit.npz").mixing.tolist() == found["mixing"]
    sources = lagsep.read("out/deep/sources.csv")
    np.testing.assert_allclose(np.asarray(sources), fit.sources(truth.data), atol=1e-8)
    assert sources.sampling_rate == pytest.approx(100)
    assert sorted(map(Path, found["files"])) == sorted(Path("out/deep").glob("[!.]*"))
    assert Path("out/deep/report.html").stat().st_size


def test_without_a_folder_nothing_is_written(run, table, snapshot):
    before = snapshot()
    assert "Add -o DIR" in run("separate", table)
    assert snapshot() == before


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        (["--lags", "1-3,7,0.1s"], {"lags": [1, 2, 3, 7, 10]}),
        (["--method", "amuse"], {"method": "amuse"}),
        (["--solver", "jacobi", "--lags", "4"], {"solver": "jacobi", "lags": 4}),
        (["--components", "2", "--device", "cpu"], {"n_components": 2}),
        (["--sampling-rate", "50", "--lags", "0.1s"], {"lags": 5}),
        (["--sampling-rate", "50 Hz", "--lags", "0.1s"], {"lags": 5}),
        (["--method", "auto", "--lags", "auto", "--solver", "auto"], {}),
    ],
)
def test_options_reach_the_fit(run, table, truth, options, settings):
    fit = lagsep.separate(truth.data, **settings)
    found = run.json("separate", *options, table)
    assert found["lags"] == list(fit.lags)
    np.testing.assert_allclose(found["mixing"], fit.mixing, atol=1e-9)


def test_glitches_are_left_out_unless_kept(run, truth):
    data = truth.data.copy()
    data[100, 0] = 1e4
    np.save("x.npy", data)
    assert run.json("separate", "x.npy")["n_samples"] == 2999
    assert run.json("separate", "x.npy", "--keep-glitches")["n_samples"] == 3000


def test_reading_options(run, save, truth):
    a, b, c = truth.data.T
    save("x.csv", **{'"a, left"': a, "b": b, "c d": c})
    names = run.json("separate", "x.csv", "--channels", 'c d, "a, left"')["channel_names"]
    assert names == ["c d", "a, left"]
    assert run.json("separate", "x.csv", "--exclude", "b", "--exclude", "c d")["channel_names"] == [
        "a, left"
    ]
    np.savez("x.npz", wanted=truth.data.T, other=np.ones((4, 4000)))
    found = run.json("separate", "x.npz", "--variable", "wanted", "--transpose")
    np.testing.assert_allclose(found["mean"], truth.data.mean(axis=0))


def test_several_files_are_segments_matched_by_name(run, save, truth):
    a, b, c = truth.data.T
    save("1.csv", a=a[:1000], b=b[:1000], c=c[:1000])
    save("2.csv", c=c[1000:], a=a[1000:], b=b[1000:])
    found = run.json("separate", "1.csv", "--lags", "5", "2.csv")
    fit = lagsep.separate([truth.data[:1000], truth.data[1000:]], lags=5)
    np.testing.assert_allclose(found["mixing"], fit.mixing, atol=1e-9)


def test_infer_finds_the_true_zeros_at_the_channels_used(run, save, truth):
    a, b, c = truth.data.T
    save("x.csv", a=a, flat=np.full(3000, 0.1), b=b, c=c)
    found = run.json("infer", "x.csv", "-o", "out", "--no-report", "--criterion", "ebic")
    assert found["channel_names"] == ["a", "b", "c"]
    assert any("flat" in note for note in found["notes"])
    assert found["zeros"] == truth.zeros.tolist()
    inference = lagsep.infer(lagsep.separate(truth.data), truth.data)
    np.testing.assert_allclose(found["standard_errors"], inference.standard_errors, rtol=1e-4)
    np.testing.assert_allclose(found["pvalues"], inference.pvalues, atol=1e-4)
    header, *rows = cells("out/weights.csv")
    assert len(rows) == 9
    for row in (dict(zip(header, row, strict=True)) for row in rows):
        channel, component = "abc".index(row["channel"]), int(row["component"])
        assert float(row["pvalue"]) == found["pvalues"][channel][component]
        assert row["zero"] == str(found["zeros"][channel][component])
    assert not Path("out/report.html").exists()


@pytest.mark.parametrize(("criterion", "name"), [("fdr", "fdr"), ("5", "c=5")])
def test_infer_takes_a_criterion_and_a_covariance(run, table, criterion, name):
    found = run.json("infer", table, "--criterion", criterion, "--covariance", "asymptotic")
    assert (found["criterion"], found["covariance"]) == (name, "asymptotic")


def test_a_warning_shows_once(run):
    np.save("white.npy", np.random.default_rng(0).standard_normal((2000, 3)))
    assert "arbitrary mixture" not in run("infer", "white.npy")
    assert run.err.count("arbitrary mixture") == 1
    assert run.json("separate", "white.npy")["warnings"] == [
        line.removeprefix("lagsep: warning: ") for line in run.err.splitlines()
    ]


def test_names_stay_text(run, save, truth):
    names = ["=1+1", "<script>", "\x1b[2Jc"]
    save("x.csv", **dict(zip(names, truth.data.T, strict=True)))
    assert "\x1b" not in run("infer", "x.csv", "-o", "out")
    for name in ("mixing", "unmixing", "weights"):
        found = {cell for row in cells(f"out/{name}.csv") for cell in row}
        assert "'=1+1" in found
        assert "=1+1" not in found
    assert "&lt;script&gt;" in Path("out/report.html").read_text(encoding="utf-8")
    assert run.json("separate", "x.csv")["channel_names"] == names


@pytest.mark.parametrize(("options", "suffix"), [([], "wav"), (["--sources", "flac"], "flac")])
def test_sound_gives_one_playable_file_for_each_source(run, truth, options, suffix, monkeypatch):
    monkeypatch.setattr("lagsep.io.sound._OPEN_FILES", 2)
    for name, channel in zip("abc", truth.data.T, strict=True):
        soundfile.write(f"{name}.wav", channel / 10, 8000)
    run("separate", "a.wav", "b.wav", "c.wav", "-o", "out", "--no-report", *options)
    for index, source in enumerate(truth.sources.T):
        sound, rate = soundfile.read(f"out/source{index}.{suffix}")
        assert rate == 8000
        assert 0.9 < np.abs(sound).max() < 1
        assert abs(np.corrcoef(sound, source)[0, 1]) > 0.99


@pytest.mark.parametrize("options", [["--no-report"], [], ["--highpass", 10], ["--components", 2]])
def test_long_sources_are_an_array(run, table, truth, monkeypatch, options):
    monkeypatch.setattr("lagsep.cli.sources._TABLE_VALUES", 1000)
    # The file grows as the report reads on, in blocks that a filter makes overlap.
    monkeypatch.setattr("lagsep.recording.base.BLOCK_VALUES", 900)
    run("separate", table, "-o", "out", *options)
    expected = lagsep.load("out/fit.npz").sources(truth.data)
    np.testing.assert_allclose(np.load("out/sources.npy"), expected, atol=1e-6)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(run, command):
    assert command in run("--help")
    assert run(command, "--help").startswith(f"usage: lagsep {command}")


def test_version(run):
    assert run("--version") == f"lagsep {lagsep.__version__}\n"


def test_the_foetal_ecg_has_both_heartbeats(run, shared_data):
    from scipy.signal import find_peaks

    found = run.json("separate", shared_data / "foetal_ecg.dat", "-o", "out", "--no-report")
    rates = []
    sources = np.asarray(lagsep.read("out/sources.csv")).T
    for source, beat in zip(sources, found["beats_per_minute"], strict=True):
        slope = np.abs(np.diff(source))
        periods = np.diff(find_peaks(slope, height=0.45 * slope.max(), distance=60)[0]) / 250
        if periods.std() < 0.1 * periods.mean():
            rates.append(60 / periods.mean())
            assert beat == pytest.approx(rates[-1], abs=2)
    assert pytest.approx(81, abs=2) in rates
    assert pytest.approx(133, abs=2) in rates


def test_the_summary_gives_the_rate_of_a_pulse(run, save, truth):
    rows = np.arange(3000)
    pulses = 9 * np.exp(-((rows % 80 - 40.0) ** 2) / 8)
    sources = np.column_stack([pulses, truth.sources[:, 1:]])
    save("x.csv", time=rows / 100, **dict(zip("abc", truth.mixing @ sources.T, strict=True)))
    assert "Repeating pulses\n- About 75 times a minute: component 0.\n" in run("separate", "x.csv")


def test_channels_as_people_type_them(run, save, truth):
    save("x.csv", **dict(zip(["Fp1.", "CZ", "Cz"], truth.data.T, strict=True)))
    assert run.json("separate", "x.csv", "--channels", "Cz,fp1")["channel_names"] == ["Cz", "Fp1."]
    assert run.json("separate", "x.csv", "--exclude", "FP1")["channel_names"] == ["CZ", "Cz"]
    assert "Several channels are called 'cz'" in run.fails("separate", "x.csv", "--channels", "cz")
    np.save("x.npy", truth.data)
    assert run.json("separate", "x.npy", "--channels", "2,0")["channel_names"] == ["ch2", "ch0"]


def test_what_is_excluded_need_not_be_in_every_file(run, save, table, truth):
    save("y.csv", d=truth.data[::-1, 0], **dict(zip("abc", truth.data.T, strict=True)))
    found = run.json("separate", "y.csv", table, "--exclude", "c,d")
    assert (found["channel_names"], found["n_samples"]) == (["a", "b"], 6000)
    assert found["sampling_rate"] == 100
    assert "no channel 'z'" in run.fails("separate", "y.csv", table, "--exclude", "d,z")


def test_the_blink_is_frontal(run, shared_data):
    found = run.json("separate", shared_data / "bci2000_64ch.edf")
    weights = np.abs(found["mixing"])
    largest = np.argsort(-weights[:, np.argmax((weights**2).sum(axis=0))])[:3]
    assert {found["channel_names"][at].strip(".") for at in largest} == {"Fp1", "Fpz", "Fp2"}
