"""The estimators: one file each, and the table of them."""

from lagsep.methods import acdc, averaged, deflation, hybrid, jade, likelihood, sensor_noise, sobi
from lagsep.methods.base import Method, Model, Settings

__all__ = ["METHODS", "Method", "Model", "Settings"]

METHODS: dict[str, Method] = {
    "time-frequency": sensor_noise.METHOD,
    "sobi": sobi.METHOD,
    "sobi-sym": sobi.METHOD,
    "tdsep": sobi.METHOD,
    "sobi-def": deflation.METHOD,
    "amuse": averaged.AMUSE,
    "tdsep-avg": averaged.METHOD,
    "acdc": acdc.METHOD,
    "tdsep-hybrid": hybrid.METHOD,
    "jade": jade.METHOD,
    "mle": likelihood.METHOD,
}
