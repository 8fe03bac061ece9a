"""Hypotheses and groups of components as users write them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.errors import LagsepError, is_whole
from lagsep.recording import locate
from lagsep.separation import Separation


def linear_hypothesis(fit: Separation, constraints: Any, values: Any) -> tuple[Floats, Floats]:
    """Check a hypothesis, and return its weights (constraints, channels, k) and values."""
    channels, size = fit.mixing.shape
    try:
        matrix = np.atleast_2d(np.asarray(constraints, float))
        values = np.asarray(values, float)
    except (TypeError, ValueError):
        raise LagsepError("A and b must be arrays of numbers.") from None
    if matrix.ndim != 2 or matrix.shape[1] != channels * size or not len(matrix):
        raise LagsepError(
            f"A must have shape (constraints, {channels * size}), with a column for each entry of "
            f"the mixing matrix, columns stacked. Its shape is {matrix.shape}."
        )
    if values.shape not in [(), (len(matrix),), (len(matrix), 1)]:
        raise LagsepError(
            f"b must be a number, or hold one for each of the {len(matrix)} rows of A. "
            f"Its shape is {values.shape}."
        )
    if not (np.isfinite(matrix).all() and np.isfinite(values).all()):
        raise LagsepError("A and b must not hold NaN or infinite values.")
    return matrix.reshape(-1, size, channels).mT, values.ravel() + np.zeros(len(matrix))


def ignores_sizes(weights: Floats, values: Floats) -> bool:
    """Say whether a linear hypothesis would hold as well with any column scaled."""
    columns_in_each = weights.any(axis=1).sum(axis=1)
    return not values.any() and bool(np.all(columns_in_each <= 1))


def groups_of(fit: Separation, groups: Any) -> list[list[int]]:
    """Read a list of groups, each one component or several."""
    if not isinstance(groups, Iterable) or isinstance(groups, str):
        raise LagsepError(f"groups must be a list such as [[1, 6], [0]], not {groups!r}.")
    lists = [
        list(group) if isinstance(group, Iterable) and not isinstance(group, str) else [group]
        for group in groups
    ]
    if not lists or not all(lists):
        raise LagsepError("There must be a group, and each must have a component.")
    return [sorted({_component(fit, member) for member in group}) for group in lists]


def mask_of(fit: Separation, entries: Any) -> Booleans:
    """Read a boolean matrix, one (channel, component) pair, or several."""
    shape = fit.mixing.shape
    given = np.array(list(entries) if isinstance(entries, set | zip) else entries, dtype=object)
    if given.size and all(isinstance(item, bool | np.bool_) for item in given.flat):
        if given.shape != shape:
            raise LagsepError(f"The mask has shape {given.shape}, and the mixing matrix {shape}.")
        return given.astype(bool)
    if given.shape == shape and np.isin(given, [0, 1]).all():
        if shape[1] != 2:
            return given.astype(bool)
        if not all(isinstance(entry, tuple) for entry in entries):
            raise LagsepError(
                "These zeros and ones could be a mask, or (channel, component) pairs. Give "
                "booleans for a mask, or tuples for pairs."
            )
    if given.size and (given.ndim not in (1, 2) or given.shape[-1] != 2):
        raise LagsepError(
            f"Give a boolean mask of shape {shape}, or a list of (channel, component) pairs."
        )
    mask = np.zeros(shape, bool)
    for channel, component in given.reshape(-1, 2):
        row = locate([channel], fit.channel_names)[0] if isinstance(channel, str) else channel
        mask[_index(row, shape[0], "channel"), _component(fit, component)] = True
    return mask


def _component(fit: Separation, item: Any) -> int:
    names = fit.component_names
    return names.index(item) if item in names else _index(item, len(names), "component")


def _index(item: Any, count: int, noun: str) -> int:
    if not is_whole(item, 0) or item >= count:
        raise LagsepError(f"There is no {noun} {item!r}. They are numbered 0 to {count - 1}.")
    return int(item)
