from pathlib import Path

import numpy as np
import pytest
import soundfile

import lagsep
from lagsep import simulate
from lagsep.metrics import minimum_distance_index


def true_mixing(path):
    return np.genfromtxt(path, delimiter=",", skip_header=1)[:, 1:]


@pytest.mark.parametrize("model", [*simulate.MODELS, *simulate.DATA_SETS, 5])
def test_the_files_hold_what_python_gives_for_the_seed(run, model):
    found = run.json("simulate", model, "-o", "x.npy", "--samples", "500", "--seed", "7")
    draw = simulate.data_set if model in simulate.DATA_SETS else simulate.mixture
    expected = draw(model, 500, rng=7)
    np.testing.assert_array_equal(np.load("x.npy"), expected.data)
    assert true_mixing("x-mixing.csv").tolist() == found["mixing"] == expected.mixing.tolist()


def test_zeros_are_simulated_and_found(run):
    run("simulate", "--zeros", "h4", "--volatility", "0.3", "-o", "x.csv.gz")
    mixing = true_mixing("x-mixing.csv")
    np.testing.assert_array_equal(mixing == 0, simulate.PATTERNS["h4"])
    assert minimum_distance_index(run.json("separate", "x.csv.gz")["unmixing"], mixing) < 0.1


def test_sounds_are_mixed_without_clipping_and_stand_ins_are_named(run, truth):
    assert "stood in" in run("simulate", "acoustic", "-o", "x.wav")
    for name, source in zip("ab", truth.sources.T, strict=False):
        soundfile.write(f"{name}.wav", source / 10, 16000)
    assert "stood in" not in run(
        "simulate", "acoustic", "-o", "x.wav", "--sounds", "a.wav", "b.wav"
    )
    data, rate = soundfile.read("x.wav")
    assert rate == 16000
    assert np.abs(data).max() < 1
    sources = truth.sources[:, :2] - truth.sources[:, :2].mean(axis=0)
    expected = sources / sources.std(axis=0) @ true_mixing("x-mixing.csv").T
    np.testing.assert_allclose(data, expected, atol=1e-3)


def test_refusals_write_nothing(run, truth, snapshot):
    soundfile.write("a.wav", truth.sources[:, 0] / 10, 8000)
    soundfile.write("b.wav", truth.sources[:, 1] / 10, 16000)
    before = snapshot()
    for options, message in [
        (["pink"], "not a number of sources"),
        (["--seed", "-1"], "at least 0"),
        (["--samples", "0"], "at least 1"),
        (["4", "--zeros", "h1"], "three sources"),
        (["gaussians", "--volatility", "1"], "is for the models"),
        (["ar4", "--sounds", "a.wav"], "acoustic and hybrid"),
        (["acoustic", "--sounds", "a.wav", "b.wav"], "one sampling rate"),
        (["acoustic", "--sounds", "a.wav", "-o", "a.wav"], "also an input"),
        (["-o", "x.edf"], "needs a sampling rate"),
    ]:
        assert message in run.fails("simulate", "-o", "x.csv", *options)
    assert snapshot() == before


@pytest.mark.parametrize("seed", range(3))
def test_the_demo_sets_the_truth_beside_the_estimate(run, seed):
    found = run.json("demo", "--seed", seed)
    errors = np.subtract(found["mixing"], found["true_mixing"]) / found["standard_errors"]
    assert np.abs(errors).max() < 4
    assert found["zeros"] == np.equal(found["true_mixing"], 0).tolist()


def test_the_demo_writes_what_infer_would(run):
    summary = run("demo", "-o", "demo")
    assert "Of 3 true zeros, 3 are negligible" in summary
    assert "Of 6 other weights, 6 reach" in summary
    found = run.json("infer", "demo/mixture.csv", "-o", "out", "--no-report")
    np.testing.assert_allclose(lagsep.load("demo/fit.npz").mixing, found["mixing"], atol=1e-9)
    assert {"report.html", "weights.csv"} <= {path.name for path in Path("demo").iterdir()}


def test_the_sampling_rate_may_have_its_unit(run):
    assert run.json("simulate", "--sampling-rate", "250Hz", "-o", "x.csv")["sampling_rate"] == 250
