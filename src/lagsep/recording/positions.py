"""Where the electrodes with standard names are.

Positions are seen from above, nose up. The angle from the top of the head is the radius, which is
1 on the circle through the nasion, the ears and the inion.
"""

import re

import numpy as np

from lagsep.arrays import Floats

# The rows of the 10-5 system from front to back, 5% of the way from nasion to inion apart.
_ROW_NAMES = (
    "n nfp fp afp af aff f ffc/fft fc/ft fcc/ftt c/t ccp/ttp cp/tp cpp/tpp p ppo po poo o oi i"
)
_ROWS = {name: row for row, names in enumerate(_ROW_NAMES.split()) for name in names.split("/")}
_OTHER_NAMES = {
    "t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8", "m1": "tp9", "m2": "tp10",
    "o9": "i1", "o10": "i2",
}  # fmt: skip
_LABEL = re.compile(r"(?:eeg[ _-]*)?([a-z]+?(?:z|\d+h?))[. ]*(?:-(?:ref|le|avg|ar|[am][12]))?")


def standard_positions(names: list[str]) -> Floats:
    """Place names of the 10-20, 10-10 and 10-5 systems, (channels, 2). Others get NaN."""
    matches = [_LABEL.fullmatch(name.strip().lower()) for name in names]
    labels = [_OTHER_NAMES.get(match[1], match[1]) if match else "" for match in matches]
    positions = np.array([_position(label) for label in labels])
    placed = [label for label, x in zip(labels, positions[:, 0], strict=True) if not np.isnan(x)]
    # P1 to P8 may as well be pressures. Only electrodes are called Cz, Fp1 or AF3.
    telling = any(label.endswith("z") or label.startswith(("fp", "af")) for label in placed)
    return positions if telling and 2 * len(placed) > len(names) else positions * np.nan


def _position(label: str) -> tuple[float, float]:
    match = re.fullmatch(r"([a-z]+?)(?:z|([1-9]|10)(h?))", label)
    if not match or match[1] not in _ROWS:
        return np.nan, np.nan
    row = _ROWS[match[1]]
    number = int(match[2] or 0)
    forward = 1 - row / 10
    side = -1 if number % 2 else 1
    steps = (number + 1) // 2 - (0.5 if match[3] else 0)
    if not number:
        return 0.0, forward
    if abs(forward) > 0.79:  # Fp, O and the rows beyond them run round the head, 18° a step.
        turn = np.radians(18 * steps) if steps <= 1 else np.nan
        return side * abs(forward) * np.sin(turn), forward * np.cos(turn)
    azimuth = np.radians(9 * row)
    if steps >= 4:  # Number 7 is on the ring through Fpz and Oz, and 9 is 10% below it.
        return side * steps / 5 * np.sin(azimuth), steps / 5 * np.cos(azimuth)

    # The others divide evenly the arc from the midline to that ring, on a circle of the sphere.
    ring = 0.8 * np.pi / 2
    tilt = forward * np.pi / 2
    middle = np.array([np.sin(tilt), np.cos(tilt)])
    sag = middle - [np.sin(ring) * np.cos(azimuth), np.cos(ring)]
    depth = np.hypot(*sag)
    half_chord = np.sin(ring) * np.sin(azimuth)
    arc = 2 * np.arctan2(depth, half_chord)
    circle = half_chord / np.sin(arc)
    angle = arc * steps / 4
    x = side * circle * np.sin(angle)
    y, z = middle - sag / depth * circle * (1 - np.cos(angle))
    scale = np.arccos(z) / (np.pi / 2) / np.hypot(x, y)
    return scale * x, scale * y
