"""The three data sets of Ziehe and Müller 1998, section 3."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from lagsep.arrays import Floats
from lagsep.errors import LagsepError, choose, counted, listing
from lagsep.recording import as_recording
from lagsep.simulate.mixtures import Mixture, check_length, mix
from lagsep.simulate.processes import ARMA, Seed, random_ar

#: Data sets (I) to (III), in that order, and their numbers of sources.
DATA_SETS = {"gaussians": 4, "acoustic": 2, "hybrid": 17}

_LENGTH = 10_000
_FILTERS = (ARMA([-1, -0.8, -0.6]), ARMA([-1, -0.7, -0.3]), ARMA([-1, -0.9, -0.1]))
_SINE_RATE = 100
_READING = (
    "As printed, the recursions of data set (I) explode. They are read as filter denominators, "
    "which negates their coefficients, and the third as depending on its own past alone. The "
    f"paper gives no sampling rate for the 3 Hz sine: it is {_SINE_RATE} Hz here."
)
#: Maps that make a Gaussian process super-Gaussian, make it sub-Gaussian, and leave it as it is.
_SHAPES: tuple[Callable[[Floats], Floats], ...] = (np.sinh, np.tanh, np.positive)


def data_set(
    name: str,
    n_samples: int | None = None,
    mixing: ArrayLike | None = None,
    *,
    sounds: Any = None,
    rng: Seed = None,
) -> Mixture:
    """Make one of Ziehe and Müller's data sets, as nearly as the paper allows.

    Parameters
    ----------
    name : {"gaussians", "acoustic", "hybrid"}
        (I) three filtered Gaussian sources and a sine, (II) two sounds, or (III) 17 sources: the
        sounds, and then super-Gaussian, sub-Gaussian and Gaussian ones in turn.
    n_samples : int, optional
        By default the length of the shortest sound or, without sounds, 10,000.
    mixing : array of shape (channels, k), optional
        By default square, with entries uniform on (-1, 1).
    sounds : list of arrays or recordings, optional
        One sound each, of which any channels are averaged. Or one array (samples, sounds), or one
        recording, with a sound in each channel. With fewer than two, synthetic speech and flute
        stand in, and a note says so.
    rng : int or Generator, optional

    Returns
    -------
    Mixture

    References
    ----------
    A. Ziehe and K.-R. Müller (1998). TDSEP: an efficient algorithm for blind separation using time
    structure. ICANN, 675-680.

    Examples
    --------
    >>> data_set("gaussians", rng=0)
    <Mixture: 4 sources in 4 channels, 10,000 samples>
    """
    n_sources = choose(DATA_SETS, name, "data set")
    rng = np.random.default_rng(rng)
    given = [] if sounds is None else _mono(sounds)
    sources = [] if name == "gaussians" else given[:n_sources]
    notes = []
    if len(sources) < len(given):
        notes.append(f"Used {len(sources)} of the {counted(len(given), 'sound')} given.")
    shortest = min(map(len, sources), default=None)
    if n_samples is None:
        n_samples = shortest or _LENGTH
    check_length(n_samples, n_sources)
    if shortest is not None and shortest < n_samples:
        raise LagsepError(f"The shortest sound has {shortest:,} samples, not {n_samples:,}.")

    if name == "gaussians":
        sources = [process.sample(n_samples, rng=rng) for process in _FILTERS]
        sources.append(np.sin(2 * np.pi * 3 / _SINE_RATE * np.arange(n_samples)))
        notes.append(_READING)
    elif missing := list(_STAND_INS)[len(sources) :]:
        sources += [_STAND_INS[sound](n_samples, rng) for sound in missing]
        notes.append(f"Synthetic {listing(missing)} stood in for real sound, for lack of files.")
    if n_synthetic := n_sources - len(sources):
        for index, process in enumerate(random_ar(n_synthetic, rng=rng)):
            sources.append(_SHAPES[index % len(_SHAPES)](process.sample(n_samples, rng=rng)))
        notes.append(
            f"The paper does not specify its synthetic sources. The last {n_synthetic} here are "
            "random AR(4) processes, made super-Gaussian, sub-Gaussian and Gaussian in turn."
        )
    columns = np.array([source[:n_samples] for source in sources]).T
    return replace(mix(columns, mixing, rng=rng), notes=notes)


def _mono(sounds: Any) -> list[Floats]:
    if isinstance(sounds, list | tuple):
        return [np.asarray(as_recording(sound)).mean(axis=1) for sound in sounds]
    return list(np.asarray(as_recording(sounds)).T)


def _speech(n_samples: int, rng: Generator) -> Floats:
    """Noise through two formants, at 500 and 1,500 Hz of 8 kHz, in bursts like syllables."""
    poles = 0.93 * np.exp(2j * np.pi * np.array([500, -500, 1500, -1500]) / 8000)
    loudness = np.exp(ARMA([0.998]).sample(n_samples, rng=rng))
    return loudness * ARMA((-np.poly(poles).real[1:]).tolist()).sample(n_samples, rng=rng)


def _flute(n_samples: int, rng: Generator) -> Floats:
    """Eight notes a second from the octave above 880 Hz, with an overtone and some breath."""
    pitches = 880 * 2 ** (rng.integers(13, size=n_samples // 1000 + 1) / 12)
    phase = 2 * np.pi / 8000 * np.cumsum(np.repeat(pitches, 1000)[:n_samples])
    return np.sin(phase) + 0.2 * np.sin(2 * phase) + 0.05 * rng.standard_normal(n_samples)


_STAND_INS = {"speech": _speech, "flute": _flute}
