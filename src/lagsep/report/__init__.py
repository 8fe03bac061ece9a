"""A separation as one HTML page that works offline. It is drawn without Matplotlib."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import jinja2

from lagsep.display import printable
from lagsep.errors import LagsepError, counted, listing
from lagsep.labels import Findings, examine
from lagsep.labels.references import references_of
from lagsep.plot.digest import as_fitted
from lagsep.plot.weighting import Weights
from lagsep.report import commands, words
from lagsep.report.cards import Cards
from lagsep.report.matrix import Matrix
from lagsep.separation import Separation
from lagsep.storage import PathLike, whole_file
from lagsep.version import __version__

if TYPE_CHECKING:
    from lagsep.inference import Inference, Pattern

__all__ = ["write_report"]


def write_report(
    path: PathLike,
    separation: Separation,
    recording: Any,
    *,
    inference: "Inference | None" = None,
    pattern: "Pattern | None" = None,
    clean_command: Sequence[str] | None = None,
    command: Sequence[str] | None = None,
    title: str | None = None,
    findings: Findings | None = None,
) -> None:
    """Write a page that shows each component, and how far to trust it.

    Parameters
    ----------
    path : path-like
        Where to write. The file appears whole or not at all.
    separation : Separation
    recording : array of shape (samples, channels), or any data that `separate` takes
        The data of the fit. They are read block by block.
    inference : Inference, optional
        Adds error bars.
    pattern : Pattern, optional
        Adds zeros, and the error bars that they came from.
    clean_command : sequence of str, optional
        The arguments of a ``lagsep clean`` call, to which the page appends ``--remove`` and the
        ticked components. By default the page builds a call of `Separation.remove`.
    command : sequence of str, optional
        The arguments that reproduce the run. By default the page shows the Python calls.
    title : str, optional
    findings : lagsep.labels.Findings, optional
        The components' labels and beats, if they have been found already.
    """
    weights = Weights.of(pattern or inference or separation)
    if weights.fit is not separation or (inference or weights.inference) is not weights.inference:
        raise LagsepError("The inference and the pattern must come from the separation given.")
    data = as_fitted(separation, recording)
    findings = findings or examine(separation, data, references_of(recording))
    with whole_file(path) as scratch:
        cards = Cards.of(weights, data, findings)
        script = _template("report.js")
        page = (
            _environment()
            .get_template("report.html")
            .render(
                title=title or "Sources in the recording",
                fit=separation,
                weights=weights,
                pattern=pattern,
                cards=cards,
                matrix=Matrix.of(weights),
                reading=words.reading(weights, data),
                trust=words.trust(weights),
                findings=words.findings(findings, [card.number for card in cards.items]),
                removal=commands.removal(clean_command),
                reproduction=commands.reproduction(command, weights),
                settings=commands.settings(weights),
                version=__version__,
                script=script,
                script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
                style=_template("report.css"),
            )
        )
        # The name of a file can hold bytes that are no characters.
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace", newline="\n")


def _template(name: str) -> str:
    return (files(__name__) / "templates" / name).read_text(encoding="utf-8")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_template),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(counted=counted, listing=listing, printable=printable)
    return environment
