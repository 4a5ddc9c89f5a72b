"""The proposal as commented YAML."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from metagrove.measures import MEASURES
from metagrove.plan.document import FILL_IN
from metagrove.plan.reading import Reading
from metagrove.plan.review import DEFAULT_SEED, folder_name_from
from metagrove.sheets.clusters import likely_cluster
from metagrove.sheets.proposal.candidate import Candidate
from metagrove.sheets.proposal.choosing import best_table
from metagrove.sheets.proposal.moderators import Moderator, moderators, result_columns
from metagrove.sheets.proposal.ranking import LIKELY
from metagrove.sheets.proposal.rows import Layout, row_layout
from metagrove.sheets.proposal.studies import StudyId, study_ids
from metagrove.sheets.proposal.table import Table
from metagrove.text import tidy

# The measures that raw results allow, by a role that only they have.
_MEASURES_OF = {
    "pre_m1i": ["SMD", "MD"],
    "m1i": ["SMD", "SMDH", "MD", "ROM"],
    "median1": ["SMD", "SMDH", "MD", "ROM"],
    "beta": ["ZCOR", "COR"],
    "ai": ["OR", "RR", "RD", "PETO"],
    "percent1": ["OR", "RR", "RD"],
    "proportion1": ["OR", "RR", "RD"],
    "x1i": ["IRR", "IRD"],
    "ri": ["ZCOR", "COR"],
    "mi": ["MN", "SMN"],
    **{role: ["PLO", "PFT", "PR"] for role in ("xi", "percent", "proportion")},
    "yi": ["RR", "ROM"],  # both are written lnRR
}
_CONVERTS = "They also convert to COR, ZCOR or OR."
_AS_PAIRS = "With both SDs, and `pairs` for `ni`, they give a paired SMD, MD or ROM."
_REMARKS = {
    ("SMD", "pre_m1i"): "The change is over the pretest's SD; `pre_post: change` takes its own.",
    ("SMD", "m1i"): _CONVERTS,
    ("ROM", "m1i"): _CONVERTS,
    ("SMCC", "m1i"): _AS_PAIRS,
    ("SMCR", "m1i"): _AS_PAIRS,
}


def propose_plan(path: str | Path, data: str | None = None, **settings: Any) -> str:
    """The text of a config.yaml. `data` is the path to write in it; `settings` are for reading."""
    path = Path(path)
    table, found = best_table(path, Reading.checked(settings))
    ids = study_ids(table)
    study = ids[0] if ids else None
    layout = row_layout(table, found, study)
    effects = [effect for _, effect in layout.outcomes.values()] or found[:1]
    used = {name for one in effects for name in one.names}
    routes = [route for one in effects for route in one.settings.get("routes", [])]
    used |= {route["ri"] for route in routes if isinstance(route.get("ri"), str)}
    used |= {name for route in routes for name in route.get("when", {})}
    missing = {name: codes for name in sorted(used) if (codes := table.missing_codes(name))}
    used |= {one.settings["spread"]["column"] for one in effects if "spread" in one.settings}
    split = {name: parts for name, parts in table.split.items() if used & {*parts}}
    stated = table.reading.model_dump(exclude_defaults=True, exclude_none=True)
    stated |= {key: value for key, value in [("missing", missing), ("split", split)] if value}
    results = result_columns(table, found) | {*split}
    options = [*moderators(table, used | layout.columns | {*split}, results)]
    review = [
        f"title: {_yaml(path.stem)}",
        f"data: {_yaml(data or path.as_posix())}",
        *(f"{key}: {_yaml(value)}" for key, value in stated.items()),
        *(["# Check what `split` takes the numbers in each cell to be."] if split else []),
        "",
        *_study_lines(table, ids),
        *_cluster_lines(table, study, [one.name for one in options if one.is_proposed], results),
        "",
        *(line for key, pair in layout.settings.items() for line in _setting_lines(key, *pair)),
        *_outcome_hint(layout),
        "# Empty cells, NA, N/A and NR are missing. To add codes, or to choose rows:",
        "# missing: {some column: [999]}",
        "# include: {some column: [one value, another]}",
        "# exclude: {some column: {max: 1999}}",
        "",
        *_effect_lines(table, layout, found),
        *_measure_lines(effects),
        *_other_lines(table, effects, found),
        "",
        *_moderator_lines(options),
    ]
    whole = [
        f"# The plan of this review. Replace each {FILL_IN} and check what is proposed,",
        "# then run `metagrove check` and `metagrove run`.",
        f"seed: {DEFAULT_SEED}",
        "reviews:",
        f"  {folder_name_from(path.stem)}:",
        *(f"    {line}".rstrip() for line in review),
    ]
    return "\n".join(whole) + "\n"


def _yaml(value: Any) -> str:
    """A value on one line, as the plan's reader reads it back, in a list or as a key."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_yaml(key)}: {_yaml(one)}' for key, one in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    is_text = isinstance(value, str) and value.lower() != "null"
    is_plain = is_text and re.fullmatch(r"[^\W_][\w ./()-]*", value)
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def _setting_lines(key: str, value: Any, comment: str) -> list[str]:
    if isinstance(value, list) and isinstance(value[0], dict):
        return [f"{key}:  # {tidy(comment)}", *(f"  - {_yaml(entry)}" for entry in value)]
    return [f"{key}: {_yaml(value)}  # {tidy(comment)}"]


