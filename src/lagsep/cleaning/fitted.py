"""What cleaning needs to know of a fit."""

from collections.abc import Callable
from dataclasses import dataclass

from lagsep.arrays import Floats
from lagsep.recording import Layout, Recording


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
    glitches: list[int]
    keep_glitches: bool
    highpass: float | None
    layout: Layout
    columns_in: Callable[[Recording], list[int]]
