"""The block jackknife: leave out one stretch of time, refit from what remains, and repeat."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Array, Floats, Integers, beside, to_numpy
from lagsep.errors import LagsepError
from lagsep.inference.errors import ErrorModel
from lagsep.inference.refit_data import unit_unmixing
from lagsep.methods import METHODS, Problem
from lagsep.metrics import match_components
from lagsep.parallel import own_threads, transform_stack
from lagsep.recording import Recording
from lagsep.recording.spans import measure_spans
from lagsep.separation import Separation
from lagsep.solvers import Stopping
from lagsep.statistics import scan
from lagsep.statistics.survey import transformed_samples
from lagsep.statistics.tally import Tally, tally_span
from lagsep.whitening import principal_directions

_BLOCKS, _FEWEST_BLOCKS = 32, 8
#: A refit stops at this fraction of how far the best-determined component is expected to move.
_PRECISION = 0.7


class Replicate(NamedTuple):
    """The mixing matrix (used channels, k) without one block, and that block's size."""

    mixing: Floats
    left_out: float


@dataclass(frozen=True)
class Refitter:
    """All that a refit needs, besides the tally of the block to leave out."""

    separation: Separation
    unmixing: Floats
    products: Array
    segment_means: Floats
    stopping: Stopping
    samples: Floats | None = None
    segments: Integers | None = None

    def without(self, tally: Tally, first: int, last: int) -> Replicate | None:
        """Refit without the block from row `first` to `last`, unless it is empty."""
        if tally.products is None or not (size := round(float(tally.products[0, -1, -1]))):
            return None
        fit, method = self.separation, METHODS[self.separation.method]
        products = self.products - tally.centred_products(self.segment_means)
        pairs = np.maximum(to_numpy(products[:, -1, -1]), 1.0)
        covariance = to_numpy(products[0, :-1, :-1]) / pairs[0]
        whitener, start = self._frame(covariance, method.orthogonal)

        stack = transform_stack(whitener, products[1:, :-1, :-1])
        stack /= beside(pairs[1:, None, None], stack)
        problem = Problem(stack, fit.lags, pairs, start=start)
        if self.samples is not None and self.segments is not None:
            samples = np.concatenate([whitener @ self.samples[:-1], self.samples[-1:]])
            ends = (_packed(self.segments, max(fit.lags), row) for row in (first, last))
            samples[:, slice(*ends)] = 0.0
            problem = replace(problem, samples=samples)
        options = {name: fit.options[name] for name in method.options}
        rows = to_numpy(method.solve(problem, self.stopping, options).matrix)

        rows = rows / np.sqrt(np.vecdot(rows, rows))[:, None]
        mixing = covariance @ whitener.T @ (rows.T if method.orthogonal else np.linalg.inv(rows))
        gain = self.unmixing @ mixing
        if np.any(2 * np.maximum(gain.diagonal(), 0) ** 2 <= np.vecdot(gain, gain)):
            order, signs = match_components(gain.T, np.eye(len(gain)))
            mixing = mixing[:, order] * signs
        return Replicate(mixing, size)

    def _frame(self, covariance: Floats, orthogonal: bool) -> tuple[Floats, Floats]:
        """Whiten what remains, and express the full fit in those coordinates."""
        size = len(self.unmixing)
        if size < self.separation.rank:
            strengths, directions = principal_directions(covariance, covariance.diagonal() > 0)
            whitener = directions[:size] / np.sqrt(strengths[:size, None])
            start = self.unmixing @ covariance @ whitener.T
            left, _, right = np.linalg.svd(start)
            return whitener, left @ right if orthogonal else start
        strengths, vectors = np.linalg.eigh(self.unmixing @ covariance @ self.unmixing.T)
        roots = np.sqrt(np.maximum(strengths, 1e-12))  # A source may live in this block alone.
        start = np.eye(size) if orthogonal else vectors * roots @ vectors.T
        return vectors / roots @ vectors.T @ self.unmixing, start


@own_threads()
def jackknife(separation: Separation, recording: Recording, blocks: int | None) -> ErrorModel:
    """Estimate the errors of a fit from its `fitted_recording`, in two passes."""
    edges = block_edges(recording, max(separation.lags), blocks)
    whole = scan(recording, separation.lags)
    assert whole.segment_means is not None
    unmixing = unit_unmixing(separation, whole.moments)
    typical = separation.diagnostics.interference.min() / len(unmixing) / (len(edges) - 1)
    tolerance = max(_PRECISION * float(np.sqrt(typical)), separation.options["tol"])
    stopping = Stopping(tolerance, separation.options["max_iter"])
    refitter = Refitter(separation, unmixing, whole.moments.products, whole.segment_means, stopping)
    lags, reach = separation.lags, max(separation.lags)
    if METHODS[separation.method].needs_samples:
        samples = transformed_samples(recording, np.eye(recording.n_channels), reach)
        refitter = replace(refitter, samples=samples, segments=recording.segments)
    work = len(lags) * recording.n_channels**3 + recording.n_samples * recording.n_channels
    found = measure_spans(
        recording,
        edges.tolist(),
        partial(tally_span, (0, *lags)),
        reach,
        refitter.without,
        label="Jackknife",
        threaded=work > 1 << 20 and isinstance(refitter.products, np.ndarray),
    )
    replicates = [replicate for replicate in found if replicate]
    if len(replicates) < 3:
        raise LagsepError("Too little lies outside the gaps for a jackknife. Trim them off.")
    return _error_model(separation, unmixing, replicates)


