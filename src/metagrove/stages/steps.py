"""The bodies of a review's rules. Each reads earlier steps' folders, and writes one of its own.

They import what they need when called, since the Snakefile reads `settings_of` first.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metagrove.plan.analyses import Work, expand, outcomes
from metagrove.records import read_json, write_json
from metagrove.results.review import Provenance, review_results

if TYPE_CHECKING:
    from metagrove.review.checking import Checked
    from metagrove.review.fitting import Growing
    from metagrove.review.preparing import Effects

Batch = tuple[int, int]  # which, of how many
_RESULT = "result.json"


def settings_of(stage: str, work: Work) -> Any:
    """The slice of the plan that a stage depends on, beyond the stages before it."""
    analyses = expand(work)
    crossed = {name: one.crossed() for name, one in outcomes(work.review, work.name).items()}
    if stage in ("validate", "effects"):
        return [work.review.by, [(one.name, one.data_key) for one in analyses], crossed]
    if stage == "baseline":
        return [one.baseline_key for one in analyses]
    if stage == "trees":
        return [work.seed, [one.growing() for one in analyses]]
    if stage == "multiverse":
        return [work.seed, [(one.baseline_key, one.growing()) for one in analyses], crossed]
    return work.review.resolved()


def has_multiverse(work: Work) -> bool:
    return any(outcome.multiverse for outcome in outcomes(work.review, work.name).values())


def validate(work: Work, sheets: Path, output: Path) -> None:
    """`sheets` is the folder from which the plan's paths lead."""
    from metagrove.review import preparing
    from metagrove.sheets import Source
    from metagrove.stages.storing import save_prepared

    save_prepared(preparing.validate(work, Source(sheets)), output)


def effects(work: Work, validated: Path, output: Path) -> None:
    from metagrove.review import preparing
    from metagrove.sheets import Validated
    from metagrove.stages.storing import load_prepared, save_prepared

    save_prepared(preparing.compute(load_prepared(work, Validated, validated)), output)


def check(work: Work, effects: Path) -> "Checked":
    from metagrove.review.checking import check_review

    return check_review(_effects(work, effects))


def export(work: Work, effects: Path, output: Path) -> None:
    from metagrove.report.tables import write_csv
    from metagrove.review.preparing import exported

    output.mkdir(parents=True, exist_ok=True)
    for name, table in exported(_effects(work, effects)).items():
        write_csv(table, output / f"{name}.csv")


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


def report(
    work: Work,
    provenance: Provenance,
    effects: Path,
    baseline: Path,
    trees: Path,
    multiverses: Sequence[Path],
    threads: int,
    output: Path,
    cache: Path | None = None,
) -> None:
    """`cache` is a folder that keeps the figures from one run to the next."""
    from metagrove.report.sections.review import review_document
    from metagrove.report.writing import write_document
    from metagrove.review import multiverse
    from metagrove.review.fitting import Baselines, Trees
    from metagrove.review.gathering import gather

    computed = _effects(work, effects)
    results = gather(
        computed,
        Baselines.model_validate(read_json(baseline / _RESULT)),
        Trees.model_validate(read_json(trees / _RESULT)),
        [multiverse.Batch.model_validate(read_json(one / _RESULT)) for one in multiverses],
        provenance,
    )
    write_json(output / "results.json", results)
    for findings, main in zip(results.each_outcome(), computed.mains, strict=True):
        findings.attach(computed[main].effects, computed[main].excluded)
    write_document(review_document(results), output, threads, cache=cache)


def simulation_report(power: Path, heading: dict[str, Any], output: Path) -> None:
    """`power` is the file with what `simulation.finish` gave."""
    from metagrove.report.sections.simulation import simulation_document
    from metagrove.report.writing import write_document
    from metagrove.results.simulation import SimulationResults

    results = SimulationResults.model_validate(read_json(power) | heading)
    write_json(output / "results.json", results)
    write_document(simulation_document(results), output, word=False)


def index(reviews: Sequence[Path], simulations: Sequence[Path], output: Path) -> None:
    """From their results.json files."""
    from metagrove.report.index import write_index
    from metagrove.results.simulation import SimulationResults

    write_index(
        [review_results(read_json(file)) for file in reviews],
        [SimulationResults.model_validate(read_json(file)) for file in simulations],
        output,
    )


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
