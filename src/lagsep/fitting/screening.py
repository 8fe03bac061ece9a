"""Taking data in for a fit: checking them, reading them, and leaving out what would spoil it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.errors import LagsepError, counted, listing
from lagsep.fitting.dimensions import varying_channels
from lagsep.fitting.request import Request
from lagsep.parallel import own_threads
from lagsep.recording import Layout, Recording, as_recording
from lagsep.recording.devices import on_device
from lagsep.recording.kept import KeptRows
from lagsep.recording.layout import hertz
from lagsep.statistics import Moments, Survey, describe_lags, resolve_lags, survey
from lagsep.statistics.dead import find_deaths, without_dead_stretches
from lagsep.statistics.glitches import SEVERAL, Blanking, find_glitches, learn_rule, suspicious
from lagsep.statistics.lags import ALL_CANDIDATES, CANDIDATES, is_auto
from lagsep.statistics.stretches import Stretches
from lagsep.statistics.time_blocks import block_edges

#: A peak of so many standard deviations is most likely a glitch. This decides only how to look.
_SURELY_A_GLITCH = 20
#: A note names so many glitches.
_NAMED = 8
#: A channel is left out if its gaps would cost more than this share of the pairs of samples.
_MOST_ABSENT = 0.5
#: A mostly dead one stays if what it alone holds is over this share of the recording, as among few
#: channels. Without it, those would have more sources than they can separate.
_INDISPENSABLE = 0.04
#: Automatic lags reach at most this share of the longest segment, and this share of all samples.
_OF_A_SEGMENT = 1 / 2
_OF_ALL_SAMPLES = 1 / 10


@dataclass(frozen=True, slots=True)
class Screened:
    """What a fit starts from.

    Attributes
    ----------
    survey : Survey
    layout : Layout
        That of the input, with the channels that the survey left out.
    columns : list of int
        The surveyed channels' positions in the input.
    recording : Recording or None
        What was surveyed: without absent channels, and with gaps for glitches and dead stretches.
        None if only moments were given.
    lags : tuple of int
        The lags to use or, if `automatic`, to choose from.
    glitches, dying, dead_stretches : list
        As in `Separation`.
    notes, warnings : list of str
    kept : KeptRows or None
        The rows of the method's sample, if the survey kept them.
    """

    survey: Survey
    layout: Layout
    columns: list[int]
    recording: Recording | None = None
    lags: tuple[int, ...] = ()
    automatic: bool = False
    glitches: list[int] = field(default_factory=list)
    dying: list[int] = field(default_factory=list)
    dead_stretches: list[list[int]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    kept: KeptRows | None = None

    def for_the_method(self) -> Recording:
        """Return the recording without any filter's offset, with the kept rows at hand."""
        assert self.recording is not None
        recording = self.recording.with_offset(0.0)
        return recording.derived(self.kept.serve) if self.kept else recording

    def spread(self, values: Floats) -> Floats:
        """Put rows back at their channels' places in the input, with zeros for those left out."""
        if len(values) == len(self.layout.channel_names):
            return values
        spread = np.zeros((len(self.layout.channel_names), *values.shape[1:]))
        spread[self.columns] = values
        return spread


def screen(data: Any, request: Request, by_block: bool = False) -> Screened:
    """Get from any input to statistics that the method can be fitted to.

    With `by_block` they are kept by block of time, so that refits need not read the data again.
    """
    if isinstance(data, Moments):
        layout = data.layout
        if request.sampling_rate is not None:
            layout = replace(layout, sampling_rate=hertz(request.sampling_rate))
        return screen_moments(data, layout, list(range(len(data.mean))), request)

    recording = on_device(as_recording(data, request.sampling_rate), request.device)
    longest = int(recording.lengths.max(initial=0))
    automatic = is_auto(request.lags)
    if automatic:
        lags = _candidates(request, int(recording.lengths.sum()), longest)
    else:
        lags = resolve_lags(request.lags, recording.sampling_rate)
    lags, notes = request.method.lags.accept(request.name, lags)
    _check_shape(recording, longest, lags)
    edges = block_edges(recording, max(lags)) if by_block else None
    read = partial(survey, lags=lags, edges=edges, thorough=request.method.needs_samples)
    # A method that reads a long file again leaves no pass to spare.
    sparing = by_block and request.method.streams
    with own_threads(recording.n_channels):
        screened = _usable(recording, read, request.keep_glitches, sparing)
        if not request.keep_glitches:
            screened = _without_dead_stretches(screened, read)
    return _described(screened, lags, automatic, notes)


