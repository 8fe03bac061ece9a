"""The components that repeat like a heartbeat, for the summary."""

from lagsep.cli.console import Outcome
from lagsep.display import bullets, paragraphs
from lagsep.errors import listing
from lagsep.recording import Recording
from lagsep.separation import Separation


def added_to(outcome: Outcome, fit: Separation, recording: Recording) -> Outcome:
    """Say in an outcome how many times a minute each pulsing component repeats."""
    if not recording.sampling_rate:  # There are no minutes, so spare the import of the report.
        return Outcome(
            outcome.summary, {**outcome.fields, "beats_per_minute": [None] * fit.n_components}
        )
    from lagsep.plot.digest import as_fitted
    from lagsep.report.hints import beats_in, by_beat

    beats = beats_in(fit.stream_sources(as_fitted(fit, recording)), fit.layout)
    lines = [
        f"About {rate:.0f} times a minute: component{'s' * (len(group) > 1)} {listing(group)}."
        for rate, group in by_beat(beats)
    ]
    summary = paragraphs(outcome.summary, bullets("Repeating pulses", lines))
    return Outcome(summary, {**outcome.fields, "beats_per_minute": beats})
