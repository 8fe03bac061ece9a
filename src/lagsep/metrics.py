"""How close an estimate is to a known mixing matrix, whatever the order and the signs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lagsep.arrays import Floats, Integers
from lagsep.errors import LagsepError

__all__ = [
    "Matching",
    "amari_index",
    "interference_index",
    "match_components",
    "minimum_distance_index",
]


class Matching(NamedTuple):
    """Which estimated component is which true source.

    ``estimated_mixing[:, order] * signs`` lines up with the true mixing matrix.

    Attributes
    ----------
    order : ndarray of shape (k,)
        The estimated component for each true source.
    signs : ndarray of shape (k,)
        1 or -1.

    Examples
    --------
    >>> estimate = np.array([[0, -1], [1, 0]])
    >>> order, signs = match_components(np.linalg.inv(estimate), np.eye(2))
    >>> np.allclose(estimate[:, order] * signs, np.eye(2))
    True
    """

    order: Integers
    signs: Floats


def match_components(unmixing: ArrayLike, mixing: ArrayLike) -> Matching:
    """Pair estimated components with true sources so that the most power is accounted for.

    Parameters
    ----------
    unmixing : array of shape (k, channels)
        The estimate.
    mixing : array of shape (channels, k)
        The truth, or another estimate.

    Returns
    -------
    Matching

    Examples
    --------
    The first component is the second source, and the second is the first with its sign turned:

    >>> match_components([[0, 2], [-1, 0]], np.eye(2))
    Matching(order=array([1, 0]), signs=array([-1.,  1.]))
    """
    from scipy.optimize import linear_sum_assignment

    gain = _gain(unmixing, mixing)
    sources, order = linear_sum_assignment(_shares(gain).T, maximize=True)
    return Matching(order, np.where(gain[order, sources] < 0, -1.0, 1.0))


def minimum_distance_index(unmixing: ArrayLike, mixing: ArrayLike) -> float:
    """Return the index of Ilmonen et al. 2010, eq. (3) of Illner et al.: 0 is perfect, 1 the worst.

    Parameters
    ----------
    unmixing : array of shape (k, channels)
    mixing : array of shape (channels, k)

    Returns
    -------
    float

    References
    ----------
    P. Ilmonen, K. Nordhausen, H. Oja and E. Ollila (2010). A new performance index for ICA:
    properties, computation and asymptotic analysis. Latent Variable Analysis and Signal
    Separation, 229-236.

    Examples
    --------
    >>> truth = lagsep.simulate.mixture("ar4", rng=0)
    >>> minimum_distance_index(lagsep.separate(truth.data).unmixing, truth.mixing) < 0.05
    True
    """
    shares = _shares(_gain(unmixing, mixing))
    # Adding up what is left over keeps the digits that k minus what is matched would lose.
    shares[match_components(unmixing, mixing).order, np.arange(len(shares))] = 0.0
    return float(np.sqrt(shares.sum() / max(len(shares) - 1, 1)))


def interference_index(unmixing: ArrayLike, mixing: ArrayLike) -> float:
    """Return the averaged interference, eq. (6) of Ziehe and Müller: 0 is perfect, 1 the worst.

    Parameters
    ----------
    unmixing : array of shape (k, channels)
    mixing : array of shape (channels, k)

    Returns
    -------
    float

    References
    ----------
    A. Ziehe and K.-R. Müller (1998). TDSEP: an efficient algorithm for blind separation using time
    structure. ICANN, 675-680.

    Examples
    --------
    One of two components holds half of the other source:

    >>> interference_index([[1, 0.5], [0, 1]], np.eye(2))
    0.25
    """
    return _row_interference(_gain(unmixing, mixing))


def amari_index(unmixing: ArrayLike, mixing: ArrayLike) -> float:
    """Return the Amari index: the mean of the averaged interference over rows and over columns.

    0 is perfect. It depends on the scale of the rows, so sources should have unit variance.

    Parameters
    ----------
    unmixing : array of shape (k, channels)
    mixing : array of shape (channels, k)

    Returns
    -------
    float

    Examples
    --------
    >>> amari_index([[1, 0.5], [0, 1]], np.eye(2))
    0.25
    """
    gain = _gain(unmixing, mixing)
    return (_row_interference(gain) + _row_interference(gain.T)) / 2


def _gain(unmixing: ArrayLike, mixing: ArrayLike) -> Floats:
    left = np.asarray(unmixing, np.float64)
    right = np.asarray(mixing, np.float64)
    if left.ndim != 2 or left.shape != right.shape[::-1]:
        raise LagsepError(
            f"Expected shapes (k, channels) and (channels, k), not {left.shape} and {right.shape}."
        )
    gain = left @ right
    if not (np.isfinite(gain).all() and gain.any(axis=1).all()):
        raise LagsepError("Each row of unmixing @ mixing must be finite and not all zero.")
    return gain


def _shares(gain: Floats) -> Floats:
    squares = (gain / np.abs(gain).max(axis=1, keepdims=True)) ** 2
    return squares / squares.sum(axis=1, keepdims=True)


def _row_interference(gain: Floats) -> float:
    sizes = np.abs(gain)
    largest = np.maximum(sizes.max(axis=1), np.finfo(float).tiny)
    return float(np.mean(sizes.sum(axis=1) / largest - 1) / max(len(sizes) - 1, 1))
