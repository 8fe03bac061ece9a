"""What every kind of separation has: named channels and components, a headline, and a file."""

from typing import Any

import numpy as np

from lagsep.arrays import Integers
from lagsep.display import Summarised
from lagsep.errors import counted
from lagsep.recording import Layout
from lagsep.storage import PathLike, save_record


class Result(Summarised):
    """Components that were found in `n_samples` of a recording with this `layout`."""

    layout: Layout
    n_samples: int

    @property
    def n_components(self) -> int:
        """The number of components, k."""
        raise NotImplementedError

    @property
    def used(self) -> Integers:
        """The positions of the channels that were not left out."""
        raise NotImplementedError

    @property
    def channel_names(self) -> list[str]:
        """One name per channel: ch0, ch1 and so on if the data had none."""
        return self.layout.channel_names

    @property
    def sampling_rate(self) -> float | None:
        """Samples per second, if known."""
        return self.layout.sampling_rate

    @property
    def component_names(self) -> list[str]:
        """Column names for the sources: source0, source1 and so on."""
        return [f"source{index}" for index in range(self.n_components)]

    def save(self, path: PathLike) -> None:
        """Write the fit to an NPZ file, which `lagsep.load` reads.

        Parameters
        ----------
        path : path-like
            Where to write. The file appears whole or not at all.
        """
        save_record(path, self)

    def headline(self) -> str:
        """Say in two lines what was fitted to what."""
        duration = ""
        if rate := self.sampling_rate:
            seconds = self.n_samples / rate
            written = f"{seconds:,.0f}" if seconds >= 1000 else f"{seconds:.4g}"
            duration = f" ({written} s at {rate:,.6g} Hz)"
        return (
            f"{counted(self.n_components, 'component')} from {counted(len(self.used), 'channel')} "
            f"and {counted(self.n_samples, 'sample')}{duration}\n{self._method_line()}"
        )

    def _method_line(self) -> str:
        raise NotImplementedError

    def _columns(self, **matrices: Any) -> dict[str, Any]:
        """Lay matrices (channels, k) out as tidy columns, without the channels left out."""
        used = self.used
        return {
            "channel": np.tile(np.array(self.channel_names, dtype=object)[used], self.n_components),
            "component": np.repeat(np.arange(self.n_components), len(used)),
            **{name: matrix[used].ravel(order="F") for name, matrix in matrices.items()},
        }
