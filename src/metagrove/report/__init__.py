"""Tables, figures, pages and the Word file. The report only formats what the results hold."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metagrove.report.index import write_index
    from metagrove.report.writing import write_review, write_simulation

__all__ = ["write_index", "write_review", "write_simulation"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that writing a CSV file or the index needs no matplotlib.
    if name not in __all__:
        raise AttributeError(f"module 'metagrove.report' has no attribute {name!r}")
    home = "index" if name == "write_index" else "writing"
    return getattr(import_module(f"metagrove.report.{home}"), name)
