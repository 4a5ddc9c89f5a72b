"""The forest plot, with each study's data, its weight and the pooled model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from metagrove.effects.observed import observed
from metagrove.plan.baseline import FEW_STUDIES
from metagrove.report import words
from metagrove.report.figures.axis import evenly
from metagrove.report.figures.canvas import Page
from metagrove.report.figures.rows import NOTHING, Column, Part, Row, fitted_axis, table_pages
from metagrove.report.figures.style import BLUE, MUTED
from metagrove.report.phrases import heterogeneity, is_common, t_or_z
from metagrove.report.scale import Scale
from metagrove.results.baseline import Estimate, Interval, Level, Pooled
from metagrove.table import COUNTS, FROM, REVERSED, SHEET
from metagrove.text import natural_key

MOST_LABELLED = 300
MOST_DRAWN = 1500
WEIGHT, EFFECTS = "forest: weight", "forest: effects"  # optional columns
_VALUES = ["forest: estimate", "forest: low", "forest: high"]
_SIZE, _MARKED = "forest: size", "forest: marked"


@dataclass(frozen=True)
class Group:
    title: str
    rows: np.ndarray  # a mask
    fit: Level | None = None


@dataclass(frozen=True)
class ForestOptions:
    order: str = "study"  # or effect, weight, sheet, or a column's name
    columns: Sequence[str] = ()
    favours: Sequence[str] = ()
    arms: Sequence[str] = ("Group 1", "Group 2")
    groups: Sequence[Group] = ()
    own_tau2: bool = False  # whether each group has one
    others: Mapping[str, Interval] = field(default_factory=dict)  # models beside the pooled one
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class _Datum:
    column: Column
    source: str
    adds_up: bool = False
    decimals: int = 1


def forest_plot(
    effects: pd.DataFrame,
    pooled: Pooled,
    scale: Scale,
    options: ForestOptions | None = None,
    paged: bool = True,
) -> list[Page]:
    """`effects` has label, yi and vi, and whatever else a review's effects have."""
    options = options or ForestOptions()
    frame = _with_values(effects, pooled, scale)
    labelled = len(frame) <= MOST_LABELLED
    data = _data(frame, scale, options) if labelled else []
    headers = f"{scale.short} ({scale.ci})", "Weight"
    columns = [*(datum.column for datum in data), *(Column(name, after=True) for name in headers)]
    # One person may be in several rows of a study.
    totals = not pooled.dependent

    def summary(
        label: str, fit: Interval | Level, members: pd.DataFrame | None, **style: str
    ) -> Row:
        values = scale.shown([fit.estimate, fit.ci_low, fit.ci_high])
        sums = [_sum(members, datum.source) * (totals and datum.adds_up) for datum in data]
        weight = _percent(members[WEIGHT].sum(min_count=1)) if members is not None else ""
        cells = [*sums, estimate_text(scale, values), weight * labelled]
        return Row("summary", label, cells, values, **style)  # type: ignore[arg-type]

    rows = []
    for group in options.groups or [Group("", np.ones(len(frame), bool))]:
        members = _ordered(frame[group.rows], options.order if labelled else "effect")
        rows += [Row("heading", group.title)] * bool(group.title)
        rows += _effects(members, data, scale) if labelled else [_block(members, len(frame))]
        if group.fit:
            rows.append(summary("Subtotal", group.fit, members, color=BLUE))
            if text := heterogeneity(group.fit, options.own_tau2):
                rows.append(Row("note", _in_pieces(text)))
    rows.append(summary(model_name(pooled), pooled, frame))
    rows += [summary(name, fit, None, color=MUTED) for name, fit in options.others.items()]
    if predicts(pooled):
        values = scale.shown([None, pooled.prediction_low, pooled.prediction_high])
        bounds = f"({' to '.join(scale.printed(values[1:]))})"
        rows.append(
            Row("prediction", "Prediction interval", [""] * len(data) + [bounds, ""], values)
        )
    test = t_or_z(pooled.statistic, pooled.df, pooled.p) * (scale.null is not None)
    notes = heterogeneity(pooled, not is_common(pooled)), f"Test of no effect: {test}" * bool(test)
    axis = fitted_axis(scale, rows, sides=bool(options.favours))
    dashed = float(scale.shown(pooled.estimate)), *NOTHING[1:]
    said = [_in_pieces(note) for note in (*notes, *options.notes) if note]
    part = Part(rows, axis, dashed, options.favours, said)
    return table_pages("Study", columns, [part], paged and labelled)


