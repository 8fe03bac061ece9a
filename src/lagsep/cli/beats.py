"""The components that repeat like a heartbeat, for the summary."""

import numpy as np

from lagsep.cli.console import Outcome
from lagsep.display import bullets, paragraphs
from lagsep.errors import listing
from lagsep.separation import Separation
from lagsep.series import Recording

#: The sampling rates at which a pulse can be seen, and the recording is not sound.
_SLOWEST, _FASTEST = 40, 4000


def added_to(outcome: Outcome, fit: Separation, recording: Recording) -> Outcome:
    """Say in an outcome how many times a minute each pulsing component repeats."""
    beats = _beats(fit, recording)
    groups: dict[float, list[int]] = {}
    for component, beat in enumerate(beats):
        if beat:
            # Components that carry the same pulse measure it a little differently.
            alike = next((known for known in groups if abs(beat / known - 1) < 0.04), beat)
            groups.setdefault(alike, []).append(component)
    lines = [
        f"About {beat:.0f} times a minute: component{'s' * (len(group) > 1)} {listing(group)}."
        for beat, group in sorted(groups.items())
    ]
    summary = paragraphs(outcome.summary, bullets("Repeating pulses", lines))
    return Outcome(summary, {**outcome.fields, "beats_per_minute": beats})


def _beats(fit: Separation, recording: Recording) -> list[float | None]:
    """Look at the middle of the longest segment."""
    rate, lengths = recording.sampling_rate or 0, recording.lengths
    if not _SLOWEST <= rate < _FASTEST or lengths.max() < rate:
        return [None] * fit.n_components
    from lagsep.plot.digest import Envelope, as_fitted
    from lagsep.report import hints

    step = max(1, int(rate / hints.BEAT_RATE))
    bins = min(int(hints.BEAT_SECONDS * rate), int(lengths.max())) // step
    start = int(recording.segments[np.argmax(lengths)].sum() - bins * step) // 2
    sources = fit.stream_sources(as_fitted(fit, recording))
    coarse = Envelope.of(sources, start, start + bins * step, bins)
    return hints.beats((coarse.low + coarse.high) / 2, rate / step)
