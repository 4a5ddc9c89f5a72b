"""The settings of the baseline: the keywords of `meta_regression`, and a review's `baseline:`."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, model_validator

from metagrove.plan.base import Section
from metagrove.plan.tree import DEFAULT_RHO, Rho

Method = Literal["REML", "ML", "DL", "PM", "HE", "HS", "SJ", "FE"]
Test = Literal["knha", "z"]

DEFAULT_METHOD: Method = "REML"
DEFAULT_TEST: Test = "knha"
# The moment estimators have no three-level form.
DEPENDENT_METHODS = ("REML", "ML", "FE")


def with_usual_test(values: Any) -> Any:
    """Knapp and Hartung allow for an estimated tau2, so the fixed-effect model defaults to z."""
    if isinstance(values, dict) and values.get("test") is None:
        return {**values, "test": "z" if values.get("method") == "FE" else DEFAULT_TEST}
    return values


class BaselineSettings(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    method: Method = DEFAULT_METHOD
    test: Test = DEFAULT_TEST
    rho: Rho = DEFAULT_RHO
    moderators: list[str] | None = None  # None: all of the review's
    reference: dict[str, str] = Field(default={})
    interactions: list[Annotated[list[str], Field(min_length=2)]] = Field(default=[])

    @model_validator(mode="before")
    @classmethod
    def _test_suits_method(cls, values: Any) -> Any:
        return with_usual_test(values)

    def named_moderators(self) -> list[str]:
        """Every moderator that these settings mention, for checking against the review's."""
        paired = [name for term in self.interactions for name in term]
        return list(dict.fromkeys([*(self.moderators or []), *self.reference, *paired]))
