"""Remove blinks from real EEG with one command, beside the usual script of MNE with Picard."""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import DATA, duration, print_table, race, ratio
from scipy.signal import butter, find_peaks, sosfiltfilt

import lagsep

#: Each recording's channel above the eyes, and its occipital ones.
RECORDINGS = {
    "eeglab_data.set": ("FPz", ["O1", "Oz", "O2"]),
    "bci2000_64ch.edf": ("Fpz.", ["O1..", "Oz..", "O2.."]),
}
#: The steps of MNE's tutorial on ICA, with a channel at the forehead standing in for an EOG.
MNE_SCRIPT = """
import sys
import mne
source, target, frontal, seed = sys.argv[1:]
mne.set_log_level("error")
raw = mne.io.read_raw(source, preload=True)
filtered = raw.copy().filter(1.0, None)
ica = mne.preprocessing.ICA(method="picard", random_state=int(seed)).fit(filtered)
ica.exclude, _ = ica.find_bads_eog(filtered, ch_name=frontal)
ica.apply(raw).save(target, overwrite=True)
"""


def call(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def with_lagsep(source, target, options=()):
    call("-m", "lagsep", "clean", source, "--remove", "blink", "-o", target, *options)


def with_mne(source, target, frontal, seed=0):
    call("-c", MNE_SCRIPT, source, target, frontal, seed)


def copy_as_fif(name, average, target):
    import mne

    raw = mne.io.read_raw(DATA / name, preload=True, verbose="error")
    if average:
        raw.set_eeg_reference(verbose="error")
    raw.save(target, overwrite=True, verbose="error")


def scores(before, after, frontal, occipital):
    """Return the shares of the blink left, and of the alpha kept: in all, and between blinks.

    Last is the share of the alpha band that is the average blink's own, before cleaning.
    """
    before, after = lagsep.read(before), lagsep.read(after)
    rate = before.sampling_rate

    def band(recording, channels, low, high):
        sections = butter(4, (low, high), "bandpass", fs=rate, output="sos")
        return sosfiltfilt(sections, np.asarray(recording.select(channels)), axis=0)

    smooth = band(before, [frontal], 1, 10)[:, 0]
    reach = round(0.5 * rate)
    peaks, _ = find_peaks(smooth, height=0.4 * np.quantile(smooth, 0.9995), distance=reach)
    peaks = peaks[(peaks >= reach) & (peaks < len(smooth) - reach)]
    around = peaks[:, None] + np.arange(-reach, reach)
    blinks = [np.asarray(one.select([frontal]))[around, 0].mean(axis=0) for one in (before, after)]
    # In an average reference, blinks have power of their own at the back and in the alpha band.
    between = np.ones(len(smooth), bool)
    between[around[:, reach // 2 : -reach // 2]] = False
    old, new = (band(one, occipital, 8, 12) ** 2 for one in (before, after))
    average = band(before, occipital, 8, 12)[around].mean(axis=0)
    return (
        blinks[1].std() / blinks[0].std(),
        new.sum() / old.sum(),
        new[between].sum() / old[between].sum(),
        len(peaks) * np.sum(average**2) / old.sum(),
    )


def span(values):
    low, high = f"{min(values):.1%}", f"{max(values):.1%}"
    return low if low == high else f"{low} to {high}"


def quality(folder, seeds, options):
    for name, (frontal, occipital) in RECORDINGS.items():
        for reference in "own", "average":
            stem = f"{Path(name).stem}-{reference}"
            copy_as_fif(name, reference == "average", source := folder / f"{stem}_raw.fif")
            with_lagsep(source, target := folder / "lagsep_raw.fif", options)
            *ours, of_blinks = scores(source, target, frontal, occipital)
            theirs = []
            for seed in range(seeds):
                if not (target := folder / f"{stem}-mne{seed}_raw.fif").exists():
                    with_mne(source, target, frontal, seed)
                theirs.append(scores(source, target, frontal, occipital)[:-1])
            pairs = zip(ours, zip(*theirs, strict=True), strict=True)
            cells = [cell for own, other in pairs for cell in (f"{own:.1%}", span(other))]
            yield name, reference, *cells, f"{of_blinks:.1%}"


def speed(folder, options):
    source = DATA / (name := "bci2000_64ch.edf")
    ours, theirs = race(
        partial(with_lagsep, source, folder / "timed.edf", options),
        partial(with_mne, source, folder / "timed_raw.fif", RECORDINGS[name][0]),
        budget=10,
    )
    row = [name, duration(ours), duration(theirs), ratio(theirs, ours)]
    print_table(["Start to finish", "lagsep", "MNE with Picard", "Faster by"], [row])


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="of Picard's start")
    parser.add_argument("--keep", type=Path, help="a folder that keeps MNE's results for next time")
    parser.add_argument("--no-timing", action="store_true")
    given, options = parser.parse_known_args(arguments)  # The others go to lagsep.
    if not DATA.is_dir():
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        header = ["Recording", "Reference", "Blink left", "MNE", "Alpha band kept", "MNE"]
        header += ["Between blinks", "MNE", "Blinks' share of the band"]
        print_table(header, quality(folder, given.seeds, options))
        if not given.no_timing:
            speed(folder, options)


if __name__ == "__main__":
    main(sys.argv[1:])
