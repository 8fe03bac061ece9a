"""The sampling rate and the seams that a table's time columns give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import inf, log10
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Array, Floats, Integers
from lagsep.errors import counted
from lagsep.recording.clock import STRETCH, Clock, direction
from lagsep.recording.unwanted import left_out, words

#: A clock that moves fewer times than this says nothing of the rate.
_FEWEST_TICKS = 8
#: The most rows that arrive at once. A USB buffer of 4,096 bytes holds 124 packets of OpenBCI's.
_LONGEST_BURST = 256
#: Rounding and slight jitter put a step off by fewer steps than this.
_UNEVEN = 3
#: How far the clock of the receiving computer may be, over a short file, from a device's rate.
_RATE_TOLERANCE = 0.1
#: Where binary counters end. Emotiv's runs one past its 7 bits, and OpenBCI's may count in twos.
_COUNTER_TOPS = (15, 127, 128, 254, 255, 4095, 65535)


@dataclass(frozen=True)
class Reading:
    """What one clock says.

    Attributes
    ----------
    clock : Clock
        The clock.
    rate : float or None
        Rows per second, unless it only counts.
    step : float
        Its mean step, in its own unit.
    seams : ndarray of int
        The rows at which it jumps.
    slack : float
        By how many steps one may be off without being a jump.
    coarse : bool
        Whether most rows have the time of the row before.
    n_missing : int
        How many rows have no time.
    """

    clock: Clock
    rate: float | None
    step: float
    seams: Integers = field(default_factory=lambda: np.empty(0, np.intp))
    slack: float = 0.0
    coarse: bool = False
    n_missing: int = 0

    @property
    def uneven(self) -> bool:
        """Whether its steps vary by more than rounding would make them."""
        return self.slack > _UNEVEN


class Timing(NamedTuple):
    """What all clocks say. `timer` is the reading of the one that tells the time best."""

    rate: float | None
    seams: Integers
    notes: list[str]
    timer: Reading | None


def timing(clocks: Sequence[Clock], n_rows: int, stated_rate: float | None = None) -> Timing:
    """Return the sampling rate, the rows at which time jumps, and notes that say so."""
    readings = [reading for clock in clocks if (reading := _measure(clock, n_rows))]
    readings.sort(key=_faults)
    timer = next((reading for reading in readings if reading.rate), None)
    # A counter shows the jumps better than coarse times do, but only they give the rate.
    used = readings[:1]
    if timer and timer is not readings[0]:
        used.append(timer)
    rate = timer.rate if timer else None
    notes = [_note(reading) for reading in used]
    if stated_rate and (not timer or _agrees(timer, stated_rate)):
        rate = stated_rate
        notes = [_note(reading, gives_rate=False) for reading in used]
        notes.append(f"The header gives a sampling rate of {rate:g} Hz.")
    elif stated_rate:
        notes.append(f"The header says {stated_rate:g} Hz, but the times are followed.")
    why = "times or counts" if used else "times or counts that do not advance row by row"
    used_names = {reading.clock.name for reading in used}
    notes += left_out({clock.name: why for clock in clocks if clock.name not in used_names})
    seams = sorted({row for reading in used for row in reading.seams.tolist()})
    return Timing(rate, np.array(seams, np.intp), notes, timer)


def with_wrap(clock: Clock, clocks: Sequence[Clock], n_rows: int) -> Clock:
    """Mark one of a table's clocks if it starts again only because it has run out of digits.

    A column that starts again with each trial looks the same, so this takes evidence: a counter
    that ends where a binary number does, or another column that tells the time.
    """
    if any(other.numbers_trials for other in clocks):
        return clock
    timed = any(other.unit and other is not clock for other in clocks)
    # Vicon counts the samples within each frame.
    timed |= any(
        {"frame", "packet"} & set(words(other.name)) for other in clocks if other is not clock
    )
    if clock.unit is None:
        counts = clock.read(0, min(n_rows, STRETCH))
        top = np.nanmax(counts)
        if np.any(counts[:-1] - counts[1:] == top) and (timed or top in _COUNTER_TOPS):
            return replace(clock, wrap=top)
    elif timed and clock.unit < 1:
        longest = np.nanmax(clock.read(0, min(n_rows, STRETCH))) * clock.unit
        if longest < 1:
            # These are the milliseconds of a time whose seconds are in the other column.
            return replace(clock, wrap=0.5 / clock.unit)
    return clock


def _faults(reading: Reading) -> tuple[float, ...]:
    """Order clocks from the most to the least telling."""
    n_faults = reading.seams.size + reading.n_missing
    return reading.coarse, reading.uneven, reading.rate is None, n_faults, reading.slack


def _agrees(timer: Reading, stated_rate: float) -> bool:
    """Say whether a clock runs at a stated rate, in whatever unit if that was only guessed."""
    ratio = stated_rate * abs(timer.step) * (timer.clock.unit or 1)
    if timer.clock.assumed:
        ratio /= 1000 ** round(log10(ratio) / 3)
    return abs(ratio - 1) <= _RATE_TOLERANCE


def _note(reading: Reading, gives_rate: bool = True) -> str:
    clock = reading.clock
    if reading.rate is None:
        note = f"Left out {clock.name}, which counts the rows."
    elif gives_rate:
        unit = f", taken as {clock.assumed}" if clock.assumed else ""
        note = f"The time is in {clock.name}{unit}."
        note += f" It gives a sampling rate of {reading.rate:g} Hz."
    else:
        note = f"The time is in {clock.name}."
    if reading.uneven:
        note += " Its steps are uneven, and the rows are treated as evenly spaced."
    if reading.seams.size:
        note += (
            f" It has {counted(reading.seams.size, 'jump')}, the first at sample "
            f"{reading.seams[0]:,}; each starts a new segment."
        )
    return note


def _measure(clock: Clock, n_rows: int) -> Reading | None:
    """Find a clock's usual step, then every step that is not like it, and the rate between them."""
    if exact := _exact(clock, n_rows):
        return exact
    pace = None
    jumps = []
    span = 0.0  # The time that passes in usual steps,
    rows_spanned = 0  # and the rows that it takes.
    worst_error = 0.0
    n_steps = 0
    n_ticks = 0
    for rows, strides, steps in _steps(clock, n_rows):
        pace = pace or _pace(steps / strides)
        if pace is None:
            continue
        errors = np.abs(steps - strides * pace.step)
        usual = errors <= pace.tolerance
        worst_error = max(worst_error, errors.max(where=usual, initial=0))
        if not usual.all():
            usual |= _made_up_for(strides, steps, usual, pace)
        jumps.append(rows[~usual])
        timed = _between_ticks(steps / pace.step, usual)
        span += steps.sum(where=timed)
        rows_spanned += int(strides.sum(where=timed))
        n_steps += steps.size
        n_ticks += int(np.count_nonzero(steps))
    if pace is None or not span or n_ticks < min(_FEWEST_TICKS, n_rows - 1):
        return None
    seams = np.concatenate(jumps)
    step = span / rows_spanned
    # Rounding and jitter blur each stretch's length by about one step's error.
    blur = 3 * worst_error * np.sqrt(seams.size + len(jumps)) / abs(span)
    return Reading(
        clock,
        _rate(clock, step, min(blur, 0.01)),
        step,
        seams,
        slack=pace.tolerance / abs(pace.step),
        coarse=2 * n_ticks < n_steps,
        n_missing=n_rows - 1 - n_steps,
    )


