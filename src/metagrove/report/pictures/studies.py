"""The studies themselves: how they were found, and their risk of bias."""

import numpy as np
import pandas as pd

from metagrove.plan.report import Screening
from metagrove.report import words
from metagrove.report.content import Picture
from metagrove.report.figures.flow import flow_plot
from metagrove.report.figures.forest_plot import MOST_LABELLED
from metagrove.report.figures.risk_of_bias import Judgements, summary_bar_plot, traffic_light_plot
from metagrove.report.labels import Labels
from metagrove.results.review import Findings
from metagrove.table import SHEET
from metagrove.text import natural_key

_JUDGEMENTS = {"low": "Low", "some": "Some concerns", "high": "High", None: "Not judged"}


def flow(screening: Screening | None) -> Picture | None:
    if screening is None:
        return None
    return Picture(
        "flow", "PRISMA 2020 flow diagram of the selection of studies.", "", flow_plot(screening)
    )


def risk_of_bias(found: Findings) -> Picture | None:
    judged = _judgements(found)
    if judged is None or len(judged.studies) > MOST_LABELLED:
        return None
    note = "A study whose effects were judged differently has a row for each judgement."
    note *= len(judged.studies) > found.studies
    return Picture("risk_of_bias", "Risk of bias in each study.", note, traffic_light_plot(judged))


def risk_of_bias_summary(found: Findings) -> Picture | None:
    if (judged := _judgements(found)) is None:
        return None
    note = "A study whose effects were judged differently counts once for each judgement."
    note *= len(judged.studies) > found.studies
    caption = f"Risk of bias in each domain, over {words.studies(found.studies)}."
    return Picture("risk_of_bias_summary", caption, note, summary_bar_plot(judged))


def _judgements(found: Findings) -> Judgements | None:
    settings, effects, labels = found.settings.report.risk_of_bias, found.effects, Labels(found)
    if settings is None:
        return None
    cells = effects[[SHEET + name for name in settings.columns()]].astype(object).fillna("")
    levels = {cell: settings.judgement(str(cell)) for cell in pd.unique(cells.to_numpy().ravel())}
    codes = cells.map(lambda cell: list(_JUDGEMENTS).index(levels[cell]))
    rows = codes.assign(study=effects["study"], label=effects["label"]).sort_values("label")
    rows = rows.drop_duplicates([*codes, "study"])
    names = np.where(
        rows["study"].duplicated(keep=False), rows["label"], rows["study"].map(labels.study)
    )
    order = sorted(range(len(rows)), key=lambda at: natural_key(names[at]))
    # The key has the sheet's own words, such as "Unclear", and ours for its signs.
    used: dict[str | None, set[str]] = {level: set() for level in _JUDGEMENTS}
    for cell, level in levels.items():
        if level and len(str(cell)) > 2:
            used[level].add(str(cell).strip().lower().removesuffix(" risk"))
    key = [
        words.capital(" or ".join(sorted(used[level]))) or ours
        for level, ours in _JUDGEMENTS.items()
    ]
    domains = [*settings.domains, *["Overall"] * bool(settings.overall)]
    table = rows[list(codes)].to_numpy()[order]
    return Judgements(names[order].tolist(), domains, table, key, bool(settings.overall))
