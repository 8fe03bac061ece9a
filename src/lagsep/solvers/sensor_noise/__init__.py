"""Independent sources with noise in each sensor, as functions of the covariances in cells.

`model` has the covariance that a cell should have, and `scoring` maximises Whittle's likelihood
from a `start`. `evidence` says cheaply whether a square fit is worth making. The signals are any
r independent combinations of p sensors, and `sensors` (r, p) says how each one's noise enters them.

References
----------
Cardoso, Snoussi, Delabrouille and Patanchon (2002). Blind separation of noisy Gaussian stationary
sources. Application to cosmic microwave background imaging. EUSIPCO.
"""

import math
from dataclasses import replace

import numpy as np

from lagsep.arrays import EPSILON, TINY, Floats
from lagsep.solvers.sensor_noise.evidence import chance, weigh_evidence
from lagsep.solvers.sensor_noise.information import Information
from lagsep.solvers.sensor_noise.model import NoisyMixture, least_squares_unmixing
from lagsep.solvers.sensor_noise.scoring import Descent, descend
from lagsep.solvers.sensor_noise.start import (
    blind_start,
    fewest_sources,
    noise_free_start,
    noise_shares,
    stands_out,
    start_at,
    tightest_bounds,
)
from lagsep.statistics.cells import Cells

#: Scoring costs the cube of the mixing matrix's entries: about half a second a step at so many.
MOST_ENTRIES = 2500
#: Coloured noise has so many terms in its log spectrum.
_TERMS = 4
#: The log variances of sensors that are alike differ by this much.
_ALIKE = 0.15
#: Sources that are not Gaussian raise the residual by about this much, though the model holds.
_SLACK = 0.15
#: What lies outside the sources' subspace is noise if its residual is under this.
_ONLY_NOISE = 2.0
#: The tiles weigh quiet places up to about so many times as much as the rest, and their noise too.
_AMPLIFICATION = 30
#: A source must add this to the log-likelihood of each sample, as one with a fifth of the noise's
#: power would. However long the recording, a slight misfit of the noise is then no source.
_LEAST_GAIN = 0.01
#: So many weak sources may hide from the lower bound on their number.
_HIDDEN = 4
#: With so many directions to spare, noise is told from sources whatever their spectra.
_SPARE = 4
#: Bands that differ so many times as much as by chance are coloured. Swelling alone gives up to 6.
_COLOURED = 10
#: A fit with a source too many converges slowly, and has shown its worth after so many steps.
_TRIAL_ITERATIONS = 15
#: With more entries than the few, a square fit is made only if the test shows that noise explains
#: this share of the misfit. It also counts as holding if it leaves no more than that share.
FEW_ENTRIES = 144
_EXPLAINED = 1 / 4
_LEFT_OVER = 1 / 8
#: A direction may hold no source if noise can be this share of it.
_ALL_NOISE = 0.8
#: The variance of a leak between two sources that cannot be told apart.
_ARBITRARY = 0.25


def may_matter(cells: Cells, sensors: Floats, size: int, n_samples: int) -> bool:
    """Say whether the most noise there can be would bias a typical one of `size` sources.

    It does not where some band is empty, but for rounding.
    """
    share = np.median(noise_shares(cells, sensors, tightest_bounds(cells, sensors))[:size])
    return bool(_AMPLIFICATION * share > 1 / math.sqrt(n_samples))


