"""The mixing matrix on the page: a table while it is small, and then an image."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagsep.display import figure
from lagsep.plot.weighting import Weights
from lagsep.report import drawing

_TABLE_SHAPE = (32, 12)
_MOST_LABELS = 80


class Cell(NamedTuple):
    """An entry of the table. `detail` is its margin of error, or the most that a zero allows."""

    text: str
    detail: str
    colour: str
    dark: bool
    zero: bool


@dataclass(frozen=True)
class Matrix:
    """Either `cells`, or an `image` with `zeros` as an SVG path and a label every few rows."""

    cells: list[list[Cell]]
    image: str = ""
    zeros: str = ""
    row_step: int = 1
    column_step: int = 1

    @classmethod
    def of(cls, weights: Weights) -> "Matrix":
        """Colour each weight by its size relative to its channel, which suits any units."""
        values = np.where(weights.zeros, 0, weights.fitted)
        relative = values / weights.deviations / weights.colour_limit
        n_rows, n_columns = relative.shape
        if n_rows > _TABLE_SHAPE[0] or n_columns > _TABLE_SHAPE[1]:
            dots = "".join(f"M{x}.5 {y}.5h0" for y, x in np.argwhere(weights.zeros).tolist())
            steps = -(-n_rows // _MOST_LABELS), -(-n_columns // _MOST_LABELS)
            return cls([], drawing.image(relative), dots, *steps)

        pattern, margins = weights.pattern, weights.margins()
        allowed = pattern.largest_effects[weights.fit.used] if pattern else None

        def cell(row: int, column: int) -> Cell:
            zero = bool(weights.zeros[row, column])
            sizes, prefix = (allowed, "under") if zero else (margins, "±")
            detail = "" if sizes is None else f"{prefix} {figure(sizes[row, column], 2)}"
            shade = relative[row, column]
            text = figure(values[row, column])
            return Cell(text, detail, drawing.colour(shade), abs(shade) > 0.7, zero)

        return cls([[cell(row, column) for column in range(n_columns)] for row in range(n_rows)])
