"""The stages, read off Snakemake's rules, so that a rule is all that declares one."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

from metagrove.records import plain

INDEX = "_index"  # stands where other jobs have the name of their review or simulation
SIMULATIONS = "simulations/"


def name_of(wildcards: Any) -> str:
    """A job's name is its review's, or `simulations/` and its simulation's."""
    if simulation := wildcards.get("simulation"):
        return SIMULATIONS + simulation
    return wildcards.get("review", INDEX)


@dataclass(frozen=True)
class Input:
    """A rule's input: an earlier stage's work folders under the present data, plan and code."""

    folders: Callable[[str, str], list[str]]
    stage: str
    names: Collection[str] | None = None  # by default, the job's own
    single: bool = False

    def sources(self, name: str) -> list[tuple[str, str]]:
        return [(one, self.stage) for one in ([name] if self.names is None else self.names)]

    def __call__(self, wildcards: Any) -> str | list[str]:
        sources = self.sources(name_of(wildcards))
        folders = [folder for source in sources for folder in self.folders(*source)]
        return folders[0] if self.single else folders


@dataclass(frozen=True)
class Settings:
    """A rule's `params.settings`: all that its jobs depend on, beside their inputs and the code."""

    owner: object  # a Snakefile may use this workflow as several modules
    of: Callable[[str], Any]

    def __call__(self, wildcards: Any, input: Any) -> Any:
        # By taking `input`, we spare Snakemake storing what the key covers anyway.
        return plain(self.of(name_of(wildcards)))


@dataclass(frozen=True)
class Stage:
    settings: Settings
    inputs: list[Input]
    wildcards: set[str]
    kept: bool  # whether its folder outlasts the run


class Graph:
    def __init__(self, rules: Iterable[Any], owner: object) -> None:
        self._stages: dict[str, dict[str, Stage]] = {"review": {}, "simulation": {}, INDEX: {}}
        for rule in rules:
            settings = rule.params.get("settings")
            if isinstance(settings, Settings) and settings.owner is owner:
                (folder,), wildcards = rule.output, {*rule.wildcard_names}
                (stage,) = re.findall(r"/(\w+)-\{key", folder)
                (kind,) = wildcards & self._stages.keys() or {INDEX}
                given = (getattr(item, "callable", item) for item in rule.input)  # if flagged
                inputs = [item for item in given if isinstance(item, Input)]
                is_kept = not (folder.flags.get("temp") and "batch" in wildcards)
                self._stages[kind][stage] = Stage(settings, inputs, wildcards, is_kept)

    def __getitem__(self, name: str) -> dict[str, Stage]:
        kind = "simulation" if name.startswith(SIMULATIONS) else "review"
        return self._stages[INDEX if name == INDEX else kind]

    def kept(self, name: str) -> list[str]:
        """Each after all that it reads."""
        stages = {stage: one for stage, one in self[name].items() if one.kept}
        reads = {stage: [read.stage for read in one.inputs] for stage, one in stages.items()}
        return [stage for stage in TopologicalSorter(reads).static_order() if stage in stages]
