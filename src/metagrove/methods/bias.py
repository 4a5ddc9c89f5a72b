"""The influence of single studies, and small-study effects."""

from collections.abc import Iterator

from metagrove.methods.pooling import is_pooled, may_depend
from metagrove.methods.settings import ALL
from metagrove.methods.voice import Told
from metagrove.plan.forms import SIZES
from metagrove.plan.pooling_rule import FEWEST_BY_TEST, SELECTION_STEP, is_tested_by_size
from metagrove.report.words import listing

_ADJUSTMENTS = {
    "trim_fill": "trim-and-fill (Duval & Tweedie, 2000)",
    "pet_peese": "PET-PEESE (Stanley & Doucouliagos, 2014)",
    "selection": f"a three-parameter selection model with a step at a one-sided p of "
    f"{SELECTION_STEP} (Iyengar & Greenhouse, 1988; Vevea & Hedges, 1995)",
}
_DEPENDENCE = {
    "trim_fill": "trim-and-fill {used} one mean effect for each {unit}",
    "pet_peese": "PET-PEESE {used} the main model",
    "selection": "the selection model {used} single effects with cluster-robust errors",
}


def influence(t: Told) -> Iterator[str]:
    found = t.found.influence if t.found else None
    if found is None or found.rows:
        some = found and found.refitted < ((t.pooled and t.pooled.studies) or 0)
        which = "the most influential studies" if some else "each study"
        yield (
            f"Influence {t.was} assessed by leaving out {which} in turn "
            "(Viechtbauer & Cheung, 2010)."
        )


def small_studies(t: Told) -> Iterator[str]:
    if not is_pooled(t):
        return
    found, usual = t.found.small_study if t.found else None, t.plan.baseline.small_study == "egger"
    units, fewest = t.units, FEWEST_BY_TEST[t.plan.baseline.small_study]
    if t.found and (t.found.pooled.clusters or t.found.pooled.studies or 0) < fewest:
        which = f"{units} with an event" if t.found.pooled.weightless else units
        yield f"As there were fewer than {fewest} {which}, small-study effects were not tested."
        return
    contours = "contour-enhanced funnel plot (Peters et al., 2008)"
    tools = [f"a {contours if t.measure.signed else 'funnel plot against sample size'}"]
    if found is None or found.egger.p is not None:
        tools.append(_asymmetry(t))
    enough = t(f"With at least {fewest} {units}, small", "Small")
    yield f"{enough}-study effects {t.were} examined with {listing(tools)}."
    if found:
        tried = {key: getattr(found, key) for key in _ADJUSTMENTS}
        used = [key for key, one in tried.items() if one and one.estimate is not None]
    else:
        used = list(_ADJUSTMENTS)[: 1 if usual or not t.measure.signed else None]
    if used:
        possible = t(", as far as the data allow them", "") * (len(used) > 1)
        yield (
            f"Adjusted estimates, as a sensitivity analysis, {t.were} computed by "
            f"{listing((_ADJUSTMENTS[key] for key in used), ALL)}{possible}."
        )
    if used and may_depend(t):
        each = [_DEPENDENCE[key].format(used=t("will use", "used"), unit=t.unit) for key in used]
        yield f"With dependent effects, {listing(each)}."


def _asymmetry(t: Told) -> str:
    record = t.measure
    if t.found:
        by_size = t.found.small_study.egger.predictor == "sample size"
    else:
        by_size = is_tested_by_size(record, t.plan.baseline.small_study)
    if not by_size:
        return "Egger’s regression on the standard error (Egger et al., 1997)"
    sized = (
        t.found
        or record.variance_at
        or any(way.columns.keys() & SIZES or way.form.counted for way in t.plan.effect.ways())
    )
    lacking = "" if sized else ", or on the standard error if too few sizes are known"
    if record.small_study == "Peters":
        return (
            f"Peters’ regression on the inverse of the sample size (Peters et al., 2006){lacking}"
        )
    return (
        "Egger’s regression (Egger et al., 1997) on a predictor from the sample sizes alone "
        f"(Pustejovsky & Rodgers, 2019){lacking}"
    )
