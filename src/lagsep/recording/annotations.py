"""Segments from annotations, by the conventions of MNE, EEGLAB and BrainVision."""

import math
from collections.abc import Iterable

import numpy as np

from lagsep.arrays import Integers
from lagsep.errors import LagsepError, counted

#: An annotation that starts with this, in any case, marks samples that must not be used.
BAD = "bad"
#: These mark a join. Their duration, if any, is that of what was cut out.
JOINS = ("edge", "boundary", "new segment")


def to_sample(position: float) -> int:
    """Round a position. EEGLAB puts a join halfway between two samples, so halves go up."""
    return math.floor(position + 0.55)


def annotated_segments(
    n_samples: int, annotations: Iterable[tuple[float, float, str]]
) -> tuple[Integers, list[str]]:
    """Cut a recording at its joins and round its bad spans. Return the segments and notes.

    Each annotation is an onset and a duration, both in samples, and a text.
    """
    cuts = [(n_samples, n_samples)]
    for onset, duration, text in annotations:
        # BrainVision files put a marker's type before its text.
        kind = text.lower().removeprefix("comment/")
        if kind.startswith((BAD, *JOINS)):
            end = onset + duration * kind.startswith(BAD)
            cuts.append((to_sample(onset), to_sample(end)))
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
