"""Clean one stretch of a real recording by another's fit, with unnamed channels in any order."""

import warnings
from collections import Counter
from itertools import permutations

import numpy as np
from common import DATA, print_table

import lagsep

RECORDINGS = [
    "bci2000_64ch.edf",
    "biosemi_16ch_status.bdf",
    "eeglab_data.set",
    "eegmat_500hz.edf",
    "foetal_ecg.dat",
    "openbci_multi_annot.bdf",
    "oset_26ch.mat",
    "short_psg.edf",
]
OUTCOMES = ["Refused", "Warned", "Silent, within 10%", "Silent, further off"]


def orders(size, rng):
    as_fitted = np.arange(size)
    yield "As fitted", as_fitted
    for _ in range(3):
        swapped = as_fitted.copy()
        pair = rng.choice(size, 2, replace=False)
        swapped[pair] = pair[::-1]
        yield "Two swapped", swapped
    yield "Reversed", as_fitted[::-1]
    while ((shuffled := rng.permutation(size)) == as_fitted).all():
        pass
    yield "Shuffled", shuffled


def outcome(fit, data, order, component):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            cleaned = fit.remove(data[:, order], component)
        except lagsep.LagsepError as error:
            # Channels that have changed in size are refused in any order, and are not counted.
            return "Refused" if "fit's order" in str(error) else None
    if caught:
        return "Warned"
    errors = (cleaned - fit.remove(data, component)[:, order]).std(axis=0)
    return OUTCOMES[2 if (errors < 0.1 * data.std(axis=0)[order]).all() else 3]


def main():
    warnings.simplefilter("ignore", lagsep.LagsepWarning)
    rng = np.random.default_rng(0)
    counts = {}
    for name in RECORDINGS:
        stretches = np.array_split(np.asarray(lagsep.read(DATA / name)), 3)
        for n_components in (None, 2):
            fits = [lagsep.separate(part, n_components=n_components) for part in stretches]
            for fitted, other in permutations(range(3), 2):
                fit = fits[fitted]
                component = rng.integers(fit.n_components)
                for kind, order in orders(len(fit.mixing), rng):
                    result = outcome(fit, stretches[other], order, component)
                    counts.setdefault(kind, Counter())[result] += 1
    rows = [[kind, *(str(count[name]) for name in OUTCOMES)] for kind, count in counts.items()]
    print_table(["Order", *OUTCOMES], rows)


if __name__ == "__main__":
    main()
