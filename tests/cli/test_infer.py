"""The commands that give verdicts: infer and compare."""

import re

import numpy as np
import pandas as pd
import pytest

from lagsep.simulate import mixture

MIXING = np.array([[1.0, 0.0, 0.0], [0.25, 1.0, 0.0], [0.4, -0.6, 1.0]])


@pytest.fixture
def record(save):
    def record(name, mixing=MIXING, seed=0):
        data = mixture("ar4", 10_000, mixing, rng=seed).data
        return save(name, **dict(zip("abc", data.T, strict=True)))

    return record


def lines(summary):
    """The table of verdicts, as the cells of each line by its first."""
    table = re.search(r"^ *component +trust.*?\n\n", summary, re.M | re.S)[0]
    rows = [re.split(r"\s{2,}", line.strip()) for line in table.splitlines()[1:-1]]
    return {row[0]: row[1:] for row in rows}


def test_the_summary_the_table_and_json_give_the_true_verdicts(run, record):
    found = run.json("infer", record("x.csv"), "-o", "out", "--no-report")
    expected = np.where(MIXING == 0, "negligible", "reaches")
    assert found["verdicts"] == expected.tolist()
    assert pd.read_csv("out/weights.csv")["verdict"].tolist() == expected.ravel("F").tolist()
    assert lines(run("infer", "x.csv")) == {
        "0": ["clear", "a, c, b"],
        "1": ["clear", "b, c", "a"],
        "2": ["clear", "c", "a, b"],
    }


def test_the_tolerance_decides_what_is_negligible(run, record):
    found = run.json("infer", record("x.csv"), "--tolerance", "0.29", "-o", "out", "--no-report")
    assert [row[0] for row in found["verdicts"]] == ["reaches", "negligible", "reaches"]
    assert pd.read_csv("out/weights.csv")["verdict"][1] == "negligible"
    assert "under 8.41% of the channel's variance" in run("infer", "x.csv", "--tolerance", "0.29")
    assert "between 0 and 1" in run.fails("infer", "x.csv", "--tolerance", "10")


def test_a_group_of_one_s_own(run, record):
    found = run.json("infer", record("x.csv"), "--group", "1,2", "-o", "out", "--no-report")
    (group,) = found["groups"]
    assert group["components"] == [1, 2]
    assert group["verdicts"] == ["negligible", "reaches", "reaches"]
    exact = np.linalg.norm(MIXING[:, 1:], axis=1) / np.linalg.norm(MIXING, axis=1)
    np.testing.assert_allclose(group["strengths"], exact, atol=0.04)
    written = pd.read_csv("out/groups.csv")
    assert set(written["components"]) == {"1+2"}
    assert written["verdict"].tolist() == group["verdicts"]
    assert lines(run("infer", "x.csv", "--group", "1+2"))["1+2"] == ["b, c", "a"]
    assert "3" in run.fails("infer", "x.csv", "--group", "1,3")
    assert "such as 1,6" in run.fails("infer", "x.csv", "--group", "foetus")


def test_a_misfit_is_said_first(run, save):
    sources = mixture(5, 20_000, rng=0).sources
    data = sources @ np.random.default_rng(0).standard_normal((5, 3))
    found = run.json("infer", save("x.csv", **dict(zip("abc", data.T, strict=True))))
    assert "does not hold" in found["cause"]
    summary = run("infer", "x.csv")
    assert " ".join(summary.split()).startswith(found["cause"])
    assert [lines(summary)[number][0] for number in "012"] == found["grades"]
    assert "clear" not in found["grades"]


def test_64_components_fit_on_a_screen_with_the_blink_among_them(run, shared_data):
    summary = run("infer", shared_data / "bci2000_64ch.edf", "--highpass", "1")
    assert len(summary.splitlines()) <= 45
    assert max(map(len, summary.splitlines())) <= 105
    blinks = re.search(r"^- blink .*?components? (\d+)", summary, re.M)
    assert blinks[1] in [name for name in lines(summary) if name.isdigit()][:5]


def test_louder_sources_are_no_difference_and_a_moved_weight_is(run, record):
    record("a.csv")
    same = run.json("compare", "a.csv", record("loud.csv", MIXING * [3, 1, 0.5], seed=1))
    assert same["pvalue"] > 0.01
    assert same["pairs"] == [[0, 0], [1, 1], [2, 2]]
    assert [fit["file"] for fit in same["fits"]] == ["a.csv", "loud.csv"]

    moved = MIXING.copy()
    moved[0, 1] = 0.3
    found = run.json("compare", "a.csv", "--lags", "10", record("moved.csv", moved, seed=1))
    assert found["fits"][1]["lags"] == list(range(1, 11))
    assert np.argmin(found["component_pvalues"]) == 1
    assert found["differences"][0][1] == pytest.approx(0.3, abs=0.05)
    assert "The mixing differs" in run("compare", "a.csv", "moved.csv")


def test_compare_says_which_file_is_at_fault(run, record, save):
    record("a.csv")
    noise = np.random.default_rng(0).standard_normal((2, 5000))
    slow = mixture("ar4", 5000, rng=0).sources[:, 0]
    run("compare", "a.csv", save("white.csv", a=slow, b=noise[0], c=noise[1]))
    assert run.err.startswith("lagsep: warning: white.csv: ")
    save("short.csv", a=slow[:2], b=noise[0, :2], c=noise[1, :2])
    assert "short.csv" in run.fails("compare", "a.csv", "short.csv")
    assert "absent.csv" in run.fails("compare", "a.csv", "absent.csv")
    assert "same file" in run.fails("compare", "a.csv", "./a.csv")
    assert "FILE_B" in run.fails("compare", "a.csv")
