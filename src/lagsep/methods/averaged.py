"""The estimators that need one eigendecomposition: AMUSE and the averaged TDSEP."""

import numpy as np

from lagsep.asymptotics import averaged_errors
from lagsep.methods.base import LagRule, Method
from lagsep.methods.lag_choice import AnySet
from lagsep.methods.whitening import AfterWhitening, Whitened
from lagsep.solvers import Diagonalization, Stopping


def solve(whitened: Whitened, stopping: Stopping) -> Diagonalization:
    """Diagonalise the mean of the lagged covariances (Ziehe and Müller, "Averaging")."""
    return Diagonalization(np.linalg.eigh(whitened.stack.sum(axis=0)).eigenvectors.T)


class OneLag(LagRule):
    """The rule of a method that uses a single lag."""

    candidates = (1,)

    def accept(self, name: str, lags: tuple[int, ...]) -> tuple[tuple[int, ...], list[str]]:
        """Take the first lag, and say so if there were more."""
        if len(lags) == 1:
            return lags, []
        return lags[:1], [
            f"Method {name!r} uses one lag, so it took the first, {lags[0]}. "
            f"To use another, give it alone in a list: lags=[{lags[-1]}]."
        ]


METHOD = Method(AfterWhitening(solve), AnySet(), formula=averaged_errors)
#: With one lag this is AMUSE, and the method of Molgedey and Schuster.
AMUSE = Method(AfterWhitening(solve), OneLag(), formula=averaged_errors)
