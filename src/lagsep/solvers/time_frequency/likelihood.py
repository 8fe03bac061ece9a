"""The loss of all sources: a blend of the terms, in shares that suit each source."""

from typing import NamedTuple

import numpy as np

from lagsep.arrays import Array, Booleans, Floats
from lagsep.solvers.time_frequency import terms
from lagsep.solvers.time_frequency.coefficients import Coefficients
from lagsep.solvers.time_frequency.terms import Bands, Evaluation, Merit
from lagsep.solvers.time_frequency.transform import Grid

#: Single samples suit spikes, short frames suit bursts, and long frames suit rhythms.
GRIDS = {"samples": Grid(1, 1), "short": Grid(8, 4), "long": Grid(64, 4)}
#: These are the long frames for sources that differ in the fine detail of their spectra.
_SHARP = Grid(256, 4)
#: Each grid has a term with a variance for each tile, under its own name. These are the other
#: terms, and the grids that they work on.
OTHER_TERMS = {"light": "samples", "white": "samples", "steady": "long"}

#: A term is left out unless it offers some sources this share of what their best term does,
_WORTHWHILE = 0.1
#: and the samples times that information exceed this for each source, and for four more. Chance
#: gives a Gaussian source 4 from its kurtosis, and a little more from its higher cumulants.
_SIGNIFICANT = 8


class Point(NamedTuple):
    """Unmixing rows, the sources' power by band on each grid, and the terms evaluated there."""

    rows: Floats
    bands: dict[str, Bands]
    terms: dict[str, Evaluation]


