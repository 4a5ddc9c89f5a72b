"""The linear model for every analysis, until choice.py applies the rule."""

from metagrove.models.fit import Fit


class Choice:
    reason = usual = None

    def __init__(self, settings):
        self.settings = settings.model_copy(update={"method": settings.method or "REML"})

    def rows(self, rows):
        return rows

    def fit(self, rows, x=None):
        return Fit(rows, x, self.settings)

    def interval(self, estimate, margin):
        return estimate - margin, estimate + margin

    def common(self):
        return Choice(self.settings.model_copy(update={"method": "FE", "test": "z"}))


def choose(table, settings, variance=None):
    return Choice(settings)
