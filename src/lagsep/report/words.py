"""The plain words at the top of the page."""

from typing import NamedTuple

import numpy as np

from lagsep.display import figure
from lagsep.errors import counted, listing
from lagsep.labels import LABELS, Findings
from lagsep.labels.beats import by_beat
from lagsep.plot.digest import time_unit
from lagsep.plot.weighting import Weights
from lagsep.recording import Recording

#: Each grade, and the interference below which a component earns it.
_GRADES = {"clear": 0.03, "fair": 0.25, "doubtful": np.inf}
_MOST_BEATS = 4


class Standing(NamedTuple):
    """How far to trust one component: a word, and the reasons for it."""

    grade: str
    detail: str


def reading(weights: Weights, recording: Recording) -> str:
    """Say what was read."""
    fit, rate = weights.fit, recording.sampling_rate
    text = f"{counted(len(weights.names), 'channel')} of {counted(fit.n_samples, 'sample')}"
    if rate:
        per_unit, unit = time_unit(rate, fit.n_samples)
        text += f" ({figure(fit.n_samples / per_unit)} {unit} at {rate:,.6g} Hz)"
    if len(recording.segments) > 1:
        text += f", in {counted(len(recording.segments), 'segment')}"
    return text


def standings(weights: Weights) -> list[Standing]:
    """Grade each component by the worse of the fit's and the error bars' interference."""
    checks, found = weights.fit.diagnostics, []
    leaks = checks.interference
    if weights.inference:
        leaks = np.maximum(leaks, weights.inference.interference)
    for number, leak in enumerate(leaks):
        grade = next(name for name, limit in _GRADES.items() if not leak > limit)
        detail = "No interference, as there is no other component"
        if len(leaks) > 1:
            detail = f"Interference {figure(round(10 * np.log10(max(leak, 1e-30))))} dB"
            if leak < _GRADES["fair"]:
                percent = figure(100 * leak, 1 if leak < 0.1 else 2)
                amount = f"about {percent}%" if leak > 1e-3 else "under 0.1%"
                detail += f": leaks between it and the others are {amount} of its power"
        detail = "; ".join([detail, *checks.remarks(number)])
        settled = weights.fit.converged and not weights.undecided[number]
        found.append(Standing(grade if settled else "doubtful", f"{detail}."))
    return found


def trust(weights: Weights) -> list[tuple[str, str]]:
    """Return, for each grade that occurs, its name and a sentence on the components with it."""
    grades = np.array([standing.grade for standing in standings(weights)])
    meanings = {
        "clear": "well separated, with leaks of under 3% of {} power",
        "fair": "partly separated, with leaks of 3% to 25% of {} power",
        "doubtful": "not reliably separated, and may be a mixture of several sources",
    }
    sentences = []
    for grade, meaning in meanings.items():
        if count := len(members := np.flatnonzero(grades == grade)):
            if count == 1:
                subject = f"Component {members[0]} is"
            elif count == len(grades):
                subject = "Both components are" if count == 2 else f"All {count} components are"
            else:
                subject = f"Components {listing(members)} are"
                subject = subject if count <= 9 else f"{count} components are"
            sentences.append(
                (grade, f"{subject} {meaning.format('their' if count > 1 else 'its')}.")
            )
    return sentences


def findings(found: Findings, shown: list[int]) -> list[tuple[list[int], str]]:
    """Return the `shown` components that stand out, in groups, each with the rest of a sentence."""
    groups = [
        (found.having(name), "look", f"like {meaning} ({name}).")
        for name, meaning in LABELS.items()
    ]
    for rate, members in by_beat(found.beats)[:_MOST_BEATS]:
        groups.append((members, "repeat", f"about {rate:.0f} times a minute."))
    sentences = []
    for members, verb, rest in groups:
        if numbers := [number for number in members if number in shown]:
            ending = "s" if len(numbers) == 1 else ""
            sentences.append((numbers, f"{verb}{ending} {rest}"))
    return sentences
