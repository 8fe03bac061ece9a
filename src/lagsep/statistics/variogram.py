"""The covariances of the channels' steps ``x(t + lag) - x(t)``, at a few short lags.

They tell the channels apart by their sizes, their neighbours and their spectra, and drift hardly
changes them. So a fit keeps them, to know its channels again in data that have no names.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from lagsep.arrays import TINY, Floats, to_numpy
from lagsep.recording import Layout
from lagsep.statistics.passes import Survey
from lagsep.statistics.sums import LaggedSums

STEP_LAGS = (1, 2, 4, 8)
#: So many samples give a correlation to within 0.02.
_SAMPLES = 4096
#: A row of steps is shrunk until none is over so many times its channel's mean size: 3.2 s.d.
_LONGEST_STEP = 4


def planned_variogram(survey: Survey, columns: list[int], layout: Layout) -> Callable[[], Floats]:
    """Return a function that computes the variogram, and holds no more samples than it needs.

    `columns` are the places of the survey's channels in the layout.
    """
    if survey.excerpt is None:
        compute = partial(_of_sums, survey.moments.sums)
    else:
        length = _SAMPLES // survey.excerpt.shape[1]
        compute = partial(_of_excerpt, np.ascontiguousarray(survey.excerpt[:, :, :length]))

    def variogram() -> Floats:
        n_channels = len(layout.channel_names)
        spread = np.zeros((len(STEP_LAGS), n_channels, n_channels))
        spread[:, np.array(columns)[:, None], columns] = compute()
        return spread

    return variogram


def complete_steps(steps: Floats) -> Floats:
    """Drop from (rows, channels) the rows with gaps, as a fit does. An absent channel gets zeros.

    Zeros in the gaps of one channel would make it less like its neighbours than it is.
    """
    gaps = np.isnan(steps)
    if not gaps.any():
        return steps
    counts = len(steps) - gaps.sum(axis=0)
    present = counts > counts.max() / 2
    return np.where(present, steps, 0.0)[~gaps[:, present].any(axis=1)]


def step_covariance(steps: Floats) -> Floats:
    """Return the covariance of `complete_steps`. Bursts count little."""
    count = max(len(steps), 1)
    sizes = np.abs(steps)
    limits = _LONGEST_STEP * sizes.sum(axis=0) / count
    steps = steps / (sizes / np.maximum(limits, TINY)).max(axis=1, initial=1.0, keepdims=True)
    return steps.T @ steps / count


def _of_excerpt(excerpt: Floats) -> Floats:
    values = np.where(excerpt[-1] > 0, excerpt[:-1], np.nan)
    steps = [values[:, :, lag:] - values[:, :, :-lag] for lag in STEP_LAGS]
    by_row = [part.reshape(len(values), -1).T for part in steps]
    return np.array([step_covariance(complete_steps(part)) for part in by_row])


def _of_sums(sums: LaggedSums) -> Floats:
    """Do the same without the samples, at those lags that the sums have."""
    covariances = np.zeros((len(STEP_LAGS), *sums.covariance.shape))
    for index, lag in enumerate(STEP_LAGS):
        if lag in sums.lags:
            covariances[index] = 2 * (sums.covariance - to_numpy(sums.at((lag,)).lagged())[0])
    return covariances
