"""What components have in common beyond their covariances.

Where spectra are alike, another unmixing explains any covariance in all bands at once, so the bands
cannot disagree. The tails of the innovations say whether that unmixing would be the true one.
"""

import math
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.chance import chi_squared_limit, normal_limit
from lagsep.diagnostics import FAIR
from lagsep.fitting.misfit.dependence import Measured, covarying_sizes, unexplained_covariances
from lagsep.fitting.misfit.frames import Frames
from lagsep.fitting.misfit.innovations import innovations_of
from lagsep.fitting.misfit.noise import SharedNoise

#: How often the tails may disagree by chance, in each of the four tests.
_LEVEL = 0.004
#: The level at which strong noise must be ruled out.
_RULED_OUT = 0.01
#: A fit's own errors make the sensors' patterns overlap by up to so many times 1 / sqrt(samples).
_CHANCE_OVERLAP = 4


class Tails(NamedTuple):
    """What the tails of k components show.

    Attributes
    ----------
    disagree : bool
        Whether they depend on one another more than chance explains.
    shared : ndarray of shape (k, k)
        The power that two share, beyond chance and beyond what a better unmixing could take away.
    hidden : ndarray of shape (k,)
        The foreign power to expect in each, though no single pair may show it.
    """

    disagree: bool
    shared: Floats
    hidden: Floats


def compare_tails(
    frames: Frames, noise: SharedNoise, sensors: Floats, volatility: Floats, groups: list[list[int]]
) -> Tails:
    """Compare the innovations of each pair of components.

    `sensors` (k, k) is the covariance that the components would have if each channel were all
    noise. Members of one of the `groups` are mixtures of each other's sources, so that their
    dependence is no misfit.
    """
    size = len(sensors)
    shared = np.zeros((size, size))
    hidden = np.zeros(size)
    innovations = innovations_of(frames)
    components = innovations.components
    if len(components) < 2:
        return Tails(False, shared, hidden)
    pairs = np.ix_(components, components)
    known = noise.covariance[pairs] * noise.gains(innovations.filters)
    covariances = unexplained_covariances(innovations, known)
    sizes = covarying_sizes(innovations, known, volatility[pairs])

    # Noise on other components changes their spectra, and there the fit itself looks for it.
    white = innovations.is_white
    overlap = np.abs(sensors[pairs]) > _CHANCE_OVERLAP / frames.n_samples**0.5
    among = np.triu(overlap & white & white[:, None], 1)
    is_noisy, noise_share = _sensor_noise(covariances, sensors[pairs], among)
    hidden[components] = white * noise_share * sensors.diagonal()[components]

    apart = ~np.eye(size, dtype=bool)
    for group in groups:
        apart[np.ix_(group, group)] = False
    compared = apart[pairs]
    if not compared.any():
        return Tails(False, shared, hidden)
    if not (is_noisy or _stand_out(covariances.deviations, sizes.deviations, compared)):
        return Tails(False, shared, hidden)

    # By chance the largest of n normal values is sqrt(2 ln n).
    peak = math.sqrt(2 * math.log(compared.size))
    by_sizes = np.sqrt(sizes.beyond(peak))
    in_innovations = np.max([covariances.beyond(peak), by_sizes, by_sizes.T], axis=0)
    roots = np.sqrt(innovations.shares)
    shared[pairs] = compared * in_innovations * np.outer(roots, roots)
    # Something is foreign, and a component can be half that while the others get too little of it
    # to show. So none is claimed to be cleaner than the sizes can resolve.
    resolution = np.sqrt(sizes.errors.min(axis=1)) * innovations.shares
    hidden[components] = np.maximum(hidden[components], resolution)
    return Tails(True, shared, hidden)


def _stand_out(covariances: Floats, sizes: Floats, compared: Booleans) -> bool:
    """Test standard normal values (m, m) in one pair, in all, and in one's pairs with the rest."""
    squares = (covariances**2 + sizes**2)[compared]
    in_one = squares.max() > -2 * math.log(_LEVEL / len(squares))
    # Each pair is there twice.
    in_all = squares.sum() / 2 > chi_squared_limit(len(squares), normal_limit(_LEVEL))
    totals = np.abs(sizes.sum(axis=0, where=compared))
    limits = normal_limit(_LEVEL / 2 / len(totals)) * np.sqrt(compared.sum(axis=0))
    return bool(in_one or in_all or np.any(totals > limits))


def _sensor_noise(covariances: Measured, sensors: Floats, among: Booleans) -> tuple[bool, float]:
    """Regress covariances on those that noise would give, as one share of every channel's variance.

    Return whether it shows beyond chance, and the share to count.
    """
    if not among.any():
        return False, 0.0
    design = (sensors / covariances.errors)[among]
    length = float(np.linalg.norm(design))
    deviations = float(design @ covariances.deviations[among]) / length
    shows = deviations > normal_limit(_LEVEL)
    # Strong noise blunts the very tails that would show it. So it also counts if they are too
    # vague to rule out enough to make a component doubtful.
    is_possible = (deviations + normal_limit(_RULED_OUT)) * covariances.errors[among].min() > FAIR
    if not (shows or is_possible):
        return False, 0.0
    # It cannot exceed the components' own variance in any direction.
    most = 1 / np.linalg.eigvalsh(sensors)[-1]
    return shows, float(np.clip(deviations / length, 0.0, most))
