"""Add real artefacts and brain rhythms to real EEG, and see what the labels would remove.

An artefact is found if removing the components with its label takes out half of it or more.
ICLabel, if mne-icalabel is installed, judges the same fits.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from dataclasses import replace
from fractions import Fraction
from functools import cache
from importlib.util import find_spec
from itertools import product

import mne
import numpy as np
from common import DATA, print_table
from scipy.interpolate import RBFInterpolator
from scipy.signal import butter, resample_poly, sosfiltfilt

import lagsep
import lagsep.mne

FILES = {
    "eeglab": "eeglab_data.set",
    "bci2000": "bci2000_64ch.edf",
    "eegmat": "eegmat_500hz.edf",
    "openbci": "openbci_multi_annot.bdf",
    "oset": "oset_26ch.mat",
}
HOSTS = ["eeglab", "bci2000", "eegmat"]
SECONDS = 120
#: Waveforms: a recording, a channel, another to subtract or None, and the band kept, in hertz.
DONORS = {
    "blink": [("eeglab", 0, None, (0.3, 12)), ("bci2000", 22, None, (0.3, 12))],
    "heart": [("eegmat", 20, None, (1, 60)), ("oset", 25, None, (1, 60))],
    "line": [("eeglab", 14, None, (58, 62)), ("bci2000", 61, None, (58, 62))],
    "muscle": [("openbci", 0, None, (10, 55)), ("bci2000", 40, 42, (10, 55))],
    "rhythm": [("eeglab", 30, None, (7, 13)), ("eegmat", 14, None, (7, 13))],
}
#: Rhythms are real alpha played at these speeds, from a dipole this far right, forward and up (m).
RHYTHMS = {
    "theta": (0.6, (0.0, 0.045, 0.035)),
    "alpha": (1.0, (0.02, -0.055, 0.02)),
    "beta": (2.0, (-0.045, 0.0, 0.045)),
}
#: The range of each part's standard deviation in its largest channel, over the median channel's.
SIZES = {
    "blink": (1, 3),
    "heart": (0.3, 1),
    "line": (0.3, 2),
    "muscle": (0.5, 2),
    "rhythm": (0.5, 1),
}
#: Simulated waves of the brain that resemble artefacts: Gaussian phases as (delay in seconds, width
#: at half height, height), the mean and the spread of the intervals in seconds, and the dipole.
#: Heights are in the largest channel, over the median channel's standard deviation.
TRANSIENTS = {
    "sharp waves": ([(0, 0.08, -10)], (3, 0.3), (-0.055, 0.02, 0.0)),
    "frontal sharp waves": ([(0, 0.1, -10)], (3, 0.3), (-0.015, 0.055, 0.025)),
    "evoked responses": ([(0, 0.15, 2.5)], (1.5, 0.1), (0.0, -0.035, 0.045)),
    "periodic sharp waves": ([(0, 0.05, -8), (0.15, 0.15, 2)], (0.9, 0.03), (0.055, 0.0, 0.01)),
    "periodic spikes": ([(0, 0.03, -8), (0.14, 0.14, -4)], (0.7, 0.03), (0.0, 0.03, 0.04)),
    "triphasic waves": (
        [(-0.09, 0.06, -2), (0, 0.1, 6), (0.16, 0.14, -3)],
        (0.55, 0.05),
        (0.0, 0.04, 0.03),
    ),
}
ARTEFACTS = ["blink", "heart", "line", "muscle"]
ICLABEL = {
    "eye blink": "blink",
    "heart beat": "heart",
    "line noise": "line",
    "muscle artifact": "muscle",
    "channel noise": "channel",
}


@cache
def recording(name):
    return lagsep.read(DATA / FILES[name], sampling_rate=250 if name == "oset" else None)


@cache
def host(name):
    """Return MNE's description of a recording's scalp electrodes, and their high-passed rows."""
    whole = recording(name)
    montage = mne.channels.make_standard_montage("standard_1020")
    standard = {electrode.lower(): electrode for electrode in montage.ch_names}
    names = [standard.get(n.lower().removeprefix("eeg ").rstrip(".")) for n in whole.channel_names]
    columns = [column for column, electrode in enumerate(names) if electrode]
    rate = int(whole.sampling_rate)
    info = mne.create_info([names[column] for column in columns], rate, "eeg").set_montage(montage)
    rows = np.asarray(lagsep.highpass(whole.take(columns), 1))[: SECONDS * rate]
    return info, (rows - rows.mean(axis=0)) / np.median(rows.std(axis=0))


def points(name):
    return np.array([channel["loc"][:3] for channel in host(name)[0]["chs"]])


def waveform(donor, rate, rng, speed=1.0):
    name, channel, reference, band = donor
    rows, own_rate = np.asarray(recording(name)), recording(name).sampling_rate
    wave = rows[:, channel] - (0 if reference is None else rows[:, reference])
    wave = sosfiltfilt(butter(4, band, "bandpass", fs=own_rate, output="sos"), wave)
    ratio = Fraction(rate / own_rate / speed).limit_denominator(1000)
    wave = resample_poly(wave[int(own_rate) : -int(own_rate)], ratio.numerator, ratio.denominator)
    wave = np.resize(np.roll(wave, rng.integers(len(wave))), SECONDS * int(rate))
    return (wave - wave.mean()) / wave.std()


def blink_map(donor, name):
    """Carry the donor's own average blink over to another cap."""
    info, rows = host(donor)
    frontal = rows[:, info.ch_names.index("Fpz")]
    average = rows[frontal > np.quantile(frontal, 0.997)].mean(axis=0)
    return RBFInterpolator(points(donor), average, kernel="linear")(points(name))


