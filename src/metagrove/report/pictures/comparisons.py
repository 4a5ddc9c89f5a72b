"""Estimates set side by side."""

from collections.abc import Sequence
from dataclasses import replace

from metagrove.report import phrases, words
from metagrove.report.content import Picture
from metagrove.report.figures.estimates import Entry, Estimates, estimates_plot
from metagrove.report.figures.specifications import (
    MOST_DRAWN,
    MOST_OPTIONS,
    comparable,
    specification_plot,
)
from metagrove.report.labels import Labels
from metagrove.report.robustness import tree_holds
from metagrove.report.scale import PLAIN, Scale
from metagrove.results.baseline import Interval, LeftOut
from metagrove.results.review import Findings

MOST_TERMS = 40
MOST_STUDIES = 20
SIZES = ("Studies", "Effects")


def sizes(studies: int | None, k: int | None, dependent: bool | None) -> list[str]:
    """Cells under `SIZES`."""
    return [words.plain(studies), words.plain(k) * bool(dependent)]


def outcomes(each: Sequence[Findings]) -> Picture | None:
    """Outcomes that share a measure share an axis."""
    dependent = any(found.k > found.studies for found in each)
    sets: dict[Scale, list[Entry]] = {}
    for found in each:
        before, after = sizes(found.studies, found.k, dependent), [phrases.i_squared(found.pooled)]
        entry = Entry(found.title, found.pooled, before, after)
        sets.setdefault(replace(Scale.of(found), as_coded=False), []).append(entry)
    parts = [Estimates(scale, entries) for scale, entries in sets.items()]
    note = words.sentences(
        "Squares are the pooled estimates, and lines their confidence intervals (CI).",
        "Each effect measure has its own axis." * (len(sets) > 1),
    )
    pages = estimates_plot("Outcome", parts, SIZES, ["I²"])
    return Picture("outcomes", "The pooled effect of each outcome.", note, pages)


def sensitivity(found: Findings) -> Picture | None:
    if not found.sensitivity:
        return None
    scale, variants = Scale.of(found), found.sensitivity.values()
    dependent = found.k > found.studies or any(each.k > each.studies for each in variants)
    before = sizes(found.studies, found.k, dependent)
    sets = {scale: [Entry("Main analysis", found.pooled, before, ["", ""], main=True)]}
    for name, variant in found.sensitivity.items():
        after = [_yes_or_no(variant.same_conclusion), _yes_or_no(tree_holds(variant))]
        before = sizes(variant.studies, variant.k, dependent)
        changed = variant.same_conclusion is False
        entry = Entry(
            name.replace("_", " "), variant.pooled or Interval(), before, after, False, changed
        )
        sets.setdefault(replace(scale, measure=variant.measure or scale.measure), []).append(entry)
    note = words.sentences(
        "The dashed line and the band are the main estimate and its confidence interval (CI).",
        "An open square marks a variant that changes the conclusion."
        * any(each.same_conclusion is False for each in variants),
    )
    parts = [Estimates(each, entries) for each, entries in sets.items()]
    pages = estimates_plot("Analysis", parts, SIZES, ["Same conclusion", "Tree holds"])
    return Picture("sensitivity", "The pooled effect in each sensitivity analysis.", note, pages)


def _yes_or_no(answer: bool | None) -> str:
    return {True: "yes", False: "no", None: ""}[answer]


def specifications(found: Findings) -> Picture | None:
    multiverse, scale = found.multiverse, Scale.of(found)
    if not multiverse or not (drawn := len(comparable(multiverse, scale))):
        return None
    others = len(multiverse.specifications) - drawn
    note = words.sentences(
        "Above: each specification’s pooled estimate and its confidence interval. Below: the "
        "options that it takes, with the choice that matters most first.",
        f"Not drawn: {others:,} that could not be fitted or are of another measure." * bool(others),
        f"{MOST_DRAWN} evenly spaced ones are drawn." * (drawn > MOST_DRAWN),
        f"The first {MOST_OPTIONS} options are shown."
        * (sum(len(choice.options) for choice in multiverse.choices) > MOST_OPTIONS),
    )
    caption = f"Specification curve of {words.count(drawn, 'analysis', 'analyses')}."
    pages = specification_plot(multiverse, found.pooled.estimate, scale)
    return Picture("specifications", caption, note, pages)


def coefficients(found: Findings) -> Picture | None:
    scale, labels = Scale.of(found), Labels(found)
    terms = [row for row in found.regression.coefficients if row.moderator is not None]
    if not terms:
        return None
    note = words.sentences(
        f"The first {MOST_TERMS} of {len(terms):,} terms." * (len(terms) > MOST_TERMS),
        f"On the scale of the {scale.name}. A level, in brackets, is compared with its reference "
        "level. A numeric moderator’s coefficient is for one of its units.",
    )
    entries = [Entry(labels.rule(row.term), row, (), [words.p_value(row.p)]) for row in terms]
    part = Estimates(replace(PLAIN, level=scale.level), entries[:MOST_TERMS], "Coefficient")
    pages = estimates_plot("Term", [part], after=["p"], header="Coefficient")
    caption = f"Meta-regression coefficients with {scale.level:g}% confidence intervals."
    return Picture("coefficients", caption, note, pages)


def by_influence(found: Findings) -> list[LeftOut]:
    """The most influential first. Distances that differ by rounding alone are ties."""
    rows = (row for row in found.influence.rows if row.estimate is not None)
    return sorted(rows, key=lambda row: (-float(f"{row.cooks_distance or 0:.9g}"), row.study))


def influence(found: Findings) -> Picture | None:
    labels, rows = Labels(found), by_influence(found)
    if not rows:
        return None
    entries = [
        Entry(
            labels.study(row.study),
            row,
            after=[words.number(row.cooks_distance, 3)],
            flagged=row.influential,
        )
        for row in rows[:MOST_STUDIES]
    ]
    entries.append(Entry("None (all studies)", found.pooled, (), [""], main=True))
    some = found.studies > MOST_STUDIES
    which = f"each of the {MOST_STUDIES} most influential studies" if some else "each study"
    note = words.sentences(
        "The dashed line and the band are the estimate from all studies and its confidence "
        "interval (CI).",
        "An open square marks an influential study." * any(entry.flagged for entry in entries),
    )
    part = Estimates(Scale.of(found), entries)
    pages = estimates_plot("Study left out", [part], after=["Cook’s distance"])
    return Picture("influence", f"The pooled estimate without {which}.", note, pages)
