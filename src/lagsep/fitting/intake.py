"""Taking data in for a fit: checking them, reading them, and leaving out what would spoil it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lagsep.arrays import Floats
from lagsep.errors import LagsepError, choose, counted, listing
from lagsep.fitting.glitches import find_glitches
from lagsep.fitting.lag_choice import given_lags, lags_to_offer
from lagsep.methods import METHODS
from lagsep.recording import Layout, Recording, as_recording
from lagsep.recording.devices import on_device
from lagsep.recording.layout import hertz
from lagsep.statistics import Lags, Moments, Scan, describe_lags, resolve_lags, scan
from lagsep.statistics.lags import ALL_CANDIDATES, is_auto
from lagsep.statistics.survey import transformed_samples

#: A huge glitch hides smaller ones, so the search is repeated once it is out, so many times.
_GLITCH_ROUNDS = 4


@dataclass(slots=True)
class Intake:
    """What a fit starts from.

    Attributes
    ----------
    scan : Scan
    layout : Layout
        That of the input, with the channels that the scan left out.
    recording : Recording or None
        What was scanned: without absent channels, and with gaps for the glitches.
    columns : list of int
        The scanned channels' positions in the input.
    lags : tuple of int
        The lags to use or, if `automatic`, to choose from.
    """

    scan: Scan
    layout: Layout
    recording: Recording | None
    columns: list[int]
    lags: tuple[int, ...] = ()
    automatic: bool = False
    glitches: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def samples(self, matrix: Floats, reach: int) -> Floats:
        """Load the signals ``matrix @ x`` as `Problem.samples`."""
        assert self.recording is not None
        return transformed_samples(self.recording, matrix, reach)

    def spread(self, values: Floats) -> Floats:
        """Put rows back at their channels' places in the input, with zeros for those left out."""
        if len(values) == len(self.layout.channel_names):
            return values
        spread = np.zeros((len(self.layout.channel_names), *values.shape[1:]))
        spread[self.columns] = values
        return spread


def take_in(
    data: Any, lags: Lags, name: str, rate: float | None, keep_glitches: bool, device: str | None
) -> Intake:
    """Get from any input to moments that the method called `name` can be fitted to."""
    if isinstance(data, Intake):  # From an estimator, which keeps the moments for `partial_fit`.
        return data
    method, automatic = choose(METHODS, name, "method"), is_auto(lags)
    if isinstance(data, Moments):
        if method.needs_samples:
            raise LagsepError(f"Method {name!r} needs the samples, not only their moments.")
        layout = data.layout if rate is None else replace(data.layout, sampling_rate=hertz(rate))
        if not automatic:
            wanted = resolve_lags(lags, layout.sampling_rate)
        elif automatic := data.lags == ALL_CANDIDATES:
            wanted = lags_to_offer(method, data.n_samples + data.n_gaps, data.longest)
        else:  # The lags were chosen when the moments were made.
            wanted = data.lags
        wanted, notes = given_lags(method, name, wanted)
        intake = Intake(Scan(data), layout, None, list(range(len(data.mean))))
    else:
        recording = on_device(as_recording(data, rate), device)
        longest = int(recording.lengths.max(initial=0))
        if automatic:
            wanted = lags_to_offer(method, int(recording.lengths.sum()), longest)
        else:
            wanted = resolve_lags(lags, recording.sampling_rate)
        wanted, notes = given_lags(method, name, wanted)
        _check_shape(recording.shape, longest, wanted)
        intake = _screen(recording, wanted, keep_glitches)

    moments = intake.scan.moments
    intake.lags, intake.automatic = _lags_with_pairs(moments, wanted, automatic), automatic
    intake.notes = [*moments.notes, *intake.notes, *_gap_notes(moments, intake.glitches), *notes]
    length = (moments.n_samples + moments.n_gaps) / moments.n_segments
    if not moments.layout.named and 2 * length <= len(moments.mean):
        intake.warnings.append(
            f"Segments have about {length:.0f} samples of {len(moments.mean)} channels. If it is "
            "the other way round, swap the last two axes: epochs are (epochs, samples, channels)."
        )
    return intake


