"""Whether tests and intervals keep their level, on simulated sources and on a real recording."""

from typing import Any

import numpy as np
from numpy.random import Generator

from lagsep.fitting import separate
from lagsep.inference import infer
from lagsep.metrics import match_components
from lagsep.reproduce.statistics import percent
from lagsep.reproduce.study import Labels, Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import LAGS, LEVEL, SAMPLES, aligned, interleaved
from lagsep.simulate import MODELS, mixing_matrix, mixture
from lagsep.statistics import Lags

_COVARIANCES = ("asymptotic", "jackknife")
#: Three sources allow six zeros at most. So model (i) also gets a fourth, from model (iii).
_NINE_ZEROS = np.array([list(row) for row in ("*000", "**00", "0*0*", "00**")]) == "0"
_DESIGNS: dict[str, tuple[Any, Any]] = {
    "ar4": (MODELS["ar4"], "h4"),
    "ar4+1": ((*MODELS["ar4"], MODELS["mixed"][1]), _NINE_ZEROS),
}
_CHANNELS = 6


def cases(material: Material) -> list[Labels]:
    """List the simulated cases, and the halves of any recording."""
    halves = () if material.recording is None else ("interleaved", "consecutive")
    lags = LAGS, "auto"
    return grid(data=_DESIGNS, volatility=(0.0, 0.7), lags=lags) + grid(data=halves, lags=lags)


def trial(rng: Generator, material: Material, data: str, **case: Any) -> Records:
    """Make one run of either kind."""
    return (_simulated if data in _DESIGNS else _halves)(rng, material, data, **case)


def _simulated(rng: Generator, _: Material, data: str, volatility: float, lags: Lags) -> Records:
    processes, pattern = _DESIGNS[data]
    mixing = mixing_matrix(pattern, rng=rng)
    truth = mixture(processes, SAMPLES, mixing, volatility=volatility, rng=rng)
    series = truth.data
    fit = separate(series, lags, "sobi")
    # The jackknife's weights are for the sources at their power in this recording.
    true_mixings = {
        "asymptotic": aligned(mixing, fit),
        "jackknife": aligned(mixing * truth.sources.std(axis=0), fit),
    }
    zeros = rng.permutation(np.argwhere(true_mixings["asymptotic"] == 0)).tolist()
    for covariance, mixing in true_mixings.items():
        inference = infer(fit, series, covariance)
        rejected = {"1": np.mean(inference.pvalues[mixing == 0] < LEVEL)}
        for count in range(2, len(zeros) + 1):
            pairs = [tuple(entry) for entry in zeros[:count]]
            rejected[str(count)] = inference.test_zeros(pairs).pvalue < LEVEL
        whole = inference.wald_test(np.eye(mixing.size), mixing.ravel(order="F"))
        for count_name, outcome in {**rejected, "whole matrix": whole.pvalue < LEVEL}.items():
            yield {"covariance": covariance, "zeros": count_name, "rejected": outcome}
        low, high = inference.confidence_interval(1 - LEVEL)
        covered = (low <= mixing) & (mixing <= high)
        yield {"covariance": covariance, "covered": covered[mixing != 0].mean()}


def _halves(rng: Generator, material: Material, data: str, lags: Lags) -> Records:
    """Fit two halves of a few random channels, and test each entry for a difference."""
    from scipy.special import stdtr

    assert material.recording is not None
    series = material.recording[:, rng.permutation(material.recording.shape[1])[:_CHANNELS]]
    halves = interleaved(series, rng) if data == "interleaved" else np.array_split(series, 2)
    fits = [separate(half, lags, "sobi") for half in halves]
    order, signs = match_components(fits[1].unmixing, fits[0].mixing)
    difference = np.abs(fits[0].mixing - fits[1].mixing[:, order] * signs)
    for covariance in _COVARIANCES:
        one, other = (infer(*pair, covariance) for pair in zip(fits, halves, strict=True))
        error = np.hypot(one.standard_errors, other.standard_errors[:, order])
        pvalues = 2 * stdtr(one.errors.freedom + other.errors.freedom, -difference / error)
        yield {"covariance": covariance, "flagged": np.mean(pvalues < LEVEL)}


def notes(material: Material, _: list[Labels]) -> list[str]:
    """Say what the real part needs, or what its error means."""
    if material.recording is None:
        return ["Give --recording FILE to compare halves of a real recording too."]
    return [f"Each run on the recording takes {_CHANNELS} random channels of the same samples."]


STUDY = Study(
    "the size of tests and the coverage of intervals, asymptotic against jackknife",
    cases,
    trial,
    {
        "rejected": Measure("Tests of so many true zeros that reject at 5%, %", percent, 5),
        "covered": Measure("Non-zero entries inside their 95% interval, %", percent, drawn=False),
        "flagged": Measure("Entries that differ between the halves at 5%, %", percent, 5),
    },
    repetitions=1000,
    across="covariance",
    x="zeros",
    series="covariance",
    takes="recording",
    notes=notes,
)
