import base64
import io
import re
import shlex
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from room_support import RATE, error_db, fans, free_field, room, talkers

import lagsep
from lagsep.report.room import write_room_report


@pytest.fixture(scope="module")
def images():
    rng = np.random.default_rng(0)
    return room(talkers(2, rng), 2, rng)


@pytest.fixture
def sound(run, images):
    soundfile.write("room.wav", images.sum(axis=0), RATE, "FLOAT")
    return "room.wav"


def players(page):
    found = re.findall(r'<audio controls src="data:audio/wav;base64,([^"]+)"', page)
    return [soundfile.read(io.BytesIO(base64.b64decode(text)))[0] for text in found]


def test_separate_chooses_the_room_and_says_so(run, sound, images):
    assert "the convolutive method was used" in run("separate", sound, "-o", "out")
    assert run.err == ""
    sources = np.array([soundfile.read(f"out/source{number}.wav")[0] for number in range(2)])
    likeness = np.corrcoef(sources, np.vstack(images.mT))[:2, 2:].reshape(2, 2, 2).max(axis=2)
    assert likeness.max(axis=0).min() > 0.98
    paths = lagsep.load("out/fit.npz").to_frame()
    pd.testing.assert_frame_equal(pd.read_csv("out/paths.csv"), paths, check_dtype=False)

    page = Path("out/report.html").read_text("utf-8")
    assert page.count('<img src="data:image/png') == 3
    for played, source in zip(players(page)[:2], sources, strict=True):
        assert np.corrcoef(played, source)[0, 1] > 0.999


def test_infer_gives_delays_with_errors(run):
    images = free_field(fans(2, np.random.default_rng(1)), [[1, 0.6], [0.6, 1]], [[0, 20], [20, 0]])
    soundfile.write("spaced.wav", images.sum(axis=0), 44_100)
    fields = run.json("infer", "spaced.wav")
    assert fields["method"] == "convolutive"
    np.testing.assert_allclose(np.max(fields["delays"], axis=0), 20, atol=0.1)
    np.testing.assert_allclose(np.min(fields["levels_db"], axis=0), -4.44, atol=0.2)
    assert 0 < np.max(fields["delay_errors"]) < 0.05


def test_clean_by_itself_and_by_the_reports_command(run, sound, images):
    run("separate", sound, "-o", "out")
    page = Path("out/report.html").read_text("utf-8")
    command = shlex.split(unescape(re.findall("<pre>(.*)</pre>", page)[1]))
    without_second = soundfile.read(run.json(*command[1:])["files"][0])[0]
    run("clean", sound, "--remove", 0, "-o", "rest.wav")
    assert error_db(images, np.array([without_second, soundfile.read("rest.wav")[0]])).max() < -15
    assert "no label" in run.fails("clean", sound, "--remove", "blink", "-o", "never.wav")


def test_a_method_overrides_the_choice(run, sound):
    assert run.json("separate", sound, "--method", "auto")["method"] == "convolutive"
    fields = run.json("separate", sound, "--method", "sobi")
    assert fields["method"] == "sobi"
    assert any("--method convolutive" in warning for warning in fields["warnings"])
    assert "--lags" in run.fails("separate", sound, "--method", "convolutive", "--lags", 5)


def test_an_instantaneous_mixture_is_left_to_the_usual_method(run):
    soundfile.write("desk.wav", talkers(2, np.random.default_rng(2)).T @ [[1, 0.5], [0.3, 1]], RATE)
    assert run.json("separate", "desk.wav")["method"] != "convolutive"
    forced = run.json("separate", "desk.wav", "--method", "convolutive")
    assert (forced["method"], forced["notes"]) == ("convolutive", [])
    assert np.abs(forced["delays"]).max() < 0.01


def test_mono_files_a_filter_and_each(run, sound, images):
    for name, channel in zip(["left.wav", "right.wav"], images.sum(axis=0).T, strict=True):
        soundfile.write(name, channel, RATE)
    fields = run.json("separate", "left.wav", "right.wav", "--highpass", 50)
    assert (fields["method"], fields["channel_names"]) == ("convolutive", ["left", "right"])
    run("separate", sound, "--each", "--jobs", 1, "-o", "all", "--no-report")
    assert pd.read_csv("all/summary.csv")["components"].tolist() == [2]


def test_each_player_has_its_own_talkers_turn_and_names_stay_text(images, tmp_path):
    names = ["<script>alert(1)</script>", "b"]
    fit = lagsep.separate_convolutive(pd.DataFrame(images.sum(axis=0), columns=names), None, RATE)
    turns = np.concatenate([images[0], np.zeros((20 * RATE, 2)), images[1]])
    write_room_report(tmp_path / "page.html", fit, pd.DataFrame(turns, columns=names))
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<script>" not in page
    assert "An excerpt" in page
    starts = [float(time) for time in re.findall(r'aside"><span>([0-9.]+) s', page)[:2]]
    assert min(starts) < 1
    assert max(starts) > 16


def test_clean_counts_the_samples_that_it_wrote_and_not_the_fits(run, sound, images):
    run("separate", sound, "-o", "out", "--no-report")
    soundfile.write("short.wav", images.sum(axis=0)[:5000], RATE, "FLOAT")
    fields = run.json("clean", "short.wav", "--fit", "out/fit.npz", "--remove", 0, "-o", "a.wav")
    assert fields["n_cleaned"] == 5000


def test_compare_says_that_it_takes_no_rooms(run):
    assert "Rooms cannot" in run.fails("compare", "a.wav", "b.wav", "--method", "convolutive")
