"""Whether two recordings have the same mixing, whatever the loudness of their sources."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lagsep.arrays import TINY, Floats, Integers
from lagsep.display import Summarised, bullets, figure, paragraphs, table
from lagsep.errors import LagsepError, counted, listing
from lagsep.inference.error_bars import ErrorBars
from lagsep.inference.wald import outcome
from lagsep.recording.layout import candidates, locate
from lagsep.separation import Separation

#: Two columns are one source's if the cosine between them is at least this, the lowest correlation
#: at which CORRMAP (Viola et al. 2009) takes two maps for the same.
_ALIKE = 0.8
#: A direction in which two columns can differ by less than this share of the most is one that the
#: channels rule out, as an average reference does their sum.
_RULED_OUT = 1e-4
_LEVEL = 0.05
#: A summary has at most so many lines of pairs.
_LINES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Summarised):
    """How the mixing differs between two fits.

    Attributes
    ----------
    pvalue : float
        Of "the same sources reach the channels alike", by Simes's rule over `pairs` and `unlike`.
        It is 1 if there are none.
    pairs : list of (int, int)
        Matched components, of the first fit and of the second.
    component_pvalues : ndarray of shape (pairs,)
        Of "the two columns have one direction".
    pvalues : ndarray of shape (channels, pairs)
        The same for each weight.
    differences : ndarray of shape (channels, pairs)
        The second fit's weights, scaled to the first's, less the first's. They are in the first
        recording's standard deviations.
    similarities : ndarray of shape (pairs,)
        The size of the cosine between the two columns, in those units.
    unmatched : tuple of two lists of int
        The other components of each fit. Their maps are too uncertain to compare, or `unlike`.
    unlike : list of (int, int)
        Components that are each other's best match and well determined, and yet not alike.
    channel_names : list of str
        The channels that both fits used.

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", 20_000, rng=0).data
    >>> first, second = np.split(data, 2)
    >>> swapped = second[:, [1, 0, 2]]
    >>> halves = [lagsep.infer(lagsep.separate(half), half) for half in (first, swapped)]
    >>> lagsep.compare(*halves).pvalue < 0.001
    True
    """

    pvalue: float
    pairs: list[tuple[int, int]]
    component_pvalues: Floats
    pvalues: Floats
    differences: Floats
    similarities: Floats
    unmatched: tuple[list[int], list[int]]
    unlike: list[tuple[int, int]]
    channel_names: list[str]

    def headline(self) -> str:
        """Say in one line whether the mixing differs."""
        if not (self.pairs or self.unlike):
            return "Nothing can be compared: no component's map is well determined in both fits"
        answer = "No evidence that the mixing differs"
        if self.pvalue < _LEVEL:
            answer = "The mixing differs"
        pairs = counted(len(self.pairs), "matched component")
        return f"{answer} (p = {self.pvalue:.2g}), with {pairs}"

    def summary(self) -> str:
        """Describe each pair, those that differ most surely first, for a person to read."""
        rows = []
        for index in np.argsort(self.component_pvalues, kind="stable")[:_LINES]:
            channel = self.pvalues[:, index].argmin()
            largest = (
                f"{figure(self.differences[channel, index], 2)} at {self.channel_names[channel]}"
            )
            similarity = f"{self.similarities[index]:.3f}"
            rows.append(
                (*self.pairs[index], similarity, f"{self.component_pvalues[index]:.2g}", largest)
            )
        header = ["first", "second", "similarity", "p", "clearest difference, in s.d."]
        notes = [
            f"Not matched in the {which} fit: {listing(components, _LINES)}."
            for which, components in zip(["first", "second"], self.unmatched, strict=True)
            if components
        ]
        notes += [
            f"Component {one} of the first fit and {other} of the second are well determined, but "
            "have no likeness. That counts as a difference."
            for one, other in self.unlike[:_LINES]
        ]
        if len(self.pairs) > _LINES:
            notes.append(
                f"Not shown: {counted(len(self.pairs) - _LINES, 'pair')} that differ less."
            )
        pairs = table(header, rows, ">>>><") if rows else ""
        return paragraphs(self.headline(), pairs, bullets("Notes", notes))

    def to_frame(self) -> Any:
        """Return a pandas data frame with a row for each pair and channel.

        Its columns are "channel", "first", "second", "difference" and "pvalue".
        """
        import pandas as pd

        components = np.repeat(np.reshape(self.pairs, (-1, 2)), len(self.channel_names), axis=0)
        return pd.DataFrame(
            {
                "channel": self.channel_names * len(self.pairs),
                "first": components[:, 0],
                "second": components[:, 1],
                "difference": self.differences.ravel(order="F"),
                "pvalue": self.pvalues.ravel(order="F"),
            }
        )


class _Column(NamedTuple):
    """One component's weights, and their covariance, whose estimate has so much freedom."""

    weights: Floats
    covariance: Floats
    freedom: float
    is_confused: bool

    @property
    def squared_error(self) -> float:
        """The expected square of the error, over that of the weights."""
        return float(self.covariance.trace() / (self.weights @ self.weights + TINY))


