"""Simulated studies as tables: effects, participants, or a coding sheet."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from metagrove.errors import InputError
from metagrove.plan.population import Design
from metagrove.simulation.draws import Layout, Studies, Values, draw_studies
from metagrove.simulation.summaries import correlated_normal, observe, treated_risk
from metagrove.streams import stream
from metagrove.table import require_columns

MAX_OBSERVATIONS = 20_000_000
_ANSWERS = ["yi", "vi", "true_mean", "true_effect"]


def simulate_studies(k: int, n: Any, *, seed: int | None = None, **settings: Any) -> pd.DataFrame:
    """`k` studies with `n` participants in each group, one row an effect.

    `n` is a number, one for each study, or a distribution such as `{"mean": 80, "sd": 25}`.
    The settings are `effect`, `tau2`, `measure`, `n2`, `ratio`, `control_risk`, `moderators`,
    `subgroups`, `strength`, `effects_per_study`, `rho`, `tau2_within` and `heterogeneity`.
    The columns are study, yi, vi, n1, n2, the moderators, true_mean (given the moderators),
    true_effect (the row's own) and the reported statistics. With no seed, each call differs.
    As in `effect_sizes`, a trial where nobody or everybody had the event has no yi or vi.
    """
    design, random = _prepare({"k": k, "n": n, **settings}, seed)
    table = studies_table(design, random)
    if design.record.counts:
        idle = design.record.weightless(table.ai, table.n1, table.ci, table.n2)
        table.loc[idle, ["yi", "vi"]] = np.nan
    return table


def studies_table(design: Design, random: Generator) -> pd.DataFrame:
    studies = draw_studies(design, random)
    reported, layout = observe(design, studies, random), studies.layout
    return pd.DataFrame(
        {
            "study": _names(layout),
            "yi": reported.pop("yi"),
            "vi": reported.pop("vi"),
            "n1": layout.spread(studies.n1),
            "n2": np.nan if design.record.groups == 1 else layout.spread(studies.n2),
            **_moderator_columns(design, studies),
            "true_mean": studies.true_mean,
            "true_effect": studies.true_effect,
            **reported,
        }
    )


def coding_sheet(studies: pd.DataFrame) -> pd.DataFrame:
    """What a reviewer would code from simulated studies, ready for `to_csv` and a review."""
    require_columns(studies, [*_ANSWERS, "n1", "n2"])
    sheet = studies.drop(columns=_ANSWERS)
    if "ri" in sheet:
        return sheet.drop(columns="n2").rename(columns={"n1": "ni"})
    if "ai" in sheet:
        return sheet.drop(columns=["n1", "n2"])
    return sheet.rename(columns={"n1": "n1i", "n2": "n2i"})


def simulate_participants(
    n: Any, *, k: int = 1, seed: int | None = None, **settings: Any
) -> pd.DataFrame:
    """The raw data of studies like those of `simulate_studies`, one row an observation.

    The columns are study, participant, outcome, group (for correlations, x), y and the moderators.
    """
    design, random = _prepare({"k": k, "n": n, **settings}, seed)
    studies = draw_studies(design, random)
    layout, one_group = studies.layout, design.record.groups == 1
    first = np.broadcast_to(studies.n1, layout.studies)
    people, outcomes = first + (0 if one_group else studies.n2), np.diff(layout.starts)
    if people @ outcomes > MAX_OBSERVATIONS:
        raise InputError(f"That is over {MAX_OBSERVATIONS:,} observations. Use simulate_studies.")
    study = np.repeat(np.arange(layout.studies), people)
    person = _places(people)
    each = Layout(len(study), outcomes[study])
    outcome = _places(outcomes[study])
    row = each.spread(layout.starts[study]) + outcome
    treated, effect = each.spread(person < first[study]), studies.true_effect[row]

    exposure: dict[str, Values] = {"group": np.where(treated, "treatment", "control")}
    y: Values
    if one_group:
        exposure = {"x": each.spread(random.standard_normal(each.studies))}
        noise = correlated_normal(each, design.rho, random)
        y = np.tanh(effect) * exposure["x"] + noise / np.cosh(effect)
    elif design.record.counts:
        alike, common = random.random((2, each.studies))
        latent = np.where(
            each.spread(alike < design.rho), each.spread(common), random.random(each.rows)
        )
        risk = np.where(treated, treated_risk(design, studies)[row], design.control_risk)
        y = (latent < risk).astype(np.int64)
    else:
        y = treated * effect + correlated_normal(each, design.rho, random)
    moderators = {name: values[row] for name, values in _moderator_columns(design, studies).items()}
    columns = {"study": _names(layout)[row], "participant": each.spread(person) + 1}
    columns |= {"outcome": outcome + 1, **exposure, "y": y}
    if taken := sorted(columns.keys() & moderators.keys()):
        raise InputError(f"Rename the moderator '{taken[0]}': participants have such a column.")
    return pd.DataFrame({**columns, **moderators})


def _prepare(settings: dict[str, Any], seed: int | None) -> tuple[Design, Generator]:
    design = Design.checked(settings)
    for name in ("n", "n2", "effects_per_study"):
        listed = len(getattr(getattr(design, name), "values", None) or [0])
        if listed not in (1, design.k):
            raise InputError(f"{name} lists {listed} sizes for {design.k} studies. Give one each.")
    if seed is None:
        return design, np.random.default_rng()
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed is {seed!r}. Use a whole number from 0 up.")
    return design, stream(seed, "studies")


def _places(sizes: Values) -> Values:
    """0, 1, 2... within each run of these sizes."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def _names(layout: Layout) -> Values:
    width = max(2, len(str(layout.studies)))
    return layout.spread(np.array([f"Study {at + 1:0{width}}" for at in range(layout.studies)]))


def _moderator_columns(design: Design, studies: Studies) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name, moderator in design.moderators.items():
        values = columns[name] = studies.moderators[name]
        codes = np.nan_to_num(values, nan=-1).astype(np.int64)
        if moderator.levels:
            ordered = moderator.type == "ordinal"
            columns[name] = pd.Categorical.from_codes(codes, pd.Index(moderator.levels), ordered)
        elif moderator.type == "binary" and not moderator.missing:
            columns[name] = codes
    return columns
