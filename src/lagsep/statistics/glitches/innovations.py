"""Small glitches: what neither the other channels nor the neighbouring rows predict.

Three neighbouring rows are taken as one vector, and two faults are looked for in each channel: a
spike in the middle row, and an offset in all three.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from lagsep.arrays import TINY, Array, Booleans, Floats, Integers
from lagsep.chance import NORMAL_MEDIAN
from lagsep.statistics.glitches.recurrence import (
    are_unique,
    of_sources,
    share_a_pattern,
    share_a_waveform,
)
from lagsep.statistics.glitches.robust import (
    FAR,
    ROOM,
    ROWS_EACH,
    TRIMMED,
    UNUSUAL,
    fault_filters,
    quantiles,
)

_PATTERNS = np.array([[0, 1, 0], [1, 1, 1]])
#: A third of so many rows for each of its own leave the variances of a precision matrix within 2%.
_PLENTY_EACH = 150
#: A lone spike is so many times larger than all that it leaves unexplained.
_LONE = 4.0
#: Beside a spike, the innovation is at most this share of its own: the root of a half, and noise.
_BESIDE = 0.8
#: A fault has more than this share of its height at once, whatever the signal under it does.
_SUDDEN = 0.7
#: A burst or two have at most so many edges.
_FEW = 4
#: Outliers within so many rows may be one event, and the signal's loudness is taken over as many.
_NEAR = 32
#: A Gaussian signal has this share of its variance beyond `UNUSUAL`.
_GAUSSIAN_TAIL = 0.029
#: Outliers that add this share would about double the error of a fit.
_HARM = 0.15
#: Sources with tails as heavy as Student's t(5) seldom have this share beyond `FAR`.
_GREAT_HARM = 0.3
#: The standard deviations, times the root of the count, of two measures of a Gaussian's shape: the
#: share of values above their mean, and the mean size over the standard deviation.
_SKEW_ERROR = 0.30
_PEAK_ERROR = 0.21
#: Mild glitches move those measures by less than this, in the same unit.
_SWAY = 0.03
#: They are taken away from any value beyond so many standard deviations.
_CALM = 3.5


class Positions(NamedTuple):
    """Indices into (channels, stretches, length)."""

    channels: Integers
    stretches: Integers
    rows: Integers


@dataclass(frozen=True, slots=True)
class Predictor:
    """Finds the values that stand out from their prediction.

    Attributes
    ----------
    filters : ndarray of shape (patterns, channels, 3, channels)
        From three rows to the innovation of each pattern in each channel, at unit variance.
    limits : ndarray of shape (2, channels, 1, 1), or None
        Any innovation beyond these is a glitch. If there are none, only lone spikes are.
    """

    filters: Floats
    limits: Floats | None = None

    @classmethod
    def learn(cls, values: Floats, departures: Floats, scales: Floats, quiet: bool) -> Self | None:
        """Learn from an excerpt, or return None if glitches cannot be told or would do no harm.

        `values` and their `departures`, which are in units of the `scales`, have the shape
        (channels, stretches, length). A `quiet` signal has no large events of its own.
        """
        # Beside events of the signal's own, an offset cannot be told. That halves the work.
        filters = _filters(departures, _PATTERNS if quiet else _PATTERNS[:1])
        if filters is None:
            return None
        predictor = cls(filters)
        innovations = predictor._innovations(departures)
        if quiet and _is_gaussian(innovations[0]):
            sizes = np.abs(np.where(np.isnan(innovations), departures, innovations))
            limits = _limits(values, departures, scales, sizes)
            if limits is not None and not predictor._sees_a_source(values, innovations[0], scales):
                return replace(predictor, limits=limits)
        # Real signals hold a few small spikes. Those matter once they double a variance.
        spikes = predictor._lone_spikes(innovations[0])
        harm = np.sum(innovations[0][spikes] ** 2) / departures[0].size
        return predictor if harm > 1 and _are_confined(departures, spikes) else None

    def mark(self, departures: Floats, spared: Booleans) -> Booleans:
        """Say which values are glitches. In rows with a `spared` value, only lone spikes are."""
        glitches = np.zeros(departures.shape, bool)
        innovations = self._innovations(departures)
        spikes = self._lone_spikes(innovations[0])
        if self.limits is None:
            glitches[spikes] = True
            return glitches
        glitches[spikes] = np.abs(innovations[0][spikes]) > self.limits[0].ravel()[spikes.channels]
        for offset in (-1, 0, 1):
            innovations[:, :, spikes.stretches, spikes.rows + offset] = np.nan
        # Beside a gap or another glitch nothing predicts a value, so its departure counts too.
        sizes = np.fmax(np.abs(innovations), np.abs(departures))
        excess = np.fmax(*(sizes / self.limits))
        stretches, rows = np.nonzero((excess > 1).any(axis=0) & ~spared.any(axis=0))
        glitches[_leading(excess, stretches, rows)] = True
        return glitches

    def _innovations(self, departures: Floats) -> Floats:
        """Return (patterns, channels, stretches, length), NaN beside gaps and at the ends."""
        triples = _triples(departures)
        flat = self.filters.reshape(-1, len(triples)) @ triples
        innovations = np.full((len(self.filters), *departures.shape), np.nan)
        innovations[..., 1:-1] = flat.reshape(*innovations.shape[:3], -1)
        return innovations

    def _sees_a_source(self, values: Floats, innovations: Floats, scales: Floats) -> bool:
        """Say whether the far spikes among innovations (channels, stretches, length) are signal."""
        sizes = np.abs(innovations)
        stretches, rows = _peaks(sizes, FAR)
        # A spike shows in the innovations of three rows, and a burst in more.
        beyond = np.clip(rows + np.array([[-2], [2]]), 0, sizes.shape[2] - 1)
        alone = ~np.any(sizes[:, stretches, beyond] > FAR, axis=(0, 1))
        alone &= are_unique(values[:, stretches, rows].sum(axis=0))
        times = (stretches * sizes.shape[2] + rows)[alone]
        if np.count_nonzero(np.diff(times) > _NEAR) < _FEW:  # They may be a burst or two.
            return False
        spikes = innovations[:, stretches[alone], rows[alone]]
        of_the_row = self.filters[0, :, 1]
        roots = of_the_row.diagonal()[:, None]
        return share_a_pattern(roots * spikes, roots * of_the_row, scales)

    def _lone_spikes(self, innovations: Floats) -> Positions:
        """Find where one wrong value explains all that is unusual in its row and the two beside."""
        sizes = np.abs(innovations)
        channels, stretches, rows = _leading(sizes, *_peaks(sizes, _LONE * UNUSUAL))
        heights = innovations[channels, stretches, rows]

        # How each spike shows in all channels, in the rows before, at and after it.
        shapes = self.filters[0][:, ::-1, channels] / self.filters[0][channels, 1, channels]
        around = innovations[:, stretches, rows + np.arange(-1, 2)[:, None]]
        unexplained = np.fmax.reduce(np.abs(around - heights * shapes), axis=(0, 1))
        near = np.clip(rows[:, None] + np.arange(_NEAR) - _NEAR // 2, 0, sizes.shape[2] - 1)
        loudness = quantiles(sizes[channels[:, None], stretches[:, None], near]) / NORMAL_MEDIAN
        lone = np.abs(heights) > _LONE * np.fmax(unexplained, UNUSUAL * loudness[:, 0])
        return Positions(channels[lone], stretches[lone], rows[lone])


def _filters(departures: Floats, patterns: Integers) -> Floats | None:
    """Fit `Predictor.filters` to the usual rows, if there are enough."""
    triples = _triples(departures)
    whole = np.flatnonzero(~np.isnan(triples.sum(axis=0)))
    if len(whole) < ROWS_EACH * len(triples):
        return None
    # Neighbouring triples share rows, so where there are plenty every third says nearly as much.
    step = 3 if len(whole) > _PLENTY_EACH * len(triples) else 1
    faults = np.kron(patterns.astype(float), np.eye(len(departures)))
    filters = fault_filters(triples.take(whole[::step], axis=1), faults)
    return filters.reshape(len(patterns), len(departures), 3, len(departures))


def _is_gaussian(innovations: Floats) -> bool:
    """Say whether, outliers aside, the innovations are Gaussian.

    Glitches leave them so. A source that swells, or has a heavy tail, is peaked or skewed in its
    bulk as well.
    """
    sizes = np.abs(innovations)
    is_calm = np.all(_shifted(sizes.max(axis=0) < _CALM), axis=0)
    bulk = innovations[..., 1:-1][:, is_calm]
    if bulk.shape[1] < _NEAR:
        return False
    bulk = bulk - bulk.mean(axis=1, keepdims=True)
    bulk /= bulk.std(axis=1, keepdims=True) + TINY
    # Unlike the skewness and the kurtosis, these are hardly swayed by the mildest glitches.
    skew = np.abs(np.mean(bulk > 0, axis=1) - 0.5).max() / _SKEW_ERROR
    peakedness = (math.sqrt(2 / math.pi) - np.abs(bulk).mean(axis=1).min()) / _PEAK_ERROR
    return bool(max(skew, peakedness) < _SWAY + UNUSUAL / math.sqrt(bulk.shape[1]))


def _limits(values: Floats, departures: Floats, scales: Floats, sizes: Floats) -> Floats | None:
    """Set limits, which are tight if outliers do harm. Return None if those may be a source's."""
    n_rows = np.count_nonzero(~np.isnan(sizes[0, 0]))

    def shares(counted: Booleans) -> Floats:
        return np.sum(sizes**2, axis=(2, 3), where=counted, keepdims=True) / n_rows

    harms = shares(sizes > UNUSUAL).max(axis=(1, 2, 3)) - _GAUSSIAN_TAIL
    # A pattern of three rows has a third as many independent values.
    by_chance = FAR * np.sqrt(2 * _PATTERNS.sum(axis=1) / n_rows)
    loose = ROOM * np.nanmax(np.fmax(sizes, np.abs(departures)), axis=(2, 3), keepdims=True)
    if np.all(harms < np.maximum(_HARM, by_chance)):
        return loose
    # A fault shows in the innovations of other channels too, and of the rows beside it, but less.
    highest = np.fmax.reduce(sizes, axis=1, keepdims=True)
    is_far = np.pad(np.any(highest > FAR, axis=(0, 1)), [(0, 0), (1, 1)])
    is_mild = (sizes == highest) & (sizes > UNUSUAL) & ~np.any(_shifted(is_far), axis=0)
    mild = shares(is_mild) - _GAUSSIAN_TAIL
    limits = np.where(mild > _HARM / 3, UNUSUAL, FAR)

    # One witness for each piece, since the rows of a burst are not independent.
    outliers = np.fmax(*(sizes * (sizes > limits)))
    pieces = np.fmax.reduce(outliers, axis=0, initial=0.0).reshape(-1, _NEAR)
    rows = (_NEAR * np.arange(len(pieces)) + pieces.argmax(axis=1))[pieces.max(axis=1) > TRIMMED]
    witnesses = _leading(outliers, *np.divmod(rows, sizes.shape[3]))
    if _are_swells(sizes, witnesses):
        return loose
    if _are_steps(sizes, witnesses) or _are_beats(departures, witnesses):
        return None
    if _are_confined(departures, witnesses):
        return limits
    # Outliers in several channels must be far, and in no pattern that recurs.
    if shares(sizes > FAR).max() < _GREAT_HARM:
        return None
    return None if of_sources(values, departures, scales, rows).any() else limits


