"""Error bars, tests and zero patterns for a mixing matrix."""

from typing import Any

from lagsep.inference.jackknife import jackknife
from lagsep.inference.refit_data import fitted_recording
from lagsep.inference.result import Inference
from lagsep.separation import Separation

__all__ = ["Inference", "infer"]


def infer(
    separation: Separation, data: Any, covariance: str = "jackknife", *, blocks: int | None = None
) -> Inference:
    """Put error bars on a separation's mixing matrix."""
    recording = fitted_recording(separation, data)
    return Inference(separation, covariance, jackknife(separation, recording, blocks))
