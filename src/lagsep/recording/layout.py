"""Channels by name: how one input's channels are matched with another's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

from lagsep.arrays import Floats
from lagsep.errors import LagsepError, counted, listing


@dataclass(frozen=True, eq=False)
class Layout:
    """What a result remembers of a recording's channels. The attributes are a `Recording`'s."""

    channel_names: list[str]
    named: bool = False
    sampling_rate: float | None = None
    units: list[str] | None = None
    positions: Floats | None = None

    def match(self, other: "Layout", label: str, other_label: str) -> list[int]:
        """Find each of these channels among another part's, or say how the parts differ."""
        mine, theirs = self.channel_names, other.channel_names
        by_name = self.named and other.named
        if by_name and (odd := sorted(set(mine) ^ set(theirs))):
            raise LagsepError(
                f"The channels of {label} and {other_label} differ: only one has {listing(odd)}."
            )
        if len(mine) != len(theirs):
            raise LagsepError(
                f"Found {counted(len(mine), 'channel')} in {label} but {len(theirs)} in "
                f"{other_label}. Time must run down the rows of each."
            )
        rate, other_rate = self.sampling_rate, other.sampling_rate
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
            unit, other_unit = self.units[mine], other.units[theirs]
            if unit and other_unit and unit.replace("µ", "u") != other_unit.replace("µ", "u"):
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
    columns = {name: column for column, name in enumerate(available)}
    if missing := [repr(name) for name in wanted if name not in columns]:
        raise LagsepError(
            f"There is no channel {listing(missing)}. The channels are {listing(available, 20)}."
        )
    if len(columns) < len(available) and (
        repeated := [repr(name) for name in dict.fromkeys(wanted) if available.count(name) > 1]
    ):
        raise LagsepError(f"Several channels are called {listing(repeated)}. Rename them.")
    return [columns[name] for name in wanted]
