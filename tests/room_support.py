"""Stand-ins for talkers and rooms, and a measure of how well they were separated."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.signal import fftconvolve, lfilter

RATE = 8000


def talkers(count, rng, seconds=6.0):
    """Return signals (count, samples) of syllables: bursts of noise, each with its own formant."""
    signals = np.zeros((count, int(seconds * RATE)))
    for signal in signals:
        start = int(rng.integers(1500))
        while start < len(signal):
            length = int(rng.integers(600, 1800))
            pole = 0.85 * np.exp(1j * rng.uniform(0.1, 2.0))
            burst = lfilter([1], np.poly([pole, pole.conj()]).real, rng.standard_normal(length))
            burst *= np.hanning(length) * rng.uniform(0.3, 1) / burst.std()
            signal[start : start + length] = burst[: len(signal) - start]
            start += length + int(rng.integers(100, 1500))
    return 0.1 * signals


def fans(count, rng, n_samples=24_000):
    """Return steady noises (count, samples) with different spectra."""
    poles = 0.85 * np.exp(1j * np.linspace(0.3, 1.5, count))
    filters = [np.poly([pole, pole.conj()]).real for pole in poles]
    return 0.03 * np.array([lfilter([1], a, rng.standard_normal(n_samples)) for a in filters])


def free_field(signals, gains, delays):
    """Return images (sources, samples, microphones) for paths (microphones, sources)."""
    n_samples = signals.shape[1]
    spectra = np.fft.rfft(signals, 2 * n_samples)
    frequencies = np.linspace(0, np.pi, spectra.shape[1])
    responses = np.multiply(gains, np.exp(-1j * np.multiply.outer(frequencies, delays)))
    return np.fft.irfft(spectra[:, :, None] * responses.transpose(2, 0, 1), axis=1)[:, :n_samples]


def room(signals, n_microphones, rng, reverberation=0.15, level=0.45):
    """Return images at a line of microphones. The echoes have `level` times the direct sound."""
    delays = 30 + np.outer(np.arange(n_microphones), np.linspace(-5, 6, len(signals)))
    direct = free_field(signals, 1.0, delays)
    decay = 10 ** (-3 * np.linspace(0, 1, int(reverberation * RATE)))
    decay[:80] = 0
    echoes = rng.standard_normal((len(signals), len(decay), n_microphones)) * decay[:, None]
    echoes *= level / np.linalg.norm(decay)
    return direct + fftconvolve(signals[:, :, None], echoes, axes=1)[:, : signals.shape[1]]


def error_db(images, estimates):
    """Return the error of each true image's best match, relative to that image."""
    errors = ((images[:, None] - estimates) ** 2).sum(axis=(2, 3))
    errors /= (images**2).sum(axis=(1, 2))[:, None]
    return 10 * np.log10(errors[linear_sum_assignment(errors)])


def interference_db(fit, images):
    """Pass each true image through a fit: what is in each source, beside its loudest talker?"""
    powers = np.array([fit.sources(image).var(axis=0) for image in images])
    return 10 * np.log10(powers.sum(axis=0) / powers.max(axis=0) - 1)
