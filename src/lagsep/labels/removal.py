"""What goes when components are removed by their labels."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from lagsep.conventions import component_numbers
from lagsep.errors import warn
from lagsep.labels.beats import by_beat
from lagsep.labels.findings import LABELS, Findings, components
from lagsep.separation import Separation


def to_remove(
    fit: Separation, findings: Findings, choices: Collection[int | str]
) -> tuple[Separation, list[int]]:
    """Return the fit to clean with, and the components that some numbers and labels choose."""
    numbers = [choice for choice in choices if not isinstance(choice, str)]
    numbered = component_numbers(numbers, fit.n_components)
    labelled = set()
    for name, meaning in LABELS.items():
        if name not in choices:
            continue
        if not findings.having(name):
            warn(f"No component is labelled {name}, so nothing was removed as {meaning}.")
        labelled.update(findings.having(name))
    if drifting := sorted(component for component in labelled if findings.drifting[component]):
        warn(
            f"Drift is most of {components(drifting)}, and goes with it. To leave drift alone, "
            "fit a high-passed copy (--highpass 1)."
        )
    chosen = labelled.union(numbered)
    if "heart" in choices:
        _warn_of_pulses_left(findings, chosen)
    # With sensor noise, a regression would take what the components share of that for the blinks'.
    if "blink" in choices and findings.having("blink") and not fit.noise.any():
        fit = _with_blink_maps(fit, findings)
    return fit, sorted(chosen)


def _warn_of_pulses_left(findings: Findings, chosen: set[int]) -> None:
    for rate, group in by_beat(findings.beats):
        if left := [component for component in group if component not in chosen]:
            warn(
                f"Pulses that recur {rate:.0f} times a minute stay, in {components(left)}. They "
                "may be a second heart's, or come with brain activity. If not, remove them by "
                "number."
            )


def _with_blink_maps(fit: Separation, findings: Findings) -> Separation:
    """Move to the blinks' components whatever the others hold of their time courses.

    A fit finds a map where the other components are quiet. Between blinks this component holds the
    gaze, whose map is another, so some of each blink is left over in the rest.
    """
    change = np.eye(fit.n_components)
    change[:, findings.having("blink")] = findings.on_blinks
    return replace(
        fit,
        mixing=fit.mixing @ change,
        unmixing=np.linalg.inv(change) @ fit.unmixing,
        diagnostics=lambda: fit.diagnostics,
    )
