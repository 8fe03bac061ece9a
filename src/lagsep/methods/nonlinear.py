"""Covariances of f(y_i(t)) with g(y_j(t + lag)): the functions, and how the covariances move."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Floats


class Function(NamedTuple):
    """A function and its derivative. It is zero at zero, so gaps stay gaps."""

    value: Callable[[Floats], Floats]
    derivative: Callable[[Floats], Floats]


class Term(NamedTuple):
    """One matrix of covariances, whose squared off-diagonal entries a criterion adds up."""

    f: str
    g: str
    lag: int = 0
    weight: float = 1.0


# For a Gaussian y: the slope of y exp(-y^2 / 2) on y, and the scales that give variance 1.
_LINEAR = 8**-0.5
_ODD = (27**-0.5 - 1 / 8) ** -0.5
_EVEN = (3**-0.5 - 1 / 2) ** -0.5


def bell(y: Floats, height: float) -> Floats:
    """Return height * exp(-y^2 / 2), in the precision of y."""
    # Far out, exp underflows into denormal numbers, on which arithmetic is very slow.
    exponent = np.minimum(y * y, 60.0)
    exponent *= -0.5
    np.exp(exponent, out=exponent)
    exponent *= height
    return exponent


FUNCTIONS = {
    "identity": Function(lambda y: y, np.ones_like),
    "square": Function(np.square, lambda y: 2 * y),
    "cube": Function(lambda y: y * y * y, lambda y: 3 * y * y),
    "tanh": Function(np.tanh, lambda y: 1 - np.tanh(y) ** 2),
    "logcosh": Function(lambda y: np.logaddexp(y, -y) - float(np.log(2)), np.tanh),
    "odd-bell": Function(
        lambda y: y * (bell(y, _ODD) - _ODD * _LINEAR),
        lambda y: (1 - y * y) * bell(y, _ODD) - _ODD * _LINEAR,
    ),
    "even-bell": Function(lambda y: bell(y, _EVEN) - _EVEN, lambda y: y * bell(y, -_EVEN)),
}


class Stretch:
    """Some samples of the components, and the functions of them that the terms name.

    Attributes
    ----------
    signals : ndarray of shape (k, samples)
    mask : ndarray of shape (samples,)
    length : int
        Pairs start in the first so many samples. The rest are there for the lags to reach.
    values : dict of ndarray of shape (k + 1, samples)
        With the mask as the last row, so that products of two hold their sums and counts too.
    """

    def __init__(self, rotation: Floats, samples: Floats, length: int, terms: Iterable[Term]):
        both = np.empty_like(samples)
        self.signals = np.matmul(rotation, samples[:-1], out=both[:-1])
        both[-1] = self.mask = samples[-1]
        self.length = length
        names = dict.fromkeys(name for term in terms for name in (term.f, term.g))
        self.values = {name: FUNCTIONS[name].value(both) for name in names}
        for values in self.values.values():
            values[-1] = self.mask

    @cached_property
    def derivatives(self) -> dict[str, Floats]:
        """The derivative of each function at each sample."""
        return {name: FUNCTIONS[name].derivative(self.signals) for name in self.values}

    def at(self, lag: int) -> slice:
        """Return the columns of the pairs' later ends or, for lag 0, of their earlier ones."""
        return slice(lag, lag + self.length)

    def factors(self, term: Term) -> tuple[Floats, Floats]:
        """Return f at the pairs' earlier ends and g at their later ones."""
        return self.values[term.f][:, self.at(0)], self.values[term.g][:, self.at(term.lag)]

    def own_sums(self, term: Term) -> Floats:
        """Return the sums (4, k), over each component by itself, that `sensitivities` needs."""
        now = self.at(0)
        later = self.at(term.lag)
        (f, g) = self.factors(term)
        return np.array(
            [
                self.derivatives[term.f][:, now] @ self.mask[now],
                np.vecdot(self.signals[:, now], g[:-1]),
                np.vecdot(f[:-1], self.signals[:, later]),
                self.derivatives[term.g][:, now] @ self.mask[now],
            ]
        )


def sensitivities(own_means: Floats) -> tuple[Floats, Floats]:
    """Return the derivatives of a term's entry [i, j] by E[i, j] and by E[j, i].

    They hold where the components are independent, and y becomes (I + E) y.
    """
    f_slope, g_echo, f_echo, g_slope = own_means
    return f_slope[:, None] * g_echo, f_echo[:, None] * g_slope
