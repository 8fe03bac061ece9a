"""What the columns of the mixing matrix say, in a way that no choice of reference changes.

A change of reference adds one number to a whole column, so every measure here ignores a constant.
"""

import re
from dataclasses import dataclass

import numpy as np

from lagsep.arrays import TINY, Booleans, Floats, Integers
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
#: The forehead is the foremost electrodes and those this far behind them, which is one row.
_FRONT_ROWS = 0.25
_SECOND_ELECTRODE = re.compile(r"(?<=[\dzZ]) ?[-:] ?[A-Za-z]\w*$")
#: A map is faint if no weight is this large, in its channel's standard deviations.
_FAINT = 0.25
_NOT_POTENTIALS = {"T", "T/m", "fT", "fT/cm", "mol", "V/m2"}


@dataclass(frozen=True)
class Scalp:
    """The electrodes on the scalp: their rows in a matrix, and their points on the unit sphere."""

    rows: Integers
    points: Floats

    @classmethod
    def of(cls, layout: Layout) -> "Scalp | None":
        """Place the channels by their positions or standard names, if there are enough."""
        positions = _positions(layout, layout.channel_names)
        placed = _are_electrodes(layout) & (np.hypot(*positions.T) < _RIM)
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


def lifts(maps: Floats, layout: Layout) -> Floats:
    """Say how far each map lifts the forehead above the rest, as a share of its largest weight.

    This is for channels that make no `Scalp`. The cornea is positive, so a blink lifts the forehead
    on both sides. The brain's sharp waves and the waves of sleep are negative where they arise.
    """
    electrodes = _are_electrodes(layout)
    # A bipolar channel, such as Fp1-F7, lies at its first electrode.
    names = [_SECOND_ELECTRODE.sub("", name) for name in layout.channel_names]
    positions = _positions(layout, names)
    placed = electrodes & (np.hypot(*positions.T) < _RIM)
    if not placed.any():
        return _unplaced_lifts(maps[electrodes])
    forwards = positions[placed, 1]
    in_front = forwards > max(_FORWARD, forwards.max() - _FRONT_ROWS)
    if in_front.all() or not in_front.any():
        return np.zeros(maps.shape[1])
    maps = maps[placed]
    maps = maps - np.median(maps[~in_front], axis=0)
    forehead = np.quantile(maps[in_front], 0.5, axis=0, method="lower")
    return forehead / np.maximum(np.abs(maps).max(axis=0), TINY)


def _unplaced_lifts(maps: Floats) -> Floats:
    """Take the largest weight for the forehead's, or the sum of all weights if that is less.

    A bipolar montage shows a sharp wave with both signs, and so with a sum near 0.
    """
    if not len(maps):
        return np.zeros(maps.shape[1])
    maps = maps - np.median(maps, axis=0)
    largest = maps[np.abs(maps).argmax(axis=0), np.arange(maps.shape[1])]
    return np.minimum(largest, maps.sum(axis=0)) / np.maximum(np.abs(largest), TINY)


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


def _positions(layout: Layout, names: list[str]) -> Floats:
    return standard_positions(names) if layout.positions is None else layout.positions


def _are_electrodes(layout: Layout) -> Booleans:
    """Mark the channels that may be EEG: not EOG, ECG, MEG or NIRS."""
    units = layout.units or [""] * len(layout.channel_names)
    pairs = zip(layout.channel_names, units, strict=True)
    return np.array([not (reference_kind(name) or unit in _NOT_POTENTIALS) for name, unit in pairs])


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