def _screen(recording: Recording, lags: tuple[int, ...], keep_glitches: bool) -> Intake:
    """Scan a recording, and scan it again only if something in it has to be left out."""
    layout, columns, notes = recording.layout, list(range(recording.n_channels)), []
    seen = scan(recording, lags)
    if seen.absences is not None and 0 < (absent := seen.absences > 0.5).sum() < len(columns):
        names = listing((layout.channel_names[column] for column in np.flatnonzero(absent)), 20)
        notes.append(f"Left out because too often missing: {names}.")
        columns = np.flatnonzero(~absent).tolist()
        recording = recording.take(columns)
        seen = scan(recording, lags)

    glitches: dict[int, str] = {}
    spiky: list[str] = []
    for _ in range(0 if keep_glitches else _GLITCH_ROUNDS):
        found, spiky = find_glitches(recording, seen)
        if not found:
            break
        glitches |= found
        recording = recording.with_gaps(sorted(found))
        seen = scan(recording, lags)
    if glitches:
        places = listing(f"{recording.where(row)} of {glitches[row]}" for row in sorted(glitches))
        notes.append(f"Left out as a glitch, far beyond the rest of its channel: {places}.")
    intake = Intake(seen, layout, recording, columns, glitches=sorted(glitches), notes=notes)
    if spiky:
        intake.warnings.append(
            f"Over ten scattered samples dominate {listing(spiky)}. They reach several channels, "
            "so they were kept as a source. If they are glitches, they spoil the fit: make them "
            "NaN. If not, pass keep_glitches=True."
        )
    return intake


def _check_shape(shape: tuple[int, int], longest: int, lags: tuple[int, ...]) -> None:
    if shape[0] <= shape[1]:
        raise LagsepError(
            f"The data have shape {shape}: {counted(shape[0], 'sample')} of "
            f"{counted(shape[1], 'channel')}, and a fit needs more samples than channels. Expected "
            "(samples, channels). If time runs across, transpose the data (--transpose)."
        )
    if max(lags) >= longest > 0:
        raise LagsepError(
            f"Lag {max(lags)} is too long: the longest unbroken stretch of the data has "
            f"{counted(longest, 'sample')}."
        )


def _lags_with_pairs(moments: Moments, lags: tuple[int, ...], automatic: bool) -> tuple[int, ...]:
    """Check that enough is left outside the gaps. Only automatic lags may be dropped."""
    if moments.n_samples <= len(moments.mean):
        raise LagsepError(
            f"Only {counted(moments.n_samples, 'sample')} have a value in each of the "
            f"{counted(len(moments.mean), 'channel')}, and a fit needs more samples than channels. "
            "Leave out the channels with the most gaps, or transpose the data if time runs across."
        )
    pairs = dict(zip(moments.lags, moments.pairs[1:].tolist(), strict=True))
    if absent := [lag for lag in lags if lag not in pairs]:
        held = describe_lags(moments.lags).rstrip(",")
        raise LagsepError(f"Lag {absent[0]} is not in the moments, which hold lags {held}.")
    usable = tuple(lag for lag in lags if pairs[lag])
    if not usable or (len(usable) < len(lags) and not automatic):
        raise LagsepError(
            f"Lag {min(set(lags) - set(usable))} cannot be used: no two samples that far apart "
            "are in one segment and outside the gaps."
        )
    return usable


def _gap_notes(moments: Moments, glitches: list[int]) -> list[str]:
    notes = []
    if gaps := moments.n_gaps - len(glitches):
        share = gaps / (moments.n_samples + moments.n_gaps)
        notes.append(f"Skipped {counted(gaps, 'sample')} ({share:.2%}) as gaps with NaN values.")
    if moments.n_segments > 1:
        notes.append(f"Centred each of {moments.n_segments:,} segments by itself.")
    return notes
