"""Segments and annotations, by the conventions of MNE, EEGLAB and BrainVision."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Integers
from lagsep.errors import LagsepError, counted
from lagsep.recording.base import Recording

#: What MNE writes where two recordings were joined.
JOIN = "BAD boundary"
#: MNE's name for samples that were never recorded, such as those that fill up an EDF record.
SKIPPED = "BAD_ACQ_SKIP"

# BrainVision files put a marker's type before its text.
_BAD = re.compile(r"(comment/)?bad", re.IGNORECASE)
#: The duration of a join, if any, is that of what was cut out.
_JOIN = re.compile(r"(comment/)?(edge|(edge[ _])?boundary|new segment(/.*)?)\s*$", re.IGNORECASE)


class Annotation(NamedTuple):
    """An event or a span of a recording. The onset and the duration are in samples."""

    onset: float
    duration: float
    text: str


def to_sample(position: float) -> int:
    """Round a position. EEGLAB puts a join halfway between two samples, so about a half goes up."""
    return math.floor(position + 0.55)


def annotated_segments(
    n_samples: int, annotations: Iterable[Annotation]
) -> tuple[Integers, list[str]]:
    """Cut a recording at its joins and round its bad spans. Return the segments and notes."""
    cuts = [(n_samples, n_samples), *_cuts(annotations)]
    starts, stops = np.clip(sorted(cuts), 0, n_samples).T
    segments = np.column_stack([np.maximum.accumulate([0, *stops[:-1]]), starts])
    segments = segments[segments[:, 1] > segments[:, 0]]
    if n_samples and not len(segments):
        raise LagsepError("Every sample is annotated as bad.")
    notes = []
    if n_bad := n_samples - int(np.diff(segments).sum()):
        notes.append(f"Left out {counted(n_bad, 'sample')} annotated as bad.")
    if n_joins := int(np.sum(segments[1:, 0] == segments[:-1, 1])):
        notes.append(f"The recording has {counted(n_joins, 'join')}, which no lag crosses.")
    return segments, notes


def with_segments(annotations: Sequence[Annotation], recording: Recording) -> list[Annotation]:
    """Add the joins and bad spans of a recording that the annotations do not yet describe."""
    n_samples = recording.n_samples
    described = _breaks(annotated_segments(n_samples, annotations)[0], n_samples)
    added = [
        Annotation(start, stop - start, "BAD_span" if stop > start else JOIN)
        for start, stop in sorted(_breaks(recording.segments, n_samples) - described)
    ]
    return [*annotations, *added]


def describes_segments(annotation: Annotation) -> bool:
    """Say whether an annotation is a join or padding, and so no event that anyone noted."""
    return annotation.text in (JOIN, SKIPPED) or bool(_JOIN.match(annotation.text))


def _cuts(annotations: Iterable[Annotation]) -> Iterable[tuple[int, int]]:
    for onset, duration, text in annotations:
        if _BAD.match(text):
            yield to_sample(onset), to_sample(onset + duration)
        elif _JOIN.match(text):
            yield to_sample(onset), to_sample(onset)


def _breaks(segments: Integers, n_samples: int) -> set[tuple[int, int]]:
    """Return the start and stop of what lies around the segments. A join has no length."""
    edges = [0, *segments.ravel().tolist(), n_samples]
    return set(zip(edges[::2], edges[1::2], strict=True)) - {(0, 0), (n_samples, n_samples)}
