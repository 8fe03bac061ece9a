"""Glitches: values that no source made, and that would spoil a fit.

`suspicious` spares most clean data the search. `learn_rule` says what a glitch is in one recording,
and the rule then judges any rows, with a result that does not depend on how they are read.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import numpy as np

from lagsep.arrays import Array, Booleans, namespace, on_device_of
from lagsep.recording import Recording
from lagsep.recording.base import BLOCK_VALUES
from lagsep.recording.readers import Read
from lagsep.statistics.glitches.rule import GlitchRule, learn_rule
from lagsep.statistics.glitches.suspicion import suspicious

__all__ = [
    "SEVERAL",
    "Blanking",
    "GlitchRule",
    "find_glitches",
    "learn_rule",
    "suspicious",
    "without_glitches",
]

#: Stands for the channel of a glitch that is in several.
SEVERAL = -1


def find_glitches(recording: Recording, rule: GlitchRule) -> dict[int, int]:
    """Read a recording once, and return the rows that hold glitches, each with its channel."""
    size = max(BLOCK_VALUES // recording.n_channels, 8 * rule.length)
    edges = [*range(0, recording.n_samples, size), recording.n_samples]
    with_margins = recording.unfiltered().derived(_read, rule.length)
    spans = with_margins.measure(
        partial(_search, rule), edges, label="Looking for glitches", threaded=True
    )
    return dict(chain.from_iterable(spans))


def without_glitches(recording: Recording, rule: GlitchRule | None = None) -> Recording:
    """Return the recording with NaN for each value that is a glitch, found as rows are read."""
    return Blanking(rule or learn_rule(recording)).applied_to(recording)


@dataclass(eq=False)
class Blanking:
    """Makes glitches NaN as rows are read, so that one pass can both find and skip them.

    Attributes
    ----------
    rule : GlitchRule
    whole_rows : bool
        Whether a glitch blanks its row, or only its own channel.
    found : dict
        The rows blanked so far in this process, each with its channel or `SEVERAL`.
    """

    rule: GlitchRule
    whole_rows: bool = False
    found: dict[int, int] = field(default_factory=dict)

    def applied_to(self, recording: Recording) -> Recording:
        """Return the recording read through this, before any filter."""
        return replace(recording, read=recording.reader.edited(self, self.rule.length))

    def __call__(self, read: Read, start: int, stop: int) -> Array:
        """Return those rows, blanked."""
        rows, glitches = self.rule.judge(read, start, stop)
        if not glitches.any():
            return rows
        self.found.update(_places(glitches, start))
        if self.whole_rows:
            glitches[glitches.any(axis=1)] = True
        xp = namespace(rows)
        return xp.where(on_device_of(glitches, rows), xp.nan, xp.astype(rows, xp.float64))


def _read(read: Read, start: int, stop: int) -> Array:
    """Change nothing. As a link with a margin, it has Dask's workers sent the rows round a span."""
    return read(start, stop)


def _search(rule: GlitchRule, recording: Recording, start: int, stop: int) -> list[tuple[int, int]]:
    return _places(rule.judge(recording.read, start, stop)[1], start)


def _places(glitches: Booleans, start: int) -> list[tuple[int, int]]:
    """List the marked rows of a block that begins at row `start`, each with its channel."""
    rows = np.flatnonzero(glitches.any(axis=1))
    marked = glitches[rows]
    channels = np.where(marked.sum(axis=1) == 1, marked.argmax(axis=1), SEVERAL)
    return list(zip((start + rows).tolist(), channels.tolist(), strict=True))
