"""The effect measures, under metafor's names. Each is one record here."""

from functools import partial

from metagrove.measures import formulas as f
from metagrove.measures import scales
from metagrove.measures.record import AS_GIVEN, Formula, Measure, Source

__all__ = ["GENERIC", "GENERIC_RATIO", "MEASURES", "Formula", "Measure", "Source"]

GENERIC = "GEN"  # for effects whose measure is unknown, and for other plain numbers
GENERIC_RATIO = "RR"  # for logs that are shown as ratios, such as a model's coefficients


def _of_r(effect: f.OfSample) -> dict[Source, Formula]:
    return {
        "r": Formula(effect),
        "means": Formula(lambda *groups: effect(*f.point_biserial(*groups)), converted=True),
        "table": Formula(lambda *cells: effect(*f.phi(*cells)), converted=True, corrects="never"),
    }


_MEAN_DIFFERENCE = Formula(f.mean_difference, lambda *groups: f.mean(*groups[3:])[1])
_ONE_SAMPLE: dict[Source, Formula] = {
    "mean": Formula(lambda m, sd, n: f.standardised_change(m / sd, n)),
    "one d": Formula(f.standardised_change),
}

# What the measures of a family have in common.
_standardised_difference = partial(
    Measure, groups=2, small_study="group sizes", variance_at=f.smd_variance, plausible=5, too_few=3
)
_standardised_mean = partial(
    Measure,
    groups=1,
    small_study="sample size",
    variance_at=f.one_sample_variance,
    plausible=5,
    too_few=2,
)
_of_table = partial(Measure, groups=2, counts="table", small_study="Peters", too_few=3)
_proportion = partial(
    Measure,
    short="Proportion",
    groups=1,
    counts="proportion",
    small_study="sample size",
    signed=False,
)

