"""What a user can say about how to read a file, and the choice of channels that follows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from lagsep.errors import LagsepError
from lagsep.recording import Recording, locate
from lagsep.recording.unwanted import left_out


@dataclass(frozen=True)
class ReadOptions:
    """The keyword arguments of `lagsep.read`, as a format's module receives them."""

    channels: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    sampling_rate: float | None = None
    transpose: bool = False
    variable: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for option in ("channels", "exclude"):
            if (given := getattr(self, option)) is not None:
                names = [given] if isinstance(given, str) else given
                object.__setattr__(self, option, tuple(dict.fromkeys(map(str, names))))
        if self.sampling_rate is not None and not 0 < self.sampling_rate < float("inf"):
            raise LagsepError(f"The sampling rate must be positive, not {self.sampling_rate}.")
        if self.decimal not in (None, ".", ","):
            raise LagsepError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise LagsepError(f"Unknown encoding {self.encoding!r}.") from None

    def spelled_as(self, names: Sequence[str]) -> Self:
        """Spell the channels as a file does, where only one of its names can be meant.

        Case and the dots that pad EDF labels do not count, and among ch0, ch1, ... 3 is ch3.
        """

        def spelled(given: str) -> str:
            alike = [name for name in names if name.rstrip(".").casefold() == given.casefold()]
            if given.isdecimal() and "ch0" in names:
                alike = [f"ch{given}"]
            return alike[0] if len(alike) == 1 and given not in names else given

        return replace(
            self,
            channels=self.channels and list(map(spelled, self.channels)),
            exclude=self.exclude and list(map(spelled, self.exclude)),
        )

    def pick(
        self, names: Sequence[str], unwanted: Mapping[str, str] | None = None
    ) -> tuple[list[str], list[str]]:
        """Choose among a file's channels. Return the chosen names, and notes on the others.

        `unwanted` maps the channels that are used only when asked for by name to the reason,
        as in ``{"ECG": "flat"}``.
        """
        asked = self.spelled_as(names)
        if named := [*(asked.channels or ()), *(asked.exclude or ())]:
            locate(named, names)
        reasons = dict(unwanted or {}) if asked.channels is None else {}
        reasons |= dict.fromkeys(asked.exclude or (), "excluded")
        wanted = names if asked.channels is None else asked.channels
        notes = left_out(reasons)
        if not (chosen := [name for name in wanted if name not in reasons]):
            raise LagsepError(" ".join(["No channel is left to use.", *notes]))
        return chosen, notes

    def apply(self, recording: Recording, others: Collection[str] = ()) -> Recording:
        """Keep the chosen channels of a recording.

        `others` names what else the file holds, such as a time column. Excluding it is no error.
        """
        if self.channels is None and not self.exclude:
            return recording
        exclude = [name for name in self.exclude or () if name not in others]
        chosen, notes = replace(self, exclude=exclude).pick(recording.channel_names)
        return replace(recording.select(chosen), notes=[*recording.notes, *notes])

    def refuse(self, path: Path, *options: str) -> None:
        """Refuse options that mean nothing for a format, so that none is silently ignored."""
        for option in options:
            if getattr(self, option):
                raise LagsepError(f"The option {option!r} does not apply to {path.name}.")
