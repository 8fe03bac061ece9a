"""A separation as one HTML page that works offline.

`digest` reads the recording once. The page's text is rendered from `rows` and `words`, and its
charts are drawn in the browser: by `scripts/`, from the numbers in `payload`. `uplot/` holds the
files of uPlot 1.6.32 as they were published, under their own licence.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lagsep.errors import LagsepError
from lagsep.labels import Findings, examine
from lagsep.labels.references import references_of
from lagsep.plot.blocks import check_not_empty
from lagsep.plot.head import Head
from lagsep.plot.weighting import Weights
from lagsep.report import commands, words
from lagsep.report.digest import Digest
from lagsep.report.page import resource, write_page
from lagsep.report.payload import payload
from lagsep.report.rows import listed, rows_of
from lagsep.separation import Separation
from lagsep.storage import PathLike

if TYPE_CHECKING:
    from lagsep.inference import Inference, Pattern

__all__ = ["write_report"]

#: The page's scripts. Each uses only those before it.
_SCRIPTS = ["data", "state", "charts", "command", "list", "inspector", "matrix"]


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
    """Write a page on which to look at each component, and to decide which to remove.

    Parameters
    ----------
    path : path-like
        Where to write. The file appears whole or not at all.
    separation : Separation
    recording : array of shape (samples, channels), or any data that `separate` takes
        The data of the fit. They are read once, block by block.
    inference : Inference, optional
        Adds verdicts and error bars.
    pattern : Pattern, optional
        The same, with its tolerance and its zeros.
    clean_command : sequence of str, optional
        The arguments of a ``lagsep clean`` call, to which the page appends ``--remove`` and the
        ticked components. By default the page builds a call of `Separation.remove`.
    command : sequence of str, optional
        The arguments that reproduce the run. By default the page shows the Python calls.
    title : str, optional
    findings : lagsep.labels.Findings, optional
        The components' labels and beats, if they have been found already. Finding them reads up
        to five minutes of the data again.

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> fit = lagsep.separate(data)
    >>> write_report("report.html", fit, data, inference=lagsep.infer(fit, data))
    """
    weights = Weights.of(pattern or inference or separation)
    if weights.fit is not separation or (inference or weights.inference) is not weights.inference:
        raise LagsepError("The inference and the pattern must come from the separation given.")
    data = separation.as_fitted(recording)
    check_not_empty(data)
    data = data.remembered()
    findings = findings or examine(separation, data, references_of(recording), own=True)

    numbers = listed(separation, findings)
    digest = Digest.of(separation, data, numbers)
    head = Head.of(weights)
    rows = rows_of(separation, numbers, digest, findings, head)
    write_page(
        path,
        "report.html",
        scripts=[
            f"/*\n{resource('uplot/LICENSE')}\n*/\n{resource('uplot/uPlot.iife.min.js')}",
            "\n".join(resource(f"scripts/{name}.js") for name in _SCRIPTS),
        ],
        chart_style=resource("uplot/uPlot.min.css"),
        title=title or "Sources in the recording",
        fit=separation,
        weights=weights,
        rows=rows,
        head=head,
        digest=digest,
        highpass=data.highpass,
        payload=payload(weights, data, numbers, digest),
        reading=words.reading(separation, data),
        trust=words.trust(separation),
        findings=words.findings(findings, numbers),
        verdicts=words.verdicts(weights),
        removal=commands.removal(clean_command),
        reproduction=commands.reproduction(command, weights),
        settings=commands.settings(weights),
    )
