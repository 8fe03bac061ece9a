"""Plots of the mixing matrix."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lagsep.display import printable
from lagsep.errors import LagsepError
from lagsep.plot import style
from lagsep.plot.head import Head
from lagsep.plot.style import Components
from lagsep.plot.weighting import RELATIVE, Result, Weights, largest, variance_shares

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_MAPS = 64
_MOST_LINKED = 8


def mixing(result: Result, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the mixing matrix as a heat map, with each row over its channel's standard deviation.

    That makes each entry the correlation of a channel with a source, whatever the units.

    Parameters
    ----------
    result : Separation, Inference or Pattern
        A pattern shows its own estimate, with dots at the zeros. Undecided columns are hatched.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    found = Weights.of(result)
    n_rows, n_columns = found.values.shape
    ax = ax or style.new_axes(2.2 + style.room(n_columns, 0.45), 0.3 + style.room(n_rows, 0.4))
    limit = found.colour_limit
    image = ax.imshow(found.relative, style.diverging(), vmin=-limit, vmax=limit, aspect="auto")
    image.set_interpolation("nearest")
    ax.figure.colorbar(image, ax=ax, label=f"weight ({RELATIVE})", aspect=max(15, min(n_rows, 50)))
    if found.zeros.any():
        size = min(5, 130 / max(n_rows, n_columns))
        ax.plot(*np.nonzero(found.zeros.T), "ko", markersize=size, markeredgewidth=0, label="zero")
    if len(columns := np.flatnonzero(found.undecided)):
        hatching: dict[str, Any] = {"fill": False, "hatch": "//", "edgecolor": "#00000050"}
        ax.bar(columns, n_rows, 1, -0.5, linewidth=0, label="undecided", **hatching)
    if found.zeros.any() or len(columns):
        ax.legend(**style.ABOVE)
    style.label_rows(ax.xaxis, range(n_columns))
    style.label_rows(ax.yaxis, [style.short(name) for name in found.names])
    ax.tick_params("x", labelrotation=90 if n_columns > 100 else 0)
    ax.spines[:].set(visible=True, color=style.GREY)
    ax.set(xlabel="component", xlim=(-0.5, n_columns - 0.5), ylim=(n_rows - 0.5, -0.5))
    return ax


def weights(
    result: Result, component: int, *, level: float = 0.95, ax: "Axes | None" = None
) -> "Axes":
    """Draw one component's weight at each channel, with confidence intervals if there are any.

    Weights are in the channels' unit or, if units or sizes differ, in their standard deviations.

    Parameters
    ----------
    result : Separation, Inference or Pattern
        The weights are the fit's own, which the intervals belong to. A pattern's zeros are hollow.
    component : int
    level : float
        The coverage of the intervals.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    found = Weights.of(result)
    (number,) = style.chosen(found.fit, [component])
    (estimates, margins), zeros = found.estimates(level), found.zeros[:, number]
    ax = ax or style.new_axes(6, 0.3 + style.room(len(zeros), 0.3))
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    for hollow, colour in (False, style.BLUE), (True, "dimgrey"):
        if len(rows := np.flatnonzero(zeros == hollow)):
            ax.errorbar(
                estimates[rows, number],
                rows,
                xerr=None if margins is None else margins[rows, number],
                fmt="o",
                color=colour,
                markersize=5 if len(zeros) <= 64 else 2,
                markerfacecolor="white" if hollow else colour,
                label="zero" if hollow else None,
            )
    if zeros.any():
        ax.legend(**style.ABOVE)
    unit = f" ({printable(found.unit)})" if found.unit else ""
    interval = "" if margins is None else f", with {100 * level:g}% interval"
    ax.set_xlabel(f"weight{unit}{interval}", parse_math=False)
    ax.set_title(_title(found, number), loc="left")
    ax.set_ylim(len(zeros) - 0.5, -0.5)
    ax.grid(axis="y", color="#eeeeee")
    style.label_rows(ax.yaxis, [style.short(name) for name in found.names])
    return ax


