"""Convolutive separation beside pyroomacoustics' AuxIVA and ILRMA, at 50 iterations each.

    python benchmarks/rooms.py [accuracy] [trust] [counts] [paths] [hour]
        [--seed N] [--speech FOLDER]

The defaults were tuned on the rooms of seeds 0 to 2. Another seed gives other rooms and places,
and another folder of 16 kHz FLAC files gives other talkers.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import room_cases as cases
import soundfile
from common import DATA, duration, print_table, ratio
from scipy.signal import resample_poly

import lagsep

#: The peers' frame. They take it as a setting, and ILRMA is also run with twice this.
FRAME = 4096


def separate(mixture):
    return lagsep.separate_convolutive(mixture, sampling_rate=cases.RATE)


def ours(mixture):
    return separate(mixture).images(mixture)[:, :, 0]


def groups(speech, seed):
    yield "Live room, all pairs", list(cases.live())
    yield "Measured room", list(cases.measured(speech, seed))
    simulated = list(cases.simulated(speech, seed))
    for count in (2, 3, 4):
        yield f"Simulated, {count} talkers", [case for case in simulated if len(case[1]) == count]


def accuracy(speech, seed):
    methods = {
        "AuxIVA": lambda mixture: cases.peer("AuxIVA", mixture, FRAME),
        "ILRMA": lambda mixture: cases.peer("ILRMA", mixture, FRAME),
        "ILRMA, long frames": lambda mixture: cases.peer("ILRMA", mixture, 2 * FRAME),
        "lagsep": ours,
    }

    def score(method, images):
        start = time.perf_counter()
        estimates = method(images.sum(axis=0))
        seconds = time.perf_counter() - start
        return cases.gain(images, estimates), seconds

    def row(name, scores):
        gains, seconds = np.transpose(scores, (2, 1, 0))
        means = [f"{value:.1f}" for value in gains.mean(axis=1)]
        least = f"{(gains[-1] - gains[1]).min():+.1f}"
        speed = ratio(seconds[1].mean(), seconds[-1].mean())
        return [name, len(scores), *means, least, duration(seconds[-1].mean()), speed]

    def rows():
        everything = []
        for name, group in groups(speech, seed):
            scores = [[score(method, images) for method in methods.values()] for _, images in group]
            everything += scores
            yield row(name, scores)
        yield row("All", everything)

    ours(next(cases.live())[1].sum(axis=0))  # Imports are not timed.
    print("Mean gain in signal-to-distortion ratio, in dB\n")
    print_table(["Room", "Cases", *methods, "Least lead on ILRMA", "Time", "Speed-up"], rows())


def trust(speech, seed):
    rng = np.random.default_rng(seed)
    crowded = [
        ("", cases.shoebox(rng.permutation(speech)[:3], 2, reverberation, rng))
        for reverberation in [0.1, 0.2, 0.3, 0.5] * 3
    ]

    def row(name, group):
        claimed, true, warned = [], [], 0
        for _, images in group:
            room = separate(images.sum(axis=0))
            powers = np.array([room.sources(image).var(axis=0) for image in images])
            true += list(10 * np.log10(powers.sum(axis=0) / powers.max(axis=0) - 1))
            claimed += list(room.diagnostics.interference_db)
            warned += bool(room.warnings)
        errors = np.subtract(claimed, true)
        medians = [f"{np.median(values):.0f}" for values in (true, claimed)]
        spread = f"{errors.min():+.0f} to {errors.max():+.0f}"
        return [name, *medians, spread, f"{warned} of {len(group)}"]

    print("Interference of each source, in dB\n")
    named = [*groups(speech, seed), ("Three talkers, two microphones", crowded)]
    header = ["Room", "True, median", "Claimed, median", "Claimed less true", "Called a failure"]
    print_table(header, (row(*group) for group in named))


def counts(speech, seed):
    rng = np.random.default_rng(seed)

    def row(reverberation):
        errors = []
        for talkers, microphones in [(2, 3), (2, 5), (2, 8), (3, 5), (3, 8), (4, 5), (4, 8)]:
            gains = 10 ** (rng.uniform(-5, 5, (talkers, 1)) / 20)
            signals = gains * rng.permutation(speech)[:talkers]
            mixture = cases.shoebox(signals, microphones, reverberation, rng).sum(axis=0)
            mixture += 0.01 * mixture.std() * rng.standard_normal(mixture.shape)
            room = lagsep.separate_convolutive(mixture, sampling_rate=cases.RATE)
            errors.append(room.n_components - talkers)
        return [f"{reverberation} s", *(np.sum(np.sign(errors) == sign) for sign in (0, 1, -1))]

    print("The count of 2 to 4 talkers, up to 10 dB apart, with spare microphones\n")
    print_table(["Reverberation", "Right", "Too high", "Too low"], map(row, [0.2, 0.4, 0.6]))


def paths(speech, seed):
    rng = np.random.default_rng(seed)

    def trial(noise):
        count = rng.choice([2, 2, 3])
        signals = [np.roll(one, rng.integers(len(one))) for one in rng.permutation(speech)[:count]]
        delays = rng.uniform(0, rng.choice([3, 10, 40]), (count, count))
        gains = np.where(np.eye(count), 1, rng.uniform(0.5, 0.9, (count, count)))
        mixture = cases.free_field(np.array(signals)[:, : 5 * cases.RATE], gains, delays)
        found = separate(mixture + noise * rng.standard_normal(mixture.shape)).paths
        # Each source is loudest at the microphone of its own number.
        true_delays = (delays - delays.diagonal())[:, found.nearest]
        true_levels = 20 * np.log10(gains)[:, found.nearest]
        far = np.arange(count)[:, None] != found.nearest
        return np.column_stack(
            [
                np.abs(found.delays - true_delays)[far],
                covers(found.delay_intervals(), true_delays)[far],
                np.abs(found.levels - true_levels)[far],
                covers(found.level_intervals(), true_levels)[far],
            ]
        )

    def covers(interval, truth):
        return (interval[0] <= truth) & (truth <= interval[1])

    def row(name, noise):
        delay, delay_covered, level, level_covered = np.vstack([trial(noise) for _ in range(40)]).T
        delays = [f"{np.median(delay):.4f}", f"{delay.max():.3f}", f"{delay_covered.mean():.0%}"]
        return [name, len(delay), *delays, f"{level.max():.2f}", f"{level_covered.mean():.0%}"]

    print("Errors of delays (samples) and levels (dB) without echoes, and 95% intervals\n")
    header = ["Noise", "Paths", "Delay, median", "Worst", "Covered", "Level, worst", "Covered"]
    print_table(header, (row(*case) for case in [("None", 0), ("-40 dB", 0.01)]))


_SEPARATE_FILE = """
import sys, lagsep
recording = lagsep.read(sys.argv[1])
room = lagsep.separate_convolutive(recording)
lagsep.write(sys.argv[2], room.stream_sources(recording))
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def hour(speech, seed):
    piece = resample_poly(next(cases.live())[1].sum(axis=0), 3, 1)
    piece *= 0.5 / np.abs(piece).max()

    def row(minutes):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "room.wav")
            with soundfile.SoundFile(path, "w", 48_000, 2, "PCM_16") as file:
                for _ in range(6 * minutes):
                    file.write(piece)
            command = [sys.executable, "-c", _SEPARATE_FILE, path, path.with_suffix(".npy")]
            start = time.perf_counter()
            before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
            peak = int(subprocess.run(command, capture_output=True, check=True).stdout)
            used = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
            return [minutes, duration(time.perf_counter() - start), duration(used), peak // 1024]

    print("Fitting 48 kHz stereo and writing its sources\n")
    print_table(["Minutes", "Time", "CPU time", "Peak memory, MB"], map(row, [15, 30, 60]))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, trust, counts, paths, hour)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--speech", type=Path, default=DATA / "speech")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", lagsep.LagsepWarning)
    for name in arguments.parts or parts:
        parts[name](cases.talkers(arguments.speech), arguments.seed)