def fit_square(
    cells: Cells, sensors: Floats, mixing: Floats, deviations: Floats
) -> NoisyMixture | None:
    """Fit as many sources as signals, or return None if no noise shows or the model does not hold.

    Parameters
    ----------
    cells : Cells
    sensors : ndarray of shape (r, p)
        For noise as large as each sensor's standard deviation.
    mixing : ndarray of shape (r, r)
        A fit with no noise.
    deviations : ndarray of shape (p,)
        Those standard deviations, in the sensors' own units.
    """
    unmixing = least_squares_unmixing(mixing, cells.covariance)
    evidence = weigh_evidence(cells, sensors, unmixing)
    # The test is linear, and understates a noise that hides a source. Small fits can afford to see.
    share = 0.0 if mixing.size <= FEW_ENTRIES else _EXPLAINED
    if not (evidence.significant and evidence.explained > share * (evidence.residual - 1)):
        return None
    if mixing.size > FEW_ENTRIES and _is_mostly_noise(cells, sensors):
        return None
    best = descend(blind_start(cells, sensors, len(mixing)), cells)
    if mixing.size <= FEW_ENTRIES or not holds(best.model, cells):
        # Either start can lose a source that lies near the noise.
        best = _best([best, descend(noise_free_start(cells, sensors, mixing), cells)])
    best = _coloured_if_needed(best, cells)
    left_over = (best.model.residual(cells) - 1) / max(evidence.residual - 1, TINY)
    if not (holds(best.model, cells) or left_over < _LEFT_OVER):
        return None
    if mixing.size > FEW_ENTRIES:
        return best.model
    # Smooth spectra hardly show how the noise is shared among the sensors. Unless they show that
    # it differs, take it to be alike, in the sensors' units or relative to their signals.
    alike = _best(
        [
            descend(replace(best.model, spread=_ALIKE, levels=levels), cells)
            for levels in (0.0, -2 * np.log(deviations))
        ]
    )
    if 2 * (alike.loss - best.loss) < chance(len(deviations) - 1):
        return alike.model
    return best.model


def fit_tall(cells: Cells, sensors: Floats, size: int) -> NoisyMixture | None:
    """Fit fewer sources than signals, or return None unless all the rest is sensor noise."""
    least = fewest_sources(cells, sensors)
    if not (least <= size <= least + _HIDDEN and _has_subspace(cells, sensors, least)):
        return None
    best = _coloured_if_needed(descend(blind_start(cells, sensors, size), cells), cells)
    return best.model if best.model.residual_outside(cells) < _ONLY_NOISE else None


def fit_near(cells: Cells, model: NoisyMixture, mixing: Floats) -> NoisyMixture:
    """Fit other cells, from a model and from another `mixing` in its subspace."""
    starts = [
        replace(
            start_at(cells, model.sensors, each, model.noise_variances()), cepstra=model.cepstra
        )
        for each in (model.mixing, mixing)
    ]
    return _best([descend(start, cells) for start in starts]).model


def holds(model: NoisyMixture, cells: Cells) -> bool:
    """Say whether the model fits, the sources' independence included."""
    return model.residual(cells) < 1 + _SLACK + 3 * math.sqrt(2 / model.freedom)


def improves_on(model: NoisyMixture, cells: Cells, mixing: Floats, variance: float) -> bool:
    """Say whether a fitted model separates better than a noise-free `mixing` in its subspace.

    `variance` is that of the other's leaks, summed. If that is the lesser, the squared distance
    between the two is the other's squared bias plus the difference in variance (Hausman 1978).
    """
    unmixing = model.unmixing(cells)
    size = len(unmixing)
    noise = (unmixing @ model.sensors) ** 2 @ model.noise_variances()
    if size == len(mixing) and noise.max() > 1:
        return True  # A source lies under its noise, and no noise-free fit can find it.
    real = _real_contrasts(model, cells)
    if real.sum() < size * (size - 1) / 2:
        return False  # The model hardly tells its sources apart.
    squares = (unmixing @ mixing) ** 2
    # Each of the other's columns is set beside the source that it holds most of. Where the model
    # cannot tell two sources apart, and on the diagonal, the distance says nothing.
    distance = np.sum(squares * real[:, squares.argmax(axis=0)])
    leaks = Information.at(model, cells.counts, model.powers > 0).leak_variances(unmixing)
    leaks = np.minimum(leaks / real, _ARBITRARY)
    return bool(distance > 2 * (leaks.sum() - leaks.trace() - variance))


