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

from lagsep.arrays import TINY, Booleans, Floats
from lagsep.chance import chi_squared_deviations, chi_squared_limit
from lagsep.solvers.sensor_noise.cumulants import Cumulants, Tails
from lagsep.solvers.sensor_noise.evidence import (
    DEVIATIONS,
    Evidence,
    as_probability,
    weigh_evidence,
)
from lagsep.solvers.sensor_noise.information import power_covariances
from lagsep.solvers.sensor_noise.model import NoisyMixture
from lagsep.solvers.sensor_noise.scoring import Descent, descend
from lagsep.solvers.sensor_noise.start import (
    blind_start,
    fewest_sources,
    moved_start,
    noise_shares,
    restart,
    shrunk_start,
    stands_out,
    tightest_bounds,
)
from lagsep.statistics.cells import Cells

#: Scoring costs the cube of the mixing matrix's entries: about half a second a step at so many.
MOST_ENTRIES = 2500
#: Coloured noise has so many terms in its log spectrum.
_TERMS = 4
#: The log variances of sensors that are alike differ by this much.
_ALIKE = 0.15
#: Those of sensors that are only of a kind differ by this much, relative to their signals.
_OF_A_KIND = 1.0
#: A sample's cumulants weigh about this share of its covariance, for sources like Laplace's.
_LOOSE = 0.01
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
#: With so few entries, a square fit is cheap enough to make whenever the tiles leave a misfit.
FEW_ENTRIES = 144
#: Noise is the likely cause of a misfit if the linear test explains this share of it,
_EXPLAINED = 1 / 4
#: and a fit to swelling sources counts as holding if it leaves no more than this.
_LEFT_OVER = 1 / 8
#: A direction may hold no source if noise can be this share of it.
_ALL_NOISE = 0.8


def may_matter(cells: Cells, sensors: Floats, size: int, n_samples: int) -> bool:
    """Say whether the most noise there can be would bias a typical one of `size` sources.

    It does not where some band is empty, but for rounding.
    """
    share = np.median(noise_shares(cells, sensors, tightest_bounds(cells, sensors))[:size])
    return bool(_AMPLIFICATION * share > 1 / math.sqrt(n_samples))


def is_mostly_explained(evidence: Evidence) -> bool:
    """Say whether noise explains a good part of any misfit. In real EEG it does not."""
    left = evidence.residual - evidence.explained
    return _is_chance(left, evidence.freedom) or evidence.explained > _EXPLAINED * (
        evidence.residual - 1
    )


def is_worth_fitting(evidence: Evidence, cells: Cells, sensors: Floats) -> bool:
    """Say whether a square fit is likely enough to find noise, for what it costs."""
    is_probable = as_probability(evidence.deviations, cells) > 1 / 2
    if len(sensors) ** 2 <= FEW_ENTRIES:
        # The regression is linear, and blind to a noise that hides a source. That shows as misfit.
        return is_probable or not _is_chance(evidence.residual, evidence.freedom)
    return is_probable and is_mostly_explained(evidence) and is_affordable(cells, sensors)


def is_affordable(cells: Cells, sensors: Floats) -> bool:
    """Say whether a square fit is. Where most directions hold no source, it wanders for long."""
    if len(sensors) ** 2 <= FEW_ENTRIES:
        return True
    shares = noise_shares(cells, sensors, tightest_bounds(cells, sensors))
    return bool(np.median(shares) < _ALL_NOISE)


def fit_square(
    cells: Cells, sensors: Floats, evidence: Evidence, deviations: Floats
) -> NoisyMixture | None:
    """Fit as many sources as signals, or return None if the model does not hold.

    Parameters
    ----------
    cells : Cells
    sensors : ndarray of shape (r, p)
        For noise as large as each sensor's standard deviation.
    evidence : Evidence
        What a fit with no noise leaves.
    deviations : ndarray of shape (p,)
        Those standard deviations, in the sensors' own units.
    """
    is_small = len(sensors) ** 2 <= FEW_ENTRIES
    best = descend(blind_start(cells, sensors, len(sensors)), cells)
    if is_small or not holds(best.model, cells):
        best = _best([best, descend(moved_start(cells, best.model), cells)])
    best = _coloured_if_needed(best, cells)
    left_over = (best.model.residual(cells) - 1) / max(evidence.residual - 1, TINY)
    # Sources that swell are far from Gaussian within a cell, and never fit to within chance.
    swell = len(np.unique(cells.frequencies)) < len(cells.frequencies)
    if not (holds(best.model, cells) or (swell and left_over < _LEFT_OVER)):
        return None
    if not is_small:
        return best.model
    # Smooth spectra hardly show how the noise is shared among the sensors. Unless they show that
    # it differs, take it to be alike, in the sensors' units or relative to their signals.
    alike = _best(
        [
            descend(replace(best.model, spread=_ALIKE, levels=levels), cells)
            for levels in (0.0, -2 * np.log(deviations))
        ]
    )
    if 2 * (alike.loss - best.loss) < chi_squared_limit(len(deviations) - 1, DEVIATIONS):
        return alike.model
    return best.model


