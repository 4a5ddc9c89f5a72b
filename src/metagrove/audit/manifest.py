"""What a run records of its inputs, software and outputs. No times, no facts of the host."""

import platform
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from metagrove import __version__
from metagrove.audit.registration import Registration, stored_plan
from metagrove.plan.defaults import FIRST_RELEASE
from metagrove.records import Record, damaged, read_record
from metagrove.report.words import listing
from metagrove.results.registration import Manifest, Standing

# Those that can change a number or a byte of the outputs.
_LIBRARIES = (
    "numpy",
    "scipy",
    "pandas",
    "statsmodels",
    "numba",
    "llvmlite",
    "pandera",
    "pyarrow",
    "pydantic",
    "beautifulsoup4",
    "python-calamine",
    "pyreadstat",
    "rdata",
    "matplotlib",
    "pillow",
    "pypdfium2",
    "pypng",
    "fonttools",
    "jinja2",
    "python-docx",
    "snakemake",
)


@cache
def versions() -> dict[str, str]:
    ours = {"metagrove": __version__, "python": platform.python_version()}
    return ours | {library: version(library) for library in _LIBRARIES}


def provenance(plan: Record, data: dict[str, str | None], frozen: Registration | None) -> Record:
    """The manifest without its outputs, which are known only at the end of the run."""

    def seed(settings: Record) -> int:
        return plan["seed"] if settings["seed"] is None else settings["seed"]

    seeds = {"plan": plan["seed"]}
    for name, review in plan["reviews"].items():
        seeds |= {f"reviews.{name}.trees.{tree}": seed(s) for tree, s in review["trees"].items()}
    seeds |= {f"simulations.{name}": seed(s) for name, s in plan["simulations"].items()}
    standing = (
        Standing(digest=frozen.digest, deviations=frozen.deviations(plan)) if frozen else None
    )
    manifest = Manifest(
        versions=versions(), seeds=seeds, plan=plan, preregistration=standing, data=data
    )
    return manifest.to_dict()


def read_manifest(path: Path) -> Manifest:
    """With its plan resolved as the release that wrote it would have."""
    try:
        manifest = Manifest.model_validate(read_record(path))
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    release = manifest.versions.get("metagrove", FIRST_RELEASE)
    return manifest.model_copy(update={"plan": stored_plan(manifest.plan, path, release)})


def manifest_faults(stored: Manifest, right: Manifest, misrecorded: list[str]) -> Iterator[str]:
    """What a manifest gets wrong beside the recomputed one, and the outputs it misrecords."""
    for entry in ("seeds", "preregistration"):
        if getattr(stored, entry) != getattr(right, entry):
            yield f"its entry '{entry}' is not the plan's"
    if unread := sorted(stored.data.keys() - right.data.keys()):
        yield f"it records data that the plan does not read: {', '.join(unread)}"
    if misrecorded:
        yield f"it has a false digest, or none, for {listing(misrecorded, 5)}"
