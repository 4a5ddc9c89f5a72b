"""`init` reads the cells where the headers do not tell, and marks what stays unsure."""

import numpy as np
import pandas as pd
import pytest
import yaml

from metagrove.sheets import propose_plan


@pytest.fixture
def cells():
    rng = np.random.default_rng(1)
    scale, size = rng.lognormal(2, 1, 12), rng.integers(20, 200, 12)
    own = pd.DataFrame({"n1": size, "n2": size + rng.integers(-5, 5, 12)})
    for group, shift in [("1", 1.2), ("2", 1)]:
        own[f"m{group}"] = scale * rng.normal(shift, 0.08, 12)
        own[f"s{group}"] = scale * rng.uniform(0.25, 0.35, 12)
        own[f"e{group}"] = rng.binomial(own[f"n{group}"], 0.6 / shift**3)
    own = own.eval("""
        g = (m1 - m2) / sqrt((s1**2 + s2**2) / 2)
        v = 1 / n1 + 1 / n2 + g**2 / (2 * (n1 + n2))
        se = sqrt(v)
        low = g - 1.96 * se
        high = g + 1.96 * se
        rom = log(m1 / m2)
        rr = (e1 / n1) / (e2 / n2)
        r = g / sqrt(g**2 + 4)
    """)
    return own.round(3).assign(kind=["r", "beta", "r"] * 4, sparse=own.g.where(own.index < 4))


def proposal(tmp_path, cells, header, columns):
    """The effect, and the doubt about it."""
    sheet = cells[columns.split()].set_axis(header.split(","), axis=1)
    sheet.to_csv(tmp_path / "a.csv", index=False)
    text = propose_plan(tmp_path / "a.csv")
    doubt = text.partition("to_check:")[2].partition("\n")[0]
    return yaml.safe_load(text)["reviews"]["a"]["effect"], doubt


@pytest.mark.parametrize(
    ("header", "columns", "measure", "roles"),
    [
        ("aa,bb,dd,ff,hh,jj", "m1 s1 n1 m2 s2 n2", "SMD", "m1i sd1i n1i m2i sd2i n2i"),
        ("aa,bb,dd,ff,hh,jj", "n1 n2 m1 m2 s1 s2", "SMD", "n1i n2i m1i m2i sd1i sd2i"),
        (
            "Unmown,SE plot A,N plot A,Mown,SE plot B,N plot B",
            "m1 s1 n1 m2 s2 n2",
            "SMD",
            "m1i se1i n1i m2i se2i n2i",
        ),
        ("aa,bb,dd,ff", "e1 n1 e2 n2", "OR", "ai n1i ci n2i"),
        ("aa,bb,dd", "g low high", "GEN", "yi ci_low ci_high"),
    ],
)
def test_private_headers_are_read_by_their_cells_and_marked(
    header, columns, measure, roles, cells, tmp_path
):
    effect, doubt = proposal(tmp_path, cells, header, columns)
    assert effect == {"measure": measure} | dict(zip(roles.split(), header.split(","), strict=True))
    assert "FILL_IN" in doubt


@pytest.mark.parametrize(("computed", "measure"), [("g", "SMD"), ("rom", "ROM")])
def test_a_computed_effect_shows_the_measure_and_the_control(computed, measure, cells, tmp_path):
    header = "pine_mean,pine_sd,pine_n,oak_mean,oak_sd,oak_n,zz"
    effect, doubt = proposal(tmp_path, cells, header, f"m2 s2 n2 m1 s1 n1 {computed}")
    assert (effect["measure"], effect["m1i"], effect["n2i"]) == (measure, "oak_mean", "pine_n")
    assert not doubt


def test_a_printed_ratio_shows_the_measure_of_counts(cells, tmp_path):
    effect, doubt = proposal(tmp_path, cells, "Ee,Ne,Ec,Nc,zz", "e1 n1 e2 n2 rr")
    assert (effect["measure"], effect["ai"], doubt) == ("RR", "Ee", "")


def test_the_sizes_show_what_a_variance_is(cells, tmp_path):
    effect, doubt = proposal(tmp_path, cells, "es,var,n1,n2", "g v n1 n2")
    assert (effect, doubt) == ({"measure": "SMD", "yi": "es", "vi": "var"}, "")
    effect, doubt = proposal(tmp_path, cells, "es,var,n1,n2", "g se n1 n2")
    assert effect == {"measure": "SMD", "yi": "es", "sei": "var"}
    assert "standard errors" in doubt


@pytest.mark.parametrize(
    ("header", "columns", "words"),
    [
        ("effect size,N,type", "r n1 kind", "mix the statistics that 'type' lists"),
        ("g,se", "sparse se", "only 4 rows"),
        ("mean,sd,n", "m1 s1 n1", "unsure"),
        ("t_mean,t_sd,t_n,c_mean,c_sd,c_n", "m1 s1 n1 m2 v n2", "SDs differ greatly"),
        ("g sleep,se sleep,g pain,se pain", "g se s1 se", "and not that of 'g pain'"),
    ],
)
def test_what_is_unsure_is_marked(header, columns, words, cells, tmp_path):
    assert words in proposal(tmp_path, cells, header, columns)[1]


@pytest.mark.parametrize(
    ("header", "columns", "words"),
    [
        ("t_mean,t_sd,t_n,c_mean,c_sd,c_n,type", "m1 s1 n1 m2 s2 n2 spread", "where 'type' says"),
        (
            "f1_m,f1_sd,f1_n,f2_m,f2_sd,f2_n,ctrl_m,ctrl_sd,ctrl_n",
            "m1 s1 n1 m2 s2 n2 m2 s2 n2",
            "is 'ctrl_m' the control's",
        ),
        ("rr,se", "doses se", "reference groups"),
        ("p/q/r,num", "e1 n1", "unsure"),
        ("aa_bb,n", "signed n1", "unsure"),
    ],
)
def test_likely_headers_with_unlikely_cells_are_marked(header, columns, words, cells, tmp_path):
    cells = cells.assign(spread=["SD", "SE"] * 6, doses=[1, 1.3, 1.7] * 4, signed=cells.r - 0.3)
    assert words in proposal(tmp_path, cells, header, columns)[1]


def test_a_counter_is_no_size_and_a_treatment_no_control(cells, tmp_path):
    arms = ["Treatment (healthy diet)", "Treatment as usual"] * 6
    cells = cells.assign(arm=arms, counter=range(1, 13))
    effect, _ = proposal(tmp_path, cells, "arm,group no,N,mean,sd", "arm counter n1 m1 s1")
    assert effect["n1i"] == "N"
    assert "control: [Treatment as usual]" in propose_plan(tmp_path / "a.csv")
