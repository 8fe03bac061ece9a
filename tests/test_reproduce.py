"""The studies, their runner and the command that shows them."""

import csv
import json
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

from lagsep import separate, simulate
from lagsep.cli import main
from lagsep.reproduce import STUDIES, statistics
from lagsep.reproduce.drawing import draw
from lagsep.reproduce.runner import run_study
from lagsep.reproduce.study import Material, Measure, Row
from lagsep.reproduce.tables import as_text
from lagsep.reproduce.trials import aligned, asymptotic, column_pvalue, interleaved

SMALL = ["illner-table1", "--only", "model=ar4", "--only", "samples=500"]
LAGS = ["lags", "--only", "sources=ar4,late", "--repetitions", 3]


@pytest.fixture
def reproduce(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def reproduce(*arguments, fails=False):
        status = main(["reproduce", "--json", *map(str, arguments)])
        out, err = capsys.readouterr()
        assert status in ((1, 2) if fails else (0,)), err
        return err if fails else json.loads(out)

    return reproduce


@pytest.fixture(scope="module")
def material():
    sounds = list(simulate.data_set("acoustic", 3000, rng=0).sources.T)
    return Material(sounds, simulate.mixture("ar4", 14_000, rng=0).data)


def values(rows, measure, **labels):
    return [r.value for r in rows if r.measure == measure and labels.items() <= r.labels.items()]


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_fills_its_measures_and_can_be_drawn(name, material):
    study = STUDIES[name]
    cases = study.cases(material)
    ends = [cases[0], cases[-1]] if name == "calibration" else cases[2:3] or cases[:1]
    if name == "ziehe-table1":
        ends = cases[:1]
    rows = run_study(study, ends, material, 1, 0, 1)
    assert {row.measure for row in rows} == set(study.measures)
    assert all(np.isfinite(row.value) and row.runs == 1 for row in rows)
    assert all(measure.title in as_text(study, rows) for measure in study.measures.values())
    points = sum(
        len(bars[0].get_ydata()) for ax in draw(study, rows).axes for bars in ax.containers
    )
    assert points == sum(study.measures[row.measure].drawn for row in rows)


def test_the_runner_makes_each_run_once_with_its_own_random_numbers():
    draws = []

    def trial(rng, _, centre):
        draws.append(rng.normal(centre))
        yield {"kind": "plain", "value": draws[-1]}

    study = replace(STUDIES["lags"], trial=trial, measures={"value": Measure("", statistics.mean)})
    one, other = run_study(study, [{"centre": 0}, {"centre": 5}], Material(), 403, 0, 1)
    assert len(set(np.round(draws, 9) % 5)) == len(draws) == 806
    assert other.labels == {"centre": 5, "kind": "plain"}
    assert_allclose([one.value, other.value], np.reshape(draws, (2, -1)).mean(axis=1))
    assert one.error == pytest.approx(403**-0.5, rel=0.15)


@pytest.mark.parametrize(
    ("statistic", "shape"),
    [
        (statistics.mean, ()),
        (statistics.median, ()),
        (statistics.ratio_of_means, (2,)),
        (statistics.ratio_of_medians, (2,)),
    ],
)
def test_errors_are_the_spread_of_repeated_studies(statistic, shape):
    studies = np.random.default_rng(0).gamma(4, size=(40, 50, *shape))
    found, errors = np.transpose([statistic(runs) for runs in studies])
    assert errors.mean() == pytest.approx(found.std(), rel=0.3)


def test_values_are_printed_to_the_digits_that_their_error_supports():
    rows = [
        Row("index", {"sources": "ar4", "lags": "auto"}, 0.012345, 0.00042, 9),
        Row("index", {"sources": "late", "lags": "12 lags"}, 0.5, np.nan, 1),
    ]
    _, header, first, second = as_text(STUDIES["lags"], rows).splitlines()
    assert first.split(None, 1) == ["ar4", "0.0123 ± 0.0004"]
    assert len(second) == len(header)


def test_the_truth_follows_the_order_and_signs_of_a_fit():
    mixing = -simulate.mixing_matrix(3, 0.5, rng=0)
    truth = simulate.mixture(
        simulate.MODELS["ar4"][1:] + simulate.MODELS["ar4"][:1], 10_000, mixing, rng=0
    )
    inference = asymptotic(truth, "SOBIsym")
    assert_allclose(
        aligned(mixing, inference.separation), separate(truth.data, 10).mixing, atol=0.06
    )
    for column, value in enumerate(mixing.T):
        assert column_pvalue(inference, mixing, column, value) > 0.001
        assert column_pvalue(inference, mixing, column, -value) < 1e-9


def test_interleaved_halves_share_no_sample():
    one, other = interleaved(np.arange(1000.0)[:, None], np.random.default_rng(0))
    assert one.shape == other.shape
    assert not np.intersect1d(one, other).size
    assert one.size + other.size > 900


def test_shared_volatility_breaks_only_the_asymptotic_covariance():
    case = {"data": "ar4", "volatility": 0.7, "lags": 10}
    rows = run_study(STUDIES["calibration"], [case], Material(), 40, 0, 1)
    assert values(rows, "rejected", covariance="jackknife", zeros="1")[0] < 12
    assert values(rows, "rejected", covariance="asymptotic", zeros="1")[0] > 20


def test_only_the_seed_changes_the_numbers(reproduce):
    rows = reproduce(*LAGS, "--jobs", 1)["rows"]
    assert reproduce(*LAGS, "--jobs", 2)["rows"] == rows
    assert reproduce(*LAGS, "--jobs", 1, "--seed", 1)["rows"] != rows
    late = reproduce("lags", "--only", "sources=late", "--repetitions", 3, "--jobs", 1)["rows"]
    assert late == [row for row in rows if row["sources"] == "late"]


def test_a_dask_cluster_does_the_work_and_gives_the_same_numbers(reproduce):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        rows = reproduce(*LAGS, "--scheduler", cluster.scheduler_address)["rows"]
        assert cluster.scheduler.n_tasks >= 6
    assert rows == reproduce(*LAGS, "--jobs", 1)["rows"]


def test_a_scheduler_that_does_not_answer_is_named(reproduce, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("lagsep.cli.reproduce._CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert f"scheduler at {address}" in reproduce(*LAGS, "--scheduler", address, fails=True)


def test_the_files_hold_the_table_and_a_figure_and_outlast_another_study(reproduce, tmp_path):
    result = reproduce(*SMALL, "--repetitions", 4, "--jobs", 1, "-o", "out")
    reproduce(*LAGS, "--jobs", 1, "-o", "out")
    with (tmp_path / "out/illner-table1/table.csv").open() as file:
        written = list(csv.DictReader(file))
    assert written == [{key: str(cell) for key, cell in row.items()} for row in result["rows"]]
    assert len(written) == 8
    assert (tmp_path / "out/illner-table1/figure.png").read_bytes().startswith(b"\x89PNG")


def test_sounds_are_used_or_said_to_be_stood_in_for(reproduce, material):
    for index, sound in enumerate(material.sounds):
        soundfile.write(f"{index}.wav", sound / np.abs(sound).max(), 8000)
    call = "ziehe-table1", "--only", "data=acoustic", "--repetitions", 1, "--jobs", 1
    assert "stood in" in reproduce(*call)["notes"][0]
    assert reproduce(*call, "--sounds", "0.wav", "1.wav")["notes"] == []


def test_a_recording_is_compared_without_its_flat_channels(reproduce, material):
    np.save("x.npy", np.column_stack([material.recording, np.full(14_000, 0.1)]))
    call = "calibration", "--only", "data=interleaved", "--repetitions", 2, "--jobs", 1
    rows = reproduce(*call, "--recording", "x.npy")["rows"]
    assert len(rows) == 4
    assert all(row["value"] < 40 for row in rows)
    np.save("x.npy", material.recording[:900])
    assert "has 900 of 3" in reproduce(*call, "--recording", "x.npy", fails=True)


def test_without_a_name_the_studies_are_listed(reproduce):
    assert [study["name"] for study in reproduce()["studies"]] == list(STUDIES)


def test_listing_them_imports_nothing_heavy():
    code = "import sys, lagsep.cli as c; c.main(['reproduce']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "joblib", "pandas", "scipy", "sklearn", "distributed"} & set(loaded)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing"], "illner-fig1"),
        (["lags", "--repetitions", "0"], "at least 1"),
        (["lags", "--only", "ar4"], "LABEL=VALUE"),
        (["lags", "--only", "model=ar4"], "Choose from sources"),
        (["lags", "--only", "sources=ar5"], "Choose from ar4"),
        (["lags", "--sounds", "a.wav"], "ziehe-table1"),
        (["calibration", "--highpass", "1"], "--recording"),
        (["agreement"], "--recording"),
        (["agreement", "--recording", "absent.edf"], "absent.edf"),
    ],
)
def test_bad_arguments_get_one_line_that_names_the_cause(reproduce, arguments, cause):
    message = reproduce(*arguments, fails=True)
    assert cause in message
    assert message.count("\n") == 1
