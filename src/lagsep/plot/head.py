"""The sensors that can be drawn on a head, and maps of weights over it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from lagsep.arrays import TINY, Floats, Integers
from lagsep.plot.weighting import Weights
from lagsep.recording.positions import standard_positions

_FEWEST = 6
#: The disc holds this percentile of the sensors, with a rim of this share around them.
_PERCENTILE = 90
_RIM = 0.05
#: A little smoothing keeps sensors at one place, or on one line, from making a spline singular.
_SMOOTHING = 1e-4
_PLANE_SMOOTHING = 1e-9


@dataclass(frozen=True)
class Head:
    """The channels that can be mapped, as rows of `Weights`, and their positions (sensors, 2)."""

    weights: Weights
    rows: Integers
    positions: Floats
    from_names: bool

    @classmethod
    def of(cls, weights: Weights) -> "Head | None":
        """Take the recording's positions, or else those of standard names, if there are enough."""
        known = weights.fit.layout.positions
        positions = standard_positions(weights.names) if known is None else known[weights.fit.used]
        units = np.array(weights.units)
        # A map holds one kind of sensor, and a planar gradiometer's sign depends on its direction.
        placed = ~np.isnan(positions).any(axis=1) & (units != "T/m")
        if placed.any():
            ((commonest, _),) = Counter(units[placed]).most_common(1)
            placed &= units == commonest
        if len(np.unique(positions[placed], axis=0)) < _FEWEST:
            return None
        return cls(weights, np.flatnonzero(placed), positions[placed], known is None)

    @property
    def radius(self) -> float:
        """The radius of a disc that holds the head's outline, and all sensors but a far few."""
        distances = np.hypot(*self.positions.T)
        return max(1.0, (1 + _RIM) * float(np.percentile(distances, _PERCENTILE)))

    def maps(self, components: list[int], size: int) -> Floats:
        """Map components over the square around the disc: (components, size, size), top first.

        A map reaches ±1 if its component is strongest on the head. One that lives in other
        channels, such as an accelerometer's, is as pale as its part on the head is weak.
        """
        values = self.weights.fitted[self.rows][:, components]
        relative = np.abs(self.weights.relative[:, components])
        on_head = relative[self.rows].max(axis=0) / relative.max(axis=0)
        scaled = on_head * values / np.maximum(np.abs(values).max(axis=0), TINY)

        axis = self.radius * ((2 * np.arange(size) + 1) / size - 1)
        grid = np.stack(np.meshgrid(axis, -axis), axis=-1).reshape(-1, 2)
        surface = _thin_plate(self.positions, scaled, grid)
        return np.clip(surface.T, -1, 1).reshape(-1, size, size)


def _thin_plate(sensors: Floats, values: Floats, points: Floats) -> Floats:
    """Interpolate values (sensors, maps) to (points, maps) by a thin-plate spline.

    SciPy's RBFInterpolator does the same, but importing it takes longer than a whole report.
    """

    def basis(places: Floats) -> Floats:
        squares = ((places[:, None] - sensors) ** 2).sum(axis=2)
        return np.column_stack([squares * np.log(squares + TINY), places, np.ones(len(places))])

    # The last three unknowns are a plane. The last three equations leave the bumps none of it.
    count = len(sensors)
    system = np.zeros((count + 3, count + 3))
    system[:count] = basis(sensors)
    system[count:, :count] = system[:count, count:].T
    system += np.diag([_SMOOTHING] * count + [-_PLANE_SMOOTHING] * 3)
    return basis(points) @ np.linalg.solve(system, np.pad(values, ((0, 3), (0, 0))))