def predicts(pooled: Pooled) -> bool:
    """With few studies, a prediction interval says little but that they are few."""
    enough = (pooled.studies or 0) >= FEW_STUDIES
    return enough and pooled.prediction_low is not None and not is_common(pooled)


def model_name(fit: Estimate) -> str:
    if fit.estimate is None:
        return "Pooled"
    if fit.method == "MH":
        return "Mantel–Haenszel"
    name = "Common effect" if is_common(fit) or fit.k == 1 else "Random effects"
    return name + " (GLMM)" * (fit.method == "GLMM")


def estimate_text(scale: Scale, shown: np.ndarray) -> str:
    return "Not estimable" if np.isnan(shown[0]) else scale.with_interval(shown)


def _in_pieces(note: str) -> str:
    """Its line may break between statistics, and not within one."""
    lead, colon, rest = note.partition(": ")
    return lead + colon + re.sub(r"(?<![,;]) | (?=\d)", "\u00a0", rest)


def _with_values(effects: pd.DataFrame, pooled: Pooled, scale: Scale) -> pd.DataFrame:
    frame = effects.reset_index(drop=True)
    familiar = np.column_stack(observed(frame, scale.measure, scale.level))
    frame[_VALUES] = scale.record.scale.in_units(familiar)
    frame[_MARKED] = frame.get(REVERSED, False)
    frame[_MARKED] &= not frame[_MARKED].all()
    if WEIGHT not in frame:
        frame[WEIGHT] = np.nan
    # A plan may give a trial without events a weight, by a correction. Then that is shown.
    corrected = frame[_VALUES[0]].isna() & (frame[WEIGHT] > 0)
    if corrected.any():
        bare = frame.loc[corrected, ["yi", "vi", "n1"]]
        frame.loc[corrected, _VALUES] = np.column_stack(observed(bare, scale.measure, scale.level))
    frame[WEIGHT] = frame[WEIGHT].where(frame[_VALUES[0]].notna())
    area = frame[WEIGHT].clip(lower=0).fillna(1 / (frame["vi"] + (pooled.tau2 or 0)))
    area = area.where(frame[_VALUES[0]].notna(), 0)
    frame[_SIZE] = (7.5 * np.sqrt(area / (area.max() or 1))).clip(lower=2)
    return frame


def _data(frame: pd.DataFrame, scale: Scale, options: ForestOptions) -> list[_Datum]:
    """Counts or means, where at least half of the rows have them, or else the sizes."""

    def known(name: str) -> bool:
        return name in frame and frame[name].notna().mean() >= 0.5

    record, data = scale.record, []
    for name in options.columns:
        data.append(_Datum(Column(name, text=True), _column(frame, name)))
    if EFFECTS in frame:
        return [*data, _Datum(Column("Effects"), EFFECTS, decimals=0)]
    two = record.groups == 2
    for at, arm in enumerate(options.arms if two else [""]):
        number = str(at + 1) * two
        sources = {"N": f"n{at + 1}"}
        if record.counts and known(COUNTS[0]):
            total = "Time" if record.counts in ("rates", "rate") else "Total"
            sources = {"Events": COUNTS[2 * at], total: COUNTS[2 * at + 1]}
        elif known(f"{FROM}m{number}i"):
            sources = {"Mean": f"{FROM}m{number}i", "SD": f"{FROM}sd{number}i", **sources}
        elif not known(sources["N"]) or (not two and known("n2")):
            continue
        for header, source in sources.items():
            # A lone size needs no second row of headers.
            column = Column(header, arm) if len(sources) > 1 else Column(f"{arm} N".strip())
            if source in frame and header in ("Mean", "SD"):
                alike = frame.filter(regex=rf"^{FROM}{'m' if header == 'Mean' else 'sd'}\d?i$")
                data.append(_Datum(column, source, False, _decimals(alike.to_numpy(dtype=float))))
            elif source in frame:
                data.append(_Datum(column, source, adds_up=True))
    return data


