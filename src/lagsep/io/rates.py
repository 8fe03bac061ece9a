"""The choice of channels in a file that states the sampling rate of each."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np

from lagsep.arrays import Floats
from lagsep.errors import LagsepError, listing
from lagsep.io.options import ReadOptions
from lagsep.recording import Recording
from lagsep.recording.columns import Columns, non_signals
from lagsep.recording.unwanted import TRIGGER, are_electrodes, is_electrode


def choose_signals(
    path: Path,
    options: ReadOptions,
    rates: Mapping[str, float],
    unwanted: Mapping[str, str],
    opened: Callable[[list[str]], Recording],
) -> tuple[list[str], list[str]]:
    """Return the names of the signals to use, and notes on the others.

    `unwanted` gives the format's own reasons against some signals, and ``opened(names)`` reads
    signals that share a rate.
    """
    reasons = dict(unwanted)
    if options.channels is None:
        # The bits of a status word are too many codes, and too oddly scaled, to tell by value.
        reasons = {name: "status or trigger" for name in rates if TRIGGER.search(name)} | reasons
        names, _ = options.pick(list(rates), reasons)
        # The main rate holds the most samples, but one channel alone has nothing to be parted from.
        voters = filter(is_electrode, names) if are_electrodes(names) else names
        counts = Counter(rates[name] for name in voters)
        main = max(counts, key=lambda rate: (counts[rate] > 1, counts[rate] * rate))
        for name in names:
            if rates[name] != main:
                reasons[name] = f"sampled at {rates[name]:g} Hz, not {main:g} Hz"
        reasons |= non_signals(_columns([name for name in names if rates[name] == main], opened))
    names, notes = options.pick(list(rates), reasons)
    if len({rates[name] for name in names}) > 1:
        found = listing(f"{name} at {rates[name]:g} Hz" for name in names)
        raise LagsepError(f"The channels must share one sampling rate, but {path} has {found}.")
    return names, notes


def at_rate_of(name: str, rates: Mapping[str, float]) -> tuple[list[str], list[str]]:
    """Return the signals at the rate of one, and the others in words, as `Extras.stranded`."""
    same = [other for other in rates if rates[other] == rates[name]]
    others = [other for other in rates if rates[other] != rates[name]]
    return same, [f"the channels at other rates ({listing(others, len(others))})"] if others else []


def numbered(labels: Iterable[str | None]) -> list[str]:
    """Make labels unique names: Cz, Cz#2, and ch2 where there is none."""
    seen: Counter[str] = Counter()
    names = []
    for index, given in enumerate(labels):
        label = given or f"ch{index}"
        seen[label] += 1
        names.append(label if seen[label] == 1 else f"{label}#{seen[label]}")
    return names


def _columns(names: list[str], opened: Callable[[list[str]], Recording]) -> Columns:
    """View signals as a table, of which one column can be read without decoding the others."""
    whole = opened(names)

    def read(start: int, stop: int, columns: list[int]) -> Floats:
        some = [names[column] for column in columns]
        recording = whole if some == names else opened(some)
        return np.asarray(recording.read(start, stop), np.float64)

    return Columns(read, whole.n_samples, names, range(len(names)), units=whole.units)
