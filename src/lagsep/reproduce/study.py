"""What a study consists of, and what it is given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from lagsep.arrays import Floats
from lagsep.reproduce.statistics import Statistic

Labels: TypeAlias = dict[str, Any]
#: What a trial yields: dicts of measures, and of any labels that tell these apart within a case.
Records: TypeAlias = Iterable[dict[str, Any]]


class Material(NamedTuple):
    """Real data from the user: mono sounds, and a recording (samples, channels) with NaN gaps."""

    sounds: Sequence[Floats] = ()
    recording: Floats | None = None


class Measure(NamedTuple):
    """One quantity that trials report, and how its runs become one figure.

    A drawing marks the `reference` value, and a measure that is not `drawn` is only tabulated.
    """

    title: str
    statistic: Statistic
    reference: float | None = None
    log: bool = False
    drawn: bool = True


class Row(NamedTuple):
    """One figure of a result, with its Monte Carlo standard error."""

    measure: str
    labels: Labels
    value: float
    error: float
    runs: int


@dataclass(frozen=True, eq=False)
class Study:
    """A simulation: one trial, repeated for each of its cases.

    Attributes
    ----------
    purpose : str
    cases : callable
        ``cases(material)`` lists the keyword arguments of `trial`, which also label its results.
    trial : callable
        ``trial(rng, material, **case)`` makes one run, and yields its records.
    measures : mapping
        By their keys in the records. Any other key of a record is a label.
    repetitions : int
        The default.
    across : str
        The label that heads the columns of a printed table.
    x, series : str
        The labels along a drawing's axis, and of its colours. Any others make panels.
    takes : {"sounds", "recording", None}
        The field of `Material` that the study can use.
    shortest_recording : int
        In samples. By default, each of a recording's interleaved pieces outlasts 100 lags.
    notes : callable
        ``notes(material, cases)`` says what was assumed, stood in for or left out.
    """

    purpose: str
    cases: Callable[[Material], list[Labels]]
    trial: Callable[..., Records]
    measures: Mapping[str, Measure]
    repetitions: int
    across: str
    x: str
    series: str
    takes: str | None = None
    shortest_recording: int = 10_000
    notes: Callable[[Material, list[Labels]], list[str]] = lambda *_: []


def grid(**levels: Iterable[object]) -> list[Labels]:
    """Return a case for every combination of the levels."""
    return [dict(zip(levels, values, strict=True)) for values in product(*levels.values())]


def distinct(rows: Iterable[Row], *names: str) -> dict[tuple[Any, ...], list[Row]]:
    """Group rows by the values of some labels, in order of appearance."""
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row.labels.get(name, "") for name in names), []).append(row)
    return groups


def label_names(rows: Iterable[Row], *but: str) -> list[str]:
    """Return the labels that any of the rows has, in order of appearance."""
    return list(dict.fromkeys(name for row in rows for name in row.labels if name not in but))
