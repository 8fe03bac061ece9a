"""Second-order blind source separation, with error bars on which source reaches which channel.

Names load on first use, so that importing lagsep costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lagsep.version import __version__ as __version__

if TYPE_CHECKING:
    from lagsep.convolutive.pipeline import separate_convolutive as separate_convolutive
    from lagsep.convolutive.result import ConvolutiveSeparation as ConvolutiveSeparation
    from lagsep.errors import LagsepError as LagsepError
    from lagsep.errors import LagsepWarning as LagsepWarning
    from lagsep.estimators import ACDC as ACDC
    from lagsep.estimators import AMUSE as AMUSE
    from lagsep.estimators import SOBI as SOBI
    from lagsep.estimators import TDSEP as TDSEP
    from lagsep.estimators import TimeFrequency as TimeFrequency
    from lagsep.fitting import separate as separate
    from lagsep.inference import Comparison as Comparison
    from lagsep.inference import Inference as Inference
    from lagsep.inference import Pattern as Pattern
    from lagsep.inference import compare as compare
    from lagsep.inference import cramer_rao_bound as cramer_rao_bound
    from lagsep.inference import infer as infer
    from lagsep.inference import limiting_covariance as limiting_covariance
    from lagsep.io import read as read
    from lagsep.io import write as write
    from lagsep.labels import clean as clean
    from lagsep.labels import label as label
    from lagsep.recording import Recording as Recording
    from lagsep.recording.highpass import highpass as highpass
    from lagsep.separation import Separation as Separation
    from lagsep.separation import load as load
    from lagsep.solvers import joint_diagonalize as joint_diagonalize
    from lagsep.statistics import Moments as Moments
    from lagsep.statistics import lagged_moments as lagged_moments

_NAMES = {
    "solvers": ["joint_diagonalize"],
    "convolutive.pipeline": ["separate_convolutive"],
    "convolutive.result": ["ConvolutiveSeparation"],
    "errors": ["LagsepError", "LagsepWarning"],
    "estimators": ["ACDC", "AMUSE", "SOBI", "TDSEP", "TimeFrequency"],
    "fitting": ["separate"],
    "inference": [
        "Comparison",
        "compare",
        "Inference",
        "Pattern",
        "cramer_rao_bound",
        "infer",
        "limiting_covariance",
    ],
    "io": ["read", "write"],
    "labels": ["clean", "label"],
    "statistics": ["Moments", "lagged_moments"],
    "separation": ["Separation", "load"],
    "recording": ["Recording"],
    "recording.highpass": ["highpass"],
}
_SUBMODULES = ["metrics", "mne", "plot", "report", "simulate"]
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_SUBMODULES, "__version__"])
