"""Readers of the values that several commands' options take."""

from argparse import ArgumentTypeError


def seed(text: str) -> int:
    """Read a seed."""
    return _whole(text, 0)


def positive(text: str) -> int:
    """Read a count."""
    return _whole(text, 1)


def hertz(text: str) -> float:
    """Read a frequency, with or without its unit."""
    try:
        return float(text.lower().removesuffix("hz"))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number of hertz, such as 0.5 or 250") from None


def _whole(text: str, least: int) -> int:
    if not text.isdecimal() or int(text) < least:
        raise ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)
