import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from lagsep.separation import Separation

posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals, links or limits")


def listed(folder):
    return sorted(path.name for path in Path(folder).glob("[!.]*"))


def process(*arguments, before="", **settings):
    """Run the real command, after some Python of the test's own."""
    script = f"{before}\nimport runpy\nrunpy.run_module('lagsep', run_name='__main__')"
    settings.setdefault("stdout", subprocess.PIPE)
    call = [sys.executable, "-c", script, *arguments]
    return subprocess.run(call, stderr=subprocess.PIPE, timeout=60, **settings)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sepia"], "invalid choice"),
        (["separate"], "required: FILE"),
        (["separate", "absent.csv"], "No such file"),
        (["separate", "two\nlines.csv"], "two\\nlines.csv"),
        (["separate", "x.csv", "--colour"], "unrecognized"),
        (["separate", "x.csv", "--lags", "0"], "Lag 0"),
        (["separate", "x.csv", "--components", "4"], "rank"),
        (["separate", "x.csv", "--components", "-1"], "-1"),
        (["separate", "x.csv", "--channels", "a,z"], "no channel 'z'"),
        (["separate", "x.csv", "--highpass", "0"], "above 0"),
        (["separate", "x.csv", "--sampling-rate", "0"], "must be positive"),
        (["separate", "x.csv", "--solver", "guess"], "Unknown solver"),
        (["separate", "x.csv", "--sources", "wav", "--sampling-rate", "2.5"], "whole number"),
        (["infer", "x.csv", "--criterion", "nan"], "not a positive number"),
    ],
)
def test_bad_input_gets_one_line(run, table, snapshot, arguments, message):
    before = snapshot()
    assert message in run.fails(*arguments, "-o", "out", "--json")
    assert snapshot() == before


def test_a_run_replaces_the_last_one_and_nothing_else(run, table):
    run("infer", table, "-o", "out", "--sources", "wav")
    Path("out/notes.txt").write_text("mine")
    Path("out/source7.wav").write_text("mine")
    shutil.copytree("out", "copy", copy_function=shutil.copy)
    for folder in ("out", "copy"):
        run("separate", table, "-o", folder, "--no-report", "--sources", "none")
        assert listed(folder) == [
            "fit.npz",
            "mixing.csv",
            "notes.txt",
            "source7.wav",
            "unmixing.csv",
        ]


def test_the_demo_s_recording_can_be_run_again_in_its_folder(run):
    run("demo", "-o", "out")
    run("separate", "out/mixture.csv", "-o", "out", "--no-report", "--sources", "none")
    assert listed("out") == [
        "fit.npz", "mixing.csv", "mixture-mixing.csv", "mixture.csv", "unmixing.csv"
    ]  # fmt: skip
    run("demo", "-o", "out", "--seed", "1")


def test_a_file_that_is_not_ours_stops_the_run_before_the_fit(run, table, snapshot, monkeypatch):
    run("infer", table, "-o", "edited", "--no-report")
    run("separate", table, "-o", "used", "--no-report")
    Path("edited/weights.csv").write_text("my own changes")
    Path("mine").mkdir()
    Path("mine/sources.csv").write_text("mine")
    shutil.copy(table, "mixing.csv")
    before = snapshot()
    monkeypatch.setattr("lagsep.cli.fitting.separate", None)
    assert "weights.csv has changed" in run.fails("separate", table, "-o", "edited")
    assert "sources.csv is in the way" in run.fails("separate", table, "-o", "mine")
    assert "also an input" in run.fails("separate", "mixing.csv", "-o", ".")
    assert "also an input" in run.fails("separate", "used/sources.csv", "-o", "used")
    assert "not a folder" in run.fails("separate", table, "-o", "x.csv/out")
    assert snapshot() == before


def test_a_read_only_folder_is_refused_before_the_fit(run, table, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permissions do not bind an administrator.
    monkeypatch.setattr("lagsep.cli.fitting.separate", None)
    assert "read-only" in run.fails("separate", table, "-o", "out")
    assert "read-only" in run.fails("clean", table, "-o", "y.csv")


def raising(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize(
    ("trouble", "status", "message"),
    [
        (raising(OSError(errno.ENOSPC, "No space left")), 1, "Cannot write to out: No space left."),
        (raising(MemoryError()), 1, "Out of memory"),
        (raising(ZeroDivisionError("oops")), 70, "Unexpected ZeroDivisionError: oops"),
        (lambda *_: signal.raise_signal(signal.SIGINT), 130, "Interrupted"),
        (lambda *_: signal.raise_signal(signal.SIGTERM), 143, "Interrupted"),
    ],
)
def test_trouble_while_writing_leaves_the_last_run(
    run, table, snapshot, monkeypatch, trouble, status, message
):
    run("separate", table, "-o", "out", "--no-report")
    before, handler = snapshot(), signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(Separation, "save", trouble)
    assert message in run.fails("separate", table, "-o", "out", "--lags", "2", status=[status])
    assert snapshot() == before
    assert signal.getsignal(signal.SIGTERM) == handler


def test_a_signal_cannot_split_the_move_into_place(run, table, monkeypatch):
    move = Path.replace

    def interrupted(path, target):
        if target.parent.name == "out":
            signal.raise_signal(signal.SIGINT)
        return move(path, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    run("separate", table, "-o", "out", "--no-report")
    assert listed("out") == ["fit.npz", "mixing.csv", "sources.csv", "unmixing.csv"]


@posix
@pytest.mark.parametrize(
    ("arguments", "file"),
    [(["separate", "-o", "out"], b"out/sources.csv"), (["clean", "-o", "y.xlsx"], b"y.xlsx")],
)
def test_a_write_that_the_system_refuses(run, table, snapshot, arguments, file):
    before = snapshot()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    done = process(*arguments, table, before=limit)
    assert done.returncode == 1
    assert done.stderr.startswith(b"lagsep: error: Cannot write %s: File too large" % file)
    assert done.stderr.count(b"\n") == 1
    assert snapshot() == before


@posix
def test_a_closed_pipe(run, table):
    reader, writer = os.pipe()
    os.close(reader)
    done = process("separate", table, stdout=writer)
    os.close(writer)
    assert done.returncode == 1
    assert done.stderr == b"lagsep: error: Cannot write to standard output: Broken pipe.\n"


def test_an_ascii_console(run, save, truth):
    save("x.csv", **dict(zip(["Süd", "北", "c"], truth.data.T, strict=True)))
    done = process("separate", "x.csv", env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"S\\xfcd" in done.stdout


def test_help_imports_nothing_heavy():
    done = process("--help", before="import sys; sys.modules['numpy'] = None")
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"separate" in done.stdout
