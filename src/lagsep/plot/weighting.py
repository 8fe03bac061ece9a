"""A mixing matrix made ready to draw, and the colours that the plots and the report share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lagsep.arrays import TINY, Booleans, Floats, Integers
from lagsep.errors import LagsepError
from lagsep.recording.units import usual_spelling
from lagsep.separation import Separation

if TYPE_CHECKING:
    from lagsep.inference import Inference, Pattern

Drawable: TypeAlias = "Separation | Inference | Pattern"

#: From blue for -1 through white to red for 1, which colour-blind readers can tell apart.
DIVERGING = ["#0a4a85", "#4f9bcb", "#ffffff", "#ee8650", "#9c2a08"]

RELATIVE = "channel s.d."
#: EEG is 0.00001 V, so these units get a prefix.
_PREFIXED = ("V", "T")
_PREFIXES = ["", "m", "µ", "n", "p", "f"]
#: Channels share an axis if their sizes are within this factor.
_ALIKE = 100


class Columns(NamedTuple):
    """Components or groups, with what is known of each at each channel.

    Attributes
    ----------
    members : list of list of int
    relative : ndarray of shape (channels, columns)
        A component's weights, or a group's strengths, in the channels' standard deviations.
    verdicts : ndarray of str, shape (channels, columns)
        "zero" where a pattern has one that is no verdict of "negligible". Empty without error bars.
    """

    members: list[list[int]]
    relative: Floats
    verdicts: NDArray[np.str_]

    @property
    def absent(self) -> Booleans:
        """Where there is nothing to draw."""
        return np.isin(self.verdicts, ["negligible", "zero"])

    @property
    def colour_limit(self) -> float:
        """The end of a colour scale, in fifths. Among many components, each is small."""
        return min(1.0, float(np.ceil(5 * np.abs(self.relative).max())) / 5)


@dataclass(frozen=True)
class Weights:
    """A result's mixing matrix at the channels that the fit used.

    Attributes
    ----------
    fit : Separation
    inference : Inference or None
    pattern : Pattern or None
    names, units : list of str
        A unit is empty if it is not known. Volts and teslas have a prefix that suits their size.
    deviations : ndarray of shape (channels, 1)
        Each channel's standard deviation, in the fit's units.
    scales : ndarray of shape (channels, 1)
        What turns the fit's units into `units`.
    """

    fit: Separation
    inference: "Inference | None"
    pattern: "Pattern | None"
    names: list[str]
    units: list[str]
    deviations: Floats
    scales: Floats

    @classmethod
    def of(cls, result: Drawable) -> "Weights":
        """Gather what a separation, an inference or a pattern knows."""
        # A pattern holds its inference, and an inference its separation.
        inference: Any = getattr(result, "inference", result)
        fit = getattr(inference, "separation", inference)
        if not isinstance(fit, Separation):
            raise LagsepError(
                f"Expected a Separation, an Inference or a Pattern, not {type(result).__name__}."
            )
        pattern: Any = None if result is inference else result
        deviations = fit.deviations[fit.used]
        all_units = fit.layout.units or [""] * len(fit.channel_names)
        units, scales = readable_units([all_units[channel] for channel in fit.used], deviations)
        return cls(
            fit=fit,
            inference=None if inference is fit else inference,
            pattern=pattern,
            names=[fit.channel_names[channel] for channel in fit.used],
            units=units,
            deviations=deviations[:, None],
            scales=scales[:, None],
        )

    @property
    def fitted(self) -> Floats:
        """The fit's own weights, which error bars belong to."""
        return self.fit.mixing[self.fit.used]

    @property
    def relative(self) -> Floats:
        """`fitted` over `deviations`: the correlation of each channel with each source."""
        return self.fitted / self.deviations

    def columns(self, groups: Any = None) -> Columns:
        """Judge each component, or these groups. A pattern gives its own estimate and tolerance."""
        used = self.fit.used
        if groups is not None:
            if self.inference is None:
                raise LagsepError("Groups need error bars. Pass the result of infer().")
            strengths = self.inference.strengths(groups)
            return Columns(strengths.groups, strengths.values[used], self.verdicts(groups))

        members = [[component] for component in range(self.fit.n_components)]
        relative = (self.pattern or self.fit).mixing[used] / self.deviations
        verdicts = self.verdicts()
        if self.pattern and self.pattern.criterion != "verdicts":
            verdicts = np.where(self.pattern.zeros[used], "zero", verdicts)
        return Columns(members, relative, verdicts)

    def verdicts(self, groups: Any = None) -> NDArray[np.str_]:
        """Return those of the inference, at a pattern's tolerance and level if there is one."""
        if self.inference is None:
            return np.full(self.fitted.shape, "")
        settings = {}
        if self.pattern:
            settings = {"tolerance": self.pattern.tolerance, "alpha": self.pattern.alpha}
        return self.inference.verdicts(groups=groups, **settings)[self.fit.used]

    def margins(self, level: float = 0.95) -> Floats | None:
        """Return the half-widths of the intervals around `fitted`, if there are any."""
        if self.inference is None:
            return None
        _, high = self.inference.confidence_interval(level)
        return high[self.fit.used] - self.fitted

    def common_axis(self) -> tuple[Floats, str]:
        """Return what puts the channels' weights on one axis (channels, 1), and its unit."""
        alike = self.deviations.max() < _ALIKE * self.deviations.min()
        if alike and len(set(self.units)) == 1:
            return self.scales, self.units[0]
        return 1 / self.deviations, RELATIVE


def largest(sizes: Floats, count: int) -> Integers:
    """Return all positions in their own order or, if over `count`, the largest first."""
    if len(sizes) <= count:
        return np.arange(len(sizes))
    return np.argsort(-np.abs(sizes), kind="stable")[:count]


def readable_units(units: list[str], sizes: Floats) -> tuple[list[str], Floats]:
    """Give volts and teslas a prefix. Return the units, and what turns a value into them."""
    prefixes = np.zeros(len(units), int)
    for unit in set(_PREFIXED) & set(units):
        alike = np.array(units) == unit
        thousands = -np.floor(np.log10(max(np.median(sizes[alike]), TINY)) / 3)
        prefixes[alike] = np.clip(thousands, 0, len(_PREFIXES) - 1)
    readable = [
        _PREFIXES[prefix] + usual_spelling(unit)
        for prefix, unit in zip(prefixes, units, strict=True)
    ]
    return readable, 1000.0**prefixes