def fit_with_tails(cells: Cells, sensors: Floats, mixing: Floats, tails: Tails) -> Descent:
    """Fit the cells and the cumulants, from the square `mixing` of a noise-free fit.

    If the true one is almost singular, that spends a column on a direction that holds only noise.
    So a second start moves the weakest column to where most is left unexplained. Columns that
    gain no more than chance are then dropped: they would take half a source, or a sensor's noise.
    """
    start = shrunk_start(cells, sensors, mixing)
    # Noise along a source's column passes for that source, so even its common level needs a prior.
    start = replace(start, spread=_OF_A_KIND, levels=start.cepstra[0], shift=_OF_A_KIND)
    best = descend(start, cells, tails=tails)
    if _is_in_doubt(best, tails):
        assert best.cumulants
        moved = best.model.mixing.copy()
        moved[:, best.model.weakest] = best.cumulants.least_explained()
        # The cells would hold it to a narrow, curved valley, so at first they count for little.
        loose = Cells(_LOOSE * cells.products, _LOOSE * cells.counts, cells.frequencies)
        rough = descend(restart(cells, start, moved), loose, tails=tails).model
        best = _best([best, descend(rough, cells, tails=tails)])
    best = _coloured_if_needed(best, cells, tails)
    dropped = len(sensors) + len(cells.counts)
    while best.model.mixing.shape[1] > 2 and _is_in_doubt(best, tails):
        fewer = restart(cells, best.model, _without_weakest(best.model))
        trial = descend(fewer, cells, _TRIAL_ITERATIONS, tails)
        if 2 * (trial.loss - best.loss) > chi_squared_limit(dropped, DEVIATIONS):
            break
        best = trial
    return best


def fit_tall(cells: Cells, sensors: Floats, size: int) -> NoisyMixture | None:
    """Fit fewer sources than signals, or return None unless all the rest is sensor noise."""
    least = fewest_sources(cells, sensors)
    if not (least <= size <= least + _HIDDEN and _has_subspace(cells, sensors, least)):
        return None
    best = _coloured_if_needed(descend(blind_start(cells, sensors, size), cells), cells)
    return best.model if best.model.residual_outside(cells) < _ONLY_NOISE else None


def fit_near(cells: Cells, model: NoisyMixture, mixing: Floats) -> NoisyMixture:
    """Fit other cells, from a model and from another `mixing` in its subspace."""
    starts = [restart(cells, model, each) for each in (model.mixing, mixing)]
    return _best([descend(start, cells) for start in starts]).model


def holds(model: NoisyMixture, cells: Cells) -> bool:
    """Say whether the model fits, the sources' independence included."""
    return _is_chance(model.residual(cells), model.freedom)


def holds_with_tails(
    model: NoisyMixture, cells: Cells, cumulants: Cumulants, by_time: Floats
) -> bool:
    """Say whether it fits the cumulants too, given the mixing matrices of its refits."""
    # The cumulants fix an angle for each pair, which the cells then cannot spend on their own fit.
    pairs = math.comb(model.mixing.shape[1], 2)
    freedom = model.freedom + pairs
    of_cells = model.residual(cells) * model.freedom / freedom
    # A pair's two residuals are correlated, and count as one.
    return _is_chance(of_cells, freedom) and _is_chance(cumulants.misfit(by_time), pairs)


def are_alike(cells: Cells) -> bool:
    """Say whether all cells have one covariance, so that a power for each would fit only chance."""
    n_cells, size, _ = cells.products.shape
    freedom = (n_cells - 1) * size * (size + 1) // 2
    return _colour(cells) * cells.products.size / 2 < chi_squared_limit(freedom, DEVIATIONS)


def probability_of_noise(model: NoisyMixture, cells: Cells, unmixing: Floats) -> float:
    """Weigh a fitted model against an `unmixing` (k, r) with no noise."""
    if len(unmixing) < len(model.sensors):
        return 1.0  # Outside a subspace, the noise is plain to see.
    evidence = weigh_evidence(cells, model.sensors, unmixing)
    # The regression sees weak noise best, and the fit sees noise that is too strong for it.
    residual = model.residual(cells)
    removed = evidence.residual * evidence.freedom - residual * model.freedom
    by_fit = chi_squared_deviations(removed / max(residual, 1.0), model.cepstra.size)
    return as_probability(max(evidence.deviations, by_fit), cells)


