"""Effect sizes and their sampling variances, equal to metafor's `escalc`.

Plain numpy on arrays of any shape. Each measure returns (yi, vi) and checks nothing.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Values = Any  # an array, a pandas Series or a number
Effects = tuple[Values, Values]
OfSample = Callable[[Values, Values], Effects]

LOGISTIC_SD = np.pi / np.sqrt(3)


def hedges_correction(df: Values) -> Values:
    """The exact factor that unbiases d. `poch` stays precise where log-gammas would cancel."""
    from scipy.special import poch  # here, so that reading a plan does not import scipy

    return np.where(df > 1, poch((df - 1) / 2, 0.5) / np.sqrt(df / 2), np.nan)


def cohens_d(m1: Values, sd1: Values, n1: Values, m2: Values, sd2: Values, n2: Values) -> Values:
    return (m1 - m2) / np.sqrt(((n1 - 1) * sd1**2 + (n2 - 1) * sd2**2) / (n1 + n2 - 2))


def smd_variance(smd: Values, n1: Values, n2: Values) -> Values:
    return 1 / n1 + 1 / n2 + smd**2 / (2 * (n1 + n2))


def hedges_g(d: Values, n1: Values, n2: Values) -> Effects:
    g = hedges_correction(n1 + n2 - 2) * d
    return g, smd_variance(g, n1, n2)


def smd(m1: Values, sd1: Values, n1: Values, m2: Values, sd2: Values, n2: Values) -> Effects:
    return hedges_g(cohens_d(m1, sd1, n1, m2, sd2, n2), n1, n2)


def smd_unequal_variances(
    m1: Values, sd1: Values, n1: Values, m2: Values, sd2: Values, n2: Values
) -> Effects:
    variance = (sd1**2 + sd2**2) / 2
    g = hedges_correction(n1 + n2 - 2) * (m1 - m2) / np.sqrt(variance)
    first, second = sd1**2 / variance, sd2**2 / variance
    of_spread = g**2 * (first**2 / (n1 - 1) + second**2 / (n2 - 1)) / 8
    return g, of_spread + first / (n1 - 1) + second / (n2 - 1)


def mean(m: Values, sd: Values, n: Values) -> Effects:
    return m, sd**2 / n


def mean_difference(
    m1: Values, sd1: Values, n1: Values, m2: Values, sd2: Values, n2: Values
) -> Effects:
    return m1 - m2, sd1**2 / n1 + sd2**2 / n2


def log_ratio_of_means(
    m1: Values, sd1: Values, n1: Values, m2: Values, sd2: Values, n2: Values
) -> Effects:
    return np.log(m1 / m2), (sd1 / m1) ** 2 / n1 + (sd2 / m2) ** 2 / n2


def standardised_change(d: Values, n: Values, change_variance: Values = 1.0) -> Effects:
    """`change_variance` is the variance of the change scores, in units of d's own SD."""
    g = hedges_correction(n - 1) * d
    return g, change_variance / n + g**2 / (2 * n)


def one_sample_variance(g: Values, n: Values, _: Values) -> Values:
    return (1 + g**2 / 2) / n


def change_sd(sd1: Values, sd2: Values, r: Values) -> Values:
    return np.sqrt(sd1**2 + sd2**2 - 2 * r * sd1 * sd2)


def change_over_its_sd(
    m1: Values, sd1: Values, m2: Values, sd2: Values, n: Values, r: Values
) -> Effects:
    return standardised_change((m1 - m2) / change_sd(sd1, sd2, r), n)


def change_over_raw_sd(change: Values, sd: Values, n: Values, r: Values) -> Effects:
    return standardised_change(change / sd, n, 2 * (1 - r))


def paired_smd(m1: Values, sd1: Values, m2: Values, sd2: Values, n: Values, r: Values) -> Effects:
    """Over the root mean square of the two SDs (Cousineau 2020)."""
    g = hedges_correction(2 * (n - 1) / (1 + r**2)) * (m1 - m2) / np.sqrt((sd1**2 + sd2**2) / 2)
    return g, 2 * (1 - r) / n + g**2 * (1 + r**2) / (4 * n)


def paired_difference(
    m1: Values, sd1: Values, m2: Values, sd2: Values, n: Values, r: Values
) -> Effects:
    return mean(m1 - m2, change_sd(sd1, sd2, r), n)


def paired_log_ratio(
    m1: Values, sd1: Values, m2: Values, sd2: Values, n: Values, r: Values
) -> Effects:
    return mean(np.log(m1 / m2), change_sd(sd1 / m1, sd2 / m2, r), n)


def smd_from_paired_d(d: Values, n: Values, r: Values) -> Effects:
    """From the changes' SD to that of one occasion (Dunlap et al. 1996)."""
    return rescaled(standardised_change(d, n), np.sqrt(2 * (1 - r)))


def pre_post_smd(
    change1: Values,
    sd1: Values,
    n1: Values,
    change2: Values,
    sd2: Values,
    n2: Values,
    r: Values,
    pooled: bool,
) -> Effects:
    """Over the pooled pretest SD (Morris 2008), or each change over its own (Becker 1988)."""
    if pooled:
        g, _ = smd(change1, sd1, n1, change2, sd2, n2)
        return g, 2 * (1 - r) * (1 / n1 + 1 / n2) + g**2 / (2 * (n1 + n2))
    first, second = change_over_raw_sd(change1, sd1, n1, r), change_over_raw_sd(change2, sd2, n2, r)
    return first[0] - second[0], first[1] + second[1]


