"""The settings of the baseline: the keywords of `meta_regression`, and a review's `baseline:`."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator, model_validator

from metagrove.plan.base import Section, Texts
from metagrove.plan.tree import DEFAULT_RHO, Rho

LinearMethod = Literal["REML", "ML", "DL", "PM", "HE", "HS", "SJ", "FE"]
Method = Literal[LinearMethod, "MH", "GLMM"]
Test = Literal["adhoc", "knha", "z"]
DoubleZero = Literal["weightless", "corrected"]
Robust = Literal["guarded", "plain"]

DEFAULT_METHOD: LinearMethod = "REML"
DEFAULT_TEST: Test = "adhoc"
FEW_STUDIES = 5  # with fewer, the common-effect result is shown as well
RELIABLE_DF = 4  # of a robust test (Tipton 2015)
COMMON_METHODS = ("FE", "MH")  # without a variance of true effects
# The moment estimators have no multilevel form.
DEPENDENT_METHODS = ("REML", "ML", "FE", "MH", "GLMM")
# What a tree takes from the baseline: which rows count, and a rule tree its subgroups' model.
OF_TREES = {
    "cart": ("double_zero",),
    "rules": ("double_zero", "method", "test", "robust", "rho", "level"),
}


def with_usual_test(values: Any) -> Any:
    """Knapp and Hartung allow for an estimated tau2, so a model without one defaults to z."""
    if isinstance(values, dict) and values.get("test") is None:
        return {**values, "test": "z" if values.get("method") in COMMON_METHODS else DEFAULT_TEST}
    return values


class RegressionSettings(Section):
    """The terms of one meta-regression."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    moderators: list[str] | None = None  # None: all of the review's
    reference: dict[str, str] = Field(default={})
    interactions: list[Annotated[list[str], Field(min_length=2)]] = Field(default=[])
    quadratic: Texts = Field(default=[])

    def named_moderators(self) -> list[str]:
        """Every moderator that these settings mention, for checking against the review's."""
        paired = [name for term in self.interactions for name in term]
        named = [*(self.moderators or []), *self.reference, *paired, *self.quadratic]
        return list(dict.fromkeys(named))


class BaselineSettings(RegressionSettings):
    method: Method | None = None  # None: the rule in models/choice.py
    test: Test = DEFAULT_TEST
    robust: Robust = "guarded"
    rho: Rho = DEFAULT_RHO
    level: float = 95
    subgroup_tau2: Literal["common", "separate"] = "common"
    models: dict[str, RegressionSettings] = Field(default={})
    double_zero: DoubleZero = "weightless"
    small_study: Literal["size", "egger"] = "size"

    @model_validator(mode="before")
    @classmethod
    def _test_suits_method(cls, values: Any) -> Any:
        return with_usual_test(values)

    @field_validator("level")
    @classmethod
    def _level_is_in_percent(cls, level: float) -> float:
        if not 50 <= level < 100:
            raise ValueError(f"should be in percent, from 50 to under 100, but is {level:g}")
        return level

    @property
    def alpha(self) -> float:
        return (100 - self.level) / 100

    def named_moderators(self) -> list[str]:
        further = [name for model in self.models.values() for name in model.named_moderators()]
        return list(dict.fromkeys([*super().named_moderators(), *further]))
