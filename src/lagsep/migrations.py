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
        # With fewer components than the rank, this leaves out the variance that they do not hold.
        "deviations": np.linalg.norm(fields["mixing"], axis=1),
        "variogram": _modelled_variogram(fields),
    }


def _modelled_variogram(fields: dict[str, Any]) -> Any:
    """Give the channels the steps that the sources alone would, at the lags that the fit has."""
    mixing = fields["mixing"]
    variogram = np.zeros((4, len(mixing), len(mixing)))
    for index, lag in enumerate((1, 2, 4, 8)):
        if lag in fields["lags"]:
            correlations = fields["autocorrelations"][:, fields["lags"].index(lag)]
            variogram[index] = 2 * (1 - correlations) * mixing @ mixing.T
    return variogram


#: By the version that each starts from: ``migrate(kind, fields)`` returns the next one's fields.
MIGRATIONS: dict[int, Callable[[str, dict[str, Any]], dict[str, Any]]] = {1: _from_version_1}
