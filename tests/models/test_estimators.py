"""The kernels and CR2 against their textbook definitions, written with dense matrices."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import metagrove as mg
from metagrove.models import robust
from metagrove.models.estimators import Multilevel, fit_one
from metagrove.models.rows import Rows


def dense_deviance(y, x, covariance, method):
    root = np.linalg.cholesky(covariance)
    white_x, white_y = np.linalg.solve(root, x.T), np.linalg.solve(root, y)
    basis, triangle = np.linalg.qr(white_x)
    deviance = (
        2 * np.log(root.diagonal()).sum() + ((white_y - basis @ (white_y @ basis)) ** 2).sum()
    )
    return deviance + (method == "REML") * 2 * np.log(np.abs(triangle.diagonal())).sum()


def dense_covariance(v, study, rho, between, within):
    together = study[:, None] == study
    return together * (rho * np.sqrt(np.outer(v, v)) + between) + np.diag((1 - rho) * v + within)


def awkward(random, k):
    """Few effects with very unequal variances and outliers, whose likelihood has several peaks."""
    v = np.exp(random.uniform(-9, 2, k))
    y = random.normal(0, np.sqrt(v)) * random.choice([1, 1, 1, 5], k)
    return y, v, np.vstack([np.ones(k), random.normal(size=(random.integers(2), k))])


@pytest.mark.parametrize("method", ["REML", "ML"])
def test_the_highest_of_several_peaks_is_found(method):
    random, several = np.random.default_rng(1), 0
    grid = np.concatenate([[0], np.geomspace(1e-6, 1e3, 120)])
    for _ in range(80):
        y, v, x = awkward(random, random.integers(4, 9))
        curve = np.array([dense_deviance(y, x, np.diag(v + tau2), method) for tau2 in grid])
        several += np.count_nonzero(np.diff(np.sign(np.diff(curve)), prepend=-1) > 0) > 1
        tau2, _ = fit_one(y, v, x, method)
        assert dense_deviance(y, x, np.diag(v + tau2), method) <= curve.min() + 1e-9
    assert several >= 5


@pytest.mark.parametrize("method", ["REML", "ML"])
def test_the_three_level_maximum_is_global(method):
    random = np.random.default_rng(2)
    grid = np.concatenate([[0], np.geomspace(1e-5, 100, 14)])
    for _ in range(25):
        sizes = np.append(random.integers(1, 5, random.integers(2, 6)), 2)
        study, rho = np.repeat(np.arange(len(sizes)), sizes), random.choice([0, 0.5, 0.9])
        y, v, x = awkward(random, len(study))

        def deviance(variances, y=y, v=v, x=x, study=study, rho=rho):
            return dense_deviance(y, x, dense_covariance(v, study, rho, *variances), method)

        start = min(((between, within) for between in grid for within in grid), key=deviance)
        best = minimize(deviance, start, bounds=[(0, None)] * 2).fun
        model = Multilevel(Rows(y, v, study, study), y, x, rho, method == "REML")
        found = model.maximum()
        assert model.deviance(found) == pytest.approx(deviance(found[::-1]), abs=1e-8)
        assert deviance(found[::-1]) <= best + 1e-7


@pytest.mark.parametrize("dense_rows", [0, 100])
@pytest.mark.parametrize("seed", range(3))
def test_cr2_equals_its_definition(seed, dense_rows, monkeypatch):
    monkeypatch.setattr(robust, "DENSE_ROWS", dense_rows)
    random = np.random.default_rng(seed)
    study = np.repeat(np.arange(9), [3, *random.integers(1, 9, 8)])
    v, dose = np.exp(random.uniform(-5, 0, len(study))), random.normal(size=len(study))
    y = random.normal(0, 0.4, 9)[study] + random.normal(0, np.sqrt(v))
    data = pd.DataFrame({"yi": y, "vi": v, "study": study, "dose": dose, "own": study == 0})
    model = mg.meta_regression(data, ["dose", "own"], study="study", robust="plain")

    x = np.column_stack([np.ones(len(y)), dose, study == 0])
    covariance = dense_covariance(v, study, 0.5, model.tau2_between, model.tau2_within)
    weights = np.linalg.inv(covariance)
    bread = np.linalg.inv(x.T @ weights @ x)
    residual_maker = np.eye(len(y)) - x @ bread @ x.T @ weights
    forms = []
    for rows in (np.flatnonzero(study == at) for at in range(9)):
        root, part = np.linalg.cholesky(covariance[np.ix_(rows, rows)]), residual_maker[rows]
        sizes, axes = np.linalg.eigh(root.T @ part @ covariance @ part.T @ root)
        sizes, axes = sizes[sizes > 1e-12], axes[:, sizes > 1e-12]
        adjustment = root @ (axes / np.sqrt(sizes)) @ axes.T @ root.T
        forms.append(bread @ (x.T @ weights)[:, rows] @ adjustment @ part)
    for row, form in zip(model.coefficients.itertuples(), np.stack(forms, axis=1), strict=True):
        moments = form @ covariance @ form.T
        assert row.se == pytest.approx(np.linalg.norm(form @ y), rel=1e-6)
        assert row.df == pytest.approx(np.trace(moments) ** 2 / (moments**2).sum(), rel=1e-6)


def test_cross_terms_survive_one_huge_part():
    parts = np.random.default_rng(3).normal(size=(12, 3, 2))
    parts[4] *= 1e7
    blocks = [a.T @ b for i, a in enumerate(parts) for j, b in enumerate(parts) if i != j]
    expected = sum(np.trace(block @ block) + np.trace(block) ** 2 for block in blocks)
    assert robust.cross_terms(parts) == pytest.approx(expected, rel=1e-10)
