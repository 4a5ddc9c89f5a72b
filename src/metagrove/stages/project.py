"""The plan as the rules see it: the name of each job's work folder, and what goes into it.

Snakemake watches neither imported code, nor content under an unchanged date, nor anything but
dates in a copied folder. So a work folder's name holds a key: the digest of the package, the
libraries, its rule's settings and its inputs' keys. A folder of the right name cannot be stale.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from metagrove import layout
from metagrove.audit.deviations import resolved
from metagrove.audit.manifest import provenance, versions
from metagrove.plan.analyses import Work, expand, outcomes
from metagrove.records import Record, digest_of, file_digest, plain
from metagrove.results.registration import DataFile, Provenance
from metagrove.stages.graph import INDEX, SIMULATIONS, Graph
from metagrove.stages.jobs import Data, code_digest
from metagrove.stages.reading import Opened

_SPECIFICATIONS_A_BATCH = {False: 100, True: 4}  # at least; by whether they grow trees


class Project:
    """The rules are asked only once the Snakefile has declared them all."""

    def __init__(self, opened: Opened, prefix: str, rules: Callable[[], Iterable[Any]]) -> None:
        """`prefix` is a module's."""
        self.opened, self.prefix, self.root, self._rules = opened, prefix, Path(prefix), rules
        self.works, self.resolved = opened.works(), resolved(opened.plan)
        self.simulations = {SIMULATIONS + name: name for name in opened.plan.simulations}
        self.printed = opened.printed or versions()
        self.batches = self.cores = 1
        self.afresh = False  # whether work that was finished in other batches is done again
        self.key, self.folders = cache(self._key), cache(self._folders)
        self.analyses = cache(lambda name: expand(self.works[name]))
        self.files = {name: work.files() for name, work in self.works.items()}

    @cached_property
    def graph(self) -> Graph:
        return Graph(self._rules(), self)

    @cached_property
    def code(self) -> str:
        return code_digest()

    def made_by_rule(self, file: str) -> bool:
        return any(rule.is_producer(self.prefix + file) for rule in self._rules())

    @cached_property
    def _data(self) -> Data:
        """A sheet that a user's rule makes may not exist yet, so it has no part in a key."""
        return {
            file: None if self.made_by_rule(file) else file_digest(self.opened.sheets / file)
            for file in sorted({file for files in self.files.values() for file in files})
        }

    def keyed_data(self, name: str) -> Data:
        files = self._data if name == INDEX else self.files.get(name, ())
        return {file: self._data[file] for file in files}

    def data(self, name: str) -> Data:
        """The digests of the sheets, for a job that is about to start."""
        keyed = self.keyed_data(name)
        return {file: keyed[file] or file_digest(self.opened.sheets / file) for file in keyed}

    def _key(self, name: str, stage: str) -> str:
        """Cores, batches, folders and dates play no part."""
        rule = self.graph[name][stage]
        earlier = [self.key(*source) for read in rule.inputs for source in read.sources(name)]
        return digest_of([self.code, versions(), rule.settings.of(name), earlier])[:16]

    def _folders(self, name: str, stage: str) -> list[str]:
        """Where the stage's results are now, or will be. Only a multiverse has several, or none."""
        if stage not in self.graph[name]:  # a module may leave rules out
            return []
        stem, wildcards = self._stem(name, stage), self.graph[name][stage].wildcards
        if "batches" not in wildcards:
            return [stem]

        def split(count: int) -> list[str]:
            apart = "batch" in wildcards
            return self.batch_folders(name, stage, count) if apart else [f"{stem}-of-{count}"]

        # Batches change no result, so what was finished in any number of them will do.
        begun: Iterable[Path] = () if self.afresh else self.root.glob(f"{stem}*-of-*")
        wanted = self._batches_for(name, stage)
        counts = {folder.name.rpartition("-")[2] for folder in begun}
        for count in (wanted, *sorted(map(int, filter(str.isdecimal, counts)))):
            if all((self.root / folder).is_dir() for folder in split(count)):
                return split(count)
        return split(wanted)

    def batch_folders(self, name: str, stage: str, count: int) -> list[str]:
        return [f"{self._stem(name, stage)}-{batch}-of-{count}" for batch in range(count)]

    def _stem(self, name: str, stage: str) -> str:
        return f"{layout.WORK}/{name}/{stage}-{self.key(name, stage)}"

    def _batches_for(self, name: str, stage: str) -> int:
        if stage not in ("trees", "multiverse"):
            return self.batches
        each = outcomes(self.works[name].review, name).values()
        if stage == "trees":
            return self.batches if any(outcome.trees for outcome in each) else 1
        worth = sum(
            one.specifications / _SPECIFICATIONS_A_BATCH[one.multiverse_trees] for one in each
        )
        return min(max(self.batches, self.cores), math.ceil(worth))

    def reading(self, name: str) -> Any:
        """What a review's tables depend on."""
        review, plans = self.works[name].review, self.analyses(name)
        crossed = {key: one.crossed() for key, one in outcomes(review, name).items()}
        read = [(one.name, one.data_key) for one in plans]
        return [review.by, read, crossed, self.keyed_data(name)]

    def fitting(self, name: str) -> Any:
        return [one.baseline_key for one in self.analyses(name)]

    def growing(self, name: str) -> Any:
        return [self.works[name].seed, [one.growing() for one in self.analyses(name)]]

    def reporting(self, name: str) -> Any:
        return [self.works[name].review.resolved(), self._provenance(name, self.keyed_data(name))]

    def to_report(self, name: str) -> tuple[Work, Provenance, Path]:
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
            preregistration=frozen.of_review(self.resolved, name) if frozen else None,
        )

    def design(self, name: str) -> Record:
        """What a simulation's numbers depend on."""
        design = self.resolved["simulations"][self.simulations[name]]
        seed = self.opened.plan.seed if design["seed"] is None else design["seed"]
        return design | {"title": None, "seed": seed}

    def heading(self, name: str) -> Record:
        """What a simulation's results say of it."""
        own, frozen = self.simulations[name], self.opened.frozen
        return {
            "name": own,
            "title": self.resolved["simulations"][own]["title"],
            "settings": self.resolved["simulations"][own],
            "versions": self.printed,
            "preregistration": plain(frozen and frozen.of_simulation(self.resolved, own)),
        }

    def manifest(self, data: Data | None = None) -> Record:
        return provenance(self.resolved, data or self.data(INDEX), self.opened.frozen)
