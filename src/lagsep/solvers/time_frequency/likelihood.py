"""The loss of all sources: a blend of the terms, in shares that suit each source."""

from typing import Literal, NamedTuple

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, Integers
from lagsep.solvers.time_frequency import terms
from lagsep.solvers.time_frequency.coefficients import Coefficients
from lagsep.solvers.time_frequency.terms import Bands, Evaluation, Merit
from lagsep.solvers.time_frequency.transform import Grid

#: Single samples suit spikes, short frames suit bursts, and long frames suit rhythms.
GRIDS = {"samples": Grid(1, 1), "short": Grid(16, 2), "long": Grid(64, 4)}
#: These are the long frames for sources that differ in the fine detail of their spectra.
_SHARP = Grid(256, 4)
#: Bands are fewer if their covariances would hold more values than the samples, and than this.
_SMALL = 1 << 23

#: A term is left out unless it offers some sources this share of what their best term does,
_WORTHWHILE = 0.1
#: and the samples times that information exceed this for each source, and for four more. Chance
#: gives a Gaussian source 4 from its kurtosis, and a little more from its higher cumulants.
_SIGNIFICANT = 8
#: Spectra with this contrast are far apart. Fully mixed sources have none by any term.
_DISTINCT = 1.0
#: A source bursts if tiles of frames merit this weight: halfway from steady to their own model.
_BURSTS = 0.5


class Term(NamedTuple):
    """One model of the sources' coefficients on one of the `GRIDS`."""

    grid: str
    model: Literal["steady", "tiled", "light", "skewed"]


_WHITE = Term("samples", "steady")
_SPIKY = Term("samples", "tiled")
_LIGHT = Term("samples", "light")
_SKEWED = Term("samples", "skewed")
_SPECTRUM = Term("long", "steady")


class Point(NamedTuple):
    """Unmixing rows, and the terms evaluated there."""

    rows: Floats
    terms: dict[Term, Evaluation]


