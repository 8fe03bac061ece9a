"""The commands and settings that a report shows."""

import re
import shlex
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lagsep.plot.weighting import Weights
from lagsep.separation import Separation
from lagsep.statistics import describe_lags


class Removal(NamedTuple):
    """The text before, between and after the numbers of the components to remove."""

    before: str
    between: str
    after: str


def typed(command: Sequence[str], platform: str = sys.platform) -> str:
    """Quote a command for a POSIX shell or, on Windows, for PowerShell."""
    if platform != "win32":
        return shlex.join(map(str, command))

    def quoted(word: str) -> str:
        if re.fullmatch(r"--?[a-z-]+|\w[\w.:/\\-]*", word):
            return word
        # PowerShell takes curly single quotes for straight ones.
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"

    return " ".join(quoted(str(word)) for word in command)


def removal(clean_command: Sequence[str] | None) -> Removal:
    """Return the shell command, or else the Python call."""
    if clean_command is None:
        return Removal("cleaned = fit.remove(data, [", ", ", "])")
    return Removal(f"{typed(clean_command)} --remove ", ",", "")


def reproduction(command: Sequence[str] | None, weights: Weights) -> str:
    """Return the shell command, or else the Python calls."""
    if command is not None:
        return typed(command)
    fit = weights.fit
    lines = []
    data = "data"
    if fit.highpass:
        data = "filtered"
        rate = fit.sampling_rate
        lines.append(f"filtered = lagsep.highpass(data, {fit.highpass}, sampling_rate={rate})")
    lines.append(f"fit = lagsep.separate({data}, {_keywords(_arguments(fit))})")
    if fit.pattern:
        lines.append(f"# Then Pattern.separation() imposed the zeros that {fit.pattern} chose.")
    if weights.inference:
        lines.append(
            f"inference = lagsep.infer(fit, {data}, covariance={weights.inference.kind!r})"
        )
    if weights.pattern:
        lines.append(f"pattern = inference.select_pattern({_keywords(weights.pattern.arguments)})")
    return "\n".join(lines)


def settings(weights: Weights) -> list[str]:
    """Say in a line each how the fit, its error bars and its zeros were found."""
    fit = weights.fit
    options = ", ".join(f"{name} {value}" for name, value in fit.options.items())
    lines = [f"{fit.headline().splitlines()[1]} ({options})"]
    if weights.inference:
        lines.append(weights.inference.headline())
    if weights.pattern and weights.pattern.criterion != "verdicts":
        lines.append(weights.pattern.headline().splitlines()[1])
    return lines


def _arguments(fit: Separation) -> dict[str, Any]:
    arguments = {"lags": describe_lags(fit.lags), "method": fit.method, **fit.options}
    if fit.is_tall:
        arguments["n_components"] = fit.n_components
    if fit.sampling_rate:
        arguments["sampling_rate"] = fit.sampling_rate
    if fit.keep_glitches:
        arguments["keep_glitches"] = True
    return arguments


def _keywords(arguments: dict[str, Any]) -> str:
    # NumPy's numbers and arrays are written as Python's.
    return ", ".join(f"{name}={np.asarray(value).tolist()!r}" for name, value in arguments.items())
