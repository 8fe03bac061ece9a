"""How far a separation can be trusted."""

from dataclasses import dataclass

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.errors import listing

#: Below this interference a component is clear, and up to the second it is fair: -15 and -6 dB.
CLEAR = 0.03
FAIR = 0.25
GRADES = ("clear", "fair", "doubtful")
#: Stands for no interference at all, so that it has a logarithm.
_LEAST = 1e-30
#: The level of the tests for white noise.
_LEVEL = 0.05
#: The members of a group are named if it has no more than so many.
_NAMED = 4


def in_decibels(interference: Floats) -> Floats:
    """Convert ratios of power."""
    return 10 * np.log10(np.maximum(interference, _LEAST))


def grades_of(interference: Floats, doubtful: Booleans) -> list[str]:
    """Put each component's figure of trust in one word."""
    return np.select([doubtful, interference > CLEAR], ["doubtful", "fair"], "clear").tolist()


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Checks that every fit makes of itself.

    Attributes
    ----------
    interference : ndarray of shape (k,)
        The figure of trust: the power in each component that is expected not to be its source's,
        relative to its own. It counts sampling error, sensor noise and the misfit of the model.
    by_chance : ndarray of shape (k,)
        The part of that which is sampling error, and would go with a longer recording.
    biases : ndarray of shape (k, k)
        The squared leak into each component (row) from each other (column) that the misfit may
        cause. Error bars include it. All zeros if the model holds.
    cause : str or None
        If the model does not hold, the likely cause and the remedy.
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

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> lagsep.separate(data).diagnostics.grades
    ['clear', 'clear', 'clear']
    """

    interference: Floats
    by_chance: Floats
    biases: Floats
    cause: str | None
    groups: list[list[int]]
    whiteness: Floats
    misfit: float | None
    drifting: list[int]
    unsteady: list[int]

    @property
    def interference_db(self) -> Floats:
        """`interference` in decibels: -20 means that 1% of a component's power is not its own."""
        return in_decibels(self.interference)

    @property
    def grades(self) -> list[str]:
        """For each component, "clear" up to -15 dB, "fair" up to -6 dB, or else "doubtful"."""
        return grades_of(self.interference, self.doubtful)

    @property
    def doubtful(self) -> Booleans:
        """Whether each component is worse than -6 dB, `confused` with another, or `drifting`."""
        drifts = np.isin(np.arange(len(self.interference)), self.drifting)
        return (self.interference > FAIR) | self.confused | drifts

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
        if np.all(statistics > freedom + np.sqrt(2 * freedom / _LEVEL)):
            return len(statistics)
        return int(np.argmax(np.append(self.white_noise_pvalues, 1.0) > _LEVEL))

    def remarks(self, component: int) -> list[str]:
        """Say in a few words each what is doubtful about one component."""
        remarks = [
            f"mixed with {listing(other for other in group if other != component)}"
            if len(group) <= _NAMED
            else f"mixed in a group of {len(group)}"
            for group in self.groups
            if component in group
        ]
        flags = {"drifts": self.drifting, "power varies": self.unsteady}
        return remarks + [word for word, members in flags.items() if component in members]
