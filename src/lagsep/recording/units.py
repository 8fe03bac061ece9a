"""The many spellings of one unit."""

#: Each unit of voltage in volts, and how else files spell it. The second mu is the Greek letter.
_VOLTAGES = {
    "V": (1.0, "v volt volts"),
    "mV": (1e-3, "mv millivolt millivolts"),
    "µV": (1e-6, "uV uv UV μV µv μv microvolt microvolts"),
    "nV": (1e-9, "nv nanovolt nanovolts"),
}
_USUAL = {other: unit for unit, (_, others) in _VOLTAGES.items() for other in others.split()}


def usual_spelling(unit: str) -> str:
    """Spell a voltage as V, mV, µV or nV. Any other unit stays as it is."""
    return _USUAL.get(unit, unit)


def in_volts(unit: str) -> float | None:
    """Return the size of a unit in volts, or None if it is no voltage."""
    size, _ = _VOLTAGES.get(usual_spelling(unit), (None, ""))
    return size


def conversion(unit: str, wanted: str) -> float | None:
    """Return the factor from one unit of voltage to another, or None if either is no voltage."""
    size = in_volts(unit)
    wanted_size = in_volts(wanted)
    return size / wanted_size if size and wanted_size else None


def same_unit(first: str, second: str) -> bool:
    """Say whether two spellings mean one unit."""
    return _plain(first) == _plain(second)


def _plain(unit: str) -> str:
    return usual_spelling(unit).replace("µ", "u").replace("μ", "u")