class Likelihood:
    """The loss on stretches of samples (k, stretches, length), or on one tile in `stride`.

    If the sources' spectra are sharp, its long frames are longer.

    Attributes
    ----------
    samples : int
    shares : dict of ndarray of shape (k,)
        Each source's share of the terms that are in use. They add up to 1.
    hessian : ndarray of shape (k, k)
        Like the shares, as of the last call of `adapt`.
    """

    def __init__(self, stretches: Array, mask: Booleans, is_sharp: bool, stride: int = 1) -> None:
        self._grids = GRIDS | {"long": _SHARP} if is_sharp else GRIDS
        self._stretches = stretches
        self._mask = mask
        self._stride = stride
        self._coefficients: dict[str, Coefficients] = {}
        self.samples = self.coefficients("samples").tiles
        self.shares: dict[str, Floats] = {}

    def coefficients(self, name: str) -> Coefficients:
        """Return those on one of the grids. They are computed when they are first wanted."""
        if name not in self._coefficients:
            grid = self._grids[name].fitted_to(self._mask.shape[1])
            self._coefficients[name] = Coefficients(grid, self._stretches, self._mask, self._stride)
        return self._coefficients[name]

    def evaluate(self, rows: Floats, thorough: bool = False) -> Point:
        """Evaluate the terms that are in use. `adapt` needs a `thorough` evaluation."""
        point = Point(rows, {}, {})
        for name in self.shares:
            self._add(point, name, thorough)
        return point

    def adapt(self, point: Point, try_all: bool = True) -> None:
        """Suit the loss to the sources at a point, and complete the point's terms.

        Unless it is to `try_all`, frames that were of no use so far stay out.
        """
        long = self.coefficients("long")
        frames = long.tiles * long.grid.frames
        self.smoothers = terms.choose_smoothers(self._bands(point, "long"), frames)
        point.terms.pop("steady", None)

        tried = [name for name in GRIDS if try_all or name == "samples" or name in self.shares]
        merits = {name: self._merit(point, name) for name in tried}
        kurtosis = point.terms["samples"].kurtosis
        assert kurtosis is not None
        # The information in a small excess of kurtosis is its square over 6.
        if self._is_significant(np.minimum(kurtosis - 3, 0.0) ** 2 / 6):
            merits["light"] = self._merit(point, "light")
            # The sum of two square waves is often zero, and so looks spiky too.
            spikes = merits["samples"]
            merits["samples"] = spikes._replace(weight=spikes.weight * (kurtosis > 3))
        self.shares = _shares(self._useful_weights(merits), len(point.rows))
        self.hessian = self._hessian(point, self.shares)
        self._adapted_at = point

    @property
    def least_contrast(self) -> float:
        """The samples times the contrast of the most alike pair: 1 / the variance of its angle."""
        return self.samples * float(_contrasts(self.hessian).min(initial=np.inf))

    def spare_the_spectrum(self) -> None:
        """Leave out the steady term, and so its long frames, if all sources have one spectrum."""
        shares = dict(self.shares)
        steady = shares.pop("steady", np.zeros(len(self.hessian)))
        shares["white"] = shares.get("white", 0.0) + steady
        hessian = self._hessian(self._adapted_at, shares)
        if np.all(_contrasts(hessian) > (1 - _WORTHWHILE) * _contrasts(self.hessian)):
            self.shares = shares
            self.hessian = hessian

    def take_over(self, coarse: "Likelihood") -> None:
        """Adopt the loss that suited fewer samples, in place of a call of `adapt`."""
        self.shares = coarse.shares
        self.hessian = coarse.hessian
        self.smoothers = coarse.smoothers

    def loss(self, point: Point) -> float:
        """Return the negative log-likelihood per sample."""
        total = sum(shares @ point.terms[name].loss for name, shares in self.shares.items())
        return float(total - np.linalg.slogdet(point.rows)[1])

    def gradient(self, point: Point) -> Floats:
        """Return the gradient for steps W <- (I + E) W, in which a row's scale does not matter."""
        gradient = np.zeros_like(point.rows)
        for name, shares in self.shares.items():
            gradient += shares[:, None] * point.terms[name].gradient
        gradient.flat[:: len(gradient) + 1] = 0.0
        return gradient

    def _add(self, point: Point, name: str, thorough: bool) -> Evaluation:
        """Evaluate a term at a point, unless that is done."""
        if name not in point.terms:
            grid = OTHER_TERMS.get(name, name)
            bands = self._bands(point, grid)
            if name == "steady":
                point.terms[name] = terms.steady(bands, self.smoothers)
            elif name == "white":
                point.terms[name] = terms.white(bands)
            elif name == "light":
                point.terms[name] = terms.light_tailed(self.coefficients(grid), bands, thorough)
            else:
                point.terms[name] = terms.tiled(self.coefficients(grid), bands, thorough)
        return point.terms[name]

    def _hessian(self, point: Point, shares: dict[str, Floats]) -> Floats:
        total = np.zeros_like(point.rows)
        for name, share in shares.items():
            hessian = self._add(point, name, thorough=True).hessian
            assert hessian is not None
            total += share[:, None] * hessian
        return total

    def _bands(self, point: Point, grid: str) -> Bands:
        if grid not in point.bands:
            point.bands[grid] = Bands(self.coefficients(grid), point.rows)
        return point.bands[grid]

    def _merit(self, point: Point, name: str) -> Merit:
        merit = self._add(point, name, thorough=True).merit
        assert merit is not None
        return merit

    def _useful_weights(self, merits: dict[str, Merit]) -> dict[str, Floats]:
        """Return the weights of those terms that are worth a pass over the data."""
        gains = {name: merit.information * (merit.weight > 0) for name, merit in merits.items()}
        least = _WORTHWHILE * np.max(list(gains.values()), axis=0)
        return {
            name: np.maximum(merits[name].weight, 0.0)
            for name, gain in gains.items()
            if self._is_significant(gain * (gain >= least))
        }

    def _is_significant(self, information: Floats) -> bool:
        return bool(self.samples * information.sum() > _SIGNIFICANT * (len(information) + 4))


def _contrasts(hessian: Floats) -> Floats:
    """Return the determinant of each pair's Hessian, which is zero for two equal Gaussians."""
    return (hessian * hessian.T - 1)[np.triu_indices(len(hessian), 1)]


def _shares(weights: dict[str, Floats], size: int) -> dict[str, Floats]:
    """Share out each source's loss, given the weights that the useful terms merit.

    Each grid gets an equal portion: on real recordings that is more accurate than the best single
    grid, whose model is never quite right. But tiles add only noise to a source that is steady,
    so what a source's weight does not claim of a portion goes to a Gaussian term.
    """
    grids = {OTHER_TERMS.get(name, name) for name in [*weights, "steady"]}
    portion = 1 / len(grids)
    shares = {}
    for name, weight in weights.items():
        if name in ("short", "long"):
            # A spectrum that slopes within a band looks a little like bursts. Discount that.
            weight = weight**2
        shares[name] = np.minimum(weight, portion)
    if "samples" in grids:
        # If the spectrum took this rest, sources would gain by trading places with one another.
        rest = portion - shares.get("samples", np.zeros(size))
        if "light" in shares:
            shares["light"] = np.minimum(shares["light"], rest)
            rest = rest - shares["light"]
        shares["white"] = rest
    shares["steady"] = 1 - sum(shares.values(), start=np.zeros(size))
    return {name: share for name, share in shares.items() if share.max() > np.finfo(np.float32).eps}
