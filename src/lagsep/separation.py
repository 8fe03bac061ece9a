"""The result of a separation."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from typing import Any

import numpy as np

from lagsep import cleaning
from lagsep.arrays import EPSILON, TINY, Array, Floats, Integers, namespace, on_device_of
from lagsep.cleaning.fingerprint import Fingerprint
from lagsep.cleaning.fitted import Fitted
from lagsep.conventions import component_numbers
from lagsep.deferred import Deferred
from lagsep.diagnostics import FAIR, GRADES, Diagnostics
from lagsep.display import bullets, paragraphs, table, wrapped
from lagsep.errors import LagsepError, counted, listing
from lagsep.recording import Layout, Recording, as_recording, in_kind, is_segments, locate
from lagsep.recording.highpass import highpass
from lagsep.result import Result
from lagsep.statistics import LaggedSums, Moments, describe_lags, survey
from lagsep.statistics.dead import without_dead_stretches
from lagsep.storage import PathLike, load_record

#: A summary has a line for so many components, and so fits on a screen.
_MOST_LINES = 12
#: Autocorrelations from the same data agree to within this, whatever the order of the sums.
_SAME = 1e-5
#: An ill-conditioned mixture multiplies the rounding of those sums, which is about this.
_ROUNDING = 50 * EPSILON


@dataclass(frozen=True, eq=False, repr=False)
class Separation(Result):
    """Sources and their mixing: ``x(t) - mean = mixing @ z(t) + noise``, z of unit variance.

    Components are sorted by the sum of their squared autocorrelations, largest first. Each column
    of `mixing` has a positive sum or, where sums vanish, a positive largest entry.

    Attributes
    ----------
    mixing : ndarray of shape (channels, k)
        How each source reaches each channel, in the channel's units.
    unmixing : ndarray of shape (k, channels)
        The weights that recover the sources. Both matrices are zero at a channel left out.
    noise : ndarray of shape (channels,)
        Each sensor's own noise, as a standard deviation. Zeros where none was fitted.
    mean, deviations : ndarray of shape (channels,)
        Each channel's mean and standard deviation, in the data as they were fitted.
    first_row : ndarray of shape (channels,)
        An early row of the data as they were fitted, or NaN. By it `remove` knows them again.
    variogram : ndarray of shape (4, channels, channels)
        The covariances of the channels' steps over 1, 2, 4 and 8 samples, or zeros where unknown.
        By them `remove` checks the order of channels that have no names.
    lags : tuple of int
        The lags used, in samples.
    autocorrelations : ndarray of shape (k, lags)
    method : str
    options : dict
        The other arguments of `separate` that shaped the fit.
    converged : bool
    n_iter : int
    n_samples : int
        Samples used, without the gaps.
    rank : int
        The number of independent directions in the data.
    highpass : float or None
        The cutoff in hertz, if the fit was made on a copy from `lagsep.highpass`.
    keep_glitches : bool
        As it was given to `separate`.
    glitches : list of int
        Samples that were left out as glitches.
    dying : list of int
        The channels that are dead at times. Their long runs of one value were left out.
    dead_stretches : list of [channel, start, stop]
        The other rows that were left out, in which such a channel is dead but still moves a little.
    pattern : str or None
        The criterion that chose them, if `Pattern.separation` imposed zeros.
    diagnostics : Diagnostics
        How far to trust each component. It is computed when it is first read.
    layout : Layout
        Channel names, sampling rate, units and positions.
    notes : list of str
        What was left out or decided.
    warnings : list of str
        Doubts about the result, as issued in a `LagsepWarning` each.

    Examples
    --------
    >>> mixing = [[1, 0, 0], [0.5, 1, 0], [0.4, 0.6, 1]]
    >>> data = lagsep.simulate.mixture("ar4", 10_000, mixing, rng=0).data
    >>> fit = lagsep.separate(data)
    >>> abs(fit.mixing).round(1)
    array([[1. , 0. , 0. ],
           [0.5, 1. , 0. ],
           [0.4, 0.6, 1. ]])
    """

    mixing: Floats
    unmixing: Floats
    noise: Floats
    mean: Floats
    deviations: Floats
    first_row: Floats
    lags: tuple[int, ...]
    autocorrelations: Floats
    method: str
    options: dict[str, Any]
    converged: bool
    n_iter: int
    n_samples: int
    rank: int
    highpass: float | None
    keep_glitches: bool
    glitches: list[int]
    dying: list[int]
    dead_stretches: list[list[int]]
    pattern: str | None
    layout: Layout
    notes: list[str]
    warnings: list[str]
    variogram: Deferred[Floats] = Deferred()
    diagnostics: Deferred[Diagnostics] = Deferred()

    @property
    def n_components(self) -> int:
        """The number of components, k."""
        return len(self.unmixing)

    @property
    def used(self) -> Integers:
        """The positions of the channels that were not left out."""
        return np.flatnonzero(self.unmixing.any(axis=0))

    @property
    def is_tall(self) -> bool:
        """Whether there are fewer components than the rank."""
        return self.n_components < self.rank

    @property
    def shares(self) -> Floats:
        """The share of each channel's variance that each component holds, (channels, k)."""
        squares = self.mixing**2
        # Components that are correlated can cancel, and then hold more than the channel has.
        variances = np.maximum(self.deviations**2, squares.sum(axis=1))
        return squares / np.maximum(variances, TINY)[:, None]

    @property
    def mean_shares(self) -> Floats:
        """Each component's `shares`, averaged over the used channels, of shape (k,)."""
        return self.shares[self.used].mean(axis=0)

    @property
    def fingerprint(self) -> Fingerprint:
        """The values by which the fit knows its own data again."""
        used = self.used
        return Fingerprint(
            self.n_samples, self.first_row[used], self.mean[used], self.deviations[used]
        )

    def sources(self, data: Any) -> Any:
        """Recover the sources, row by row.

        Parameters
        ----------
        data : array of shape (samples, channels), or any input that `separate` takes
            Named channels are matched by name.

        Returns
        -------
        array of shape (samples, k)
            NaN in the gaps. Epochs give (epochs, samples, k), a list gives a list, and a Dask
            array stays lazy.

        Examples
        --------
        >>> data = lagsep.simulate.mixture("ar4", rng=0).data
        >>> fit = lagsep.separate(data)
        >>> fit.sources(data).std(axis=0).round(2)
        array([1., 1., 1.])
        """
        return in_kind(data, self.stream_sources, self.channel_names, same_channels=False)

    def remove(self, data: Any, components: int | Iterable[int]) -> Any:
        """Take some sources out of a recording, and leave all else as it is.

        Parameters
        ----------
        data : array of shape (samples, channels), or any input that `separate` takes
            Named channels are matched by name. Those that the fit did not use are not touched.
        components : int or sequence of int
            Which to remove, counting from 0.

        Returns
        -------
        array of shape (samples, channels), or the kind of object that came in
            In float64. Each segment keeps its channels' means. Gaps and glitches stay where they
            are, and the other channels of such a row are cleaned all the same.

        Examples
        --------
        >>> data = lagsep.simulate.mixture("ar4", rng=0).data
        >>> fit = lagsep.separate(data)
        >>> cleaned = fit.remove(data, [0])
        >>> fit.sources(cleaned).std(axis=0).round(2)
        array([0., 1., 1.])
        """
        return in_kind(data, self._remover(data, components), self.channel_names)

    def stream_sources(self, recording: Recording) -> Recording:
        """Return `sources` as a recording that is computed block by block as it is read.

        Parameters
        ----------
        recording : Recording

        Examples
        --------
        >>> data = lagsep.simulate.mixture("ar4", rng=0).data
        >>> np.save("long.npy", data)
        >>> recording = lagsep.read("long.npy")
        >>> lagsep.write("sources.npy", lagsep.separate(recording).stream_sources(recording))
        """
        used = self.used
        recording = self.in_own_units(recording)
        columns = np.array(self.columns_in(recording))
        unmix = partial(_unmix, columns, self.mean[used], self.unmixing[:, used])
        return recording.map(unmix, self.component_names)

    def stream_remove(self, recording: Recording, components: int | Iterable[int]) -> Recording:
        """Return `remove` as a recording that is computed block by block as it is read.

        Parameters
        ----------
        recording : Recording
        components : int or sequence of int

        Examples
        --------
        >>> data = lagsep.simulate.mixture("ar4", rng=0).data
        >>> np.save("long.npy", data)
        >>> recording = lagsep.read("long.npy")
        >>> lagsep.write("cleaned.npy", lagsep.separate(recording).stream_remove(recording, [0]))
        """
        return self._remover(recording, components)(recording)

    def columns_in(self, recording: Recording) -> list[int]:
        """Find the `used` channels among a recording's columns, or say which are missing.

        Parameters
        ----------
        recording : Recording
        """
        matched = self._matched(recording)
        self.layout.check_units(recording.layout, matched, "the fit", "the data")
        return list(matched.values())

    def in_own_units(self, recording: Recording) -> Recording:
        """Convert a recording's voltages to the fit's units, such as MNE's V to an EDF file's µV.

        Parameters
        ----------
        recording : Recording
        """
        if not ((units := self.layout.units) and recording.units):
            return recording
        matched = self._matched(recording)
        return recording.in_units({column: units[channel] for channel, column in matched.items()})

    def as_fitted(self, data: Any) -> Recording:
        """Return the fit's own data as it saw them: with its rate, and gaps for what it left out.

        Parameters
        ----------
        data : array of shape (samples, channels), or any input that `separate` takes
        """
        if isinstance(data, Moments):
            raise LagsepError("This needs the samples, not only their moments. Pass the data.")
        recording = self.in_own_units(as_recording(data, wanted=self.channel_names))
        recording = recording.with_gaps(self.glitches)
        columns = self.columns_in(recording)
        recording = without_dead_stretches(recording, *self._deaths(columns))
        offset = np.zeros(recording.n_channels)
        offset[columns] = self.mean[self.used]
        rate = recording.sampling_rate or self.sampling_rate
        return replace(recording.with_offset(offset), sampling_rate=rate)

    def was_made_on(self, data: Any) -> bool:
        """Say whether these are the fit's own data, before or after its filter. It reads them once.

        Parameters
        ----------
        data : array of shape (samples, channels), or any input that `separate` takes
        """
        try:
            recording = as_recording(data, wanted=self.channel_names)
        except LagsepError:  # The items of a list need not have the same channels.
            return False
        if recording.lengths.sum() < self.n_samples:
            return False
        fitted = self.as_fitted(recording)
        channels = fitted.take(self.columns_in(fitted))
        if self.highpass and not recording.highpass:
            channels = highpass(channels, self.highpass)
        seen = survey(channels, self.lags)

        known = self.fingerprint
        if recording.highpass:  # `as_fitted` gave it the fit's means, so they say nothing.
            is_known = known.row_is_telling
        else:
            is_telling = known.means_are_telling or known.row_is_telling
            is_known = is_telling and known.has_means(seen.moments.mean)
        if is_known and known.has_row(seen.first_row):
            return seen.moments.n_samples == self.n_samples
        return not difference_from_fit(self, seen.moments.sums)

    def to_frame(self) -> Any:
        """Return a pandas data frame with a row for each component and used channel.

        Its columns are "channel", "component", "estimate" (the entry of `mixing`) and "share".
        """
        import pandas as pd

        return pd.DataFrame(self._columns(estimate=self.mixing, share=self.shares))

    def summary(self) -> str:
        """Describe the fit, each component and any doubts, for a person to read."""
        checks = self.diagnostics
        variances = self.mean_shares
        grades = checks.grades
        shown = list(range(self.n_components))
        if len(shown) > _MOST_LINES:
            # Most can be said of a component that holds much of the variance, and is its source's.
            usefulness = variances / (1 + checks.interference / FAIR) / (1 + checks.confused)
            shown = np.argsort(-usefulness, kind="stable")[:_MOST_LINES].tolist()
        interference = [f"{round(decibels)} dB" for decibels in checks.interference_db]
        if self.n_components == 1:
            interference = ["none"]
        rows = [
            (
                component,
                f"{variances[component]:.1%}",
                interference[component],
                ", ".join(self.strongest_channels(component)),
                "; ".join([grades[component], *checks.remarks(component)]),
            )
            for component in shown
        ]
        header = ["component", "variance", "interference", "strongest in", "remarks"]
        findings = f"More than white noise: {checks.n_signals} of {self.n_components} components."
        if len(shown) < self.n_components:
            present = [grade for grade in GRADES if grade in grades]
            counts = listing(f"{grades.count(grade)} {grade}" for grade in present)
            findings = f"These are the most useful of {counts} components.\n{findings}"
        return paragraphs(
            wrapped(checks.cause or ""),
            self.headline(),
            table(header, rows, ">>><<"),
            findings,
            bullets("Notes", self.notes),
            bullets("Warnings", self.warnings),
        )

    def strongest_channels(self, component: int, count: int = 3) -> list[str]:
        """Name the channels of whose variance a component holds the largest share.

        Parameters
        ----------
        component : int
        count : int
            How many to name.

        Examples
        --------
        >>> mixing = [[1, 0, 0], [0.5, 1, 0], [0.4, 0.6, 1]]
        >>> data = lagsep.simulate.mixture("ar4", 10_000, mixing, rng=0).data
        >>> lagsep.separate(data).strongest_channels(0, count=2)
        ['ch0', 'ch1']
        """
        order = np.argsort(-self.shares[:, component], kind="stable")[: min(count, len(self.used))]
        return [self.channel_names[channel] for channel in order]

    def __getstate__(self) -> dict[str, Any]:
        # Reading the diagnostics lets go of the samples that they wait on.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _method_line(self) -> str:
        outcome = "converged in" if self.converged else "NOT converged after"
        lags = f", lags {describe_lags(self.lags).rstrip(',')}"
        if self.method == "time-frequency":  # Its lags only sort the components.
            lags = ""
        return f"Method {self.method}{lags}, {outcome} {counted(self.n_iter, 'iteration')}"

    def _remover(
        self, data: Any, components: int | Iterable[int]
    ) -> Callable[[Recording], Recording]:
        """Return what cleans the recording of the data or, if they are a list, of each item."""
        removed = component_numbers(components, self.n_components)
        used = self.used
        dying, dead_stretches = self._deaths(range(len(used)))
        fitted = Fitted(
            names=[self.channel_names[channel] for channel in used],
            mixing=self.mixing[used],
            unmixing=self.unmixing[:, used],
            noise=self.noise[used],
            deviations=self.deviations[used],
            variogram=lambda: self.variogram[:, used[:, None], used],
            is_tall=self.is_tall,
            fingerprint=self.fingerprint,
            glitches=self.glitches,
            dying=dying,
            dead_stretches=[] if is_segments(data) else dead_stretches,
            keep_glitches=self.keep_glitches,
            highpass=self.highpass,
            layout=self.layout,
            columns_in=self.columns_in,
            is_own=cache(partial(self.was_made_on, data)),
        )

        def cleaned(recording: Recording) -> Recording:
            without = cleaning.stream_remove(fitted, self.in_own_units(recording), removed)
            return without.in_units(dict(enumerate(recording.units or ())))

        return cleaned

    def _matched(self, recording: Recording) -> dict[int, int]:
        """Return the recording's column for each `used` channel."""
        used = self.used.tolist()
        names = self.channel_names
        if self.layout.named and recording.named and names != recording.channel_names:
            columns = locate([names[channel] for channel in used], recording.channel_names)
        elif recording.n_channels == len(names):
            columns = used
        else:
            raise LagsepError(
                f"The fit has {counted(len(names), 'channel')}, but the data have shape "
                f"{recording.shape}. Expected (samples, {len(names)})."
            )
        return dict(zip(used, columns, strict=True))

    def _deaths(self, columns: Iterable[int]) -> tuple[list[int], list[list[int]]]:
        """Return `dying` and `dead_stretches` with the `used` channels in these columns."""
        if not self.dying:
            return [], []
        places = dict(zip(self.used.tolist(), columns, strict=True))
        return (
            [places[channel] for channel in self.dying if channel in places],
            [
                [places[channel], *span]
                for channel, *span in self.dead_stretches
                if channel in places
            ],
        )


