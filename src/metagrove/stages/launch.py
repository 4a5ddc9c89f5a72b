"""Finding the workflow, in a clone or an installation, and the arguments that start it."""

import io
import os
import sys
import tempfile
from contextlib import redirect_stderr
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

import platformdirs

from metagrove import layout
from metagrove.errors import InputError

PACKAGE = Path(__file__).resolve().parents[1]
# An editable installation has no bundled copy beside its source, and so uses the clone's.
HOME = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]
SLURM_PROFILE = HOME / "workflow" / "profiles" / "slurm"


def workflow_arguments() -> list[str]:
    """Our Snakefile and profile, whatever the current folder holds."""
    profile = HOME / "profiles" / "default"
    return ["--snakefile", str(HOME / "Snakefile"), "--workflow-profile", str(profile)]


def run_workflow(options: list[str], slurm: bool) -> NoReturn:
    from snakemake import cli

    if slurm and find_spec("snakemake_executor_plugin_slurm") is None:
        raise InputError("--slurm needs a plugin: pip install snakemake-executor-plugin-slurm")
    ours = ["--profile", str(SLURM_PROFILE)] if slurm else []
    arguments = [*ours, *workflow_arguments(), *options]
    with redirect_stderr(io.StringIO()) as notice:
        try:
            _, given = cli.parse_args(arguments)
        except SystemExit:
            raise InputError(notice.getvalue().splitlines()[-1]) from None
    if given.cores is None and given.jobs is None:
        arguments = ["--cores", "all", *arguments]
    os.environ.update(writable_cache(Path(given.directory or ".")))
    sys.exit(cli.main(arguments))


def writable_cache(folder: Path) -> dict[str, str]:
    """Snakemake cannot start without a cache. The project stands in for a read-only home."""
    usual = platformdirs.user_cache_path("snakemake")
    try:
        usual.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=usual).close()
    except OSError:
        cache = folder.resolve() / layout.STATE / "cache"
        return {"XDG_CACHE_HOME": str(cache), "MPLCONFIGDIR": str(cache / "matplotlib")}
    return {}
