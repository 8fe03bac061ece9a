"""Plots over time, frequency and lag."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lagsep.arrays import Floats
from lagsep.display import figure, printable
from lagsep.errors import LagsepError, is_whole
from lagsep.plot import style
from lagsep.plot.axes import seams, time_unit, wide_band
from lagsep.plot.blocks import blocks, centred_blocks, check_not_empty
from lagsep.plot.envelope import Envelope
from lagsep.plot.style import Components
from lagsep.plot.weighting import Weights, largest, readable_units
from lagsep.plot.welch import Welch
from lagsep.recording import Recording
from lagsep.separation import Separation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BINS = 2000
_LONGEST_LAG = 10_000
_MOST_ROWS = 64
_MOST_CHANNELS = 8
_MOST_SEAMS = 60


def sources(
    separation: Separation,
    data: Any,
    components: Components = None,
    *,
    start: float | None = None,
    stop: float | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the sources over time, one below the other, each scaled to its own extremes.

    A long stretch is drawn by its envelope, so that no spike is lost. As in the fit, each
    segment is centred by itself and, in the fit's own data, glitches are left out.

    Parameters
    ----------
    separation : Separation
    data : array of shape (samples, channels), or any input that `separate` takes
    components : int or sequence of int, optional
        By default the 64 with the most variance.
    start, stop : float, optional
        The stretch to draw, in seconds or, without a sampling rate, in samples.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> fit = lagsep.separate(data, sampling_rate=250)
    >>> ax = lagsep.plot.sources(fit, data, [0, 2], start=10, stop=12)
    """
    numbers = style.chosen(separation, components, _MOST_ROWS)
    recording = _sources(separation, data, numbers)
    stretch = _stretch(recording, start, stop)
    envelope = Envelope(len(numbers), *stretch, _BINS).over(centred_blocks(recording, *stretch))
    ax = ax or style.new_axes(9, style.room(len(numbers), 0.55))
    _stack(ax, recording, [(envelope, style.BLUE)], numbers)
    ax.set_ylabel("component")
    return ax


