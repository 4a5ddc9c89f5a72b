"""Every measure against metafor's `escalc`, as pinned by tests/data/escalc.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metagrove as mg
from metagrove.measures import MEASURES

CASES = json.loads((Path(__file__).parents[1] / "data" / "escalc.json").read_text())["cases"]


def describe(case):
    return "-".join([case["measure"], *case["data"], *map(str, case["settings"] or "")])


@pytest.mark.parametrize("case", CASES, ids=describe)
def test_equals_escalc(case):
    data = pd.DataFrame(case["data"])
    settings = {role: role for role in data} | {"to": "only0"} | dict(case["settings"])
    if "pi" in data:
        data["sign"], settings["direction"] = "+", "sign"
    found = mg.effect_sizes(data, case["measure"], **settings)
    for name in ("yi", "vi"):
        # R's correction factor is a difference of log-gammas, good to 1e-8 with millions of people.
        expected = np.array(case[name], dtype=float)
        np.testing.assert_allclose(found[name], expected, rtol=1e-7, atol=1e-14)


def test_every_measure_is_pinned():
    """escalc has no hazard ratio, which test_cases.py holds to `conv.wald`."""
    assert {case["measure"] for case in CASES} == set(MEASURES) - {"GEN", "HR"}