def screen_moments(
    moments: Moments, layout: Layout, columns: list[int], request: Request
) -> Screened:
    """Do the same for the moments of some `columns` of an input with this layout."""
    if request.method.needs_samples:
        raise LagsepError(f"Method {request.name!r} needs the samples, not only their moments.")
    automatic = is_auto(request.lags) and moments.lags == ALL_CANDIDATES
    if automatic:
        lags = _candidates(request, moments.n_samples + moments.n_gaps, moments.longest)
    elif is_auto(request.lags):  # They were chosen when the moments were made.
        lags = moments.lags
    else:
        lags = resolve_lags(request.lags, layout.sampling_rate)
    lags, notes = request.method.lags.accept(request.name, lags)
    return _described(Screened(Survey(moments), layout, columns), lags, automatic, notes)


def _candidates(request: Request, n_samples: int, longest: int) -> tuple[int, ...]:
    """Return all the lags that "auto" may want, given the length of the longest segment."""
    default = max(CANDIDATES[0])
    limit = min(_OF_A_SEGMENT * longest, max(_OF_ALL_SAMPLES * n_samples, default))
    return tuple(lag for lag in request.method.lags.candidates if lag <= max(limit, 1))


def _usable(
    recording: Recording, read: Callable[..., Survey], keep_glitches: bool, sparing: bool
) -> Screened:
    """Survey a recording without its absent channels and its glitches.

    If `sparing`, the first pass already looks for glitches, and keeps the method's sample.
    """
    kept = KeptRows(Stretches.of(recording).sampled()) if sparing else None
    blanking = None
    if sparing and not keep_glitches:
        blanking = Blanking(learn_rule(recording), whole_rows=True)
    seen = read(blanking.applied_to(recording) if blanking else recording, kept=kept)

    columns = list(range(recording.n_channels))
    if seen.absences is not None:
        present = np.flatnonzero(_worth_their_gaps(seen.absences, seen.moments)).tolist()
        if 0 < len(present) < len(columns):
            del seen, kept  # They may be large.
            rest = _usable(recording.take(present), read, keep_glitches, sparing)
            columns = [present[column] for column in rest.columns]
            return replace(rest, layout=recording.layout, columns=columns)

    found = blanking.found if blanking else {}
    if not (sparing or keep_glitches):
        seen, found = _without_glitches(recording, seen, read)
    rows = sorted(found)
    return Screened(
        seen,
        recording.layout,
        columns,
        recording.with_gaps(rows),
        glitches=rows,
        notes=_glitch_notes(recording, found),
        kept=kept,
    )


def _worth_their_gaps(absences: Floats, moments: Moments) -> Booleans:
    """Mark the channels to keep. A constant one is worth no gap at all."""
    present = absences <= _MOST_ABSENT
    if not present.all() or moments.n_samples <= len(absences):
        return present
    varying, _ = varying_channels(moments)
    return varying | (absences == 0)


def _without_glitches(
    recording: Recording, seen: Survey, read: Callable[..., Survey]
) -> tuple[Survey, dict[int, int]]:
    """Search a recording if its survey gives cause. Return a new survey, and the glitches."""
    moments = seen.moments
    if not moments.n_samples:
        return seen, {}
    assert seen.excerpt is not None
    assert seen.comb is not None
    variances = moments.covariance.diagonal()
    if not suspicious(variances, moments.peak, moments.n_samples, seen.excerpt, seen.comb):
        return seen, {}
    rule = learn_rule(recording)
    if rule.seen or np.any(moments.peak**2 > _SURELY_A_GLITCH**2 * variances):
        # The pass that finds them may as well gather the statistics without them.
        blanking = Blanking(rule, whole_rows=True)
        again = read(blanking.applied_to(recording))
        if not blanking.found and again.moments.n_gaps > moments.n_gaps:  # On Dask's workers.
            return again, find_glitches(recording, rule)
        return again, blanking.found
    if found := find_glitches(recording, rule):
        return read(recording.with_gaps(sorted(found))), found
    return seen, {}


