"""Repeating a study's trial through joblib, and summing up its runs."""

import warnings
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lagsep.errors import LagsepError, LagsepWarning, listing
from lagsep.progress import track
from lagsep.reproduce.study import Labels, Material, Row, Study

#: Each case is cut into about so many tasks, or into more of the largest size.
_BATCHES = 8
_LARGEST_BATCH = 50


def choose_cases(cases: list[Labels], only: Mapping[str, Sequence[str]]) -> list[Labels]:
    """Keep the cases whose labels have one of the given values each."""
    for name, wanted in only.items():
        if not (values := dict.fromkeys(str(case[name]) for case in cases if name in case)):
            names = ", ".join(dict.fromkeys(name for case in cases for name in case))
            raise LagsepError(f"The cases have no label {name!r}. Choose from {names}.")
        if unknown := [repr(value) for value in wanted if value not in values]:
            raise LagsepError(
                f"No case has {name} {listing(unknown)}. Choose from {', '.join(values)}."
            )
        cases = [case for case in cases if str(case.get(name)) in wanted]
    return cases


def run_study(
    study: Study, cases: list[Labels], material: Material, repetitions: int, seed: int, jobs: int
) -> list[Row]:
    """Run some cases of a study on joblib's current backend.

    A run's random numbers depend on the seed, its case and its number alone. So neither the
    workers nor the choice of the other cases changes a result.
    """
    from joblib import Parallel, delayed

    size = min(-(-repetitions // _BATCHES), _LARGEST_BATCH)
    tasks = [
        delayed(_batch)(study, case, material, seed, range(repetitions)[start : start + size])
        for case in cases
        for start in range(0, repetitions, size)
    ]
    runs: dict[str, dict[tuple[Any, ...], list[Any]]] = {name: {} for name in study.measures}
    batches = Parallel(jobs, return_as="generator", batch_size=1)(tasks)
    for records in track(batches, "Simulating", len(tasks)):
        for record in records:
            labels = tuple(item for item in record.items() if item[0] not in runs)
            for name in record.keys() & runs.keys():
                runs[name].setdefault(labels, []).append(record[name])
    return [
        _summarise(study, name, dict(labels), values)
        for name, cells in runs.items()
        for labels, values in cells.items()
    ]


def _batch(
    study: Study, case: Labels, material: Material, seed: int, numbers: range
) -> list[dict[str, Any]]:
    from threadpoolctl import threadpool_limits

    key = zlib.crc32(repr(case).encode())
    # BLAS rounds differently on more threads. Doubtful fits are what some studies count.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=LagsepWarning):
        return [
            case | record
            for number in numbers
            for record in study.trial(np.random.default_rng([seed, key, number]), material, **case)
        ]


def _summarise(study: Study, name: str, labels: Labels, values: list[Any]) -> Row:
    # One run has no spread, and its error is NaN.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        value, error = study.measures[name].statistic(np.array(values, np.float64))
    return Row(name, labels, float(value), float(error) if len(values) > 1 else np.nan, len(values))
