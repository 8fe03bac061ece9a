"""How far a separation can be trusted."""

from dataclasses import dataclass

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.errors import listing

#: Below this interference a component is clear, and up to the second it is fair: -15 and -6 dB.
CLEAR = 0.03
FAIR = 0.25


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Checks that every fit makes of itself. They assume independent, stationary sources.

    Attributes
    ----------
    interference : ndarray of shape (k,)
        The expected power that leaks into each component from the others, relative to its own.
    groups : list of list of int
        Components that cannot be told apart. Any mixture of a group's members fits as well.
    whiteness : ndarray of shape (2, k)
        For each j, the chi-squared statistic of "components j and later are white noise", and
        its degrees of freedom.
    misfit : float or None
        The largest asymmetry, (S - S') / 2, of the sources' covariances at lags 1 and 2. It is
        near 0 if mixing is instantaneous. None for a fit from moments alone.
    drifting : list of int
        Components that wander so slowly that the recording is too short for error bars.
    unsteady : list of int
        Components whose power changes over the recording.
    """

    interference: Floats
    groups: list[list[int]]
    whiteness: Floats
    misfit: float | None
    drifting: list[int]
    unsteady: list[int]

    @property
    def interference_db(self) -> Floats:
        """`interference` in decibels: -20 means that 1% of a component's power is not its own."""
        return 10 * np.log10(np.maximum(self.interference, 1e-30))

    @property
    def confused(self) -> Booleans:
        """Whether each component is in one of the `groups`."""
        members = [component for group in self.groups for component in group]
        return np.isin(np.arange(len(self.interference)), members)

    @property
    def white_noise_pvalues(self) -> Floats:
        """For each j, the p-value of "components j and later are white noise"."""
        from scipy.special import chdtrc

        statistics, freedom = self.whiteness
        return chdtrc(freedom, statistics)

    @property
    def n_signals(self) -> int:
        """How many components are more than white noise, testing in turn at the 5% level."""
        statistics, freedom = self.whiteness
        # Chebyshev's inequality settles the usual case without the cost of importing SciPy.
        if np.all(statistics > freedom + np.sqrt(40 * freedom)):
            return len(statistics)
        return int(np.argmax(np.append(self.white_noise_pvalues, 1.0) > 0.05))

    def remarks(self, component: int) -> list[str]:
        """Say in a few words each what is doubtful about one component."""
        remarks = [
            f"mixed with {listing(other for other in group if other != component)}"
            if len(group) <= 4
            else f"mixed in a group of {len(group)}"
            for group in self.groups
            if component in group
        ]
        flags = {"drifts": self.drifting, "power varies": self.unsteady}
        return remarks + [word for word, members in flags.items() if component in members]
