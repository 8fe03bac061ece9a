"""The time-frequency likelihood, joined to a model of sensor noise wherever the data show one.

With fewer components than the rank, the noise model finds their subspace, in place of principal
components. It also separates within that subspace, or at full rank, if it does so better than the
tiles, which take noise for signal. Where the sources differ only in their tails, cumulants join
that model. If the tiles separate, the fit says what noise they ignored.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import numpy as np

from lagsep.arrays import Floats, Integers
from lagsep.asymptotics import RANDOM_LEAK
from lagsep.errors import LagsepError
from lagsep.methods import time_frequency as tiles
from lagsep.methods.base import Model, Refits, Settings
from lagsep.methods.noise_choice import Candidate, errs_less, has_lookalikes
from lagsep.methods.noise_signals import SampledCells, Signals
from lagsep.methods.noisy_tails import (
    NoisyTails,
    deviations,
    have_tails,
    no_nearer_singular,
    tails_show_noise,
)
from lagsep.recording import Recording
from lagsep.solvers import sensor_noise as solver
from lagsep.solvers.sensor_noise.evidence import Evidence, as_probability, weigh_evidence
from lagsep.solvers.sensor_noise.model import (
    NoisyMixture,
)
from lagsep.solvers.sensor_noise.scoring import descend, refit_mixings
from lagsep.statistics import Statistics
from lagsep.statistics.cells import Cells
from lagsep.statistics.stretches import Stretches
from lagsep.statistics.time_blocks import block_edges

#: Where the model is too large to fit, so many components are enough to show the noise.
_LOOKED_AT = 48
#: Noise that is less probable is not mentioned. It would only make clean components seem less so.
_LEAST_PROBABILITY = 0.05
#: A fit to a sample's cumulants takes at most so many steps on the whole recording's, a pass each.
_PASSES = 4


@dataclass(frozen=True, eq=False)
class _Work:
    """A fit of the noise to the whole recording, and what its refits need.

    Attributes
    ----------
    signals : Signals
    sample : SampledCells
    fitted : NoisyMixture
    edges, blocks : ndarray and list of Cells
        The recording's cells by block of time.
    spare : ndarray of shape (rank, components - sources), or None
        If the model separates the sources, the directions of any components beyond them.
    separated : Model or None
        The tiles' fit, if that is what separates the sources within their subspace.
    tails : NoisyTails or None
        What reads the cumulants, if the fit is to those too.
    """

    signals: Signals
    sample: SampledCells
    fitted: NoisyMixture
    edges: Integers
    blocks: list[Cells]
    spare: Floats | None = None
    separated: Model | None = None
    tails: NoisyTails | None = None

    @classmethod
    def of(
        cls, statistics: Statistics, signals: Signals, sample: SampledCells, fitted: NoisyMixture
    ) -> Self:
        """Read the whole recording, and carry a model that was `fitted` to a sample over to it."""
        edges = block_edges(signals.recording, max(statistics.sums.lags))
        blocks = sample.read(signals.recording, edges)
        if not signals.whole:
            fitted = descend(fitted, _total(blocks)).model
        return cls(signals, sample, fitted, edges, blocks)


def count_sources(statistics: Statistics, recording: Recording, rank: int) -> int | None:
    """Return how many sources there are, or None unless the rest is shown to be sensor noise."""
    for signals in Signals.of(statistics, recording, rank).in_passbands():
        bands = signals.by_band
        if bands and (count := solver.count_sources(bands.cells, signals.sensors)):
            return count
    return None


def estimate(statistics: Statistics, settings: Settings, start: Model | None) -> Model:
    """Fit the tiles, and sensor noise if there is any."""
    wanted = settings.options["sensor_noise"]
    if not isinstance(wanted, bool):
        raise LagsepError(f"sensor_noise must be True or False, not {wanted!r}.")
    by_tiles = cache(partial(tiles.estimate, statistics, settings, start))
    if not wanted or settings.rank == 1:
        model = by_tiles()
    elif settings.rank * settings.n_components > solver.MOST_ENTRIES:
        model = _too_large(statistics, settings, by_tiles())
    else:
        assert isinstance(statistics.samples, Stretches)
        signals = Signals.of(statistics, statistics.samples.recording, settings.rank)
        model = _noisiest(signals, partial(_with_noise, statistics, settings, by_tiles))
    return replace(model, options={**model.options, "sensor_noise": wanted})


def _noisiest(signals: Signals, fit: Callable[[Signals], Model]) -> Model:
    """Fit the signals in the first passband that shows noise, or else in the most suspect."""
    models = []
    for each in signals.in_passbands():
        models.append(fit(each))
        if models[-1].noise.any():
            return models[-1]
    return max(models, key=lambda model: np.sum(model.ignored_noise))


def _with_noise(
    statistics: Statistics, settings: Settings, by_tiles: Callable[[], Model], signals: Signals
) -> Model:
    """Fit the noise and the tiles, unless the tiles alone are plainly enough."""
    if signals.by_band is None:
        return by_tiles()
    bands = signals.by_band.cells
    size = settings.n_components
    if not solver.may_matter(bands, signals.sensors, size, statistics.sums.n_samples):
        return by_tiles()
    subspace = None
    if size < settings.rank and (subspace := solver.fit_tall(bands, signals.sensors, size)):
        start = signals.model(subspace, subspace.mixing, bands)
        plain = tiles.estimate(statistics, settings, start)
    else:
        plain = by_tiles()

    sample = signals.by_source(plain)
    if sample is None:
        return plain
    if subspace is None:
        model = _after_tiles(statistics, signals, sample, plain)
    else:
        model = _in_own_subspace(statistics, signals, sample, plain, subspace)
    return replace(model, options=plain.options, n_iter=plain.n_iter, step=plain.step)


def _after_tiles(
    statistics: Statistics, signals: Signals, sample: SampledCells, plain: Model
) -> Model:
    """Look for noise in what the tiles' fit leaves. Fit it if possible, or else own up to it."""
    cells = sample.cells
    rows = signals.rows(plain)
    # Of an oversampled recording the tiles have dropped most of the noise. Its empty bands flatter
    # the noise model, which must then fit in full. With many sources that is too dear to try.
    is_oversampled = _is_oversampled(signals, plain)
    if is_oversampled and rows.size > solver.FEW_ENTRIES:
        return plain

    evidence = weigh_evidence(cells, signals.sensors, rows)
    is_square = len(rows) == len(signals.sensors)
    model = _with_suspicion(signals, cells, evidence, plain)
    fitted = None
    if is_square and solver.is_worth_fitting(evidence, cells, signals.sensors):
        fitted = solver.fit_square(cells, signals.sensors, evidence, signals.deviations)
        if fitted and (solver.holds(fitted, cells) or not is_oversampled):
            model = _better(statistics, _Work.of(statistics, signals, sample, fitted), plain)
    if not (is_square and solver.is_mostly_explained(evidence)):
        return model

    # Tails may tell apart what the cells cannot, whichever of the two shows the noise.
    if model.noise.any() and fitted and not has_lookalikes(fitted, cells):
        return model
    is_shown = model.noise.any() or as_probability(evidence.deviations, cells) > 1 / 2
    if not (is_shown or tails_show_noise(signals.frames, plain.unmixing)):
        return model
    return _by_tails(statistics, signals, sample, plain, model)


