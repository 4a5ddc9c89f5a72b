"""The plan as the rules see it: the name of each job's work folder, and what goes into it.

Snakemake watches neither imported code, nor content under an unchanged date, nor anything but
dates in a copied folder. So a work folder's name holds a key: the digest of the data, the stage's
slice of the plan, the package and the libraries. A folder of the right name cannot be stale.
"""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from metagrove import layout
from metagrove.audit.deviations import resolved
from metagrove.audit.manifest import provenance, versions
from metagrove.plan.analyses import Work, outcomes
from metagrove.records import Record, digest_of, file_digest, plain
from metagrove.results.review import DataFile, Provenance
from metagrove.stages import steps
from metagrove.stages.jobs import Data, code_digest
from metagrove.stages.reading import Opened

INDEX = "_index"  # stands where other jobs have the name of their review or simulation
_WHOLE = {"search": "trees", "follow_up": "trees", "simulate_batch": "simulate"}
_SPECIFICATIONS_A_BATCH = {False: 100, True: 4}  # at least; by whether they grow trees


class Project:
    """A job's `name` is its review's, or `simulations/` and its simulation's."""

    def __init__(self, opened: Opened, root: Path, printed: dict[str, str] | None = None) -> None:
        self.opened, self.root = opened, root
        self.works = opened.works()
        self.simulations = {f"simulations/{name}": name for name in opened.plan.simulations}
        self.printed = printed or versions()  # an audit's pages print the audited versions
        self.batches = self.cores = 1
        self.afresh = False  # whether work that was finished in other batches is done again
        self.made_by_rule: Callable[[str], bool] = lambda file: False
        self._resolved = resolved(opened.plan)
        self._keys: dict[tuple[str, str], str] = {}
        self._folders: dict[tuple[str, str], list[str]] = {}

    @cached_property
    def code(self) -> str:
        return code_digest()

    @cached_property
    def files(self) -> dict[str, list[str]]:
        return {name: work.files() for name, work in self.works.items()}

    @cached_property
    def _data(self) -> Data:
        """A sheet that a user's rule makes may not exist yet, so it has no part in a key."""
        return {
            file: None if self.made_by_rule(file) else file_digest(self.opened.sheets / file)
            for file in sorted({file for files in self.files.values() for file in files})
        }

    def data(self, name: str = INDEX) -> Data:
        """The digests of the sheets, for a job that is about to start."""
        files = self._data if name == INDEX else self.files.get(name, ())
        return {file: self._data[file] or file_digest(self.opened.sheets / file) for file in files}

    def settings(self, name: str, stage: str) -> Any:
        """The slice of the plan that a job depends on."""
        stage = _WHOLE.get(stage, stage)
        if name == INDEX:
            return self._resolved
        if name in self.works:
            return plain(steps.settings_of(stage, self.works[name]))
        design = self._resolved["simulations"][self.simulations[name]]
        seed = self.opened.plan.seed if design["seed"] is None else design["seed"]
        return design | {"title": None, "seed": seed} if stage == "simulate" else design

    def key(self, name: str, stage: str) -> str:
        """Cores, batches, folders and dates play no part."""
        stage = _WHOLE.get(stage, stage)
        if (name, stage) not in self._keys:
            parts = [self.code, versions(), self.settings(name, stage), self._sources(name, stage)]
            self._keys[name, stage] = digest_of(parts)[:16]
        return self._keys[name, stage]

    def _sources(self, name: str, stage: str) -> Any:
        """All that a job depends on, beside the code and its own settings."""
        if name == INDEX:
            reports = [self.key(one, "report") for one in (*self.works, *self.simulations)]
            return [reports, self.manifest(self._data)]
        if stage == "report":
            earlier = [self.key(name, one) for one in self.stages(name)[:-1]]
            own = self._provenance(name, self._data) if name in self.works else self.heading(name)
            return [earlier, own]
        if stage == "validate":
            return {file: self._data[file] for file in self.files[name]}
        return self.key(name, "validate") if name in self.works else None

    def stages(self, name: str) -> list[str]:
        """Those whose folders are kept, each after all that it reads."""
        if name not in self.works:
            return ["manifest"] if name == INDEX else ["simulate", "report"]
        multiverse = ["multiverse"] * steps.has_multiverse(self.works[name])
        return ["validate", "effects", "baseline", *multiverse, "trees", "report"]

    def folders(self, name: str, stage: str) -> list[str]:
        """Where the stage's results are now, or will be. Only a multiverse has several."""
        if (name, stage) not in self._folders:
            self._folders[name, stage] = self._find(name, stage)
        return self._folders[name, stage]

    def batch_folders(self, name: str, stage: str, count: int) -> list[str]:
        stem = f"{layout.WORK}/{name}/{stage}-{self.key(name, stage)}"
        return [f"{stem}-{batch}-of-{count}" for batch in range(count)]

    def _find(self, name: str, stage: str) -> list[str]:
        stem = f"{layout.WORK}/{name}/{stage}-{self.key(name, stage)}"
        if stage not in self.stages(name):
            return []
        if stage not in ("trees", "simulate", "multiverse"):
            return [stem]

        def split(count: int) -> list[str]:
            whole = stage != "multiverse"
            return [f"{stem}-of-{count}"] if whole else self.batch_folders(name, stage, count)

        # Batches change no result, so what was finished in any number of them will do.
        begun: Iterable[Path] = () if self.afresh else self.root.glob(f"{stem}*-of-*")
        wanted = self._batches_for(name, stage)
        counts = {folder.name.rpartition("-")[2] for folder in begun}
        for count in (wanted, *sorted(map(int, filter(str.isdecimal, counts)))):
            if all((self.root / folder).is_dir() for folder in split(count)):
                return split(count)
        return split(wanted)

    def _batches_for(self, name: str, stage: str) -> int:
        if stage == "simulate":
            return self.batches
        each = outcomes(self.works[name].review, name).values()
        if stage == "trees":
            return self.batches if any(outcome.trees for outcome in each) else 1
        worth = sum(
            one.specifications / _SPECIFICATIONS_A_BATCH[one.multiverse_trees] for one in each
        )
        return min(max(self.batches, self.cores), math.ceil(worth))

    def reporting(self, name: str) -> tuple[Work, Provenance, Path]:
        """What a review's report is written from, beside its inputs."""
        return self.works[name], self._provenance(name, self.data(name)), self.figures(name)

    def figures(self, name: str) -> Path:
        """Where a review's figures are kept from one report to the next."""
        return self.root / layout.STATE / "figures" / name / digest_of([self.code, versions()])[:16]

    def _provenance(self, name: str, data: Data) -> Provenance:
        main, *joined = (DataFile(file=file, sha256=data[file]) for file in self.files[name])
        frozen = self.opened.frozen
        return Provenance(
            seed=self.opened.plan.seed,
            versions=self.printed,
            data=main,
            joined=joined,
            preregistration=frozen.of_review(self._resolved, name) if frozen else None,
        )

    def heading(self, name: str) -> Record:
        """What a simulation's results say of it."""
        settings, frozen = self.settings(name, "report"), self.opened.frozen
        standing = frozen and frozen.of_simulation(self._resolved, self.simulations[name])
        return {
            "name": self.simulations[name],
            "title": settings["title"],
            "settings": settings,
            "versions": self.printed,
            "preregistration": plain(standing),
        }

    def manifest(self, data: Data | None = None) -> Record:
        return provenance(self._resolved, data or self.data(), self.opened.frozen)
