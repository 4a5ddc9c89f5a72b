"""The effects themselves, in forest and funnel plots."""

import numpy as np
import pandas as pd

from metagrove.effects.observed import observed
from metagrove.plan.forms import BORROWED, CLUSTERED
from metagrove.report import phrases, words
from metagrove.report.content import Picture
from metagrove.report.figures.forest_plot import (
    EFFECTS,
    MOST_DRAWN,
    MOST_LABELLED,
    WEIGHT,
    ForestOptions,
    Group,
    forest_plot,
    model_name,
    predicts,
)
from metagrove.report.figures.funnel_plot import MOST_POINTS, funnel_plot
from metagrove.report.labels import Labels
from metagrove.report.scale import Scale
from metagrove.results.baseline import Interval
from metagrove.results.review import Findings
from metagrove.table import COUNTS, REVERSED

MOST_GROUPS = 40
_ONE_PAGE = 60  # effects
_USUAL = "Usual analysis"


def forest(found: Findings, paged: bool = True) -> Picture:
    effects, scale, report = _weighted(found), Scale.of(found), found.settings.report
    labelled, groups = len(effects) <= MOST_LABELLED, _groups(found)
    by = report.forest.group if groups else None
    test = next((each for each in found.level_tests if each.moderator == by), None)
    differ = phrases.level_test(test)
    options = ForestOptions(
        order=report.forest.order,
        columns=report.forest.columns,
        favours=report.forest.favours or (),
        arms=report.groups or ForestOptions.arms,
        groups=groups,
        own_tau2=bool(test and test.subgroup_tau2 == "separate"),
        others=_other_models(found),
        notes=[f"Test of subgroup differences: {differ}"] * bool(differ),
    )
    counted = COUNTS[0] in effects and effects[COUNTS[0]].notna().any()
    exact = "exact " * bool(counted and scale.record.groups == 1)
    marks = (
        f"Squares are the effects, and lines their {exact}{scale.level:g}% confidence intervals "
        f"(CI). A square’s area shows the effect’s {'weight' if found.weights else 'precision'}."
        if labelled
        else f"Dots are the effects in order of size, and lines their {exact}{scale.level:g}% "
        "confidence intervals (CI)."
    )
    note = words.sentences(
        marks,
        f"About {MOST_DRAWN:,} evenly spaced effects are drawn." * (len(effects) > MOST_DRAWN),
        _pooled_marks(found),
        _about_the_rows(found, scale) * labelled,
    )
    grouped = f", by {Labels(found).moderator(by)}" if by else ""
    caption = f"Forest plot of {words.evidence(found)}{grouped}."
    return Picture(
        "forest", caption, note, forest_plot(effects, found.pooled, scale, options, paged)
    )


def forest_by_study(found: Findings) -> Picture | None:
    """Only where a study has several effects, and they would not fit on one page."""
    if not found.study_means or found.k <= _ONE_PAGE or found.studies > MOST_LABELLED:
        return None
    effects, scale, report = _weighted(found), Scale.of(found), found.settings.report
    means = pd.DataFrame([mean.to_dict() for mean in found.study_means]).rename(
        columns={"k": EFFECTS}
    )
    means = means.assign(label=means["study"].map(Labels(found).study), n1=np.nan)
    means[WEIGHT] = means["study"].map(effects.groupby("study")[WEIGHT].sum(min_count=1))
    order = report.forest.order if report.forest.order in ("effect", "weight") else "study"
    options = ForestOptions(order, favours=report.forest.favours or (), others=_other_models(found))
    note = words.sentences(
        f"Squares are each study’s mean effect, and lines their {scale.level:g}% confidence "
        "intervals (CI), which allow for the dependence within a study.",
        _pooled_marks(found),
        "The model is fitted to the single effects.",
    )
    caption = f"Forest plot of {words.evidence(found)}, with one row for each study."
    return Picture(
        "forest_by_study", caption, note, forest_plot(means, found.pooled, scale, options)
    )


def _weighted(found: Findings) -> pd.DataFrame:
    return found.effects.assign(**{WEIGHT: found.weights or np.nan})


