"""What all sections of the plan share: no unknown keys, and errors in plain words."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from metagrove.errors import InputError, Problem, did_you_mean


class Section(BaseModel):
    """One mapping of the plan, which is also the keywords of a Python function."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """The section with these values, or an InputError that lists all that is wrong."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = []
            for detail in error.errors():
                key = ".".join(map(str, detail["loc"]))
                if detail["type"] == "extra_forbidden":
                    hint = did_you_mean(detail["loc"][-1], cls.model_fields)
                    problems.append(Problem(f"{key} is not a setting.", hint))
                else:
                    problems.append(Problem(f"{key}: {detail['msg']}."))
            raise InputError(problems) from None
