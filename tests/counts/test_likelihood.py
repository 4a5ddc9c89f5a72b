"""The kernel and the fits against brute force."""

import numpy as np
import pytest
from count_helpers import count_table, table_of
from scipy import optimize, special, stats

from metagrove.models.choice import choose
from metagrove.models.counts.kernels import marginal as kernel
from metagrove.models.model import NotFitted
from metagrove.plan.baseline import BaselineSettings

GLMM = BaselineSettings(method="GLMM", test="z")


def conditional(family, row, effects):
    """Log-likelihoods without the constants that the kernel leaves out."""
    events = row[0]
    if family == kernel.POISSON:
        return events * (effects + row[2]) - np.exp(effects + row[2])
    if family == kernel.BINOMIAL:
        return events * (effects + row[2]) - row[1] * np.logaddexp(0, effects + row[2])
    counts = np.arange(max(0, row[1] - row[3]), min(row[1], row[2]) + 1)
    terms = stats.hypergeom.logpmf(counts, row[2] + row[3], row[2], row[1])
    terms = terms + effects[:, None] * counts
    return terms[:, counts == events][:, 0] - special.logsumexp(terms, axis=1)


def brute(family, row, mean, tau2):
    z, step = np.linspace(-12, 12, 6001, retstep=True)
    terms = conditional(family, row, mean + z * np.sqrt(tau2)) - z * z / 2
    return special.logsumexp(terms) + np.log(step / np.sqrt(2 * np.pi))


def compiled(family, row, mean, tau2):
    out = np.empty((6, 1))
    kernel.marginal(
        np.array([family]), np.array([row], float), np.zeros(1), np.array([mean]), tau2, out
    )
    return out[:, 0]


ROWS = [
    (kernel.BINOMIAL, [0, 300, 0, 0], -3.0),
    (kernel.BINOMIAL, [9, 9, 0, 0], -1.0),
    (kernel.BINOMIAL, [400, 1000, 1.1, 0], -1.4),
    (kernel.POISSON, [0, 0, 6, 0], -4.0),
    (kernel.POISSON, [35, 0, 6, 0], -3.0),
    (kernel.HYPERGEOMETRIC, [0, 4, 150, 50], 0.5),
    (kernel.HYPERGEOMETRIC, [8, 15, 8, 8], -0.5),
    (kernel.HYPERGEOMETRIC, [5, 130, 100, 140], -2.0),
]


@pytest.mark.parametrize(("family", "row", "mean"), ROWS)
@pytest.mark.parametrize("tau2", [0.02, 0.5, 12.0])
def test_the_integral_and_its_derivatives(family, row, mean, tau2):
    found = compiled(family, row, mean, tau2)
    assert found[kernel.VALUE] == pytest.approx(brute(family, row, mean, tau2), abs=1e-7)
    by_mean, by_tau2 = (
        (compiled(family, row, mean + a, tau2 + b) - compiled(family, row, mean - a, tau2 - b))
        / (2 * (a + b))
        for a, b in [(1e-3, 0), (0, 1e-3 * tau2)]
    )
    differences = [*by_mean[:2], by_tau2[0], by_tau2[1], by_tau2[kernel.BY_TAU2]]
    assert found[1:] == pytest.approx(differences, rel=2e-4, abs=1e-4)


def fit(table, settings=GLMM, x=None):
    choice = choose(table, settings)
    rows = choice.rows()
    return choice.fit(rows, None if x is None else np.array([np.ones(len(x)), x])[:, rows.index])


def test_no_higher_peak_is_missed():
    """Among them are reviews where one huge study favours tau2 = 0 and small ones do not."""
    rng = np.random.default_rng(3)
    for _ in range(150):
        k = rng.integers(3, 12)
        n = np.round(np.exp(rng.uniform(2, 10, k)))
        p = special.expit(rng.uniform(-6, 1) + rng.choice([0, 0.3, 2]) * rng.normal(size=k))
        events = rng.binomial(n.astype(int), p)
        if not ((events > 0) & (events < n)).any():
            continue
        model = fit(count_table("PLO", events, n))
        profile = [
            model._likelihood.climb(model._peak.estimate, tau2).value
            for tau2 in [0, *np.geomspace(1e-4, 50, 25)]
        ]
        assert model._peak.value > max(profile) - 1e-6


