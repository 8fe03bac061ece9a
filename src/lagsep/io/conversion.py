"""What goes with a recording from its files into one of another format, and what cannot."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from lagsep.arrays import Array
from lagsep.errors import counted, listing
from lagsep.io.extras import Extras, the_channels
from lagsep.recording import Recording, concatenate, locate
from lagsep.recording.annotations import Annotation, describes_segments, to_sample


def behind(
    recording: Recording, sources: Sequence[tuple[Recording, Extras]]
) -> tuple[Recording, Extras] | None:
    """Join the ``contents`` of the files that a recording was read from.

    Return None if it is not their channels, but something else made from them.
    """
    own = set(recording.channel_names)
    same_length = sum(whole.n_samples for whole, _ in sources) == recording.n_samples
    if sources and same_length and all(own.issubset(whole.channel_names) for whole, _ in sources):
        return _joined(sources)
    return None


def carried(
    recording: Recording, whole: Recording, extras: Extras, holds: Collection[str]
) -> tuple[Recording, Extras, list[str]]:
    """Add to a recording what lies `behind` it, as far as a format's `HOLDS` allows.

    Also say in words what cannot be added.
    """
    own = set(recording.channel_names)
    left_out = [name for name in whole.channel_names if name not in own]
    lost = list(extras.stranded)
    if left_out and "names" in holds:
        recording = _with_channels(recording, whole)
    elif left_out:
        lost.append(the_channels(left_out))
    n_annotations = sum(not describes_segments(one) for one in extras.annotations)
    if n_annotations and "annotations" not in holds:
        lost.append(counted(n_annotations, "annotation"))
    # Only MNE's `Info` has the three dimensions that its formats need.
    keeps_positions = "flat positions" in holds or ("positions" in holds and extras.info)
    if whole.positions is not None and not keeps_positions:
        lost.append("the sensors' positions")
    if (info := extras.info) is not None:
        facts = {
            "types": ("the channels' types", len(set(info.get_channel_types())) > 1),
            "bad channels": (f"the mark of bad on {listing(info['bads'])}", info["bads"]),
            "projectors": (counted(len(info["projs"]), "projector"), info["projs"]),
        }
        lost += [words for kind, (words, there) in facts.items() if there and kind not in holds]
    return recording, replace(extras, left_out=left_out), lost


def _joined(sources: Sequence[tuple[Recording, Extras]]) -> tuple[Recording, Extras]:
    """Put files end to end, with the channels that all of them have."""
    wholes = [whole for whole, _ in sources]
    names = list(dict.fromkeys(name for whole in wholes for name in whole.channel_names))
    shared = [name for name in names if all(name in whole.channel_names for whole in wholes)]
    labels = [f"file {number}" for number in range(1, len(wholes) + 1)]
    joined = concatenate([whole.select(shared) for whole in wholes], labels)

    stranded = list(dict.fromkeys(words for _, extras in sources for words in extras.stranded))
    if odd := [name for name in names if name not in shared]:
        stranded.append(f"{the_channels(odd)}, which only some of the files have")
    annotations, n_outside = _annotations(sources)
    if n_outside:
        stranded.append(f"{counted(n_outside, 'annotation')} outside the samples")
    return joined, replace(sources[0][1], annotations=annotations, stranded=stranded)


def _annotations(sources: Sequence[tuple[Recording, Extras]]) -> tuple[list[Annotation], int]:
    """Place the files' annotations one after the other, and count those beyond their samples."""
    annotations = []
    n_outside = 0
    offset = 0
    for whole, extras in sources:
        for one in extras.annotations:
            start = max(one.onset, 0)
            stop = min(one.onset + one.duration, whole.n_samples)
            if start <= stop and to_sample(start) < whole.n_samples:
                annotations.append(Annotation(offset + start, stop - start, one.text))
            elif not describes_segments(one):
                n_outside += 1
        offset += whole.n_samples
    return annotations, n_outside


def _with_channels(recording: Recording, whole: Recording) -> Recording:
    """Put a recording's channels back among the others."""
    columns = locate(recording.channel_names, whole.channel_names)

    def read(start: int, stop: int) -> Array:
        rows = np.array(whole.read(start, stop), np.float64)
        rows[:, columns] = recording.read(start, stop)
        return rows

    units = list(whole.units or [""] * whole.n_channels)
    for column, unit in zip(columns, recording.units or [], strict=False):
        units[column] = unit
    joined = Recording.from_reader(
        read,
        whole.shape,
        channel_names=whole.channel_names,
        sampling_rate=recording.sampling_rate,
        units=units if any(units) else None,
        positions=whole.positions,
    )
    return replace(joined, segments=recording.segments)
