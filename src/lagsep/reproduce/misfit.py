"""Whether a fit admits its error when the model does not hold, and only then."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from lagsep.arrays import Floats
from lagsep.diagnostics import CLEAR, FAIR
from lagsep.fitting import separate
from lagsep.inference import infer
from lagsep.inference.verdicts import NEGLIGIBLE
from lagsep.reproduce.statistics import median, percent
from lagsep.reproduce.study import Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import SAMPLES
from lagsep.simulate import ARMA, mixture

_CHANNELS = 4
#: Each source reaches its own channel with a weight of 1, and each other with this or not at all.
_WEIGHT = 0.4
_SHARE_OF_ZEROS = 0.4
_COEFFICIENTS = (0.85, 0.55, 0.2, -0.3, -0.7)
#: Skewed sources all have this one, so that their spectra are alike and not white.
_SKEWED_COEFFICIENT = 0.7
#: The logarithm of a swelling source's size is this process, times 0.7.
_ENVELOPE = ARMA([0.99])
#: In cycles a sample: 50 Hz at 250 Hz.
_LINE_FREQUENCY = 0.2


def _steady(rng: Generator, count: int) -> Floats:
    processes = [ARMA([a]) for a in rng.permutation(_COEFFICIENTS)[:count]]
    return mixture(processes, SAMPLES, rng=rng).sources


def _swelling(rng: Generator, count: int) -> Floats:
    envelopes = np.exp([0.7 * _ENVELOPE.sample(SAMPLES, rng=rng) for _ in range(count)])
    return mixture(count, SAMPLES, rng=rng).sources * envelopes.T


def _spiky(rng: Generator, count: int) -> Floats:
    return rng.laplace(size=(SAMPLES, count))


def _uniform(rng: Generator, count: int) -> Floats:
    return rng.uniform(size=(SAMPLES, count))


def _skewed(rng: Generator, count: int) -> Floats:
    from scipy.signal import lfilter

    return lfilter(
        [1.0], [1.0, -_SKEWED_COEFFICIENT], rng.exponential(size=(SAMPLES, count)) - 1, axis=0
    )


def _one_over_f(rng: Generator, count: int) -> Floats:
    """Draw sources whose spectra fall as f to the powers -0.6 to -1.8."""
    frequencies = np.maximum(np.arange(SAMPLES // 2 + 1), 1)[:, None]
    spectra = np.fft.rfft(rng.standard_normal((SAMPLES, count)), axis=0)
    return np.fft.irfft(spectra * frequencies ** -np.linspace(0.3, 0.9, count), axis=0)


def _delayed(delay: int, rng: Generator, images: Floats) -> tuple[Floats, Floats]:
    late = np.roll(images, delay, axis=1)
    return np.where(np.eye(_CHANNELS, dtype=bool)[:, None], images, late), _nothing()


def _with_step(rng: Generator, images: Floats) -> tuple[Floats, Floats]:
    step = _nothing()
    channel = rng.integers(_CHANNELS)
    step[rng.integers(SAMPLES // 4, 3 * SAMPLES // 4) :, channel] = 2 * _deviations(images)[channel]
    return np.concatenate([images, step[None]]), _nothing()


def _with_line(rng: Generator, images: Floats) -> tuple[Floats, Floats]:
    phases = 2 * np.pi * (_LINE_FREQUENCY * np.arange(SAMPLES)[:, None] + rng.random(_CHANNELS))
    return np.concatenate([images, _deviations(images) * np.sin(phases)[None]]), _nothing()


def _with_noise(size: float, rng: Generator, images: Floats) -> tuple[Floats, Floats]:
    return images, size * _deviations(images) * rng.standard_normal(images.shape[1:])


def _unchanged(rng: Generator, images: Floats) -> tuple[Floats, Floats]:
    return images, _nothing()


def _nothing() -> Floats:
    return np.zeros((SAMPLES, _CHANNELS))


def _deviations(images: Floats) -> Floats:
    return images.sum(axis=0).std(axis=0)


_FAMILIES = {
    "steady": _steady,
    "swelling": _swelling,
    "spiky": _spiky,
    "uniform": _uniform,
    "skewed": _skewed,
}
#: Each takes the sources' images (sources, samples, channels), and returns new ones and noise.
_MISFITS: dict[str, Callable[[Generator, Floats], tuple[Floats, Floats]]] = {
    "none": _unchanged,
    **{f"delay-{delay}": partial(_delayed, delay) for delay in (1, 20, 500)},
    "5-sources": _unchanged,
    "step": _with_step,
    "noise-0.3": partial(_with_noise, 0.3),
    "noise-1": partial(_with_noise, 1.0),
    "1/f": _unchanged,
    "line": _with_line,
}


def _mixing(rng: Generator, count: int) -> Floats:
    signs = rng.choice([-1.0, 1.0], (_CHANNELS, count))
    mixing = _WEIGHT * signs * (rng.random(signs.shape) > _SHARE_OF_ZEROS)
    np.fill_diagonal(mixing, 1.0)
    # A fifth source has no channel of its own. It reaches two as strongly as the others do one.
    mixing[rng.permutation(_CHANNELS)[:2], _CHANNELS:] = 0.5**0.5
    return mixing


def trial(rng: Generator, _: Material, sources: str, misfit: str) -> Records:
    """Fit with every default, and set what is claimed against what is true."""
    count = _CHANNELS + (misfit == "5-sources")
    series = (_one_over_f if misfit == "1/f" else _FAMILIES[sources])(rng, count)
    series = (series - series.mean(axis=0)) / series.std(axis=0)
    mixing = _mixing(rng, count)
    images, noise = _MISFITS[misfit](rng, series.T[:, :, None] * mixing.T[:, None])
    data = images.sum(axis=0) + noise
    fit = separate(data)

    # A component's own source is the one that gives it most, with all its delayed copies.
    powers = (images @ fit.unmixing.T).var(axis=1)
    own = powers.argmax(axis=0)
    actual = (powers.sum(axis=0) + (noise @ fit.unmixing.T).var(axis=0)) / powers.max(axis=0) - 1
    claimed = fit.diagnostics.interference
    is_source = own < count
    weights = mixing[:, own[is_source]]
    negligible = infer(fit, data).verdicts()[:, is_source] == NEGLIGIBLE
    yield {
        "falsely_clear": np.any((actual > FAIR) & (claimed < CLEAR)),
        "falsely_negligible": np.any(negligible & (weights != 0)),
        "clear": np.mean(claimed < CLEAR),
        "excess": 10 * np.log10(claimed.sum() / actual.sum()),
    }
    if not weights.all():
        yield {"found": negligible[weights == 0].mean()}


STUDY = Study(
    "the figure of trust and the verdicts, when the model fails in each way and when it holds",
    lambda _: grid(sources=_FAMILIES, misfit=_MISFITS),
    trial,
    {
        "falsely_clear": Measure("Runs that call a component with over 25% clear, %", percent, 5),
        "falsely_negligible": Measure("Runs that call a weight of 0.4 negligible, %", percent, 5),
        "clear": Measure("Components called clear, %", percent, drawn=False),
        "found": Measure("Zeros called negligible, %", percent, drawn=False),
        "excess": Measure("Claimed over true interference, median dB", median, 0),
    },
    repetitions=200,
    across="sources",
    x="misfit",
    series="sources",
    notes=lambda *_: [
        "Steady sources are AR(1). Swelling ones are random AR(4), each with its own envelope.",
        "Spiky ones are white, with Laplace's distribution, and uniform ones are white too.",
        "Skewed ones are all the same AR(1), with exponential innovations.",
        "With 1/f the sources are the same in all columns. Noise is in the channels' deviations.",
    ],
)
