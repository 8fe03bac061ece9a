"""The time-frequency likelihood, started from SOBI. It is the default.

It is fitted to a bounded sample of the recording. If that is not all of it, Newton steps lead on
to the optimum of ever larger parts, and one pass over the whole gives the gradient for the last.
The same sums, kept by block of time, give the refits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from numbers import Real
from operator import add

import numpy as np

from lagsep.arrays import Integers
from lagsep.errors import LagsepError
from lagsep.methods import sobi
from lagsep.methods.base import Method, Model, Refits, Settings
from lagsep.methods.whitening import Whitening
from lagsep.parallel import in_tiles
from lagsep.solvers import Stopping
from lagsep.solvers.time_frequency import PRECISION, Sample, Solution, solve
from lagsep.solvers.time_frequency.descent import moved
from lagsep.solvers.time_frequency.gaps import bridged
from lagsep.solvers.time_frequency.prefilter import End, Prefilter
from lagsep.solvers.time_frequency.products import unmixed
from lagsep.solvers.time_frequency.refits import refit_steps
from lagsep.solvers.time_frequency.scores import GradientSums, Score
from lagsep.statistics import Statistics
from lagsep.statistics.stretches import Batch, Stretches
from lagsep.statistics.time_blocks import block_edges

#: SOBI only starts the fit.
_START = Stopping(tol=0.02, max_iter=20)
#: The sample is gone through so many values at a time, since fresh memory is slow to get.
_GROUP_VALUES = 1 << 21
#: A Newton step leaves up to a sixth of the error, so each may halve it: the parts grow fourfold.
#: Together they then cost under a third of a pass.
_GROWTH = 4
#: A part lies in so many places. Each costs a filter a tile more.
_PLACES = 16


@dataclass(eq=False)
class _Work:
    """What a fit leaves for its refits.

    Attributes
    ----------
    start : Whitening
        It gives the roughly separated sources that the solution unmixes.
    solution : Solution
    bounds : ndarray of shape (stretches, 2)
        Where the solution's sample lies.
    edges, sums : ndarray and GradientSums, or None
        The gradient by block of time, once it has been summed.
    """

    start: Whitening
    solution: Solution
    bounds: Integers
    edges: Integers | None = None
    sums: GradientSums | None = None


def estimate(statistics: Statistics, settings: Settings, start: Model | None) -> Model:
    """Fit the likelihood to a sample, and correct that with the rest of the recording."""
    precision = settings.options["precision"]
    if not (isinstance(precision, Real) and 0 < float(precision) < np.inf):
        raise LagsepError(f"precision must be a positive number, not {precision!r}.")
    precision = float(precision)
    stretches = _stretches(statistics)
    if start is None:
        rough = _sobi(statistics, settings.n_components)
    else:
        rough = Whitening.nearest(statistics, start.unmixing)

    def edges() -> Integers:
        return block_edges(stretches.recording, max(statistics.sums.lags))

    def sum_gradient(bounds: Integers, solution: Solution) -> GradientSums:
        return _gradient_sums(_Work(rough, solution, bounds), stretches, edges())

    def fit(sample: Sample, bounds: Integers) -> Solution:
        if len(bounds) < len(stretches.bounds):
            return solve(sample, settings.stopping, precision).measured()
        return solve(sample, settings.stopping, precision, partial(sum_gradient, bounds))

    solution, bounds = _fit_to_sample(statistics, rough, fit)
    if len(bounds) < len(stretches.bounds):
        for part in _growing_parts(stretches, len(bounds)):
            sums = _sum_by_reading(solution, rough, part, edges())
            if sums.counts.sum() > solution.likelihood.samples:  # Gaps may leave it smaller.
                solution = solution.corrected(sums).measured()
        solution = solution.corrected(sum_gradient(bounds, solution))
    work = _Work(rough, solution, bounds)
    if solution.sums is not None:
        work = replace(work, edges=edges(), sums=solution.sums)

    rows = solution.rows / np.linalg.norm(solution.rows, axis=1, keepdims=True)
    return Model(
        mixing=rough.backward @ np.linalg.inv(rows),
        unmixing=rows @ rough.forward,
        noise=np.zeros(len(statistics.varying)),
        options={"precision": precision},
        n_iter=solution.descent.n_iter,
        step=solution.descent.shortfall,
        work=work,
    )


def refits(statistics: Statistics, model: Model, edges: Integers, exact: bool) -> Refits:
    """Refit without each block of time, by one Newton step from the fit."""
    stretches = _stretches(statistics)
    work = model.work or _restored(statistics, model)
    if exact and model.work and len(work.bounds) == len(stretches.bounds):
        # The fit may have ended on a coarse likelihood, and its last evaluation is a step behind.
        at_the_end = Solution.at(work.solution.sample, work.solution.descent.rows)
        work = _Work(work.start, at_the_end, work.bounds)
    if work.sums is None or work.edges is None or not np.array_equal(work.edges, edges):
        work.sums = _gradient_sums(work, stretches, edges)
        work.edges = edges
    solution = work.solution
    steps = refit_steps(solution.likelihood, solution.descent.point, work.sums.changes(), exact)

    # The model's sources are the solution's, in another order and with other signs and sizes.
    gains = model.unmixing @ work.start.backward @ np.linalg.inv(solution.rows)
    order = np.abs(gains).argmax(axis=1)
    signs = np.sign(gains[np.arange(len(gains)), order])
    mixings = np.empty((len(steps), *model.mixing.shape))

    def refit(some: slice) -> None:
        rows = moved(solution.rows, steps[some])
        rows /= np.linalg.norm(rows, axis=2, keepdims=True)
        mixings[some] = work.start.backward @ np.linalg.inv(rows[:, order] * signs[:, None])

    in_tiles(refit, len(steps), gains.size, steps)
    counts = work.sums.counts
    return Refits(mixings, counts[counts > 0] / counts.sum())


def decimation_of(model: Model) -> int:
    """Return by what factor `estimate` found the recording to be oversampled."""
    return int(model.work.solution.sample.prefilter.decimation)


def _stretches(statistics: Statistics) -> Stretches:
    assert isinstance(statistics.samples, Stretches)
    return statistics.samples


def _sobi(statistics: Statistics, size: int) -> Whitening:
    """Return SOBI's rough estimate, which whitens the data too."""
    settings = Settings(size, size, _START, sobi.METHOD.options)
    model = sobi.METHOD.estimate(replace(statistics, samples=None), settings, None)
    return Whitening(model.unmixing, model.mixing)


