"""A measure is one record, and nothing else needs to know it."""

import ast
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from effect_helpers import COUNTS, DATA, named, pinned, review
from numpy.testing import assert_allclose

import metagrove as mg
from metagrove.measures import MEASURES, Formula, Measure


def arcsine_difference(a, b, c, d):
    angles = np.arcsin(np.sqrt([a / (a + b), c / (c + d)]))
    return angles[0] - angles[1], 1 / (4 * (a + b)) + 1 / (4 * (c + d))


def test_one_record_adds_a_measure(monkeypatch):
    record = Measure(
        name="AS",
        words="arcsine difference",
        short="AS",
        formulas={"table": Formula(arcsine_difference, corrects="never")},
        groups=2,
        small_study="group sizes",
    )
    monkeypatch.setitem(MEASURES, "AS", record)
    sheet = pd.DataFrame(named(COUNTS, [[20, 10, 30], [40, 20, 60], [0, 5, 15], [40, 20, 60]]))
    effect = {"measure": "AS", **named(COUNTS)}
    result = mg.analyse(sheet, study=None, effect=effect, baseline={"method": "FE"}, trees={})
    expected = np.average([np.pi / 4, np.pi / 12, np.pi / 12], weights=[80, 40, 120])
    assert result.pooled.estimate == pytest.approx(expected)


def test_a_record_without_a_formula_cannot_be_made():
    with pytest.raises(ValueError, match="no formula"):
        replace(MEASURES["OR"], formulas={})
    with pytest.raises(ValueError, match="no formula for its counts"):
        replace(MEASURES["MD"], counts="proportion")


def test_no_later_stage_names_a_measure():
    """A proposed plan and a simulated design choose their measures, and GEN means no measure."""
    source, names = Path(mg.__file__).parent, MEASURES.keys() - {"GEN"}
    found = [
        f"{path.relative_to(source)}: {node.value}"
        for package in ("effects", "models", "trees", "review", "audit", "methods")
        for path in (source / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert found == []


@pytest.mark.parametrize("name", MEASURES)
def test_a_scale_has_its_inverse_and_keeps_within_its_limits(name):
    scale, y = MEASURES[name].sized(30).scale, np.array([0.15, 0.4, 0.9])
    assert_allclose(scale.forward(scale.back(y)), y)
    assert_allclose(scale.unshown(scale.shown(y)), y)
    assert isinstance(scale.back(0.4), float)
    far = scale.back(np.array([-np.inf, -1e3, -2, 0, 2, 1e3, np.inf]))
    assert (far[1:] >= far[:-1]).all()
    assert scale.low <= far[0] < far[-1] <= scale.high


def test_the_readers_numbers():
    shown = {name: MEASURES[name].scale.shown(np.log(0.25)) for name in ("RR", "ROM", "PLO")}
    assert shown == pytest.approx({"RR": 0.25, "ROM": -75, "PLO": 20})


def test_freeman_tukey_is_inverted_at_the_harmonic_mean_size():
    n = review("prevalence", "PFT", {"xi": "Cases", "ni": "Total"}).summary.accounting.harmonic_n
    assert n == pytest.approx(1 / (1 / pd.read_csv(DATA / "prevalence.csv").Total).mean())
    case = pinned("inverse")
    assert_allclose(
        MEASURES["PFT"].sized(n).scale.back(np.array(case["angles"])), case["p"], atol=1e-12
    )


@pytest.mark.parametrize("name", [name for name in MEASURES if MEASURES[name].counts])
def test_counts_give_what_a_sheet_gives(name):
    counts = np.array([[0, 4, 9.0], [9, 20, 9], [3, 0, 2], [12, 15, 30]])
    roles = {
        "table": COUNTS,
        "rates": ["x1i", "t1i", "x2i", "t2i"],
        "proportion": ["xi", "ni"],
        "rate": ["xi", "ti"],
    }[MEASURES[name].counts]
    found = review(named(roles, list(counts[: len(roles)])), name, named(roles)).effects
    assert_allclose(MEASURES[name].from_counts(*counts), [found.yi, found.vi])


def test_the_risk_that_an_effect_implies():
    for name in ("OR", "RR", "RD"):
        effect, _ = MEASURES[name].from_counts(3, 20, 10, 25)
        assert MEASURES[name].risk_at(effect, 10 / 25) == pytest.approx(3 / 20)
    assert MEASURES["HR"].risk_at(np.log(2), 0.1) == pytest.approx(1 - 0.9**2)
    assert MEASURES["RR"].risk_at(np.log(3), 0.5) == MEASURES["RD"].risk_at(0.6, 0.5) == 1
