"""`power` and `studies_needed`."""

from typing import Any

import pandas as pd

from metagrove.errors import InputError
from metagrove.plan.simulation import DEFAULT_POWER, Simulation
from metagrove.simulation.grid import finish, grid_cells, run_batch, search_starts, smallest_k


def power(k: Any, n: Any, *, threads: int | None = None, **settings: Any) -> pd.DataFrame:
    """Simulated power, a row for each combination of `k`, `n`, `effect`, `tau2` and `strength`.

    The studies take the settings of `simulate_studies`. The analysis is the pooled effect
    (`method`, `test`, `alpha`), a regression `coefficient`, or a `tree` (a dict of `fit_tree`'s
    keywords). `simulations` and `seed` set the run. `target_power` adds the column `k_needed`.
    """
    simulation = Simulation.checked({"k": k, "n": n, "target_power": None, **settings})
    results = finish(simulation, 0, [run_batch(simulation, 0, threads=threads)])
    cells = _table(results["cells"], simulation)
    if results["needed"]:
        needed = [row["k"] for row in results["needed"] for _ in simulation.k]
        cells["k_needed"] = pd.array(needed, dtype="Int64")
    return cells


def studies_needed(
    n: Any, *, target_power: float = DEFAULT_POWER, threads: int | None = None, **settings: Any
) -> pd.DataFrame:
    """The smallest number of studies `k`, up to `max_k`, that reaches the target power.

    Takes the settings of `power`, and gives a row for each combination of them.
    """
    if "k" in settings:
        raise InputError("studies_needed finds k. Leave it out, or limit it with max_k.")
    most = settings.get("max_k", Simulation.model_fields["max_k"].default)
    simulation = Simulation.checked({"k": most, "n": n, "target_power": target_power, **settings})
    starts = search_starts(simulation, grid_cells(simulation, 0))
    needed = _table([smallest_k(start, threads) for start in starts], simulation)
    return needed.astype({"k": "Int64"})


def _table(rows: list[dict[str, Any]], simulation: Simulation) -> pd.DataFrame:
    names = [name for name in rows[0] if simulation.moderators or name != "strength"]
    undefined = [name for name in names if all(row[name] is None for row in rows)]
    numbers = {name: float("nan") for name in undefined if name != "message"}
    return pd.DataFrame([row | numbers for row in rows], columns=names)
