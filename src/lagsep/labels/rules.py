"""The rule for each label. Removing brain activity loses data, so each errs towards no label."""

from typing import NamedTuple

import numpy as np

from lagsep.arrays import Floats
from lagsep.labels.beats import PULSED
from lagsep.labels.pulses import Pulses

#: An artefact must be most of what a component holds.
_MOST = 0.5
#: Pulses take up little time, so they stand far above the rest with a quarter of the variance.
_PULSES = 0.25
#: Heartbeats must also hold this share of all its power.
_OF_ALL = 0.15
#: A peak that holds this share of a component's power is a rhythm of the brain.
_RHYTHM = 0.15
#: A heart's field is as smooth as a deep source's, so its component nearly always holds some
#: rhythm. The heartbeat must be so many times as much.
_OUTWEIGHING = 3.0
#: The eyes' power falls as 1/f² or faster, which puts far more than this share below 7 Hz. The
#: brain's 1/f puts about half there.
_SLOW = 0.65
#: The share of a map that the eyes' field must explain.
_OCULAR = 0.75
#: A blink is at most so many seconds wide at half its height. The slow waves of sleep are wider,
#: and swing to both sides. Epileptic spikes are too narrow to be slow.
_WIDEST_BLINK = 0.45
_MOST_REBOUND = 0.7
#: With no map to go by, fewer pulses than this may be anything.
_FEWEST_UNPLACED_BLINKS = 5
#: With no map, rare pulses must be this many standard deviations high, twice what noise reaches.
_TOWERING = 6.0
#: In a channel they must be so many times the background. An evoked response of 40 µV is about 5.
_BLINK_SIZE = 7.0
#: The brain's power falls at least as 1/f, and a muscle's is level or rises. This is halfway.
_MUSCLE_SLOPE = -0.5
#: Broad beta activity can rise too, but then falls more steeply than this.
_BETA_SLOPE = -1.5
#: The skull spreads any source in the brain, so that the next electrode gets more than this share.
#: That holds only if there are enough electrodes to have neighbours.
_SPILL = 0.25
_FEWEST_CHANNELS = 8


class Evidence(NamedTuple):
    """What was measured of one component.

    Attributes
    ----------
    slow, sharp, fast, rhythm, line : float
        The shares of its power below 7 Hz, above 3 Hz, above 15 Hz, in its largest rhythm, and in
        mains hum.
    slope, slope_from_beta : float
        Of its log spectrum on log frequency, from about 10 Hz and about 20 Hz to 35 Hz.
    kurtosis : float
        Above 3 Hz.
    beat : float or None
        How many times a minute its sharp pulses recur, if they do.
    pulses : Pulses
        Its large slow pulses.
    size : float
        Their height in its strongest channel, over the background of the median channel.
    lift : float
        How far they raise the forehead above the rest of the head, from -1 to 1.
    with_heart, with_blinks, with_eog : float
        The shares of its variance that follow heartbeats, blinks, and an EOG channel.
    blink_map, eye_map : float or None
        The shares of its map that blinking and eye movements explain. None without positions.
    spill : float
        Its second largest weight over its largest.
    in_reference : bool
        Whether that largest weight is an EOG or ECG channel's.
    typical_share : float
        The share of the median channel's variance that it holds.
    spreads : bool
        As `fields_spread` says.
    of_the_body : bool
        Whether the channels are known to be electrodes or MEG sensors, or hold blinks.
    """

    slow: float
    sharp: float
    fast: float
    rhythm: float
    line: float
    slope: float
    slope_from_beta: float
    kurtosis: float
    beat: float | None
    pulses: Pulses
    size: float
    lift: float
    with_heart: float
    with_eog: float
    blink_map: float | None
    eye_map: float | None
    spill: float
    in_reference: bool
    typical_share: float
    spreads: bool
    with_blinks: float
    of_the_body: bool


def labels(component: Evidence) -> tuple[str, ...]:
    """Return the labels that apply: one cause at most, and "channel" with it or alone."""
    if _holds_a_rhythm(component):
        return ()
    causes = {"line": _is_line, "heart": _is_heart, "blink": _is_blink}
    causes |= {"eye": _is_eye, "muscle": _is_muscle}
    found = [name for name, applies in causes.items() if applies(component)][:1]
    if _is_one_channel(component):
        found.append("channel")
    return tuple(found)


def shows_blinks(component: Evidence) -> bool:
    """Say whether a component's own pulses are blinks."""
    pulses = component.pulses
    if pulses.width > _WIDEST_BLINK or component.slow < _SLOW:
        return False
    if _is_heart(component) or _is_one_channel(component):
        return False
    if (component.blink_map or 0.0) > _OCULAR:
        return pulses.share > _PULSES
    # One bad electrode can spoil a map, but the eyes still explain most of it.
    frontal = component.lift > _MOST and (
        component.blink_map is None or component.blink_map > _MOST
    )
    # Without the eyes' map, the pulses must rule out brain waves and the turning of the eyes.
    towering = pulses.share > _PULSES and abs(pulses.peak) > _TOWERING * pulses.noise
    return (
        (frontal or _is_in_eog(component))
        and component.size > _BLINK_SIZE
        and (towering or pulses.share > _MOST)
        and pulses.rebound < _MOST_REBOUND
        and int(pulses.places.sum()) >= _FEWEST_UNPLACED_BLINKS
    )


def fields_spread(spills: Floats, n_channels: int) -> bool:
    """Say whether most sources reach several channels, so that one which does not is odd."""
    return n_channels >= _FEWEST_CHANNELS and bool(np.mean(spills >= _SPILL) > _MOST)


def _holds_a_rhythm(component: Evidence) -> bool:
    if _is_heart(component):
        return _OUTWEIGHING * component.rhythm > component.with_heart
    return component.rhythm > _RHYTHM


def _is_line(component: Evidence) -> bool:
    return component.line > _MOST


def _is_heart(component: Evidence) -> bool:
    # Beats are measured above 3 Hz, and the brain's slow waves may be most of the rest.
    return component.with_heart > _PULSES and component.with_heart * component.sharp > _OF_ALL


def _is_blink(component: Evidence) -> bool:
    # The lids' field changes shape as they move, so a blink can take a second component.
    return shows_blinks(component) or (component.with_blinks > _PULSES and component.slow > _SLOW)


def _is_eye(component: Evidence) -> bool:
    ocular = (component.eye_map or 0.0) > _OCULAR or _is_in_eog(component)
    return ocular and component.slow > _SLOW


def _is_in_eog(component: Evidence) -> bool:
    # What the reference electrode picks up is in an EOG channel too, but no more than in the rest.
    return component.with_eog > max(_MOST, 2 * component.typical_share)


def _is_muscle(component: Evidence) -> bool:
    # In data of an unknown kind a level spectrum says little, unless it comes in bursts.
    likely = component.of_the_body or component.kurtosis > PULSED
    level = component.slope > _MUSCLE_SLOPE and component.slope_from_beta > _BETA_SLOPE
    return likely and level and component.fast > _MOST and not component.beat


def _is_one_channel(component: Evidence) -> bool:
    return component.spreads and component.spill < _SPILL and not component.in_reference