def _fit_to_sample(
    statistics: Statistics, rough: Whitening, fit: Callable[[Sample, Integers], Solution]
) -> tuple[Solution, Integers]:
    """Fit a sample of the roughly separated sources, and say where its stretches lie.

    If the filter turns out to have dropped sources, fit again with one that spares them.
    """
    spared: set[End] = set()
    while True:
        batch = _stretches(statistics).representative(rough.forward, statistics.sums)
        sample = Sample.of(batch.values, batch.mask, spared)
        bounds = batch.bounds
        del batch  # It is large, and seldom needed again.
        solution = fit(sample, bounds)
        if not (end := solution.end_with_sources()):
            return solution, bounds
        spared.add(end)
        del sample, solution


def _restored(statistics: Statistics, model: Model) -> _Work:
    """Set up the likelihood again at a model that was fitted earlier."""
    rough = _sobi(statistics, len(model.unmixing))

    def at_the_model(sample: Sample, _: Integers) -> Solution:
        rows = model.unmixing @ rough.backward @ np.linalg.inv(sample.whitener)
        return Solution.at(sample, rows / np.linalg.norm(rows, axis=1, keepdims=True))

    return _Work(rough, *_fit_to_sample(statistics, rough, at_the_model))


def _gradient_sums(work: _Work, stretches: Stretches, edges: Integers) -> GradientSums:
    """Sum the gradient over the whole recording, which is read only if the sample is not all."""
    solution = work.solution
    sample = solution.sample
    if len(work.bounds) < len(stretches.bounds):
        return _sum_by_reading(solution, work.start, stretches, edges)

    score = Score.at(solution.likelihood, solution.descent.point)
    count, length = sample.mask.shape
    group = max(_GROUP_VALUES // (len(score.rows) * length), 1)

    def sum_group(first: int) -> GradientSums:
        some = slice(first, min(first + group, count))
        cuts = _cuts(work.bounds[some], length, sample.prefilter.decimation, edges)
        sources = unmixed(score.rows, sample.stretches[:, some, :])
        return score.sums(sources, sample.mask[some], cuts)

    return reduce(add, map(sum_group, range(0, count, group)))


def _growing_parts(stretches: Stretches, sampled: int) -> list[Stretches]:
    """Return a quarter of the stretches, a sixteenth and so on, the smallest first.

    Each holds at least twice as many as were `sampled`.
    """
    parts: list[Stretches] = []
    stride = _GROWTH
    while len(stretches.bounds) >= 2 * sampled * stride:
        runs = np.array_split(stretches.bounds, _PLACES * stride)[stride // 2 :: stride]
        parts.insert(0, replace(stretches, bounds=np.concatenate(runs)))
        stride *= _GROWTH
    return parts


def _sum_by_reading(
    solution: Solution, start: Whitening, stretches: Stretches, edges: Integers
) -> GradientSums:
    sample = solution.sample
    score = Score.at(solution.likelihood, solution.descent.point)
    rows = score.rows @ sample.whitener @ start.forward
    return stretches.total(partial(_sum_batch, sample.prefilter, score, edges), rows, "Likelihood")


def _sum_batch(prefilter: Prefilter, score: Score, edges: Integers, batch: Batch) -> GradientSums:
    sources, mask = prefilter.apply(bridged(batch.values, batch.mask), batch.mask)
    cuts = _cuts(batch.bounds, mask.shape[1], prefilter.decimation, edges)
    return score.sums(sources, mask, cuts)


def _cuts(bounds: Integers, length: int, decimation: int, edges: Integers) -> Integers:
    """Find a recording's rows `edges` among the decimated samples of stretches laid end to end."""
    stretch = np.minimum(bounds[:, 1].searchsorted(edges, "right"), len(bounds) - 1)
    within = np.clip(-((bounds[stretch, 0] - edges) // decimation), 0, length)
    return stretch * length + np.where(edges >= bounds[stretch, 1], length, within)


METHOD = Method(
    estimate,
    gather=Stretches.of,
    streams=True,
    options={"precision": PRECISION},
    remedy=(
        "They are alike in spectrum, in when they are loud and in how spiky they are. A longer "
        "recording may tell them apart. If they are only noise, n_components='auto' "
        "(--components auto) leaves them out."
    ),
)
