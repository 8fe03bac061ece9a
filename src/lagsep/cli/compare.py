"""Say whether two recordings have the same mixing, however loud their sources are.

Each file is fitted by itself, with the same options, and their components are then matched. They
have the numbers that 'lagsep separate' gives them with those options.
"""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lagsep.cli import fitting, reading
from lagsep.cli.console import Outcome
from lagsep.display import bullets, paragraphs, printable
from lagsep.errors import LagsepError, warn
from lagsep.fitting.request import Request
from lagsep.inference import Inference, compare, separate_and_infer
from lagsep.recording import Recording


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    parser.add_argument("first", metavar="FILE_A", help="a recording, condition or subject")
    parser.add_argument("second", metavar="FILE_B", help="another. Channels are matched by name")
    fitting.add_arguments(parser)
    reading.add_options(parser)


def run(arguments: Namespace) -> Outcome:
    """Fit both files with error bars, and compare them."""
    if arguments.method == fitting.CONVOLUTIVE:
        raise LagsepError("Rooms cannot be compared. 'lagsep infer' gives each one's paths.")
    files = [arguments.first, arguments.second]
    # Both are opened before either is fitted, so that a bad second file is refused at once.
    recordings = [_open(file, arguments) for file in files]
    if Path(arguments.first).samefile(arguments.second):
        raise LagsepError("These are one and the same file. A comparison needs separate data.")
    inferences = []
    for file, recording in zip(files, recordings, strict=True):
        with _naming(file):
            inferences.append(_infer(recording, arguments))
    result = compare(*inferences)

    fits = []
    headlines = []
    notes = []
    for which, file, inference in zip(["First", "Second"], files, inferences, strict=True):
        fit = inference.separation
        fits.append({"file": file} | fitting.describe(fit).fields)
        headlines.append(printable(f"{which}: {file}, {fit.headline().splitlines()[0]}"))
        remarks = [fit.diagnostics.cause, *fit.notes, *inference.notes]
        notes += [f"{file}: {remark}" for remark in remarks if remark]
    summary = paragraphs("\n".join(headlines), result.summary(), bullets("The fits", notes))
    fields = {
        "pvalue": result.pvalue,
        "pairs": result.pairs,
        "unmatched": result.unmatched,
        "unlike": result.unlike,
        "similarities": result.similarities,
        "component_pvalues": result.component_pvalues,
        "channel_names": result.channel_names,
        "differences": result.differences,
        "pvalues": result.pvalues,
        "fits": fits,
        "notes": notes,
        "files": [],
    }
    return Outcome(summary, fields)


def _open(file: str, arguments: Namespace) -> Recording:
    with _naming(file):
        return reading.open_recording(Namespace(**vars(arguments), files=[file]))


def _infer(recording: Recording, arguments: Namespace) -> Inference:
    fitted, given = fitting.prepare(recording, arguments)
    return separate_and_infer(fitted, Request.of(**given), "jackknife")


@contextmanager
def _naming(file: str) -> Iterator[None]:
    """Say in each error and warning which of the two files it is about."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            yield
    except LagsepError as error:
        if file in str(error):
            raise
        raise LagsepError(f"{file}: {error}") from error
    for warning in caught:
        warn(f"{file}: {warning.message}")
