"""What all results share."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


# None stands for what is not defined, and for infinite degrees of freedom.
Number = Annotated[float | None, AfterValidator(_finite)]


class Result(BaseModel):
    """A field that a later release adds has a default, so that stored results still open."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    def to_dict(self) -> dict[str, Any]:
        """As in results.json."""
        return self.model_dump(mode="json")
