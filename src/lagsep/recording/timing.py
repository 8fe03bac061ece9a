"""The sampling rate and the seams that a table's time columns give."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Floats, Integers
from lagsep.errors import counted
from lagsep.recording.clock import STRETCH, Clock
from lagsep.recording.unwanted import left_out


class Timing(NamedTuple):
    """What one clock says. `faults` orders clocks from the most to the least telling."""

    clock: Clock
    rate: float | None
    seams: Integers
    uneven: bool
    faults: tuple[float, ...]


def timing(clocks: Sequence[Clock], n_rows: int) -> tuple[float | None, Integers, list[str]]:
    """Return the sampling rate, the rows at which time jumps, and notes that say so."""
    timings = [found for clock in clocks if (found := _measure(clock, n_rows))]
    timings.sort(key=lambda found: found.faults)
    # A counter shows the jumps better than coarse times do, but only they give the rate.
    timed = next((found for found in timings if found.rate), None)
    used = timings[:1] + ([timed] if timed and timed is not timings[0] else [])
    seams = np.unique(np.concatenate([np.empty(0, np.intp), *(found.seams for found in used)]))
    why = "times or counts" if used else "times or counts that do not advance row by row"
    spare = {c.name: why for c in clocks if all(c.name != found.clock.name for found in used)}
    return timed.rate if timed else None, seams, [*map(_note, used), *left_out(spare)]


def _note(found: Timing) -> str:
    name = found.clock.name
    if found.rate is None:
        note = f"Left out {name}, which counts the rows."
    else:
        unit = found.clock.assumed and f", taken as {found.clock.assumed}"
        note = f"The time is in {name}{unit}. It gives a sampling rate of {found.rate:g} Hz."
    if found.uneven:
        note += " Its steps are uneven, and the rows are treated as evenly spaced."
    if found.seams.size:
        note += (
            f" It has {counted(found.seams.size, 'jump')}, the first at sample "
            f"{found.seams[0]:,}; each starts a new segment."
        )
    return note


def _measure(clock: Clock, n_rows: int) -> Timing | None:
    """Find a clock's usual step, and then every step that is not like it."""
    if 8 < n_rows <= STRETCH:
        # Most clocks are exact, and a short fit should not wait for the search below.
        values = clock.read(0, n_rows)
        steps, step = values[1:] - values[:-1], float(values[-1] - values[0]) / (n_rows - 1)
        if step > 0 and steps.max() - steps.min() <= 1e-9 * step:
            exact = clock.unit and _tidy(1 / (step * clock.unit), 0)
            return Timing(clock, exact, np.empty(0, np.intp), False, (False, not exact, 0, 0))
    pace, seams = None, []
    span, n_steps, n_seen, n_moves, spread = 0.0, 0, 0, 0, 0.0
    for rows, strides, steps in _steps(clock, n_rows):
        if (pace := pace or _pace(steps / strides)) is None:
            continue
        step, reach = pace
        errors = np.abs(steps - strides * step)
        usual = errors <= reach
        seams.append(rows[~usual])
        # Coarse times are exact only at a tick, so the span runs from the first to the last.
        ticks = np.flatnonzero(steps / step > 0.5)
        inner = slice(ticks[0] + 1, ticks[-1] + 1) if ticks.size > 2 else slice(None)
        span += steps[inner].sum(where=usual[inner])
        n_steps += int(strides[inner].sum(where=usual[inner]))
        n_seen += steps.size
        n_moves += int(np.count_nonzero(steps))
        spread = max(spread, errors.max(where=usual, initial=0))
    if pace is None or not span or n_moves < min(8, n_rows - 1):
        return None
    jumps, rate = np.concatenate(seams), None
    if clock.unit is not None:
        # Rounding and jitter blur each segment's length by about one step's error.
        blur = 3 * spread * np.sqrt(jumps.size + len(seams)) / abs(span)
        rate = _tidy(n_steps / abs(span * clock.unit), min(blur, 0.01))
    unevenness = pace[1] / abs(pace[0])
    faults = (2 * n_moves < n_seen, rate is None, jumps.size + n_rows - n_seen, unevenness)
    return Timing(clock, rate, jumps, unevenness > 3, faults)


def _steps(clock: Clock, n_rows: int) -> Iterator[tuple[Integers, Integers, Floats]]:
    """Yield the rows that have a time, and how many rows and how long ago the last one was."""
    rows, values = np.empty(0, np.intp), np.empty(0)
    for start in range(0, n_rows, STRETCH):
        block = clock.read(start, min(start + STRETCH, n_rows))
        known = np.flatnonzero(np.isfinite(block))
        rows = np.concatenate([rows[-1:], start + known])
        values = np.concatenate([values[-1:], block[known]])
        steps = np.diff(values)
        kept = slice(None) if np.isinf(clock.wrap) else steps > -clock.wrap
        yield rows[1:][kept], np.diff(rows)[kept], steps[kept]


def _pace(steps: Floats) -> tuple[float, float] | None:
    """Return the usual step and how far from it a step may be, or None if there is no order."""
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if 3 * min(rises, falls) >= max(rises, falls):
        return None
    sign = 1 if rises > falls else -1
    steps = sign * steps
    ahead = np.sort(steps[steps >= 0][:4096])
    low, middle, high, top = (ahead[int(share * ahead.size)] for share in (0.1, 0.5, 0.9, 0.99))
    if low <= middle / 3:
        # Times are coarser than the samples, or come in bursts: a long step is then ordinary.
        high = max(top, steps[steps > 0].min())
    step = float(steps[np.abs(steps) <= 1.5 * high].mean())
    excess = max(high - step, 0)
    return (sign * step, excess + max(step / 2, 3 * excess)) if step > 0 else None


def _tidy(rate: float, blur: float) -> float:
    """Prefer a whole number of hertz or of seconds where the times cannot tell the difference."""
    whole = float(round(rate)) if rate >= 1 else 1 / round(1 / rate)
    return whole if abs(whole / rate - 1) <= blur + 1e-12 else float(f"{rate:.12g}")
