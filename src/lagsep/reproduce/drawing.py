"""A study's results as a figure: a grid of panels for each measure."""

from typing import TYPE_CHECKING, Any

from lagsep.plot.style import COLOURS, GREY
from lagsep.reproduce.study import Measure, Row, Study, distinct, label_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLUMNS = 4
#: Inches: the whole figure's width, a panel's height, and the room for a title and a legend.
_WIDTH = 12.0
_HEIGHT = 2.4
_HEADING = 0.7


def draw(study: Study, rows: list[Row]) -> "Figure":
    """Draw each figure with one Monte Carlo error to either side."""
    from matplotlib.figure import Figure

    blocks = []
    for name, measure in study.measures.items():
        if measure.drawn and (own := [row for row in rows if row.measure == name]):
            names = label_names(own, study.x, study.series)
            blocks.append((measure, own, names, distinct(own, *names)))
    heights = [_HEADING + _HEIGHT * -(-len(panels) // _COLUMNS) for *_, panels in blocks]
    figure = Figure((_WIDTH, sum(heights)), layout="constrained")
    parts = figure.subfigures(len(blocks), height_ratios=heights, squeeze=False)[:, 0]
    series = [label for (label,) in distinct(rows, study.series)]
    colours = {label: COLOURS[index % len(COLOURS)] for index, label in enumerate(series)}
    for part, (measure, own, names, panels) in zip(parts, blocks, strict=True):
        shape = (-(-len(panels) // _COLUMNS), min(len(panels), _COLUMNS))
        first = None
        legend: dict[str, Any] = {}
        for place, (values, panel) in enumerate(panels.items(), 1):
            ax = part.add_subplot(*shape, place, sharey=first)
            first = first or ax
            title = ", ".join(f"{n} {v}" for n, v in zip(names, values, strict=True) if v != "")
            ax.set_title(title, fontsize=8)
            legend |= _panel(ax, study, measure, panel, colours)
        part.suptitle(measure.title, x=0.01, ha="left", fontweight="bold")
        if study.series in own[0].labels:
            options = {"loc": "outside lower center", "ncols": len(legend), "frameon": False}
            part.legend(legend.values(), legend, **options)
    return figure


def _panel(
    ax: "Axes", study: Study, measure: Measure, rows: list[Row], colours: dict[Any, str]
) -> dict[str, Any]:
    """Join numbers along the axis by lines, or put names side by side. Return the legend."""
    levels = [level for (level,) in distinct(rows, study.x)]
    named = isinstance(levels[0], str)
    groups = distinct(rows, study.series)
    legend = {}
    for index, ((label,), group) in enumerate(groups.items()):
        along = [row.labels.get(study.x, "") for row in group]
        if named:
            along = [levels.index(at) + 0.12 * (index - (len(groups) - 1) / 2) for at in along]
        legend[label if isinstance(label, str) else f"{study.series} {label}"] = ax.errorbar(
            along,
            [row.value for row in group],
            [row.error for row in group],
            fmt="o" if named else ".-",
            color=colours[label],
            markersize=4,
            linewidth=1,
        )
    if named:
        tilt: dict[str, Any] = {"rotation": 30, "ha": "right"} if len(levels) > 4 else {}
        ax.set_xticks(range(len(levels)), levels, **tilt)
        ax.set_xlim(-0.5, len(levels) - 0.5)
    else:
        ax.set(xlabel=study.x, xscale="log" if 0 < 100 * min(levels) <= max(levels) else "linear")
    if measure.reference is not None:
        ax.axhline(measure.reference, color=GREY, linewidth=0.8, linestyle="--")
    if measure.log:
        ax.set_yscale("log")
    ax.spines[["top", "right"]].set_visible(False)
    return legend
