"""What the columns of the mixing matrix say, in a way that no choice of reference changes.

A change of reference adds one number to a whole column, so every measure here ignores a constant.
"""

from dataclasses import dataclass

import numpy as np

from lagsep.arrays import TINY, Floats, Integers
from lagsep.labels.references import reference_kind
from lagsep.recording import Layout
from lagsep.recording.positions import standard_positions

#: The left and the right eye, in the coordinates of `Recording.positions`: on the rim, 22° from
#: the nose.
_EYES = 1.1 * np.array([[-0.375, 0.927], [0.375, 0.927]])
#: A blink keeps about a third of its height from Fpz to Fz, and again to Cz, which are 36° apart.
_DECAY = np.radians(35)
#: Electrodes beyond this radius are on the face or the neck. Below the eyes a blink is inverted.
_RIM = 1.2
#: Fewer electrodes cannot tell a map's shape, nor can a montage without any this far forward.
_FEWEST = 8
_FORWARD = 0.3
#: A map is faint if no weight is this large, in its channel's standard deviations.
_FAINT = 0.25
_NOT_POTENTIALS = {"T", "T/m", "fT", "fT/cm", "mol", "V/m2"}


@dataclass(frozen=True)
class Scalp:
    """The electrodes on the scalp: their rows in a matrix, and their points on the unit sphere."""

    rows: Integers
    points: Floats

    @classmethod
    def of(cls, layout: Layout, channels: list[int]) -> "Scalp | None":
        """Place some channels by a layout's positions or standard names, if there are enough."""
        names = [layout.channel_names[channel] for channel in channels]
        known = layout.positions
        positions = standard_positions(names) if known is None else known[channels]
        units = [layout.units[channel] if layout.units else "" for channel in channels]
        placed = np.hypot(*positions.T) < _RIM
        placed &= [unit not in _NOT_POTENTIALS for unit in units]
        placed &= [reference_kind(name) is None for name in names]
        positions = positions[placed]
        if len(np.unique(positions, axis=0)) < _FEWEST:
            return None
        if positions[:, 1].max() < _FORWARD or positions[:, 1].min() > 0:
            return None
        return cls(np.flatnonzero(placed), _on_sphere(positions))

    def ocular_shares(self, mixing: Floats, deviations: Floats) -> tuple[Floats, Floats]:
        """Return the share of each map that the eyes explain: blinking, and moving either way.

        Both are 0 for a map that a deep source explains better. That one's is linear in position,
        and also peaks at the forehead if the source points there. They are also 0 for a faint map,
        which takes on the eyes' shape from the least leak of a blink.
        """
        angles = np.arccos(np.clip(self.points @ _on_sphere(_EYES).T, -1, 1))
        left, right = np.exp(-angles / _DECAY).T
        maps = mixing[self.rows]
        blinking = _explained(maps, (left + right)[:, None])
        moving = _explained(maps, np.column_stack([left, right]))
        shallow = moving > _explained(maps, self.points)
        sizes = np.abs(maps - np.median(maps, axis=0)) / deviations[self.rows, None]
        credible = shallow & (sizes.max(axis=0) > _FAINT)
        return blinking * credible, moving * credible


def spill(mixing: Floats, deviations: Floats) -> tuple[Integers, Floats]:
    """Return each map's largest channel, and the next largest weight over that one's.

    The larger ratio counts, of that in the channels' units and that in their standard deviations,
    since a channel in a small unit would otherwise be the only one of every map. A map that is
    level, or faint, has the ratio 1.
    """
    sizes = np.abs(mixing - np.median(mixing, axis=0))
    largest = sizes.argmax(axis=0)
    components = np.arange(mixing.shape[1])
    ratios = []
    for scaled in (sizes.copy(), sizes / deviations[:, None]):
        top = scaled[largest, components]
        scaled[largest, components] = 0.0
        ratios.append(scaled.max(axis=0) / np.maximum(top, TINY))
    faint = sizes[largest, components] < _FAINT * deviations[largest]
    return largest, np.where(faint, 1.0, np.maximum(*ratios))


def _explained(maps: Floats, shapes: Floats) -> Floats:
    """Return the share of each map's variance that a regression on some shapes explains."""
    maps = maps - maps.mean(axis=0)
    shapes = shapes - shapes.mean(axis=0)
    fitted = shapes @ np.linalg.lstsq(shapes, maps)[0]
    return (fitted**2).sum(axis=0) / np.maximum((maps**2).sum(axis=0), TINY)


def _on_sphere(positions: Floats) -> Floats:
    tilt = np.hypot(*positions.T) * np.pi / 2
    azimuth = np.arctan2(positions[:, 1], positions[:, 0])
    return np.column_stack(
        [np.sin(tilt) * np.cos(azimuth), np.sin(tilt) * np.sin(azimuth), np.cos(tilt)]
    )