def _exact(clock: Clock, n_rows: int) -> Reading | None:
    """Read a clock whose steps are all equal. Most are, and a short fit should not wait."""
    if not _FEWEST_TICKS < n_rows <= STRETCH:
        return None
    values = clock.read(0, n_rows)
    step = float(values[-1] - values[0]) / (n_rows - 1)
    if step > 0 and np.ptp(values[1:] - values[:-1]) <= 1e-9 * step:
        return Reading(clock, _rate(clock, step, 0), step)
    return None


def _steps(clock: Clock, n_rows: int) -> Iterator[tuple[Integers, Integers, Floats]]:
    """Yield the rows that have a time, and how many rows and how long ago the last one was."""
    rows = np.empty(0, np.intp)
    values = np.empty(0)
    for start in range(0, n_rows, STRETCH):
        block = clock.read(start, min(start + STRETCH, n_rows))
        known = np.flatnonzero(np.isfinite(block))
        rows = np.concatenate([rows[-1:], start + known])
        values = np.concatenate([values[-1:], block[known]])
        steps = np.diff(values)
        kept = slice(None) if clock.wrap == inf else steps > -clock.wrap
        yield rows[1:][kept], np.diff(rows)[kept], steps[kept]


class _Pace(NamedTuple):
    """A clock's usual step, and how far from it a step may be without being a jump."""

    step: float
    tolerance: float


