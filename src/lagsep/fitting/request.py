"""What a user asked of a fit."""

from dataclasses import dataclass
from typing import Any

from lagsep.errors import choose
from lagsep.methods import METHODS, Method
from lagsep.solvers import Stopping
from lagsep.solvers.result import MAX_ITER, TOL
from lagsep.statistics import Lags
from lagsep.statistics.lags import is_auto


@dataclass(frozen=True, slots=True)
class Request:
    """The arguments of `separate` besides the data, checked before anything is read."""

    name: str
    method: Method
    lags: Lags
    n_components: int | str | None
    sampling_rate: float | None
    keep_glitches: bool
    device: str | None
    stopping: Stopping
    options: dict[str, Any]

    @classmethod
    def of(
        cls,
        lags: Lags = "auto",
        method: str = "auto",
        n_components: int | str | None = None,
        solver: str = "auto",
        *,
        sampling_rate: float | None = None,
        keep_glitches: bool = False,
        device: str | None = None,
        tol: float = TOL,
        max_iter: int = MAX_ITER,
        **options: Any,
    ) -> "Request":
        """Take the arguments as `separate` does."""
        if method == "auto":
            # Lags and solvers are SOBI's own settings, so whoever gives one means SOBI.
            method = "time-frequency" if is_auto(lags) and solver == "auto" else "sobi"
        chosen = choose(METHODS, method, "method")
        if solver != "auto":
            options["solver"] = solver
        return cls(
            name=method,
            method=chosen,
            lags=lags,
            n_components=n_components,
            sampling_rate=sampling_rate,
            keep_glitches=bool(keep_glitches),
            device=device,
            stopping=Stopping(tol, max_iter),
            options=chosen.complete(method, options),
        )
