"""The few values by which a fit knows its own data again."""

from dataclasses import dataclass

import numpy as np

from lagsep.arrays import Floats, to_numpy
from lagsep.recording import Recording

#: A value agrees with itself to this share of its size, even as float32.
_SAME_VALUE = 1e-6
#: The means of the same values agree to this share of their s.d., even as float32, and to this
#: share of their size. Those of another stretch differ by the s.d. over the root of its length.
_SAME_MEAN = 1e-7
_SUM_ERROR = 1e-13


@dataclass(frozen=True)
class Fingerprint:
    """A `Separation`'s attributes of these names, at the channels that it used.

    Imposing zeros, or measuring blinks again, changes its components but not these.
    """

    n_samples: int
    first_row: Floats
    mean: Floats
    deviations: Floats

    def starts(self, channels: Recording) -> bool:
        """Say whether the fit's channels in a recording begin with its first row."""
        return channels.n_samples > 0 and self.has_row(
            to_numpy(channels.unfiltered().read(0, 1))[0]
        )

    def has_row(self, row: Floats) -> bool:
        """Say whether a row is the fit's first."""
        return bool(np.all(np.abs(row - self.first_row) <= self._row_tolerances))

    def has_means(self, means: Floats) -> bool:
        """Say whether the channels' means are the fit's."""
        return bool(np.all(np.abs(means - self.mean) <= self._mean_tolerances))

    @property
    def row_is_telling(self) -> bool:
        """Whether other data, or another order of the channels, would have another first row."""
        return _are_telling(self.first_row, self._row_tolerances)

    @property
    def means_are_telling(self) -> bool:
        """Whether they would have other means."""
        return _are_telling(self.mean, self._mean_tolerances)

    @property
    def _row_tolerances(self) -> Floats:
        return _SAME_VALUE * (np.abs(self.first_row) + self.deviations)

    @property
    def _mean_tolerances(self) -> Floats:
        return _SAME_MEAN * self.deviations + _SUM_ERROR * np.abs(self.mean)


def _are_telling(values: Floats, tolerances: Floats) -> bool:
    """Values of zero, as after centring, say nothing, and equal ones nothing of the order."""
    return bool(np.diff(np.sort(np.append(values, 0.0))).min() > tolerances.min())
