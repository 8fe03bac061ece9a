"""Joint diagonalisation: one file per solver, and the tables of them."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from lagsep.arrays import Array, namespace
from lagsep.errors import LagsepError, choose, warn
from lagsep.parallel import own_threads
from lagsep.recording.sliceable import as_sliceable, real_rows
from lagsep.solvers import acdc, fast, fixed_point, jacobi
from lagsep.solvers.result import MAX_ITER, ROUGHLY, TOL, Diagonalization, Stopping

__all__ = ["ROTATION_SOLVERS", "ROUGHLY", "Diagonalization", "Stopping", "joint_diagonalize"]

#: ``solve(stack, start, stopping)``, for a symmetric stack (K, p, p) and a start (p, p) or None.
Solver: TypeAlias = Callable[[Array, Array | None, Stopping], Diagonalization]

#: Routes to the rotation that maximises the sum of the squared diagonals.
ROTATION_SOLVERS: dict[str, Solver] = {
    "auto": fast.solve,
    "jacobi": jacobi.solve,
    "fixed-point": fixed_point.solve,
}
_SOLVERS: dict[str, Solver] = {**ROTATION_SOLVERS, "acdc": acdc.solve}


def joint_diagonalize(
    matrices: Any, solver: str = "auto", *, tol: float = TOL, max_iter: int = MAX_ITER
) -> Array:
    """Find one matrix B that makes B C B' as nearly diagonal as it can for every C of a stack.

    Parameters
    ----------
    matrices : array of shape (K, p, p)
        Real matrices. Only their symmetric parts count.
    solver : {"auto", "jacobi", "fixed-point", "acdc"}
        The first three maximise the sum of the squared diagonals over orthogonal B, and "auto"
        is the fastest. "acdc" does not require B to be orthogonal, so it suits stacks that were
        not whitened.
    tol : float
        Stop when a step would move no row of B towards another by more than this.
    max_iter : int
        Stop after so many iterations, with a `LagsepWarning`.

    Returns
    -------
    array of shape (p, p)
        B, with its rows in no particular order.

    References
    ----------
    J.-F. Cardoso and A. Souloumiac (1996). Jacobi angles for simultaneous diagonalization. SIAM J.
    Matrix Analysis and Applications 17(1).

    A. Yeredor (2002). Non-orthogonal joint diagonalization in the least-squares sense with
    application in blind source separation. IEEE Trans. Signal Processing 50, 1545-1553.

    Examples
    --------
    >>> A = np.array([[1.0, 0.5], [0.2, 1.0]])
    >>> stack = np.array([A @ np.diag(powers) @ A.T for powers in ([1, 2], [3, 1], [1, -1])])
    >>> B = lagsep.joint_diagonalize(stack, "acdc")
    >>> np.allclose((B @ stack @ B.T)[:, 0, 1], 0, atol=1e-6)
    True
    """
    solve = choose(_SOLVERS, solver, "solver")
    stopping = Stopping(tol, max_iter)
    stack = real_rows(as_sliceable(matrices))
    xp = namespace(stack)
    shape = tuple(stack.shape)
    if len(shape) != 3 or shape[1] != shape[2] or 0 in shape:
        raise LagsepError(f"Expected a stack of shape (K, p, p), not {shape}.")
    stack = xp.astype(stack, xp.float64)
    largest = float(xp.max(xp.abs(stack)))
    if not np.isfinite(largest):
        raise LagsepError("The matrices hold NaN or infinite values.")
    stack = stack / (largest or 1.0)
    with own_threads():
        found = solve((stack + stack.mT) / 2, None, stopping)
    for warning in stopping.warnings(found.n_iter, found.step):
        warn(warning)
    return found.matrix
