"""The steps of separating a room, in order."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lagsep.arrays import Floats
from lagsep.convolutive import trust
from lagsep.convolutive.counting import rank_sources
from lagsep.convolutive.excerpts import read_sound
from lagsep.convolutive.frames import Sound, covariance_of
from lagsep.convolutive.free_field import fit_free_field, shows_delays
from lagsep.convolutive.lengthening import first_frame, lengthened, longer_frames
from lagsep.convolutive.model import RoomModel, separated
from lagsep.convolutive.paths import BLOCKS, measure_paths
from lagsep.convolutive.result import ConvolutiveSeparation, RoomDiagnostics
from lagsep.convolutive.spectral import separate_spectra
from lagsep.diagnostics import CLEAR, FAIR
from lagsep.errors import LagsepError, counted, is_whole, listing, warn
from lagsep.limits import MAX_MICROPHONES
from lagsep.recording import as_recording

#: Only the first frame depends on the rate. Without one, it is that of speech corpora.
_USUAL_RATE = 16_000
#: Less sound than this can be fitted so closely that the interference does not show.
_ENOUGH_SECONDS = 4


def separate_convolutive(
    data: Any, n_components: int | None = None, sampling_rate: float | None = None
) -> ConvolutiveSeparation:
    """Recover sounds that reach spaced microphones with delays and echoes.

    At each frequency of a long frame, a room is an instantaneous mixture. Each source is taken to
    be Gaussian, with a variance of its own in each tile of time and frequency, and the likelihood
    is raised for all frequencies at once. The frame is chosen from the data, and the same data
    always give the same result. The sources and the microphones must not move.

    Parameters
    ----------
    data : array of shape (samples, channels)
        From 2 to 8 microphones. Or a recording from `lagsep.read`, a list of segments or a data
        frame. NaN marks a gap. A long recording is read once, and fitted on excerpts.
    n_components : int, optional
        The number of sources, from 2 to the number of microphones. By default they are counted.
    sampling_rate : float, optional
        In hertz, if the data do not carry it.

    Returns
    -------
    ConvolutiveSeparation

    Raises
    ------
    LagsepError
        A ValueError, if the input has no answer.

    Warns
    -----
    LagsepWarning
        If some sources are not separated, as when there are more of them than microphones.

    References
    ----------
    N. Ono (2011). Stable and fast update rules for independent vector analysis based on auxiliary
    function technique. IEEE WASPAA.

    H. Sawada, S. Araki and S. Makino (2011). Underdetermined convolutive blind source separation
    via frequency bin-wise clustering and permutation alignment. IEEE Trans. ASLP 19(3).

    Examples
    --------
    Two stand-ins for talkers, each of which reaches the far microphone later and fainter:

    >>> rng = np.random.default_rng(0)
    >>> syllables = np.repeat(rng.random((40, 2)) ** 4, 800, axis=0)
    >>> left, right = (syllables * rng.standard_normal(syllables.shape)).T
    >>> data = np.column_stack([left + 0.6 * np.roll(right, 12), right + 0.7 * np.roll(left, 7)])
    >>> room = lagsep.separate_convolutive(data, sampling_rate=8000)
    >>> np.sort(room.paths.delays.max(axis=0)).round()
    array([ 7., 12.])
    """
    recording = as_recording(data, sampling_rate)
    if not 2 <= recording.n_channels <= MAX_MICROPHONES:
        raise LagsepError(
            f"Convolutive separation takes 2 to {MAX_MICROPHONES} microphones, but the data have "
            f"shape {recording.shape}. Expected (samples, channels)."
        )
    if n_components is not None and not is_whole(n_components, 2):
        raise LagsepError(f"n_components must be a whole number from 2 up, not {n_components!r}.")
    sound, channels, notes = read_sound(recording)
    rate = recording.sampling_rate or _USUAL_RATE
    frame = first_frame(sound, rate)

    model, count_notes = _first_model(sound, frame, n_components)
    best = _best_fit(sound, model)
    powers = best.model.image_spectra.sum(axis=(0, 1))
    order = np.argsort(-powers)
    interference = best.interference[order]

    # The paths take the longest frame of which each block of the jackknife has several.
    while frame < best.model.frame and len(sound.starts(2 * frame)) >= 4 * BLOCKS:
        frame *= 2
    sources = best.sources.spectra(frame, window_power=2)[:, order]
    paths = measure_paths(sound.spectra(frame, window_power=2), sources, channels.rebuilding)

    if not best.notes and sound.valid.sum() < _ENOUGH_SECONDS * rate:
        notes.append(
            f"With under {_ENOUGH_SECONDS} s of sound, expect more interference than this."
        )

    room = ConvolutiveSeparation(
        model=best.model.take(order),
        channels=channels,
        paths=paths,
        diagnostics=RoomDiagnostics(interference),
        shares=powers[order] / powers.sum(),
        n_samples=int(sound.valid.sum()),
        layout=recording.layout,
        notes=recording.notes + notes + count_notes + best.notes,
        warnings=_doubts(interference),
    )
    for warning in room.warnings:
        warn(warning)
    return room


def _first_model(sound: Sound, frame: int, n_sources: int | None) -> tuple[RoomModel, list[str]]:
    """Fit a component to each microphone, and keep those that are sources."""
    n_microphones = len(sound.signals)
    if n_sources is not None and n_sources > n_microphones:
        raise LagsepError(
            f"Cannot separate {n_sources} sources with {n_microphones} microphones that differ."
        )
    spectra = sound.spectra(frame)
    model = separate_spectra(spectra, n_microphones)
    if n_microphones in (2, n_sources):
        return model, []
    ranking, count = rank_sources(sound, model)
    notes = []
    if n_sources is None:
        n_sources = max(2, count)
        if n_sources == n_microphones:
            return model, []
        notes.append(
            f"Found {counted(count, 'source')} at {n_microphones} microphones. If there "
            "are more, give their number."
        )
    start = model.unmixing[:, ranking[:n_sources]]
    return separate_spectra(spectra, n_sources, start), notes


@dataclass(frozen=True, eq=False)
class _Fit:
    model: RoomModel
    sources: Sound
    interference: Floats
    notes: list[str]


def _best_fit(sound: Sound, first: RoomModel) -> _Fit:
    """Take the first model further, in the way that suits its sources, and judge the result."""
    first_spectra = separated(sound, first).spectra(first.frame, window_power=2)
    steady = trust.steady(first_spectra)
    delayed = shows_delays(first.covariance, first_spectra.shape[2])
    if steady.sum() > 1 and len(steady) == len(sound.signals) and delayed:
        # Undoing a delay takes a filter many times as long.
        longest = max(longer_frames(sound, first.frame), default=first.frame)
        model = fit_free_field(covariance_of(sound.spectra(longest, window_power=2)))
        sources = separated(sound, model)
        interference = trust.shared_power(sources.spectra(first.frame, window_power=2))
        if interference.max() < CLEAR:
            note = "The sources are steady, so only a gain and a delay were fitted to each path."
            return _Fit(model, sources, interference, [note])

    model = lengthened(sound, first, first_spectra)
    sources = separated(sound, model)
    interference = trust.interference(sound, sources, model.frame, short_frame=first.frame // 2)
    if steady.sum() <= 1:
        return _Fit(model, sources, interference, [])
    note = (
        f"{steady.sum()} sources keep a steady loudness. With echoes, or with no delays at "
        "all, this method cannot tell them apart, and gives arbitrary mixtures of them."
    )
    return _Fit(model, sources, interference + steady * (steady.sum() - 1), [note])


def _doubts(interference: Floats) -> list[str]:
    failed = np.flatnonzero(interference > FAIR)
    if not failed.size:
        return []
    return [
        f"The separation failed for component{'s' * (failed.size > 1)} {listing(failed)}: expect "
        f"interference of up to {10 * np.log10(interference.max()):.0f} dB. There may be more "
        "sources than microphones or fewer than components, a source may move, or the recording "
        "may be too short."
    ]
