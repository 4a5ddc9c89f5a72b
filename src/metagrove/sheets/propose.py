"""A commented plan for a sheet, with what its headers and cells suggest."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from metagrove.measures import MEASURES
from metagrove.plan.document import FILL_IN
from metagrove.plan.review import DEFAULT_SEED, folder_name_from
from metagrove.plan.sheet import Reading
from metagrove.sheets.frame import as_frame, open_cells
from metagrove.sheets.levels import SUFFIX
from metagrove.sheets.roles import header_words, looks_like_result, propose_effect
from metagrove.table import level_name

_MOST_LEVELS = 12
_MOST_MODERATORS = 15
_ID_WORDS = {"id", "esid", "study", "studyid", "paper", "article", "author", "authors", "citation"}
_ID_WORDS |= {"reference", "ref", "sample", "trial", "doi"}
_DESIGN_WORDS = {"type", "design", "quality", "size", "year", "area", "country", "duration"}


def propose_plan(path: str | Path, data: str | None = None, **settings: Any) -> str:
    """The text of a config.yaml. `data` is the path to write in it; `settings` are for reading."""
    reading = Reading.checked(settings)
    cells = open_cells(Path(path), reading)
    frame, doubts = as_frame(cells)
    numeric = [name for name in frame.columns if frame[name].dtype.kind in "fi" or name in doubts]
    measure, roles = propose_effect([name for name in numeric if frame[name].count()])
    stated = reading.model_dump(exclude_defaults=True)
    review = [
        f"title: {_scalar(Path(path).stem)}",
        f"data: {_scalar(data or Path(path).as_posix())}",
        *(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in stated.items()),
        *(f"# {check['message']}" for check in cells.checks if check["kind"] == "encoding"),
        "",
        *_study_lines(frame),
        "",
        "# Empty cells, NA, N/A and NR are missing. To add codes, or to choose rows:",
        "# missing: {some column: [999]}",
        "# include: {some column: [one value, another]}",
        "# exclude: {some column: {max: 1999}}",
        "",
        *_effect_lines(measure, roles, [name for name in numeric if frame[name].count()]),
        "",
        *_moderator_lines(frame.drop(columns=list(roles.values())), numeric, bool(roles)),
    ]
    lines = [
        f"# The plan of this review. Replace each {FILL_IN} and check what is proposed,",
        "# then run `metagrove check` and `metagrove run`.",
        f"seed: {DEFAULT_SEED}",
        "reviews:",
        f"  {folder_name_from(Path(path).stem)}:",
        *(f"    {line}".rstrip() for line in review),
    ]
    return "\n".join(lines) + "\n"


def _scalar(text: str) -> str:
    """Text as YAML reads it back, in a list or as a key."""
    is_plain = re.fullmatch(r"[^\W_][\w ./()-]*", text) and text.lower() != "null"
    return text if is_plain else json.dumps(text, ensure_ascii=False)


def _is_id(name: str) -> bool:
    words = set(header_words(name))
    return bool(words & _ID_WORDS) and not words & _DESIGN_WORDS


def _study_lines(frame: pd.DataFrame) -> list[str]:
    lines = [
        "# The column that identifies the study. Rows with the same value count as dependent.",
        "# If every row comes from a separate study, write null.",
    ]
    for name in [name for name in frame.columns if _is_id(name)][:6]:
        ids = frame[name].dropna().astype(str)
        if ids.nunique() < 2:
            continue
        lines.append(f"#   study: {_scalar(name)}  (gives {ids.nunique()} in {len(frame)} rows)")
        if (papers := ids.map(lambda text: SUFFIX.sub("", text)).nunique()) < ids.nunique():
            setting = f"{{column: {_scalar(name)}, drop_suffix: true}}"
            lines.append(f'#   study: {setting}  (gives {papers}, without suffixes like " (1)")')
    return [*lines, f"study: {FILL_IN}", "# label: the column that names each row in figures"]


def _effect_lines(measure: str, roles: dict[str, str], numeric: list[str]) -> list[str]:
    if roles:
        return [
            "effect:  # proposed from the headers; group 1 is compared with group 2",
            f"  measure: {measure}  # {MEASURES[measure].words}",
            *(f"  {role}: {_scalar(name)}" for role, name in roles.items()),
        ]
    return [
        "# The measure, and the column that plays each of its roles. For example:",
        "#   {measure: SMD, m1i: mean, sd1i: SD, n1i: size, m2i: ..., sd2i: ..., n2i: ...}",
        "#   {measure: OR, ai: events, n1i: size, ci: control events, n2i: control size}",
        "#   {measure: ZCOR, ri: correlation, ni: size}",
        "#   {measure: SMD, yi: computed effect, vi: its variance}, or sei for a standard error",
        f"# Columns of numbers: {', '.join(name[:40] for name in numeric[:60])}",
        f"effect: {FILL_IN}",
    ]


def _moderator_lines(frame: pd.DataFrame, numeric: list[str], knows_effect: bool) -> list[str]:
    lines = [
        "# Keep the moderators that you mean to test: numeric, nominal, or for ordered levels",
        "# {type: ordinal, levels: [low, mid, high]}. Remove a # to add one.",
        "moderators:",
    ]
    proposed = 0
    for name in frame.columns:
        values = frame[name].dropna()
        distinct = values.nunique()
        kind = "numeric" if name in numeric and distinct > 2 else "nominal"
        doubt = ""
        if distinct < 2:
            doubt = "does not vary"
        elif _is_id(name):
            doubt = "looks like an id"
        elif name in numeric and (looks_like_result(name) or not knows_effect):
            doubt = "may be part of the effect size"
        elif kind == "nominal" and distinct > min(_MOST_LEVELS, len(values) / 2):
            doubt = f"{distinct} levels"
        elif len(values) < len(frame) / 2:
            doubt = "mostly missing"
        elif (proposed := proposed + 1) > _MOST_MODERATORS:
            doubt = f"beyond the first {_MOST_MODERATORS}"
        if isinstance(values.dtype, pd.CategoricalDtype):
            kind = "ordinal"
        if doubt:
            lines.append(f"  # {_scalar(name)}: {kind}  # {doubt}")
        else:
            lines.append(f"  {_scalar(name)}: {kind}  # {_summary(values, kind)}")
    return lines


def _summary(values: pd.Series, kind: str) -> str:
    if kind == "numeric" and values.dtype.kind in "fi":
        return f"{values.min():g} to {values.max():g}"
    levels = sorted(level_name(level)[:40] for level in values.unique().tolist())
    return ", ".join(levels[:5]) + (", ..." if len(levels) > 5 else "")
