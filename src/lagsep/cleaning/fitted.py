"""What cleaning needs to know of a fit."""

from collections.abc import Callable
from dataclasses import dataclass

from lagsep.arrays import Floats
from lagsep.cleaning.fingerprint import Fingerprint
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
    dead_stretches : list of [channel, start, stop]
        Empty for the items of a list, whose rows are not numbered as the fit's.
    is_own : callable
        Says whether the data that are being cleaned, all items of a list together, are those that
        were fitted. That takes a pass, so it is asked only where the answer would change something.
    """

    names: list[str]
    mixing: Floats
    unmixing: Floats
    noise: Floats
    deviations: Floats
    variogram: Callable[[], Floats]
    is_tall: bool
    fingerprint: Fingerprint
    glitches: list[int]
    dying: list[int]
    dead_stretches: list[list[int]]
    keep_glitches: bool
    highpass: float | None
    layout: Layout
    columns_in: Callable[[Recording], list[int]]
    is_own: Callable[[], bool]
