"""The one result type and the one convergence rule of all solvers."""

from dataclasses import dataclass
from numbers import Real

from lagsep.arrays import Array
from lagsep.errors import LagsepError, is_whole

#: The defaults of `Stopping`, wherever a user may set it.
TOL = 1e-7
MAX_ITER = 2000


@dataclass(frozen=True, slots=True)
class Stopping:
    """When to stop iterating.

    Attributes
    ----------
    tol : float
        A solver has converged when its next step would move no row of the solution towards
        another by more than this. For a rotation that is an angle in radians.
    max_iter : int
        The most iterations to make.
    """

    tol: float = TOL
    max_iter: int = MAX_ITER

    def __post_init__(self) -> None:
        if not (isinstance(self.tol, float | Real) and self.tol > 0):
            raise LagsepError(f"tol must be a positive number, not {self.tol!r}.")
        if not is_whole(self.max_iter, 1):
            raise LagsepError(f"max_iter must be a positive whole number, not {self.max_iter!r}.")

    def result(self, matrix: Array, n_iter: int, step: float) -> "Diagonalization":
        """Report a solution whose last step had the given size."""
        return Diagonalization(matrix, bool(step <= self.tol), n_iter, float(step))

    def warnings(self, n_iter: int, step: float) -> list[str]:
        """Say how far from convergence a solver stopped, if it did not converge."""
        if step <= self.tol:
            return []
        return [
            f"The solver did not converge: after {n_iter:,} iterations it reached a tolerance "
            f"of {step:.2g}, not {self.tol:.2g}. Raise max_iter."
        ]


#: Enough for a fit that only starts another or guides a choice.
ROUGHLY = Stopping(tol=0.02, max_iter=20)


@dataclass(frozen=True, slots=True)
class Diagonalization:
    """What a solver found.

    Attributes
    ----------
    matrix : array of shape (p, p)
        B, such that B C B' is near diagonal for each C in the stack.
    converged : bool
        Whether `step` met the tolerance.
    n_iter : int
        Iterations made.
    step : float
        The size of the last step: the tolerance reached.
    """

    matrix: Array
    converged: bool = True
    n_iter: int = 1
    step: float = 0.0
