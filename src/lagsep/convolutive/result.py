"""The result of separating a room."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lagsep.arrays import Floats, Integers, to_numpy
from lagsep.conventions import component_numbers
from lagsep.convolutive.excerpts import Channels
from lagsep.convolutive.frames import Matrices
from lagsep.convolutive.model import RoomModel, filters
from lagsep.convolutive.paths import Paths
from lagsep.convolutive.streaming import filtered
from lagsep.diagnostics import FAIR, grades_of, in_decibels
from lagsep.display import bullets, paragraphs, table
from lagsep.errors import counted
from lagsep.recording import Layout, Recording, as_recording, in_kind
from lagsep.result import Result


@dataclass(frozen=True, eq=False)
class RoomDiagnostics:
    """How far the separation of a room can be trusted.

    Attributes
    ----------
    interference : ndarray of shape (k,)
        The expected power in each source that is not its own, relative to its own.
    """

    interference: Floats

    @property
    def interference_db(self) -> Floats:
        """`interference` in decibels: -20 means that 1% of a source's power is not its own."""
        return in_decibels(self.interference)

    @property
    def grades(self) -> list[str]:
        """For each source, "clear" up to -15 dB, "fair" up to -6 dB, or else "doubtful"."""
        return grades_of(self.interference, self.interference > FAIR)


