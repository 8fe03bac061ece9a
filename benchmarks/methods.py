"""Each method's whole `separate` call against the whole job in R JADE and with pyRiemann."""

import warnings
from subprocess import TimeoutExpired

import numpy as np
from common import duration, mixture, print_table, race, ratio, time_in_r
from pyriemann.geometry.ajd import rjd

import lagsep

SAMPLES = 10_000
#: R is stopped after so many seconds.
PATIENCE = 31
#: Channels, and the number of lags for each.
SIZES = {3: 10, 17: 50, 32: 100}
#: Our arguments, and the same estimate in R.
METHODS = {
    "SOBI by Jacobi": ({"solver": "jacobi"}, "SOBI(x, {lags}, maxiter = 1000)"),
    "Deflation": ({"method": "sobi-def"}, 'SOBI(x, {lags}, method = "djd", maxiter = 10000)'),
    "AMUSE": ({"method": "amuse", "lags": 1}, "AMUSE(x, 1)"),
    "JADE": ({"method": "jade", "lags": "auto"}, "JADE(x, maxiter = 1000)"),
}


def heavy_tailed(channels):
    """Mix sources that every method can separate: coloured, and with a power that flickers."""
    data = mixture(channels, SAMPLES)
    fit = lagsep.separate(data, 12)
    gains = np.random.default_rng(1).uniform(0.1, 1, data.shape) ** 2
    return (fit.sources(data) * gains) @ fit.mixing.T


def with_pyriemann(data, lags):
    """Do SOBI as a user of pyRiemann would: whiten, multiply, and call its Jacobi solver."""
    centred = data - data.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(data))
    white = centred @ (whitener := axes / np.sqrt(variances))
    stack = np.array([white[:-k].T @ white[k:] / (len(data) - k) for k in range(1, lags + 1)])
    return whitener @ rjd((stack + stack.mT) / 2, eps=1e-7, n_iter_max=1000)[0]


def against_r(sizes):
    for name, (arguments, call) in METHODS.items():
        for channels, lags in sizes.items():
            data = heavy_tailed(channels) if name == "JADE" else mixture(channels, SAMPLES)
            ours = time_ours(data, **{"lags": lags, **arguments})
            try:
                theirs, over = time_in_r(call.format(lags=lags), data, 0.5, PATIENCE), ""
            except TimeoutExpired:
                theirs, over = PATIENCE - 1, "over "  # R starts in well under a second.
            yield (
                name,
                channels,
                duration(ours),
                over + duration(theirs),
                over + ratio(theirs, ours),
            )


def against_pyriemann(sizes):
    for channels, lags in sizes.items():
        data = mixture(channels, SAMPLES)
        ours, theirs = race(
            lambda data=data, lags=lags: lagsep.separate(data, lags, solver="jacobi"),
            lambda data=data, lags=lags: with_pyriemann(data, lags),
            budget=0.7,
        )
        yield channels, duration(ours), duration(theirs), ratio(theirs, ours)


def against_sobi(sizes):
    """Time what no peer has, in units of the default fit."""
    others = [{"solver": "fixed-point"}, {"method": "acdc"}, {"method": "tdsep-hybrid"}]
    for arguments in others:
        for channels, lags in sizes.items():
            data = mixture(channels, SAMPLES)
            ours, usual = time_ours(data, lags=lags, **arguments), time_ours(data, lags=lags)
            yield *arguments.values(), channels, duration(ours), ratio(ours, usual)


def time_ours(data, **arguments):
    return race(lambda: lagsep.separate(data, **arguments), budget=0.3)[0]


def main(sizes=SIZES):
    warnings.simplefilter("ignore", lagsep.LagsepWarning)
    print(f"{SAMPLES:,} samples; lags by number of channels: {sizes}\n")
    print_table(["Method", "Channels", "lagsep", "R JADE", "Faster by"], against_r(sizes))
    print_table(["Channels", "Jacobi", "pyRiemann rjd", "Faster by"], against_pyriemann(sizes))
    print_table(["Method", "Channels", "lagsep", "Times SOBI"], against_sobi(sizes))


if __name__ == "__main__":
    main()
