"""The arguments that shape a fit, the fit itself, and how it is described."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from typing import Any

from lagsep.cli.console import Outcome
from lagsep.fitting import separate
from lagsep.methods import METHODS
from lagsep.recording import Recording
from lagsep.recording.highpass import highpass
from lagsep.separation import Separation

#: The method for sound with delays, which `cli.rooms` fits.
CONVOLUTIVE = "convolutive"


def _count(text: str) -> int | str:
    if text != "auto" and not text.lstrip("+-").isdecimal():
        raise ArgumentTypeError(f"expected a whole number or auto, not {text!r}")
    return text if text == "auto" else int(text)


_OPTIONS: dict[str, dict[str, Any]] = {
    "--lags": {
        "help": "a count such as 12, a duration such as 0.5s, or a list such as 1-10,20,200ms "
        "(default: chosen from the data)"
    },
    "--method": {
        "metavar": "NAME",
        "choices": ["auto", *METHODS, CONVOLUTIVE],
        "help": "%(choices)s (auto is time-frequency, or sobi with --lags or --solver)",
    },
    "--solver": {"metavar": "NAME", "help": "for sobi: auto (default), jacobi or fixed-point"},
    "--components": {
        "metavar": "K",
        "type": _count,
        "help": "how many to keep, or auto (default: the rank)",
    },
    "--highpass": {
        "metavar": "HZ",
        "type": float,
        "help": "fit on a filtered copy, and apply the result to the data as they are",
    },
    "--keep-glitches": {
        "action": "store_const",
        "const": True,
        "help": "keep spikes, bursts and fill values that no source made",
    },
    "--device": {
        "metavar": "NAME",
        "help": "where to compute, such as cuda (needs PyTorch or CuPy)",
    },
}


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options. One that is not given is None, which leaves the default to `separate`."""
    group = parser.add_argument_group("fitting")
    for flag, settings in _OPTIONS.items():
        group.add_argument(flag, **settings)


def options(arguments: Namespace) -> dict[str, Any]:
    """Return the options that were given, by name."""
    names = [flag.removeprefix("--").replace("-", "_") for flag in _OPTIONS]
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def fit(recording: Recording, arguments: Namespace) -> tuple[Separation, Recording]:
    """Return the separation, and the recording as it was fitted."""
    recording, given = prepare(recording, arguments)
    return separate(recording, **given), recording


def prepare(recording: Recording, arguments: Namespace) -> tuple[Recording, dict[str, Any]]:
    """Return the recording to fit, and the other arguments of `separate`."""
    given = options(arguments)
    if getattr(arguments, "covariance", None) == "asymptotic":  # The default method has none.
        given.setdefault("method", "sobi")
    if "highpass" in given:
        recording = highpass(recording, given.pop("highpass"))
    given["n_components"] = given.pop("components", None)
    return recording, given


def describe(separation: Separation) -> Outcome:
    """Describe a fit at the channels that it used. Its warnings are shown with all others."""
    used = separation.used
    fields = {
        "channel_names": [separation.channel_names[channel] for channel in used],
        "n_samples": separation.n_samples,
        "sampling_rate": separation.sampling_rate,
        "method": separation.method,
        "lags": separation.lags,
        "converged": separation.converged,
        "mean": separation.mean[used],
        "mixing": separation.mixing[used],
        "unmixing": separation.unmixing[:, used],
        "interference_db": separation.diagnostics.interference_db,
        "grades": separation.diagnostics.grades,
        "cause": separation.diagnostics.cause,
        "notes": separation.notes,
    }
    return Outcome(replace(separation, warnings=[]).summary(), fields)
