"""Channels by name: how one input's channels are matched with another's."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

from lagsep.arrays import Floats
from lagsep.errors import LagsepError, counted, listing
from lagsep.recording.units import same_unit


@dataclass(frozen=True, eq=False)
class Layout:
    """What a result remembers of a recording's channels. The attributes are a `Recording`'s."""

    channel_names: list[str]
    named: bool = False
    sampling_rate: float | None = None
    units: list[str] | None = None
    positions: Floats | None = None

    def take(self, columns: list[int]) -> "Layout":
        """Describe only the channels at these positions."""
        return replace(
            self,
            channel_names=[self.channel_names[column] for column in columns],
            units=self.units and [self.units[column] for column in columns],
            positions=None if self.positions is None else self.positions[columns],
        )

    def match(self, other: "Layout", label: str, other_label: str) -> list[int]:
        """Find each of these channels among another part's, or say how the parts differ."""
        mine = self.channel_names
        theirs = other.channel_names
        by_name = self.named and other.named
        if by_name and (odd := sorted(_unmatched(mine, theirs) + _unmatched(theirs, mine))):
            raise LagsepError(
                f"The channels of {label} and {other_label} differ: only one has {listing(odd)}."
            )
        if len(mine) != len(theirs):
            raise LagsepError(
                f"Found {counted(len(mine), 'channel')} in {label} but {len(theirs)} in "
                f"{other_label}. Time must run down the rows of each."
            )
        rate = self.sampling_rate
        other_rate = other.sampling_rate
        if rate and other_rate and abs(rate / other_rate - 1) > 1e-3:
            raise LagsepError(
                f"The sampling rate is {rate:g} Hz in {label} but {other_rate:g} Hz in "
                f"{other_label}."
            )
        columns = locate(mine, theirs) if by_name else list(range(len(mine)))
        self.check_units(other, dict(enumerate(columns)), label, other_label)
        return columns

    def check_units(
        self, other: "Layout", columns: dict[int, int], label: str, other_label: str
    ) -> None:
        """Refuse matched channels whose units are known to differ."""
        if not (self.units and other.units):
            return
        for mine, theirs in columns.items():
            unit = self.units[mine]
            other_unit = other.units[theirs]
            if unit and other_unit and not same_unit(unit, other_unit):
                raise LagsepError(
                    f"Channel {self.channel_names[mine]} is in {unit} in {label} but in "
                    f"{other_unit} in {other_label}."
                )


def hertz(sampling_rate: float) -> float:
    """Check a sampling rate that a user gave."""
    if not (isinstance(sampling_rate, Real) and 0 < sampling_rate < math.inf):
        raise LagsepError(f"The sampling rate must be a positive number, not {sampling_rate}.")
    return float(sampling_rate)


def locate(wanted: Sequence[str], available: Sequence[str]) -> list[int]:
    """Find the column of each wanted channel, or name those that are missing or ambiguous."""
    if list(wanted) == list(available):
        return list(range(len(wanted)))
    matches = dict(zip(wanted, candidates(wanted, available), strict=True))
    if missing := [repr(name) for name, columns in matches.items() if not columns]:
        raise LagsepError(
            f"There is no channel {listing(missing)}. The channels are {listing(available, 20)}."
        )
    claims = Counter(column for columns in matches.values() for column in columns)
    repeated = [
        repr(name)
        for name, columns in matches.items()
        if len(columns) > 1 or claims[columns[0]] > 1
    ]
    if repeated:
        raise LagsepError(f"Several channels are called {listing(repeated)}. Rename them.")
    return [matches[name][0] for name in wanted]


def candidates(wanted: Sequence[str], available: Sequence[str]) -> list[list[int]]:
    """List the columns that each name may mean: those spelled the same, or else nearly so.

    Programs differ in case, and EDF files pad names with dots, so ``FP1`` also means ``Fp1.``.
    A column whose own name is wanted stands for no other.
    """
    exact = defaultdict(list)
    near = defaultdict(list)
    taken = set(wanted)
    for column, name in enumerate(available):
        exact[name].append(column)
        if name not in taken:
            near[_plain(name)].append(column)
    return [exact[name] or near[_plain(name)] for name in wanted]


def _unmatched(names: Sequence[str], others: Sequence[str]) -> list[str]:
    pairs = zip(names, candidates(names, others), strict=True)
    return [name for name, columns in pairs if not columns]


def _plain(name: str) -> str:
    return name.strip().rstrip(".").casefold()
