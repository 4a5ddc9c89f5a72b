"""Regressions of risks and rates on their own scale, where heterogeneity grows with the risk."""

from functools import cached_property

import numpy as np

from metagrove.models.fit import Fit
from metagrove.models.model import Errors, JointTest, critical_value
from metagrove.table import Floats

_LONE = 1e-8


class RawScaleFit(Fit):
    """For independent rows. One tau2 is too small for the studies of high risk, so each test is
    the more cautious of the model's and one from the rows' own residuals (HC2)."""

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats]:
        """Each row's pull on the coefficients, its squared residual, and its share of a df."""
        weights = 1 / (self.rows.v + self.tau2)
        pulls = self.covariance @ (self.x * np.sqrt(weights))
        free = np.maximum(1 - (pulls * self.x).sum(axis=0) * np.sqrt(weights), _LONE)
        squares = weights * (self.rows.y - self.estimate @ self.x) ** 2 / free
        lone = free == _LONE  # no residual: the model speaks for such a row
        return pulls, np.where(lone, self.scale, squares), np.where(lone, self.residual_df, free)

    def _df(self, pulls: Floats) -> Floats:
        """Satterthwaite's, for each row of `pulls`."""
        df = (pulls**2).sum(axis=1) ** 2 / (pulls**4 / self._parts[2]).sum(axis=1)
        return np.clip(df, 1, max(self.residual_df, 1))

    def errors(self, contrasts: Floats) -> Errors:
        model, pulls = super().errors(contrasts), contrasts @ self._parts[0]
        se, df = np.sqrt(pulls**2 @ self._parts[1]), self._df(pulls)
        wider = se * critical_value(df) > model.se * critical_value(model.df)
        return Errors(np.where(wider, se, model.se), model.se_model, np.where(wider, df, model.df))

    def joint_test(self, contrasts: Floats) -> JointTest:
        model, pulls = super().joint_test(contrasts), contrasts @ self._parts[0]
        axes, lengths = np.linalg.qr(pulls.T)
        distance, q = np.linalg.solve(lengths.T, contrasts @ self.estimate), len(contrasts)
        statistic = distance @ np.linalg.pinv((axes.T * self._parts[1]) @ axes) @ distance / q
        robust = JointTest.of(statistic, q, q / (1 / self._df(axes.T)).sum())
        return robust if robust.p > model.p else model
