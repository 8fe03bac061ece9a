"""Mix three simulated sources, recover them, and show the truth beside what was found.

With -o, write the mixture and all that 'lagsep infer' would write for it.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from lagsep import io, simulate
from lagsep.cli import infer, results
from lagsep.cli.console import Outcome
from lagsep.cli.folder import Folder
from lagsep.cli.simulate import write_truth
from lagsep.cli.values import seed
from lagsep.display import paragraphs, table
from lagsep.inference import Pattern
from lagsep.inference.verdicts import NEGLIGIBLE, REACHES
from lagsep.metrics import match_components, minimum_distance_index
from lagsep.recording import as_recording

_MIXING = {"left": [1.0, 0.5, 0.0], "middle": [0.6, 1.0, 0.4], "right": [0.0, 0.0, 1.0]}
_SAMPLES = 10_000
_RATE = 250.0


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    parser.add_argument("-o", "--output", metavar="DIR", help="write the results to this folder")
    parser.add_argument("--seed", type=seed, default=0, help="of the sources (default: 0)")


def run(arguments: Namespace) -> Outcome:
    """Do what ``lagsep infer`` does by default, on a mixture whose truth is known."""
    folder = None if arguments.output is None else Folder(arguments.output)
    parser = ArgumentParser()
    infer.add_arguments(parser)
    job = parser.parse_args(["mixture.csv"], Namespace(**vars(arguments)))

    mixture = simulate.mixture("ar4", _SAMPLES, list(_MIXING.values()), rng=arguments.seed)
    recording = replace(as_recording(mixture.data, _RATE), channel_names=list(_MIXING), named=True)
    pattern, found = infer.find_pattern(recording, job)
    fit = pattern.inference.separation
    # No method can know the sources' order and signs, so the truth is put in those of the fit.
    order, signs = match_components(fit.unmixing, mixture.mixing)
    truth = (mixture.mixing * signs)[:, np.argsort(order)]
    truth += 0.0  # So that no zero prints with a minus sign.

    summary = paragraphs(
        f"Three simulated sources were mixed into the channels {', '.join(_MIXING)}.\n"
        "lagsep was given only those channels, and says which source reaches which.",
        _comparison(pattern, truth),
    )
    outcome = Outcome(summary, {**found.fields, "true_mixing": truth, "files": []})
    if not folder:
        hint = "Add -o DIR for the files and a report. For your own data: lagsep infer FILE -o DIR"
        return outcome.extended(hint)
    job.files = [str(Path(arguments.output, "mixture.csv"))]
    with folder.replacing() as scratch:
        io.write(scratch / "mixture.csv", recording)
        write_truth(scratch / "mixture-mixing.csv", recording.channel_names, truth)
        results.write(scratch, job, fit, recording, pattern)
    return folder.added_to(outcome)


def _comparison(pattern: Pattern, truth: np.ndarray) -> str:
    inference = pattern.inference
    fit = inference.separation
    verdicts = inference.verdicts()
    zeros = truth == 0
    rows = []
    for component, channel in np.ndindex(truth.T.shape):
        at = channel, component
        rows.append(
            (
                component,
                fit.channel_names[channel],
                verdicts[at],
                f"{truth[at]:.3f}",
                f"{fit.mixing[at]:.3f}",
                f"{inference.standard_errors[at]:.3f}",
            )
        )
    header = ["source", "channel", "verdict", "true weight", "found", "std. error"]
    return paragraphs(
        table(header, rows, "><<>>>"),
        f"Of {zeros.sum()} true zeros, {np.sum(verdicts[zeros] == NEGLIGIBLE)} are negligible: "
        f"surely under {pattern.tolerance**2:.0%} of the channel's variance.\n"
        f"Of {np.sum(~zeros)} other weights, {np.sum(verdicts[~zeros] == REACHES)} reach their "
        "channel.\n"
        f"Minimum distance index {minimum_distance_index(fit.unmixing, truth):.3f} "
        "(0 is a perfect separation, 1 the worst).",
    )
