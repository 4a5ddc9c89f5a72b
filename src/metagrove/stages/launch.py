"""Finding the workflow, in a clone or an installation, and starting Snakemake on it."""

import io
import logging
import os
import signal
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stderr
from importlib.util import find_spec
from pathlib import Path
from types import FrameType
from urllib.parse import quote

import platformdirs

from metagrove import layout
from metagrove.errors import InputError
from metagrove.stages import workers
from metagrove.stages.progress import progress

PACKAGE = Path(__file__).resolve().parents[1]
# An editable installation has no bundled copy beside its source, and so uses the clone's.
_HOME = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]
WORKFLOW = _HOME / "workflow"
_PROFILES = WORKFLOW / "profiles"


def start_workers(options: list[str]) -> None:
    """On another core, while this process reads its options and imports Snakemake."""
    folder = _directory(options)
    os.environ.update(_writable_cache(folder))
    # A first run begins with fitting, and later ones often need only a new report.
    has_run = (folder / layout.MANIFEST).exists()
    workers.get_ready(workers.load_writing if has_run else workers.load_fitting)


def run_workflow(options: list[str], slurm: bool, verbose: bool) -> int:
    """Returns the exit status."""
    if slurm and find_spec("snakemake_executor_plugin_slurm") is None:
        raise InputError("--slurm needs a plugin: pip install snakemake-executor-plugin-slurm")
    with workers.importing():
        from snakemake import cli

        parser, given = _parse([*_our_options(slurm), *options])
    if given.dryrun or given.touch:
        return 0 if cli.args_to_api(given, parser) else 1

    interrupted = False

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        interrupted = True
        workers.interrupt()
        raise KeyboardInterrupt  # on which Snakemake cancels what it has submitted

    signal.signal(signal.SIGINT, interrupt)
    shown = not verbose and given.quiet == parser.get_default("quiet")
    if shown:
        progress.live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        logging.getLogger("snakemake").addHandler(progress)
    try:
        with redirect_stderr(io.StringIO() if shown else sys.stderr) as messages:
            succeeded = cli.args_to_api(given, parser)
    finally:
        progress.clear()
    if interrupted:
        raise KeyboardInterrupt
    if isinstance(messages, io.StringIO) and not progress.executed:  # --report, --lint and such
        sys.stderr.write(messages.getvalue())
    elif not succeeded:
        if not progress.explained:
            print(*progress.errors, sep="\n", file=sys.stderr)
        progress.say("The run failed. No report was replaced by an unfinished one.")
    elif progress.executed:
        if not progress.total:
            print("Nothing to be done.")
        print(*progress.findings(), sep="\n")
    return 0 if succeeded else 1


def _our_options(slurm: bool) -> list[str]:
    """Our Snakefile and profiles, whatever the current folder holds."""
    import yaml

    # Spelt out, since Snakemake takes a fifth of a second to apply a profile.
    usual = yaml.safe_load((_PROFILES / "default" / "config.yaml").read_bytes())
    return [
        *(f"--{name}" if value is True else f"--{name}={value}" for name, value in usual.items()),
        *("--snakefile", str(WORKFLOW / "Snakefile"), "--workflow-profile", "none"),
        *["--profile", str(_PROFILES / "slurm")] * slurm,
    ]


def _parse(arguments: list[str]) -> tuple[ArgumentParser, Namespace]:
    from snakemake import cli

    with redirect_stderr(io.StringIO()) as notice:
        try:
            parser, given = cli.parse_args(arguments)
        except SystemExit as refusal:
            if not refusal.code:
                raise
            raise InputError(notice.getvalue().splitlines()[-1]) from None
        except Exception as error:  # of a profile
            raise InputError(str(error)) from None
    if given.cores is None and given.jobs is None:
        given.cores = cli.parse_cores("all")
    if given.executor in (None, "local"):
        given.max_jobs_per_timespan = None  # its timer would keep the finished run for a second
    if given.configfile:
        # Snakemake would parse them first, and fail in its own words on what our reader explains.
        # Quoted as in a URL, the paths also survive the command line of a cluster job.
        files = ",".join(quote(str(Path(file).absolute())) for file in given.configfile)
        given.config = [*(given.config or ()), f"plans={files}"]
        given.configfile = []
    return parser, given


def _directory(options: list[str]) -> Path:
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--directory", "-d", nargs="?")
    return Path(parser.parse_known_args(options)[0].directory or ".")


def _writable_cache(folder: Path) -> dict[str, str]:
    """Snakemake cannot start without a cache. The project stands in for a read-only home."""
    usual = platformdirs.user_cache_path("snakemake")
    try:
        usual.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=usual).close()
    except OSError:
        cache = folder.resolve() / layout.STATE / "cache"
        return {"XDG_CACHE_HOME": str(cache), "MPLCONFIGDIR": str(cache / "matplotlib")}
    return {}
