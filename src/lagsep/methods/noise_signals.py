"""What the model of sensor noise is fitted to: whitened signals, and their cells in a sample."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lagsep.arrays import Booleans, Floats, Integers
from lagsep.methods.base import Model
from lagsep.methods.whitening import Whitening
from lagsep.recording import Recording
from lagsep.solvers.sensor_noise.model import (
    NoisyMixture,
    least_squares_powers,
    least_squares_unmixing,
)
from lagsep.statistics import Statistics
from lagsep.statistics.cells import Cells, Division, Spectra, read_frames
from lagsep.statistics.passbands import possible_passbands

#: Noise is looked for in a sample of about so many values, or a sixteenth of a long recording,
_SAMPLE_VALUES = 1 << 18
_MOST_VALUES = 1 << 22
#: but never in fewer rows than this for each signal.
_ROWS_PER_SIGNAL = 256
#: The model needs so many cells to tell sources from noise.
_FEWEST_CELLS = 4


@dataclass(frozen=True, eq=False)
class SampledCells:
    """The cells of a `division` that a sample of the recording has `filled` enough to fit."""

    division: Division
    filled: Booleans
    cells: Cells

    @classmethod
    def of(cls, division: Division, spectra: Spectra) -> Self | None:
        """Sum the sample's cells, or return None if too few hold enough."""
        cells = division.cells(spectra)
        if np.count_nonzero(cells.filled) < _FEWEST_CELLS:
            return None
        return cls(division, cells.filled, cells[cells.filled])

    def read(self, recording: Recording, edges: Integers) -> list[Cells]:
        """Return the same cells of the whole recording, by block of time."""
        return [block[self.filled] for block in self.division.read(recording, edges)]


@dataclass(frozen=True, eq=False)
class Signals:
    """The whitened recording, with a sample of its frames.

    Attributes
    ----------
    recording : Recording
    whitening : Whitening
    varying : ndarray of bool, shape (channels,)
    deviations : ndarray of shape (sensors,)
        The standard deviations of the varying channels.
    sensors : ndarray of shape (rank, sensors)
        How noise of that size in each shows in the signals.
    frames : ndarray of shape (frames, length, channels)
        None of them if the signals are only some of the sources.
    spectra : Spectra
        Those of the signals in the sample's frames.
    whole : bool
        Whether the sample is all of the recording.
    passband : ndarray of bool, shape (length,), or None
        The bins that `spectra` keeps, if not all.
    """

    recording: Recording
    whitening: Whitening
    varying: Booleans
    deviations: Floats
    sensors: Floats
    frames: Floats
    spectra: Spectra
    whole: bool
    passband: Booleans | None = None

    @classmethod
    def of(
        cls, statistics: Statistics, recording: Recording, rank: int, some: Model | None = None
    ) -> Self:
        """Take all principal components as the signals, or else `some` sources of a fit."""
        principal = Whitening.principal(statistics, rank)
        whitening = principal if some is None else Whitening(some.unmixing, some.mixing)
        varying = statistics.varying
        deviations = np.sqrt(statistics.sums.covariance.diagonal()[varying])
        sensors = whitening.forward[:, varying]
        if rank < len(deviations):
            # An average reference projects each sensor's noise too, orthogonally.
            basis = np.linalg.qr(principal.backward[varying])[0]
            sensors = sensors @ basis @ basis.T
        channels = recording.n_channels
        values = np.clip(recording.n_samples * channels // 16, _SAMPLE_VALUES, _MOST_VALUES)
        n_rows = max(values // channels, _ROWS_PER_SIGNAL * len(sensors))
        frames, share = read_frames(recording, n_rows)
        spectra = Spectra.of(frames, whitening.forward)
        sensors = sensors * deviations
        if some is not None:  # Only the cumulants need the frames, which are large.
            frames = frames[:0].copy()
        return cls(recording, whitening, varying, deviations, sensors, frames, spectra, share == 1)

    def in_passbands(self) -> Iterator[Self]:
        """Yield these signals in each band that a filter may have passed, which may be all."""
        for passband in possible_passbands(self.spectra.coefficients):
            yield replace(self, spectra=self.spectra.within(passband), passband=passband)

    @cached_property
    def division(self) -> Division:
        """Bands that suit the sample."""
        division = Division.by_band(self.whitening.forward, self.spectra)
        return replace(division, passband=self.passband)

    @cached_property
    def by_band(self) -> SampledCells | None:
        """The sample's bands, or None if it is too short to have enough."""
        return SampledCells.of(self.division, self.spectra)

    @property
    def pooled(self) -> SampledCells:
        """All bands as one cell."""
        division = replace(self.division, edges=self.division.edges[[0, -1]])
        return SampledCells(division, np.ones(1, bool), division.cells(self.spectra))

    def by_source(self, plain: Model) -> SampledCells | None:
        """Return the bands, divided by which of a fit's sources is the loudest if they swell."""
        division = self.division.by_source(self.spectra, self.rows(plain))
        if division is self.division:
            return self.by_band
        return SampledCells.of(division, self.spectra)

    def rows(self, model: Model) -> Floats:
        """Return a model's unmixing of these signals."""
        return model.unmixing @ self.whitening.backward

    def noise(self, variances: Floats) -> Floats:
        """Return the standard deviation of each channel's noise, from the sensors' variances."""
        noise = np.zeros(len(self.varying))
        noise[self.varying] = self.deviations * np.sqrt(variances)
        return noise

    def model(self, fitted: NoisyMixture, mixing: Floats, cells: Cells) -> Model:
        """Describe a `mixing` of the signals in the channels, with the noise that was `fitted`."""
        unmixing = least_squares_unmixing(mixing, cells.covariance) @ self.whitening.forward
        variances = fitted.noise_variances()
        # The cells lack the slowest frequencies, so the sizes come from the whitened recording.
        of_sources = np.eye(len(mixing)) - self.sensors * variances @ self.sensors.T
        # A component that holds only noise is sized for a source that would just fail to show.
        faintest = cells.counts.sum() ** -0.5
        powers = np.maximum(least_squares_powers(mixing, of_sources), faintest)
        model = Model(self.whitening.backward @ mixing, unmixing, self.noise(variances), {})
        model = replace(model, noise_is_filtered=self.passband is not None)
        return model.scaled(np.sqrt(powers))
