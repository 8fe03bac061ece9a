"""The sensors that can be drawn on a head, and maps of weights over it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from lagsep.arrays import Floats, Integers
from lagsep.plot.weighting import Weights
from lagsep.recording.positions import standard_positions

_FEWEST = 6


@dataclass(frozen=True)
class Head:
    """The channels that can be mapped, as rows of `Weights`, and their positions (sensors, 2)."""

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
            placed &= units == Counter(units[placed]).most_common(1)[0][0]
        if len(np.unique(positions[placed], axis=0)) < _FEWEST:
            return None
        return cls(np.flatnonzero(placed), positions[placed], known is None)

    @property
    def radius(self) -> float:
        """The radius of a disc that holds the head's outline, and all sensors but a far few."""
        return max(1.0, 1.05 * float(np.percentile(np.hypot(*self.positions.T), 90)))

    def maps(self, values: Floats, size: int) -> Floats:
        """Interpolate weights (channels, k) by thin-plate splines to (k, size, size), top first.

        The maps cover the square around the disc, and each is scaled so that its largest is ±1.
        """
        axis = self.radius * ((2 * np.arange(size) + 1) / size - 1)
        grid = np.stack(np.meshgrid(axis, -axis), axis=-1).reshape(-1, 2)
        count, values = len(self.rows), values[self.rows]
        system = np.zeros((count + 3, count + 3))
        system[:count] = self._basis(self.positions)
        system[count:, :count] = system[:count, count:].T
        # A little smoothing keeps sensors at one place, or on one line, from making it singular.
        system += np.diag(np.r_[np.full(count, 1e-4), np.full(3, -1e-9)])
        scaled = values / np.maximum(np.abs(values).max(axis=0), 1e-300)
        surface = self._basis(grid) @ np.linalg.solve(system, np.pad(scaled, ((0, 3), (0, 0))))
        return np.clip(surface.T, -1, 1).reshape(-1, size, size)

    def _basis(self, points: Floats) -> Floats:
        squares = ((points[:, None] - self.positions) ** 2).sum(axis=2)
        return np.column_stack([squares * np.log(squares + 1e-300), points, np.ones(len(points))])
