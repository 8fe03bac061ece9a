"""A mixing matrix made ready to draw, and the colours that the plots and the report share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from lagsep.arrays import Booleans, Floats, Integers
from lagsep.errors import LagsepError
from lagsep.separation import Separation

if TYPE_CHECKING:
    from lagsep.inference import Inference, Pattern

Result: TypeAlias = "Separation | Inference | Pattern"

#: From blue for -1 through white to red for 1, which colour-blind readers can tell apart.
DIVERGING = ["#0a4a85", "#4f9bcb", "#ffffff", "#ee8650", "#9c2a08"]

RELATIVE = "channel s.d."
_PREFIXES = ["", "m", "µ", "n", "p", "f"]


@dataclass(frozen=True)
class Weights:
    """A result's mixing matrix at the channels that the fit used.

    Attributes
    ----------
    fit : Separation
    inference : Inference or None
    pattern : Pattern or None
    names, units : list of str
        A unit is empty if it is not known.
    values : ndarray of shape (channels, k)
        The pattern's estimate if there is one, and otherwise the fit's.
    deviations : ndarray of shape (channels, 1)
        The standard deviation that all components together give each channel.
    zeros : ndarray of bool, shape (channels, k)
    undecided : ndarray of bool, shape (k,)
    """

    fit: Separation
    inference: "Inference | None"
    pattern: "Pattern | None"
    names: list[str]
    units: list[str]
    values: Floats
    deviations: Floats
    zeros: Booleans
    undecided: Booleans

    @classmethod
    def of(cls, result: Result) -> "Weights":
        """Gather what a separation, an inference or a pattern knows."""
        given: Any = result
        pattern = given if hasattr(given, "zeros") else None
        inference = pattern.inference if pattern else given if hasattr(given, "errors") else None
        fit = inference.separation if inference else given
        if not isinstance(fit, Separation):
            raise LagsepError(
                f"Expected a Separation, an Inference or a Pattern, not {type(result).__name__}."
            )
        used, units = fit.used, fit.layout.units
        values = (pattern or fit).mixing[used]
        return cls(
            fit,
            inference,
            pattern,
            [fit.channel_names[channel] for channel in used],
            [units[channel].replace("uV", "µV") if units else "" for channel in used],
            values,
            fit.deviations[used, None],
            pattern.zeros[used] if pattern else np.zeros(values.shape, bool),
            given.undecided if inference else fit.diagnostics.confused,
        )

    @property
    def fitted(self) -> Floats:
        """The fit's own weights, which error bars belong to."""
        return self.fit.mixing[self.fit.used]

    @property
    def relative(self) -> Floats:
        """`values` over `deviations`: the correlation of each channel with each source."""
        return self.values / self.deviations

    @property
    def colour_limit(self) -> float:
        """The end of a colour scale for `relative`. Among many components, each is small."""
        return min(1.0, float(np.ceil(5 * np.abs(self.relative).max())) / 5)

    @property
    def comparable(self) -> bool:
        """Whether the channels are alike enough in unit and size to share an axis."""
        return len(set(self.units)) == 1 and self.deviations.max() < 100 * self.deviations.min()

    @property
    def unit(self) -> str:
        """The unit of `estimates`."""
        return _PREFIXES[self._thousands] + self.units[0] if self.comparable else RELATIVE

    @property
    def _thousands(self) -> int:
        """How many steps of 1,000 make volts or teslas readable. EEG is 0.00001 V."""
        steps = -np.floor(np.log10(np.median(self.deviations)) / 3)
        return int(np.clip(steps, 0, len(_PREFIXES) - 1)) if self.units[0] in ("V", "T") else 0

    def margins(self, level: float = 0.95) -> Floats | None:
        """Return the half-widths of the intervals around `fitted`, if there are any."""
        if self.inference is None:
            return None
        return self.inference.confidence_interval(level)[1][self.fit.used] - self.fitted

    def estimates(self, level: float = 0.95) -> tuple[Floats, Floats | None]:
        """Return `fitted` and its `margins`, scaled to share one axis."""
        scale = 1e-3**self._thousands if self.comparable else self.deviations
        margins = self.margins(level)
        return self.fitted / scale, None if margins is None else margins / scale


def largest(sizes: Floats, count: int) -> Integers:
    """Return all positions in their own order or, if over `count`, the largest first."""
    if len(sizes) <= count:
        return np.arange(len(sizes))
    return np.argsort(-np.abs(sizes), kind="stable")[:count]


def variance_shares(fit: Separation) -> Floats:
    """Return each component's share of a channel's variance, averaged over the channels."""
    return fit.shares[fit.used].mean(axis=0)