def _pace(steps: Floats) -> _Pace | None:
    """Find a clock's pace, or None if its steps have no order."""
    if not (sign := direction(steps)):
        return None
    steps = sign * steps
    ahead = steps[steps >= 0][: 16 * _LONGEST_BURST]
    ordered = np.sort(ahead)
    low, middle, high, top = (ordered[int(share * ahead.size)] for share in (0.1, 0.5, 0.9, 0.99))
    windows = np.array_split(ahead, max(ahead.size // _LONGEST_BURST, min(ahead.size, 8)))
    mean_step = np.median([window.mean() for window in windows])
    # Stamps of arrival come in bursts, between which nearly all of the time passes. So may it
    # between trials, but their steps are equal, or fill more than a twentieth of the time.
    bursts = middle < mean_step / 20 and high > 1.01 * low
    if low <= middle / 3 or bursts:
        # Times are coarser than the samples, or come in bursts: a long step is then ordinary.
        between_bursts = np.median([window.max() for window in windows])
        high = max(top, between_bursts, steps[steps > 0].min())
    step = float(steps[np.abs(steps) <= 1.5 * high].mean())
    if not step > 0:
        return None
    # One lost row must count as a jump, unless the usual steps vary by as much.
    excess = max(high - step, 0)
    return _Pace(sign * step, excess + max(step / 2, 3 * excess))


def _made_up_for(strides: Integers, steps: Floats, usual: Array, pace: _Pace) -> Array:
    """Mark the odd steps after which the clock is soon on time again: rows were late, not lost."""
    moves = steps / pace.step
    slack = pace.tolerance / abs(pace.step)
    times = np.concatenate([[0], np.cumsum(moves)])
    rows = np.concatenate([[0], np.cumsum(strides)])
    slope = 1.0
    ticks = np.flatnonzero(moves > 0.5) + 1
    if slack > _UNEVEN and ticks.size > 1:
        # The rows that catch up have shortened the usual step, but not in most stretches.
        ticks = ticks[:: max(ticks.size // 12, 1)]
        slope = np.clip(np.median(np.diff(times[ticks]) / np.diff(rows[ticks])), 1, 1.25)
    lateness = times - slope * rows
    marked = np.zeros(len(steps), bool)
    for at in np.flatnonzero(~usual):
        # The least lateness nearby is the delay that all rows have.
        window = int(min(8 * (abs(moves[at]) + 1), 2 * _LONGEST_BURST))
        before = lateness[max(at - window, 0) : at + 1].min()
        after = lateness[at + 1 : at + 1 + window].min()
        # The slope may be 1% off.
        marked[at] = abs(after - before) <= slack + 0.01 * window
    return marked


def _between_ticks(steps: Floats, usual: Array) -> Array:
    """Mark the steps that lead from one tick to the next without a jump. Their mean is 1.

    Coarse times and bursts are right only at a tick, where the clock moves by most of a step.
    """
    ticks = (steps > 0.5) | ~usual
    # An interval is a tick and the rows that arrive with it, of which the last is the freshest.
    interval = np.cumsum(ticks)
    sound = usual[ticks]
    whole = np.concatenate([[False], sound[:-1] & sound[1:], [False]])[interval]
    return whole if whole.any() else usual


def _rate(clock: Clock, step: float, blur: float) -> float | None:
    """Prefer a whole number of hertz or of seconds where the times cannot tell the difference."""
    if clock.unit is None:
        return None
    rate = 1 / abs(step * clock.unit)
    whole = float(round(rate)) if rate >= 1 else 1 / round(1 / rate)
    if abs(whole / rate - 1) <= blur + 1e-12:
        return whole
    return float(f"{rate:.12g}")
