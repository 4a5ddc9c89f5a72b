"""What a run records of its inputs, software and outputs. No times, no facts of the host."""

import platform
from functools import cache
from importlib.metadata import version

from metagrove import __version__
from metagrove.audit.registration import Registration
from metagrove.records import FORMAT, Record

# Those that can change a number or a byte of the outputs.
_LIBRARIES = (
    "numpy",
    "scipy",
    "pandas",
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
    preregistration = frozen and {
        "digest": frozen.digest,
        "deviations": [deviation.to_dict() for deviation in frozen.deviations(plan)],
    }
    return {
        "format": FORMAT,
        "versions": versions(),
        "seeds": seeds,
        "plan": plan,
        "preregistration": preregistration,
        "data": data,
    }
