"""The command line. Each command imports what it needs, so that --help answers at once."""

import os
import re
import signal
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from metagrove import __version__, layout
from metagrove.errors import InputError, Problem
from metagrove.parallel import thread_count

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

PlanFile = Annotated[Path, typer.Option("--configfile", help="The plan.")]
_PLAN = Path(layout.PLAN)


def main() -> None:
    # At once, also inside a library's long call. Files are only ever replaced whole.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        if sys.argv[1:2] == ["run"] and "--help" not in sys.argv:
            from metagrove.stages.launch import start_workers

            start_workers(sys.argv[2:])
        app()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        sys.exit(str(error))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"metagrove {__version__}")
        raise typer.Exit


@app.callback()
def about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Reproducible meta-analytic reviews, from a coded sheet to meta-CART trees and a report.

    Exit status: 0 fine, 1 the audit found differences or a job failed, 2 bad input.
    """


@app.command()
def init(
    sheet: Annotated[Path, typer.Argument(help="Your coded sheet.")],
    tab: Annotated[str | None, typer.Option("--sheet", help="The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, typer.Option(help="A text file's encoding.")] = None,
    separator: Annotated[str | None, typer.Option(help="What separates its cells.")] = None,
    decimal: Annotated[str | None, typer.Option(help="Its decimal mark.")] = None,
    header_row: Annotated[int | None, typer.Option(help="The row of column names.")] = None,
) -> None:
    """Start a project here, with a plan proposed from a sheet."""
    from metagrove.stages.starting import start_project

    reading = {"encoding": encoding, "separator": separator, "decimal": decimal}
    given = {"sheet": tab, "header_row": header_row, **reading}
    raw = start_project(sheet, {key: value for key, value in given.items() if value is not None})
    print(f"The sheet is {raw}, and the plan {layout.PLAN}.")
    print("Read the plan and fill in what is marked. Then run: metagrove check")


@app.command()
def check(plan_file: PlanFile = _PLAN) -> None:
    """Validate the plan and the sheets, and fit nothing."""
    from metagrove.audit.opening import standing_lines
    from metagrove.stages.checking import check_plan
    from metagrove.stages.reading import read_plan

    opened = read_plan([plan_file], Path())
    checked = check_plan(opened)
    print(*checked.lines, *standing_lines(opened.plan, opened.frozen), sep="\n")
    if duration := checked.duration(thread_count(None)):
        print(duration)
    print("Ready for: metagrove run")


@app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    options_metavar="[--slurm] [--verbose] [SNAKEMAKE OPTIONS]",
)
def run(
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit the jobs to Slurm.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show Snakemake's messages.")] = False,
) -> None:
    """Run the workflow, on all cores by default.

    Other options go to Snakemake, such as --cores 4, --dry-run or --forceall.
    """
    from metagrove.stages.launch import run_workflow

    # As typed, since typer would drop the "--" that ends one of Snakemake's lists.
    options = sys.argv[sys.argv.index("run") + 1 :]
    options = [option for option in options if option != "--slurm"]
    if verbose:
        options.remove("--verbose")  # a second one is Snakemake's, for debugging
    raise typer.Exit(run_workflow(options, slurm, verbose))


@app.command()
def freeze(
    amend: Annotated[
        str | None, typer.Option(metavar="REASON", help="Declare the changes since freezing.")
    ] = None,
    plan_file: PlanFile = _PLAN,
) -> None:
    """Freeze the plan for preregistration, or amend the frozen plan."""
    from metagrove.audit import freezing
    from metagrove.stages.checking import check_plan
    from metagrove.stages.reading import read_plan

    opened = read_plan([plan_file], Path())
    plan, unchecked = opened.plan, check_plan(opened, data_may_be_missing=True).unchecked
    frozen = freezing.freeze(Path(), plan) if amend is None else freezing.amend(Path(), plan, amend)
    print(Path(layout.PROTOCOL).read_text(encoding="utf-8"))
    for line in unchecked:
        print(line)
    print(f"The text above is in {layout.PROTOCOL}: attach it to your registration.")
    print("A local file proves no date, so deposit this digest, with OSF or PROSPERO for example.")
    if amend is not None:
        print("Amendments leave it as it is. Add this one to your registration too.")
    print(f"\n  {frozen.digest}")


@app.command()
def audit(
    folder: Annotated[Path, typer.Argument(help="The review's folder.")] = Path(),
    digest: Annotated[str | None, typer.Option(help="The digest that was deposited.")] = None,
    output: Annotated[Path, typer.Option(help="Where audit.txt and audit.json go.")] = Path(),
    keep: Annotated[Path | None, typer.Option(help="A new folder for what is recomputed.")] = None,
    cores: Annotated[int | None, typer.Option(min=1, help="All by default.")] = None,
    plan_file: PlanFile = _PLAN,
) -> None:
    """Recompute everything from the raw data, and compare."""
    from metagrove.audit import inspection
    from metagrove.records import write_json, write_whole
    from metagrove.stages.recomputing import recomputer

    deposited = None if digest is None else digest.strip().lower().removeprefix("sha256:")
    if deposited is not None and not re.fullmatch("[0-9a-f]{64}", deposited):
        raise InputError("--digest takes the 64 characters that `metagrove freeze` printed.")
    if keep is not None and keep.exists():
        raise InputError(Problem("It exists.", "Give --keep a new folder.", str(keep)))
    if output.exists() and not (output.is_dir() and os.access(output, os.W_OK)):
        remedy = "Give another folder with --output."
        raise InputError(Problem("The verdict cannot be written here.", remedy, str(output)))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # so that the scratch folder goes
    print("Recomputing everything from the raw data.", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="metagrove-audit-") as scratch:
        recompute = recomputer(folder, keep or Path(scratch), thread_count(cores))
        verdict = inspection.audit(folder, folder / plan_file, deposited, recompute)
    print(verdict)
    write_whole(output / "audit.txt", str(verdict).encode())
    write_json(output / "audit.json", verdict.to_dict())
    print(f"The verdict is in {output / 'audit.txt'} and {output / 'audit.json'}.")
    raise typer.Exit(0 if verdict.agrees else 1)