def _outcome_hint(layout: Layout) -> list[str]:
    if layout.may_be_outcome is None or layout.outcomes:
        return []
    return [
        "# Each study has one row for each level of this column. If they are outcomes:",
        f"# by: {_yaml(layout.may_be_outcome)}",
    ]


def _study_lines(table: Table, ids: list[StudyId]) -> list[str]:
    label = next((one.columns for one in ids if one.columns[0] in table.texts), None)
    return [
        "# The column that identifies the study. Rows with the same value count as dependent.",
        "# If every row comes from a separate study, write null.",
        *(
            f"#   study: {_yaml(one.setting)}  "
            f"(gives {one.studies} in {table.cells.size} rows{one.remark})"
            for one in ids
        ),
        f"study: {FILL_IN}",
        f"# label: {_yaml(label or ['author', 'year'])}  # what names each row in figures",
    ]


def _cluster_lines(
    table: Table, study: StudyId | None, proposed: list[str], results: set[str]
) -> list[str]:
    codes = {name: values.factorize()[0] for name, values in table.frame.items()}
    columns = [(str(name), own) for name, own in codes.items() if name not in results]
    studies = study.codes if study else np.arange(table.cells.size)
    found = likely_cluster(studies, columns, {name: codes[name] for name in proposed})
    if found is None:
        return []
    return [
        f"# {found.words()}. If its studies are dependent:",
        f"# cluster: {_yaml(found.column)}",
    ]


def _effect_lines(table: Table, layout: Layout, found: list[Candidate]) -> list[str]:
    if not found:
        return [
            "# The measure, and the column that plays each of its roles. For example:",
            "#   {measure: SMD, m1i: mean, sd1i: SD, n1i: size, m2i: ..., sd2i: ..., n2i: ...}",
            "#   {measure: OR, ai: events, n1i: size, ci: control events, n2i: control size}",
            "#   {measure: ZCOR, ri: correlation, ni: size}",
            "#   {measure: SMD, yi: computed effect, vi: its variance}, or sei for its SE",
            f"# Columns of numbers: {', '.join(name[:40] for name in [*table.numbers][:60])}",
            f"effect: {FILL_IN}",
        ]
    best = found[0]
    doubt = " Also, ".join(one if one.endswith("?") else f"{one}." for one in best.doubts)
    lines = [f"to_check: {FILL_IN}  # {doubt} Then delete this line."] if doubt else []
    if layout.outcomes:
        lines.append("outcomes:  # proposed from the headers; each is analysed apart")
        for name, (rows, effect) in layout.outcomes.items():
            lines += [f"  {_yaml(name)}:", *([f"    include: {_yaml(rows)}"] if rows else [])]
            lines.append(f"    effect: {_yaml(effect.setting())}")
        return lines
    note = "group 1 is compared with group 2" if best.sides else "check it"
    if best.is_paired:
        note = "of the change; a number as `ri` is an assumed correlation"
    return [
        *lines,
        f"effect:  # proposed from the headers and cells; {note}",
        f"  measure: {best.measure}  # {MEASURES[best.measure].words}",
        *(f"  {key}: {_yaml(value)}" for key, value in [*best.setting().items()][1:]),
    ]


def _measure_lines(effects: list[Candidate]) -> list[str]:
    """The sheet seldom says which of the measures that its columns allow was meant."""
    lines = []
    for one in effects:
        role = next((role for role in _MEASURES_OF if role in one.setting()), "")
        own = _MEASURES_OF.get(role, [])
        if others := [name for name in own if name != one.measure and one.measure in own]:
            listed = "; ".join(f"{name}, the {MEASURES[name].words}" for name in others)
            lines.append(f"# In place of {one.measure}, the same columns give {listed}.")
        if remark := _REMARKS.get((one.measure, role)):
            lines.append(f"# {remark}")
    return [*dict.fromkeys(lines)]


def _other_lines(table: Table, proposed: list[Candidate], found: list[Candidate]) -> list[str]:
    """Further routes are left to the user, since their signs may point another way."""

    def form(one: Candidate) -> object:
        return one.lead, one.measure, one.is_paired

    taken = {form(one) for one in proposed}
    lines = []
    for one in found:
        is_likely = one.belief * one.weight >= LIKELY or one.score > 0.7 * found[0].score
        if is_likely and form(one) not in taken and one.names <= {*table.typed}:
            taken.add(form(one))
            lines.append(f"#   {_yaml(one.setting())}  ({table.rows_with(one.roles).sum()} rows)")
    return ["# Other results, for `effect`, `routes` or `outcomes`:", *lines[:5]] if lines else []


def _moderator_lines(options: list[Moderator]) -> list[str]:
    return [
        "# Keep the moderators that you mean to test: numeric, nominal, or for ordered levels",
        "# {type: ordinal, levels: [low, mid, high]}. Remove a # to add one.",
        "moderators:",
        *(
            f"  {'' if one.is_proposed else '# '}{_yaml(one.name)}: {one.kind}  # {one.remark}"
            for one in options
        ),
    ]
