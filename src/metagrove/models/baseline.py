"""A review's whole baseline, as plain data for its results."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from metagrove.models.design import model_terms
from metagrove.models.fit import NotFitted
from metagrove.models.influence import leave_one_out
from metagrove.models.moderators import moderator_tests
from metagrove.models.regression import (
    FIT_KEYS,
    MODERATOR_KEYS,
    MetaRegression,
    canonical_rows,
    checked_table,
)
from metagrove.models.small_study import STANDARDISED, egger, size_predictor, trim_and_fill
from metagrove.plan.baseline import BaselineSettings
from metagrove.records import plain
from metagrove.table import EffectTable, as_numbers


def check_baseline(
    effects: pd.DataFrame, moderators: Sequence[str], settings: BaselineSettings
) -> EffectTable:
    """Raise an InputError where the settings do not suit the effects. Fits nothing."""
    return checked_table(effects, moderators, settings, "yi", "vi", "study")


def run_baseline(
    effects: pd.DataFrame, moderators: Sequence[str], settings: BaselineSettings, measure: str
) -> dict[str, Any]:
    """`pooled`, `regression`, `influence` and `small_study`, with None for what is undefined.

    A part that these data cannot give carries a message, so that the rest of the review runs.
    """
    table = check_baseline(effects, moderators, settings)
    pooled = MetaRegression(table, [], settings)
    rows, sizes = pooled.fit.rows, None
    if measure in STANDARDISED:
        groups = effects.reindex(columns=["n1", "n2"])
        sizes = size_predictor(rows, as_numbers(groups["n1"]), as_numbers(groups["n2"]))
    return plain(
        {
            "pooled": {
                **pooled.coefficients.iloc[0].to_dict(),
                **_attributes(pooled, ["prediction_low", "prediction_high", *FIT_KEYS]),
            },
            "regression": _regression(table, settings),
            "influence": leave_one_out(pooled.fit, table.study_names),
            "small_study": {
                "egger": egger(rows, sizes, settings),
                "trim_fill": trim_and_fill(rows, settings),
            },
        }
    )


def _regression(table: EffectTable, settings: BaselineSettings) -> dict[str, Any]:
    terms, keys = model_terms(table, settings), [*FIT_KEYS, *MODERATOR_KEYS]
    empty: dict[str, Any] = {
        **dict.fromkeys(keys),
        "reference": [],
        "coefficients": [],
        "tests": [],
    }
    if not terms:
        return {**empty, "message": "The plan gives the regression no moderators."}
    try:
        model = MetaRegression(table, terms, settings)
    except NotFitted as error:
        alone = moderator_tests(canonical_rows(table), terms, settings, None)
        return {**empty, "message": str(error), "tests": alone}
    owners = [name for name, at in model.design.terms.items() for _ in range(at.start, at.stop)]
    coefficients = zip(
        model.design.names, [None, *owners], model.coefficients.to_dict("records"), strict=True
    )
    return {
        **_attributes(model, keys),
        "reference": [{"moderator": name, "level": at} for name, at in model.reference.items()],
        "coefficients": [
            {"term": term, "moderator": owner, **row} for term, owner, row in coefficients
        ],
        "tests": model.tests.reset_index().to_dict("records"),
    }


def _attributes(model: MetaRegression, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(model, name) for name in names}
