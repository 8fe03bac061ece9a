"""A fit's labels and beats, and how a summary gives them."""

from argparse import Namespace

from lagsep import io
from lagsep.cli import reading
from lagsep.cli.console import Outcome
from lagsep.display import bullets, paragraphs
from lagsep.labels import LABELS, Findings, examine
from lagsep.labels.beats import by_beat
from lagsep.labels.findings import components
from lagsep.labels.references import references_among
from lagsep.recording import Recording
from lagsep.separation import Separation


def find(
    fit: Separation, recording: Recording, arguments: Namespace, *, own: bool = True
) -> Findings:
    """Examine the components in the files as they were read, which may be the fit's `own`."""
    references = None
    if recording.sampling_rate or fit.sampling_rate:
        others = io.other_channels(recording, arguments.files, **reading.options(arguments))
        references = others and references_among(*others)
    return examine(fit, recording, references, own=own)


def added_to(outcome: Outcome, findings: Findings) -> Outcome:
    """Say in an outcome which components are artefacts, and which repeat like a heartbeat."""
    artefacts = [
        f"{name} ({meaning}): {components(findings.having(name))}."
        for name, meaning in LABELS.items()
        if findings.having(name)
    ]
    pulses = [
        f"About {rate:.0f} times a minute: {components(group)}."
        for rate, group in by_beat(findings.beats)
    ]
    return outcome.extended(
        paragraphs(bullets("Labels", artefacts), bullets("Repeating pulses", pulses)),
        labels=findings.labels,
        beats_per_minute=findings.beats,
    )
