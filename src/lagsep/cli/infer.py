"""Separate a recording, and say which source reaches which channel.

Each source reaches a channel, is negligible there, or the data leave it unknown. These verdicts and
their error bars are added to all that 'lagsep separate' gives.
"""

import math
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lagsep.cli import fitting, separate
from lagsep.cli.console import Outcome
from lagsep.display import bullets, paragraphs, wrapped
from lagsep.fitting.request import Request
from lagsep.inference import CRITERIA, Inference, Pattern, separate_and_infer
from lagsep.inference.hypotheses import groups_of
from lagsep.inference.tables import SHOWN, verdict_table, weight_table
from lagsep.inference.verdicts import TOLERANCE
from lagsep.recording import Recording


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    separate.add_arguments(parser)
    add = parser.add_argument_group("inference").add_argument
    add(
        "--tolerance",
        type=_tolerance,
        default=TOLERANCE,
        metavar="SD",
        help="a weight is negligible if it is surely below so many of its channel's standard "
        "deviations (default: %(default)s, which is 1%% of the variance)",
    )
    add(
        "--group",
        type=_group,
        action="append",
        metavar="A,B",
        help="judge these components together. Repeat it for more groups (default: those that "
        "are loud at the same moments, or cannot be told apart)",
    )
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


def run(arguments: Namespace) -> Outcome:
    """Run `separate`, with inference after the fit."""
    return separate.run(arguments, find_pattern)


def find_pattern(recording: Recording, arguments: Namespace) -> tuple[Pattern, Outcome]:
    """Fit with error bars, and choose zeros. Return also a description."""
    fitted, given = fitting.prepare(recording, arguments)
    inference = separate_and_infer(fitted, Request.of(**given), arguments.covariance)
    fit = inference.separation
    if arguments.group:
        inference = replace(inference, groups=groups_of(fit, arguments.group))
    pattern = inference.select_pattern(arguments.criterion, tolerance=arguments.tolerance)

    notes = list(dict.fromkeys([*fit.notes, *inference.notes, *pattern.notes]))
    fields = fitting.describe(fit).fields | _fields(inference, pattern) | {"notes": notes}
    summary = paragraphs(
        wrapped(fit.diagnostics.cause or ""),
        f"{fit.headline()}\n{inference.headline()}",
        verdict_table(inference, pattern.tolerance),
        weight_table(inference) if fit.n_components <= SHOWN else "",
        _zeros(pattern),
        bullets("Notes", notes),
    )
    return pattern, Outcome(summary, fields)


def _zeros(pattern: Pattern) -> str:
    """Describe the zeros, unless they only repeat the verdicts."""
    if pattern.criterion == "verdicts":
        return ""
    if pattern.inference.separation.n_components > SHOWN:
        return pattern.headline()
    return replace(pattern, notes=[]).summary()


def _fields(inference: Inference, pattern: Pattern) -> dict[str, Any]:
    used = inference.separation.used
    groups = []
    if inference.groups:
        verdicts = inference.verdicts(pattern.tolerance, groups=inference.groups)[used]
        strengths = inference.strengths(inference.groups).values[used]
        for column, members in enumerate(inference.groups):
            groups.append(
                {
                    "components": members,
                    "verdicts": verdicts[:, column],
                    "strengths": strengths[:, column],
                }
            )
    return {
        "verdicts": inference.verdicts(pattern.tolerance)[used],
        "groups": groups,
        "tolerance": pattern.tolerance,
        "covariance": inference.kind,
        "standard_errors": inference.standard_errors[used],
        "pvalues": inference.pvalues[used],
        "criterion": pattern.criterion,
        "zeros": pattern.zeros[used],
        "undecided": pattern.undecided,
        "optimal": pattern.optimal,
        "constrained_mixing": pattern.mixing[used],
    }


def _tolerance(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number between 0 and 1, such as {TOLERANCE}")


def _group(text: str) -> list[int]:
    # A summary writes a group as "1+6".
    numbers = re.split(r"[\s,+]+", text.strip())
    if not all(number.isdecimal() for number in numbers):
        raise ArgumentTypeError(f"{text!r} is not a list of components, such as 1,6")
    return [int(number) for number in numbers]


def _criterion(text: str) -> str | float:
    if text in CRITERIA:
        return text
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a positive number or one of {', '.join(CRITERIA)}")