def count_sources(cells: Cells, sensors: Floats) -> int | None:
    """Return how many sources there are, or None unless the rest is shown to be sensor noise."""
    n_signals = len(sensors)
    size = max(fewest_sources(cells, sensors), 1)
    if not _has_subspace(cells, sensors, size):
        return None
    # A spurious source gains about half as much as it has parameters, and seldom three times that.
    price = max(2 * (n_signals + len(cells.counts)), _LEAST_GAIN * cells.counts.sum())
    best = _coloured_fit(cells, sensors, size)
    residual = best.model.residual_outside(cells)
    while size < n_signals:
        larger = _coloured_fit(cells, sensors, size + 1)
        if best.loss - larger.loss < price:
            break
        before = residual
        size += 1
        best = larger
        residual = best.model.residual_outside(cells)
        if residual > _ONLY_NOISE and residual - 1 > 0.8 * (before - 1):
            return None  # Sources tail off with no end in sight, as in real EEG.
    if size == n_signals or residual > _ONLY_NOISE:
        return None
    return size if n_signals - size >= _SPARE or _is_testable(cells, sensors, size) else None


def _is_mostly_noise(cells: Cells, sensors: Floats) -> bool:
    """Say whether most directions hold no source. A square fit then wanders, and is discarded."""
    shares = noise_shares(cells, sensors, tightest_bounds(cells, sensors))
    return bool(np.median(shares) > _ALL_NOISE)


def _is_testable(cells: Cells, sensors: Floats, size: int) -> bool:
    """Say whether the few directions outside `size` sources could not be sources themselves.

    So few always pass for coloured noise, and for white noise if the sources are white too.
    """
    white = descend(blind_start(cells, sensors, size), cells).model
    errors = np.linalg.solve(cells.covariance, cells.covariances) - np.eye(len(sensors))
    colour = cells.counts @ np.einsum("bij,bji->b", errors, errors) / cells.products.size
    only_noise = white.residual_outside(cells) < 1 + _SLACK + 3 * math.sqrt(2 / white.freedom)
    return bool(only_noise and colour > _COLOURED)


def _coloured_fit(cells: Cells, sensors: Floats, size: int) -> Descent:
    return descend(
        blind_start(cells, sensors, size).with_terms(_TERMS), cells, max_iter=_TRIAL_ITERATIONS
    )


def _best(fits: list[Descent]) -> Descent:
    return min(fits, key=lambda fit: fit.loss)


def _coloured_if_needed(white: Descent, cells: Cells) -> Descent:
    if len(np.unique(cells.frequencies)) < 2 * _TERMS:
        return white
    coloured = descend(white.model.with_terms(_TERMS), cells)
    added = coloured.model.cepstra.size - white.model.cepstra.size
    return coloured if 2 * (white.loss - coloured.loss) > chance(added) else white


def _has_subspace(cells: Cells, sensors: Floats, least: int) -> bool:
    """Say whether `least` sources, or a few more, stand out, and are few enough to fit."""
    most = min(least + _HIDDEN, len(sensors) - 1, MOST_ENTRIES // len(sensors))
    return any(stands_out(cells, sensors, size) for size in range(max(least, 1), most + 1))


def _real_contrasts(model: NoisyMixture, cells: Cells) -> Floats:
    """Return the share of the difference between each two sources' powers that is not chance.

    Fisher's information takes all of it for real.
    """
    unmixing = model.unmixing(cells)
    totals = np.vecdot(unmixing @ cells.covariances, unmixing)
    powers = totals - model.noise @ (unmixing @ model.sensors).T ** 2
    variances = 2 * totals**2 / cells.counts[:, None]  # Those of means of squares.
    weights = 1 / (variances[:, :, None] + variances[:, None])
    differences = powers[:, :, None] - powers[:, None]
    # A difference that is the same in every cell may as well be noise.
    differences -= np.sum(weights * differences, axis=0) / weights.sum(axis=0)
    contrasts = np.sum(weights * differences**2, axis=0)
    # Chance gives about 1 a cell, and the fit turns equal sources to where it gives 1.5.
    return np.maximum(1 - 1.5 * len(cells.counts) / np.maximum(contrasts, 1.0), EPSILON)