def _by_tails(
    statistics: Statistics, signals: Signals, sample: SampledCells, plain: Model, so_far: Model
) -> Model:
    """Fit the cumulants too. Keep the model `so_far` unless that holds, and beats the tiles."""
    with_tails = have_tails(signals.frames, plain.unmixing)
    are_few = with_tails.mean() < 1 / 2
    if are_few and not (with_tails.any() and solver.is_affordable(sample.cells, signals.sensors)):
        return so_far
    assert isinstance(statistics.samples, Stretches)
    edges = block_edges(signals.recording, max(statistics.sums.lags))
    n_lags = len(statistics.sums.lags)
    forward = signals.whitening.forward
    mixing = forward @ plain.mixing
    refitted = forward @ tiles.refits(statistics, plain, edges, False).by_time
    of_tiles = Candidate.plain(mixing, refitted, n_lags)
    # Where nothing marks many components, the fit would call some of them noise at random.
    if are_few and np.any(of_tiles.variances > RANDOM_LEAK / 2):
        return so_far

    if solver.are_alike(sample.cells):
        sample = signals.pooled
    blocks = sample.read(signals.recording, edges)
    cells = _total(blocks)
    tails, in_sample = NoisyTails.sampled(statistics.samples, forward, mixing)
    best = solver.fit_with_tails(cells, signals.sensors, mixing, in_sample)
    fitted, _, _, cumulants = descend(best.model, cells, _PASSES, partial(tails.read, edges))
    assert cumulants
    by_time = refit_mixings(fitted, cells, blocks, cumulants)
    if not solver.holds_with_tails(fitted, cells, cumulants, by_time):
        return so_far

    of_tails = Candidate.plain(fitted.mixing, by_time, n_lags)._replace(is_shown=True)
    probability = as_probability(deviations(fitted.mixing, by_time), cells)
    if not errs_less(of_tails, of_tiles, probability):
        if so_far.noise.any():
            return so_far
        suspected = signals.noise(probability * fitted.noise_variances())
        return replace(so_far, ignored_noise=np.maximum(so_far.ignored_noise, suspected))
    fitted = replace(fitted, mixing=no_nearer_singular(fitted.mixing, by_time))
    return _by_model(_Work(signals, sample, fitted, edges, blocks, tails=tails), mixing.shape[1])


def _too_large(statistics: Statistics, settings: Settings, plain: Model) -> Model:
    """Look for noise in a few of the tiles' components, at a cost that the others do not add to."""
    assert isinstance(statistics.samples, Stretches)
    size = settings.n_components
    some = plain.reordered(np.linspace(0, size - 1, min(size, _LOOKED_AT), dtype=int))
    signals = Signals.of(statistics, statistics.samples.recording, settings.rank, some)

    def suspected(signals: Signals) -> Model:
        if signals.by_band is None or _is_oversampled(signals, plain):
            return plain
        cells = (signals.by_source(some) or signals.by_band).cells
        evidence = weigh_evidence(cells, signals.sensors, signals.rows(some))
        return _with_suspicion(signals, cells, evidence, plain)

    return _noisiest(signals, suspected)


