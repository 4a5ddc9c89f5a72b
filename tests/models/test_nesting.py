"""Clusters and shared control groups, beside R and beside dense matrices."""

import json
import tracemalloc
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from baseline_helpers import baseline, table_of
from scipy.optimize import minimize

import metagrove as mg
from metagrove.models import pool, robust
from metagrove.models.estimators import Multilevel
from metagrove.models.fit import Fit
from metagrove.models.rows import Rows
from metagrove.models.studies import shrunken_effects
from metagrove.plan.baseline import BaselineSettings

pytestmark = pytest.mark.filterwarnings("error")
FOLDER = Path(__file__).parents[1] / "data/baseline"
CASES = json.loads((FOLDER / "subgroups.json").read_text())["clusters"]


def in_labs(name):
    data = pd.read_csv(FOLDER / f"{name}.csv")
    return data.assign(lab=data.study // 3, yi=data.yi + 0.4 * np.sin(2 * (data.study // 3)))


def close(expected):
    return pytest.approx(expected, rel=2e-5, abs=1e-6)


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join([case["data"], *case["terms"]]))
def test_clusters_equal_r(case):
    data, settings = in_labs(case["data"]), {"robust": "plain", **case["settings"]}
    model = mg.meta_regression(data, case["terms"], study="study", cluster="lab", **settings)
    assert {name: getattr(model, name) for name in case["values"]} == close(case["values"])
    for column, expected in case["coefficients"].items():
        assert model.coefficients[column].tolist() == close(expected), column
    if "blup" in case:
        assert model.blup().estimate.tolist() == close(case["blup"])
        assert baseline(data, cluster="lab")["weights"] == close(case["weights"])


def random_rows(random):
    """Very unequal variances and outliers, in clusters, with some shared control groups."""
    study = np.repeat(np.arange(9), [4, *random.integers(1, 6, 8)])
    v = np.exp(random.uniform(-6, 1, len(study)))
    y = (
        random.normal(0, np.sqrt(v)) * random.choice([1, 1, 4], len(v))
        + random.normal(0, 0.3, 9)[study]
    )
    pair = np.arange(len(v)) // 3
    control = np.where(pair % 2 == 0, pair * 9 + study, -1)
    loading = np.sqrt(v * random.uniform(0.1, 0.9, len(v))) * random.choice([1, 1, -1], len(v))
    cluster = np.array([0, 0, 0, 1, 2, 2, 3, 4, 4])[study]
    return Rows(y, v, study, np.arange(len(v)), cluster, control, loading * (control >= 0))


def same(ids):
    return ids[:, None] == ids


def dense_sampling(rows, rho):
    group = np.where(rows.control < 0, -1 - rows.index, rows.control)
    own = same(group) * np.outer(rows.loading, rows.loading)
    np.fill_diagonal(own, rows.v)
    combined = 1 / (same(group) @ np.linalg.solve(own, np.ones(len(own))))
    return own + (same(rows.study) & ~same(group)) * rho * np.sqrt(np.outer(combined, combined))


def dense_covariance(rows, sampling, within, between, cluster):
    return (
        sampling
        + within * same(rows.index)
        + between * same(rows.study)
        + cluster * same(rows.cluster)
    )


@pytest.mark.parametrize("method", ["REML", "ML"])
def test_the_maximum_over_three_variances_is_global(method):
    random, grid = np.random.default_rng(4), [0, *np.geomspace(1e-3, 3, 5)]
    for _ in range(15):
        rows, rho = random_rows(random), random.choice([0, 0.5, 0.95])
        x, sampling = (
            np.vstack([rows.v**0, random.normal(size=len(rows.v))]),
            dense_sampling(rows, rho),
        )

        def deviance(variances, rows=rows, x=x, sampling=sampling):
            root = np.linalg.cholesky(dense_covariance(rows, sampling, *variances))
            factor = np.abs(
                np.linalg.qr(np.linalg.solve(root, np.vstack([x, rows.y]).T), "r").diagonal()
            )
            logs = np.log(root.diagonal()).sum() + (method == "REML") * np.log(factor[:-1]).sum()
            return 2 * logs + factor[-1] ** 2

        best = minimize(
            deviance, min(product(grid, repeat=3), key=deviance), bounds=[(0, None)] * 3
        )
        fit = Fit(rows, x, BaselineSettings(method=method, rho=rho))
        assert fit.likelihood.deviance(fit.variances) == pytest.approx(deviance(fit.variances))
        assert deviance(fit.variances) <= best.fun + 1e-7