def _informative(found: Findings) -> np.ndarray:
    estimable = ~np.isnan(observed(found.effects, found.measure)[0])
    return estimable | (np.array(found.weights or 0) > 0)


def _pooled_marks(found: Findings) -> str:
    pooled = found.pooled
    if pooled.estimate is None:
        return ""
    bar = predicts(pooled)
    return words.sentences(
        "The black diamond and the dashed line are the pooled estimate"
        f"{', and the bar is where a new study’s true effect may lie' * bar}.",
        "GLMM, generalised linear mixed model of the counts." * (pooled.method == "GLMM"),
        "The usual analysis weights each effect by its own estimated variance."
        * (_USUAL in _other_models(found)),
    )


def _about_the_rows(found: Findings, scale: Scale) -> str:
    """Why a row's effect may not follow from the numbers beside it."""
    effects, of_counts = found.effects, found.pooled.method in ("MH", "GLMM")
    turned = effects[REVERSED].to_numpy() if REVERSED in effects else np.array([False])
    routes = " ".join(row.route for row in found.accounting.routes)
    corrected = found.accounting.corrected and scale.record.contrast in ("ratio", "odds ratio")
    return words.sentences(
        "Not estimable: the groups’ counts say nothing about a ratio."
        * (not _informative(found).all()),
        "A row with a zero count is shown with a continuity correction"
        f"{', which the model does not use' * of_counts}." * bool(corrected),
        "A cluster trial’s counts are divided by its design effect."
        * (CLUSTERED in routes and COUNTS[0] in effects),
        "Some SDs are borrowed from other rows." * (BORROWED in routes),
        f"{'Every' if turned.all() else '† This'} effect’s sign is reversed, as the plan asks."
        * bool(turned.any()),
    )


def _other_models(found: Findings) -> dict[str, Interval]:
    beside = {"Common effect": found.pooled.common, _USUAL: found.pooled.usual}
    return {
        name: fit
        for name, fit in beside.items()
        if fit and fit.estimate is not None and name != model_name(found.pooled)
    }


def _groups(found: Findings) -> list[Group]:
    name, labels = found.settings.report.forest.group, Labels(found)
    if name is None or name not in found.effects:
        return []
    values = pd.Categorical(found.effects[name]).remove_unused_categories()
    fits = {fit.level: fit for fit in found.levels if fit.moderator == name}
    groups = [
        Group(labels.level(name, str(level)), values.codes == code, fits.get(str(level)))
        for code, level in enumerate(values.categories)
    ]
    groups += [Group("Not reported", values.codes < 0)] * bool((values.codes < 0).any())
    return groups if 1 < len(groups) <= MOST_GROUPS else []


def funnel(found: Findings) -> Picture | None:
    effects, scale = found.effects[_informative(found)], Scale.of(found)
    if effects.empty:
        return None
    filled = found.small_study.trim_fill
    # A proportion's standard error follows from the proportion, which would tilt the funnel.
    by_size = scale.record.counts in ("proportion", "rate") and effects["n1"].notna().all()
    centre = "the pooled estimate" if scale.null is None else "no effect"
    note = words.sentences(
        "The vertical axis is the sample size, since the standard error depends on the effect."
        if by_size
        else f"Shading shows the two-sided p of each effect’s test against {centre}.",
        f"Open circles are the {'studies' if filled.aggregated else 'effects'} that "
        "trim-and-fill imputes." * (bool(filled.points) and not by_size),
        f"Not drawn: {words.count(found.k - len(effects), 'effect')} that cannot be estimated."
        * (len(effects) < found.k),
        f"{MOST_POINTS:,} evenly spaced effects are drawn." * (len(effects) > MOST_POINTS),
    )
    yi, sizes = effects["yi"], None
    if by_size:
        yi, sizes = scale.record.scale.forward(observed(effects, found.measure)[0]), effects["n1"]
    pages = funnel_plot(yi, effects["vi"], found.pooled.estimate, scale, filled.points, sizes)
    return Picture(
        "funnel", "Funnel plot." if by_size else "Contour-enhanced funnel plot.", note, pages
    )