class Likelihood:
    """The loss on stretches of samples (k, stretches, length), or on one tile in `stride`.

    If the sources' spectra are sharp, its long frames are longer.

    Attributes
    ----------
    samples : int
    shares : dict of ndarray of shape (k,)
        Each source's share of the terms that are in use. They add up to 1.
    hessian : ndarray of shape (k, k)
        As of the last call of `adapt` or `curve_at`.
    """

    def __init__(self, stretches: Array, mask: Booleans, is_sharp: bool, stride: int = 1) -> None:
        self._grids = GRIDS | {"long": _SHARP} if is_sharp else GRIDS
        self._stretches = stretches
        self._mask = mask
        self._stride = stride
        self._coefficients: dict[str, Coefficients] = {}
        self.samples = self.coefficients("samples").tiles
        self._latest_rows: Floats | None = None
        self._latest_bands: dict[str, Bands] = {}
        self._smoothers: dict[str, Integers] = {}
        self.shares: dict[Term, Floats] = {}

    def coefficients(self, name: str) -> Coefficients:
        """Return those on one of the grids. They are computed when they are first wanted."""
        if name not in self._coefficients:
            size, count, length = self._stretches.shape
            most_bands = max(count * length // size, _SMALL // size**2, 1)
            wanted = self._grids[name]
            grid = Grid(min(wanted.bands, most_bands), wanted.frames).fitted_to(length)
            self._coefficients[name] = Coefficients(grid, self._stretches, self._mask, self._stride)
        return self._coefficients[name]

    def evaluate(self, rows: Floats, thorough: bool = False) -> Point:
        """Evaluate the terms that are in use. `adapt` needs a `thorough` evaluation."""
        point = Point(rows, {})
        for term in self.shares:
            self._add(point, term, thorough)
        return point

    def adapt(self, point: Point, try_all: bool = True) -> None:
        """Suit the loss to the sources at a point, and complete the point's terms.

        Unless it is to `try_all`, frames that were of no use so far stay out.
        """
        self._smoothers = {}
        for grid in GRIDS:
            point.terms.pop(Term(grid, "steady"), None)

        tiled = [Term(grid, "tiled") for grid in GRIDS]
        tried = [term for term in tiled if try_all or term == _SPIKY or term in self.shares]
        merits = {term: self._merit(point, term) for term in tried}
        kurtosis = point.terms[_SPIKY].kurtosis
        assert kurtosis is not None
        # The information in a small excess of kurtosis is its square over 6.
        if self._is_significant(np.minimum(kurtosis - 3, 0.0) ** 2 / 6):
            light = self._merit(point, _LIGHT)
            if not self._spectra_do_better(point, light.weight > 0):
                merits[_LIGHT] = light
            # The sum of two square waves is often zero, and so looks spiky too.
            spikes = merits[_SPIKY]
            merits[_SPIKY] = spikes._replace(weight=spikes.weight * (kurtosis > 3))
        # It comes first, since the difference of two skewed sources can be spikier than either.
        merits = {_SKEWED: self._merit_of_skewness(point, merits)} | merits
        self.shares = _shares(self._useful_weights(merits), len(point.rows))
        self.hessian = self._hessian(point, self.shares)

    def curve_at(self, point: Point) -> None:
        """Measure the Hessian again, at a thorough evaluation, and keep the loss as it is."""
        self.hessian = self._hessian(point, self.shares)

    @property
    def contrasts(self) -> Floats:
        """The determinant of each pair's Hessian, of shape (k, k)."""
        return self.hessian * self.hessian.T - 1

    @property
    def least_contrast(self) -> float:
        """The samples times the contrast of the most alike pair: 1 / the variance of its angle."""
        return self.samples * float(_contrasts(self.hessian).min(initial=np.inf))

    def spare_the_spectrum(self, point: Point) -> None:
        """Leave out the spectra, and so their long frames, if all sources have one spectrum."""
        shares = dict(self.shares)
        steady = shares.pop(_SPECTRUM, np.zeros(len(self.hessian)))
        shares[_WHITE] = shares.get(_WHITE, 0.0) + steady
        hessian = self._hessian(point, shares)
        if np.all(_contrasts(hessian) > (1 - _WORTHWHILE) * _contrasts(self.hessian)):
            self.shares = shares
            self.hessian = hessian

    def take_over(self, coarse: "Likelihood") -> None:
        """Adopt the loss that suited fewer samples, in place of a call of `adapt`."""
        self.shares = coarse.shares
        self.hessian = coarse.hessian
        self._smoothers = coarse._smoothers

    def loss(self, point: Point) -> float:
        """Return the negative log-likelihood per sample."""
        total = sum(shares @ point.terms[term].loss for term, shares in self.shares.items())
        return float(total - np.linalg.slogdet(point.rows)[1])

    def gradient(self, point: Point) -> Floats:
        """Return the gradient for steps W <- (I + E) W, in which a row's scale does not matter."""
        gradient = np.zeros_like(point.rows)
        for term, shares in self.shares.items():
            gradient += shares[:, None] * point.terms[term].gradient
        gradient.flat[:: len(gradient) + 1] = 0.0
        return gradient

    def _add(self, point: Point, term: Term, thorough: bool) -> Evaluation:
        """Evaluate a term at a point, unless that is done."""
        if term not in point.terms:
            point.terms[term] = self._evaluated(term, self._bands(point, term.grid), thorough)
        return point.terms[term]

    def _evaluated(self, term: Term, bands: Bands, thorough: bool) -> Evaluation:
        coefficients = self.coefficients(term.grid)
        if term.model == "tiled":
            return terms.tiled(coefficients, bands, thorough)
        if term.model == "light":
            return terms.light_tailed(coefficients, bands, thorough)
        if term.model == "skewed":
            return terms.skewed(coefficients, bands)
        if term.grid not in self._smoothers:
            frames = coefficients.tiles * coefficients.grid.frames
            self._smoothers[term.grid] = terms.choose_smoothers(bands, frames)
        return terms.steady(bands, self._smoothers[term.grid])

    def _hessian(self, point: Point, shares: dict[Term, Floats]) -> Floats:
        total = np.zeros_like(point.rows)
        for term, share in shares.items():
            hessian = self._add(point, term, thorough=True).hessian
            assert hessian is not None
            total += share[:, None] * hessian
        return total

    def _spectra_do_better(self, point: Point, is_light: Booleans) -> bool:
        """Say whether the spectra tell every pair apart better than light tails do.

        Light tails can then only mislead, as the harmonics of a tone have dependent fourth moments.
        """
        by_spectra = self._hessian(point, {_SPECTRUM: np.ones(len(is_light))})
        light = is_light.astype(float)
        by_tails = self._hessian(point, {_LIGHT: light, _WHITE: 1 - light})
        return bool(np.all(_contrasts(by_spectra) >= np.maximum(_contrasts(by_tails), _DISTINCT)))

    def _bands(self, point: Point, grid: str) -> Bands:
        """Return the sources' power by band. Only the latest point's is kept, as it is large."""
        if point.rows is not self._latest_rows:
            self._latest_rows = point.rows
            self._latest_bands.clear()
        if grid not in self._latest_bands:
            self._latest_bands[grid] = Bands(self.coefficients(grid), point.rows)
        return self._latest_bands[grid]

    def _merit(self, point: Point, term: Term) -> Merit:
        merit = self._add(point, term, thorough=True).merit
        assert merit is not None
        return merit

    def _merit_of_skewness(self, point: Point, others: dict[Term, Merit]) -> Merit:
        """Return it for steady sources. Of one that bursts, the loudest bursts would decide.

        It fades as the bursts grow, since a term that came and went would never let a fit settle.
        """
        merit = self._merit(point, _SKEWED)
        steadiness = np.ones(len(point.rows))
        for term, other in others.items():
            if term.grid != "samples":
                steadiness = np.minimum(steadiness, 1 - other.weight / _BURSTS)
        share = np.maximum(steadiness, 0.0)
        if light := others.get(_LIGHT):
            # A source with two values merits any weight, however little skewed it is.
            share *= (light.weight <= 0) | (merit.information >= _WORTHWHILE * light.information)
        return merit._replace(weight=share * merit.weight)

    def _useful_weights(self, merits: dict[Term, Merit]) -> dict[Term, Floats]:
        """Return the weights of those terms that are worth a pass over the data."""
        gains = {term: merit.information * (merit.weight > 0) for term, merit in merits.items()}
        least = _WORTHWHILE * np.max(list(gains.values()), axis=0)
        return {
            term: np.maximum(merits[term].weight, 0.0)
            for term, gain in gains.items()
            if self._is_significant(gain * (gain >= least))
        }

    def _is_significant(self, information: Floats) -> bool:
        size = self._stretches.shape[0]
        return bool(self.samples * information.sum() > _SIGNIFICANT * (size + 4))


def _contrasts(hessian: Floats) -> Floats:
    """Return the determinant of each pair's Hessian, which is zero for two equal Gaussians."""
    return (hessian * hessian.T - 1)[np.triu_indices(len(hessian), 1)]


def _shares(weights: dict[Term, Floats], size: int) -> dict[Term, Floats]:
    """Share out each source's loss, given the weights that the useful terms merit.

    Each grid gets an equal portion: on real recordings that is more accurate than the best single
    grid, whose model is never quite right. But tiles add only noise to a source that is steady,
    so what a source's weights do not claim of a portion goes to the steady term. That is on the
    same grid. A finer one gives a lower loss, and sources would trade places without end to get it.
    """
    grids = dict.fromkeys(term.grid for term in [*weights, _SPECTRUM])
    rest = {grid: np.full(size, 1 / len(grids)) for grid in grids}
    shares = {}
    for term, weight in weights.items():
        if term.grid != "samples":
            # A spectrum that slopes within a band looks a little like bursts. Discount that.
            weight = weight**2
        shares[term] = np.minimum(weight, rest[term.grid])
        rest[term.grid] -= shares[term]
    shares |= {Term(grid, "steady"): share for grid, share in rest.items()}
    return {term: share for term, share in shares.items() if share.max() > np.finfo(np.float32).eps}