@dataclass(frozen=True, eq=False, repr=False)
class ConvolutiveSeparation(Result):
    """Sources that reach each microphone through a filter, sorted from loudest to faintest.

    Attributes
    ----------
    paths : Paths
        The level and the delay of each source at each microphone, with error bars.
    diagnostics : RoomDiagnostics
    shares : ndarray of shape (k,)
        The share of the recording's power that each source holds.
    n_samples : int
        Samples that were fitted. Of a long recording, these are excerpts.
    layout : Layout
        Channel names and sampling rate.
    notes : list of str
        What was left out or decided.
    warnings : list of str
        Doubts about the result, as issued in a `LagsepWarning` each.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> syllables = np.repeat(rng.random((40, 2)) ** 4, 800, axis=0)
    >>> left, right = (syllables * rng.standard_normal(syllables.shape)).T
    >>> data = np.column_stack([left + 0.6 * np.roll(right, 12), right + 0.7 * np.roll(left, 7)])
    >>> room = lagsep.separate_convolutive(data, sampling_rate=8000)
    >>> room.n_components
    2
    >>> bool(room.diagnostics.interference_db.max() < -20)
    True
    """

    model: RoomModel
    channels: Channels
    paths: Paths
    diagnostics: RoomDiagnostics
    shares: Floats
    n_samples: int
    layout: Layout
    notes: list[str]
    warnings: list[str]

    @property
    def n_components(self) -> int:
        """The number of sources, k."""
        return len(self.shares)

    @property
    def frame(self) -> int:
        """The length of the frame that was chosen, and so of the filters, in samples."""
        return self.model.frame

    @property
    def used(self) -> Integers:
        """The positions of the channels that are not dead."""
        return np.flatnonzero(self.channels.rebuilding.any(axis=1))

    def sources(self, data: Any) -> Any:
        """Recover each source as it is heard at its nearest microphone.

        Parameters
        ----------
        data : array of shape (samples, channels), or any input that `separate_convolutive` takes
            From the same microphones and places as the fit's. Named channels are matched by name.

        Returns
        -------
        array of shape (samples, k)
            In the data's units, and NaN in the gaps.

        Examples
        --------
        >>> data = lagsep.simulate.data_set("acoustic", rng=0).data
        >>> room = lagsep.separate_convolutive(data, sampling_rate=8000)
        >>> room.sources(data).shape
        (10000, 2)
        """
        return in_kind(data, self.stream_sources, same_channels=False)

    def images(self, data: Any) -> Floats:
        """Recover each source as it is heard at every microphone.

        Parameters
        ----------
        data : array of shape (samples, channels), or any input that `separate_convolutive` takes

        Returns
        -------
        ndarray of shape (k, samples, channels)
            They add up to the data. Segments follow one another.

        Examples
        --------
        >>> data = lagsep.simulate.data_set("acoustic", rng=0).data
        >>> room = lagsep.separate_convolutive(data, sampling_rate=8000)
        >>> np.allclose(room.images(data).sum(axis=0), data, atol=1e-4)
        True
        """
        recording = as_recording(data)
        images = np.empty((self.n_components, *recording.shape))
        for source, image in enumerate(images):
            for start, rows in self.stream_images(recording, source).blocks():
                image[start : start + rows.shape[0]] = to_numpy(rows)
        return images

    def remove(self, data: Any, components: int | Iterable[int]) -> Any:
        """Take the images of some sources out of a recording.

        Parameters
        ----------
        data : array of shape (samples, channels), or any input that `separate_convolutive` takes
        components : int or sequence of int
            Which to remove, counting from 0.

        Returns
        -------
        array of shape (samples, channels), or the kind of object that came in

        Examples
        --------
        >>> data = lagsep.simulate.data_set("acoustic", rng=0).data
        >>> room = lagsep.separate_convolutive(data, sampling_rate=8000)
        >>> np.allclose(room.remove(data, [0]), room.images(data)[1], atol=1e-4)
        True
        """
        removed = component_numbers(components, self.n_components)
        return in_kind(data, lambda recording: self.stream_remove(recording, removed))

    def stream_sources(self, recording: Recording) -> Recording:
        """Return `sources` as a recording that is computed block by block as it is read.

        Parameters
        ----------
        recording : Recording
        """
        nearest = self.paths.nearest
        rows = [self._response([source])[:, at] for source, at in enumerate(nearest)]
        offset = self.channels.mean[nearest] / self.n_components
        picked = recording.take(self._columns_in(recording))
        sources = filtered(picked, filters(np.stack(rows, axis=1)), self.channels.mean, offset)
        unknown: dict[str, Any] = {"units": None, "positions": None, "resolution": None}
        return replace(sources, channel_names=self.component_names, named=True, **unknown)

    def stream_images(self, recording: Recording, components: int | Iterable[int]) -> Recording:
        """Return the sum of some `images` as a recording that is computed as it is read.

        Parameters
        ----------
        recording : Recording
        components : int or sequence of int
        """
        kept = component_numbers(components, self.n_components)
        order = np.argsort(self._columns_in(recording))
        taps = filters(self._response(kept))[np.ix_(order, order)]
        mean = self.channels.mean[order]
        return filtered(recording, taps, mean, mean * len(kept) / self.n_components)

    def stream_remove(self, recording: Recording, components: int | Iterable[int]) -> Recording:
        """Return `remove` as a recording that is computed block by block as it is read.

        Parameters
        ----------
        recording : Recording
        components : int or sequence of int
        """
        removed = component_numbers(components, self.n_components)
        if not removed:  # The filters would leave their rounding in the values.
            return recording.refusing_infinity()
        return self.stream_images(recording, sorted(set(range(self.n_components)) - set(removed)))

    def to_frame(self) -> Any:
        """Return a pandas data frame with the `paths`, one row for each source and live channel."""
        import pandas as pd

        return pd.DataFrame(self.table())

    def table(self) -> dict[str, Any]:
        """Return the columns of `to_frame`, by name."""
        return self._columns(
            level_db=self.paths.levels,
            level_error=self.paths.level_errors,
            delay_samples=self.paths.delays,
            delay_error=self.paths.delay_errors,
        )

    def summary(self) -> str:
        """Describe the fit, each source, its paths and any doubts, for a person to read."""
        sources = [
            (
                source,
                f"{self.shares[source]:.1%}",
                f"{round(self.diagnostics.interference_db[source])} dB",
                self.diagnostics.grades[source],
                self.channel_names[nearest],
            )
            for source, nearest in enumerate(self.paths.nearest)
        ]
        return paragraphs(
            self.headline(),
            table(["component", "power", "interference", "trust", "loudest in"], sources, ">>><<"),
            "Relative to that microphone, with standard errors:",
            table(
                ["component", "channel", "level, dB", "delay, samples"], self.path_rows(), "><>>"
            ),
            bullets("Notes", self.notes),
            bullets("Warnings", self.warnings),
        )

    def path_rows(self) -> list[tuple[int, str, str, str]]:
        """Write out the source, the channel, the level and the delay of each path that is not 0."""
        paths = self.paths
        return [
            (
                source,
                self.channel_names[at],
                f"{paths.levels[at, source]:.2f} ± {paths.level_errors[at, source]:.2f}",
                f"{paths.delays[at, source]:.3f} ± {paths.delay_errors[at, source]:.3f}",
            )
            for source, nearest in enumerate(paths.nearest)
            for at in self.used
            if at != nearest
        ]

    def _method_line(self) -> str:
        duration = f" ({self.frame / self.sampling_rate:.2g} s)" if self.sampling_rate else ""
        return f"Method convolutive, frames of {counted(self.frame, 'sample')}{duration}"

    def _columns_in(self, recording: Recording) -> list[int]:
        return self.layout.match(recording.layout, "the fit", "the data")

    def _response(self, sources: list[int]) -> Matrices:
        """Return the matrices that turn all the channels into the sum of these sources' images."""
        picking = self.channels.picking
        rebuilding = self.channels.rebuilding
        # Whatever a dead or copied channel holds of its own belongs to no source, and is shared.
        unfitted = np.eye(len(rebuilding)) - rebuilding @ picking
        unfitted[picking.any(axis=0)] = 0
        images = rebuilding @ self.model.image_response(sources) @ picking
        return images + unfitted * len(sources) / self.n_components
