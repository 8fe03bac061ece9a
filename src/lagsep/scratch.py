"""Working arrays whose memory is used again.

The system hands out fresh memory a page at a time, which would take half the time of a small fit.
"""

import math
import weakref
from collections import deque
from typing import Any

import numpy as np

from lagsep.arrays import Array, namespace

#: Buffers of 2^n bytes are kept for these n. Smaller arrays never go back to the system, and the
#: work on larger ones outweighs their pages.
_POWERS = range(17, 25)
#: How many buffers of each size are kept: two arrays for each of two threads.
_KEPT = 4

_spare: dict[int, deque[Array]] = {power: deque(maxlen=_KEPT) for power in _POWERS}


def scratch(shape: tuple[int, ...], like: Array, dtype: Any = None) -> Array:
    """Return an empty array where `like` lives, by default of float64.

    Its memory is offered again only when the array and all its views are gone.
    """
    if not isinstance(like, np.ndarray):
        xp = namespace(like)
        return xp.empty(shape, dtype=xp.float64 if dtype is None else dtype, device=like.device)
    count = math.prod(shape)
    power = (count * np.dtype(dtype).itemsize - 1).bit_length()
    if power not in _spare:
        return np.empty(shape, dtype)
    try:
        buffer = _spare[power].pop()
    except IndexError:
        buffer = np.empty(1 << power, np.uint8)
    # Behind a memoryview this array is the base of all its views, so it outlives them.
    array = np.frombuffer(buffer.data, dtype, count)
    weakref.finalize(array, _spare[power].append, buffer).atexit = False
    return array.reshape(shape)
