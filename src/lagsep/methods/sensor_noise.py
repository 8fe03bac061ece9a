"""The time-frequency likelihood, joined to a model of sensor noise wherever the data show one.

With fewer components than the rank, the noise model finds their subspace, in place of principal
components. It also separates within that subspace, or at full rank, if it does so better than the
tiles, which take noise for signal.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lagsep.arrays import EPSILON, Booleans, Floats, Integers
from lagsep.errors import LagsepError
from lagsep.methods import time_frequency as tiles
from lagsep.methods.base import Model, Refits, Settings
from lagsep.methods.whitening import Whitening
from lagsep.recording import Recording
from lagsep.solvers import sensor_noise as solver
from lagsep.solvers.sensor_noise.model import NoisyMixture, least_squares_unmixing
from lagsep.solvers.sensor_noise.scoring import descend, refit_mixings
from lagsep.statistics import Statistics
from lagsep.statistics.cells import Cells, Division, Spectra, read_frames
from lagsep.statistics.stretches import Stretches
from lagsep.statistics.time_blocks import block_edges

#: Noise is looked for in a sample of about so many values, or a sixteenth of a long recording,
_SAMPLE_VALUES = 1 << 18
_MOST_VALUES = 1 << 22
#: but never in fewer rows than this for each channel.
_ROWS_PER_CHANNEL = 256
#: The model needs so many cells to tell sources from noise.
_FEWEST_CELLS = 4
#: A fit needs so many samples, and each component at least this share of source beside its noise.
_FEWEST_SAMPLES = 500
_LEAST_SIGNAL = 0.02


@dataclass(frozen=True, eq=False)
class _Signals:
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
    spectra : Spectra
    whole : bool
        Whether the sample is all of the recording.
    """

    recording: Recording
    whitening: Whitening
    varying: Booleans
    deviations: Floats
    sensors: Floats
    spectra: Spectra
    whole: bool

    @classmethod
    def of(cls, statistics: Statistics, recording: Recording, rank: int) -> Self:
        whitening = Whitening.principal(statistics, rank)
        varying = statistics.varying
        deviations = np.sqrt(statistics.sums.covariance.diagonal()[varying])
        sensors = whitening.forward[:, varying]
        if rank < len(deviations):
            # An average reference projects each sensor's noise too, orthogonally.
            basis = np.linalg.qr(whitening.backward[varying])[0]
            sensors = sensors @ basis @ basis.T
        channels = recording.n_channels
        values = np.clip(recording.n_samples * channels // 16, _SAMPLE_VALUES, _MOST_VALUES)
        frames, share = read_frames(recording, max(values // channels, _ROWS_PER_CHANNEL * rank))
        spectra = Spectra.of(frames, whitening.forward)
        return cls(
            recording, whitening, varying, deviations, sensors * deviations, spectra, share == 1
        )

    @cached_property
    def division(self) -> Division:
        """Bands that suit the sample."""
        return Division.by_band(self.whitening.forward, self.spectra)

    def by_band(self) -> Cells | None:
        """Return the sample's bands, or None if it is too short to have enough."""
        return _usable(self.division.cells(self.spectra))

    def model(self, fitted: NoisyMixture, mixing: Floats, cells: Cells) -> Model:
        """Describe a `mixing` of the signals in the channels, with the noise that was `fitted`."""
        unmixing = least_squares_unmixing(mixing, cells.covariance)
        variances = fitted.noise_variances()
        # The cells lack the slowest frequencies, so the sizes come from the whitened recording.
        powers = np.vecdot(unmixing, unmixing) - (unmixing @ self.sensors) ** 2 @ variances
        sizes = np.sqrt(np.maximum(powers, EPSILON))
        noise = np.zeros(len(self.varying))
        noise[self.varying] = self.deviations * np.sqrt(variances)
        in_channels = self.whitening.backward @ mixing
        return Model(in_channels, unmixing @ self.whitening.forward, noise, {}).scaled(sizes)


@dataclass(frozen=True, eq=False)
class _Work:
    """What a fit with noise leaves for its refits.

    Attributes
    ----------
    signals : _Signals
    division : Division
    filled : ndarray of bool
        The cells that were fitted.
    fitted : NoisyMixture
    edges, blocks : ndarray and list of Cells
        The recording's cells by block of time.
    separated : Model or None
        The tiles' fit, if that is what separates the sources within their subspace.
    """

    signals: _Signals
    division: Division
    filled: Booleans
    fitted: NoisyMixture
    edges: Integers
    blocks: list[Cells]
    separated: Model | None


def count_sources(statistics: Statistics, recording: Recording, rank: int) -> int | None:
    """Return how many sources there are, or None unless the rest is shown to be sensor noise."""
    signals = _Signals.of(statistics, recording, rank)
    cells = signals.by_band()
    if cells is None:
        return None
    return solver.count_sources(cells, signals.sensors)


def estimate(statistics: Statistics, settings: Settings, start: Model | None) -> Model:
    """Fit the tiles, and sensor noise if there is any."""
    wanted = settings.options["sensor_noise"]
    if not isinstance(wanted, bool):
        raise LagsepError(f"sensor_noise must be True or False, not {wanted!r}.")
    model = None
    affordable = settings.rank * settings.n_components <= solver.MOST_ENTRIES
    if wanted and affordable and settings.rank > 1 and statistics.sums.n_samples >= _FEWEST_SAMPLES:
        model = _with_noise(statistics, settings, start)
    model = model or tiles.estimate(statistics, settings, start)
    return replace(model, options={**model.options, "sensor_noise": wanted})


def _with_noise(statistics: Statistics, settings: Settings, start: Model | None) -> Model | None:
    assert isinstance(statistics.samples, Stretches)
    signals = _Signals.of(statistics, statistics.samples.recording, settings.rank)
    forward = signals.whitening.forward
    size = settings.n_components
    bands = signals.by_band()
    n_samples = statistics.sums.n_samples
    if bands is None or not solver.may_matter(bands, signals.sensors, size, n_samples):
        return None
    subspace = None
    if size < settings.rank:
        subspace = solver.fit_tall(bands, signals.sensors, size)
        if subspace is None:
            return None
        start = signals.model(subspace, subspace.mixing, bands)

    plain = tiles.estimate(statistics, settings, start)
    # Of an oversampled recording the tiles have dropped most of the noise. Its empty bands flatter
    # the noise model, which must then fit in full. With many sources that is too dear to try.
    is_oversampled = tiles.decimation_of(plain) > 1
    if subspace is None and is_oversampled and size**2 > solver.FEW_ENTRIES:
        return plain
    rows = plain.unmixing @ signals.whitening.backward
    division = signals.division.by_source(signals.spectra, rows)
    sampled = division.cells(signals.spectra)
    cells = _usable(sampled)
    if cells is None:
        return plain
    if subspace is None:
        fitted = solver.fit_square(
            cells, signals.sensors, forward @ plain.mixing, signals.deviations
        )
    else:
        fitted = solver.fit_near(cells, subspace, _in_subspace(subspace.mixing, rows))
    if fitted is None:
        return plain

    holds = (subspace is None and not is_oversampled) or solver.holds(fitted, cells)
    edges = block_edges(signals.recording, max(statistics.sums.lags))
    blocks = [block[sampled.filled] for block in division.read(signals.recording, edges)]
    if not signals.whole:
        cells = sum(blocks[1:], start=blocks[0])
        fitted = descend(fitted, cells).model
    mixing = _in_subspace(fitted.mixing, rows)
    separated = None
    if holds and solver.improves_on(fitted, cells, mixing, _variance(statistics, plain, edges)):
        mixing = fitted.mixing
    elif subspace is None:
        return plain
    else:
        separated = plain
    work = _Work(signals, division, sampled.filled, fitted, edges, blocks, separated)
    noisy = signals.model(fitted, mixing, cells)
    variances = np.vecdot(noisy.unmixing @ statistics.sums.covariance, noisy.unmixing)
    if variances.max() > 1 / _LEAST_SIGNAL:
        return plain if subspace is None else None
    return replace(noisy, options=plain.options, n_iter=plain.n_iter, step=plain.step, work=work)


def refits(
    statistics: Statistics, settings: Settings, model: Model, edges: Integers, exact: bool
) -> Refits:
    """Refit without each block of time, by one step from the fit."""
    if not model.noise.any():
        return tiles.refits(statistics, model, edges, exact)
    work = model.work or estimate(statistics, settings, None).work
    blocks = work.blocks
    if not np.array_equal(edges, work.edges):
        blocks = [block[work.filled] for block in work.division.read(work.signals.recording, edges)]
    cells = sum(blocks[1:], start=blocks[0])
    counts = np.array([block.counts.sum() for block in blocks])
    by_time = refit_mixings(work.fitted, cells, blocks)
    whitening = work.signals.whitening
    centre = work.fitted.mixing

    if work.separated is None:
        by_time = by_time[counts > 0]
        shares = counts[counts > 0] / counts.sum()
    else:
        within = tiles.refits(statistics, work.separated, edges, exact)
        unmixing = work.separated.unmixing
        rows = unmixing @ whitening.backward
        shares = within.shares
        # The tiles leave out the blocks that are all gaps.
        by_time = by_time[np.sort(np.argsort(-counts)[: len(shares)])]
        by_time = _in_subspace(by_time, np.linalg.solve(unmixing @ within.by_time, rows))
        centre = _in_subspace(centre, rows)

    # The model's sources are these, in another order and with other signs and sizes.
    reordering = np.linalg.inv(model.unmixing @ whitening.backward @ centre)
    by_time = whitening.backward @ by_time @ reordering
    return Refits(by_time, shares)


def _variance(statistics: Statistics, model: Model, edges: Integers) -> float:
    """Return the summed variance of the leaks in a fit of the tiles, by the jackknife."""
    gains = model.unmixing @ tiles.refits(statistics, model, edges, False).by_time
    variances = (len(gains) - 1) * gains.var(axis=0)
    return float(variances.sum() - variances.trace())


def _in_subspace(mixing: Floats, rows: Floats) -> Floats:
    """Return the patterns of the sources that `rows` separate, at unit variance.

    `mixing` holds those of any uncorrelated sources of unit variance in the same subspace.
    """
    gains = rows @ mixing
    return mixing @ np.linalg.inv(gains / np.linalg.norm(gains, axis=-1, keepdims=True))


def _usable(cells: Cells) -> Cells | None:
    """Return the cells that hold enough, or None if they are too few."""
    return cells[cells.filled] if np.count_nonzero(cells.filled) >= _FEWEST_CELLS else None


METHOD = replace(
    tiles.METHOD,
    estimate=estimate,
    refits=refits,
    options={**tiles.METHOD.options, "sensor_noise": True},
)
