"""Plain-text tables for summaries."""

import textwrap
from collections.abc import Iterable, Sequence

_WIDTH = 100


def table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> str:
    """Lay out rows under a header. `align` has a "<" or ">" for each column."""
    cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map("{:{}{}}".format, row, align, widths)).rstrip() for row in cells)


def bullets(title: str, sentences: Iterable[str]) -> str:
    """List sentences under a title, or return nothing if there are none."""
    lines = [
        textwrap.fill(printable(sentence), _WIDTH, initial_indent="- ", subsequent_indent="  ")
        for sentence in sentences
    ]
    return "\n".join([title, *lines]) if lines else ""


def paragraphs(*parts: str) -> str:
    """Join the parts that are not empty, with blank lines between."""
    return "\n\n".join(part for part in parts if part)


def figure(value: float, digits: int = 3) -> str:
    """Write a number to a few digits, with an exponent only if it is very large or small."""
    return f"{float(f'{value:.{digits}g}') + 0.0:,g}".replace("-", "−")


def printable(text: str) -> str:
    """Escape control characters, so that a channel's name cannot drive a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
