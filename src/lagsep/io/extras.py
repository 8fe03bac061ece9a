"""What a file holds beside the samples of a recording, on its way to another format."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lagsep.errors import listing
from lagsep.recording.annotations import Annotation


@dataclass(frozen=True)
class Extras:
    """What a format's ``contents`` gives, and its ``write`` takes.

    Attributes
    ----------
    annotations : sequence of Annotation
        Events and spans, in samples.
    start : datetime or None
        When the first sample was taken.
    info : mne.Info or None
        The channels' types and positions, the bad ones, and the projectors.
    left_out : sequence of str
        The channels at the recording's rate that are not among its own.
    stranded : sequence of str
        In words, what only a copy in the same format can keep.
    """

    annotations: Sequence[Annotation] = ()
    start: datetime | None = None
    info: Any = None
    left_out: Sequence[str] = ()
    stranded: Sequence[str] = ()


NO_EXTRAS = Extras()


def the_channels(names: Sequence[str]) -> str:
    """Name channels in a message."""
    return f"the channel{'s' * (len(names) > 1)} {listing(names, len(names))}"
