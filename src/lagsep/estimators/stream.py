"""A recording that arrives in chunks, of which only the moments are kept."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from importlib import import_module
from typing import Any, Self

import numpy as np
from sklearn.utils import _safe_indexing

from lagsep.arrays import Integers, to_numpy
from lagsep.errors import LagsepError
from lagsep.fitting.pipeline import separate_screened
from lagsep.fitting.request import Request
from lagsep.fitting.screening import Screened, screen_moments
from lagsep.recording import Layout, Recording, as_recording
from lagsep.separation import Separation
from lagsep.statistics import Moments, resolve_lags, survey
from lagsep.statistics.lags import ALL_CANDIDATES, is_auto
from lagsep.statistics.mergeable import GLITCH_SAMPLES, warn_of_glitches, with_ends
from lagsep.statistics.passes import check_size

#: A join costs the same for one row as for many, so chunks wait for a batch of up to so many rows.
_LARGEST_BATCH = 1 << 14
#: So many rows of a data frame are read again with the next, to show a jump in time between them.
_OVERLAP = 256


@dataclass(frozen=True, eq=False)
class Stream:
    """What has come so far. It is never changed, so a chunk that is refused leaves no trace.

    Attributes
    ----------
    request : Request
    waiting : tuple of arrays or of data frames
        Consecutive rows, `n_waiting` in all. The first `n_counted` are in the moments already.
    layout : Layout or None
        That of the first batch.
    live : tuple of int
        The channels that have had a value. The moments hold only these.
    n_skipped : int
        Rows before the last of them had one, which are gaps.
    finished, current : Moments or None
        Those of the segments that have ended, and of the one that the next rows may continue.
    first_fit : Separation or None
        If `fit` took the first chunk. The channels that it left out stay out, and the lags that it
        chose stand unless it kept all the candidates.
    """

    request: Request
    waiting: tuple[Any, ...] = ()
    n_waiting: int = 0
    n_counted: int = 0
    layout: Layout | None = None
    live: tuple[int, ...] = ()
    n_skipped: int = 0
    finished: Moments | None = None
    current: Moments | None = None
    first_fit: Separation | None = None

    @classmethod
    def after(cls, request: Request, chunk: Any, screened: Screened, fit: Separation) -> Self:
        """Start from what a fit to the first chunk has read."""
        moments = screened.survey.moments
        rows = screened.recording
        live = tuple(screened.columns)
        stream = cls(request, layout=screened.layout, live=live, finished=moments, first_fit=fit)
        if not (rows and _is_rows(chunk) and len(rows.segments) == 1):
            return stream
        stream = replace(stream, finished=None, current=with_ends(moments, rows))
        return stream._overlapping(chunk) if is_frame(chunk) else stream

    def add(self, chunk: Any) -> Self:
        """Take in rows that follow the last ones, or any other input as segments of its own."""
        recording = as_recording(chunk, self.request.sampling_rate)
        # A few rows of a frame may not yet show the sampling rate that durations need.
        if not self.waiting and (recording.sampling_rate or not is_frame(chunk)):
            check_size(recording, self._lags(recording.sampling_rate))
        if not _is_rows(chunk):
            stream = self._flushed()._ended()._counting(recording)._ended()
        elif recording.n_samples >= self._batch and not is_frame(chunk):
            stream = self._flushed()._counting(recording)
        else:
            stream = self._holding(chunk, recording)
            if stream.n_waiting - stream.n_counted < self._batch:
                return stream
            stream = stream._flushed()
        if moments := stream._moments():
            warn_of_glitches(moments)
        return stream

    @cached_property
    def separation(self) -> Separation:
        """The fit to all that has come."""
        stream = self._flushed()
        if (moments := stream._moments()) is None or stream.layout is None:
            raise LagsepError("Every value so far is missing.")
        if self.n_waiting > self.n_counted:
            warn_of_glitches(moments)
        request = self.request
        if self.first_fit and is_auto(request.lags) and moments.lags != ALL_CANDIDATES:
            request = replace(request, lags=self.first_fit.lags)
        screened = screen_moments(moments, stream.layout, list(stream.live), request)
        separation, _ = separate_screened(screened, request)
        return separation

    @cached_property
    def _batch(self) -> int:
        """Batches start small, so that a glitch is warned of soon after it comes."""
        counted = sum(part.n_samples for part in (self.finished, self.current) if part)
        return min(max(GLITCH_SAMPLES, counted // 4), _LARGEST_BATCH)

    def _lags(self, sampling_rate: float | None) -> tuple[int, ...]:
        request = self.request
        if request.method.needs_samples:
            raise LagsepError(f"Method {request.name!r} needs all the samples at once. Use fit.")
        if not is_auto(request.lags):
            return resolve_lags(request.lags, sampling_rate)
        if earlier := self.finished or self.current:
            return earlier.lags
        candidates = request.method.lags.candidates
        return candidates if len(candidates) == 1 else ALL_CANDIDATES

    def _holding(self, chunk: Any, recording: Recording) -> Self:
        """Keep a copy of a chunk, whose owner may fill it again."""
        rows = recording.read(0, recording.n_samples)
        recording.refuse_infinity(rows, 0)
        kept = _rows(chunk, 0) if is_frame(chunk) else np.array(to_numpy(rows), np.float64)
        alike = not self.waiting or type(kept) is type(self.waiting[0])
        stream = self if alike else self._flushed()._holding_nothing()
        return replace(
            stream, waiting=(*stream.waiting, kept), n_waiting=stream.n_waiting + len(kept)
        )

    def _flushed(self) -> Self:
        """Count the rows that are waiting."""
        if self.n_waiting == self.n_counted:
            return self
        if not is_frame(self.waiting[0]):
            return self._counting(as_recording(np.concatenate(self.waiting)))
        library = "pandas" if hasattr(self.waiting[0], "iloc") else "polars"
        relaxed = {"how": "vertical_relaxed"} if library == "polars" else {}
        frame = import_module(library).concat(self.waiting, **relaxed)
        recording = as_recording(frame)
        segments = np.maximum(recording.segments, self.n_counted)
        stream = self._ended() if self.n_counted in recording.segments[1:, 0] else self
        stream = stream._counting(
            replace(
                recording,
                segments=segments[segments[:, 1] > segments[:, 0]],
                # Each batch would estimate the rate anew, and remark on the same columns again.
                sampling_rate=(self.layout or recording).sampling_rate,
                notes=[] if self.layout else recording.notes,
            )
        )
        return stream._overlapping(frame)

    def _overlapping(self, frame: Any) -> Self:
        tail = _rows(frame, max(len(frame) - _OVERLAP, 0))
        return replace(self, waiting=(tail,), n_waiting=len(tail), n_counted=len(tail))

    def _counting(self, recording: Recording) -> Self:
        """Add the moments of a recording whose first segment continues the current one."""
        if rate := self.request.sampling_rate:
            recording = as_recording(recording, rate)
        layout = self.layout or recording.layout
        recording = recording.take(layout.match(recording.layout, "the first chunk", "this one"))
        stream = replace(self._awake_to(recording), layout=layout)._holding_nothing()
        segments = recording.segments
        lags = self._lags(layout.sampling_rate)
        if not stream.live:
            return replace(stream, n_skipped=stream.n_skipped + int(recording.lengths.sum()))
        recording = recording.take(list(stream.live))

        def moments(part: Integers) -> Moments | None:
            rows = replace(recording, segments=part)
            return with_ends(survey(rows, lags).moments, rows) if len(part) else None

        stream = replace(stream, current=_joined(stream.current, moments(segments[:1])))
        if len(segments) == 1:
            return stream
        finished = _pooled(stream.finished, stream.current, moments(segments[1:-1]))
        return replace(stream, finished=finished, current=moments(segments[-1:]))

    def _awake_to(self, recording: Recording) -> Self:
        """Start again if a channel has its first value, since all rows before that are gaps."""
        live = np.isin(np.arange(recording.n_channels), self.live)
        for _, rows in () if live.all() or self.first_fit else recording.blocks():
            live |= ~np.isnan(to_numpy(rows)).all(axis=0)
            if live.all():
                break
        if live.sum() == len(self.live):
            return self
        before = self._moments()
        n_skipped = before.n_samples + before.n_gaps if before else self.n_skipped
        return type(self)(
            self.request, live=tuple(np.flatnonzero(live).tolist()), n_skipped=n_skipped
        )

    def _holding_nothing(self) -> Self:
        return replace(self, waiting=(), n_waiting=0, n_counted=0)

    def _ended(self) -> Self:
        return replace(self, finished=_pooled(self.finished, self.current), current=None)

    def _moments(self) -> Moments | None:
        moments = _pooled(self.finished, self.current)
        return moments and replace(moments, n_gaps=moments.n_gaps + self.n_skipped)


def is_frame(data: Any) -> bool:
    """Say whether data are a frame of pandas or polars."""
    return hasattr(data, "to_numpy") and hasattr(data, "columns")


def _is_rows(chunk: Any) -> bool:
    """Say whether a chunk continues the one before it."""
    return not isinstance(chunk, Recording) and len(getattr(chunk, "shape", ())) == 2


def _rows(frame: Any, start: int) -> Any:
    """Copy a frame's rows from `start` on."""
    return _safe_indexing(frame, np.arange(start, len(frame)))


def _joined(earlier: Moments | None, later: Moments | None) -> Moments | None:
    return earlier.join(later) if earlier and later else earlier or later


def _pooled(*parts: Moments | None) -> Moments | None:
    present = [part for part in parts if part is not None]
    return reduce(Moments.pool, present) if present else None
