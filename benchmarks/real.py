"""Set the default's accuracy on real recordings beside SOBI's and that of four peers.

Usage: python benchmarks/real.py [RUNS] [CACHE]

The methods have their defaults, but UwedgeICA gets 20 partitions and 6 lags, since its default of
two partitions and no lag separates nothing here. AMICA is so slow that it sees only the first draw.

With a folder as CACHE, the peers' results are kept there for the next run.
"""

import sys
import warnings
from functools import partial

import numpy as np
import recordings
from common import DATA, print_table
from coroica import UwedgeICA
from jamica import amica
from joblib import Memory
from picard import picard
from recordings import EEG, decibels, eeg
from scipy.signal import resample_poly
from sklearn.decomposition import FastICA

import lagsep


def ours(method, data):
    return lagsep.separate(data, method=method).unmixing


def end_to_end(data):
    """Join epochs, each centred, for a peer that knows no seams."""
    return (data - data.mean(axis=-2, keepdims=True)).reshape(-1, data.shape[-1])


def with_picard(data):
    whitener, rotation, _ = picard(end_to_end(data).T, random_state=0)
    return rotation @ whitener


def with_fast_ica(data):
    return FastICA(random_state=0).fit(end_to_end(data)).components_


def with_amica(data):
    data = end_to_end(data)
    whitener, rotation, _ = amica(data.T / data.std(), whiten=True, random_state=0)
    return rotation @ whitener


def with_uwedge(data):
    data = end_to_end(data)
    peer = UwedgeICA(partitionsize=len(data) // 20, timelags=[1, 2, 3, 5, 8, 12], tol=1e-8)
    return peer.fit(data / data.std()).V_


OURS = {"lagsep": partial(ours, "auto"), "SOBI": partial(ours, "sobi")}
PEERS = {"Picard": with_picard, "FastICA": with_fast_ica, "AMICA": with_amica}
PEERS |= {"UwedgeICA": with_uwedge}


def added_waveforms(methods, runs, smooth):
    for name in EEG:
        errors = []
        for seed in range(runs):
            waves, maps = recordings.with_waveforms(name, seed, smooth)
            data = eeg(name) + waves @ maps.T
            found = [recordings.projection_error(fit(data), data, waves, maps) for fit in methods]
            errors.append([*found, recordings.best_filter_error(data, waves)])
        yield name, *(f"{each:.1f}" for each in decibels(errors).mean(axis=0))


def halves(methods, runs):
    totals = np.zeros(len(methods))
    for name in EEG:
        cuts = [recordings.halves(eeg(name), seed) for seed in range(runs)]
        counts = [
            np.mean([recordings.found_by_both(fit(a), fit(b), eeg(name)) for a, b in cuts])
            for fit in methods
        ]
        totals += counts
        yield name, *(f"{each:.1f}" for each in counts)
    yield "Sum", *(f"{each:.1f}" for each in totals)


def unprepared(runs):
    """Fit recordings as they are and once prepared, and judge both on the prepared data."""

    def filtered(name, waves, maps):
        return eeg(name, None) + waves @ maps.T, eeg(name) + waves @ maps.T, waves

    def decimated(name, waves, maps):
        data = eeg(name) + waves @ maps.T
        return data, resample_poly(data, 1, 4), resample_poly(waves, 1, 4)

    def oversampled(name, waves, maps):
        data = resample_poly((eeg(name) + waves @ maps.T)[:10_000], 20, 1)
        data += 0.1 * data.std() * np.random.default_rng(0).standard_normal(data.shape)
        return data, resample_poly(data, 1, 20), waves[:10_000]

    cases = [(f"{name}, with its drift", name, filtered) for name in EEG]
    cases += [("eegmat_500hz, not decimated by 4", "eegmat_500hz", decimated)]
    cases += [("eeglab_data, oversampled 20 times with noise", "eeglab_data", oversampled)]
    for title, name, prepare in cases:
        errors = []
        for seed in range(runs):
            waves, maps = recordings.with_waveforms(name, seed, smooth=True)
            raw, prepared, waves = prepare(name, waves, maps)
            fits = [ours("auto", raw), ours("auto", prepared), ours("sobi", raw)]
            errors.append([recordings.projection_error(fit, prepared, waves, maps) for fit in fits])
        yield title, *(f"{each:.1f}" for each in decibels(errors).mean(axis=0))


def main(runs=4, cache=None):
    if not DATA.is_dir():
        sys.exit("The real recordings are not at hand. Set LAGSEP_DATA to their folder.")
    warnings.simplefilter("ignore")
    runs = int(runs)
    memory = Memory(cache, verbose=0)
    methods = OURS | {name: memory.cache(peer) for name, peer in PEERS.items()}
    fits = list(methods.values())

    print("The foetus over the mother, in dB\n")
    ratios = [recordings.foetus_over_mother(fit(recordings.foetal_ecg())) for fit in fits]
    print_table(list(methods), [[f"{each:.1f}" for each in decibels(ratios)]])
    print("Unprepared recordings: error of the added waveforms' back-projections, in dB\n")
    print_table(["Recording", "lagsep", "lagsep, prepared", "SOBI"], unprepared(runs))

    with_amica_only = {name: methods[name] for name in ("lagsep", "AMICA")}
    del methods["AMICA"]
    for compared, draws in (methods, runs), (with_amica_only, 1):
        fits = list(compared.values())
        for kind, smooth in ("smooth", True), ("random", False):
            print(f"Error of the back-projections with {kind} maps, in dB. Draws: {draws}\n")
            header = ["Recording", *compared, "Best linear filter"]
            print_table(header, added_waveforms(fits, draws, smooth))
        print(f"Components that both halves find. Draws: {draws}\n")
        print_table(["Recording", *compared], halves(fits, draws))


if __name__ == "__main__":
    main(*sys.argv[1:])
