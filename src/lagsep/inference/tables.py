"""The tables in the summaries of error bars and patterns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lagsep.display import joined, paragraphs, table
from lagsep.errors import counted
from lagsep.inference.error_bars import ErrorBars
from lagsep.inference.verdicts import NEGLIGIBLE, REACHES, UNKNOWN
from lagsep.separation import Separation

#: With more components than this, a summary has a line for each in place of the whole matrix.
SHOWN = 8
#: A table of verdicts has at most so many lines of groups, and of components.
_MOST_GROUPS = 4
_MOST_COMPONENTS = 10
#: The characters that its cells may fill, so that a line has about 100.
_WIDTHS = {REACHES: 33, NEGLIGIBLE: 23, UNKNOWN: 16}


class _Line(NamedTuple):
    """A line of verdicts, and the variance that it surely reaches, summed over the channels."""

    cells: list[str]
    variance_reached: float


def matrix_table(fit: Separation, cell: Callable[[int, int], str]) -> str:
    """Lay out ``cell(channel, component)`` with a row for each used channel."""
    components = range(fit.n_components)
    rows = [
        [fit.channel_names[channel], *(cell(channel, component) for component in components)]
        for channel in fit.used.tolist()
    ]
    return table(["channel", *map(str, components)], rows, "<" + ">" * len(components))


def weight_table(bars: ErrorBars) -> str:
    """Lay out each weight with its standard error."""
    fit = bars.separation

    def cell(channel: int, component: int) -> str:
        entry = channel, component
        return f"{fit.mixing[entry]:.3g} ({bars.standard_errors[entry]:.2g})"

    return paragraphs("Weights (standard errors)", matrix_table(fit, cell))


def verdict_table(bars: ErrorBars, tolerance: float, alpha: float = 0.05) -> str:
    """Say for each group and component which channels it reaches, the most telling first."""
    alone = [[component] for component in range(bars.separation.n_components)]
    kinds = [("group", bars.groups, _MOST_GROUPS), ("component", alone, _MOST_COMPONENTS)]
    rows = []
    hidden = []
    for noun, groups, most in kinds:
        lines = _lines(bars, groups, tolerance, alpha) if groups else []
        if len(lines) > most:
            lines.sort(key=lambda line: -line.variance_reached)
            # A line that reaches nothing only takes up room, unless it is the best there is.
            count = np.clip(sum(line.variance_reached > 0 for line in lines), 1, most)
            hidden.append(counted(len(lines) - count, noun))
            lines = lines[:count]
        rows += [line.cells for line in lines]

    header = ["component", "trust", REACHES, f"{NEGLIGIBLE} at", f"{UNKNOWN} at"]
    meaning = f"Negligible: surely under {100 * tolerance**2:.3g}% of the channel's variance."
    if bars.groups:
        meaning += " A + joins the members of a group."
    if hidden:
        meaning += f"\nNot shown, as they reach less: {' and '.join(hidden)}."
    return paragraphs(table(header, rows, "><<<<"), meaning)


def _lines(bars: ErrorBars, groups: list[list[int]], tolerance: float, alpha: float) -> list[_Line]:
    fit = bars.separation
    names = np.array(fit.channel_names, dtype=object)[fit.used]
    all_verdicts = bars.verdicts(tolerance, groups=groups, alpha=alpha)[fit.used]
    all_strengths = bars.strengths(groups).values[fit.used]
    lines = []
    for group, verdicts, strengths in zip(groups, all_verdicts.T, all_strengths.T, strict=True):
        trust = fit.diagnostics.grades[group[0]] if len(group) == 1 else ""
        cells = [joined(group), trust]
        # The strongest come first, but negligible strengths are noise and say nothing by order.
        order = np.argsort(np.where(verdicts == NEGLIGIBLE, 0.0, -strengths), kind="stable")
        for verdict, width in _WIDTHS.items():
            chosen = names[order][verdicts[order] == verdict].tolist()
            cells.append(_channels(chosen, len(names), width))
        lines.append(_Line(cells, float(np.sum(strengths[verdicts == REACHES] ** 2))))
    return lines


def _channels(names: list[str], n_channels: int, width: int) -> str:
    """Give as many of the names as fit, and at least one, and count the rest."""
    if len(names) == n_channels and len(", ".join(names)) > width:
        return f"all {n_channels}"
    text = ", ".join(names)
    # Each name takes at least a character, so no more than `width` of them can fit.
    for kept in range(min(len(names) - 1, width), 0, -1):
        if len(text) <= width:
            break
        text = f"{', '.join(names[:kept])} and {len(names) - kept} more"
    return text
