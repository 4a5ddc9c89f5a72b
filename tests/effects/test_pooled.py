"""Values at the pooled effect, against their formulas and in reviews drawn from raw counts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from effect_helpers import COUNTS, MEANS, named, table
from numpy.testing import assert_allclose
from scipy import stats

import metagrove as mg
from metagrove.effects.pooled import at_pooled_effect, pooled_table, weightless

RATES = ["x1i", "t1i", "x2i", "t2i"]


def test_correlations_and_log_odds_within_groups():
    r, n, group = np.array([0.1, 0.5, 0.8, 0.6]), np.array([21, 41, 11, 31]), np.array([0, 0, 1, 1])
    y, v = at_pooled_effect(table({"ri": r, "ni": n}, "COR", named(["ri", "ni"])), group)
    assert_allclose([y, v], [r, (1 - np.repeat([22 / 60, 26 / 40], 2) ** 2) ** 2 / (n - 1)])
    x, p = np.array([0, 3, 11, 5]), np.repeat([3 / 62, 16 / 42], 2)
    y, v = at_pooled_effect(table({"xi": x, "ni": n}, "PLO", named(["xi", "ni"])), group)
    assert_allclose(
        [y, v], [np.log(p / (1 - p)) + (x / n - p) / (p * (1 - p)), 1 / (n * p * (1 - p))]
    )


def test_a_design_keeps_its_own_part_of_the_variance():
    sheet = named(MEANS, [[0, 1, 2], 1, 10, 0, 1, 10]) | {"design_effect": [1, 1, 3]}
    own = table(sheet, "SMD", named(sheet))
    assert_allclose(at_pooled_effect(own)[1], (0.2 + own.y.mean() ** 2 / 40) * np.array([1, 1, 3]))
    sheet = {"m1i": [0.5, 2], "m2i": 0, "sd1i": 1, "ni": 10, "ri": 0.9}
    own = table(sheet, "SMCR", named(sheet))
    assert_allclose(at_pooled_effect(own)[1], 0.02 + own.y.mean() ** 2 / 20)


def test_rows_without_sizes_keep_their_own_values():
    sheet = {"yi": [0.1, 0.9, 0.4], "vi": [0.2, 0.3, 0.1], "ni": [20, 15, np.nan]}
    own = table(sheet, "SMD", named(sheet))
    v = at_pooled_effect(own)[1]
    assert v[2] == 0.1
    assert v[0] > 0.2
    assert_allclose(at_pooled_effect(replace(own, measure=None)), [own.y, own.v])


def test_an_odds_ratio_takes_the_hypergeometric_score():
    a, n1, c, n2 = np.array([[1, 9, 30], [12, 20, 300], [0, 4, 5], [15, 20, 100]])
    y, v = at_pooled_effect(table(named(COUNTS, [a, n1, c, n2]), "OR", named(COUNTS)))
    ratio = np.sum(a * (n2 - c) / (n1 + n2)) / np.sum(c * (n1 - a) / (n1 + n2))
    mean, variance = stats.nchypergeom_fisher.stats(n1 + n2, n1, a + c, ratio)
    assert_allclose(1 / v, variance, rtol=0.05)
    assert_allclose(a - (y - np.log(ratio)) / v, mean, rtol=0.01)


@pytest.mark.parametrize("measure", ["OR", "RR", "RD", "IRR", "IRD", "PLO", "PR", "PFT", "IRLN"])
@pytest.mark.parametrize("risk", [0.01, 0.3])
def test_small_studies_neither_differ_nor_scatter_more_than_their_variances_say(measure, risk):
    rng, k = np.random.default_rng(1), 6000
    n = np.tile([15, 150], k // 2)
    timed, one_group = measure.startswith("IR"), measure in ("PLO", "PR", "PFT", "IRLN")
    draw = (lambda n, p: rng.poisson(n * p)) if timed else rng.binomial
    cells = [draw(3 * n, 2 * risk), 3 * n, draw(n, risk), n]
    roles = ["xi", "ti" if timed else "ni"] if one_group else RATES if timed else COUNTS
    own = table(named(roles, cells[: len(roles)]), measure, named(roles))
    y, v = at_pooled_effect(own)
    weight = ~weightless(own) / v
    z = (y - np.average(y, weights=weight)) * np.sqrt(weight)
    for size in (15, 150):
        chosen = (n == size) & (weight > 0)
        assert abs(z[chosen].mean()) < 3 / np.sqrt(chosen.sum())
        assert z[chosen].var() == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("measure", ["OR", "RR", "RD"])
def test_a_reversed_row_is_the_table_with_its_groups_swapped(measure):
    sheet = named(COUNTS, [[3, 9], [20, 30], [8, 2], [25, 40]]) | {"way": [1, -1]}
    swapped = named(COUNTS, [[3, 2], [20, 40], [8, 9], [25, 30]])
    flipped = table(sheet, measure, named(COUNTS) | {"flip": "way"})
    assert_allclose(
        at_pooled_effect(flipped), at_pooled_effect(table(swapped, measure, named(COUNTS)))
    )


def test_a_shared_control_stays_shared_or_split():
    sheet = named(COUNTS, [[4, 8], 40, 12, 40]) | {"study": "A"}
    roles = named(COUNTS) | {"shared_control": "study"}
    own = table(sheet, "RR", roles, study="study")
    pooled = pooled_table(own)
    treated, control = 0.85 / 0.15, 0.7 / 0.3
    assert_allclose(pooled.loading**2 / pooled.v, control / (treated + control))
    halved = table(sheet | {"ci": 6, "n2i": 20}, "RR", named(COUNTS))
    assert_allclose(at_pooled_effect(table(sheet, "RR", roles)), at_pooled_effect(halved))


def test_a_control_without_events_is_no_less_shared():
    sheet = named(COUNTS, [[1, 2, 1, 0], 50, [0, 0, 2, 2], 50]) | {"study": list("AABB")}
    own = table(sheet, "RD", named(COUNTS) | {"shared_control": "study"}, study="study")
    assert_allclose(pooled_table(own).loading ** 2, 0.02 * 0.98 / 50)


def test_merged_correlations_keep_their_gain_in_precision():
    sheet = {"ri": [0.1, 0.1, 0.7, 0.7], "ni": 21, "study": list("AABB")}
    own = table(sheet, "COR", named(["ri", "ni"]), study="study", aggregate={})
    assert_allclose(at_pooled_effect(own)[1], 0.75 * (1 - 0.4**2) ** 2 / 20)


def test_a_callers_frame_gets_them_on_request():
    sheet = pd.DataFrame({"xi": [0, 3, np.nan, 11], "ni": [20, 30, 9, 40]})
    found = mg.effect_sizes(sheet, "PLO", variance="pooled", **named(["xi", "ni"]))
    expected = at_pooled_effect(table(sheet, "PLO", named(["xi", "ni"])))
    assert_allclose(found[["yi", "vi"]].dropna().T, expected)


@pytest.mark.parametrize("more", [{}, {"design_effect": 2}])
@pytest.mark.parametrize("design", ["pre-post", "pairs", "paired t"])
def test_a_correlated_designs_weight_is_blind_to_its_own_effect(design, more):
    """Trials of one size differ only by chance, so at the pooled effect they weigh the same."""
    sheet = {"m": [0.1, 0.5, 0.9, 2.5], "zero": 0, "sd": 1, "n": 10}
    means = {"m1i": "m", "m2i": "zero"}
    effect = {
        "pre-post": means
        | named(["pre_m1i", "pre_m2i"], ["zero"] * 2)
        | named(["pre_sd1i", "pre_sd2i", "n1i", "n2i"], ["sd", "sd", "n", "n"]),
        "pairs": means | {"sd1i": "sd", "sd2i": "sd", "pairs": "n"},
        "paired t": {"ti": "m", "pairs": "n"},
    }[design] | {"ri": 0.8, **more}
    rows = table(sheet, "SMD", effect)
    at_mean = table(sheet | {"m": [1.0]}, "SMD", effect)
    assert_allclose(at_pooled_effect(rows)[1], at_mean.v[0], rtol=1e-12)
