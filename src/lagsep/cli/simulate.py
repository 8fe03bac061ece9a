"""Write a simulated mixture, and its true mixing matrix beside it as NAME-mixing.csv."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from lagsep import io, simulate
from lagsep.arrays import Floats
from lagsep.cli.console import Outcome
from lagsep.cli.folder import together
from lagsep.cli.results import write_matrix
from lagsep.cli.sources import are_sound
from lagsep.cli.values import hertz, seed
from lagsep.display import bullets, paragraphs, printable
from lagsep.errors import LagsepError, counted, listing
from lagsep.recording import Recording, as_recording
from lagsep.simulate import DATA_SETS, MODELS, PATTERNS, Mixture

#: The sampling rate of the stand-ins for real sound.
_SOUND_RATE = 8000.0
_AUDIBLE = ("acoustic", "hybrid")
_SAMPLES = 10_000
#: The share of full scale at which sound peaks.
_PEAK = 0.99


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    add(
        "model",
        nargs="?",
        default="ar4",
        type=_model,
        metavar="MODEL",
        help=f"one of Illner's models ({', '.join(MODELS)}), one of Ziehe and Mueller's data sets "
        f"({', '.join(DATA_SETS)}), or a number of random AR(4) sources (default: ar4)",
    )
    add("-o", "--output", required=True, metavar="OUT", help="its suffix gives the format")
    add("--samples", type=int, metavar="N", help="default: 10000, or the shortest sound's length")
    add("--seed", type=seed, default=0, help="the same seed gives the same data (default: 0)")
    add("--zeros", choices=PATTERNS, help="one of Illner's patterns of zeros, for three sources")
    add(
        "--volatility",
        type=float,
        default=0.0,
        metavar="V",
        help="0.7 makes a model's sources swell and fade strongly",
    )
    add(
        "--sounds",
        nargs="+",
        default=[],
        metavar="FILE",
        help="real sounds for acoustic and hybrid",
    )
    add("--sampling-rate", type=hertz, metavar="HZ", help="default: that of any sounds")


def run(arguments: Namespace) -> Outcome:
    """Simulate, and write both files together."""
    output = Path(arguments.output)
    truth = output.parent / f"{io.uncompressed(output).stem}-mixing.csv"
    for path in (output, truth):
        io.check_output(path, arguments.sounds)
    mixture, rate = _draw(arguments, [io.read(file) for file in arguments.sounds])
    if are_sound([output]):
        # One gain for all channels and the truth, so that the file plays without clipping.
        gain = _PEAK / np.abs(mixture.data).max()
        data = (gain * mixture.data).astype(np.float32)
        mixture = replace(mixture, data=data, mixing=gain * mixture.mixing)
    if arguments.sampling_rate is not None:
        rate = arguments.sampling_rate
    recording = as_recording(mixture.data, rate)
    with together(output.parent) as scratch:
        io.write(scratch / output.name, recording)
        write_truth(scratch / truth.name, recording.channel_names, mixture.mixing)

    summary = paragraphs(
        f"Mixed {counted(mixture.mixing.shape[1], 'source')} of "
        f"{counted(recording.n_samples, 'sample')}, with seed {arguments.seed}.",
        bullets("Notes", mixture.notes),
        printable(f"Wrote {output}, and the true mixing matrix to {truth}."),
    )
    fields = {
        "channel_names": recording.channel_names,
        "n_samples": recording.n_samples,
        "sampling_rate": recording.sampling_rate,
        "seed": arguments.seed,
        "mixing": mixture.mixing,
        "zeros": mixture.zeros,
        "notes": mixture.notes,
        "files": [str(output), str(truth)],
    }
    return Outcome(summary, fields)


def write_truth(path: Path, channels: list[str], mixing: Floats) -> None:
    """Write a true mixing matrix in the layout of an estimated one."""
    sources = [f"source{index}" for index in range(mixing.shape[1])]
    write_matrix(path, "channel", channels, sources, mixing)


def _draw(arguments: Namespace, sounds: list[Recording]) -> tuple[Mixture, float | None]:
    """Return the mixture and its sampling rate, if it has one."""
    model = arguments.model
    rng = np.random.default_rng(arguments.seed)
    _check_options(arguments)
    if model in DATA_SETS:
        rate = _rate_of(sounds, model)
        return simulate.data_set(model, arguments.samples, sounds=sounds or None, rng=rng), rate
    mixing = simulate.mixing_matrix(arguments.zeros, rng=rng) if arguments.zeros else None
    samples = _SAMPLES if arguments.samples is None else arguments.samples
    mixture = simulate.mixture(model, samples, mixing, volatility=arguments.volatility, rng=rng)
    return mixture, None


def _check_options(arguments: Namespace) -> None:
    """Refuse an option that the model has no use for."""
    model = arguments.model
    if arguments.sounds and model not in _AUDIBLE:
        raise LagsepError("--sounds is for the data sets acoustic and hybrid.")
    count = len(MODELS[model]) if model in MODELS else DATA_SETS.get(model, model)
    if arguments.zeros and count != 3:
        raise LagsepError(f"--zeros is for three sources, not {count}.")
    if arguments.volatility and model in DATA_SETS:
        raise LagsepError(f"--volatility is for the models, not for the data set {model}.")


def _rate_of(sounds: list[Recording], data_set: str) -> float | None:
    rates = sorted({sound.sampling_rate for sound in sounds if sound.sampling_rate})
    if len(rates) > 1:
        hertz = listing(f"{rate:g}" for rate in rates)
        raise LagsepError(f"The sounds must have one sampling rate, not {hertz} Hz.")
    if rates:
        return rates[0]
    return _SOUND_RATE if data_set in _AUDIBLE else None


def _model(text: str) -> str | int:
    if text in MODELS or text in DATA_SETS:
        return text
    if not text.isdecimal():
        names = ", ".join([*MODELS, *DATA_SETS])
        raise ArgumentTypeError(f"{text!r} is not a number of sources or one of {names}")
    return int(text)