def reach(result: Result, components: Components = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a line from each source to each channel that it reaches, as wide as its weight.

    Parameters
    ----------
    result : Separation, Inference or Pattern
        A pattern's zeros have no line. The lines of undecided components are dashed.
    components : int or sequence of int, optional
        By default all. Of more than 8, the decided ones with the most variance.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    from matplotlib.collections import LineCollection

    found = Weights.of(result)
    if components is None and len(found.undecided) > _MOST_LINKED and not found.undecided.all():
        decided = np.flatnonzero(~found.undecided)
        components = decided[largest(variance_shares(found.fit)[decided], _MOST_LINKED)]
    numbers, count = style.chosen(found.fit, components, _MOST_LINKED), len(found.names)
    ax = ax or style.new_axes(6, style.room(max(count, len(numbers)), 0.45))
    places = (np.arange(len(numbers)) + 0.5) * count / len(numbers) - 0.5
    across = np.linspace(0, 1, 33)
    bend, widest = across**2 * (3 - 2 * across), np.clip(60 / count, 1.5, 7)
    for index, (number, place) in enumerate(zip(numbers, places, strict=True)):
        rows = np.flatnonzero(~found.zeros[:, number])
        colour = style.COLOURS[index % len(style.COLOURS)]
        lines = LineCollection(
            [np.column_stack([across, place + (row - place) * bend]) for row in rows],
            linewidths=0.3 + widest * np.abs(found.relative[rows, number]),
            linestyles="--" if found.undecided[number] else "-",
            colors=colour,
            alpha=0.7,
        )
        ax.add_collection(lines)
        ax.plot(0, place, "o", color=colour, markersize=10, clip_on=False)
    ax.set(xlim=(0, 1), ylim=(count - 0.5, -0.5), xticks=[], frame_on=False)
    ax.set_yticks(places, [_title(found, number) for number in numbers])
    ax.tick_params(length=0, pad=9)
    channels = ax.secondary_yaxis("right")
    style.label_rows(channels.yaxis, [style.short(name) for name in found.names])
    return ax


def scalp(
    result: Result, components: Components = None, *, fig: "Figure | None" = None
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
        Red is positive and blue is negative, each map on its own scale.
    """
    from matplotlib.patches import Circle

    found = Weights.of(result)
    if (head := Head.of(found)) is None:
        raise LagsepError(
            "A scalp map needs 6 or more channels with positions, or with names such as Fp1 and Cz."
        )
    numbers, radius = style.chosen(found.fit, components, _MOST_MAPS), head.radius
    n_rows = -(-len(numbers) // 8)
    n_columns = -(-len(numbers) // n_rows)
    fig = fig or style.new_figure(1.4 * n_columns, 1.55 * n_rows)
    maps = head.maps(found.fitted[:, numbers], 64)
    for index, (number, values) in enumerate(zip(numbers, maps, strict=True)):
        ax = fig.add_subplot(n_rows, n_columns, index + 1)
        image = ax.imshow(values, style.diverging(), vmin=-1, vmax=1, extent=(-radius, radius) * 2)
        image.set_clip_path(Circle((0, 0), radius, transform=ax.transData))
        ax.add_patch(Circle((0, 0), 1, fill=False, linewidth=0.8))
        ax.plot([-0.17, 0, 0.17], [0.99, 1.17, 0.99], "k", linewidth=0.8)
        ax.plot(*head.positions.T, "ko", markersize=1.5, markeredgewidth=0)
        limits = -max(radius, 1.2), max(radius, 1.2)
        ax.set(xlim=limits, ylim=limits)
        ax.set_title(f"{number}{' ?' if found.undecided[number] else ''}", fontsize=10, y=1, pad=2)
        ax.set_axis_off()
    return fig


def _title(found: Weights, number: int) -> str:
    return f"component {number}{' (undecided)' if found.undecided[number] else ''}"
