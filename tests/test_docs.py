"""Examples in the README, the manual and docstrings run, and the walks come to their answers."""

import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.signal import find_peaks

import lagsep

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: examples
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (examples := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
}
MODULES = [
    ".".join(file.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for file in sorted((ROOT / "src").rglob("*.py"))
    if re.search(r"^ *>>> ", file.read_text("utf-8"), re.M)
]
WALKS = runpy.run_path(str(ROOT / "docs" / "walks.py"))
follow = WALKS["follow"]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page):
    scope = {}
    for example in PAGES[page]:
        exec(compile(example, page, "exec"), scope)


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples_give_what_they_show(module):
    names = {"lagsep": lagsep, "np": np}
    results = doctest.testmod(importlib.import_module(module), extraglobs=names, verbose=False)
    assert results.attempted > 0
    assert results.failed == 0


def test_public_names_have_examples():
    names = re.findall(r"^::: (\S+)", (ROOT / "docs" / "api.md").read_text("utf-8"), re.M)
    assert {f"lagsep.{name}" for name in lagsep.__all__} <= set(names)
    for entry in map(pkgutil.resolve_name, names):
        members = [entry]
        if inspect.ismodule(entry):
            members = [getattr(entry, name) for name in entry.__all__]
        for member in filter(callable, members):
            assert ">>> " in member.__doc__, member


def test_a_walk_s_quotes_follow_what_a_command_now_prints():
    quoted = ["...", "component  trust", "        0  fair", "...", "Wrote 2 files."]
    printed = ["Hello", "component     trust", "        1  doubtful", "", "Wrote 3 files."]
    assert WALKS["requoted"](quoted, printed) == ["...", *printed[1:3], "...", printed[4]]


def test_the_eeg_walk_removes_the_blinks(shared_data):
    walk = follow("eeg", shared_data)
    before = walk["filtered"].select(["FPz"]).load()[:, 0]
    after = lagsep.highpass(lagsep.read("cleaned.set"), 1.0).select(["FPz"]).load()[:, 0]
    peaks, _ = find_peaks(before, height=150e-6, distance=64)
    assert len(peaks) > 10
    assert abs(after[peaks].mean()) < 0.15 * before[peaks].mean()


def test_the_ecg_walk_leaves_the_foetus(shared_data):
    mother, foetus = follow("ecg", shared_data)["verdicts"].T
    assert (mother == "reaches").all()
    assert (foetus == "reaches").tolist() == [True] * 5 + [False] * 3

    lead = lagsep.read("foetus.csv").load()[:, 1]
    beats, _ = find_peaks(lead - lead.mean(), height=2 * lead.std(), distance=50)
    assert 60 * 250 / np.median(np.diff(beats)) == pytest.approx(133, abs=3)


def test_the_room_walk_leaves_one_talker(shared_data):
    first = follow("room", shared_data)["first"]
    error = lagsep.read("alone.wav").load() - first
    assert error.var() < 0.1 * first.var()


def test_the_noisy_walk_finds_the_weights_and_the_noise():
    walk = follow("noisy")
    assert np.allclose(walk["fit"].mixing, walk["mixing"], atol=0.03)
    assert np.allclose(walk["fit"].noise, 0.5, rtol=0.05)
    assert ((walk["inference"].verdicts() == "reaches") == (walk["mixing"] > 0.1)).all()
