"""Plots of the mixing matrix and its verdicts."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from lagsep.display import joined, printable
from lagsep.errors import LagsepError
from lagsep.plot import style
from lagsep.plot.head import Head
from lagsep.plot.style import Components
from lagsep.plot.weighting import RELATIVE, Drawable, Weights, largest
from lagsep.separation import Separation

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_MAPS = 64
_MAPS_IN_A_ROW = 8
_MOST_LINKED = 8

#: Each verdict's marker on a heat map, with its size and opacity. "reaches" has only its colour.
_MARKS = {"negligible": ("o", 1.0, 1.0), "zero": ("s", 1.0, 1.0), "unknown": ("$?$", 1.5, 0.7)}
#: The colour of a weight with each verdict, and that of its marker's face.
_POINTS = {
    "": (style.BLUE, style.BLUE),
    "reaches": (style.BLUE, style.BLUE),
    "unknown": (style.ORANGE, style.ORANGE),
    "negligible": ("dimgrey", "white"),
    "zero": ("black", "white"),
}


def mixing(result: Drawable, *, groups: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Draw the mixing matrix as a heat map, with each row over its channel's standard deviation.

    That makes each entry the correlation of a channel with a source, whatever the units.

    Parameters
    ----------
    result : Separation, Inference or Pattern
        With error bars, a dot marks a negligible weight and a question mark an unknown one. A
        pattern shows its own estimate, with a square at each zero that a criterion chose.
    groups : list of list of int, optional
        Draw the strengths and verdicts of these groups, in place of the components'.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> inference = lagsep.infer(lagsep.separate(data), data)
    >>> lagsep.plot.mixing(inference).figure.savefig("mixing.png")
    """
    found = Weights.of(result)
    columns = found.columns(groups)
    n_rows, n_columns = columns.relative.shape
    ax = ax or style.new_axes(2.2 + style.room(n_columns, 0.45), 0.3 + style.room(n_rows, 0.4))
    limit = columns.colour_limit
    image = ax.imshow(columns.relative, style.diverging(), vmin=-limit, vmax=limit, aspect="auto")
    image.set_interpolation("nearest")
    label = f"{'weight' if groups is None else 'strength'} ({RELATIVE})"
    bar = ax.figure.colorbar(image, ax=ax, label=label, aspect=np.clip(n_rows, 15, 50))
    if groups is not None:
        bar.ax.set_ylim(0, limit)  # A strength has no sign.

    size = min(5, 160 / max(n_rows, n_columns))
    for verdict, (marker, scale, opacity) in _MARKS.items():
        rows, places = np.nonzero(columns.verdicts == verdict)
        if len(rows):
            marks: dict[str, Any] = {"marker": marker, "markersize": scale * size, "alpha": opacity}
            ax.plot(places, rows, "k", linestyle="", markeredgewidth=0, label=verdict, **marks)
    if ax.lines:
        ax.legend(**style.ABOVE, markerscale=5 / size)

    titles = [joined(members) for members in columns.members]
    style.label_rows(ax.xaxis, titles)
    style.label_rows(ax.yaxis, style.short(found.names))
    if max(map(len, titles)) > 2 and n_columns > 2:
        ax.tick_params("x", labelrotation=90)
    ax.spines[:].set(visible=True, color=style.GREY)
    ax.set(xlabel="component", xlim=(-0.5, n_columns - 0.5), ylim=(n_rows - 0.5, -0.5))
    return ax


def weights(
    result: Drawable, component: int, *, level: float = 0.95, ax: "Axes | None" = None
) -> "Axes":
    """Draw one component's weight at each channel, with its interval and verdict if there are any.

    Weights are in the channels' unit or, if units or sizes differ, in their standard deviations.

    Parameters
    ----------
    result : Separation, Inference or Pattern
        The weights are the fit's own, which the intervals belong to.
    component : int
    level : float
        The coverage of the intervals.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> inference = lagsep.infer(lagsep.separate(data), data)
    >>> ax = lagsep.plot.weights(inference, 0, level=0.99)
    """
    found = Weights.of(result)
    (number,) = style.chosen(found.fit, [component])
    scales, unit = found.common_axis()
    estimates = (found.fitted * scales)[:, number]
    margins = found.margins(level)
    verdicts = found.columns().verdicts[:, number]

    ax = ax or style.new_axes(6, 0.3 + style.room(len(estimates), 0.3))
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    for verdict, (colour, face) in _POINTS.items():
        if len(rows := np.flatnonzero(verdicts == verdict)):
            ax.errorbar(
                estimates[rows],
                rows,
                xerr=None if margins is None else (margins * scales)[rows, number],
                fmt="o",
                color=colour,
                markersize=5 if len(estimates) <= 64 else 2,
                markerfacecolor=face,
                label=verdict,
            )
    label = f"weight ({printable(unit)})" if unit else "weight"
    if margins is not None:
        label += f", with {100 * level:g}% interval"
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set_xlabel(label, parse_math=False)
    ax.set_title(_title(found.fit, [number]), loc="left")
    ax.set_ylim(len(estimates) - 0.5, -0.5)
    ax.grid(axis="y", color="#eeeeee")
    style.label_rows(ax.yaxis, style.short(found.names))
    return ax


