"""The terms of the loss. Each is a model of the sources' variances, and none minds their scale.

For unmixing rows W and sources y = W x, a term gives each source's negative log-likelihood per
sample. After a small step W <- (I + E) W, source i's changes by the sum over j of
``gradient[i, j] * E[i, j] + hessian[i, j] * E[i, j] ** 2 / 2``, if the sources are independent.
"""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Array, Floats, Integers, namespace, on_device_of, to_numpy
from lagsep.solvers.time_frequency.coefficients import Coefficients

#: This share of a source's mean power is added to every variance. Whatever is weaker, such as
#: sensor noise or sources beyond the number of channels, cannot then steer the fit.
FLOOR = 0.15
#: A tile's few coefficients say little of its variance, so this share of its band's is added too.
PRIOR = 0.1
#: The standard deviations of the kernels that may smooth a spectrum, as shares of the whole band.
#: None is flat: two white sources would feel no pull, and their refits would not show them lost.
_WIDTHS = (0, 1 / 256, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4)
#: Two more kernels, for spectra like 1/f, have these shares of their own frequency.
_RELATIVE_WIDTHS = (1 / 8, 1 / 2)
#: A source gets a kernel of its own if that raises its log-likelihood by more than this.
_OWN_KERNEL = 10


class Merit(NamedTuple):
    """What a term's score adds to a Gaussian's, for each source (Pham and Garat 1997).

    Attributes
    ----------
    weight : ndarray of shape (k,)
        The multiple of the score that is nearest to the true one: about 1 where the term's model
        holds, 0 for a steady Gaussian source, and negative for tails of the opposite kind.
    information : ndarray of shape (k,)
        The Fisher information per sample that this multiple gains.
    """

    weight: Floats
    information: Floats

    @classmethod
    def of(cls, excess: Floats, variance: Floats) -> "Merit":
        """Take, for a score psi of a standard y, E[psi'] - E[psi y] and E[psi^2] - E[psi y]^2.

        The first is zero for a Gaussian, by Stein's lemma. The second is the power of what is not
        linear in psi, of which a source with two values, such as a square wave, has none.
        """
        weight = excess / np.maximum(variance, np.finfo(np.float32).eps)
        return cls(weight, np.clip(weight, -1, 1) * excess)


class Evaluation(NamedTuple):
    """A term at one unmixing matrix.

    Attributes
    ----------
    loss : ndarray of shape (k,)
    gradient : ndarray of shape (k, k)
    band_weights : ndarray of shape (bands, k)
        The part of the score that is linear: each coefficient times its band's weight.
    priors : ndarray of shape (bands, k), or None
        What a term of tiles adds to their mean squares.
    hessian : ndarray of shape (k, k), or None
    merit : Merit or None
    kurtosis : ndarray of shape (k,), or None
        That of the coefficients, if a tile is one of them. These three need a thorough evaluation.
    even : ndarray of shape (2, k), or None
        The score's constant, and its multiple of the squared coefficient.
    """

    loss: Floats
    gradient: Floats
    band_weights: Floats
    priors: Floats | None = None
    hessian: Floats | None = None
    merit: Merit | None = None
    kurtosis: Floats | None = None
    even: Floats | None = None


class Bands:
    """The power (bands, k) of the sources that some rows give, from the bands' covariances."""

    def __init__(self, coefficients: Coefficients, rows: Floats) -> None:
        covariances = coefficients.covariances
        self.rows = rows
        self.single = on_device_of(rows.astype(np.float32), covariances)
        self.images = self.single @ covariances
        powers = namespace(covariances).vecdot(self.images, self.single)
        self.powers = to_numpy(powers).astype(np.float64)
        self.floors = FLOOR * _over_bands(self.powers)

    def gradient(self, weights: Floats) -> Floats:
        """Return the mean over bands of weights[band, i] times the covariance of y_i and y_j."""
        xp = namespace(self.images)
        by_source = on_device_of(weights.T[:, None, :].astype(np.float32), self.images)
        weighted = by_source @ xp.permute_dims(self.images, (1, 0, 2))
        return to_numpy(weighted)[:, 0] @ self.rows.T / len(weights)

    def hessian(self, weights: Floats) -> Floats:
        """Return the mean over bands of weights[band, i] times the power of y_j."""
        return weights.T @ self.powers / len(weights)


