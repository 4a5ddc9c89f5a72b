"""A small coding sheet, and a way to run stages 1 and 2 on any sheet."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from metagrove import InputError
from metagrove.effects import compute_effects
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets import Source, validate_sheet

HEADER = ["Study", "mean (T)", "SD T", "n T", "mean [C]", "SD C", "n C", "Stressor", "Dose µg"]
ROWS = [
    ["Nõmme 01", 5.125, 1.2, 20, 4.4, 1.9, 35, "None", 0.5],
    ["Nõmme 01", -3.5, 0.75, 12, -2.25, 1.1, 11, "Noise, loud", 10],
    ["Étude 02", 1234.5, 210.25, 1200, 1190.75, 205.5, 1100, "None", None],
    ["Study 03", 0.31, 0.12, 8, 0.27, 0.1, 9, None, 2.5],
    ["Study 04", 7.5, None, 14, 6.5, 2.5, 14, "Cold", 20],
    ["Study 05", 12.25, 3.5, 30, 14, 3.25, 28, "Cold", 1],
]
MEANS = dict(zip(["m1i", "sd1i", "n1i", "m2i", "sd2i", "n2i"], HEADER[1:7], strict=True))
MEANS_PLAN = {
    "study": "Study",
    "effect": {"measure": "SMD", **MEANS},
    "moderators": {"Stressor": "nominal", "Dose µg": "numeric"},
}


def as_csv(rows, number=str, text=str, missing="", **dialect):
    def cell(value):
        return (
            missing if value is None else text(value) if isinstance(value, str) else number(value)
        )

    out = io.StringIO()
    csv.writer(out, **dialect).writerows([[cell(value) for value in row] for row in rows])
    return out.getvalue()


def run(path, content=None, **settings):
    """`content`, if given, is saved at `path` first. By default the effects are y and v."""
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    given = {"study": None, "effect": {"measure": "GEN", "yi": "y", "vi": "v"}}
    plan = SheetPlan.checked({"data": path.name, **given, **settings})
    return compute_effects(validate_sheet(Source(path.parent), plan), plan)


def refusal(path, content=None, **settings):
    with pytest.raises(InputError) as caught:
        run(path, content, **settings)
    return caught.value


def places(error):
    return [(problem.row, problem.column) for problem in error.problems]


def kinds(found):
    return [check.kind for check in found.summary.checks]


def labs():
    """32 studies from 8 labs, each of which keeps to one strain and one diet."""
    rng, lab = np.random.default_rng(3), np.arange(32) // 4
    return pd.DataFrame(
        {
            "s": [f"S{row}" for row in range(32)],
            "lab": [f"L{number}" for number in lab],
            "y": rng.normal(size=32).round(3),
            "v": rng.uniform(0.2, 0.3, 32).round(3),
            "strain": np.array(["wistar", "lewis"])[lab % 2],
            "diet": np.array(["fat", "lean"])[lab // 4],
            "dose": rng.uniform(1, 9, 32).round(2),
        }
    )
