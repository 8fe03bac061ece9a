"""The tables in the summaries of error bars and patterns."""

from collections.abc import Callable

import numpy as np

from lagsep.display import paragraphs, table
from lagsep.errors import counted, listing
from lagsep.inference.error_bars import ErrorBars
from lagsep.inference.verdicts import NEGLIGIBLE, REACHES, UNKNOWN
from lagsep.separation import Separation

#: With more components than this, a summary has a line for each in place of the whole matrix.
SHOWN = 8
#: A table of verdicts has at most so many lines, and names so many channels in a cell.
_LINES = 12
_NAMED = 5


def matrix_table(fit: Separation, cell: Callable[[int, int], str]) -> str:
    """Lay out ``cell(channel, component)`` with a row for each used channel."""
    components = range(fit.n_components)
    rows = [
        [fit.channel_names[channel], *(cell(channel, component) for component in components)]
        for channel in fit.used.tolist()
    ]
    return table(["channel", *map(str, components)], rows, "<" + ">" * len(components))


def verdict_table(bars: ErrorBars, tolerance: float) -> str:
    """Say for each group and component which channels it reaches, the most telling first."""
    fit = bars.separation
    names = np.array(fit.channel_names, dtype=object)[fit.used]
    lines = []
    for groups in filter(None, [bars.groups, [[one] for one in range(fit.n_components)]]):
        verdicts = bars.verdicts(tolerance, groups=groups)[fit.used]
        strengths = bars.strengths(groups).values[fit.used]
        for group, verdict, strength in zip(groups, verdicts.T, strengths.T, strict=True):
            strongest_first = np.argsort(-strength, kind="stable")
            cells = [
                listing(names[strongest_first][verdict[strongest_first] == kind], _NAMED)
                for kind in (REACHES, NEGLIGIBLE, UNKNOWN)
            ]
            variance_reached = float(np.sum(strength[verdict == REACHES] ** 2))
            lines.append((variance_reached, [_members(group), *cells]))
    if len(lines) > _LINES:
        lines.sort(key=lambda line: -line[0])
    header = ["component", REACHES, f"{NEGLIGIBLE} at", f"{UNKNOWN} at"]
    meaning = f"Negligible: surely under {100 * tolerance**2:.3g}% of the channel's variance."
    if (hidden := len(lines) - _LINES) > 0:
        meaning += f" Not shown: {counted(hidden, 'line')} that reach less."
    return paragraphs(table(header, [row for _, row in lines[:_LINES]], "><<<"), meaning)


def _members(group: list[int]) -> str:
    if len(group) > _NAMED:
        return f"{group[0]} + {len(group) - 1} more"
    return " + ".join(map(str, group))
