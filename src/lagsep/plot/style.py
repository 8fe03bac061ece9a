"""What the Matplotlib plots share: colours, new figures, and labels that stay text."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from lagsep.conventions import component_numbers
from lagsep.display import printable
from lagsep.errors import LagsepError
from lagsep.plot.weighting import DIVERGING, largest
from lagsep.separation import Separation

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.figure import Figure

Components: TypeAlias = int | Iterable[int] | None

#: Okabe and Ito's colours for colour-blind readers, with grey for their yellow.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"]
BLUE = COLOURS[0]
ORANGE = COLOURS[4]
GREY = COLOURS[-1]

#: Puts a legend in one line above the Axes, where it hides nothing.
ABOVE: dict[str, Any] = {
    "loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 3, "frameon": False, "borderpad": 0
}  # fmt: skip

_MOST_LABELS = 64
_LONGEST_LABEL = 24


def new_figure(width: float, height: float) -> "Figure":
    """Open a figure of so many inches, which pyplot and notebooks will show."""
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="constrained")


def new_axes(width: float, height: float) -> "Axes":
    """Open a figure with one Axes."""
    ax = new_figure(width, height).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def room(count: int, each: float) -> float:
    """Return the inches for so many labelled rows: `each` for a few, and less for many."""
    return 1.2 + max(each * min(max(count, 3), 14), 0.14 * min(count, _MOST_LABELS))


def diverging() -> "Colormap":
    """Return the colour map for signed weights."""
    from matplotlib.colors import LinearSegmentedColormap

    return LinearSegmentedColormap.from_list("lagsep", DIVERGING, 255)


def label_rows(axis: Any, labels: Sequence[object]) -> None:
    """Label places 0, 1 and so on, or every few if they are many. A "$" starts no formula."""
    places = range(0, len(labels), math.ceil(len(labels) / _MOST_LABELS))
    size = {"fontsize": 7} if len(places) > 24 else {}
    axis.set_ticks(places, [str(labels[place]) for place in places], parse_math=False, **size)


def short(names: Sequence[str]) -> list[str]:
    """Shorten long names in the middle, to leave the plot room, unless two would then be alike."""
    whole = [printable(name) for name in names]
    half = _LONGEST_LABEL // 2
    cut = [
        name if len(name) <= _LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"
        for name in whole
    ]
    return cut if len(set(cut)) == len(set(whole)) else whole


def chosen(separation: Separation, components: Components, most: int | None = None) -> list[int]:
    """Check which components to draw. None means all, or the `most` with the most variance."""
    if not isinstance(separation, Separation):
        raise LagsepError(f"Expected a Separation, not {type(separation).__name__}.")
    if components is None:
        components = largest(separation.mean_shares, most or separation.n_components)
    numbers = component_numbers(components, separation.n_components)
    if not numbers:
        raise LagsepError("There is nothing to draw: no component was chosen.")
    return numbers
