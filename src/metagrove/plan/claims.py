"""A number printed in the manuscript, which the audit holds against the results."""

import re
from decimal import Decimal
from typing import Any, NamedTuple

from pydantic import Field, field_validator

from metagrove.plan.base import Section

_PRINTED = re.compile(
    r"(?P<relation><=|>=|<|>|=)?\s*"
    r"(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)\s*(?P<percent>%)?"
)
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "·": ".", "≤": "<=", "≥": ">="})


class Printed(NamedTuple):
    """A number as printed. A Decimal keeps the trailing zeros that set its precision."""

    relation: str
    number: Decimal
    percent: bool


def parse_printed(text: str) -> Printed:
    match = _PRINTED.fullmatch(text.translate(_TYPOGRAPHY).strip())
    if match is None:
        raise ValueError('write one number as printed, such as "46.29", "58.3%" or "< .001"')
    return Printed(match["relation"] or "=", Decimal(match["number"]), bool(match["percent"]))


class Claim(Section):
    result: str = Field(min_length=1)  # a place in results.json: trees.random.q_between
    value: str
    text: str = ""  # where or how the manuscript says it
    back_transformed: bool = False  # printed as an odds ratio or r, not on the analysed scale

    @field_validator("value", mode="before")
    @classmethod
    def _keeps_its_precision(cls, value: Any) -> str:
        if isinstance(value, float):
            raise ValueError('put the number in quotes, as in "0.120", to keep its trailing zeros')
        parse_printed(str(value))
        return str(value)
