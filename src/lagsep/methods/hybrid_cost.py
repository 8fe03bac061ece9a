"""The cost of Ziehe and Müller's eq. (4), and a guide to its true minimum, with their gradients."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from lagsep.arrays import Floats
from lagsep.methods.nonlinear import Stretch, Term, bell, sensitivities
from lagsep.parallel import in_tiles
from lagsep.solvers import fast
from lagsep.solvers.ascent import Expansion

#: The weights of the odd and the even part in Hyvärinen's approximation of negentropy.
_NEGENTROPY = np.array([[36 / (8 * 3**0.5 - 9)], [24 / (16 * 3**0.5 - 27)]])
#: Curvature per squared covariance in a component's row, as measured on EEG.
_DEPENDENCE = 0.3


@dataclass(frozen=True, slots=True)
class Cost:
    """Half of eq. (4) with its sign turned, up to a constant, as a function of the rotation.

    Attributes
    ----------
    stack : ndarray of shape (lags, k, k)
        The first term's covariances, times the root of its weight.
    samples : ndarray of shape (k + 1, samples)
        As in `Whitened`. The second term is computed in their precision.
    terms : sequence of Term
        The second term.
    """

    stack: Floats
    samples: Floats
    terms: Sequence[Term]

    def expansion(self, rotation: Floats) -> Expansion:
        """Evaluate in two passes over the samples: the covariances, and then their gradient."""
        rows = rotation.astype(self.samples.dtype)
        size = len(rotation)
        reach = max(term.lag for term in self.terms)

        def total(work: Any, *arguments: Any) -> list[Floats]:
            def tile(span: slice) -> Any:
                samples = self.samples[:, span.start : span.stop + reach]
                return work(Stretch(rows, samples, span.stop - span.start, self.terms), *arguments)

            parts = in_tiles(tile, self.samples.shape[1] - reach, 2 * size, self.samples)
            return [np.sum(part, axis=0, dtype=np.float64) for part in zip(*parts, strict=True)]

        (products,) = total(self._products)
        pairs = np.maximum(products[:, -1:, -1:], 1.0)
        f_means = products[:, :-1, -1:] / pairs
        g_means = products[:, -1:, :-1] / pairs
        covariances = (products[:, :-1, :-1] / pairs - f_means * g_means) * (1 - np.eye(size))
        weights = np.array([term.weight for term in self.terms])[:, None, None]
        squares = (weights * covariances**2).sum(axis=0)

        # The cost's derivatives by the products, of which the last row and column give the means.
        by_products = np.zeros_like(products)
        by_products[:, :-1, :-1] = inner = weights * covariances / pairs
        by_products[:, :-1, -1:] = -inner @ g_means.mT
        by_products[:, -1:, :-1] = -f_means.mT @ inner
        by_rotation, own = total(self._gradient, by_products.astype(rows.dtype))

        turns = np.array([np.subtract(*sensitivities(one)) for one in own / pairs])
        # That is all the curvature between independent sources. What dependence is left adds some.
        curvature = (weights * turns**2).sum(axis=0) / 2 + squares
        curvature += _DEPENDENCE * (squares + squares.T).sum(axis=0)
        value = float(squares.sum()) / 2
        error = 8 * float(np.finfo(rows.dtype).eps) * (value * weights.sum()) ** 0.5
        return _added(
            fast.expansion(self.stack, rotation),
            -value,
            -by_rotation / 2,
            curvature + curvature.T,
            error,
        )

    def _products(self, stretch: Stretch) -> tuple[list[Floats]]:
        return ([f @ g.T for f, g in map(stretch.factors, self.terms)],)

    def _gradient(self, stretch: Stretch, by_products: Floats) -> tuple[Floats, list[Floats]]:
        """Take the derivatives by the products back to each sample, and from there to E."""
        back = {name: np.zeros_like(stretch.signals) for name in stretch.values}
        for term, derivative in zip(self.terms, by_products, strict=True):
            f, g = stretch.factors(term)
            back[term.f][:, stretch.at(0)] += derivative[:-1] @ g
            back[term.g][:, stretch.at(term.lag)] += derivative.T[:-1] @ f
        for name, part in back.items():
            part *= stretch.derivatives[name]
        by_rotation = reduce(operator.iadd, back.values()) @ stretch.signals.T
        return by_rotation, [stretch.own_sums(term) for term in self.terms]


def guide_expansion(stack: Floats, samples: Floats, rotation: Floats) -> Expansion:
    """Evaluate how far the components are from white Gaussian noise, in nats.

    Eq. (4) has false minima, where the components are so well mixed that they look Gaussian.
    This criterion is at its lowest there, and its maximum is close to the true minimum.
    """
    rows = rotation.astype(samples.dtype)
    count = float(samples[-1].sum(dtype=np.float64))

    def tile(span: slice) -> Floats:
        signals = rows @ samples[:-1, span]
        even = bell(signals, 1.0)
        odd = signals * even
        sums = np.array([odd @ samples[-1, span], even @ samples[-1, span]])
        slopes = np.array([(even - signals * odd) @ signals.T, -(odd @ signals.T)])
        return np.concatenate([slopes, sums[:, :, None]], axis=2)

    means = (
        np.array(in_tiles(tile, samples.shape[1], len(rows), samples), np.float64).sum(0) / count
    )
    departures = means[:, :, -1] - [[0.0], [0.5**0.5]]
    negentropies = (_NEGENTROPY * departures**2).sum(axis=0)
    derivative = ((_NEGENTROPY * departures)[:, :, None] * means[:, :, :-1]).sum(axis=0)
    # Turning a source away by an angle a leaves about cos(a)^8 of its negentropy.
    curvature = 4 * (negentropies[:, None] + negentropies)
    error = 8 * float(np.finfo(rows.dtype).eps)
    return _added(fast.expansion(stack, rotation), negentropies.sum(), derivative, curvature, error)


def _added(
    linear: Expansion, value: float, derivative: Floats, curvature: Floats, error: float
) -> Expansion:
    """Add to the first term another, which changes by 2 sum(derivative * E), to within `error`."""
    gradient = (derivative - derivative.T).ravel()
    both = (
        1 / linear.precondition(np.ones(derivative.size)) + curvature.ravel() + 2 * np.abs(gradient)
    )
    return Expansion(
        linear.value + value,
        linear.gradient + gradient,
        lambda direction: direction / both,
        linear.rounding + error,
        linear.noise + error / 64,
    )
