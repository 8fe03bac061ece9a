"""What cleaning needs to know of a fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lagsep.arrays import Floats, to_numpy
from lagsep.recording import Layout, Recording

#: A value agrees with itself to this share of its size, even as float32.
_SAME_VALUE = 1e-6


@dataclass(frozen=True)
class Fitted:
    """A `Separation` at the channels that it used, with its attributes of the same names.

    Attributes
    ----------
    names : list of str
        Of those channels. `layout` has all of them.
    variogram : callable
        Returns it, since most cleaning has no need to compute it.
    is_tall : bool
        Whether there are fewer components than the rank.
    was_made_on : callable
        Says whether a recording is the one that was fitted. That takes a pass, so it is asked only
        where the answer would change something.
    is_own : callable
        Says the same of all the data that are being cleaned, of which a recording may be one item.
    """

    names: list[str]
    mixing: Floats
    unmixing: Floats
    noise: Floats
    mean: Floats
    deviations: Floats
    variogram: Callable[[], Floats]
    is_tall: bool
    n_samples: int
    first_row: Floats
    glitches: list[int]
    dying: list[int]
    dead_stretches: list[list[int]]
    keep_glitches: bool
    highpass: float | None
    layout: Layout
    columns_in: Callable[[Recording], list[int]]
    was_made_on: Callable[[Recording], bool]
    is_own: Callable[[], bool]

    def starts_like(self, channels: Recording) -> bool:
        """Say whether the fit's channels in a recording start with its `first_row`."""
        row = to_numpy(channels.unfiltered().read(0, 1))[0]
        return bool(
            np.all(np.abs(row - self.first_row) <= _SAME_VALUE * (np.abs(row) + self.deviations))
        )
