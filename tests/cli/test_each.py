import csv
import os
import signal
import subprocess
import sys
import time
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
from support import autoregressions, conditioned

import lagsep
from lagsep.cli import main, workers

TIMES = np.arange(4000) / 200
HUM = np.sin(2 * np.pi * 50 * TIMES)


def subject(path, seed, hum=3.0):
    """Write a recording with a mixing of its own, and return it without its hum."""
    mixing = conditioned(3, seed=seed)
    quiet = autoregressions([0.9, 0.6], len(TIMES), seed) @ mixing[:2]
    rows = np.column_stack([TIMES, quiet + hum * np.outer(HUM, mixing[2])])
    Path(path).parent.mkdir(exist_ok=True)
    np.savetxt(path, rows, delimiter=",", header="time,a,b,c", comments="")
    return quiet


def table(folder):
    with Path(folder, "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def test_one_bad_file_stops_no_other(run, capsys):
    quiet = {name: subject(f"{name}/eeg.csv", seed) for seed, name in enumerate(["ann", "bob"])}
    subject("no hum.csv", 2, hum=0)
    Path("=bad.edf").write_text("not a recording")
    files = ["ann/eeg.csv", "=bad.edf", "bob/eeg.csv", "no hum.csv", "absent.csv"]
    assert main(["clean", *files, "--each", "--remove", "line", "-o", "out"]) == 1
    out, err = capsys.readouterr()
    assert "Failed\n- =bad.edf: " in out
    assert "warning: no hum.csv: No component is labelled line" in err
    assert err.endswith("lagsep: error: 2 of 5 files failed.\n")

    rows = table("out")
    assert [row["status"] for row in rows.values()] == ["ok", "failed", "ok", "ok", "failed"]
    assert "=bad.edf" not in rows  # A spreadsheet would run it.
    assert "No such file" in rows["absent.csv"]["error"]
    assert rows["no hum.csv"]["removed"] == ""
    for name, expected in quiet.items():
        row = rows[f"{name}/eeg.csv"]
        assert row["removed"] == row["line"] != ""
        assert Path(row["output"]) == Path("out", name, "eeg-cleaned.csv")
        assert (np.asarray(lagsep.read(row["output"])) - expected).std() < 0.05


@pytest.mark.parametrize("command", ["separate", "infer"])
def test_each_result_is_that_of_the_file_alone(run, command):
    subject("x.csv", 0)
    subject("x.txt", 1)
    options = ["--lags", "4", "--no-report"]
    found = run.json(command, "x.csv", "x.txt", "./x.txt", *options, "--each", "-o", "out")
    for result in found["results"]:
        alone = run.json(command, result["file"], *options)
        np.testing.assert_allclose(result["mixing"], alone["mixing"], atol=1e-9)
        assert result["labels"] == alone["labels"]
        saved = lagsep.load(Path("out", Path(result["file"]).name, "fit.npz"))
        np.testing.assert_array_equal(saved.mixing, result["mixing"])
    assert len(found["results"]) == len(table("out")) == 2
    assert all(Path(file).exists() for file in found["files"])


def test_without_each_the_summary_says_that_files_are_one_recording(run):
    subject("x.csv", 0)
    subject("y.csv", 0)
    assert "2 files were one recording" in run("separate", "x.csv", "y.csv")
    assert "2 files were one recording" in run("clean", "x.csv", "y.csv", "-o", "z.npy")
    assert "one recording" not in run("separate", "x.csv")


def test_one_saved_fit_for_all_and_its_folder_loses_nothing(run):
    quiet = subject("x.csv", 0)
    hum = run.json("separate", "x.csv", "--no-report", "-o", "out")["labels"].index(["line"])
    run("clean", "x.csv", "--each", "--fit", "out/fit.npz", "--remove", hum, "-o", "out")
    assert "number may mean" not in run.err
    assert Path("out/mixing.csv").exists()
    assert (np.asarray(lagsep.read("out/x-cleaned.csv")) - quiet).std() < 0.05
    run("clean", "x.csv", "--each", "--remove", hum, "-o", "out")
    assert "number may mean another source" in run.err


def test_refusals_lose_nothing(run, snapshot):
    subject("x.csv", 0)
    subject("x-cleaned.csv", 1)
    subject("theirs/summary.csv", 2)
    before = snapshot()
    for options, message in [
        (["x-cleaned.csv", "-o", "."], "would replace the input x-cleaned.csv"),
        (["-o", "theirs"], "is in the way"),
        (["-o", "x.csv"], "not a folder"),
        (["-o", "out", "--fit", "absent.npz"], "No such file"),
        (["-o", "out", "--jobs", "0"], "at least 1"),
    ]:
        assert message in run.fails("clean", "x.csv", *options, "--each")
    assert snapshot() == before


class Crash:
    """Ends the process that unpickles it."""

    def __reduce__(self):
        return os._exit, (9,)


def test_a_crash_is_one_failure(run):
    from lagsep.cli import demo

    commands = [Namespace(run=demo.run, seed=seed, output=None) for seed in (Crash(), 0)]
    results = dict(workers.run_all(commands, 1))
    assert "exit code 9" in results[0].error
    assert results[1].fields["n_samples"] == 10_000


@pytest.mark.skipif(sys.platform != "linux", reason="it needs named pipes")
def test_a_signal_stops_the_workers_too(tmp_path):
    os.mkfifo(tmp_path / "slow.csv")
    command = [sys.executable, "-m", "lagsep", "separate", "slow.csv", "--each"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        deadline = time.monotonic() + 30
        writer = None
        while writer is None and process.poll() is None and time.monotonic() < deadline:
            try:  # This succeeds once a worker is reading.
                writer = os.open(tmp_path / "slow.csv", os.O_WRONLY | os.O_NONBLOCK)
            except OSError:
                time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
        try:
            _, said = process.communicate(timeout=30)
        finally:
            process.kill()
    assert said == "lagsep: error: Interrupted.\n"
    assert process.returncode == 143
    with pytest.raises(BrokenPipeError):
        os.write(writer, b"1")
    os.close(writer)


def test_the_files_beside_a_recording_are_not_recordings(run):
    pytest.importorskip("pybv")
    subject("x.csv", 0)
    lagsep.write("x.vhdr", lagsep.read("x.csv"))
    run("clean", "x.eeg", "x.vhdr", "x.vmrk", "--each", "--remove", "line", "-o", "out")
    assert [row["output"] for row in table("out").values()] == [str(Path("out/x-cleaned.vhdr"))]


def test_a_warning_that_files_share_is_given_once(run, truth):
    for name in "ab":
        np.save(name, truth.data)
    run(
        "clean", "a.npy", "b.npy", "--each", "--sampling-rate", 100, "--remove", "line", "-o", "out"
    )
    assert run.err.count("No component is labelled line") == 1
    assert "a.npy and b.npy: No component" in run.err


def test_with_one_fit_for_all_the_table_has_each_files_own_length(run, truth):
    np.save("a.npy", truth.data)
    np.save("b.npy", truth.data[:1000])
    run("separate", "a.npy", "-o", "fit", "--no-report")
    run("clean", "a.npy", "b.npy", "--each", "--fit", "fit/fit.npz", "--remove", 0, "-o", "out")
    assert [row["samples"] for row in table("out").values()] == ["3000", "1000"]


def test_a_compressed_file_is_named_without_its_gz_in_any_case(run):
    subject("in/A.CSV.gz", 0)
    Path("in/A.CSV.gz").rename("in/A.CSV.GZ")
    fields = run.json("clean", "in/A.CSV.GZ", "--each", "--remove", "line", "-o", "out")
    assert fields["results"][0]["files"] == [str(Path("out", "A-cleaned.CSV"))]
