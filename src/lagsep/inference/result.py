"""Error bars on a mixing matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtr, stdtrit

from lagsep.arrays import Floats
from lagsep.errors import LagsepError
from lagsep.inference.errors import ErrorModel
from lagsep.separation import Separation


@dataclass(frozen=True, eq=False, repr=False)
class Inference:
    """The uncertainty of a separation's mixing matrix.

    Attributes
    ----------
    separation : Separation
    kind : {"jackknife", "asymptotic"}
    errors : ErrorModel
    """

    separation: Separation
    kind: str
    errors: ErrorModel

    @cached_property
    def standard_errors(self) -> Floats:
        """The standard error of each entry of the mixing matrix, (channels, k)."""
        return self.errors.standard_errors(self.separation.mixing)

    @cached_property
    def pvalues(self) -> Floats:
        """The two-sided p-value of "this entry is zero", (channels, k)."""
        size = np.abs(self.separation.mixing) / np.maximum(self.standard_errors, 1e-300)
        return 2 * stdtr(self.errors.freedom, -size)

    def confidence_interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return the lower and upper limits for each entry of the mixing matrix.

        Parameters
        ----------
        level : float
            The coverage, between 0 and 1.

        Returns
        -------
        low, high : ndarray of shape (channels, k)
        """
        if not 0 < level < 1:
            raise LagsepError(f"The level must be between 0 and 1, such as 0.95, not {level}.")
        margin = stdtrit(self.errors.freedom, (1 + level) / 2) * self.standard_errors
        return self.separation.mixing - margin, self.separation.mixing + margin
