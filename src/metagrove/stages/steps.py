"""The rules' bodies. Each reads earlier steps' folders, and writes one of its own: `output`.

What is for people goes below `output` as it will lie below the project's folder. The steps import
what they need when called, since the Snakefile names them all.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metagrove import layout
from metagrove.errors import InputError, Problem
from metagrove.plan.analyses import Work
from metagrove.plan.simulation import Simulation
from metagrove.records import Record, file_digest, read_json, write_json
from metagrove.results.registration import Provenance
from metagrove.stages import publishing
from metagrove.stages.jobs import SHEETS_READ, Data

if TYPE_CHECKING:
    from metagrove.review.checking import Checked
    from metagrove.review.fitting import Growing
    from metagrove.review.preparing import Effects

Batch = tuple[int, int]  # which, of how many
FINDING = "finding.txt"
_RESULT = "result.json"


def validate(work: Work, sheets: Path, data: Data, output: Path) -> None:
    """`sheets` is the folder from which the plan's paths lead."""
    from metagrove.review import preparing
    from metagrove.sheets import Source
    from metagrove.stages.storing import save_prepared

    save_prepared(preparing.validate(work, Source(sheets)), output)
    _refuse_changed(sheets, data)


def effects(work: Work, validated: Path, output: Path) -> None:
    from metagrove.report.tables import write_csv
    from metagrove.review import preparing
    from metagrove.sheets import Validated
    from metagrove.stages.storing import load_prepared, save_prepared

    computed = preparing.compute(load_prepared(work, Validated, validated))
    save_prepared(computed, output)
    folder = output / layout.PROCESSED / work.name
    folder.mkdir(parents=True)
    for name, table in preparing.exported(computed).items():
        write_csv(table, folder / f"{name}.csv")


def check(work: Work, effects: Path, fits: bool = True) -> "Checked":
    from metagrove.review.checking import check_review

    return check_review(_effects(work, effects), fits)


def baseline(work: Work, effects: Path, output: Path) -> None:
    from metagrove.review.fitting import fit_baselines

    write_json(output / _RESULT, fit_baselines(_effects(work, effects)))


def search(work: Work, effects: Path, batch: Batch, threads: int, output: Path) -> None:
    from metagrove.stages.storing import save_parts

    save_parts(_growing(work, effects, threads).search(*batch), output)


def follow_up(
    work: Work, effects: Path, searches: Sequence[Path], batch: Batch, threads: int, output: Path
) -> None:
    from metagrove.stages.storing import save_parts

    growing = _growing(work, effects, threads)
    save_parts(growing.follow_up(_batches(growing, searches), *batch), output)


def trees(
    work: Work,
    effects: Path,
    searches: Sequence[Path],
    follow_ups: Sequence[Path],
    threads: int,
    output: Path,
) -> None:
    from metagrove.review.fitting import grow_in_processes

    if searches:
        growing = _growing(work, effects, threads)
        grown = growing.finish(_batches(growing, searches), _batches(growing, follow_ups))
    else:
        grown = grow_in_processes(_effects(work, effects), threads)
    write_json(output / _RESULT, grown)


def multiverse(work: Work, sheets: Path, validated: Path, batch: Batch, output: Path) -> None:
    """It reads the sheets itself, since thousands of tables would cost more to store."""
    from metagrove.review.multiverse import run_batch
    from metagrove.sheets import Source
    from metagrove.stages.storing import stored_values

    write_json(output / _RESULT, run_batch(work, Source(sheets), stored_values(validated), *batch))
    _refuse_changed(sheets, read_json(validated / SHEETS_READ))


def report(
    work: Work,
    provenance: Provenance,
    cache: Path | None,
    inputs: Sequence[Path],
    threads: int,
    output: Path,
) -> None:
    """`cache` is a folder that keeps the figures from one run to the next."""
    from metagrove.report.findings import headline
    from metagrove.report.sections.review import review_document
    from metagrove.report.writing import write_document
    from metagrove.review.gathering import Baselines, Specifications, Trees, gather

    effects, baseline, trees, *multiverse = inputs
    results = gather(
        _effects(work, effects),
        Baselines.model_validate(read_json(baseline / _RESULT)),
        Trees.model_validate(read_json(trees / _RESULT)),
        [Specifications.model_validate(read_json(batch / _RESULT)) for batch in multiverse],
        provenance,
    )
    file = output / layout.review_results(work.name)
    write_json(file, results)
    write_document(review_document(results), file.parent, threads, cache=cache)
    (output / FINDING).write_text(headline(results), encoding="utf-8")


def simulate_batch(design: Record, batch: Batch, threads: int, output: Path) -> None:
    from metagrove.simulation import run_batch

    write_json(
        output / _RESULT, run_batch(Simulation.checked(design), design["seed"], *batch, threads)
    )


def simulate(design: Record, batches: Sequence[Path], threads: int, output: Path) -> None:
    from metagrove.simulation import finish, run_batch

    settings, seed = Simulation.checked(design), design["seed"]
    parts = [read_json(batch / _RESULT) for batch in batches]
    parts = parts or [run_batch(settings, seed, 0, 1, threads)]
    write_json(output / _RESULT, finish(settings, seed, parts))


def simulation_report(simulated: Path, heading: Record, output: Path) -> None:
    from metagrove.report.findings import power_range
    from metagrove.report.sections.simulation import simulation_document
    from metagrove.report.writing import write_document
    from metagrove.results.simulation import SimulationResults

    results = SimulationResults.model_validate(read_json(simulated / _RESULT) | heading)
    file = output / layout.simulation_results(results.name)
    write_json(file, results)
    write_document(simulation_document(results), file.parent, word=False)
    (output / FINDING).write_text(power_range(results), encoding="utf-8")


def manifest(
    provenance: Record,
    exports: Sequence[Path],
    reviews: Sequence[Path],
    simulations: Sequence[Path],
    output: Path,
) -> None:
    """The digests are those of the files as they were made, whatever befell them since."""
    from metagrove.report.index import write_index
    from metagrove.results.review import review_results
    from metagrove.results.simulation import SimulationResults

    of_reviews = [folder / layout.review_results(folder.parent.name) for folder in reviews]
    of_power = [folder / layout.simulation_results(folder.parent.name) for folder in simulations]
    write_index(
        [review_results(read_json(file)) for file in of_reviews],
        [SimulationResults.model_validate(read_json(file)) for file in of_power],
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


def _effects(work: Work, folder: Path) -> "Effects":
    from metagrove.effects import ReviewEffects
    from metagrove.stages.storing import load_prepared

    return load_prepared(work, ReviewEffects, folder)


def _growing(work: Work, effects: Path, threads: int) -> "Growing":
    from metagrove.review.fitting import Growing

    return Growing(_effects(work, effects), threads)


def _batches(growing: "Growing", folders: Sequence[Path]) -> list[Any]:
    from metagrove.stages.storing import load_parts

    return [load_parts(folder, len(growing.jobs)) for folder in folders]
