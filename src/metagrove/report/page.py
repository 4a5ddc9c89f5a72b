"""A document as one HTML file that needs nothing else."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from metagrove.report.content import Document
from metagrove.report.words import printable


def write_page(document: Document, svgs: dict[str, str], folder: Path) -> None:
    """`svgs` holds each figure under the name of its files."""
    templates = Environment(
        loader=PackageLoader("metagrove.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    figures = {name: Markup(text) for name, text in svgs.items()}
    page = templates.get_template("page.html").render(document=document, svgs=figures)
    (folder / "index.html").write_bytes(page.encode())
