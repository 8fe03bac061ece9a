"""The estimators: one file each, and the table of them."""

from lagsep.methods import averaged, sobi
from lagsep.methods.base import Method, Problem

__all__ = ["METHODS", "Method", "Problem"]

METHODS: dict[str, Method] = {
    "sobi": sobi.METHOD,
    "sobi-sym": sobi.METHOD,
    "tdsep": sobi.METHOD,
    "amuse": averaged.AMUSE,
    "tdsep-avg": averaged.METHOD,
}