def count_sources(cells: Cells, sensors: Floats) -> int | None:
    """Return how many sources there are, or None unless the rest is shown to be sensor noise."""
    n_signals = len(sensors)
    size = max(fewest_sources(cells, sensors), 1)
    if not _has_subspace(cells, sensors, size):
        return None
    price = max(_spurious_gain(cells), _LEAST_GAIN * cells.counts.sum())
    best = _coloured_fit(cells, sensors, size)
    residual = best.model.residual_outside(cells)
    while size < n_signals:
        if size * n_signals > MOST_ENTRIES:
            return None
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


def varying_sources(model: NoisyMixture, cells: Cells) -> Booleans:
    """Say which sources' powers differ among the cells by more than chance."""
    weights = 1 / np.einsum("bii->bi", power_covariances(model, cells.counts))
    changes = model.powers - np.average(model.powers, axis=0, weights=weights)
    return np.sum(weights * changes**2, axis=0) / 2 > _spurious_gain(cells)


def without_spurious_sources(model: NoisyMixture, cells: Cells) -> NoisyMixture:
    """Drop the sources that are alike in all cells, if noise in the sensors does as well."""
    varies = varying_sources(model, cells)
    if varies.all() or not varies.any():
        return model
    fewer = descend(restart(cells, model, model.mixing[:, varies]), cells)
    dropped = model.mixing[:, ~varies].size + model.powers[:, ~varies].size
    if 2 * (fewer.loss - model.loss(cells)) < chi_squared_limit(dropped, DEVIATIONS):
        return fewer.model
    return model


def _is_in_doubt(fit: Descent, tails: Tails) -> bool:
    """Say whether to try moving or dropping the weakest source, which is dear if there are many."""
    assert fit.cumulants
    if fit.model.mixing.size <= FEW_ENTRIES:
        return True
    gain = tails(_without_weakest(fit.model)).loss - fit.cumulants.loss
    return 2 * gain < chi_squared_limit(len(fit.model.mixing), DEVIATIONS)


def _without_weakest(model: NoisyMixture) -> Floats:
    return np.delete(model.mixing, model.weakest, axis=1)


def _spurious_gain(cells: Cells) -> float:
    """Return the most log-likelihood that a source gains if it is not there.

    It gains about half as much as it has parameters, and seldom three times that.
    """
    n_cells, n_signals, _ = cells.products.shape
    return 2.0 * (n_signals + n_cells)


def _is_chance(residual: float, freedom: int) -> bool:
    return residual < _SLACK + chi_squared_limit(freedom, DEVIATIONS) / freedom


def _is_testable(cells: Cells, sensors: Floats, size: int) -> bool:
    """Say whether the few directions outside `size` sources could not be sources themselves.

    So few always pass for coloured noise, and for white noise if the sources are white too.
    """
    white = descend(blind_start(cells, sensors, size), cells).model
    only_noise = _is_chance(white.residual_outside(cells), white.freedom)
    return bool(only_noise and _colour(cells) > _COLOURED)


def _colour(cells: Cells) -> float:
    """Return how much the cells differ, over what chance gives."""
    errors = np.linalg.solve(cells.covariance, cells.covariances) - np.eye(len(cells.covariance))
    return float(cells.counts @ np.einsum("bij,bji->b", errors, errors) / cells.products.size)


def _coloured_fit(cells: Cells, sensors: Floats, size: int) -> Descent:
    return descend(
        blind_start(cells, sensors, size).with_terms(_TERMS), cells, max_iter=_TRIAL_ITERATIONS
    )


def _best(fits: list[Descent]) -> Descent:
    return min(fits, key=lambda fit: fit.loss)


def _coloured_if_needed(white: Descent, cells: Cells, tails: Tails | None = None) -> Descent:
    if len(np.unique(cells.frequencies)) < 2 * _TERMS:
        return white
    coloured = descend(white.model.with_terms(_TERMS), cells, tails=tails)
    added = coloured.model.cepstra.size - white.model.cepstra.size
    if 2 * (white.loss - coloured.loss) > chi_squared_limit(added, DEVIATIONS):
        return coloured
    return white


def _has_subspace(cells: Cells, sensors: Floats, least: int) -> bool:
    """Say whether `least` sources, or a few more, stand out, and are few enough to fit."""
    most = min(least + _HIDDEN, len(sensors) - 1, MOST_ENTRIES // len(sensors))
    return any(stands_out(cells, sensors, size) for size in range(max(least, 1), most + 1))
