"""Stationary Gaussian ARMA processes of unit variance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from lagsep.arrays import Floats
from lagsep.errors import LagsepError, is_whole

Seed: TypeAlias = int | np.random.SeedSequence | np.random.Generator | None

#: Random processes have partial autocorrelations up to this size.
_REFLECTION = 0.7


@dataclass(frozen=True)
class ARMA:
    """The process ``z(t) = sum_j ar[j] z(t-1-j) + e(t) + sum_j ma[j] e(t-1-j)``.

    The signs are those of R's ``arima.sim``. The innovations e are normal, and scaled so that z
    has variance 1.

    Attributes
    ----------
    ar : sequence of float
        The autoregressive coefficients, which must be stable.
    ma : sequence of float
        The moving-average coefficients.

    Examples
    --------
    >>> ARMA([0.5]).autocorrelations(2).round(2)
    array([1.  , 0.5 , 0.25])
    """

    ar: Sequence[float] = ()
    ma: Sequence[float] = ()

    def __post_init__(self) -> None:
        for name in ("ar", "ma"):
            values = np.atleast_1d(np.asarray(getattr(self, name), np.float64))
            if values.ndim != 1 or not np.isfinite(values).all():
                raise LagsepError(
                    f"{name} must be a list of finite numbers, not {values.tolist()}."
                )
            object.__setattr__(self, name, tuple(values.tolist()))
        if (root := np.abs(np.roots([1.0, *np.negative(self.ar)])).max(initial=0)) > 1 - 1e-9:
            raise LagsepError(
                f"The AR coefficients {list(self.ar)} are not stable: a root of their recursion "
                f"has size {root:.3g}, and all must be below 1."
            )

    def autocorrelations(self, longest_lag: int) -> Floats:
        """Return the exact autocorrelations, of shape (longest_lag + 1,), from lag 0 on.

        Parameters
        ----------
        longest_lag : int
        """
        covariances = self._autocovariances(checked_count(longest_lag, "longest_lag", least=0))
        return covariances / covariances[0]

    def sample(self, n_samples: int, *, rng: Seed = None) -> Floats:
        """Draw a series of shape (n_samples,) that is stationary from its first sample.

        Parameters
        ----------
        n_samples : int
        rng : int or Generator, optional
        """
        length = checked_count(n_samples, "n_samples") + self.memory
        return self.driven_by(np.random.default_rng(rng).standard_normal(length))

    @property
    def memory(self) -> int:
        """How many values of noise it takes to reach the stationary state."""
        return len(self.ar) + len(self.ma)

    def driven_by(self, noise: Floats) -> Floats:
        """Turn white noise of variance 1 into the process, which comes out `memory` shorter.

        Parameters
        ----------
        noise : ndarray of shape (memory + samples,)
        """
        order = len(self.ar)
        series = self._recurse(self._start @ noise[:order], noise[order:])
        return np.convolve(series, self._weights, "valid")

    @cached_property
    def _weights(self) -> Floats:
        return np.array([1.0, *self.ma]) / np.sqrt(self._autocovariances(0)[0])

    @cached_property
    def _yule_walker(self) -> Floats:
        """The autocovariances of the AR part at lags 0 to its order, for innovations of 1."""
        lags = np.arange(len(self.ar) + 1)
        system = np.eye(len(lags))
        np.subtract.at(system, (lags[:, None], np.abs(lags[:, None] - lags[1:])), self.ar)
        return np.linalg.solve(system, np.eye(len(lags))[0])

    @cached_property
    def _start(self) -> Floats:
        """A square root of the covariance of the AR part's stationary state."""
        lags = np.arange(len(self.ar))
        try:
            return np.linalg.cholesky(self._yule_walker[np.abs(lags[:, None] - lags)])
        except np.linalg.LinAlgError:
            raise LagsepError(
                f"The AR coefficients {list(self.ar)} are too close to unstable to simulate."
            ) from None

    def _autocovariances(self, longest_lag: int) -> Floats:
        weights = np.array([1.0, *self.ma])
        reach = len(self.ma)
        further = self._recurse(self._yule_walker[1:], np.zeros(longest_lag + reach))
        lags = np.abs(np.arange(-reach, longest_lag + reach + 1))
        covariances = np.concatenate([self._yule_walker, further])[lags]
        return np.convolve(covariances, np.correlate(weights, weights, "full"), "valid")

    def _recurse(self, state: Floats, noise: Floats) -> Floats:
        """Run the autoregression on from its last values."""
        from scipy.signal import lfilter, lfiltic

        if not len(state) or not len(noise):
            return noise
        polynomial = np.append(1.0, np.negative(self.ar))
        return lfilter([1.0], polynomial, noise, zi=lfiltic([1.0], polynomial, state[::-1]))[0]


def random_ar(n_sources: int, order: int = 4, *, rng: Seed = None) -> list[ARMA]:
    """Draw stable autoregressions, with partial autocorrelations uniform on (-0.7, 0.7).

    Parameters
    ----------
    n_sources : int
    order : int
    rng : int or Generator, optional

    Returns
    -------
    list of ARMA

    Examples
    --------
    >>> lagsep.simulate.mixture(random_ar(5, order=2, rng=0), 1000, rng=0)
    <Mixture: 5 sources in 5 channels, 1,000 samples>
    """
    shape = checked_count(n_sources, "n_sources"), checked_count(order, "order")
    ar = np.random.default_rng(rng).uniform(-_REFLECTION, _REFLECTION, shape)
    for lag in range(1, order):  # Levinson's recursion, in place.
        ar[:, :lag] -= ar[:, [lag]] * ar[:, lag - 1 :: -1]
    return [ARMA(row) for row in ar.tolist()]


def checked_count(value: int, name: str, least: int = 1) -> int:
    """Refuse what is not a whole number of at least `least`."""
    if not is_whole(value, least):
        raise LagsepError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