def block_edges(recording: Recording, reach: int, blocks: int | None) -> Integers:
    """Cut a recording into blocks of about equal size, keeping epochs whole if there are enough."""
    begins, ends = recording.segments.T
    done = np.append(0, np.cumsum(recording.lengths))
    total = int(done[-1])
    if blocks is None:
        # Blocks must be long against the sources' memory, of which the lags are a measure.
        blocks = int(np.clip(total // max(2 * reach, 30), _FEWEST_BLOCKS, _BLOCKS))
    if isinstance(blocks, bool) or not isinstance(blocks, int | np.integer) or blocks < 3:
        raise LagsepError(f"blocks must be a whole number of at least 3, not {blocks!r}.")
    if total - recording.n_channels < 2 * blocks:
        raise LagsepError(f"{total:,} samples are too few for a jackknife with {blocks} blocks.")
    targets = np.arange(blocks) * total // blocks
    if len(begins) >= _FEWEST_BLOCKS and recording.lengths.max() * _FEWEST_BLOCKS <= 1.25 * total:
        starts = begins[np.searchsorted((done[:-2] + done[1:-1]) / 2, targets)]
    else:
        segment = np.searchsorted(done, targets, "right") - 1
        starts = begins[segment] + targets - done[segment]
    return np.append(np.unique(starts), ends[-1])


def _packed(segments: Integers, reach: int, row: int) -> int:
    """Find a row among the samples, where `reach` zeros follow each segment."""
    begins, ends = segments.T
    return int((np.clip(row, begins, ends) - begins + reach * (ends <= row)).sum())


def _error_model(fit: Separation, unmixing: Floats, replicates: list[Replicate]) -> ErrorModel:
    """Take the jackknife covariance, weighted for unequal blocks (Busing et al. 1999)."""
    mixings = np.array([replicate.mixing for replicate in replicates])
    shares = np.array([replicate.left_out for replicate in replicates]) / fit.n_samples
    count = len(shares)

    def deviations(values: Floats) -> Floats:
        centre = np.tensordot((1 - shares) / (count - 1), values, 1)
        return (values - centre) * np.sqrt((1 / shares - 1) / count)[:, None, None]

    # Allowing for short segments stretched the fit's columns, and the refits' were not.
    stretch = np.linalg.norm(unmixing, axis=1) / np.linalg.norm(fit.unmixing, axis=1)
    # Leaks come from the refits' unmixing matrices. Their mixing matrices shrink when a loud block
    # is left out, and so understate just the errors that matter under shared volatility.
    gains = unmixing @ mixings
    gains = np.where(np.eye(len(unmixing), dtype=bool), gains, np.linalg.inv(gains))
    errors = deviations(gains) * (stretch / stretch[:, None])
    covariances = (errors * errors.mT).sum(axis=0)
    np.fill_diagonal(covariances, 0.0)
    scales = errors.diagonal(0, 1, 2)
    entrywise = None
    if fit.n_components < fit.rank:
        entrywise = np.zeros(fit.mixing.shape)
        entrywise[fit.used] = (deviations(mixings) ** 2).sum(axis=0) * stretch**2
    allowance, unsteady = np.zeros(len(unmixing)), fit.diagnostics.unsteady
    allowance[unsteady] = _size_allowance(scales[:, unsteady])
    variances = (errors**2).sum(axis=0)
    return ErrorModel(variances, covariances, scales.T @ scales, count - 1, entrywise, allowance)


def _size_allowance(deviations: Floats) -> Floats:
    """Return the variance that the deviations (blocks, k) of the columns' sizes leave out.

    A loud stretch outlasts a block, so neighbours are taken to follow an AR(1). Loud stretches are
    also rare, and skewness costs a t interval coverage in proportion to its square. The factor 2 is
    from simulation.
    """
    variances = (deviations**2).sum(axis=0)
    units = deviations / np.sqrt(variances + 1e-300)
    neighbours = (units[1:] * units[:-1]).sum(axis=0)
    neighbours = np.clip(neighbours + (1 + 3 * neighbours) / len(units), 0, 0.6)  # Kendall's bias.
    skew = 1 + 2 * (units**3).sum(axis=0) ** 2
    return variances * (skew**2 * (1 + neighbours) / (1 - neighbours) - 1)
