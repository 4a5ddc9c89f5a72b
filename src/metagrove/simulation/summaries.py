"""What each study reports, drawn from the exact distribution of its summary statistics.

The effects of one study are outcomes of the same participants, which correlate by `rho`.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from metagrove.measures import formulas
from metagrove.plan.population import Design
from metagrove.simulation.draws import Layout, Studies, Values
from metagrove.table import Counts, EffectTable, Floats


def observe(design: Design, studies: Studies, random: Generator) -> dict[str, Values]:
    """`yi`, `vi`, and the statistics that they come from, under metafor's names."""
    layout, rho = studies.layout, design.rho
    n1, n2 = layout.spread(studies.n1), layout.spread(studies.n2)
    if design.record.counts:
        a = _events(layout, studies.n1, treated_risk(design, studies), rho, random)
        c = _events(layout, studies.n2, np.full(layout.rows, design.control_risk), rho, random)
        reported = {"ai": a, "bi": n1 - a, "ci": c, "di": n2 - c}
        yi, vi = design.record.from_counts(a, n1, c, n2)
    elif design.record.groups == 1:
        # Bartlett's decomposition: the outcome's length along the predictor, and across it.
        predictor = layout.spread(np.sqrt(random.chisquare(studies.n1 - 1, layout.studies)))
        along = np.sinh(studies.true_effect) * predictor + correlated_normal(layout, rho, random)
        across = _sum_of_squares(layout, studies.n1 - 2, rho, random)
        reported = {"ri": along / np.sqrt(along**2 + across)}
        with np.errstate(divide="ignore"):  # an r of 1 is counted as a failed fit
            yi, vi = formulas.fisher_z(reported["ri"], n1)
    else:
        m1 = studies.true_effect + correlated_normal(layout, rho, random) / np.sqrt(n1)
        m2 = correlated_normal(layout, rho, random) / np.sqrt(n2)
        sd1 = np.sqrt(_sum_of_squares(layout, studies.n1 - 1, rho, random) / (n1 - 1))
        sd2 = np.sqrt(_sum_of_squares(layout, studies.n2 - 1, rho, random) / (n2 - 1))
        reported = {"m1i": m1, "sd1i": sd1, "m2i": m2, "sd2i": sd2}
        yi, vi = formulas.hedges_g(formulas.cohens_d(m1, sd1, n1, m2, sd2, n2), n1, n2)
    return {"yi": yi, "vi": vi, **reported}


def observed_table(design: Design, studies: Studies, random: Generator) -> EffectTable:
    """Without moderators. An SMD takes half the draws here: one difference, and one pooled SD."""
    layout = studies.layout
    n1, n2 = layout.spread(studies.n1), layout.spread(studies.n2)
    if design.record.counts or design.record.groups == 1:
        reported = observe(design, studies, random)
    else:
        df = studies.n1 + studies.n2 - 2
        error = correlated_normal(layout, design.rho, random) * formulas.d_per_t(n1, n2)
        variance = _sum_of_squares(layout, df, design.rho, random) / layout.spread(df)
        g = layout.spread(_corrections(df)) * ((studies.true_effect + error) / np.sqrt(variance))
        reported = {"yi": g, "vi": formulas.smd_variance(g, n1, n2)}
    names: Any = np.arange(layout.studies)
    table = EffectTable(reported["yi"], reported["vi"], layout.spread(names), names, ())
    return with_origin(table, design, {**reported, "n1": n1, "n2": n2})


def _corrections(df: Values) -> Values:
    """Hedges' factor is slow, and many studies have few different sizes."""
    if np.ptp(df) >= np.size(df):
        return formulas.hedges_correction(df)
    return formulas.hedges_correction(np.arange(np.min(df), np.max(df) + 1))[df - np.min(df)]


def with_origin(table: EffectTable, design: Design, reported: Any) -> EffectTable:
    """With the sizes and counts that a review would know, and that its default rule reads."""

    def column(values: Any) -> Floats:
        return np.broadcast_to(np.asarray(values, dtype=np.float64), len(table.y))

    n1, n2 = column(reported["n1"]), column(reported["n2"] if design.record.groups == 2 else np.nan)
    counts = None
    if design.record.counts:
        kept = np.zeros(len(table.y), np.bool_)
        counts = Counts(column(reported["ai"]), n1, column(reported["ci"]), n2, kept)
    return replace(table, measure=design.measure, n1=n1, n2=n2, counts=counts)


def treated_risk(design: Design, studies: Studies) -> Floats:
    return expit(logit(design.control_risk) + studies.true_effect)


def correlated_normal(layout: Layout, rho: float, random: Generator) -> Floats:
    common = random.standard_normal(layout.studies)
    if layout.sizes is None:
        return common
    own = random.standard_normal(layout.rows)
    return np.sqrt(rho) * layout.spread(common) + np.sqrt(1 - rho) * own


def _sum_of_squares(layout: Layout, df: Values, rho: float, random: Generator) -> Floats:
    """The diagonal of a Wishart matrix: given the common factor, noncentral chi-squares."""
    common = random.chisquare(df, layout.studies)
    if layout.sizes is None:
        return common
    shift = layout.spread(common) * rho / (1 - rho)
    return (1 - rho) * random.noncentral_chisquare(layout.spread(df), shift)


def _events(layout: Layout, n: Values, risk: Floats, rho: float, random: Generator) -> Values:
    """With probability `rho`, a participant has one latent value for all outcomes."""
    if layout.sizes is None:
        return random.binomial(n, risk)
    alike = random.binomial(n, rho, layout.studies)
    events = random.binomial(layout.spread(n - alike), risk)
    # Each outcome, in order of risk, takes the events of the one before and some of the rest.
    order = np.lexsort([risk, layout.spread(np.arange(layout.studies))])
    firsts, left, reached = layout.starts[:-1], alike.copy(), np.zeros(layout.studies)
    for rank in range(layout.sizes.max()):
        at = np.flatnonzero(layout.sizes > rank)
        rows = order[firsts[at] + rank]
        further = (risk[rows] - reached[at]) / np.maximum(1 - reached[at], 1e-300)
        left[at] -= random.binomial(left[at], np.minimum(further, 1))
        reached[at] = risk[rows]
        events[rows] += alike[at] - left[at]
    return events
