"""A document as one HTML file that needs nothing else."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from metagrove.report.content import Document, Table, unbroken
from metagrove.report.words import printable

if TYPE_CHECKING:
    from metagrove.report.figures.cache import Saved


def write_page(document: Document, figures: "Mapping[str, Saved]", folder: Path) -> None:
    """`figures` holds each figure under the name of its files."""
    page = template("page.html").render(document=document, figures=figures)
    (folder / "index.html").write_bytes(page.encode())


def template(name: str) -> Template:
    return _templates().get_template(name)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("metagrove.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    templates.filters["unbroken"] = unbroken
    templates.tests["wide"] = _too_wide_for_a_phone
    return templates


def _too_wide_for_a_phone(table: Table) -> bool:
    characters = 0
    for numeric, header, *cells in zip(table.numeric, table.header, *table.body, strict=True):
        # Text wraps anywhere, and a number only before its brackets.
        parts = [part for cell in cells for part in (cell.split(" (") if numeric else [cell[:17]])]
        characters += 3 + max(map(len, [*parts, *header.split()]))
    return characters > 46 and len(table.header) > 2
