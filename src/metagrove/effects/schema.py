"""The pandera schemas of the tables that the rules pass on."""

from collections.abc import Iterable

import numpy as np
import pandera.pandas as pandera
from pandera.pandas import Check, Column

from metagrove.effects.merging import ROWS
from metagrove.table import CLUSTER, CONTROL, COUNTS, FROM, LOADING, REVERSED, SHEET

_FINITE = Check(np.isfinite, error="finite")
_ROW = Column(int, Check.ge(1), unique=True)

EXCLUDED = pandera.DataFrameSchema(
    {"row": _ROW, "reason": Column(str, Check.str_length(min_value=1))}, strict=True
)


def effects_schema(moderators: Iterable[str]) -> pandera.DataFrameSchema:
    """A column with a prefix is there only if some row has a value for it."""

    def optional(dtype: object, *checks: Check, regex: bool = False) -> Column:
        return Column(dtype, list(checks), nullable=True, required=False, regex=regex)

    columns = {
        "row": _ROW,
        **{name: Column(str) for name in ("study", "label", "route")},
        "yi": Column(float, _FINITE),
        "vi": Column(float, [_FINITE, Check.gt(0)]),
        **{name: Column(float, Check.gt(0), nullable=True) for name in ("n1", "n2")},
        **{name: Column(nullable=True) for name in moderators},
        CLUSTER: Column(required=False),
        ROWS: optional(str),
        CONTROL: optional("Int64", Check.ge(1)),
        **{name: optional(float, Check.ge(0)) for name in COUNTS},
        REVERSED: optional(bool),
        LOADING: optional(float, _FINITE),
        f"^{FROM}": optional(float, regex=True),
        f"^{SHEET}": optional(None, regex=True),
    }
    shared = Check(
        lambda table: LOADING not in table or table[LOADING] ** 2 < table["vi"],
        error="a shared control causes only part of a row's variance",
    )
    return pandera.DataFrameSchema(columns, [shared], strict=True)
