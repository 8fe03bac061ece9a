"""Moving a recording's rows to a GPU as they are read."""

import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from lagsep.arrays import Array
from lagsep.errors import LagsepError
from lagsep.recording.base import Recording


def on_device(recording: Recording, device: str | None) -> Recording:
    """Return a recording whose blocks are read onto a device such as "cuda" or "cuda:1"."""
    if device is None or device == "cpu":
        return recording
    move = _mover(str(device))
    return recording.edited(lambda rows, _: move(rows))


def _mover(device: str) -> Callable[[Array], Array]:
    if not (library := next(filter(find_spec, ["torch", "cupy"]), None)):
        raise LagsepError(f"Device {device!r} needs PyTorch or CuPy: pip install torch")
    move = _torch_mover(device) if library == "torch" else _cupy_mover(device)
    try:
        move(np.zeros((1, 1)))
    except Exception as error:  # Each library and driver has its own classes.
        cause = str(error).strip().partition("\n")[0]
        raise LagsepError(f"Device {device!r} cannot be used with {library}: {cause}") from error
    return move


def _torch_mover(device: str) -> Callable[[Array], Array]:
    import torch

    def move(rows: Any) -> Array:
        if isinstance(rows, np.ndarray):
            if not rows.dtype.isnative or min(rows.strides) < 0:
                rows = rows.astype(rows.dtype.newbyteorder("="))
            with warnings.catch_warnings(action="ignore"):  # Of read-only rows, which we only read.
                rows = torch.from_numpy(rows)
        if rows.device.type == "cpu" and device.startswith("cuda"):
            rows = rows.pin_memory()
        return rows.to(device, non_blocking=True)

    return move


def _cupy_mover(device: str) -> Callable[[Array], Array]:
    import cupy

    def move(rows: Any) -> Array:
        if device != "cuda":
            raise ValueError("use 'cuda', and choose the GPU with CUDA_VISIBLE_DEVICES.")
        return cupy.asarray(rows)

    return move
