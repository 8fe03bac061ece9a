"""The symmetric estimator: SOBI, SOBIsym and TDSEP are three names for it."""

from lagsep.arrays import on_device_of
from lagsep.asymptotics import symmetric_errors
from lagsep.errors import choose
from lagsep.methods.base import Method
from lagsep.methods.lag_choice import AnySet
from lagsep.methods.whitening import AfterWhitening, Whitened
from lagsep.solvers import ROTATION_SOLVERS, Diagonalization, Stopping


def solve(whitened: Whitened, stopping: Stopping, solver: str) -> Diagonalization:
    """Maximise the sum of the squared diagonals over rotations (Illner et al., eq. 2)."""
    start = None if whitened.start is None else on_device_of(whitened.start, whitened.stack)
    return choose(ROTATION_SOLVERS, solver, "solver")(whitened.stack, start, stopping)


METHOD = Method(
    AfterWhitening(solve, on_device=True),
    AnySet(),
    options={"solver": "auto"},
    formula=symmetric_errors,
)
