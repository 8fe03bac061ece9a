"""The modified criterion, which sets entries to zero and leaves the others where they are."""

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.inference.error_model import ErrorModel
from lagsep.inference.estimate import Estimate
from lagsep.inference.search.descent import LEAST_GAIN

#: Passes over the columns end when nothing changes. This is only against a circle.
_PASSES = 50


def inverse(errors: ErrorModel) -> ErrorModel:
    """Return the inverse of a covariance of E, which has the same form."""
    variances = errors.variances
    deviations = np.sqrt(errors.scales.diagonal())
    determinants = variances * variances.T - errors.covariances**2
    units = np.outer(deviations, deviations)
    scales = np.linalg.inv(errors.scales / units) / units
    precisions = variances.T / determinants
    np.fill_diagonal(precisions, scales.diagonal())
    axes = None if errors.axes is None else np.linalg.inv(errors.axes).mT.astype(np.float64)
    return ErrorModel(precisions, -errors.covariances / determinants, scales, axes=axes)


def modified_statistic(estimate: Estimate, zeros: Booleans) -> float:
    """Return y_h' inv(S)_hh y_h."""
    change = estimate.unmixing @ (estimate.mixing * zeros)
    return float(np.vdot(change, inverse(estimate.errors).times(change)))


def descend_modified(
    estimate: Estimate, candidates: Booleans, penalty: float, start: Booleans
) -> Booleans:
    """Flip one or two entries of a column at a time, until no such move lowers the cost."""
    precision = inverse(estimate.errors)
    zeros = start.copy()
    change = estimate.unmixing @ (estimate.mixing * zeros)
    for _ in range(_PASSES):
        before = zeros.copy()
        for column in np.flatnonzero(candidates.any(axis=0)):
            some = candidates[:, column]
            steps = (estimate.unmixing.T * estimate.mixing[:, [column]])[some]
            form = precision.of_column(steps, int(column))
            slopes = steps @ precision.times(change)[:, column]
            zeros[some, column] = _descend(form, slopes, zeros[some, column], penalty)
            change[:, column] = zeros[some, column] @ steps
        if np.array_equal(zeros, before):
            break
    return zeros


def _descend(form: Floats, slopes: Floats, zeros: Booleans, penalty: float) -> Booleans:
    for _ in range(10 * len(zeros)):
        signs = np.where(zeros, -1.0, 1.0)
        changes = form.diagonal() + signs * (2 * slopes - penalty)
        move = [int(changes.argmin())]
        if changes.min() > -LEAST_GAIN:
            both = changes + changes[:, None] + 2 * form * signs * signs[:, None]
            np.fill_diagonal(both, 0.0)
            if both.min() > -LEAST_GAIN:
                break
            move = list(divmod(int(both.argmin()), len(zeros)))
        slopes = slopes + signs[move] @ form[move]
        zeros[move] ^= True
    return zeros