def steady(bands: Bands, smoothers: Integers) -> Evaluation:
    """Evaluate steady Gaussian sources, each with its spectrum smoothed by one of the kernels.

    The loss is half the mean logarithm of the spectrum, as in Whittle's likelihood. With one band,
    this term only decorrelates the sources.
    """
    kernels, _ = _kernels(len(bands.powers))
    used = [(kernels[index], smoothers == index) for index in set(smoothers.tolist())]
    variances = sum(kernel @ bands.powers * users for kernel, users in used) + bands.floors
    precisions = 1 / variances
    weights = sum(kernel.T @ precisions * users for kernel, users in used)
    weights += FLOOR * _over_bands(precisions)
    loss = _over_bands(np.log(variances)) / 2
    return Evaluation(loss, bands.gradient(weights), weights, hessian=bands.hessian(weights))


def choose_smoothers(bands: Bands, frames: int) -> Integers:
    """Choose each source's kernel by Akaike's criterion, for so many frames.

    Sources share one unless the evidence is decisive. Two that are nearly alike would otherwise
    mix, so as to put what detail there is under the narrower kernel. But a tone's narrow kernel
    would make chance look like a difference between two white sources beside it.
    """
    kernels, freedom = _kernels(len(bands.powers))
    powers = bands.powers + bands.floors
    smooth = kernels @ powers
    misfit = frames / 2 * (np.log(smooth) + powers / smooth).sum(axis=1)
    criteria = misfit + freedom[:, None]
    shared = criteria.sum(axis=1).argmin()
    criteria[shared] -= _OWN_KERNEL
    return criteria.argmin(axis=0)


@lru_cache(maxsize=8)
def _kernels(bands: int) -> tuple[Floats, Floats]:
    """Return Gaussian smoothers (kernels, bands, bands), and their degrees of freedom."""
    centres = np.arange(bands)
    widths = np.vstack(
        [np.outer(_WIDTHS, np.full(bands, bands)), np.outer(_RELATIVE_WIDTHS, centres + 0.5)]
    )
    widths = np.maximum(widths, 0.1)[:, :, None]
    kernels = np.zeros((len(widths), bands, bands))
    for image in centres, -1 - centres, 2 * bands - 1 - centres:  # A spectrum reflects at its ends.
        kernels += np.exp(-0.5 * np.minimum(((centres[:, None] - image) / widths) ** 2, 100))
    kernels /= kernels.sum(axis=2, keepdims=True)
    return kernels, np.trace(kernels, axis1=1, axis2=2)


def tiled(coefficients: Coefficients, bands: Bands, thorough: bool) -> Evaluation:
    """Evaluate sources with a variance of their own in each tile.

    With P a tile's mean square, the loss is half the mean over tiles of log(P + prior), which is
    a multivariate Student likelihood. A coefficient y has the score u y, with
    u = 1 / (P + prior).
    """
    frames = coefficients.grid.frames
    priors = PRIOR * bands.powers + bands.floors
    offsets = on_device_of((frames * priors.T[:, :, None]).astype(np.float32), bands.single)
    measure = partial(_sum_tiles, bands.single, offsets, frames, thorough)
    means, matrices = coefficients.means(measure)

    # The priors move with the rows too.
    precisions = frames * means[1]
    weights = PRIOR * precisions + FLOOR * _over_bands(precisions)
    loss = _over_bands(means[0]) / 2
    gradient = matrices[0] @ bands.rows.T + bands.gradient(weights)
    if not thorough:
        return Evaluation(loss, gradient, weights, priors)

    # These means follow from those of u and u^2, since u P = 1 - u * prior.
    linear = 1 - priors * precisions
    score_power = precisions - priors * frames**2 * means[2]
    slope = precisions - 2 / frames * score_power
    excess = _over_bands(bands.powers * slope - linear)
    variance = _over_bands(bands.powers * score_power - linear**2)
    hessian = matrices[1] + bands.hessian(weights)
    kurtosis = _over_bands(means[3] / (frames * bands.powers) ** 2)
    merit = Merit.of(excess, variance)
    return Evaluation(loss, gradient, weights, priors, hessian, merit, kurtosis)


