"""Tables of counts for the tests of the count models and of small-study effects."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import metagrove as mg
from metagrove.measures import MEASURES
from metagrove.table import Counts, EffectTable, Moderator

DATA = Path(__file__).parent / "data/counts"
CASES = json.loads((DATA / "cases.json").read_text())
PINNED = json.loads((DATA / "pinned.json").read_text())
ROLES = ("ai", "n1i", "ci", "n2i", "x1i", "t1i", "x2i", "t2i", "xi", "ni", "ti")


def read(name):
    return pd.read_csv(DATA / f"{name}.csv")


def count_table(measure, *counts, study=None, **moderators):
    """From events and a total for each group."""
    cells = [np.array(cell, float) for cell in np.broadcast_arrays(*counts)]
    y, v = MEASURES[measure].from_counts(*cells)
    cells += [np.full(len(y), np.nan)] * (4 - len(cells))
    study = np.arange(len(y)) if study is None else np.asarray(study)
    coded = [Moderator(name, "numeric", np.array(x, float)) for name, x in moderators.items()]
    known = {"measure": measure, "n1": cells[1], "n2": cells[3]}
    counted = Counts(*cells, np.zeros(len(y), bool))
    return EffectTable(y, v, study, range(study.max() + 1), tuple(coded), counts=counted, **known)


def table_of(name, measure, moderators=()):
    data = read(name)
    counts = [data[role] for role in ROLES if role in data]
    return count_table(measure, *counts, **{each: data[each] for each in moderators})


def analyse(data, measure, effect=None, **settings):
    """A review of a sheet whose first column is the study, and whose headers are roles."""
    data = read(data) if isinstance(data, str) else data
    effect = {"measure": measure, **{r: r for r in ROLES if r in data}, **(effect or {})}
    return mg.analyse(data, study=data.columns[0], effect=effect, trees={}, **settings)