@pytest.mark.parametrize("dense_rows", [0, 100])
@pytest.mark.parametrize("seed", range(3))
def test_robust_errors_and_blups_equal_their_definitions(seed, dense_rows, monkeypatch):
    monkeypatch.setattr(robust, "DENSE_ROWS", dense_rows)
    random, settings = np.random.default_rng(seed), BaselineSettings(robust="plain", rho=0.8)
    rows, variances = random_rows(random), {"within": 0.01, "between": 0.05, "cluster": 0.03}
    x = np.column_stack([rows.v**0, random.normal(size=9)[rows.study]])
    monkeypatch.setattr(Multilevel, "maximum", lambda _: np.array([*variances.values()]))
    fit = Fit(rows, x.T, settings)

    covariance = dense_covariance(rows, dense_sampling(rows, 0.8), **variances)
    weights = np.linalg.inv(covariance)
    estimator = np.linalg.solve(x.T @ weights @ x, x.T @ weights)
    residual_maker, forms = np.eye(len(x)) - x @ estimator, []
    for own in (np.flatnonzero(rows.cluster == at) for at in range(5)):
        root, part = np.linalg.cholesky(covariance[np.ix_(own, own)]), residual_maker[own]
        sizes, axes = np.linalg.eigh(root.T @ part @ covariance @ part.T @ root)
        forms.append(estimator[:, own] @ root @ (axes / np.sqrt(sizes)) @ axes.T @ root.T @ part)
    found = fit.coefficients()
    for at, form in enumerate(np.stack(forms, axis=1)):
        moments = form @ covariance @ form.T
        assert found["se"][at] == pytest.approx(np.linalg.norm(form @ rows.y), rel=1e-6)
        assert found["df"][at] == pytest.approx(
            np.trace(moments) ** 2 / (moments**2).sum(), rel=1e-6
        )

    firsts = rows.starts[:-1]
    shared = (0.05 * same(rows.study) + 0.03 * same(rows.cluster))[firsts]
    predictor = x[firsts] @ estimator + shared @ weights @ residual_maker
    error = (predictor @ covariance * predictor - 2 * predictor * shared).sum(axis=1) + 0.08
    blups = shrunken_effects(fit, settings)
    assert blups["estimate"] == pytest.approx(predictor @ rows.y)
    assert blups["se"] == pytest.approx(np.sqrt(error))


@pytest.mark.parametrize("control", ["whole", "split"])
def test_a_shared_control_counts_once(control):
    first = {"m1i": "mean T", "sd1i": "SD T", "n1i": "n T", "m2i": "mean C", "sd2i": "SD C"}
    effect = {"measure": "MD", **first, "n2i": "n C", "shared_control": "control id"}
    effect["split_control"] = control == "split"
    plan = {"study": "Study", "effect": effect, "baseline": {"method": "FE"}, "trees": {}}
    pooled = mg.analyse(FOLDER / "three_arms.csv", **plan).pooled
    pinned = json.loads((FOLDER / "cases.json").read_text())["three_arms"]
    assert pooled.se_model == pytest.approx(pinned[control])


def test_rows_of_one_control_need_not_stand_together():
    data = pd.read_csv(FOLDER / "nested.csv")
    control = np.where(data.species == "rat", -1, 2 * data.study + (data.species == "vole"))
    loading = np.sqrt(data.vi.to_numpy() / 3) * (control >= 0)
    table = replace(table_of(data), control=control, loading=loading)
    weights = np.linalg.solve(
        dense_sampling(
            Rows(table.y, table.v, table.study, np.arange(len(data)), None, control, loading), 0.5
        ),
        np.ones(len(data)),
    )
    found = pool(table, BaselineSettings(method="FE"))
    assert found.estimate == pytest.approx(np.average(data.yi, weights=weights))
    assert found.se_model == pytest.approx(weights.sum() ** -0.5)


@pytest.mark.parametrize("name", ["independent", "nested"])
def test_clusters_that_say_nothing_change_nothing(name):
    data = in_labs(name).assign(all=1)
    plain, apart, one = (
        mg.meta_regression(data, "year", study="study", cluster=c) for c in (None, "study", "all")
    )
    for model in (apart, one):
        pd.testing.assert_frame_equal(model.coefficients, plain.coefficients)
    assert "only one cluster" in one.message


def test_clusters_need_a_method_and_a_model_that_allow_for_them():
    data = in_labs("independent")
    with pytest.raises(mg.InputError, match="DL needs independent studies"):
        mg.meta_regression(data, cluster="lab", method="DL")
    with pytest.raises(mg.InputError, match="tell all 14 clusters apart"):
        mg.meta_regression(data.astype({"lab": str}), "lab", cluster="lab")


def test_huge_clusters_need_no_square_matrix():
    data = mg.simulate_studies(3000, 40, tau2=0.05, effects_per_study=4, seed=1)
    data["lab"] = data.index // 4000
    mg.meta_regression(data[::50], study="study", cluster="lab")
    tracemalloc.start()
    model = mg.meta_regression(data, study="study", cluster="lab")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.coefficients.df.iloc[0] == pytest.approx(2, abs=0.01)
    assert peak < 20e6  # one cluster's covariance matrix would take 128 MB
