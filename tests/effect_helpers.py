"""The cases in tests/data/effects, and stages 1 and 2 on a file or a DataFrame."""

import json
from pathlib import Path

import pandas as pd
import pytest

from metagrove import InputError
from metagrove.effects import compute_effects
from metagrove.effects.schema import EXCLUDED, STUDIES, effects_schema
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets import Source, validate_sheet
from metagrove.table import review_table

DATA = Path(__file__).parent / "data" / "effects"
MEANS = ["m1i", "sd1i", "n1i", "m2i", "sd2i", "n2i"]
COUNTS = ["ai", "n1i", "ci", "n2i"]


def pinned(name):
    return json.loads((DATA / "pinned.json").read_text())[name]


def named(roles, columns=None):
    return dict(zip(roles, columns or roles, strict=True))


def review(data, measure, effect, study=None, **settings):
    """`data` is a case's name, or the columns of a sheet. The tables must fit their schemas."""
    is_case = isinstance(data, str)
    given = {"study": study, "effect": {"measure": measure, **effect}, **settings}
    plan = SheetPlan.checked({"data": f"{data}.csv" if is_case else "sheet", **given})
    validated = validate_sheet(Source(DATA if is_case else pd.DataFrame(data)), plan)
    found = compute_effects(validated, plan)
    STUDIES.validate(validated.studies)
    for effects in [found.effects, found.by_row][: 1 + bool(len(found.by_row))]:
        effects_schema(plan.moderators).validate(effects)
    EXCLUDED.validate(found.excluded)
    counted = found.summary.accounting
    assert counted.raw == found.summary.k + counted.merged + len(found.excluded)
    return found


def table(data, measure, effect, **settings):
    return review_table(review(data, measure, effect, **settings).effects, [], measure)


def faults(*arguments, **settings):
    with pytest.raises(InputError) as caught:
        review(*arguments, **settings)
    return caught.value.problems


def queries(found):
    return [(check.kind, check.rows) for check in found.summary.checks]


def common_effect(effects):
    weight = 1 / effects.vi
    return (weight * effects.yi).sum() / weight.sum(), weight.sum() ** -0.5