class _Test(NamedTuple):
    """The p-value of two columns, that of each channel, and the differences at the best scale."""

    pvalue: float
    pvalues: Floats
    differences: Floats


def compare(first: ErrorBars, second: ErrorBars) -> Comparison:
    """Test whether two recordings, conditions or subjects have the same mixing.

    Components are matched by their columns, and only the directions of those are compared. So a
    source may be louder in one recording than in the other. Components that chance alone could
    make unlike are left out. On real EEG those are most of them.

    Parameters
    ----------
    first, second : Inference
        Of separate data. Named channels are matched by name, and those that only one fit used are
        left out.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", 20_000, rng=0).data
    >>> halves = [lagsep.infer(lagsep.separate(half), half) for half in np.split(data, 2)]
    >>> len(lagsep.compare(*halves).pairs)
    3
    """
    from scipy.optimize import linear_sum_assignment

    if not (isinstance(first, ErrorBars) and isinstance(second, ErrorBars)):
        raise LagsepError("compare takes two results of infer().")
    rows = _shared_channels(first.separation, second.separation)
    deviations = first.separation.deviations[rows[0], None]
    sides = [
        _columns(bars, bars.frame[own] / deviations)
        for bars, own in zip([first, second], rows, strict=True)
    ]
    units = [np.array([_unit(column.weights) for column in side]) for side in sides]
    cosines = np.abs(units[0] @ units[1].T)
    assigned = np.transpose(linear_sum_assignment(cosines**2, maximize=True)).tolist()
    pairs = [
        (one, other) for one, other in assigned if _are_comparable(sides[0][one], sides[1][other])
    ]
    tests = [_test_directions(sides[0][one], sides[1][other]) for one, other in pairs]
    component_pvalues = np.array([test.pvalue for test in tests])
    pvalues = np.reshape([test.pvalues for test in tests], (-1, len(deviations)))
    differences = np.reshape([test.differences for test in tests], pvalues.shape)

    similarities = np.array([cosines[pair] for pair in pairs])
    alike = similarities >= _ALIKE
    matched = [pair for pair, is_alike in zip(pairs, alike, strict=True) if is_alike]
    return Comparison(
        pvalue=_simes(component_pvalues),
        pairs=matched,
        component_pvalues=component_pvalues[alike],
        pvalues=pvalues[alike].T,
        differences=differences[alike].T,
        similarities=similarities[alike],
        unmatched=(
            sorted(set(range(first.separation.n_components)) - {pair[0] for pair in matched}),
            sorted(set(range(second.separation.n_components)) - {pair[1] for pair in matched}),
        ),
        unlike=[pair for pair in pairs if pair not in matched],
        channel_names=[first.separation.channel_names[row] for row in rows[0]],
    )


