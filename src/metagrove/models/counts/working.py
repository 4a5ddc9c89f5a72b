"""Tests for a model of counts, borrowed from a linear model that has the same estimate."""

from dataclasses import replace

import numpy as np

from metagrove.models.fit import Fit
from metagrove.models.model import Errors, JointTest, Model
from metagrove.models.rows import Rows
from metagrove.plan.baseline import BaselineSettings
from metagrove.table import Floats


class WorkingModel(Model):
    """Each row's score and information define a working effect and its weight.

    Their weighted regression returns `estimate`. Its residuals then give the Knapp-Hartung or
    cluster-robust correction, which multiplies the model's own standard errors.
    `repeats` are the design effects that the scores and information have been divided by.
    """

    def __init__(
        self,
        rows: Rows,
        x: Floats,
        settings: BaselineSettings,
        estimate: Floats,
        covariance: Floats,
        scores: Floats,
        information: Floats,
        repeats: Floats | float = 1.0,
    ) -> None:
        self.x, self.estimate, self._covariance = x, estimate, covariance
        y, total = estimate @ x + scores / information, 1 / information
        sampling = np.maximum(total / repeats - self.tau2, 1e-10 * total)
        self.rows = replace(rows, y=y, v=sampling, control=None, loading=None)
        common = settings.model_copy(update={"method": "FE", "rho": 0.0})
        self._linear = Fit(replace(self.rows, v=total), x, common)
        self.test, self.message = self._linear.test, self._linear.message

    @property
    def covariance(self) -> Floats:
        return self._covariance

    @property
    def scale(self) -> float:
        return self._linear.scale

    def errors(self, contrasts: Floats) -> Errors:
        working = self._linear.errors(contrasts)
        se_model = np.sqrt(((contrasts @ self._covariance) * contrasts).sum(axis=1))
        return Errors(working.se / working.se_model * se_model, se_model, working.df)

    def joint_test(self, contrasts: Floats) -> JointTest:
        working, distance = self._linear.joint_test(contrasts), contrasts @ self.estimate
        own, borrowed = (
            distance @ np.linalg.solve(contrasts @ covariance @ contrasts.T, distance)
            for covariance in (self._covariance, self._linear.covariance)
        )
        statistic = float(working.statistic * (own / borrowed if borrowed > 0 else 1))
        return JointTest.of(statistic, len(contrasts), working.df2)
