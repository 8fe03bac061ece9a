"""Columns that hold the time from one row to the next."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.recording.clock import Clock

#: What they are called, perhaps with a unit. dT is a temperature.
_NAMES = re.compile(
    r"(dt|[dD]elta[ _]?t|(?i:delta[ _]?time|time[ _]?(step|delta|diff)"
    r"|sampl(e|ing)[ _](interval|period)))([ _(\[]+[mµun]?s(ec)?[)\]]?)?"
)
#: In fewer rows, a signal may follow a clock's steps by chance.
_FEWEST_ROWS = 16


def are_intervals(head: Floats, names: Sequence[str], clocks: Iterable[Clock]) -> Booleans:
    """Mark the positive columns that are named so, or hold a clock's uneven steps in any unit.

    `head` has the first rows of a table's columns, and `names` their names.
    """
    # The first row has no row before it.
    positive = (head[1:] > 0).all(axis=0)
    found = np.array([bool(_NAMES.fullmatch(name)) for name in names])
    if not positive.any() or len(head) < _FEWEST_ROWS:
        return found & positive
    head = np.where((head > 0) & np.isfinite(head), head, np.nan)
    for clock in clocks:
        steps = np.diff(clock.read(0, len(head)))[:, None]
        if (steps > 0).all():
            # A row may have the step before it, or the one after. Its unit does not vary.
            found |= 10 * _spread(steps / head[1:]) < _spread(steps)
            found |= 10 * _spread(steps / head[:-1]) < _spread(steps)
    return found & positive


def _spread(values: Floats) -> Floats:
    return np.asarray(np.ptp(values, axis=0) / values.max(axis=0))
