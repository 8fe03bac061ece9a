"""MNE's `Raw` and `Epochs`. Data that are not preloaded are read from disk block by block."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import mne
import numpy as np

from lagsep.arrays import Array, Floats
from lagsep.errors import LagsepError, listing
from lagsep.recording import Recording, locate, sliceable
from lagsep.recording.annotations import JOIN, Annotation, annotated_segments
from lagsep.recording.clock import Clock
from lagsep.recording.timing import timing
from lagsep.recording.unwanted import left_out

_FIFF = mne.io.constants.FIFF
_UNITS = {
    _FIFF.FIFF_UNIT_V: "V",
    _FIFF.FIFF_UNIT_T: "T",
    _FIFF.FIFF_UNIT_T_M: "T/m",
    _FIFF.FIFF_UNIT_V_M2: "V/m2",
    _FIFF.FIFF_UNIT_MOL: "mol",
}
# The channels that MNE's own ICA fits. EOG and ECG stay out, as the references that artefacts are
# then recognised by.
_DATA = dict.fromkeys(["meg", "eeg", "csd", "seeg", "ecog", "dbs", "fnirs"], True)
#: Values off a grid do not all land on it by chance in so many rows.
_PROBE_ROWS = 100


def to_recording(data: Any, wanted: Collection[str] = ()) -> Recording:
    """Wrap the good data channels of a `Raw` or an `Epochs`, and those that are `wanted`."""
    if not isinstance(data, mne.io.BaseRaw | mne.BaseEpochs):
        raise LagsepError(f"Expected MNE's Raw or Epochs, not {type(data).__name__}.")
    reasons = unwanted_channels(data.info)
    unwanted = {name: reasons[name] for name in reasons if name not in wanted}
    if not (names := [name for name in data.ch_names if name not in unwanted]):
        raise LagsepError("There is no good data channel: each is marked bad or is a trigger.")
    return wrap(data, names, left_out(unwanted))


def picked(data: Any, picks: Any) -> Recording:
    """Wrap the channels that MNE's `picks` select. A bad one is taken only by name or position."""
    probe = mne.io.RawArray(np.zeros((len(data.ch_names), 1)), data.info, verbose="error")
    try:
        chosen = probe.pick(picks, exclude="bads", verbose="error").ch_names
    except (ValueError, IndexError, TypeError) as error:
        raise LagsepError(f"Cannot pick {picks!r}: {error}") from None
    # As in MNE's ICA, "meg" does not mean the reference sensors, which are far from the head.
    if {"meg", "mag", "grad", "data", "all"} & (asked := set(np.atleast_1d(picks).astype(str))):
        types = dict(zip(data.ch_names, data.get_channel_types(), strict=True))
        chosen = [name for name in chosen if types[name] != "ref_meg" or "ref_meg" in asked]
    return wrap(data, [name for name in data.ch_names if name in chosen], [])


def from_recording(data: Any, recording: Recording, changed: Recording, same_channels: bool) -> Any:
    """Return sources as an array, and cleaned data as a copy of the `Raw` or `Epochs`."""
    if same_channels:
        return with_values(data, changed)
    if isinstance(data, mne.BaseEpochs):
        return changed.load().reshape(-1, len(data.times), changed.n_channels)
    return changed.load()


def unwanted_channels(info: Any) -> dict[str, str]:
    """Give the reason against each channel that is not good data."""
    types = info.get_channel_types()
    data = set(mne.pick_types(info, **_DATA, ref_meg=False, exclude=()))
    # Channels that were never given a type are "misc", and may be all there is.
    data = data or {index for index, kind in enumerate(types) if kind != "stim"}
    return {
        name: "marked bad" if index in data else f"of type {types[index]}"
        for index, name in enumerate(info.ch_names)
        if index not in data or name in info["bads"]
    }


def wrap(data: Any, names: Sequence[str], notes: list[str]) -> Recording:
    """Wrap the named channels. Their values are MNE's own, so active projectors are applied."""
    info = data.info
    picks = np.array(locate(names, data.ch_names))
    if isinstance(data, mne.BaseEpochs):
        recording = sliceable.to_recording(_EpochRows(data, picks))
    else:
        recording = _raw_rows(data, picks)
    units = units_of(info)
    notes = [*notes, *recording.notes]
    if inactive := [projector["desc"] for projector in info["projs"] if not projector["active"]]:
        notes.append(f"Projectors that are not active were not applied: {listing(inactive)}.")
    return replace(
        recording,
        channel_names=list(names),
        named=True,
        sampling_rate=float(info["sfreq"]),
        units=[units[pick] for pick in picks],
        positions=_positions(info, picks),
        resolution=_resolution(data, picks, recording),
        notes=notes,
    )


def units_of(info: Any) -> list[str]:
    """Give each channel's unit, or "". MNE says volts of a trigger's codes too."""
    return [
        "" if channel["kind"] == _FIFF.FIFFV_STIM_CH else _UNITS.get(channel["unit"], "")
        for channel in info["chs"]
    ]


