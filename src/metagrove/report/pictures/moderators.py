"""Each planned moderator by itself: the estimates of its levels, or its bubble plot."""

from itertools import groupby

import numpy as np

from metagrove.effects.observed import observed
from metagrove.report import phrases, words
from metagrove.report.content import Picture
from metagrove.report.figures.bubbles import MOST_POINTS, Bubbles, bubble_plot
from metagrove.report.figures.estimates import Entry, Estimates, estimates_plot
from metagrove.report.labels import Labels
from metagrove.report.pictures.comparisons import SIZES, sizes
from metagrove.report.scale import Scale
from metagrove.results.review import Findings

MOST_LEVELS = 20


def levels(found: Findings) -> Picture | None:
    if not any(fit.estimate is not None for fit in found.levels):
        return None
    labels, dependent = Labels(found), found.k > found.studies
    tests = {test.moderator: test for test in found.level_tests}
    entries, cut = [], False
    for name, members in groupby(found.levels, lambda fit: fit.moderator):
        fits, test = list(members), tests.get(name)
        differ = f" (difference: {words.p_equals(test.p)})" if test and test.p is not None else ""
        entries.append(Entry(labels.moderator(name) + differ))
        commonest = sorted(fits, key=lambda fit: -fit.k)[:MOST_LEVELS]
        cut |= len(commonest) < len(fits)
        entries += [
            Entry(
                labels.level(name, fit.level),
                fit,
                sizes(fit.studies, fit.k, dependent),
                [phrases.i_squared(fit)],
            )
            for fit in fits
            if fit in commonest
        ]
    whole = (
        sizes(found.pooled.studies, found.pooled.k, dependent),
        [phrases.i_squared(found.pooled)],
    )
    entries.append(Entry("All studies", found.pooled, *whole, main=True))
    note = words.sentences(
        "Squares are the levels’ pooled estimates, and lines their confidence intervals (CI). "
        "The dashed line and the band are those of all studies.",
        "Each moderator is taken by itself, and its p is not corrected for testing several."
        * (len(found.settings.moderators) > 1),
        phrases.uncounted(found.pooled),
        f"At most the {MOST_LEVELS} commonest levels of a moderator are shown." * cut,
    )
    pages = estimates_plot("Level", [Estimates(Scale.of(found), entries)], SIZES, ["I²"])
    return Picture("levels", "The pooled effect at each level of the moderators.", note, pages)


def bubbles(found: Findings) -> Picture | None:
    scale = Scale.of(found)
    seen = scale.record.scale.in_units(observed(found.effects, found.measure)[0])
    effects, y = found.effects[~np.isnan(seen)], seen[~np.isnan(seen)]
    panels = [
        _panel(found, name, effects[name].to_numpy(dtype=float))
        for name, moderator in found.settings.moderators.items()
        if moderator.type == "numeric" and name in effects and effects[name].nunique() > 1
    ]
    if not panels:
        return None
    note = words.sentences(
        "Each bubble is an effect, larger when it is more precise.",
        f"The line is the regression on that moderator alone, with its {scale.level:g}% "
        "confidence band." * any(panel.curve is not None for panel in panels),
        "Its p is not corrected for testing several moderators."
        * (len(found.settings.moderators) > 1 and any(panel.curve is not None for panel in panels)),
        f"Each panel shows up to {MOST_POINTS:,} effects." * (len(effects) > MOST_POINTS),
    )
    weight = 1 / (effects["vi"].to_numpy() + (found.pooled.tau2 or 0))
    caption = "The effect against each numeric moderator."
    return Picture("moderators", caption, note, bubble_plot(panels, y, weight, scale))


def _panel(found: Findings, name: str, x: np.ndarray) -> Bubbles:
    """In the sheet's units, whatever was taken from the moderator or its logarithm."""
    moderator = found.settings.moderators[name]

    def raw(values: np.ndarray) -> np.ndarray:
        whole = values + found.centres.get(name, 0)
        return {"e": np.e, "2": 2.0, "10": 10.0}[moderator.log] ** whole if moderator.log else whole

    curves = [curve for curve in found.curves if curve.moderator == name and curve.points]
    curve = max(curves, key=lambda curve: curve.degree, default=None)
    remarks, line = [], None
    if missing := int(np.isnan(x).sum()):
        remarks.append(f"{missing:,} not reported")
    if curve:
        rows = [(at.x, at.estimate, at.ci_low, at.ci_high) for at in curve.points]
        line = np.array(rows, dtype=float).T
        line[0] = raw(line[0])
        shape = "slope" if curve.degree == 1 else "curve"
        remarks += [f"{shape}: {words.p_equals(curve.p)}"] * (curve.p is not None)
    title = Labels(found).moderator(name)
    return Bubbles(title, raw(x), words.capital("; ".join(remarks)), line, bool(moderator.log))
