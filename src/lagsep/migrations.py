"""Bringing the fields of a saved result from one version of the format to the next."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np


def _from_version_1(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Add what a fit now records of its own making. Moments did not change."""
    if kind != "Separation":
        return fields
    options = dict(fields["options"])
    pattern = options.pop("pattern", None)
    # A note was the only record of a filter.
    cutoff = re.search(r"high-passed at (\S+) Hz", " ".join(fields["notes"]))
    interference = fields["diagnostics"]["interference"]
    no_misfit = {
        "by_chance": interference,
        "biases": np.zeros((len(interference),) * 2),
        "cause": None,
    }
    return fields | {
        "diagnostics": fields["diagnostics"] | no_misfit,
        "options": options,
        "pattern": pattern,
        "highpass": float(cutoff[1]) if cutoff else None,
        "keep_glitches": False,
        "dying": [],
        "noise": np.zeros(len(fields["mean"])),
        "deviations": _deviations(fields),
        "variogram": _modelled_variogram(fields),
    }


def _from_version_2(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Add that a channel was dead only where it held a value, and that no row was kept."""
    if kind != "Separation":
        return fields
    return fields | {"dead_stretches": [], "first_row": np.full(len(fields["mean"]), np.nan)}


def _deviations(fields: dict[str, Any]) -> Any:
    """Recover the channels' sizes. With fewer components than the rank, only their ratios show."""
    explained = np.linalg.norm(fields["mixing"], axis=1)
    if len(fields["unmixing"]) == fields["rank"]:
        return explained
    # The components span principal axes of the standardised channels. So the weights, each times
    # its channel's variance, lie in the span of the maps. Least squares finds those variances.
    used = explained > 0
    maps = fields["mixing"][used] / explained[used, None]
    weights = fields["unmixing"][:, used] * explained[used]
    outside = np.eye(len(maps)) - maps @ np.linalg.pinv(maps)
    factors = np.abs(np.linalg.eigh(outside * (weights.T @ weights))[1][:, 0])
    # Channels in groups that share no source leave some of them open.
    if factors.min() > 1e-6:
        explained[used] *= np.sqrt(factors / factors.min())
    return explained


def _modelled_variogram(fields: dict[str, Any]) -> Any:
    """Give the channels their sources' steps at the lags that the fit has, if they span all."""
    mixing = fields["mixing"]
    variogram = np.zeros((4, len(mixing), len(mixing)))
    for index, lag in enumerate((1, 2, 4, 8)):
        if lag in fields["lags"] and mixing.shape[1] == fields["rank"]:
            correlations = fields["autocorrelations"][:, fields["lags"].index(lag)]
            variogram[index] = 2 * (1 - correlations) * mixing @ mixing.T
    return variogram


#: By the version that each starts from: ``migrate(kind, fields)`` returns the next one's fields.
MIGRATIONS: dict[int, Callable[[str, dict[str, Any]], dict[str, Any]]] = {
    1: _from_version_1,
    2: _from_version_2,
}
