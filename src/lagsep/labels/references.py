"""The channels that record the eyes and the heart."""

import re
from dataclasses import replace
from typing import Any

from lagsep.recording import Recording

#: Sleep laboratories call the electrodes at the outer corners of the eyes LOC and ROC.
_NAMES = {
    "eog": re.compile(r"eog|^[vh]eo|\b[lr]oc\b", re.IGNORECASE),
    "ecg": re.compile(r"e[ck]g", re.IGNORECASE),
}


def reference_kind(name: str) -> str | None:
    """Return "eog" or "ecg" if a channel's name says so."""
    return next((kind for kind, pattern in _NAMES.items() if pattern.search(name)), None)


def references_of(data: Any) -> Recording | None:
    """Wrap the good channels that MNE knows as EOG or ECG, which a fit leaves out."""
    if not hasattr(data, "get_channel_types"):
        return None
    from lagsep.recording.mne import wrap

    types = dict(zip(data.ch_names, data.get_channel_types(), strict=True))
    names = [name for name in types if types[name] in _NAMES and name not in data.info["bads"]]
    if not names:
        return None
    return replace(wrap(data, names, []), channel_names=[types[name] for name in names])
