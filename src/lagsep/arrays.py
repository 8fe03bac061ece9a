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


def beside(values: NDArray[Any], other: Array) -> Array:
    """Put a NumPy array where another array lives."""
    if isinstance(other, np.ndarray):
        return values
    return namespace(other).asarray(np.ascontiguousarray(values), device=other.device, copy=True)