def _are_steps(sizes: Floats, outliers: Positions) -> bool:
    """Say whether most of several outliers are edges, as of a square wave.

    An edge looks like a spike in the rows on both sides of it, and less like an offset.
    """
    channels, stretches, rows = outliers
    spikes, offsets = sizes[:, channels, stretches, rows]
    neighbours = np.clip([rows - 1, rows + 1], 0, sizes.shape[3] - 1)
    beside = sizes[0, channels, stretches, neighbours].max(axis=0)
    count = np.count_nonzero((beside > _BESIDE * spikes) & (offsets < spikes))
    return bool(count > max(len(rows) / 2, _FEW))


def _are_beats(departures: Floats, outliers: Positions) -> bool:
    """Say whether several outliers repeat one waveform. It may reach a single channel."""
    length = departures.shape[2]
    reach = _NEAR // 2
    times = outliers.stretches * length + outliers.rows
    apart = np.diff(times, prepend=-_NEAR) > reach
    channels, stretches, rows = (indices[apart, None] for indices in outliers)
    around = np.clip(rows + np.arange(-reach, reach + 1), 0, length - 1)
    windows = np.nan_to_num(departures[channels, stretches, around])
    return len(windows) > _FEW and share_a_waveform(windows)


def _are_swells(sizes: Floats, outliers: Positions) -> bool:
    """Say whether outliers mostly swell over many rows, as blinks do.

    A fault looks as much like a spike as like an offset, or reaches its offset within three rows.
    """
    spikes, offsets = sizes[:, outliers.channels, outliers.stretches]
    rises = np.abs(offsets[:, 3:] - offsets[:, :-3])
    sudden = np.fmax.reduce(np.hstack([spikes, rises]), axis=1)
    gradual = sudden < _SUDDEN * np.fmax.reduce(offsets, axis=1)
    return bool(np.count_nonzero(gradual) > len(gradual) / 2)