def spectra(
    separation: Separation, data: Any, components: Components = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw the sources' power spectra: as lines, or as a heat map if there are more than 8.

    Parameters
    ----------
    separation : Separation
    data : array of shape (samples, channels), or any input that `separate` takes
    components : int or sequence of int, optional
        By default all.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> fit = lagsep.separate(data, sampling_rate=250)
    >>> lagsep.plot.spectra(fit, data).get_xlabel()
    'frequency (Hz)'
    """
    numbers = style.chosen(separation, components)
    recording = _sources(separation, data, numbers)
    rate = recording.sampling_rate
    frequencies, decibels = Welch.of(recording).densities(256)
    label = f"power density (dB{', per Hz' if rate else ''})"
    lowest = max(np.percentile(decibels, 5), decibels.max() - 70)
    ax = _curves(ax, frequencies, decibels, numbers, label, cmap="viridis", vmin=lowest)
    ax.set_xlabel(f"frequency ({'Hz' if rate else 'cycles per sample'})")
    if wide_band(rate):
        ax.set_xscale("log")
    ax.set_xlim(frequencies[0] if wide_band(rate) else 0, (rate or 1) / 2)
    return ax


def autocorrelations(
    separation: Separation,
    data: Any,
    components: Components = None,
    *,
    longest_lag: int | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the sources' autocorrelations, whose differences are what separates them.

    Parameters
    ----------
    separation : Separation
    data : array of shape (samples, channels), or any input that `separate` takes
    components : int or sequence of int, optional
        By default all. More than 8 are drawn as a heat map.
    longest_lag : int, optional
        In samples, up to 10,000. By default the fit's longest, and at least 30.
    ax : Axes, optional

    Returns
    -------
    Axes
        With a mark along the bottom at each lag that the fit used.

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> fit = lagsep.separate(data, sampling_rate=250)
    >>> ax = lagsep.plot.autocorrelations(fit, data, longest_lag=50)
    """
    numbers = style.chosen(separation, components)
    if longest_lag is None:
        longest_lag = min(max(30, *separation.lags), _LONGEST_LAG)
    if not is_whole(longest_lag, 1) or longest_lag > _LONGEST_LAG:
        raise LagsepError(f"The longest lag must be 1 to {_LONGEST_LAG:,}, not {longest_lag!r}.")
    recording = _sources(separation, data, numbers)
    values = Welch.of(recording, longest_lag).autocorrelations(longest_lag)
    step, unit = _lag_unit(recording.sampling_rate, longest_lag)
    lags = step * np.arange(values.shape[1], dtype=np.float64)
    ax = _curves(ax, lags, values, numbers, "autocorrelation", cmap=style.diverging(), clim=(-1, 1))
    used = step * np.array(separation.lags)
    ax.vlines(used, 0, 0.015, "black", transform=ax.get_xaxis_transform(), linewidth=0.8)
    ax.set(xlabel=f"lag ({unit}), with those of the fit marked", xlim=(0, lags[-1]))
    return ax


def removal(
    separation: Separation,
    data: Any,
    components: int | Iterable[int],
    *,
    channels: Sequence[str] | None = None,
    start: float | None = None,
    stop: float | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw channels before and after some sources are removed, on the same scale.

    Parameters
    ----------
    separation : Separation
    data : array of shape (samples, channels), or any input that `separate` takes
    components : int or sequence of int
        Which to remove.
    channels : sequence of str, optional
        By default the 8 that lose the largest share of their variance.
    start, stop : float, optional
        The stretch to draw, in seconds or, without a sampling rate, in samples.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> fit = lagsep.separate(data, sampling_rate=250)
    >>> ax = lagsep.plot.removal(fit, data, [0], channels=["ch1"], stop=2)
    """
    numbers = style.chosen(separation, components)
    before = _shown(separation, data)
    after = separation.stream_remove(before, numbers)
    if channels is None:
        lost = (Weights.of(separation).relative[:, numbers] ** 2).sum(axis=1)
        columns = np.array(separation.columns_in(before))[largest(lost, _MOST_CHANNELS)].tolist()
        before = before.take(columns)
        after = after.take(columns)
    else:
        names = [channels] if isinstance(channels, str) else list(channels)
        if not names:
            raise LagsepError("There is nothing to draw: no channel was chosen.")
        before = before.select(names)
        after = after.select(names)
    stretch = _stretch(before, start, stop)
    layers = [
        (Envelope(before.n_channels, *stretch, _BINS).over(blocks(recording, *stretch)), colour)
        for recording, colour in ((before, style.ORANGE), (after, style.BLUE))
    ]
    ax = ax or style.new_axes(9, style.room(before.n_channels, 0.6))
    spans = _stack(ax, before, layers, style.short(before.channel_names))
    scales = ax.secondary_yaxis("right", ylabel="range of each row")
    style.label_rows(scales.yaxis, _with_units(spans, before.units or [""] * before.n_channels))
    handles = [ax.plot([], [], color=colour)[0] for _, colour in layers]
    ax.legend(handles, ["before", "after"], **style.ABOVE)
    return ax


def _with_units(sizes: Floats, units: list[str]) -> list[str]:
    """Write sizes for a person to read, as in "380 µV"."""
    units, scales = readable_units(units, sizes)
    return [
        f"{figure(size, 2)} {printable(unit)}"
        for size, unit in zip(sizes * scales, units, strict=True)
    ]


def _shown(fit: Separation, data: Any) -> Recording:
    """Return the data with gaps for the rows that the fit left out, if those rows are theirs."""
    recording = fit.as_fitted(data)
    check_not_empty(recording)
    if not (fit.glitches or fit.dead_stretches):
        return recording
    if fit.fingerprint.starts(recording.take(fit.columns_in(recording))) or fit.was_made_on(data):
        return recording
    return replace(fit, glitches=[], dead_stretches=[]).as_fitted(data)


def _sources(separation: Separation, data: Any, numbers: list[int]) -> Recording:
    return separation.stream_sources(_shown(separation, data)).take(numbers)


def _lag_unit(rate: float | None, longest_lag: int) -> tuple[float, str]:
    """Return how many of a unit one sample lasts, and its name."""
    if not rate:
        return 1.0, "samples"
    if longest_lag < rate:
        return 1000 / rate, "ms"
    return 1 / rate, "s"


def _stretch(recording: Recording, start: float | None, stop: float | None) -> tuple[int, int]:
    rate = recording.sampling_rate or 1.0
    count = recording.n_samples
    ends = np.clip([(start or 0) * rate, count if stop is None else stop * rate], 0, count).round()
    if not ends[0] < ends[1]:
        unit = "s" if recording.sampling_rate else "samples"
        raise LagsepError(
            f"There are no samples from start={start} to stop={stop}. The data run from 0 to "
            f"{count / rate:,.6g} {unit}."
        )
    return int(ends[0]), int(ends[1])


def _stack(
    ax: "Axes", recording: Recording, layers: list[tuple[Envelope, str]], labels: Sequence[object]
) -> Floats:
    """Draw each signal in a row that fits all its layers, and return the rows' ranges."""
    from matplotlib.collections import LineCollection

    edges = layers[0][0].edges
    per_unit, unit = time_unit(recording.sampling_rate, edges[-1] - edges[0])
    times = np.repeat((edges[:-1] + edges[1:] - 1) / 2 / per_unit, 2)
    limits = np.concatenate([envelope.limits for envelope, _ in layers])
    spans = np.ptp(limits, axis=0)
    middles = limits.min(axis=0) + spans / 2
    scales = 0.9 / np.where(spans > 0, spans, np.inf)
    rows = np.arange(len(labels))
    for envelope, colour in layers:
        # A line that visits both extremes of each bin covers what the samples themselves would.
        values = np.stack([envelope.low, envelope.high], axis=2).reshape(len(rows), -1)
        heights = rows[:, None] - (values - middles[:, None]) * scales[:, None]
        lines = np.stack(np.broadcast_arrays(times, heights), axis=2)
        ax.add_collection(LineCollection(list(lines), colors=colour, linewidths=0.7))
    joins = seams(recording, edges[0], edges[-1], _MOST_SEAMS) / per_unit
    ax.vlines(joins, -0.5, len(rows) - 0.5, style.GREY, ":", linewidth=0.8)
    ax.set(xlabel=f"time ({unit})", xlim=edges[[0, -1]] / per_unit, ylim=(len(rows) - 0.5, -0.5))
    style.label_rows(ax.yaxis, labels)
    return spans


def _curves(
    ax: "Axes | None", across: Floats, values: Floats, numbers: list[int], label: str, **map_: Any
) -> "Axes":
    """Draw a line for each component while each can have a colour, and otherwise a heat map."""
    if len(numbers) <= len(style.COLOURS):
        ax = ax or style.new_axes(7.5, 4)
        for number, row, colour in zip(numbers, values, style.COLOURS, strict=False):
            ax.plot(across, row, color=colour, linewidth=1.2, label=str(number))
        ax.legend(title="component", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
        ax.set_ylabel(label)
        return ax
    ax = ax or style.new_axes(7.5, style.room(len(numbers), 0.25))
    mesh = ax.pcolormesh(across, np.arange(len(numbers)), values, rasterized=True, **map_)
    ax.figure.colorbar(mesh, ax=ax, label=label, aspect=40)
    ax.set(ylabel="component", ylim=(len(numbers) - 0.5, -0.5))
    style.label_rows(ax.yaxis, numbers)
    return ax
