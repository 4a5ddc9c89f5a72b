"""A caller's column is what it looks like, or is refused."""

import io

import numpy as np
import pandas as pd
import pytest

import metagrove as mg
from metagrove.table import effect_table

DAYS = pd.Series(pd.date_range("2001-01-01", periods=12))
AGES = pd.Series(np.arange(12) + 20)


def moderator(column):
    data = pd.DataFrame({"yi": 0.0, "vi": 1.0, "x": column})
    return effect_table(data, "x", "yi", "vi", None).moderators[0]


@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        DAYS.dt.date,
        DAYS.dt.to_period("D"),
        DAYS.dt.tz_localize("UTC"),
        DAYS - DAYS[0],
        DAYS.astype(str),
    ],
)
def test_dates_and_times_are_no_levels(column):
    with pytest.raises(mg.InputError, match="a date or a time"):
        moderator(column)
    assert moderator(column.astype("category")).kind == "nominal"


def test_a_date_is_no_effect():
    with pytest.raises(mg.InputError, match="the effect is not a finite number"):
        mg.meta_regression(pd.DataFrame({"yi": DAYS, "vi": 1.0}))


def test_measurements_that_were_read_as_text_are_no_levels():
    ages = pd.read_csv(io.StringIO("\n".join(["x", *map(str, AGES), "NR"])))["x"]
    with pytest.raises(mg.InputError, match="row 12, column 'x': the value is text, among"):
        moderator(ages)
    with pytest.raises(mg.InputError, match="stored as text"):
        moderator((AGES / 2).astype(str))


@pytest.mark.parametrize("codes", [AGES.astype(str), ["1.1", "1.2", "other"], [1, 2, "other"]])
def test_codes_are_levels(codes):
    assert moderator(codes).kind == "nominal"


def test_a_column_in_place_of_its_name_is_refused():
    data = pd.DataFrame({"yi": [0.0, 1.0], "vi": 1.0})
    with pytest.raises(mg.InputError, match="A Series stands where"):
        mg.meta_regression(data, yi=data.yi)


@pytest.mark.parametrize("role", ["moderators", "study", "cluster"])
def test_cells_that_hold_lists_are_refused(role):
    data = pd.DataFrame({"yi": [0.0, 1.0], "vi": 1.0, "x": [["a"], ["a", "b"]]})
    with pytest.raises(mg.InputError, match="column 'x': a cell holds several values"):
        mg.meta_regression(data, **{role: "x"})
