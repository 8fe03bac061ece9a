"""All that is measured of each component, for `rules` to weigh."""

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.labels import maps, rules
from lagsep.labels.beats import beats
from lagsep.labels.pulses import BLINK_REACH, Pulses, locked_shares, maxima, upright
from lagsep.labels.references import reference_kind
from lagsep.labels.rules import Evidence
from lagsep.labels.windows import Windows
from lagsep.recording import Layout
from lagsep.separation import Separation

#: The eyes' power lies below this many hertz, and a muscle's above the next.
_SLOW = 7.0
_FAST = 15.0
#: Slopes are taken up to a band that is past the brain's rhythms, and short of a filter at 40 Hz.
_ALPHA = (7.0, 14.0)
_BETA = (16.0, 26.0)
_BEYOND = (30.0, 38.0)
#: The rates of a heart, from an athlete's at rest to a foetus's, per minute.
_HEART_RATES = (35, 220)
#: A QRS complex lies within so many seconds of its peak. The next is this share of a period away
#: at least, which is past the T wave.
_QRS_REACH = 0.1
_REFRACTORY = 0.6
_FIELD_UNITS = {"V", "mV", "uV", "µV", "T", "T/m"}


def measure(
    fit: Separation, layout: Layout, columns: list[int], windows: Windows
) -> list[Evidence]:
    """Measure each component. The fit's channels are those `columns` of the data's `layout`."""
    k = fit.n_components
    mixing = fit.mixing[fit.used]
    names = [fit.channel_names[channel] for channel in fit.used]
    scalp = maps.Scalp.of(layout, columns) or maps.Scalp.of(fit.layout, fit.used.tolist())
    deviations = fit.deviations[fit.used]
    blinking = moving = np.full(k, None)
    if scalp:
        blinking, moving = scalp.ocular_shares(mixing, deviations)
    largest, spills = maps.spill(mixing, deviations)
    rates = beats(windows.sharp, windows.rate)
    spectra = windows.spectra
    slow = spectra.share(0, _SLOW)
    measures = {
        "slow": slow,
        "fast": spectra.share(_FAST),
        "slope": spectra.slope(_ALPHA, _BEYOND),
        "slope_from_beta": spectra.slope(_BETA, _BEYOND),
        "rhythm": spectra.rhythm_share(),
        "line": spectra.line_share(),
        "kurtosis": _kurtoses(windows.sharp),
        "with_heart": _shares_with_heart(windows, rates),
        "with_eog": _shares_with(windows.slow, windows.references["eog"]),
    }
    evidence = [
        Evidence(
            **{name: float(values[component]) for name, values in measures.items()},
            beat=rates[component],
            pulses=Pulses.of(windows.slow[component], windows.rate),
            blink_map=blinking[component],
            eye_map=moving[component],
            spill=spills[component],
            in_reference=reference_kind(names[largest[component]]) is not None,
            typical_share=float(np.median((mixing[:, component] / deviations) ** 2)),
            n_channels=len(names),
            of_the_body=scalp is not None or bool(_FIELD_UNITS & set(layout.units or ())),
            with_blinks=0.0,
        )
        for component in range(k)
    ]
    return _with_blinks(evidence, windows)


def _with_blinks(evidence: list[Evidence], windows: Windows) -> list[Evidence]:
    """Add how much of each component follows the blinks of the one that shows them best."""
    blinks = [one.pulses for one in evidence if rules.shows_blinks(one)]
    if not blinks:
        return evidence
    clearest = max(blinks, key=lambda pulses: pulses.share)
    shares = locked_shares(windows.slow, clearest.places, round(BLINK_REACH * windows.rate))
    return [one._replace(with_blinks=share) for one, share in zip(evidence, shares, strict=False)]


def _shares_with_heart(windows: Windows, rates: list[float | None]) -> Floats:
    """Return the largest share of each signal that follows an ECG, or any signal's heartbeats."""
    shares = _shares_with(windows.sharp, windows.references["ecg"])
    lowest, highest = _HEART_RATES
    for signal, rate in zip(windows.sharp, rates, strict=True):
        if rate and lowest <= rate <= highest:
            places = maxima(upright(signal), round(_REFRACTORY * 60 / rate * windows.rate))
            locked = locked_shares(windows.sharp, places, round(_QRS_REACH * windows.rate))
            shares = np.maximum(shares, locked)
    return shares


def _shares_with(signals: Floats, references: list[int]) -> Floats:
    """Return each signal's largest squared correlation with any of the references among them."""
    rows = signals.reshape(len(signals), -1)
    energies = np.vecdot(rows, rows)
    products = rows @ rows[references].T
    shares = products**2 / np.maximum(np.outer(energies, energies[references]), TINY)
    return shares.max(axis=1, initial=0.0)


def _kurtoses(signals: Floats) -> Floats:
    squares = signals.reshape(len(signals), -1) ** 2
    return (squares**2).mean(axis=1) / np.maximum(squares.mean(axis=1) ** 2, TINY)
