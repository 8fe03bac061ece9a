"""All that is measured of each component, for `rules` to weigh."""

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.labels import maps, rules
from lagsep.labels.beats import beats
from lagsep.labels.heart import heart_shares
from lagsep.labels.pulses import BLINK_REACH, Pulses, kurtoses, locked_shares
from lagsep.labels.references import reference_kind, shares_with
from lagsep.labels.rules import Evidence
from lagsep.labels.windows import SHARP_BAND, Windows
from lagsep.recording import Layout, Recording
from lagsep.recording.units import in_volts
from lagsep.separation import Separation

#: The eyes' power lies below this many hertz, and a muscle's above the next.
_SLOW = 7.0
_FAST = 15.0
#: Slopes are taken up to a band that is past the brain's rhythms, and short of a filter at 40 Hz.
_ALPHA = (7.0, 14.0)
_BETA = (16.0, 26.0)
_BEYOND = (30.0, 38.0)
_MAGNETIC_UNITS = {"T", "T/m"}


def measure(fit: Separation, recording: Recording, windows: Windows) -> list[Evidence]:
    """Measure each component."""
    layout = _channels_used(fit, recording)
    k = fit.n_components
    mixing = fit.mixing[fit.used]
    deviations = fit.deviations[fit.used]
    scalp = maps.Scalp.of(layout)
    blinking = moving = np.full(k, None)
    if scalp:
        blinking, moving = scalp.ocular_shares(mixing, deviations)
    largest, spills = maps.spill(mixing, deviations)
    rates = beats(windows.sharp, windows.rate)
    pulses = [Pulses.of(signal, windows.rate) for signal in windows.slow[:k]]
    at_peaks = mixing * [one.peak for one in pulses]
    spectra = windows.spectra
    measures = {
        "slow": spectra.share(0, _SLOW),
        "sharp": spectra.share(SHARP_BAND[0]),
        "fast": spectra.share(_FAST),
        "slope": spectra.slope(_ALPHA, _BEYOND),
        "slope_from_beta": spectra.slope(_BETA, _BEYOND),
        "rhythm": spectra.rhythm_share(),
        "line": spectra.line_share(),
        "kurtosis": kurtoses(windows.sharp),
        "size": _sizes(at_peaks, mixing * [one.noise for one in pulses]),
        "lift": maps.lifts(at_peaks, layout),
        "with_heart": heart_shares(windows, rates),
        "with_eog": shares_with(windows.slow, windows.references["eog"]),
    }
    evidence = [
        Evidence(
            **{name: float(values[component]) for name, values in measures.items()},
            beat=rates[component],
            pulses=pulses[component],
            blink_map=blinking[component],
            eye_map=moving[component],
            spill=spills[component],
            in_reference=reference_kind(layout.channel_names[largest[component]]) is not None,
            typical_share=float(np.median((mixing[:, component] / deviations) ** 2)),
            spreads=rules.fields_spread(spills, len(mixing)),
            with_blinks=0.0,
            of_the_body=False,
        )
        for component in range(k)
    ]

    # The rest is what the components say of one another.
    with_blinks = _shares_with_blinks(evidence, windows)
    has_fields = any(in_volts(unit) or unit in _MAGNETIC_UNITS for unit in layout.units or ())
    of_the_body = scalp is not None or has_fields
    of_the_body |= any(rules.shows_blinks(one) for one in evidence)
    return [
        one._replace(with_blinks=with_blinks[component], of_the_body=of_the_body)
        for component, one in enumerate(evidence)
    ]


def regression(signals: Floats, causes: list[int]) -> Floats:
    """Regress each of (signals, windows, samples) on some of them, to (signals, causes).

    A window counts less the louder the others are in it, or one jolt of the head would decide.
    """
    energies = np.vecdot(signals, signals)
    loudness = np.delete(energies, causes, axis=0).sum(axis=0)
    weights = 1 / np.maximum(loudness, max(np.median(loudness), TINY))
    weighted = signals[causes] * (weights / weights.max())[:, None]
    products = np.tensordot(weighted, signals, ((1, 2), (1, 2)))
    return np.linalg.solve(products[:, causes], products).T


def _channels_used(fit: Separation, recording: Recording) -> Layout:
    """Describe the fit's channels by what the data say of them, or else by what the fit does."""
    given = recording.layout.take(fit.columns_in(recording))
    fitted = fit.layout.take(fit.used.tolist())
    return Layout(
        channel_names=(given if given.named else fitted).channel_names,
        units=given.units or fitted.units,
        positions=fitted.positions if given.positions is None else given.positions,
    )


def _sizes(at_peaks: Floats, backgrounds: Floats) -> Floats:
    """Return each component's largest weight at its peak, over the median channel's background.

    Both are (channels, k), and count from the median channel, so that no reference changes them.
    """
    heights = np.abs(at_peaks - np.median(at_peaks, axis=0)).max(axis=0)
    variances = ((backgrounds - np.median(backgrounds, axis=0)) ** 2).sum(axis=1)
    return heights / max(np.sqrt(np.median(variances)), TINY)


def _shares_with_blinks(evidence: list[Evidence], windows: Windows) -> Floats:
    """Return how much of each component follows the blinks of the one that shows them best."""
    blinks = [one.pulses for one in evidence if rules.shows_blinks(one)]
    if not blinks:
        return np.zeros(len(evidence))
    clearest = max(blinks, key=lambda pulses: pulses.share)
    return locked_shares(windows.slow, clearest.places, round(BLINK_REACH * windows.rate))
