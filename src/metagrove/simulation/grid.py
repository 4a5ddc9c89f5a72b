"""A simulation's grid as tasks that any number of jobs and threads can share.

A cell's simulations come in blocks, each with its own random stream, and a task sums a fixed share
of the blocks. So neither the batching nor the other cells change a result.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from metagrove import trees
from metagrove.models.model import critical_value
from metagrove.parallel import thread_map
from metagrove.plan.simulation import GRID, Simulation
from metagrove.records import FORMAT, plain
from metagrove.simulation.description import describe
from metagrove.simulation.studies import studies_table
from metagrove.simulation.trials import (
    MODEL_TALLY,
    TREE_TALLY,
    draw_sets,
    model_trials,
    routes,
    tree_trials,
    true_value,
)
from metagrove.simulation.truth import Truth, truth_of
from metagrove.streams import stream
from metagrove.table import Floats, effect_table

_MOST_TASKS = 64  # for one cell, so that memory does not grow with the simulations
_ROWS_A_BLOCK = {"independent": 50_000, "dependent": 10_000}
_TREES_A_BLOCK = 5
# Seconds on one core of about 3 GHz, for a row and coefficient.
_SECONDS_A_ROW = {"independent": 1e-7, "dependent": 6e-6, "singly": 1e-5}
_SECONDS_A_MODEL = 4e-4  # for a review that the rule takes out of the batch
_SEARCH_STEPS = 10

# Once glibc has freed a large array, it stops handing each block's memory back to the system.
# Those page faults cost a quarter of the time, and make threads wait for each other.
np.empty(2_000_000)


class Cell:
    """One design of the grid."""

    def __init__(self, settings: Simulation, seed: int, values: dict[str, Any]) -> None:
        self.settings, self.values, self.design = settings, values, settings.design(values)
        self.seed = seed if settings.seed is None else settings.seed
        self.kind = "dependent" if settings.dependent else "independent"
        self.rows = self.design.k * settings.rows_per_study
        self.block = max(1, int(_ROWS_A_BLOCK[self.kind] / self.rows / _width(settings)))
        if settings.tree is not None:
            self.block = _TREES_A_BLOCK
        self.blocks = -(-settings.simulations // self.block)
        self.tasks = min(self.blocks, _MOST_TASKS)

    @cached_property
    def truth(self) -> Truth:
        return truth_of(self.design)

    def tally(self, task: int) -> Floats:
        trials = model_trials if self.settings.tree is None else tree_trials
        total: Any = 0
        for block in range(task, self.blocks, self.tasks):
            count = min(self.block, self.settings.simulations - block * self.block)
            random = stream(self.seed, "power", block)
            total = total + trials(self.settings, self.design, self.truth, random, count)
        return total

    def labels(self) -> dict[str, Any]:
        return {"k": self.design.k, **self.values, "n": self.design.n.label()}

    def summary(self, tallies: Iterable[Any]) -> dict[str, Any]:
        """A failed fit counts as no rejection. Bias and coverage are among the others."""
        names = MODEL_TALLY if self.settings.tree is None else TREE_TALLY
        sums = dict(zip(names, np.sum(list(tallies), axis=0), strict=True))
        count, failed = self.settings.simulations, int(sums["failed"])
        power, mc_se = _share(sums["rejected"], count)
        low, high = _wilson(power, count)
        row = {**self.labels(), "simulations": count, "failed": failed}
        row |= {"power": power, "mc_se": mc_se, "power_low": low, "power_high": high}
        if self.settings.tree is not None:
            row["recovered"], row["recovered_mc_se"] = _share(sums["recovered"], count)
            row["found"] = sums["found"] / count
            row["false_claim"], row["false_claim_mc_se"] = _share(sums["false_claim"], count)
            return {**row, "leaves": sums["leaves"] / (sums["rejected"] or np.nan)}
        fitted = (count - failed) or np.nan
        bias, squared = sums["error"] / fitted, sums["squared_error"] / fitted
        row |= {"truth": true_value(self.settings, self.truth), "bias": bias}
        row |= {"bias_mc_se": np.sqrt(abs(squared - bias**2) / fitted), "rmse": np.sqrt(squared)}
        row["coverage"], row["coverage_mc_se"] = _share(sums["covered"], fitted)
        return row

    def seconds(self) -> float:
        settings = self.settings
        if settings.tree is None:
            seconds = self.rows * _width(settings) * _SECONDS_A_ROW[self.kind]
            pilot = draw_sets(settings, self.design, stream(self.seed, "cost"), min(self.block, 20))
            pooled, of_counts = routes(settings, pilot)
            singly = of_counts | (pooled & (settings.coefficient is not None))
            seconds += singly.mean() * (_SECONDS_A_MODEL + self.rows * _SECONDS_A_ROW["singly"])
            return settings.simulations * seconds
        data = studies_table(self.design, stream(self.seed, "cost"))
        bare = {"adjust": False, "resamples": 0, "leave_out": 0, "missing": "keep"}
        tree = settings.tree.model_copy(update=bare)
        table = effect_table(data, list(settings.moderators), "yi", "vi", "study")
        return settings.simulations * trees.tree_job(table, tree).seconds()


def _width(settings: Simulation) -> int:
    return 1 if settings.coefficient is None else 1 + len(settings.coefficient_names())


def _share(hits: float, count: float) -> tuple[float, float]:
    share = hits / count
    return share, np.sqrt(share * (1 - share) / count)


def _wilson(share: float, count: int) -> tuple[float, float]:
    """statsmodels' own would import scipy.stats, which takes longer than most simulations."""
    pull = float(critical_value(np.inf)) ** 2 / count
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + sign * margin) / (1 + pull) for sign in (-1, 1))
    return min(max(low, 0.0), share), max(min(high, 1.0), share)