def _column(frame: pd.DataFrame, name: str) -> str:
    return SHEET + name if SHEET + name in frame else name


def _ordered(frame: pd.DataFrame, order: str) -> pd.DataFrame:
    if order == "sheet":
        return frame
    keys = {"label": frame["label"].map(natural_key), "yi": frame["yi"], "vi": frame["vi"]}
    if order == "effect":
        keys = {"first": frame[_VALUES[0]], **keys}
    elif order == "weight":
        keys = {"first": -frame[_SIZE], "then": -frame[WEIGHT], **keys}
    elif order != "study":
        cells = frame[_column(frame, order)].astype(object)
        numbers = pd.to_numeric(cells, errors="coerce")
        keys = {"first": numbers, "then": cells.map(natural_key, na_action="ignore"), **keys}
    elif "study" in frame and frame["study"].duplicated().any():  # a study's rows stay together
        keys = {"first": keys["label"].groupby(frame["study"]).transform("min"), **keys}
    return frame.loc[pd.DataFrame(keys).sort_values(list(keys)).index]


def _effects(members: pd.DataFrame, data: list[_Datum], scale: Scale) -> list[Row]:
    shown = [_cells(members[datum.source], datum) for datum in data]
    own = (
        members["label"],
        members[_MARKED],
        members[_VALUES].to_numpy(),
        members[WEIGHT],
        members[_SIZE],
    )
    return [
        Row(
            "effect",
            words.study_name(str(label)) + "\u00a0†" * bool(mark),
            [*cells, estimate_text(scale, values), _percent(weight)],
            tuple(values.tolist()),
            size,
        )
        for label, mark, values, weight, size, *cells in zip(*own, *shown, strict=True)
    ]


def _block(members: pd.DataFrame, total: int) -> Row:
    some = members.iloc[evenly(len(members), max(10, MOST_DRAWN * len(members) // total))]
    studies = members["study"].nunique() if "study" in members else len(members)
    label = words.evidence(Estimate(k=len(members), studies=studies))
    return Row("block", label, (), some[_VALUES].to_numpy().T, 340 * len(members) / total)


def _cells(values: pd.Series, datum: _Datum) -> list[str]:
    if datum.column.text:
        return [
            "" if pd.isna(value) else f"{value:.10g}" if isinstance(value, float) else str(value)
            for value in values
        ]
    return [
        ""
        if np.isnan(n)
        else words.number(n, 0 if datum.adds_up and n % 1 == 0 else datum.decimals)
        for n in values.to_numpy(dtype=float)
    ]


def _decimals(values: np.ndarray) -> int:
    """As many as the sheet has, up to four digits of a typical value."""
    known = np.abs(values[~np.isnan(values)])
    most = max(0, 3 - int(np.floor(np.log10(np.median(known) or 1)))) if len(known) else 0
    return next((d for d in range(most) if np.allclose(known, known.round(d), 1e-9, 0)), most)


def _sum(members: pd.DataFrame | None, source: str) -> str:
    if members is None or not pd.api.types.is_numeric_dtype(members[source]):
        return ""
    return "" if members[source].isna().any() else words.plain(round(members[source].sum(), 1))


def _percent(weight: float) -> str:
    return "" if np.isnan(weight) else words.percent(weight)
