"""The channels that record the eyes and the heart."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.recording import Recording, as_recording

#: Sleep laboratories call the electrodes at the outer corners of the eyes LOC and ROC.
_NAMES = {
    "eog": re.compile(r"eog|^[vh]eo|\b[lr]oc\b", re.IGNORECASE),
    "ecg": re.compile(r"e[ck]g", re.IGNORECASE),
}


def reference_kind(name: str) -> str | None:
    """Return "eog" or "ecg" if a channel's name says so."""
    return next((kind for kind, pattern in _NAMES.items() if pattern.search(name)), None)


def references_among(whole: Recording, info: Any = None) -> Recording | None:
    """Pick the EOG and ECG channels by name or by type in MNE's `Info`, and call them so."""
    kinds = {name: reference_kind(name) for name in whole.channel_names}
    if info is not None:
        types = zip(info.ch_names, info.get_channel_types(), strict=True)
        kinds |= {name: kind for name, kind in types if kind in _NAMES and name in kinds}
        kinds |= dict.fromkeys(info["bads"])
    chosen = {name: kind for name, kind in kinds.items() if kind}
    if not chosen:
        return None
    columns = [column for column, name in enumerate(whole.channel_names) if name in chosen]
    names = [chosen[whole.channel_names[column]] for column in columns]
    return replace(whole.take(columns), channel_names=names)


def references_of(data: Any) -> Recording | None:
    """Wrap the EOG and ECG channels of MNE's `Raw` or `Epochs`, which a fit leaves out."""
    if not hasattr(data, "get_channel_types"):
        return None
    return references_among(as_recording(data, wanted=data.ch_names), data.info)


def shares_with(signals: Floats, references: list[int]) -> Floats:
    """Return each signal's largest squared correlation with any of the references among them."""
    rows = signals.reshape(len(signals), -1)
    energies = np.vecdot(rows, rows)
    products = rows @ rows[references].T
    shares = products**2 / np.maximum(np.outer(energies, energies[references]), TINY)
    return shares.max(axis=1, initial=0.0)
