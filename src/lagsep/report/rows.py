"""What the page's list says of each component."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Floats
from lagsep.diagnostics import FAIR
from lagsep.display import figure
from lagsep.labels import LABELS, Findings
from lagsep.plot.head import Head
from lagsep.plot.weighting import DIVERGING
from lagsep.report import media, words
from lagsep.report.digest import Digest
from lagsep.report.stretches import Stretch
from lagsep.separation import Separation

#: Past this many components, the list ends.
MOST_ROWS = 256
#: Up to this many without any label are listed by number.
_FEW = 16
_MAP_PIXELS = 40

#: Beyond this kurtosis a component is called spiky. Gaussian noise has 3.
_SPIKY = 7.0
#: A spectrum has a peak where it is so many decibels above the band to either side, whose ends are
#: these multiples of its frequency. The lowest few of its bands have no such band below them.
_PEAK_DB = 9
_SIDES = ((0.5, 0.85), (1.15, 1.5))
_LOWEST_PEAK = 4
_BANDS = 1000


class Player(NamedTuple):
    """A sound as a data URL, and the seconds of the recording that it covers."""

    url: str
    start: float
    stop: float


@dataclass(frozen=True)
class Row:
    """One component. `hints` say what stands out, and `trust` explains its `grade`."""

    number: int
    labels: tuple[str, ...]
    grade: str
    trust: str
    share: float
    kurtosis: float
    hints: list[str]
    scalp: str | None
    player: Player | None


def listed(fit: Separation, findings: Findings) -> list[int]:
    """Choose and order the components: by their first label, and then by variance."""
    if fit.n_components <= min(_FEW, MOST_ROWS) and not any(findings.labels):
        return list(range(fit.n_components))
    ranks = [
        min(map(list(LABELS).index, labels), default=len(LABELS)) for labels in findings.labels
    ]
    return np.lexsort([-fit.mean_shares, np.array(ranks)])[:MOST_ROWS].tolist()


def rows_of(
    fit: Separation, numbers: list[int], digest: Digest, findings: Findings, head: Head | None
) -> list[Row]:
    """Describe the components of a digest."""
    shares = fit.mean_shares
    grades = fit.diagnostics.grades
    doubts = _doubts(fit)
    maps = head.maps(numbers, _MAP_PIXELS) if head else None
    rate = digest.welch.rate
    frequencies, decibels = digest.welch.densities(_BANDS)
    rows = []
    for index, number in enumerate(numbers):
        peak = _peak(frequencies, decibels[index]) if rate else None
        row = Row(
            number=number,
            labels=findings.labels[number],
            grade=grades[number],
            trust=words.interference(fit, number),
            share=shares[number],
            kurtosis=digest.kurtosis[index],
            hints=_hints(findings.beats[number], peak, digest.kurtosis[index]) + doubts[number],
            scalp=None if maps is None else media.image((maps[index] + 1) / 2, DIVERGING),
            player=_player(digest.players[index], rate) if rate and digest.players else None,
        )
        rows.append(row)
    return rows


def _hints(beat: float | None, peak: float | None, kurtosis: float) -> list[str]:
    if beat:
        return [f"{beat:.0f} a minute"]
    hints = [f"peak near {figure(peak, 2)} Hz"] if peak else []
    if kurtosis > _SPIKY:
        hints.append("spiky")
    return hints


def _doubts(fit: Separation) -> list[list[str]]:
    """Say why each component is doubtful, where its interference does not show that."""
    checks = fit.diagnostics
    doubts: list[list[str]] = [[] for _ in range(fit.n_components)]
    for number in np.flatnonzero(checks.doubtful & (checks.interference <= FAIR)):
        doubts[number].append("drifts" if number in checks.drifting else "mixed with another")
    return doubts


def _peak(frequencies: Floats, decibels: Floats) -> float | None:
    """Return the frequency of a spectrum's highest point, if that is well above both its sides."""
    top = int(np.argmax(decibels))
    if top < _LOWEST_PEAK:
        return None
    multiples = frequencies / frequencies[top]
    for low, high in _SIDES:
        side = decibels[(multiples >= low) & (multiples <= high)]
        if len(side) and decibels[top] <= np.median(side) + _PEAK_DB:
            return None
    return float(frequencies[top])


def _player(stretch: Stretch, rate: float) -> Player:
    return Player(media.sound(stretch.values[0], rate), stretch.start / rate, stretch.stop / rate)