def difference_from_fit(separation: Separation, sums: LaggedSums) -> str | None:
    """Say how the sums of a fit's `used` channels differ from its own, or None if they do not."""
    if sums.n_samples != separation.n_samples:
        return f"{sums.n_samples:,} usable samples here, {separation.n_samples:,} there"
    unmixing = separation.unmixing[:, separation.used]
    difference = sums.at(separation.lags).autocorrelations(unmixing) - separation.autocorrelations
    amplification = unmixing**2 @ sums.covariance.diagonal()
    if np.all(np.abs(difference) < _SAME + _ROUNDING * amplification[:, None]):
        return None
    return "their autocorrelations differ"


def load(path: PathLike) -> Any:
    """Open a saved fit, or saved moments.

    Parameters
    ----------
    path : path-like
        A file that the `save` method of a fit or of `Moments` wrote.

    Returns
    -------
    Separation, ConvolutiveSeparation or Moments

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> fit = lagsep.separate(data)
    >>> fit.save("fit.npz")
    >>> np.array_equal(lagsep.load("fit.npz").mixing, fit.mixing)
    True
    """
    from lagsep.convolutive.result import ConvolutiveSeparation

    return load_record(path, [Separation, ConvolutiveSeparation, Moments])


def _unmix(columns: Integers, mean: Floats, unmixing: Floats, rows: Array) -> Array:
    xp = namespace(rows)
    if not np.array_equal(columns, np.arange(rows.shape[1])):
        rows = xp.take(rows, on_device_of(columns, rows), axis=1)
    centred = xp.astype(rows, xp.float64, copy=False) - on_device_of(mean, rows)
    return centred @ on_device_of(unmixing, rows).T
