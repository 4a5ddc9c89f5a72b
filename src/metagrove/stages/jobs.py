"""What a worker does for a job, around its step: work folders appear whole or not at all."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from metagrove import layout
from metagrove.errors import InputError, Problem
from metagrove.plan.analyses import Work
from metagrove.plan.simulation import Simulation
from metagrove.records import Record, file_digest, read_json, write_json
from metagrove.results.review import Provenance, review_results
from metagrove.results.simulation import SimulationResults
from metagrove.stages import publishing, steps

SHEETS_READ = "sheets.json"
FINDING = "finding.txt"
_POWER = "power.json"

Data = dict[str, str | None]  # the digest of each sheet


def code_digest() -> str:
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for file in sorted(package.rglob("[!.]*")):
        place = file.relative_to(package)
        if not {"__pycache__", "bundled"} & {*place.parts} and file.is_file():
            digest.update(f"{place.as_posix()} {file_digest(file)}\n".encode())
    return digest.hexdigest()


def build(step: Callable[..., None], folder: Path, code: str, data: Data) -> None:
    """Have `step` write its `output`, and then give that the folder's name."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        step(output=draft)
        if code_digest() != code:
            raise InputError("metagrove's own code changed during the run. Run it again.")
        write_json(draft / SHEETS_READ, data)
        publishing.seal(draft)
        draft.rename(folder)


def adopt(prepared: Path, output: Path) -> None:
    """In place of a step that the check has done already."""
    shutil.copytree(prepared, output, dirs_exist_ok=True)
    shutil.rmtree(prepared)


def validate(work: Work, sheets: Path, data: Data, output: Path) -> None:
    steps.validate(work, sheets, output)
    _refuse_changed(sheets, data)


def effects(work: Work, validated: Path, output: Path) -> None:
    steps.effects(work, validated, output)
    steps.export(work, output, output / layout.PROCESSED / work.name)


def multiverse(work: Work, sheets: Path, validated: Path, batch: steps.Batch, output: Path) -> None:
    steps.multiverse(work, sheets, validated, batch, output)
    _refuse_changed(sheets, read_json(validated / SHEETS_READ))


def report(
    work: Work,
    provenance: Provenance,
    figures: Path,
    inputs: Sequence[Path],
    threads: int,
    output: Path,
) -> None:
    from metagrove.report.findings import headline

    effects, baseline, trees, *multiverse = inputs
    folder = output / layout.REPORTS / work.name
    steps.report(work, provenance, effects, baseline, trees, multiverse, threads, folder, figures)
    results = review_results(read_json(output / layout.review_results(work.name)))
    (output / FINDING).write_text(headline(results), encoding="utf-8")


def simulate_batch(settings: Record, batch: steps.Batch, threads: int, output: Path) -> None:
    from metagrove.simulation import run_batch

    design = Simulation.checked(settings)
    write_json(output / _POWER, run_batch(design, settings["seed"], *batch, threads))


def simulate(settings: Record, batches: Sequence[Path], threads: int, output: Path) -> None:
    from metagrove.simulation import finish, run_batch

    design, seed = Simulation.checked(settings), settings["seed"]
    parts = [read_json(batch / _POWER) for batch in batches]
    write_json(
        output / _POWER, finish(design, seed, parts or [run_batch(design, seed, 0, 1, threads)])
    )


def simulation_report(simulated: Path, heading: Record, output: Path) -> None:
    from metagrove.report.findings import power_range

    file = output / layout.simulation_results(heading["name"])
    steps.simulation_report(simulated / _POWER, heading, file.parent)
    results = SimulationResults.model_validate(read_json(file))
    (output / FINDING).write_text(power_range(results), encoding="utf-8")


def manifest(
    provenance: Record,
    exports: Sequence[Path],
    reviews: Sequence[Path],
    simulations: Sequence[Path],
    output: Path,
) -> None:
    """The digests are those of the files as they were made, whatever befell them since."""
    steps.index(
        [folder / layout.review_results(folder.parent.name) for folder in reviews],
        [folder / layout.simulation_results(folder.parent.name) for folder in simulations],
        output / layout.REPORTS,
    )
    outputs = {layout.INDEX: file_digest(output / layout.INDEX)}
    for folder in (*exports, *reviews, *simulations):
        outputs |= publishing.public_contents(folder)
    write_json(output / layout.MANIFEST, provenance | {"outputs": dict(sorted(outputs.items()))})


def _refuse_changed(sheets: Path, data: Data) -> None:
    for file, digest in data.items():
        if file_digest(sheets / file) != digest:
            raise InputError(Problem("It changed during the run.", "Run it again.", file))