def _are_confined(departures: Floats, outliers: Positions) -> bool:
    """Say whether the other channels are no louder at some outliers than anywhere else."""
    squares = np.minimum(departures**2, FAR**2)
    others = squares[:, outliers.stretches, outliers.rows]
    others[outliers.channels, np.arange(len(outliers.rows))] = np.nan
    counts = np.maximum(np.count_nonzero(~np.isnan(others), axis=1), 1)
    louder = np.nansum(others, axis=1) / counts - np.nanmean(squares, axis=(1, 2))
    spreads = np.nanstd(np.minimum(squares, UNUSUAL**2), axis=(1, 2))
    return bool(np.all(louder < TRIMMED * spreads / np.sqrt(counts)))


def _peaks(sizes: Floats, least: float) -> tuple[Integers, Integers]:
    """Find the stretches and rows where the largest of the sizes peaks, above a `least` height."""
    before, here, after = _shifted(np.fmax.reduce(sizes, axis=0, initial=0.0))
    stretches, rows = np.nonzero((here > least) & (here >= before) & (here > after))
    return stretches, rows + 1


def _shifted(values: Array) -> list[Array]:
    return [values[..., :-2], values[..., 1:-1], values[..., 2:]]


def _triples(values: Floats) -> Floats:
    """Stack each row of (channels, stretches, length) between its neighbours, in a column."""
    return np.concatenate(_shifted(values)).reshape(3 * len(values), -1)


def _leading(sizes: Floats, stretches: Integers, rows: Integers) -> Positions:
    """Find the largest of the sizes in each of some rows."""
    return Positions(np.nan_to_num(sizes[:, stretches, rows]).argmax(axis=0), stretches, rows)
