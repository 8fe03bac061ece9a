"""Maximum likelihood against SOBI and the Cramér-Rao bound."""

import numpy as np
from numpy.random import Generator

from lagsep.fitting import separate
from lagsep.inference import cramer_rao_bound
from lagsep.metrics import minimum_distance_index
from lagsep.reproduce.statistics import mean, median, ratio_of_means, ratio_of_medians
from lagsep.reproduce.study import Labels, Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import LAGS, SAMPLES
from lagsep.simulate import Mixture, mix, mixture

_SIMULATED = ("ar4", "mixed", "8", "12", "20")


def cases(material: Material) -> list[Labels]:
    """List the simulated sources, and the user's sounds as they are and out of step."""
    return grid(sources=_SIMULATED + (("sounds", "shifted") if material.sounds else ()))


def _draw(rng: Generator, material: Material, sources: str) -> Mixture:
    if sources in _SIMULATED:
        return mixture(int(sources) if sources.isdecimal() else sources, SAMPLES, rng=rng)
    length = min(map(len, material.sounds))
    # As they are, the sounds have the same chance correlation in every run.
    shifts = rng.integers(length, size=len(material.sounds)) * (sources == "shifted")
    sounds = [
        np.roll(sound[:length], by) for sound, by in zip(material.sounds, shifts, strict=True)
    ]
    return mix(np.column_stack([*sounds, rng.standard_normal(length)]), rng=rng)


def _bound(truth: Mixture, reach: int = 128) -> float:
    """Sum the bound, from autocorrelations that go on until they have died out."""
    known = truth.autocorrelations(reach)
    if np.abs(known[:, -16:]).max() > 1e-7:
        return _bound(truth, 4 * reach)
    return cramer_rao_bound(known).sum()


def trial(rng: Generator, material: Material, sources: str) -> Records:
    """Fit one mixture three ways. Random sources are new in each run, and so is their bound."""
    truth = _draw(rng, material, sources)
    fits = {
        f"sobi, {LAGS} lags": separate(truth.data, LAGS),
        "sobi": separate(truth.data, method="sobi"),
        "mle": separate(truth.data, method="mle"),
    }
    indices = {
        name: minimum_distance_index(fit.unmixing, truth.mixing) for name, fit in fits.items()
    }
    best = indices["mle"]
    for name, index in indices.items():
        yield {"method": name, "index": index}
        if name != "mle":
            yield {"method": name, "medians": (index, best), "squares": (index**2, best**2)}
    if truth.processes:
        scale = SAMPLES * (len(truth.processes) - 1) / _bound(truth)
        yield from ({"method": name, "bound": scale * i**2} for name, i in indices.items())


def notes(material: Material, _: list[Labels]) -> list[str]:
    """Say what the numbers among the sources mean, and what is done with sounds."""
    sounds = "The sounds are mixed with one source of white noise."
    return [
        "A number stands for so many random AR(4) sources.",
        sounds if material.sounds else "Give --sounds FILE... to try real sounds too.",
    ]


STUDY = Study(
    "maximum likelihood against SOBI and the Cramer-Rao bound",
    cases,
    trial,
    {
        "bound": Measure("Mean of the squared index over its Cramér-Rao bound", mean, 1),
        "index": Measure("Median minimum distance index", median, log=True),
        "squares": Measure("Mean squared index over that of mle", ratio_of_means, drawn=False),
        "medians": Measure("Median index over that of mle", ratio_of_medians, drawn=False),
    },
    repetitions=500,
    across="method",
    x="sources",
    series="method",
    takes="sounds",
    notes=notes,
)
