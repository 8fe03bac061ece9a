"""The labels, and what an examination of a fit's components finds."""

from dataclasses import dataclass

from lagsep.arrays import Floats
from lagsep.errors import listing

#: Each label, and what it stands for.
LABELS = {
    "blink": "eye blinks",
    "eye": "eye movements",
    "heart": "the heartbeat",
    "muscle": "muscle activity",
    "line": "mains hum",
    "channel": "one channel's own noise",
}
_MOST_LISTED = 30


@dataclass(frozen=True)
class Findings:
    """What was found in each component.

    Attributes
    ----------
    labels : list of tuple of str
    beats : list of float or None
        How many times a minute its pulses recur, if they do.
    drifting : list of bool
        Whether nearly all of its variance is drift, of which labels say nothing.
    on_blinks : ndarray of shape (k, components labelled blink), or None
        Its regression on those components.
    """

    labels: list[tuple[str, ...]]
    beats: list[float | None]
    drifting: list[bool]
    on_blinks: Floats | None = None

    def having(self, name: str) -> list[int]:
        """Return the components with a label."""
        return [component for component, names in enumerate(self.labels) if name in names]


def components(numbers: list[int]) -> str:
    """Write "component 3", or "components 0 and 3"."""
    noun = "component" if len(numbers) == 1 else "components"
    return f"{noun} {listing(numbers, _MOST_LISTED)}"