def lacks_contrast(a: Values, b: Values, c: Values, d: Values) -> Values:
    """Whether nobody, or everybody, had the event."""
    return (a + c == 0) | (b + d == 0)


def zero_cell_addend(*cells: Values, add: float, to: str) -> Values:
    """What to add to each cell of each table. The last axis runs over the studies."""
    has_zero = np.logical_or.reduce([cell == 0 for cell in cells])
    if to == "if0all":
        has_zero = np.broadcast_to(has_zero.any(axis=-1, keepdims=True), has_zero.shape)
    return add * (has_zero | (to == "all")) * (to != "none")


def log_odds_ratio(a: Values, b: Values, c: Values, d: Values) -> Effects:
    return np.log(a / b * d / c), 1 / a + 1 / b + 1 / c + 1 / d


def log_odds_ratio_from_d(d: Values, n1: Values, n2: Values) -> Effects:
    return rescaled((d, smd_variance(d, n1, n2)), LOGISTIC_SD)


def rescaled(effects: Effects, factor: Values) -> Effects:
    return effects[0] * factor, effects[1] * factor**2


def log_risk_ratio(a: Values, b: Values, c: Values, d: Values) -> Effects:
    return np.log(a / (a + b) * (c + d) / c), b / (a * (a + b)) + d / (c * (c + d))


def risk_difference(a: Values, b: Values, c: Values, d: Values) -> Effects:
    (first, first_variance), (second, second_variance) = proportion(a, b), proportion(c, d)
    return first - second, first_variance + second_variance


def peto_log_odds_ratio(a: Values, b: Values, c: Values, d: Values) -> Effects:
    n = a + b + c + d
    information = (a + b) * (c + d) * (a + c) * (b + d) / (n**2 * (n - 1))
    return one_step((a * d - b * c) / n, information)


def phi(a: Values, b: Values, c: Values, d: Values) -> tuple[Values, Values]:
    """r and its sample size."""
    return (a * d - b * c) / np.sqrt((a + b) * (c + d) * (a + c) * (b + d)), a + b + c + d


def point_biserial(*groups: Values) -> tuple[Values, Values]:
    """r and its sample size, from two groups' mean, SD and size."""
    n1, n2 = groups[2::3]
    return r_from_t(cohens_d(*groups) / d_per_t(n1, n2), n1 + n2 - 2), n1 + n2


def log_rate_ratio(x1: Values, t1: Values, x2: Values, t2: Values) -> Effects:
    return np.log(x1 / t1 * t2 / x2), 1 / x1 + 1 / x2


def rate_difference(x1: Values, t1: Values, x2: Values, t2: Values) -> Effects:
    return x1 / t1 - x2 / t2, x1 / t1**2 + x2 / t2**2


def log_rate(x: Values, t: Values) -> Effects:
    return np.log(x / t), 1 / x


def one_step(observed_less_expected: Values, information: Values) -> Effects:
    return observed_less_expected / information, 1 / information


def double_arcsine(events: Values, others: Values) -> Effects:
    n = events + others
    angles = np.arcsin(np.sqrt(events / (n + 1))) + np.arcsin(np.sqrt((events + 1) / (n + 1)))
    return angles / 2, 1 / (4 * n + 2)


def proportion(events: Values, others: Values) -> Effects:
    n = events + others
    return events / n, events * others / n**3


def log_odds(events: Values, others: Values) -> Effects:
    return np.log(events / others), 1 / events + 1 / others


def log_odds_variance(logit: Values, n: Values, _: Values) -> Values:
    return (2 + 2 * np.cosh(logit)) / n


def total(n1: Values, n2: Values) -> Values:
    """A single sample has NaN for its second group."""
    return n1 + np.nan_to_num(n2)


def correlation(r: Values, n: Values) -> Effects:
    return r, (1 - r**2) ** 2 / (n - 1)


def fisher_z(r: Values, n: Values) -> Effects:
    return np.arctanh(r), np.ones_like(r) / (n - 3)


def d_per_t(n1: Values, n2: Values) -> Values:
    """Cohen's d for each unit of a two-sample t."""
    return np.sqrt(1 / n1 + 1 / n2)


def r_from_t(t: Values, df: Values) -> Values:
    return t / np.sqrt(t**2 + df)


def t_from_r(r: Values, df: Values) -> Values:
    return r * np.sqrt(df / (1 - r**2))


def risk_at_odds_ratio(effect: Values, risk: Values) -> Values:
    return risk / (risk + (1 - risk) * np.exp(np.negative(effect)))


def risk_at_risk_ratio(effect: Values, risk: Values) -> Values:
    return np.minimum(risk * np.exp(effect), 1)


def risk_at_difference(effect: Values, risk: Values) -> Values:
    return np.clip(risk + effect, 0, 1)


def risk_at_hazard_ratio(effect: Values, risk: Values) -> Values:
    return 1 - (1 - risk) ** np.exp(effect)