def annotations_of(data: Any) -> list[Annotation]:
    """Give the annotations in samples of the recording. For epochs, their events are among them."""
    rate = data.info["sfreq"]
    if isinstance(data, mne.io.BaseRaw):
        marks = data.annotations
        onsets = (marks.onset - data.first_time) * rate
        return list(map(Annotation, onsets, marks.duration * rate, map(str, marks.description)))
    names = {code: name for name, code in data.event_id.items()}
    annotations = []
    for index, marks in enumerate(data.get_annotations_per_epoch()):
        code = data.events[index, 2]
        for time, duration, text in [(0.0, 0.0, names.get(code, code)), *marks]:
            # An epoch's times count from its event, and a span may reach beyond the epoch.
            ends = np.clip([time, time + duration], data.tmin, data.tmax)
            start, stop = index * len(data.times) + (ends - data.tmin) * rate
            annotations.append(Annotation(start, stop - start, str(text)))
    return list(dict.fromkeys(annotations))


def with_values(data: Any, recording: Recording) -> Any:
    """Return a loaded copy of a `Raw` or an `Epochs`, with new values in a recording's channels."""
    with mne.use_log_level("error"):
        copy = data.copy().load_data()
    picks = np.array(locate(recording.channel_names, copy.ch_names))
    is_epochs = isinstance(copy, mne.BaseEpochs)
    length = len(copy.times) if is_epochs else copy.n_times
    if recording.n_samples != (expected := length * len(copy) if is_epochs else length):
        raise LagsepError(f"Got {recording.n_samples:,} samples to replace {expected:,}.")
    if is_epochs:
        for index, epoch in enumerate(copy.get_data(copy=False)):
            epoch[picks] = recording.read(index * length, (index + 1) * length).T
    else:
        for start, rows in recording.blocks("Cleaning"):
            copy[picks, start : start + len(rows)] = rows.T
    return copy


def _raw_rows(raw: Any, picks: Array) -> Recording:
    def read(start: int, stop: int) -> Array:
        if start == stop:
            return np.empty((0, len(picks)))
        rows = raw.get_data(picks, int(start), int(stop), verbose="error").T
        if np.iscomplexobj(rows):
            raise LagsepError(f"The data must be real numbers, not {rows.dtype}.")
        return rows

    n_samples = int(raw.n_times)
    segments, notes = annotated_segments(n_samples, [*annotations_of(raw), *_clock_jumps(raw)])
    recording = Recording.from_reader(read, (n_samples, len(picks)), notes=notes)
    return replace(recording, segments=segments)


def _clock_jumps(raw: Any) -> list[Annotation]:
    """Find the pauses between the trials of a CTF recording, which MNE puts end to end."""
    clocks = [name for name in raw.ch_names if name.startswith("SCLK")]
    trial_length = round(raw.buffer_size_sec * raw.info["sfreq"])
    if not (clocks and str(raw.filenames[0]).endswith("meg4") and raw.n_times > trial_length):
        return []
    ticks = raw.get_data(clocks[0], verbose="error")[0]
    clock = Clock(clocks[0], lambda start, stop: ticks[start:stop], unit=None)
    return [Annotation(row, 0.0, JOIN) for row in timing([clock], len(ticks)).seams.tolist()]


class _EpochRows:
    """Epochs that slice as an array of shape (epochs, samples, channels)."""

    def __init__(self, epochs: Any, picks: Array) -> None:
        # Until the rejection criteria have been applied, the number of epochs is not known.
        self.epochs = epochs if epochs.preload else epochs.copy()
        if not epochs.preload:
            self.epochs.drop_bad(verbose="error")
        self.picks = picks
        self.shape = (len(self.epochs), len(epochs.times), len(picks))

    def __getitem__(self, key: tuple[Any, ...]) -> Array:
        which, *within = key
        item = which if isinstance(which, slice) else slice(which, which + 1)
        values = self.epochs.get_data(self.picks, item=item, verbose="error").swapaxes(1, 2)
        return values[slice(None) if isinstance(which, slice) else 0, *within]


def _resolution(data: Any, picks: Array, recording: Recording) -> Floats | None:
    """Give the step of each channel that was stored as integers and still holds those values."""
    if getattr(data, "orig_format", None) not in ("short", "int"):
        return None
    channels = [data.info["chs"][pick] for pick in picks]
    steps = np.abs([channel["cal"] * channel["range"] for channel in channels])
    # Some of MNE's readers scale by other means, and the values may have been changed since.
    levels = recording.read(0, min(recording.n_samples, _PROBE_ROWS)) / steps
    whole = np.isclose(levels, np.rint(levels), rtol=1e-6, atol=0).all(axis=0)
    return np.where(whole & levels.any(axis=0), steps, 0.0)


def _positions(info: Any, picks: Array) -> Floats | None:
    """Flatten the head so that the angle from its top is the radius, 1 at the level of the ears."""
    points = np.array([info["chs"][pick]["loc"][:3] for pick in picks])
    points[~points.any(axis=1)] = np.nan
    if info["dev_head_t"] is not None:
        in_device = np.isin(picks, mne.pick_types(info, meg=True, exclude=()))
        points[in_device] = mne.transforms.apply_trans(info["dev_head_t"], points[in_device])
    if np.isnan(points).any(axis=1).all():
        return None
    x, y, z = points.T
    radius = np.arctan2(np.hypot(x, y), z) / (np.pi / 2)
    azimuth = np.arctan2(y, x)
    return np.column_stack([radius * np.cos(azimuth), radius * np.sin(azimuth)])