def _shared_channels(first: Separation, second: Separation) -> tuple[Integers, Integers]:
    """Return the rows, in each fit, of the channels that both used."""
    if first.layout.named and second.layout.named:
        known = [second.channel_names[row] for row in second.used]
        matches = candidates([first.channel_names[row] for row in first.used], known)
        mine = [row for row, match in zip(first.used, matches, strict=True) if match]
        theirs = locate([first.channel_names[row] for row in mine], second.channel_names)
    elif len(first.channel_names) == len(second.channel_names):
        mine = theirs = np.intersect1d(first.used, second.used).tolist()
    else:
        raise LagsepError(
            f"The fits have {len(first.channel_names)} and {len(second.channel_names)} channels, "
            "and no names to match them by."
        )
    if len(mine) < 2:
        raise LagsepError(
            f"The fits share {counted(len(mine), 'channel')}. A comparison needs two."
        )
    # One factor on all channels leaves every direction as it is.
    if not (_has_one_unit(first, mine) and _has_one_unit(second, theirs)):
        matched = dict(zip(mine, theirs, strict=True))
        first.layout.check_units(second.layout, matched, "the first fit", "the second")
    return np.array(mine), np.array(theirs)


def _has_one_unit(fit: Separation, rows: list[int]) -> bool:
    units = fit.layout.units
    return units is None or len({units[row] for row in rows}) == 1


def _columns(bars: ErrorBars, frame: Floats) -> list[_Column]:
    errors = bars.errors.of_directions().to_second_order(bars.separation.n_components)
    return [
        _Column(frame[:, component], errors.of_column(frame, component), errors.freedom, confused)
        for component, confused in enumerate(bars.separation.diagnostics.confused.tolist())
    ]


def _are_comparable(first: _Column, second: _Column) -> bool:
    """Say whether two estimates of one column would be alike, for all their errors.

    Error bars describe small errors. A column with large ones is some mixture of sources, and the
    same data split in two would give two different mixtures.
    """
    if first.is_confused or second.is_confused:
        return False
    return first.squared_error + second.squared_error < 1 - _ALIKE**2


def _test_directions(first: _Column, second: _Column) -> _Test:
    """Test ``first = scale * second`` for some scale, by generalised least squares."""
    from scipy.special import stdtr

    # Of the two sizes only their ratio enters the covariance, so a rough one will do.
    rough = np.linalg.norm(first.weights) / np.linalg.norm(second.weights)
    other = np.copysign(rough, first.weights @ second.weights) * second.weights
    covariance = first.covariance + rough**2 * second.covariance

    # Differences across the mean column are the ones that no scale can take away.
    mean = _unit(first.weights + other)
    across = np.eye(len(mean)) - np.outer(mean, mean)
    variances, axes = np.linalg.eigh(across @ covariance @ across)
    free = variances > _RULED_OUT**2 * variances[-1]
    whitener = (axes[:, free] / np.sqrt(variances[free])).T
    whitened = whitener @ (other - first.weights)
    # Welch and Satterthwaite's degrees of freedom, for a sum of two estimated variances.
    share = np.sum(whitener @ first.covariance * whitener) / len(whitener)
    spread = share**2 / first.freedom + (1 - share) ** 2 / second.freedom
    freedom = 1 / spread if spread else np.inf
    pvalue = outcome(float(whitened @ whitened), len(whitened), freedom).pvalue

    # Each weight's part of that difference: what is left of it at the best scale.
    loadings = covariance @ whitener.T
    differences = loadings @ whitened
    standard_errors = np.linalg.norm(loadings, axis=1) + TINY
    return _Test(pvalue, 2 * stdtr(freedom, -np.abs(differences) / standard_errors), differences)


def _simes(pvalues: Floats) -> float:
    """Combine p-values, which may be positively dependent, into one for "all hold"."""
    return float((np.sort(pvalues) * len(pvalues) / np.arange(1, len(pvalues) + 1)).min(initial=1))


def _unit(weights: Floats) -> Floats:
    return weights / (np.linalg.norm(weights) + TINY)
