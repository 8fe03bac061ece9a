"""Separate a recording, and say which source reaches which channel.

This adds standard errors, p-values and the pattern of zeros to all that 'lagsep separate' gives.
"""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress

from lagsep.cli import fitting, separate
from lagsep.cli.console import Outcome
from lagsep.display import bullets, paragraphs
from lagsep.fitting.request import Request
from lagsep.inference import CRITERIA, Pattern, separate_and_infer
from lagsep.inference.tables import SHOWN
from lagsep.recording import Recording


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument_group("inference").add_argument
    add(
        "--criterion",
        type=_criterion,
        default="verdicts",
        metavar="NAME",
        help=f"how zeros are chosen: {', '.join(CRITERIA)}, or the penalty for each weight that "
        "is not zero (default: verdicts)",
    )
    add(
        "--covariance",
        choices=["jackknife", "asymptotic"],
        default="jackknife",
        metavar="NAME",
        help="jackknife (default), or asymptotic for stationary Gaussian sources",
    )
    separate.add_arguments(parser)


def run(arguments: Namespace) -> Outcome:
    """Run `separate`, with inference after the fit."""
    return separate.run(arguments, find_pattern)


def find_pattern(recording: Recording, arguments: Namespace) -> tuple[Pattern, Recording, Outcome]:
    """Fit with error bars, and choose zeros. Return also what was fitted, and a description."""
    fitted, given = fitting.prepare(recording, arguments)
    inference = separate_and_infer(fitted, Request.of(**given), arguments.covariance)
    fit = inference.separation
    pattern = inference.select_pattern(arguments.criterion)
    (summary, fields), used = fitting.describe(fit), fit.used
    fields |= {
        "notes": list(dict.fromkeys([*fit.notes, *inference.notes, *pattern.notes])),
        "covariance": inference.kind,
        "standard_errors": inference.standard_errors[used],
        "pvalues": inference.pvalues[used],
        "criterion": pattern.criterion,
        "zeros": pattern.zeros[used],
        "undecided": pattern.undecided,
        "optimal": pattern.optimal,
        "constrained_mixing": pattern.mixing[used],
    }
    errors = inference.summary()
    if fit.n_components > SHOWN:  # One long table of all components is enough.
        errors = paragraphs(inference.headline(), bullets("Notes", inference.notes))
    return pattern, fitted, Outcome(paragraphs(summary, errors, pattern.summary()), fields)


def _criterion(text: str) -> str | float:
    if text in CRITERIA:
        return text
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a positive number or one of {', '.join(CRITERIA)}")
