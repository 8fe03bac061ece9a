"""Array types, and the few calls that let one implementation run on NumPy and on a GPU."""

from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Complexes: TypeAlias = NDArray[np.complex128]
Integers: TypeAlias = NDArray[np.intp]
Booleans: TypeAlias = NDArray[np.bool_]

#: An array of any library that follows the array API standard.
Array: TypeAlias = Any

EPSILON = float(np.finfo(np.float64).eps)
#: Added to a divisor that may be zero. It is far below any real value, and its inverse is finite.
TINY = 1e-300

# NumPy's array methods skip the dispatch of its functions, which is a tenth of a small fit.
_METHODS = ["all", "any", "astype", "max", "min", "reshape", "sum", "take"]
_NUMPY = SimpleNamespace(
    **vars(np)
    | {name: getattr(np.ndarray, name) for name in _METHODS}
    | {"permute_dims": np.ndarray.transpose, "fft": np.fft}
)


def namespace(array: Array) -> Any:
    """Return the array API functions that go with an array."""
    if isinstance(array, np.ndarray):
        return _NUMPY
    from array_api_compat import array_namespace

    return array_namespace(array)


def to_numpy(array: Array) -> NDArray[Any]:
    """Bring an array from wherever it lives to NumPy."""
    if isinstance(array, np.ndarray):
        return array
    return np.from_dlpack(array, device="cpu")


def on_device_of(values: NDArray[Any], other: Array) -> Array:
    """Put a NumPy array where another array lives."""
    if isinstance(other, np.ndarray):
        return values
    return namespace(other).asarray(np.ascontiguousarray(values), device=other.device, copy=True)


def fast_length(least: int) -> int:
    """Round up to an even length at which an FFT is fast: a power of two times 1, 3 or 5.

    SciPy has `next_fast_len`, but importing it would take longer than most fits.
    """
    return min(odd << max(1, (-(-least // odd) - 1).bit_length()) for odd in (1, 3, 5))