def smallest_k(start: Cell, threads: int | None) -> dict[str, Any]:
    """The number of studies that reaches the target power where one fewer does not."""
    settings, target = start.settings, start.settings.target_power or 0.0
    result = {name: value for name, value in start.labels().items() if name != "k"}
    result |= dict.fromkeys(("k", "power", "mc_se", "message"))
    if not (start.truth.moderators if settings.tree else true_value(settings, start.truth)):
        return {**result, "message": "There is no true effect to detect."}
    tried = {}

    def reaches(k: int) -> bool:
        cell = Cell(settings, start.seed, {**start.values, "k": k})
        tried[k] = cell.summary(thread_map(cell.tally, range(cell.tasks), threads, f"k = {k}"))
        return bool(tried[k]["power"] >= target)

    low = _width(settings)  # too few to fit
    high = min(max(16, 2 * low), settings.max_k)
    while not reaches(high):
        if high == settings.max_k:
            message = f"{high} studies (max_k) give a power of only {tried[high]['power']:.2f}."
            return {**result, "message": message}
        low, high = high, min(2 * high, settings.max_k)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if reaches(middle) else (middle, high)
    return {**result, "k": high, "power": tried[high]["power"], "mc_se": tried[high]["mc_se"]}


def grid_cells(settings: Simulation, seed: int) -> list[Cell]:
    return [Cell(settings, seed, values) for values in settings.cells()]


def search_starts(settings: Simulation, cells: list[Cell]) -> list[Cell]:
    """One cell for each combination of the values other than `k`."""
    return [] if settings.target_power is None else cells[:: len(settings.k)]


def run_batch(
    settings: Simulation, seed: int, batch: int = 0, batches: int = 1, threads: int | None = None
) -> list[dict[str, Any]]:
    """Tasks batch, batch + batches, ..., as plain data for `finish`."""
    cells = grid_cells(settings, seed)
    tasks = [(at, task) for at, cell in enumerate(cells) for task in range(cell.tasks)]
    mine = tasks[batch::batches]
    tallies = thread_map(lambda item: cells[item[0]].tally(item[1]), mine, threads, "simulations")
    done: list[dict[str, Any]] = [
        {"cell": at, "task": task, "tally": tally.tolist()}
        for (at, task), tally in zip(mine, tallies, strict=True)
    ]
    for at, start in list(enumerate(search_starts(settings, cells)))[batch::batches]:
        done.append({"search": at, "needed": plain(smallest_k(start, threads))})
    return done


def finish(
    settings: Simulation, seed: int, parts: Sequence[Sequence[dict[str, Any]]]
) -> dict[str, Any]:
    """The results, from what `run_batch` gave for every batch."""
    cells = grid_cells(settings, seed)
    tallies, needed = {}, {}
    for item in chain.from_iterable(parts):
        if "search" in item:
            needed[item["search"]] = item["needed"]
        else:
            tallies[item["cell"], item["task"]] = item["tally"]
    rows = [
        cell.summary(tallies[at, task] for task in range(cell.tasks))
        for at, cell in enumerate(cells)
    ]
    return {
        "format": FORMAT,
        "title": settings.title,
        "target": settings.target,
        "measure": settings.measure,
        "seed": cells[0].seed,
        "settings": settings.model_dump(mode="json"),
        "description": describe(settings),
        "varied": [name for name in ("k", *GRID[:-1]) if len(getattr(settings, name)) > 1],
        "cells": plain(rows),
        "target_power": settings.target_power,
        "needed": [needed[at] for at in range(len(search_starts(settings, cells)))],
    }


def estimate_seconds(settings: Simulation) -> float:
    """Roughly, on one thread. Raises the InputError that running would."""
    cells = grid_cells(settings, 0)
    truth_of(cells[0].design)
    costs = [cell.seconds() for cell in cells[: len(settings.k)]]
    searches = 0 if settings.target_power is None else _SEARCH_STEPS * max(costs)
    return (sum(costs) + searches) * len(cells) / len(settings.k)
