"""One power simulation: in a single job, or in batches that a last job gathers."""

from collections.abc import Sequence
from pathlib import Path

from metagrove.plan.simulation import Simulation
from metagrove.records import Record, read_json, write_json
from metagrove.simulation import finish, run_batch


def simulate_batch(settings: Record, batch: tuple[int, int], threads: int, output: Path) -> None:
    write_json(output, run_batch(Simulation.checked(settings), settings["seed"], *batch, threads))


def simulate(settings: Record, batches: Sequence[str], threads: int, output: Path) -> None:
    design, seed = Simulation.checked(settings), settings["seed"]
    parts = [*map(read_json, batches)] or [run_batch(design, seed, 0, 1, threads)]
    write_json(output, finish(design, seed, parts))
