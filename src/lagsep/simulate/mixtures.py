"""Mixing matrices, and mixtures that keep their truth."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from lagsep.arrays import Booleans, Floats
from lagsep.conventions import conventional_order, conventional_signs
from lagsep.errors import LagsepError, choose, counted
from lagsep.limits import check_memory
from lagsep.simulate.illner import MODELS, PATTERNS
from lagsep.simulate.processes import ARMA, Seed, checked_count, random_ar
from lagsep.spectra import sample_autocorrelations
from lagsep.statistics import Lags, resolve_lags

#: The logarithm of shared volatility, which swells and fades over some hundreds of samples.
_VOLATILITY = ARMA([0.995])
#: Only a pattern that allows no full rank fails so many draws, unless all entries have one size.
_DRAWS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Mixture:
    """Simulated data and the truth behind them: ``data = sources @ mixing.T``.

    Attributes
    ----------
    data : ndarray of shape (samples, channels)
    sources : ndarray of shape (samples, k)
        Of unit variance: in theory if they come from `processes`, and otherwise in the sample.
    mixing : ndarray of shape (channels, k)
    processes : tuple of ARMA
        One per source, or none if the sources are not all ARMA.
    notes : list of str
        What was assumed, or stood in for.

    Examples
    --------
    >>> truth = lagsep.simulate.mixture("ar4", rng=0)
    >>> np.allclose(truth.data, truth.sources @ truth.mixing.T)
    True
    """

    data: Floats
    sources: Floats
    mixing: Floats
    processes: tuple[ARMA, ...] = ()
    notes: list[str] = field(default_factory=list)

    @property
    def zeros(self) -> Booleans:
        """Where a source does not reach a channel, of shape (channels, k)."""
        return self.mixing == 0

    def autocorrelations(self, longest_lag: int) -> Floats:
        """Return those of the sources, (k, longest_lag + 1): exact, if there are `processes`.

        Parameters
        ----------
        longest_lag : int
        """
        if self.processes:
            return np.array([process.autocorrelations(longest_lag) for process in self.processes])
        longest_lag = checked_count(longest_lag, "longest_lag", least=0)
        return sample_autocorrelations(self.sources.T[:, None], longest_lag)

    def ordered(self, lags: Lags) -> Self:
        """Return the same data, with the truth in the order and signs that a fit aims for.

        Chance can still swap two sources of like strength in a fit, or flip a column whose sum is
        near zero. `lagsep.metrics.match_components` undoes that.

        Parameters
        ----------
        lags : int or sequence of int
            The lags of the fit. K means 1..K.
        """
        columns = list(resolve_lags(lags, None))
        order = conventional_order(self.autocorrelations(max(columns))[:, columns])
        signs = conventional_signs(self.mixing)[order]
        return replace(
            self,
            sources=self.sources[:, order] * signs,
            mixing=self.mixing[:, order] * signs + 0.0,  # Adding 0 turns -0.0 into 0.0.
            processes=self.processes and tuple(self.processes[source] for source in order),
        )

    def __repr__(self) -> str:
        return (
            f"<Mixture: {counted(self.mixing.shape[1], 'source')} in "
            f"{counted(len(self.mixing), 'channel')}, {counted(len(self.data), 'sample')}>"
        )


def mixture(
    model: str | int | Sequence[ARMA] = "ar4",
    n_samples: int = 10_000,
    mixing: ArrayLike | None = None,
    *,
    volatility: float = 0.0,
    rng: Seed = None,
) -> Mixture:
    """Draw independent ARMA sources and mix them.

    Parameters
    ----------
    model : {"ar4", "arma", "mixed", "close"}, int or sequence of ARMA
        One of Illner's models (i) to (iv), a number of random AR(4) sources, or the processes.
    n_samples : int
    mixing : array of shape (channels, k), optional
        By default square, with entries uniform on (-1, 1). `mixing_matrix` draws one with zeros.
    volatility : float
        Make the sources swell and fade together, as real ones do: their innovations are scaled by
        one envelope, whose logarithm is AR(0.995) with this standard deviation. 0.7 is strong.
        Variances and autocorrelations stay as they are, but the sources are no longer independent.
    rng : int or Generator, optional

    Returns
    -------
    Mixture

    References
    ----------
    K. Illner et al. (2015). Model selection using limiting distributions of second-order blind
    source separation algorithms. Signal Processing. doi:10.1016/j.sigpro.2015.01.017.

    Examples
    --------
    >>> truth = mixture("ar4", 5000, rng=0)
    >>> truth.data.shape, truth.mixing.shape
    ((5000, 3), (3, 3))
    """
    rng = np.random.default_rng(rng)
    processes = _processes(model, rng)
    if not 0 <= volatility <= 3:
        raise LagsepError(f"The volatility must be from 0 to 3, not {volatility}.")
    check_length(n_samples, len(processes))
    mixing = _given_or_random(mixing, len(processes), rng)

    lead = max(process.memory for process in processes)
    envelope: Floats | None = None
    notes = []
    if volatility:
        envelope = np.exp(volatility * (_VOLATILITY.sample(lead + n_samples, rng=rng) - volatility))
        notes.append(
            f"The sources swell and fade together (log standard deviation {volatility:g})."
        )
    sources = np.empty((len(processes), n_samples))
    for source, process in zip(sources, processes, strict=True):
        noise = rng.standard_normal(process.memory + n_samples)
        source[:] = process.driven_by(
            noise if envelope is None else noise * envelope[-len(noise) :]
        )
    return Mixture(sources.T @ mixing.T, sources.T, mixing, processes, notes)


def mix(sources: ArrayLike, mixing: ArrayLike | None = None, *, rng: Seed = None) -> Mixture:
    """Standardise given sources and mix them.

    Parameters
    ----------
    sources : array of shape (samples, k)
    mixing : array of shape (channels, k), optional
        By default square, with entries uniform on (-1, 1).
    rng : int or Generator, optional

    Returns
    -------
    Mixture

    Examples
    --------
    >>> time = np.arange(1000)
    >>> mix(np.column_stack([np.sin(time / 5), time % 40]), [[1, 0], [1, 1], [0, 1]])
    <Mixture: 2 sources in 3 channels, 1,000 samples>
    """
    values = np.asarray(sources, np.float64)
    if values.ndim != 2 or not 0 < values.shape[1] < len(values):
        raise LagsepError(f"Expected sources of shape (samples, k), not {values.shape}.")
    usable = np.isfinite(values).all(axis=0) & (values != values[0]).any(axis=0)
    if not usable.all():
        raise LagsepError(f"Source {usable.argmin()} is constant, or has NaN or infinite values.")
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    mixing = _given_or_random(mixing, values.shape[1], rng)
    return Mixture(values @ mixing.T, values, mixing)


def mixing_matrix(
    zeros: int | str | ArrayLike, low: float = 0.1, high: float = 1.0, *, rng: Seed = None
) -> Floats:
    """Draw a mixing matrix of full column rank, with given zeros.

    Parameters
    ----------
    zeros : boolean array of shape (channels, k), {"h1", "h2", "h3", "h4"} or int
        True where a source must not reach a channel; or one of Illner's 3 × 3 patterns; or the
        size of a square matrix without zeros.
    low, high : float
        The other entries have a random sign, and a size uniform between these.
    rng : int or Generator, optional

    Returns
    -------
    ndarray of shape (channels, k)

    Examples
    --------
    >>> zeros = np.array([[False, True], [False, False]])
    >>> np.array_equal(mixing_matrix(zeros, rng=0) == 0, zeros)
    True
    """
    mask = _as_mask(zeros)
    if not (0 <= low <= high < np.inf and high > 0):
        raise LagsepError(f"Expected 0 <= low <= high with high above 0, not {low} and {high}.")
    rng = np.random.default_rng(rng)
    for draw in range(_DRAWS):
        entries = rng.uniform(low, high, mask.shape) * (2 * rng.integers(2, size=mask.shape) - 1)
        mixing = np.where(mask, 0.0, entries)
        if np.linalg.matrix_rank(mixing) == mask.shape[1]:
            return mixing
        if not draw and (rank := _largest_rank(mask)) < mask.shape[1]:
            raise LagsepError(
                f"With these zeros a {len(mask)} × {mask.shape[1]} matrix has rank {rank} at most, "
                "so its sources cannot be separated. Each needs a channel of its own to reach."
            )
    raise LagsepError(f"{_DRAWS} draws with these zeros were all numerically singular.")


def check_length(n_samples: int, n_sources: int) -> None:
    """Refuse a length that is no count, or too long to hold."""
    size = checked_count(n_samples, "n_samples") * n_sources
    check_memory(size, "The simulated sources", "Ask for fewer samples.")


def _processes(model: object, rng: Seed) -> tuple[ARMA, ...]:
    if isinstance(model, str):
        return choose(MODELS, model, "model")
    if isinstance(model, int | np.integer):
        return tuple(random_ar(int(model), rng=rng))
    if isinstance(model, Sequence) and model and all(isinstance(item, ARMA) for item in model):
        return tuple(model)
    raise LagsepError("A model must be a name, a number of sources, or a list of ARMA.")


def _as_mask(zeros: int | str | ArrayLike) -> Booleans:
    if isinstance(zeros, str):
        return choose(PATTERNS, zeros, "zero pattern")
    mask = np.asarray(zeros)
    if mask.ndim == 0:
        size = checked_count(mask.item(), "The size of the matrix")
        check_memory(size**2, "The mixing matrix", "Ask for fewer sources.")
        return np.zeros((size, size), bool)
    # Zeros and ones would leave it open whether a 0 marks a zero or means False.
    if mask.ndim != 2 or mask.dtype != bool or not mask.size:
        raise LagsepError(
            "The zeros must be a boolean matrix (channels, k) that is True at each zero, "
            f"not {mask.dtype} of shape {mask.shape}."
        )
    return mask


def _largest_rank(zeros: Booleans) -> int:
    """Count the non-zero entries that can be chosen with no two in one row or column."""
    from scipy.optimize import linear_sum_assignment

    return int(np.count_nonzero(~zeros[linear_sum_assignment(zeros)]))


def _given_or_random(mixing: ArrayLike | None, n_sources: int, rng: Seed) -> Floats:
    if mixing is None:
        return mixing_matrix(n_sources, low=0.0, rng=rng)
    matrix = np.asarray(mixing)
    if matrix.dtype.kind not in "fiu" or not np.isfinite(matrix).all():
        raise LagsepError("The mixing matrix must be finite numbers. For zeros, see mixing_matrix.")
    if matrix.ndim != 2 or matrix.shape[1] != n_sources:
        raise LagsepError(
            f"Expected a mixing matrix of shape (channels, {n_sources}), not {matrix.shape}."
        )
    return matrix.astype(np.float64)
