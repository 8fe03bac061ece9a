"""The layout that error bars and patterns share."""

from collections.abc import Callable

from lagsep.display import table
from lagsep.separation import Separation

#: With more components than this, a summary has a line for each in place of the whole matrix.
SHOWN = 8


def matrix_table(fit: Separation, cell: Callable[[int, int], str]) -> str:
    """Lay out ``cell(channel, component)`` with a row for each used channel."""
    components = range(fit.n_components)
    rows = [
        [fit.channel_names[channel], *(cell(channel, component) for component in components)]
        for channel in fit.used.tolist()
    ]
    return table(["channel", *map(str, components)], rows, "<" + ">" * len(components))