def _without_dead_stretches(screened: Screened, read: Callable[..., Survey]) -> Screened:
    """Survey again if a channel is dead at times: without those times, or without the channel."""
    seen = screened.survey
    recording = screened.recording
    assert recording is not None
    assert seen.comb is not None
    if not seen.moments.n_samples:
        return screened
    rows = range(0, recording.n_samples, seen.stride)
    deviations = np.sqrt(seen.moments.covariance.diagonal())
    dying, stretches = find_deaths(recording, seen.comb, rows, deviations)
    if not dying:
        return screened
    alive = without_dead_stretches(recording, dying, stretches)
    again = read(alive)
    if again.absences is None or again.moments.n_gaps == seen.moments.n_gaps:
        return screened

    names = listing(recording.channel_names[channel] for channel in sorted(dying))
    note = f"Taken as NaN where it is dead, falling quiet while its sources go on: {names}."
    unexplained = np.array([1 - dying.get(channel, 0.0) for channel in range(alive.n_channels)])
    own_shares = unexplained * (1 - again.absences) / alive.n_channels
    stays = (again.absences <= _MOST_ABSENT) | (own_shares > _INDISPENSABLE)
    present = np.flatnonzero(stays).tolist()
    if not present:
        return screened
    if len(present) < recording.n_channels:
        alive = alive.take(present)
        again = read(alive)
    return replace(
        screened,
        survey=again,
        columns=[screened.columns[channel] for channel in present],
        recording=alive,
        dying=[screened.columns[channel] for channel in sorted(dying)],
        dead_stretches=[[screened.columns[channel], *span] for channel, *span in stretches],
        notes=[*screened.notes, note],
        kept=None,
    )


def _glitch_notes(recording: Recording, found: dict[int, int]) -> list[str]:
    """Name the first few glitches, with neighbouring rows as one."""
    if not found:
        return []
    rows = np.array(sorted(found))
    firsts = np.flatnonzero(np.diff(rows, prepend=-2) > 1)
    edges = [*firsts[: _NAMED + 1].tolist(), len(rows)][: _NAMED + 1]
    names = {SEVERAL: "several channels"} | dict(enumerate(recording.channel_names))
    places = []
    for first, last in pairwise(edges):
        channels = {found[row] for row in rows[first:last].tolist()}
        name = names[channels.pop() if len(channels) == 1 else SEVERAL]
        count = f"{last - first:,} samples from " if last - first > 1 else ""
        places.append(f"{count}{recording.where(int(rows[first]))} of {name}")
    if more := len(rows) - edges[-1]:
        places.append(f"{more:,} more")
    return [f"Left out as a glitch, which no source made: {listing(places, _NAMED + 1)}."]


def _described(
    screened: Screened, lags: tuple[int, ...], automatic: bool, lag_notes: list[str]
) -> Screened:
    """Check what is left for a fit, and say what was left out."""
    moments = screened.survey.moments
    lags = _lags_with_pairs(moments, lags, automatic)
    notes = list(moments.notes)
    names = screened.layout.channel_names
    if len(screened.columns) < len(names):
        absent = [name for column, name in enumerate(names) if column not in screened.columns]
        notes.append(f"Left out because too often missing to be of use: {listing(absent, 20)}.")
    notes += screened.notes
    n_rows = moments.n_samples + moments.n_gaps
    if gaps := moments.n_gaps - len(screened.glitches):
        share = gaps / n_rows
        notes.append(f"Skipped {counted(gaps, 'sample')} ({share:.2%}) as gaps with NaN values.")
    if moments.n_segments > 1:
        notes.append(f"Centred each of {moments.n_segments:,} segments by itself.")

    warnings = list(screened.warnings)
    length = n_rows / moments.n_segments
    if not moments.layout.named and 2 * length <= len(moments.mean):
        warnings.append(
            f"Segments have about {length:.0f} samples of {len(moments.mean)} channels. If it is "
            "the other way round, swap the last two axes: epochs are (epochs, samples, channels)."
        )
    return replace(
        screened, lags=lags, automatic=automatic, notes=notes + lag_notes, warnings=warnings
    )


def _check_shape(recording: Recording, longest: int, lags: tuple[int, ...]) -> None:
    shape = recording.shape
    if shape[0] <= shape[1]:
        remedy = (
            "Expected (samples, channels). If time runs across, transpose the data (--transpose)."
        )
        if recording.named and recording.sampling_rate:  # Then it is known which way time runs.
            remedy = "The recording is too short."
        raise LagsepError(
            f"The data have shape {shape}: {counted(shape[0], 'sample')} of "
            f"{counted(shape[1], 'channel')}, and a fit needs more samples than channels. {remedy}"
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
