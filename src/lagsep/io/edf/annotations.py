"""The text signals of EDF+ and BDF+: each record's time, and the annotations.

edfio gives no record's time, and only from a loaded BDF file any annotation. The syntax is that of
Kemp and Olivan (2003), Clin. Neurophysiol. 114, 1755-1761, section 2.2.
"""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from lagsep.arrays import Floats
from lagsep.errors import LagsepError
from lagsep.io.edf.header import VARIANT, text
from lagsep.io.edf.records import File, as_table, blocks_of_records
from lagsep.recording.annotations import JOIN, Annotation

_TIME = re.compile(rb"[+-]\d+(?:\.\d*)?(?=[\x14\x15])")
_ANNOTATION = re.compile(rb"([+-]\d+(?:\.\d*)?)(?:\x15(\d+(?:\.\d*)?))?\x14+([^\x14\0][^\0]*)")
_SEPARATORS = re.compile("[\x14\x15\0]")


def read_annotations(file: File, per_record: int) -> list[Annotation]:
    """Return the annotations, and a join at each jump in time, in samples of one signal."""
    seconds = file.header.record_seconds
    rate = per_record / seconds
    times, timed = _parse(file)
    discontinuous = file.header.content[VARIANT].endswith(b"+D")
    if np.isnan(times).any():
        if discontinuous:
            raise LagsepError(f"{file.path} is discontinuous, but not every record has its time.")
        if file.notes and any(signal.holds_annotations for signal in file.header.signals):
            raise LagsepError(f"{file.path} is damaged: its records are not as its header says.")
        times = np.arange(file.n_records, dtype=np.float64) * seconds
    # A file that calls itself continuous may have its times rounded, at worst to whole seconds.
    least_jump = 0.5 / rate if discontinuous else max(0.5 / rate, 1.0)
    jumps = np.flatnonzero(np.abs(np.diff(times) - seconds) >= least_jump) + 1
    run_times = times[[0, *jumps]]
    run_edges = per_record * np.array([0, *jumps, file.n_records])

    def samples(moments: Floats) -> Floats:
        run = np.maximum(np.searchsorted(run_times, moments, "right") - 1, 0)
        return np.minimum(run_edges[run] + (moments - run_times[run]) * rate, run_edges[run + 1])

    onsets = samples(np.array([one.onset for one in timed]))
    ends = samples(np.array([one.onset + one.duration for one in timed]))
    joins = [Annotation(float(edge), 0.0, JOIN) for edge in run_edges[1:-1]]
    texts = [one.text for one in timed]
    return [*joins, *map(Annotation, onsets.tolist(), (ends - onsets).tolist(), texts)]


def record_texts(
    annotations: Sequence[Annotation], rate: float, n_records: int, seconds: Decimal
) -> list[bytes]:
    """Give each record its time and an equal share of the annotations.

    Every record is as long as the longest, and an annotation may stand in any of them.
    """
    texts = [f"+{record * seconds:f}\x14\x14\0" for record in range(n_records)]
    for index, (onset, duration, words) in enumerate(sorted(annotations)):
        timing = f"{onset / rate:+.9f}\x15{max(duration, 0) / rate:.9f}"
        record = index * n_records // len(annotations)
        texts[record] += f"{timing}\x14{_SEPARATORS.sub(' ', words)}\x14\0"
    return [one.encode() for one in texts]


def _parse(file: File) -> tuple[Floats, list[Annotation]]:
    """Read each record's time, NaN if it has none, and the annotations, all in seconds."""
    header = file.header
    signals = [signal for signal in header.signals if signal.holds_annotations]
    times = np.full(file.n_records, np.nan)
    annotations: list[Annotation] = []
    for start, stop in blocks_of_records(file.n_records, header) if signals else []:
        table = as_table(header, file.records(start, stop))
        for signal in signals:
            first = signal.first_sample * header.sample_bytes
            size = signal.per_record * header.sample_bytes
            # As strings, the records lose the zero bytes that fill them up.
            lines = table[:, first : first + size].view(f"S{size}")[:, 0].tolist()
            if signal is signals[0]:
                found = map(_TIME.match, lines)
                times[start:stop] = [float(time[0]) if time else np.nan for time in found]
            for onset, duration, texts in _ANNOTATION.findall(b"\0".join(lines)):
                for words in filter(None, text(texts).split("\x14")):
                    annotations.append(Annotation(float(onset), float(duration or 0), words))
    return times, annotations
