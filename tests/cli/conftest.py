import json

import numpy as np
import pytest

from lagsep.cli import main
from lagsep.simulate import ARMA, mixture


class Command:
    """Calls `main` in this process, and checks what every call must hold to."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments):
        status = main([str(argument) for argument in arguments])
        out, self.err = self._capsys.readouterr()
        assert status == 0, self.err
        return out

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"), parse_constant=pytest.fail)

    def fails(self, *arguments, status=(1, 2)):
        assert main([str(argument) for argument in arguments]) in status
        out, err = self._capsys.readouterr()
        assert out == ""
        assert err.startswith("lagsep: error: ")
        assert err.count("\n") == 1
        return err


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)


@pytest.fixture(scope="session")
def truth():
    mixing = [[1.0, 0.5, 0.0], [0.6, 1.0, 0.4], [0.0, 0.0, 1.0]]
    return mixture([ARMA([0.85]), ARMA([-0.6]), ARMA([0.2])], 3000, mixing, rng=0)


@pytest.fixture
def save(tmp_path):
    def save(name, **columns):
        values, header = np.column_stack(list(columns.values())), ",".join(columns)
        np.savetxt(
            tmp_path / name, values, "%.17g", ",", header=header, comments="", encoding="utf-8"
        )
        return name

    return save


@pytest.fixture
def table(save, truth):
    """The mixture at 100 Hz, as a table with a time column and the channels a, b and c."""
    return save("x.csv", time=np.arange(3000) / 100, **dict(zip("abc", truth.data.T, strict=True)))


@pytest.fixture
def snapshot(tmp_path):
    """Return everything under the test's folder, hidden files too."""
    return lambda: {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