def dipole_map(name, place, rng):
    """Return the field of a nearly radial dipole in MNE's layered sphere."""
    info, centre = host(name)[0], np.array([0.0, 0.0, 0.04])
    direction = place / np.linalg.norm(place) + 0.3 * rng.standard_normal(3)
    direction /= np.linalg.norm(direction)
    dipole = mne.Dipole([0], [centre + place], [1], [direction], [1])
    sphere = mne.make_sphere_model(centre, 0.095)
    return mne.make_forward_dipole(dipole, sphere, info)[0]["sol"]["data"][:, 0]


def artefact_map(kind, donor, name, rng):
    places = points(name)
    if kind == "blink":
        return blink_map(donor, name)
    if kind == "heart":  # A distant source's field is nearly uniform.
        return (places - places.mean(axis=0)) @ rng.standard_normal(3)
    if kind == "line":  # Each electrode's contact gives it a size of its own.
        return rng.lognormal(0, 0.7, len(places))
    # A muscle lies under one of the lowest electrodes, and reaches a few centimetres.
    under = places[rng.choice(np.argsort(places[:, 2])[: len(places) // 3])]
    return np.exp(-np.linalg.norm(places - under, axis=1) / rng.uniform(0.02, 0.04))


def contaminated(name, seed, average):
    """Return a recording, and the map of each part that was added with unit variance."""
    rng = np.random.default_rng(seed)
    info, rows = host(name)
    maps = {}
    for part in [*ARTEFACTS, *RHYTHMS]:
        kind = "rhythm" if part in RHYTHMS else part
        others = [donor for donor in DONORS[kind] if donor[0] != name]
        donor = others[rng.integers(len(others))]
        speed, place = RHYTHMS.get(part, (1.0, None))
        if place:
            weights = dipole_map(name, np.array(place), rng)
        else:
            weights = artefact_map(kind, donor[0], name, rng)
        maps[part] = weights / np.abs(weights).max() * rng.uniform(*SIZES[kind])
        rows = rows + np.outer(waveform(donor, info["sfreq"], rng, speed), maps[part])
    if average:
        rows = rows - rows.mean(axis=1, keepdims=True)
        maps = {part: weights - weights.mean() for part, weights in maps.items()}
    return mne.io.RawArray(2e-5 * rows.T, info), {part: 2e-5 * maps[part] for part in maps}


def with_transients(name, kind, seed, average):
    """Return a recording with one kind of the brain's waves added, and their map."""
    rng = np.random.default_rng(seed)
    info, rows = host(name)
    phases, (interval, spread), place = TRANSIENTS[kind]
    onsets = np.cumsum(interval * rng.normal(1, spread, round(SECONDS / interval)))
    since = np.arange(len(rows))[:, None] / info["sfreq"] - onsets
    wave = sum(
        height * np.exp2(-4 * ((since - delay) / width) ** 2).sum(axis=1)
        for delay, width, height in phases
    )
    weights = dipole_map(name, np.array(place), rng)
    weights = weights / weights.max()
    rows = rows + np.outer(wave, weights)
    if average:
        rows = rows - rows.mean(axis=1, keepdims=True)
        weights = weights - weights.mean()
    return mne.io.RawArray(2e-5 * rows.T, info), 2e-5 * weights


def transients_lost(seeds, method):
    """Yield how often `--remove blink,heart` would take half of each kind, for each judge."""
    lost = defaultdict(lambda: defaultdict(list))
    for name, kind, seed in product(HOSTS, TRANSIENTS, seeds):
        raw, weights = with_transients(name, kind, seed, average=seed % 2 == 1)
        ica = lagsep.mne.fit_ica(raw, **method)
        for judge, labels in judges(raw, ica):
            chosen = [at for at, names in enumerate(labels) if {"blink", "heart"} & set(names)]
            lost[judge][kind].append(share_removed(ica.separation_, chosen, weights) >= 0.5)
    for judge, kinds in lost.items():
        yield judge, *(f"{sum(runs)} of {len(runs)}" for runs in kinds.values())


def judges(raw, ica):
    """Yield each judge's name, and its labels for the components."""
    fit = ica.separation_
    yield "lagsep", lagsep.label(fit, raw)
    bare = lagsep.recording.as_recording(raw.get_data().T, raw.info["sfreq"])
    yield "lagsep, no names or positions", lagsep.label(replace(fit, layout=bare.layout), bare)
    if find_spec("mne_icalabel"):
        from mne_icalabel import label_components

        classes = label_components(raw, ica, "iclabel")["labels"]
        yield "ICLabel", [(ICLABEL[name],) if name in ICLABEL else () for name in classes]


def share_removed(fit, components, weights):
    left = weights - fit.mixing[:, components] @ fit.unmixing[components] @ weights
    return 1 - (left @ left) / (weights @ weights)


def scores(fit, labels, maps):
    """Say which artefacts are found, and what share of all that is removed is an added rhythm."""
    found = {}
    for artefact in ARTEFACTS:
        components = [at for at, names in enumerate(labels) if artefact in names]
        found[artefact] = share_removed(fit, components, maps[artefact]) >= 0.5
    labelled = [at for at, names in enumerate(labels) if names]
    removal = fit.mixing[:, labelled] @ fit.unmixing[labelled]
    rhythms = sum(np.sum((removal @ maps[rhythm]) ** 2) for rhythm in RHYTHMS)
    return found | {"rhythm": rhythms / np.sum(fit.mixing[:, labelled] ** 2) if labelled else 0.0}


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="for each recording and reference")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--method", help="in place of the default")
    options = parser.parse_args(arguments)
    if not DATA.is_dir():
        return
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    method = {"method": options.method} if options.method else {}
    results, separable = defaultdict(list), defaultdict(list)
    for name in HOSTS:
        for seed in range(options.first, options.first + 2 * options.seeds):
            raw, maps = contaminated(name, seed, average=seed % 2 == 1)
            ica = lagsep.mne.fit_ica(raw, **method)
            fit = ica.separation_
            for judge, labels in judges(raw, ica):
                results[judge].append(scores(fit, labels, maps))
            for artefact in ARTEFACTS:
                shares = [
                    share_removed(fit, [at], maps[artefact]) for at in range(len(fit.unmixing))
                ]
                separable[artefact].append(max(shares) >= 0.5)

    rows = []
    for judge, runs in results.items():
        found = [f"{np.mean([run[artefact] for run in runs]):.0%}" for artefact in ARTEFACTS]
        rhythms = [run["rhythm"] for run in runs]
        rows.append([judge, *found, f"{np.mean(rhythms):.2%}", f"{max(rhythms):.2%}"])
    held = [f"{np.mean(separable[artefact]):.0%}" for artefact in ARTEFACTS]
    rows.append(["One component holds it", *held, "", ""])
    header = [f"Found in {len(results['lagsep'])} fits", *ARTEFACTS]
    print_table([*header, "Rhythm in what is removed", "At worst"], rows)
    few = range(options.first, options.first + 4)
    print_table(["Taken as blink or heart", *TRANSIENTS], transients_lost(few, method))


if __name__ == "__main__":
    main(sys.argv[1:])
