"""Talkers in real and simulated rooms, each as its images (talkers, samples, microphones)."""

from itertools import combinations, product

import numpy as np
import pyroomacoustics as pra
import soundfile
from common import DATA
from scipy.linalg import solve_toeplitz
from scipy.optimize import linear_sum_assignment
from scipy.signal import fftconvolve

RATE = 16_000
LENGTH = 10 * RATE
#: BSS Eval lets an estimate differ from its reference by a filter of so many taps.
ALLOWED_TAPS = 512


def talkers(folder=DATA / "speech"):
    """Return dry speech at unit power, (talkers, samples). A short file is repeated."""
    files = sorted(folder.glob("*.flac"))
    speech = np.array([np.resize(soundfile.read(file)[0], LENGTH) for file in files])
    return speech / speech.std(axis=1, keepdims=True)


def live():
    """Yield all pairs of the four talkers that SiSEC recorded in one room."""
    files = sorted((DATA / "rooms").glob("sisec_live_image*.flac"))
    images = np.array([soundfile.read(file)[0] for file in files])
    for first, second in combinations(range(len(images)), 2):
        yield f"live {first + 1}+{second + 1}", images[[first, second]]


def measured(speech, seed, count=6):
    """Yield pairs of talkers heard through the responses of a dummy head in Surrey's room A."""
    rng = np.random.default_rng(seed)
    room = np.load(DATA / "rooms" / "surrey_room_a.npz")
    for _ in range(count):
        places = rng.choice(len(room["azimuths"]), 2, replace=False)
        pair = rng.permutation(speech)[:2]
        images = fftconvolve(pair[:, :, None], room["responses"][places], axes=1)
        yield "measured {}°, {}°".format(*room["azimuths"][places]), images[:, : speech.shape[1]]


def simulated(speech, seed):
    """Yield 2 to 4 talkers at as many microphones, in rooms of three reverberation times."""
    rng = np.random.default_rng(seed)
    for count, reverberation in product([2, 3, 4], [0.1, 0.2, 0.3, 0.5]):
        images = shoebox(rng.permutation(speech)[:count], count, reverberation, rng)
        yield f"simulated {count} talkers, {reverberation} s", images


def shoebox(speech, n_microphones, reverberation, rng):
    """Put talkers 1 to 1.5 m from a ring of microphones, in a room of random size."""
    size = rng.uniform([4.0, 4.0, 2.4], [5.0, 4.5, 2.6]) * (1 + (reverberation > 0.15) * 0.3)
    absorption, order = pra.inverse_sabine(max(reverberation, 0.11), size)
    room = pra.ShoeBox(size, RATE, materials=pra.Material(absorption), max_order=min(order, 50))
    centre = size / 2 + rng.uniform(-0.3, 0.3, 3)

    def on_circle(radius, angle):
        return centre + radius * np.array([np.cos(angle), np.sin(angle), 0])

    radius = rng.choice([0.03, 0.05, 0.1, 0.25])
    angles = 2 * np.pi * np.arange(n_microphones) / n_microphones
    room.add_microphone_array(np.transpose([on_circle(radius, angle) for angle in angles]))
    for index, signal in enumerate(speech):
        # The talkers share half a circle, since two microphones cannot tell front from back.
        angle = np.pi * (index + rng.uniform(0.2, 0.8)) / len(speech)
        room.add_source(on_circle(rng.uniform(1, 1.5), angle), signal=signal)
    return room.simulate(return_premix=True)[:, :, : speech.shape[1]].transpose(0, 2, 1)


def free_field(speech, gains, delays):
    """Mix talkers with gains and fractional delays (microphones, talkers), and no echoes."""
    spectra = np.fft.rfft(speech, 2 * speech.shape[1])
    frequencies = np.linspace(0, np.pi, spectra.shape[1])
    responses = gains[..., None] * np.exp(-1j * delays[..., None] * frequencies)
    return np.fft.irfft((responses * spectra).sum(axis=1))[:, : speech.shape[1]].T


def distortion_ratios(references, estimates):
    """Return BSS Eval's signal-to-distortion ratio in dB, (references, estimates)."""
    size = 1 << int(np.ceil(np.log2(references.shape[1] + ALLOWED_TAPS)))
    spectra = np.fft.rfft(estimates, size)
    ratios = []
    for reference in np.fft.rfft(references, size):
        own = np.fft.irfft(np.abs(reference) ** 2)[:ALLOWED_TAPS]
        cross = np.fft.irfft(spectra * reference.conj())[:, :ALLOWED_TAPS].T
        explained = np.sum(cross * solve_toeplitz(own, cross), axis=0)
        ratios.append(explained / (np.sum(estimates**2, axis=1) - explained))
    return 10 * np.log10(ratios)


def gain(images, estimates):
    """Return the mean gain in that ratio at the first microphone, for the best matching."""
    references = images[:, :, 0]
    ratios = distortion_ratios(references, np.vstack([estimates, references.sum(axis=0)]))
    after = ratios[:, :-1][linear_sum_assignment(ratios[:, :-1], maximize=True)]
    return after.mean() - ratios[:, -1].mean()


def peer(name, mixture, frame):
    """Run 50 iterations of AuxIVA or ILRMA. Return the sources at the first microphone."""
    hop = frame // 4
    window = pra.hann(frame)
    padded = np.pad(mixture, [(0, frame), (0, 0)])
    spectra = pra.transform.stft.analysis(padded, frame, hop, win=window)
    np.random.seed(0)  # noqa: NPY002 (ILRMA draws its start from the global generator)
    separated = getattr(pra.bss, name.lower())(spectra, n_iter=50, proj_back=True)
    dual = pra.transform.stft.compute_synthesis_window(window, hop)
    sources = pra.transform.stft.synthesis(separated, frame, hop, win=dual)
    return sources[frame - hop :][: len(mixture)].T
