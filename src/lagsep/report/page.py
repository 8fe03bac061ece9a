"""Filling a template, to give one file that needs no other and may not use the network."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2

from lagsep.display import figure, printable
from lagsep.errors import counted
from lagsep.storage import PathLike, whole_file
from lagsep.version import __version__


def write_page(path: PathLike, template: str, scripts: Sequence[str] = (), **context: Any) -> None:
    """Write a page that extends page.html. The browser will run these scripts and no others."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: resource(f"templates/{name}")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(counted=counted, figure=figure, printable=printable)
    page = environment.get_template(template).render(
        scripts=scripts,
        allowed_scripts=" ".join(map(_checksum, scripts)) or "'none'",
        version=__version__,
        **context,
    )
    with whole_file(path) as scratch:
        # The name of a file can hold bytes that are no characters.
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace", newline="\n")


def resource(name: str) -> str:
    """Read one of this package's files."""
    return files("lagsep.report").joinpath(name).read_text(encoding="utf-8")


def _checksum(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
