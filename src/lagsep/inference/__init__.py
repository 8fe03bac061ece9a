"""Error bars, tests and zero patterns for a mixing matrix."""

from typing import Any

from lagsep.inference.jackknife import jackknife
from lagsep.inference.pattern import Pattern
from lagsep.inference.refit_data import fitted_recording
from lagsep.inference.result import Inference
from lagsep.inference.selection import CRITERIA
from lagsep.separation import Separation

__all__ = ["CRITERIA", "Inference", "Pattern", "infer"]


def infer(
    separation: Separation, data: Any, covariance: str = "jackknife", *, blocks: int | None = None
) -> Inference:
    """Put error bars on a separation's mixing matrix."""
    recording = fitted_recording(separation, data)
    return Inference(separation, covariance, jackknife(separation, recording, blocks).steadied())
