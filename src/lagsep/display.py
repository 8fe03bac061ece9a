"""Summaries, as plain text for a terminal and as HTML for a notebook."""

import textwrap
from collections.abc import Iterable, Sequence
from html import escape

_WIDTH = 100
_MOST_MEMBERS = 5
_SIDES = {"<": "left", ">": "right"}


class Text(str):
    """Plain text that a notebook shows as its `html`."""

    html: str

    def _repr_html_(self) -> str:
        # Without these classes, Jupyter would typeset a channel called $x$ as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.html}</div>'


class Summarised:
    """A result that `print` and a notebook show as its `summary`, and `repr` as its `headline`."""

    def headline(self) -> str:
        """Say in a line or two what the result is."""
        raise NotImplementedError

    def summary(self) -> str:
        """Describe the result for a person to read."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {'. '.join(self.headline().splitlines())}>"

    def __str__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return as_html(self.summary())


def table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> Text:
    """Lay out rows under a header. `align` has a "<" or ">" for each column."""
    cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]

    def markup(row: list[str], tag: str) -> str:
        return "<tr>{}</tr>".format(
            "".join(
                f'<{tag} style="text-align:{_SIDES[side]}">{_escaped(cell)}</{tag}>'
                for cell, side in zip(row, align, strict=True)
            )
        )

    body = "".join(markup(row, "td") for row in cells[1:])
    return _text(
        "\n".join("  ".join(map("{:{}{}}".format, row, align, widths)).rstrip() for row in cells),
        f"<table><thead>{markup(cells[0], 'th')}</thead><tbody>{body}</tbody></table>",
    )


def bullets(title: str, sentences: Iterable[str]) -> Text:
    """List sentences under a title, or return nothing if there are none."""
    if not (items := [printable(sentence) for sentence in sentences]):
        return _text("", "")
    lines = [
        textwrap.fill(item, _WIDTH, initial_indent="- ", subsequent_indent="  ") for item in items
    ]
    listed = "".join(f"<li>{_escaped(item)}</li>" for item in items)
    return _text("\n".join([title, *lines]), f"<p><b>{_escaped(title)}</b></p><ul>{listed}</ul>")


def wrapped(sentences: str) -> Text:
    """Break a long paragraph into lines for a terminal. A notebook does that by itself."""
    return _text(textwrap.fill(sentences, _WIDTH), f"<p>{_escaped(sentences)}</p>")


def paragraphs(*parts: str) -> Text:
    """Join the parts that are not empty, with blank lines between."""
    kept = [part for part in parts if part]
    blocks = (part.html if isinstance(part, Text) else f"<p>{_escaped(part)}</p>" for part in kept)
    return _text("\n\n".join(kept), "".join(blocks))


def as_html(text: str) -> str:
    """Return a summary as a notebook shows it."""
    return paragraphs(text)._repr_html_()


def figure(value: float, digits: int = 3) -> str:
    """Write a number to a few digits, with an exponent only if it is very large or small."""
    return f"{float(f'{value:.{digits}g}') + 0.0:,g}".replace("-", "−")


def joined(members: Sequence[int]) -> str:
    """Write a group of components in a few characters: "1+6", or "3 + 39 more"."""
    if len(members) > _MOST_MEMBERS:
        return f"{members[0]} + {len(members) - 1} more"
    return "+".join(map(str, members))


def printable(text: str) -> str:
    """Escape control characters, so that a channel's name cannot drive a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _text(plain: str, html: str) -> Text:
    text = Text(plain)
    text.html = html
    return text


def _escaped(text: str) -> str:
    return escape(text).replace("\n", "<br>")
