"""Lab Streaming Layer's XDF files, through pyxdf. They are loaded whole, and one stream is read."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np
import pyxdf

from lagsep.errors import LagsepError, listing
from lagsep.io.extras import Extras
from lagsep.io.options import ReadOptions
from lagsep.io.rates import choose_signals, numbered
from lagsep.recording import Recording
from lagsep.recording.annotations import Annotation
from lagsep.recording.clock import Clock
from lagsep.recording.timing import timing
from lagsep.recording.units import usual_spelling


def read(path: Path, options: ReadOptions) -> Recording:
    """Read the stream that `variable` names, or else the only one of samples or of EEG."""
    options.refuse(path, "transpose")
    streams, remarks = _load(path)
    name = _choose(path, streams, options.variable)
    whole = _recording(streams[name])
    rates = dict.fromkeys(whole.channel_names, whole.sampling_rate or 1.0)
    names, notes = choose_signals(path, options, rates, {}, whole.select)
    if others := [repr(other) for other in streams if other != name]:
        notes.append(f"Read the stream {name!r}, and not {listing(others)}.")
    return replace(whole.select(names), notes=[*remarks, *whole.notes, *notes])


def contents(path: Path, options: ReadOptions, names: list[str]) -> tuple[Recording, Extras]:
    """Return all channels of the stream, with the markers as annotations."""
    streams, _ = _load(path)
    chosen = streams.pop(_choose(path, streams, options.variable))
    times = chosen["time_stamps"]
    annotations = []
    stranded = []
    for name, stream in streams.items():
        if _nominal_rate(stream):
            stranded.append(f"the stream {name!r}")
            continue
        # A marker before the first sample or after the last gets a place outside the recording.
        onsets = np.interp(stream["time_stamps"], times, np.arange(len(times)), -1, len(times))
        for onset, values in zip(onsets.tolist(), stream["time_series"], strict=True):
            annotations.append(Annotation(onset, 0.0, " ".join(map(str, values))))
    return _recording(chosen), Extras(annotations, stranded=stranded)


def _load(path: Path) -> tuple[dict[str, Any], list[str]]:
    """Return the streams that hold anything, by name, and the errors that pyxdf went past."""
    with _caught_log() as records:
        streams, _ = pyxdf.load_xdf(path)
    errors = [" ".join(one.getMessage().split()) for one in records if one.levelno >= logging.ERROR]
    streams = [stream for stream in streams if len(stream["time_stamps"])]
    names = numbered(_field(stream["info"], "name") for stream in streams)
    remarks = [f"pyxdf: {error}" for error in dict.fromkeys(errors)]
    return dict(zip(names, streams, strict=True)), remarks


@contextmanager
def _caught_log() -> Iterator[list[logging.LogRecord]]:
    handler = BufferingHandler(sys.maxsize)
    logger = logging.getLogger("pyxdf")
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)


def _choose(path: Path, streams: dict[str, Any], wanted: str | None) -> str:
    numeric = [name for name in streams if isinstance(streams[name]["time_series"], np.ndarray)]
    if not numeric:
        raise LagsepError(f"{path} holds no stream of numbers.")
    found = listing(map(repr, numeric), len(numeric))
    if wanted is not None:
        if wanted not in numeric:
            raise LagsepError(f"{path} has no stream of numbers called {wanted!r}, only {found}.")
        return wanted
    regular = [name for name in numeric if _nominal_rate(streams[name])]
    eeg = [name for name in regular if _field(streams[name]["info"], "type") == "EEG"]
    candidates = eeg or regular or numeric
    if len(candidates) > 1:
        raise LagsepError(f"{path} holds several streams: {found}. Name one as the variable.")
    return candidates[0]


def _recording(stream: Any) -> Recording:
    values = stream["time_series"]
    times = stream["time_stamps"]
    clock = Clock("the time stamps", lambda start, stop: times[start:stop])
    time = timing([clock], len(times), _nominal_rate(stream) or None)
    n_channels = values.shape[1]
    channels = (_field(_field(stream["info"], "desc"), "channels") or {}).get("channel", [])
    if len(channels) != n_channels:
        channels = [None] * n_channels
    labels = [_field(channel, "label") for channel in channels]
    units = [_field(channel, "unit") or "" for channel in channels]
    return Recording.from_reader(
        lambda start, stop: values[start:stop],
        values.shape,
        channel_names=numbered(labels),
        named=any(labels),
        seams=time.seams,
        sampling_rate=time.rate,
        units=[usual_spelling(unit) for unit in units] if any(units) else None,
        resolution=np.ones(n_channels) if values.dtype.kind == "i" else None,
        notes=time.notes,
    )


def _nominal_rate(stream: Any) -> float:
    """Return the rate that a stream declares. Markers have 0."""
    return float(_field(stream["info"], "nominal_srate"))


def _field(element: Any, name: str) -> Any:
    """Return a child of an XML element as pyxdf gives it, or None."""
    return element[name][0] if isinstance(element, dict) and element.get(name) else None