def reach(
    result: Drawable, components: Components = None, *, groups: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw a line from each source to each channel that it reaches, as wide as its weight.

    Parameters
    ----------
    result : Separation, Inference or Pattern
        With error bars, a negligible weight has no line, and an unknown one a thin dotted one.
    components : int or sequence of int, optional
        By default all. Of more than 8, those that are not doubtful and reach most.
    groups : list of list of int, optional
        Draw these groups, in place of components.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> inference = lagsep.infer(lagsep.separate(data), data)
    >>> ax = lagsep.plot.reach(inference, groups=[[0], [1, 2]])
    """
    from matplotlib.collections import LineCollection

    if not (components is None or groups is None):
        raise LagsepError("Give components or groups, not both.")
    found = Weights.of(result)
    columns = found.columns(groups)
    if groups is not None:
        drawn = list(range(len(columns.members)))
    elif components is None:
        drawn = _most_telling(found)
    else:
        drawn = style.chosen(found.fit, components)

    count = len(found.names)
    ax = ax or style.new_axes(6, style.room(max(count, len(drawn)), 0.45))
    places = (np.arange(len(drawn)) + 0.5) * count / len(drawn) - 0.5
    across = np.linspace(0, 1, 33)
    bend = across**2 * (3 - 2 * across)
    widest = np.clip(60 / count, 1.5, 7)
    for index, (column, place) in enumerate(zip(drawn, places, strict=True)):
        rows = np.flatnonzero(~columns.absent[:, column])
        unknown = columns.verdicts[rows, column] == "unknown"
        colour = style.COLOURS[index % len(style.COLOURS)]
        lines = LineCollection(
            [np.column_stack([across, place + (row - place) * bend]) for row in rows],
            linewidths=np.where(unknown, 1.0, 0.3 + widest * abs(columns.relative[rows, column])),
            linestyles=[":" if is_unknown else "-" for is_unknown in unknown] or "-",
            colors=colour,
            alpha=0.7,
        )
        ax.add_collection(lines)
        ax.plot(0, place, "o", color=colour, markersize=10, clip_on=False)
    if (columns.verdicts[:, drawn] == "unknown").any():
        keys = [ax.plot([], [], line, color="dimgrey")[0] for line in ("-", ":")]
        ax.legend(keys, ["reaches", "unknown"], **style.ABOVE)

    ax.set(xlim=(0, 1), ylim=(count - 0.5, -0.5), xticks=[], frame_on=False)
    ax.set_yticks(places, [_title(found.fit, columns.members[column]) for column in drawn])
    ax.tick_params(length=0, pad=9)
    style.label_rows(ax.secondary_yaxis("right").yaxis, style.short(found.names))
    return ax


def scalp(
    result: Drawable, components: Components = None, *, fig: "Figure | None" = None
) -> "Figure":
    """Draw each component's weights over the head, seen from above with the nose up.

    Positions are the recording's or, failing that, those of names such as Fp1 and Cz.

    Parameters
    ----------
    result : Separation, Inference or Pattern
    components : int or sequence of int, optional
        By default the 64 with the most variance.
    fig : Figure, optional

    Returns
    -------
    Figure
        Red is positive and blue is negative, each map on its own scale. A component that lives in
        channels off the head is pale, and a doubtful one has a question mark.

    Examples
    --------
    >>> import pandas as pd
    >>> names = ["Fp1", "Fp2", "C3", "C4", "O1", "O2"]
    >>> data = pd.DataFrame(lagsep.simulate.mixture(6, rng=0).data, columns=names)
    >>> figure = lagsep.plot.scalp(lagsep.separate(data), [0, 1])
    """
    from matplotlib.patches import Circle

    found = Weights.of(result)
    if (head := Head.of(found)) is None:
        raise LagsepError(
            "A scalp map needs 6 or more channels with positions, or with names such as Fp1 and Cz."
        )
    numbers = style.chosen(found.fit, components, _MOST_MAPS)
    grades = found.fit.diagnostics.grades
    n_rows = math.ceil(len(numbers) / _MAPS_IN_A_ROW)
    n_columns = math.ceil(len(numbers) / n_rows)
    fig = fig or style.new_figure(1.4 * n_columns, 1.55 * n_rows)
    radius = head.radius
    edge = max(radius, 1.2)  # The nose ends just inside this.
    for index, (number, values) in enumerate(zip(numbers, head.maps(numbers, 64), strict=True)):
        ax = fig.add_subplot(n_rows, n_columns, index + 1)
        image = ax.imshow(values, style.diverging(), vmin=-1, vmax=1, extent=(-radius, radius) * 2)
        image.set_clip_path(Circle((0, 0), radius, transform=ax.transData))
        ax.add_patch(Circle((0, 0), 1, fill=False, linewidth=0.8))
        ax.plot([-0.17, 0, 0.17], [0.99, 1.17, 0.99], "k", linewidth=0.8)
        ax.plot(*head.positions.T, "ko", markersize=1.5, markeredgewidth=0)
        ax.set(xlim=(-edge, edge), ylim=(-edge, edge))
        title = f"{number} ?" if grades[number] == "doubtful" else str(number)
        ax.set_title(title, fontsize=10, y=1, pad=2)
        ax.set_axis_off()
    return fig


def _most_telling(found: Weights) -> list[int]:
    """Choose the few components that a picture has room for."""
    candidates = np.arange(found.fit.n_components)
    trusted = np.array(found.fit.diagnostics.grades) != "doubtful"
    if len(candidates) > _MOST_LINKED and trusted.any():
        candidates = candidates[trusted]
    reached = np.where(found.verdicts() == "unknown", 0.0, found.relative**2).sum(axis=0)
    return sorted(candidates[largest(reached[candidates], _MOST_LINKED)].tolist())


def _title(fit: Separation, members: list[int]) -> str:
    if len(members) > 1:
        return f"components {joined(members)}"
    (number,) = members
    if fit.diagnostics.grades[number] == "doubtful":
        return f"component {number} (doubtful)"
    return f"component {number}"