_RECORDS = [
    _standardised_difference(
        name="SMD",
        words="standardised mean difference (Hedges' g)",
        coded_words="standardised mean difference",
        cited="Hedges, 1981",
        short="SMD",
        formulas={
            "g": Formula(lambda g, n1, n2: (g, f.smd_variance(g, n1, n2))),
            "means": Formula(f.smd),
            "d": Formula(f.hedges_g),
            "pretest SD": Formula(
                f.pre_post_smd, growth=lambda c1, sd1, n1, c2, sd2, n2, *_: 1 / (2 * (n1 + n2))
            ),
            "pre-post": Formula(f.smd),
            "pairs": Formula(
                f.paired_smd, growth=lambda m1, sd1, m2, sd2, n, r: (1 + r**2) / (4 * n)
            ),
            "paired d": Formula(f.smd_from_paired_d, growth=lambda d, n, r: 1 / (2 * n)),
            "table": Formula(
                lambda *cells: f.rescaled(f.log_odds_ratio(*cells), 1 / f.LOGISTIC_SD),
                control=lambda a, b, c, d: f.log_odds(c, d)[1] / f.LOGISTIC_SD**2,
                converted=True,
            ),
        },
    ),
    _standardised_difference(
        name="SMDH",
        words="standardised mean difference (unequal variances)",
        cited="Bonett, 2009",
        short="SMD",
        formulas={"means": Formula(f.smd_unequal_variances, needs="two in a group")},
    ),
    Measure(
        name="MD",
        words="mean difference",
        short="MD",
        formulas={
            "means": _MEAN_DIFFERENCE,
            "pre-post": _MEAN_DIFFERENCE,
            "pairs": Formula(f.paired_difference),
        },
        groups=2,
        small_study="standard error",
    ),
    Measure(
        name="ROM",
        words="log ratio of means",
        back_words="ratio of means",
        cited="Hedges et al., 1999",
        short="Change",
        scale=scales.PERCENT_CHANGE,
        formulas={
            "means": Formula(
                f.log_ratio_of_means,
                control=lambda m1, sd1, n1, m2, sd2, n2: (sd2 / m2) ** 2 / n2,
                needs="one sign",
            ),
            "pairs": Formula(f.paired_log_ratio, needs="one sign"),
        },
        groups=2,
        small_study="group sizes",
        bias_at=lambda _, v, n1, n2: v * (n1 - n2) / (2 * (n1 + n2)),
        noisy_variance=True,
        plausible=5,
    ),
    _standardised_mean(
        name="SMCC",
        words="standardised mean change (change-score SD)",
        short="SMC",
        formulas={"paired means": Formula(f.change_over_its_sd), **_ONE_SAMPLE},
    ),
    _standardised_mean(
        name="SMCR",
        words="standardised mean change (raw-score SD)",
        cited="Becker, 1988",
        short="SMC",
        formulas={"change": Formula(f.change_over_raw_sd)},
        has_pretest=True,
        noisy_variance=True,
    ),
    Measure(
        name="MN",
        words="mean",
        short="Mean",
        formulas={"mean": Formula(f.mean)},
        groups=1,
        small_study="sample size",
    ),
    _standardised_mean(
        name="SMN",
        words="standardised mean",
        short="SMN",
        formulas=_ONE_SAMPLE,
    ),
    _of_table(
        name="OR",
        words="log odds ratio",
        back_words="odds ratio",
        short="OR",
        scale=scales.RATIO,
        formulas={
            "table": Formula(f.log_odds_ratio, lambda a, b, c, d: f.log_odds(c, d)[1]),
            "d": Formula(f.log_odds_ratio_from_d, converted=True),
            "means": Formula(
                lambda *groups: f.log_odds_ratio_from_d(f.cohens_d(*groups), *groups[2::3]),
                converted=True,
            ),
        },
        contrast="odds ratio",
        risk_at=f.risk_at_odds_ratio,
        plausible=7,
    ),
    _of_table(
        name="RR",
        words="log risk ratio",
        back_words="risk ratio",
        short="RR",
        scale=scales.RATIO,
        formulas={"table": Formula(f.log_risk_ratio, lambda a, b, c, d: d / (c * (c + d)))},
        contrast="ratio",
        risk_at=f.risk_at_risk_ratio,
        plausible=5,
    ),
    _of_table(
        name="RD",
        words="risk difference",
        short="RD",
        scale=scales.RISK_DIFFERENCE,
        formulas={
            "table": Formula(
                f.risk_difference, lambda a, b, c, d: f.proportion(c, d)[1], corrects="variance"
            )
        },
        contrast="difference",
        risk_at=f.risk_at_difference,
        plausible=1,
    ),
    _of_table(
        name="PETO",
        words="log odds ratio (Peto)",
        back_words="odds ratio",
        cited="Yusuf et al., 1985",
        short="Peto OR",
        scale=scales.RATIO,
        formulas={
            "table": Formula(f.peto_log_odds_ratio, corrects="nothing"),
            "O-E": Formula(f.one_step),
        },
        contrast="odds ratio",
        risk_at=f.risk_at_odds_ratio,
        plausible=7,
    ),
    Measure(
        name="IRR",
        words="log incidence rate ratio",
        back_words="incidence rate ratio",
        short="IRR",
        scale=scales.RATIO,
        formulas={"rates": Formula(f.log_rate_ratio, lambda x1, t1, x2, t2: 1 / x2)},
        groups=2,
        counts="rates",
        contrast="ratio",
        small_study="Peters",
        plausible=5,
    ),
    Measure(
        name="IRD",
        words="incidence rate difference",
        short="IRD",
        formulas={
            "rates": Formula(
                f.rate_difference, lambda x1, t1, x2, t2: x2 / t2**2, corrects="variance"
            )
        },
        groups=2,
        counts="rates",
        contrast="difference",
        small_study="Peters",
    ),
    Measure(
        name="HR",
        words="log hazard ratio",
        back_words="hazard ratio",
        short="HR",
        scale=scales.RATIO,
        formulas={"O-E": Formula(f.one_step)},
        groups=2,
        small_study="group sizes",
        risk_at=f.risk_at_hazard_ratio,
        plausible=5,
    ),
    Measure(
        name="COR",
        words="correlation",
        short="r",
        scale=scales.CORRELATION,
        formulas=_of_r(f.correlation),
        groups=1,
        small_study="sample size",
        bias_at=lambda r, _, n1, n2: -r * (1 - r**2) / (2 * f.total(n1, n2) - 2),
        variance_at=lambda r, n1, n2: f.correlation(r, f.total(n1, n2))[1],
        plausible=0.99,
        too_few=2,
    ),
    Measure(
        name="ZCOR",
        words="Fisher's z",
        back_words="correlation",
        short="r",
        scale=scales.FISHER_Z,
        formulas=_of_r(f.fisher_z),
        groups=1,
        small_study="sample size",
        bias_at=lambda z, _, n1, n2: scales.FISHER_Z.back(z) / (2 * f.total(n1, n2) - 2),
        variance_at=lambda z, n1, n2: 1 / (f.total(n1, n2) - 3),
        plausible=2.65,
        too_few=3,
    ),
    _proportion(
        name="PR",
        words="proportion",
        scale=scales.PROPORTION,
        formulas={"proportion": Formula(f.proportion, corrects="variance")},
        variance_at=lambda p, n, _: p * (1 - p) / n,
        plausible=1,
    ),
    _proportion(
        name="PLO",
        words="log odds",
        back_words="proportion",
        scale=scales.LOGIT,
        formulas={"proportion": Formula(f.log_odds)},
        variance_at=f.log_odds_variance,
        plausible=15,
    ),
    _proportion(
        name="PFT",
        words="Freeman-Tukey transformed proportion",
        back_words="proportion",
        cited="Freeman & Tukey, 1950",
        scale=scales.double_arcsine(),
        scale_at=scales.double_arcsine,
        formulas={"proportion": Formula(f.double_arcsine, corrects="never")},
        variance_at=lambda angle, n, _: 1 / (4 * n + 2),
        plausible=1.571,
    ),
    Measure(
        name="IRLN",
        words="log incidence rate",
        back_words="incidence rate",
        short="Rate",
        scale=scales.LOG_RATE,
        formulas={"rate": Formula(f.log_rate)},
        groups=1,
        counts="rate",
        small_study="sample size",
        signed=False,
    ),
    Measure(
        name=GENERIC,
        words="effect size",
        short="Effect",
        formulas={"effect": AS_GIVEN},
        groups=None,
        small_study="standard error",
    ),
]

MEASURES = {measure.name: measure for measure in _RECORDS}
