"""One tree: in a single job, or in batches that a last job gathers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from metagrove.plan.tree import TreeSettings
from metagrove.records import Record, write_json
from metagrove.stages.frames import read_frame
from metagrove.trees import TreeJob


def search(
    settings: Record, effects: str, batch: tuple[int, int], threads: int, output: Path
) -> None:
    _save(output, _tree_job(settings, effects).search(*batch, threads))


def follow_up(
    settings: Record,
    effects: str,
    searches: Sequence[str],
    batch: tuple[int, int],
    threads: int,
    output: Path,
) -> None:
    _save(output, _tree_job(settings, effects).follow_up(_load(searches), *batch, threads))


def fit(
    settings: Record,
    effects: str,
    searches: Sequence[str],
    follow_ups: Sequence[str],
    threads: int,
    output: Path,
) -> None:
    job = _tree_job(settings, effects)
    searched = _load(searches) or [job.search(0, 1, threads)]
    followed_up = _load(follow_ups) or [job.follow_up(searched, 0, 1, threads)]
    write_json(output, job.finish(searched, followed_up).to_dict())


def _tree_job(settings: Record, effects: str) -> TreeJob:
    tree = TreeSettings.checked(settings["tree"])
    return TreeJob(read_frame(effects), settings["moderators"], tree, study="study")


def _save(path: Path, arrays: dict[str, Any]) -> None:
    np.savez(path, **arrays)


def _load(paths: Sequence[str]) -> list[dict[str, np.ndarray]]:
    batches = []
    for path in paths:
        with np.load(path) as arrays:
            batches.append(dict(arrays))
    return batches
