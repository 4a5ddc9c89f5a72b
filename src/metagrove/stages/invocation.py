"""What Snakemake was given: the plan, the options of a run, and a module's prefix."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from metagrove import layout
from metagrove.errors import InputError, did_you_mean
from metagrove.plan.review import Plan
from metagrove.records import Record

OPTIONS = ("batches", "lock", "plans", "audit")  # of a run, and no part of its plan
_MAX_BATCHES = 1000


class Options:
    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        given = workflow.config_settings.config
        if workflow.modifier.is_main_snakefile():
            _refuse_unknown(given)
        options = {**config, **given}
        batches, lock = str(options.get("batches", 1)), str(options.get("lock", True)).lower()
        if not (batches.isdecimal() and 1 <= int(batches) <= _MAX_BATCHES):
            raise InputError(f"batches is {batches}. Use a whole number from 1 to {_MAX_BATCHES}.")
        if lock not in ("true", "yes", "false", "no"):
            raise InputError(f"lock is {lock}. Use yes or no.")
        self.batches, self.lock = int(batches), lock in ("true", "yes")
        self.audit: str | None = options.get("audit")


def _refuse_unknown(given: Mapping[str, Any]) -> None:
    """Of --config. Other names may be meant for a user's own rules."""
    for name in given:
        hint = did_you_mean(name, OPTIONS[:2]) if name not in OPTIONS else ""
        if name in Plan.model_fields or hint:
            hint = hint or f"Analyses are set in {layout.PLAN}."
            raise InputError(f"--config takes batches and lock, not {name}. {hint}")


def module_prefix(workflow: Any) -> str:
    """That of the `module`, under which the whole project then lies."""
    folders = (layout.RAW, layout.PROCESSED, layout.WORK, layout.REPORTS, layout.LOGS)
    modify = workflow.modifier.path_modifier.replace_prefix
    prefix = modify("")
    if any(modify(f"{folder}/") != f"{prefix}{folder}/" for folder in folders):
        raise InputError("metagrove keeps its folders together: use `prefix`, not replace_prefix.")
    return prefix


def plan_source(workflow: Any, config: Mapping[str, Any], root: Path) -> Sequence[Path] | Record:
    """The plan's files; or its values, where a module was given other than a file's."""
    from snakemake.common.configfile import load_configfile

    def plan_in(values: Mapping[str, Any]) -> Record:
        aside = {*OPTIONS, *workflow.config_settings.config} - {*Plan.model_fields}
        return {key: value for key, value in values.items() if key not in aside}

    if workflow.modifier.skip_configfile:
        # Snakemake's reading of the file has no lines, and turns a level `no` into False.
        same = [file for file in workflow.configfiles if load_configfile(file) == plan_in(config)]
        return [Path(same[0])] if same else plan_in(config)
    if "plans" in config:
        return [Path(unquote(file)) for file in config["plans"].split(",")]
    if workflow.modifier.is_main_snakefile():
        # Snakemake lists those of the command line first, and lets them win.
        given = list(workflow.overwrite_configfiles)
        declared = [Path(file) for file in workflow.configfiles[len(given) :]]
        plans = [file for file in declared if {"reviews", "simulations"} & {*load_configfile(file)}]
        if plans or given:
            return [*plans, *given]
    return [root / layout.PLAN]
