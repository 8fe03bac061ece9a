"""Readers of the values that several commands' options take."""

from argparse import ArgumentTypeError


def seed(text: str) -> int:
    """Read a seed."""
    return _whole(text, 0)


def positive(text: str) -> int:
    """Read a count."""
    return _whole(text, 1)


def _whole(text: str, least: int) -> int:
    if not text.isdecimal() or int(text) < least:
        raise ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)
