"""What a method is given, what it returns, and what it says of itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

from lagsep.arrays import Floats, Integers
from lagsep.asymptotics import PairErrors, Sources
from lagsep.errors import LagsepError, listing
from lagsep.recording import Recording
from lagsep.solvers import Stopping
from lagsep.statistics import Statistics
from lagsep.statistics.sums import Samples

#: The limiting covariance of a method's estimate, from the sources' spectra.
Formula: TypeAlias = Callable[[Sources], PairErrors]


@dataclass(frozen=True, slots=True)
class Settings:
    """What a fit and its refits share.

    Attributes
    ----------
    n_components : int
    rank : int
        The number of independent directions in the data.
    stopping : Stopping
    options : mapping
        The method's own.
    """

    n_components: int
    rank: int
    stopping: Stopping
    options: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Model:
    """``x - mean = mixing @ z + noise``, with sources z of unit variance.

    Attributes
    ----------
    mixing : ndarray of shape (channels, k)
    unmixing : ndarray of shape (k, channels)
    noise : ndarray of shape (channels,)
        Each sensor's own, as a standard deviation. Zeros if the method fits none.
    options : mapping
        The method's own, with those that depend on the data settled, so that refits share them.
    n_iter : int
    step : float
        The size of the solver's last step: the tolerance reached.
    work : object or None
        Whatever the method keeps to spare its `refits` the same work.
    ignored_noise : ndarray of shape (channels,), or 0
        Sensor noise that was found, or is suspected, and that the separation took for signal.
    noise_is_filtered : bool
        Whether `noise` has been through a filter, and so is far from white.
    """

    mixing: Floats
    unmixing: Floats
    noise: Floats
    options: Mapping[str, Any]
    n_iter: int = 1
    step: float = 0.0
    work: Any = None
    ignored_noise: Floats | float = 0.0
    noise_is_filtered: bool = False

    def reordered(self, order: Integers) -> "Model":
        """Return the model with its components in another order."""
        return replace(self, mixing=self.mixing[:, order], unmixing=self.unmixing[order])

    def scaled(self, factors: Floats) -> "Model":
        """Return the model with each column of the mixing matrix multiplied by a factor."""
        return replace(
            self, mixing=self.mixing * factors, unmixing=self.unmixing / factors[:, None]
        )


class Refits(NamedTuple):
    """The mixing matrices of refits, for sources of unit variance in the whole recording.

    Attributes
    ----------
    by_time : ndarray of shape (blocks, channels, k)
        Each leaves out one block of time. Blocks that are all gaps have none.
    shares : ndarray of shape (blocks,)
        How much of the data each of those left out.
    """

    by_time: Floats
    shares: Floats


class LagRule:
    """What a method makes of lags. By default they serve only to sort its components.

    Attributes
    ----------
    candidates : tuple of int
        The lags that "auto" computes.
    autoregressive : bool
        Whether the lags are 1 to the order of an autoregression, whose spectrum is inverted.
    """

    candidates: tuple[int, ...] = tuple(range(1, 13))
    autoregressive = False

    def accept(self, name: str, lags: tuple[int, ...]) -> tuple[tuple[int, ...], list[str]]:
        """Return those of a user's lags that the method uses, and a note if that is not all."""
        return lags, []

    def choose(
        self, statistics: Statistics, settings: Settings, formula: Formula | None
    ) -> tuple[tuple[int, ...], list[str]]:
        """Choose among the lags of the statistics, and say in a note what was chosen."""
        return statistics.sums.lags[: len(LagRule.candidates)], []


@dataclass(frozen=True, slots=True)
class Method:
    """One estimator. It needs only `estimate`: refits give it error bars and diagnostics.

    Attributes
    ----------
    estimate : callable
        ``estimate(statistics, settings, start)`` returns a `Model`, with its components in any
        order. Given a model to start from, it goes to the optimum nearest to that.
    lags : LagRule
    gather : callable or None
        ``gather(recording, lags)`` reads `Statistics.samples`, if lagged products are not enough.
    streams : bool
        Whether those are `Stretches`, which are read again at each use and not held.
    options : mapping
        The method's own keyword arguments and their defaults. Values must be plain JSON.
    formula : callable or None
        The limiting covariance, where one is known. It spares the diagnostics their refits.
    rough_errors : callable or None
        ``rough_errors(statistics, model, sources)`` does that in its place, where refits are dear.
    refits : callable or None
        ``refits(statistics, settings, model, edges, exact)`` gives linearised `Refits` for the
        blocks of time between edges, in place of `estimate`. Unless `exact`, it may cut corners.
    remedy : str
        What to tell a user whose components this method cannot tell apart.
    """

    estimate: Callable[[Statistics, Settings, Model | None], Model]
    lags: LagRule = field(default_factory=LagRule)
    gather: Callable[[Recording, tuple[int, ...]], Samples] | None = None
    streams: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    formula: Formula | None = None
    rough_errors: Callable[[Statistics, Model, Sources], PairErrors] | None = None
    refits: Callable[[Statistics, Settings, Model, Integers, bool], Refits] | None = None
    remedy: str = (
        "Their autocorrelations are alike at these lags. Try other lags, or, if the sources are "
        "not Gaussian, method 'tdsep-hybrid' or 'jade'."
    )

    @property
    def needs_samples(self) -> bool:
        """Whether `Moments` are not enough, for the estimate or for its diagnostics."""
        return self.gather is not None or not (self.formula or self.rough_errors)

    def complete(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Complete a user's options with the defaults, and refuse those of other methods."""
        if unknown := [repr(option) for option in given if option not in self.options]:
            own = f" Its options are {listing(self.options)}." if self.options else ""
            raise LagsepError(f"Method {name!r} has no option {listing(unknown)}.{own}")
        return {**self.options, **given}
