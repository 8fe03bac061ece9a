"""The reader whose rows are the cleaned ones."""

from dataclasses import dataclass, replace

import numpy as np

from lagsep.arrays import Array, on_device_of, to_numpy
from lagsep.cleaning.bands import OneBand, TwoBands
from lagsep.recording.readers import Reader, Storage


@dataclass(frozen=True)
class Subtraction(Reader):
    """Rows less the part that some sources have in them. Values that are unusable stay as they are.

    Attributes
    ----------
    original : Reader
    columns : list of int
        The fit's channels among the original's.
    bands : OneBand or TwoBands
    usable : Reader or None
        Those channels with gaps for their glitches, if they may have any.
    filtered : Reader or None
        Those channels high-passed, for `TwoBands`.
    """

    original: Reader
    columns: list[int]
    bands: OneBand | TwoBands
    usable: Reader | None
    filtered: Reader | None

    def __call__(self, start: int, stop: int) -> Array:
        """Return those rows."""
        given = self.original(start, stop)
        rows = np.asarray(to_numpy(given), np.float64)
        everything = self.columns == list(range(rows.shape[1]))
        channels = rows if everything else rows[:, self.columns]
        inputs = [to_numpy(self.usable(start, stop)) if self.usable else channels]
        if self.filtered:
            inputs.append(to_numpy(self.filtered(start, stop)))
        part = self.bands.part(start, *inputs)
        cleaned = np.subtract(channels, part, out=part)
        if not everything:
            rows = rows.copy()
            rows[:, self.columns] = cleaned
            cleaned = rows
        return on_device_of(cleaned, given)

    @property
    def storage(self) -> Storage:
        """The bottom of the chain."""
        return self.original.storage

    @property
    def overlap(self) -> int:
        """How many rows on either side of a range the chain may read from its storage."""
        readers = [self.original, self.usable, self.filtered]
        return max(reader.overlap for reader in readers if reader)

    def reading(self, storage: Storage) -> Reader:
        """Return the same chain on another storage."""
        return replace(
            self,
            original=self.original.reading(storage),
            usable=self.usable and self.usable.reading(storage),
            filtered=self.filtered and self.filtered.reading(storage),
        )
