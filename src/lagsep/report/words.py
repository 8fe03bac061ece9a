"""The plain words on the page."""

from typing import NamedTuple

from lagsep.diagnostics import CLEAR, FAIR
from lagsep.display import as_html, figure
from lagsep.errors import counted, listing
from lagsep.labels import LABELS, Findings
from lagsep.labels.beats import by_beat
from lagsep.plot.axes import time_unit
from lagsep.plot.weighting import Weights
from lagsep.recording import Recording
from lagsep.separation import Separation

_MEANINGS = {
    "clear": f"well separated: under {CLEAR:.0%} of the power is not the source's own",
    "fair": f"partly separated: {CLEAR:.0%} to {FAIR:.0%} of the power is not the source's own",
    "doubtful": "not reliably separated, and may be a mixture of several sources",
}
_MOST_BEATS = 4
#: Up to so many components with one grade are named.
_NAMED = 8


class Finding(NamedTuple):
    """Components that stand out alike: a word or two for that, and what it means."""

    name: str
    meaning: str
    numbers: list[int]


def reading(fit: Separation, recording: Recording) -> str:
    """Say what was read."""
    text = f"{counted(len(fit.used), 'channel')} of {counted(fit.n_samples, 'sample')}"
    if rate := recording.sampling_rate:
        per_unit, unit = time_unit(rate, fit.n_samples)
        text += f" ({figure(fit.n_samples / per_unit)} {unit} at {rate:,.6g} Hz)"
    if len(recording.segments) > 1:
        text += f", in {counted(len(recording.segments), 'segment')}"
    return text


def interference(fit: Separation, component: int) -> str:
    """Give one component's figure of trust, and the remarks on it."""
    checks = fit.diagnostics
    if fit.n_components == 1 and checks.grades == ["clear"]:
        text = "There is no other component to interfere"
    else:
        decibels = figure(round(checks.interference_db[component]))
        share = checks.interference[component]
        amount = f"about {figure(100 * share, 2)}%" if share >= 0.001 else "under 0.1%"
        text = f"Interference {decibels} dB, or {amount} of its source's own power"
    return "; ".join([text, *checks.remarks(component)]) + "."


def trust(fit: Separation) -> dict[str, str]:
    """Return, for each grade that occurs, a sentence on the components with it."""
    grades = fit.diagnostics.grades
    sentences = {}
    for grade, meaning in _MEANINGS.items():
        if members := [number for number, own in enumerate(grades) if own == grade]:
            sentences[grade] = f"{_subject(members, len(grades))} {meaning}."
    return sentences


def findings(found: Findings, shown: list[int]) -> list[Finding]:
    """Return those of the `shown` components that have a label or a beat, in groups."""
    groups = [Finding(name, meaning, found.having(name)) for name, meaning in LABELS.items()]
    for rate, members in by_beat(found.beats)[:_MOST_BEATS]:
        groups.append(Finding("pulses", f"about {rate:.0f} times a minute", members))
    return [
        group._replace(numbers=numbers)
        for group in groups
        if (numbers := [number for number in group.numbers if number in shown])
    ]


def verdicts(weights: Weights) -> str:
    """Return the table of verdicts that ``lagsep infer`` prints, as HTML, if there are any."""
    if weights.inference is None:
        return ""
    from lagsep.inference.tables import verdict_table
    from lagsep.inference.verdicts import TOLERANCE

    if weights.pattern:
        pattern = weights.pattern
        return as_html(verdict_table(weights.inference, pattern.tolerance, pattern.alpha))
    return as_html(verdict_table(weights.inference, TOLERANCE))


def _subject(members: list[int], n_components: int) -> str:
    if len(members) == 1:
        return f"Component {members[0]} is"
    if len(members) == n_components > 2:
        return f"All {n_components} components are"
    if len(members) > _NAMED:
        return f"{len(members)} components are"
    return f"Components {listing(members)} are"
