"""The pandera schemas of the tables that the rules pass on."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pandera.pandas as pandera
from pandera.pandas import Check, Column

from metagrove.effects.merging import ROWS
from metagrove.plan.forms import ROLES
from metagrove.plan.reading import SET
from metagrove.sheets.schema import MODERATOR
from metagrove.sheets.validate import ARMS, GROUP
from metagrove.table import CLUSTER, CONTROL, COUNTS, FROM, GROWTH, LOADING, REVERSED, SHEET

_FINITE = Check(np.isfinite, error="finite")
_PLACE = {"row": Column(int, Check.ge(1)), SET: Column(str, required=False)}
_TABLE = "id: table"  # the level of an index that tells tables apart which are checked as one


def _listed_once(table: pd.DataFrame) -> bool:
    places = table.filter([*_PLACE]).reset_index().filter([_TABLE, *_PLACE])
    return not places.duplicated().any()


_ONCE = Check(_listed_once, error="each row is listed once")

EXCLUDED = pandera.DataFrameSchema(
    {**_PLACE, "reason": Column(str, Check.str_length(min_value=1))}, [_ONCE], strict=True
)


def _optional(dtype: object, *checks: Check, regex: bool = False) -> Column:
    return Column(dtype, list(checks), nullable=True, required=False, regex=regex)


_NAMES = {
    **_PLACE,
    "study": Column(str),
    "label": Column(str),
    CLUSTER: Column(str, required=False),
    f"^{SHEET}": _optional(str, regex=True),
}

STUDIES = pandera.DataFrameSchema(
    {
        **_NAMES,
        "way": Column(int, Check.ge(0)),
        f"^({'|'.join(ROLES)})$": _optional(float, _FINITE, regex=True),
        "sign": Column(float, Check.isin([-1, 1]), nullable=True),
        "flip": Column(bool),
        "inflation": Column(float, Check.ge(1)),
        "control": Column(int, Check.ge(-1)),
        "scale": Column(int, Check.ge(0)),
        f"^{MODERATOR}": _optional(None, regex=True),
        **{name: Column(int, required=False) for name in (GROUP, ARMS)},
    },
    [_ONCE],
    strict=True,
)


def effects_schema(moderators: Iterable[str]) -> pandera.DataFrameSchema:
    """Of `effects`, and of a `by_row` that has rows. Columns with a prefix come only as needed."""
    columns = {
        **_NAMES,
        "yi": Column(float, _FINITE),
        "vi": Column(float, [_FINITE, Check.gt(0)]),
        "route": Column(str),
        **{name: Column(float, Check.gt(0), nullable=True) for name in ("n1", "n2")},
        **{name: Column(nullable=True) for name in moderators},
        ROWS: _optional(str),
        CONTROL: _optional("Int64", Check.ge(1)),
        **{name: _optional(float, Check.ge(0)) for name in COUNTS},
        REVERSED: _optional(bool),
        LOADING: _optional(float, _FINITE),
        GROWTH: _optional(float, Check.ge(0)),
        f"^{FROM}": _optional(float, regex=True),
    }
    shared = Check(
        lambda table: LOADING not in table or table[LOADING] ** 2 < table["vi"],
        error="a shared control causes only part of a row's variance",
    )
    return pandera.DataFrameSchema(columns, [_ONCE, shared], strict=True)


def validate_together(schema: pandera.DataFrameSchema, tables: Iterable[pd.DataFrame]) -> None:
    """Those with the same columns as one, since pandera's time goes by columns and not by rows."""
    alike: dict[str, list[pd.DataFrame]] = {}
    for table in tables:
        columns = str([(name, str(held)) for name, held in table.dtypes.items()])
        alike.setdefault(columns, []).append(table)
    for group in alike.values():
        schema.validate(pd.concat(group, keys=range(len(group)), names=[_TABLE]), inplace=True)