def test_the_interval_of_tau2_is_the_profile_likelihoods():
    table = table_of("vasospasm", "PLO")
    model, counts = fit(table), table.counts

    def highest(tau2):
        rows = list(zip(counts.events1, counts.total1, strict=True))
        deviance = lambda mean: -sum(brute(kernel.BINOMIAL, [*row, 0], mean, tau2) for row in rows)  # noqa: E731
        return -optimize.minimize_scalar(deviance, (1, 1.5), tol=1e-5).fun

    top = highest(model.tau2)
    for limit in model.tau2_intervals(0.05)["tau2"]:
        assert 2 * (top - highest(limit)) == pytest.approx(3.8415, abs=1e-3)
    ways = np.log(special.comb(counts.total1, counts.events1)).sum()
    assert model.criteria().log_likelihood == pytest.approx(top + ways, abs=1e-5)


def test_huge_counts_give_the_normal_model():
    rng = np.random.default_rng(1)
    n = np.full(8, 2_000_000)
    events = rng.binomial(n, 0.3 + 0.02 * rng.normal(size=8)), rng.binomial(n, 0.3)
    table = count_table("OR", events[0], n, events[1], n)
    exact, normal = fit(table), fit(table, BaselineSettings(method="ML", test="z"))
    assert exact.estimate == pytest.approx(normal.estimate, abs=1e-5)
    assert exact.tau2 == pytest.approx(normal.tau2, rel=1e-3)


def test_events_in_one_arm_only_get_firths_estimate():
    model = fit(count_table("RR", 0, 100, [3, 4, 5], 100))
    assert model.estimate[0] == pytest.approx(np.log(0.5 / 12.5))
    assert model.tau2 == 0 and "Firth" in model.message
    with pytest.raises(NotFitted, match="Not estimable by Mantel-Haenszel"):
        fit(count_table("RR", 0, 100, [3, 4, 5], 100), BaselineSettings(method="MH"))


def test_a_level_without_events_leaves_the_others_at_their_maximum():
    model = fit(count_table("PLO", [10, 10, 10, 0, 0], 100), x=[0, 0, 0, 1, 1])
    assert special.expit(np.cumsum(model.estimate)) == pytest.approx([0.1, 0.5 / 201])
    assert "2 of the rows" in model.message


def test_fractional_counts_keep_a_tables_odds_ratio():
    a, b, c, d = 6.3, 20.1, 11.5, 14.2
    model = fit(count_table("OR", [a], a + b, c, c + d))
    assert model.estimate[0] == pytest.approx(np.log(a * d / (b * c)))
    assert model.covariance[0, 0] == pytest.approx(1 / a + 1 / b + 1 / c + 1 / d)


def test_any_counts_give_a_fit_or_a_reason():
    rng = np.random.default_rng(5)
    fitted = 0
    for measure in ["OR", "RR", "IRR", "PLO", "IRLN"] * 120:
        k = rng.integers(1, 9)
        n1, n2 = np.round(np.exp(rng.uniform(0.5, rng.choice([3, 12]), (2, k))))
        p1, p2 = special.expit(rng.uniform(-7, 4) + rng.choice([0, 1, 5]) * rng.normal(size=(2, k)))
        counts = rng.binomial(n1.astype(int), p1), n1, rng.binomial(n2.astype(int), p2), n2
        table = count_table(measure, *counts[: 2 if measure in ("PLO", "IRLN") else 4])
        usable = (~choose(table, GLMM).weightless).sum()
        try:
            model = fit(table, x=rng.normal(2000, 5, k) if usable > 3 else None)
        except NotFitted as error:
            assert str(error).startswith("Not estimable"), (measure, counts)
            continue
        fitted += 1
        assert np.isfinite([*model.coefficients()["se"], *model.estimate, model.tau2]).all()
        low, high = model.tau2_intervals(0.05).get("tau2", (0, 0))
        assert low <= model.tau2 <= high
    assert fitted > 450
