"""The one function that turns statistics into a model. Fits and refits both call it."""

import numpy as np

from lagsep.conventions import conventional_order, conventional_signs
from lagsep.methods import Method, Model, Settings
from lagsep.metrics import match_components
from lagsep.statistics import Statistics


def fit(
    method: Method, statistics: Statistics, settings: Settings, start: Model | None = None
) -> Model:
    """Fit a model, with its components in the order and signs of `start`, or else by convention."""
    model = method.estimate(statistics, settings, start)
    if start is not None:
        return _matched(model, start)
    model = model.reordered(conventional_order(statistics.sums.autocorrelations(model.unmixing)))
    return model.scaled(conventional_signs(model.mixing))


def _matched(model: Model, start: Model) -> Model:
    gain = start.unmixing @ model.mixing
    own = gain.diagonal()
    # If each component has over half its power where it started, no other order is better.
    if np.all((own > 0) & (2 * own**2 > np.vecdot(gain, gain))):
        return model
    order, signs = match_components(gain.T, np.eye(len(gain)))
    return model.reordered(order).scaled(signs)