def _is_oversampled(signals: Signals, plain: Model) -> bool:
    """Say whether the signals keep a wider band than the tiles did."""
    share = 1.0 if signals.passband is None else signals.passband.mean()
    return bool(share * tiles.decimation_of(plain) > 1)


def _with_suspicion(signals: Signals, cells: Cells, evidence: Evidence, plain: Model) -> Model:
    """Keep the tiles' fit, and own up to as much noise as the evidence leads one to expect."""
    probability = as_probability(evidence.deviations, cells)
    if probability < _LEAST_PROBABILITY or not solver.is_mostly_explained(evidence):
        return plain
    return replace(plain, ignored_noise=signals.noise(probability * evidence.variances))


def _in_own_subspace(
    statistics: Statistics,
    signals: Signals,
    sample: SampledCells,
    plain: Model,
    subspace: NoisyMixture,
) -> Model:
    """Fit the noise again, now that the tiles have separated the sources in its `subspace`."""
    mixing = _in_subspace(subspace.mixing, signals.rows(plain))
    fitted = solver.fit_near(sample.cells, subspace, mixing)
    work = _Work.of(statistics, signals, sample, fitted)
    if solver.holds(fitted, sample.cells):
        return _better(statistics, work, plain)
    return _by_tiles(work, plain, probability=1.0)


def _better(statistics: Statistics, work: _Work, plain: Model) -> Model:
    """Separate by the noise model or by the tiles, whichever is expected to err less."""
    signals = work.signals
    cells = _total(work.blocks)
    rows = signals.rows(plain)
    probability = solver.probability_of_noise(work.fitted, cells, rows)
    by_time = signals.whitening.forward @ tiles.refits(statistics, plain, work.edges, False).by_time
    mixing = _in_subspace(work.fitted.mixing, rows)
    of_tiles = Candidate.plain(mixing, by_time, len(statistics.sums.lags))
    fitted = solver.without_spurious_sources(work.fitted, cells)
    if not errs_less(Candidate.noisy(fitted, cells, work.blocks), of_tiles, probability):
        return _by_tiles(work, plain, probability)
    return _by_model(replace(work, fitted=fitted), len(rows))


def _by_model(work: _Work, n_components: int) -> Model:
    """Separate by the noise model."""
    mixing = work.fitted.mixing
    # Components beyond the sources are at right angles to them, so as to take nothing from them.
    spare = np.linalg.qr(mixing, mode="complete").Q[:, mixing.shape[1] : n_components]
    model = work.signals.model(work.fitted, np.hstack([mixing, spare]), _total(work.blocks))
    return replace(model, work=replace(work, spare=spare))


def _by_tiles(work: _Work, plain: Model, probability: float) -> Model:
    """Keep the tiles' separation, in the noise model's subspace, and own up to the noise."""
    signals = work.signals
    model = plain
    if len(plain.unmixing) < len(signals.sensors):
        mixing = _in_subspace(work.fitted.mixing, signals.rows(plain))
        model = signals.model(work.fitted, mixing, _total(work.blocks))
        model = replace(model, work=replace(work, separated=plain))
    return replace(model, ignored_noise=signals.noise(probability * work.fitted.noise_variances()))


def refits(
    statistics: Statistics, settings: Settings, model: Model, edges: Integers, exact: bool
) -> Refits:
    """Refit without each block of time, by one step from the fit."""
    if not model.noise.any():
        return tiles.refits(statistics, model, edges, exact)
    work = model.work or estimate(statistics, settings, None).work
    blocks = work.blocks
    if not np.array_equal(edges, work.edges):
        blocks = work.sample.read(work.signals.recording, edges)
    cumulants = work.tails.read(edges, work.fitted.mixing) if work.tails else None
    counts = np.array([block.counts.sum() for block in blocks])
    by_time = refit_mixings(work.fitted, _total(blocks), blocks, cumulants)
    whitening = work.signals.whitening
    centre = work.fitted.mixing

    if work.separated is None:
        by_time = by_time[counts > 0]
        spare = work.spare - by_time @ np.linalg.pinv(by_time) @ work.spare
        by_time = np.concatenate([by_time, spare], axis=2)
        centre = np.hstack([centre, work.spare])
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


def _in_subspace(mixing: Floats, rows: Floats) -> Floats:
    """Return the patterns of the sources that `rows` separate, at unit variance.

    `mixing` holds those of any uncorrelated sources of unit variance in the same subspace.
    """
    gains = rows @ mixing
    return mixing @ np.linalg.inv(gains / np.linalg.norm(gains, axis=-1, keepdims=True))


def _total(blocks: list[Cells]) -> Cells:
    return sum(blocks[1:], start=blocks[0])


METHOD = replace(
    tiles.METHOD,
    estimate=estimate,
    refits=refits,
    options={**tiles.METHOD.options, "sensor_noise": True},
)
