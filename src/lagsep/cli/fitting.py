"""The arguments that shape a fit, the fit itself, and how it is described."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lagsep.cli.console import Outcome
from lagsep.cli.values import hertz
from lagsep.fitting import separate
from lagsep.methods import METHODS
from lagsep.recording import Recording
from lagsep.recording.highpass import highpass
from lagsep.separation import Separation

if TYPE_CHECKING:
    from lagsep.convolutive.result import ConvolutiveSeparation

#: The method for sound with delays, which `cli.rooms` fits.
CONVOLUTIVE = "convolutive"


def _count(text: str) -> int | str:
    if text == "auto":
        return text
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is neither auto nor a whole number of at least 1")
    return int(text)


_OPTIONS: dict[str, dict[str, Any]] = {
    "--highpass": {
        "metavar": "HZ",
        "type": hertz,
        "help": "fit on a copy without drift, and apply the result to the data as they are. "
        "1 is usual for EEG",
    },
    "--components": {
        "metavar": "K",
        "type": _count,
        "help": "how many to keep, or auto to count the sources (default: one for each "
        "independent channel)",
    },
    "--method": {
        "metavar": "NAME",
        "choices": ["auto", *METHODS, CONVOLUTIVE],
        "help": "%(choices)s. The default, auto, is time-frequency, or convolutive for sound "
        "with delays, or sobi with --lags or --solver",
    },
    "--lags": {
        "help": "for sobi and its kin: a count such as 12, a duration such as 0.5s, or a list "
        "such as 1-10,20,200ms (default: chosen from the data)"
    },
    "--solver": {"metavar": "NAME", "help": "for sobi: auto (default), jacobi or fixed-point"},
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
_AUTO_BY_DEFAULT = {"--method", "--lags", "--solver"}


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options. One that is not given is None, which leaves the default to `separate`."""
    group = parser.add_argument_group("fitting")
    for flag, settings in _OPTIONS.items():
        group.add_argument(flag, **settings)


def options(arguments: Namespace) -> dict[str, Any]:
    """Return the options that were given, by name, without those that only name their default."""
    given = {}
    for flag in _OPTIONS:
        name = flag.removeprefix("--").replace("-", "_")
        value = getattr(arguments, name)
        is_default = value is None or (value == "auto" and flag in _AUTO_BY_DEFAULT)
        if not is_default:
            given[name] = value
    return given


def fit(recording: Recording, arguments: Namespace) -> Separation:
    """Separate a recording as the options say."""
    fitted, given = prepare(recording, arguments)
    return separate(fitted, **given)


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
    """Describe an instantaneous fit."""
    used = separation.used
    return describe_with(
        separation,
        method=separation.method,
        lags=separation.lags,
        converged=separation.converged,
        mean=separation.mean[used],
        mixing=separation.mixing[used],
        unmixing=separation.unmixing[:, used],
        cause=separation.diagnostics.cause,
    )


def describe_with(result: "Separation | ConvolutiveSeparation", **own_fields: Any) -> Outcome:
    """Describe any fit at the channels that it used. Its warnings are shown with all others."""
    fields = {
        "channel_names": [result.channel_names[channel] for channel in result.used],
        "n_samples": result.n_samples,
        "sampling_rate": result.sampling_rate,
        **own_fields,
        "interference_db": result.diagnostics.interference_db,
        "grades": result.diagnostics.grades,
        "notes": result.notes,
    }
    return Outcome(replace(result, warnings=[]).summary(), fields)