def _sum_tiles(
    rows: Array, offsets: Array, frames: int, thorough: bool, bands: slice, chunk: Array
) -> tuple[list[Array], list[Array]]:
    """Sum over a chunk's tiles. Energies and variances here are `frames` times the means."""
    xp = namespace(chunk)
    size = rows.shape[0]
    offsets = offsets[:, bands, :]
    sources = xp.reshape(rows @ chunk, (*offsets.shape[:2], frames, -1))
    energies = tile_energies(sources)
    variances = energies + offsets
    precisions = 1 / variances
    sources *= precisions[:, :, None, :]

    ones = xp.ones_like(variances[0, 0, :])  # A dot product is much quicker than a sum.
    sums = [xp.vecdot(xp.log(variances), ones), xp.vecdot(precisions, ones)]
    products = [xp.reshape(sources, chunk.shape) @ chunk.mT]
    if thorough:
        sums += [xp.vecdot(precisions, precisions), xp.vecdot(energies, energies)]
        curvatures = precisions * (1 - 2 / frames * precisions * energies)
        products.append(xp.reshape(curvatures, (size, -1)) @ xp.reshape(energies, (size, -1)).mT)
    return sums, products


def tile_energies(sources: Array) -> Array:
    """Sum the squares of coefficients (k, bands, frames, tiles) over the frames of each tile."""
    if isinstance(sources, np.ndarray) and sources.shape[2] > 1:
        return np.einsum("kbft,kbft->kbt", sources, sources)
    squares = sources * sources
    return squares[:, :, 0, :] if sources.shape[2] == 1 else namespace(sources).sum(squares, axis=2)


def light_tailed(samples: Coefficients, bands: Bands, thorough: bool) -> Evaluation:
    """Evaluate sources with the density exp(-y^4). The score is y^3 over the fourth moment."""
    means, matrices = samples.means(partial(_sum_powers, bands.single, thorough))
    fourth = matrices[0].diagonal()
    loss = np.log(fourth) / 4
    gradient = matrices[0] / fourth[:, None]
    if not thorough:
        return Evaluation(loss, gradient, 1 / fourth[None])
    second = bands.powers[0]
    sixth = means[0, 0]
    merit = Merit.of(3 * second**2 / fourth - 1, sixth * second / fourth**2 - 1)
    hessian = 3 * matrices[1] / fourth[:, None]
    return Evaluation(loss, gradient, 1 / fourth[None], hessian=hessian, merit=merit)


def _sum_powers(
    rows: Array, thorough: bool, _: slice, chunk: Array
) -> tuple[list[Array], list[Array]]:
    """Sum y^6, the products of y^3 with y and, if `thorough`, those of y^2 with y^2."""
    sources = rows @ chunk
    squares = sources * sources
    cubes = sources * squares
    products = [cubes @ sources.mT]
    if thorough:
        products.append(squares @ squares.mT)
    return [namespace(chunk).vecdot(cubes, cubes)[:, None]], products


def skewed(samples: Coefficients, bands: Bands) -> Evaluation:
    """Evaluate sources with one long tail, by a Gaussian's loss less a third of their skewness.

    The other terms are even, and can prefer the difference of two such sources to either. The score
    is that of a Gaussian, less y^2 over the cube of the standard deviation, with the tail's sign.
    """
    by_source, (by_pair,) = samples.means(partial(_sum_squares, bands.single))
    mean, fourth = by_source[:, 0]
    second = bands.powers[0]
    # A part of the samples is not quite centred.
    third = by_pair.diagonal() - 3 * second * mean
    quadratic = -np.sign(third) / second**1.5
    skewness = -quadratic * third
    weights = ((1 + skewness) / second - 2 * quadratic * mean)[None]
    loss = np.log(second) / 2 - skewness / 3
    gradient = bands.gradient(weights) + quadratic[:, None] * (by_pair - np.outer(second, mean))
    merit = Merit.of(skewness, fourth / second**2 - 1 - skewness**2)
    even = np.array([-quadratic * second, quadratic])
    return Evaluation(loss, gradient, weights, None, bands.hessian(weights), merit, even=even)


def _sum_squares(rows: Array, _: slice, chunk: Array) -> tuple[list[Array], list[Array]]:
    xp = namespace(chunk)
    sources = rows @ chunk
    squares = sources * sources
    sums = [xp.vecdot(sources, xp.ones_like(sources[0, :])), xp.vecdot(squares, squares)]
    return [each[:, None] for each in sums], [squares @ sources.mT]


def _over_bands(values: Floats) -> Floats:
    """Return the mean over the first axis, without the cost of calling `mean`."""
    return values.sum(axis=0) / len(values)
