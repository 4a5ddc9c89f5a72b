"""The effect measure: its direction, and every correction and conversion on the way to it."""

from collections.abc import Iterator

from metagrove.methods.pooling import pools_counts_uncorrected
from metagrove.methods.preparation import group
from metagrove.methods.settings import ALL, is_number, measure_words, names
from metagrove.methods.voice import Told
from metagrove.plan.forms import BORROWED, CLUSTERED, RESULTS, STATISTICS
from metagrove.plan.pooling_rule import LARGEST_SHIFT
from metagrove.plan.reading import CONTROL_ARM
from metagrove.plan.ways import Way
from metagrove.report.words import listing, plain
from metagrove.text import quoted

# What a study reported, by the kind of its form.
_REPORTED = {
    "given": "effect sizes as coded",
    "g": "Hedges’ g with the group sizes",
    "counts": "the numbers of events and participants",
    "pre-post": "pretest and posttest means",
    "means": "means and their spread",
    "change": "paired means",
    "mean": "the mean and its spread",
    "rates": "events and time at risk",
    "rate": "events and time at risk",
    "proportion": "the numbers of events and participants",
    "O-E": "observed less expected events with their variance (Tierney et al., 2007)",
    "estimate": "printed estimates",
    "median": "medians",
    "d": "Cohen’s d",
    "r": "correlations",
    "t": "t statistics",
    "F": "F statistics",
    "z": "z statistics",
    "chi-square": "chi-square statistics",
    "p": "exact two-sided p-values",
}
_SPREADS = {
    "SD": "standard deviations",
    "SE": "standard errors",
    "variance": "variances",
    "CI": "confidence intervals",
    "intervals": "confidence intervals",
}
_FROM_T = {
    "r": "r = t/√(t² + df)",
    "d": "d = t√(1/n₁ + 1/n₂)",
    "one d": "d = t/√n",
    "paired d": "d = t√(2(1 − r)/n) for a paired test",
}
_TABLES = {
    "only0": "each {row} with a zero",
    "all": "every {row}",
    "if0all": "every {row} if any {has} a zero",
}


def measure(t: Told) -> Iterator[str]:
    record, ways = t.measure, _ways(t)
    if record.groups is None:
        return
    ready_made = all(way.form.kind in ("given", "estimate") for way in ways)
    name = (ready_made and record.coded_words) or record.words
    if (cited := record.cited) and not ready_made:
        name = f"{name[:-1]}; {cited})" if name.endswith(")") else f"{name} ({cited})"
    shown = f", shown as the {record.shown_words}" if record.back_words else ""
    inverse = " at the harmonic mean sample size (Miller, 1978)" if record.scale_at else ""
    yield f"The effect measure {t.was} {measure_words(name)}{shown}{inverse}."
    yield _direction(t, ways)


def routes(t: Told) -> Iterator[str]:
    effect, ways = t.plan.effect, _ways(t)
    rows: dict[str, int] = {}
    for way in ways:
        rows.setdefault(_reported(way), 0)
    for route in t.found.accounting.routes if t.found else ():
        if taken := next((w for w in ways if _takes(w, route.route, route.kind)), None):
            rows[_reported(taken)] += route.rows
    if list(rows) == [_REPORTED["given"]]:
        yield f"Effect sizes {t.were} taken as coded."
    elif len(rows) == 1:
        yield f"Effect sizes {t.were} computed from {listing(rows)}."
    elif rows:
        each = "; ".join(source + t.tally(amount, "row") for source, amount in rows.items())
        yield (
            f"Each effect size {t.was} computed from the first of these that its study "
            f"{t('reports', 'reported')}: {each}."
        )
    if effect.leave_out:
        yield f"Effects by the routes {names(effect.leave_out)} {t.were} left out."
    yield from _spreads(t, ways)
    yield from _zero_cells(t, ways)
    for way in ways:
        yield from _conversions(t, way)
    yield from _designs(t, ways)


def signs(t: Told) -> Iterator[str]:
    effect, ways = t.plan.effect, _ways(t)
    if effect.direction and effect.direction.always:
        yield f"Every effect {t.was} given the sign coded in {quoted(effect.direction.column)}."
    elif effect.direction and any(way.form.kind in STATISTICS for way in ways):
        yield f"Test statistics {t.were} given the sign coded in {quoted(effect.direction.column)}."
    if effect.flip and (t.found is None or t.found.accounting.flipped):
        where = f"{quoted(effect.flip.column)} {t.is_} {' or '.join(effect.flip.reverse)}"
        yield f"Effects {t.were} reversed where {where}."
    if flipped := dict.fromkeys(_reported(way) for way in ways if way.flip):
        yield f"Effects from {listing(flipped, ALL)} {t.were} reversed."


def combining(t: Told) -> Iterator[str]:
    plan, counted = t.plan, t.found.accounting if t.found else None
    combined = plan.arms and plan.arms.combine
    shared = plan.effect.shared_control or plan.sets_share_control
    if shared and not combined and (counted is None or counted.sharing):
        sharing = t.tally(counted.sharing, "row") if counted else ""
        of_counts = t.pooled is not None and t.pooled.method in ("MH", "GLMM")
        if plan.effect.split_control or plan.study is None or of_counts:
            yield f"A shared control group {t.was} divided equally among its comparisons{sharing}."
        else:
            yield (
                f"Comparisons with a shared control group{sharing} {t.were} given the covariance "
                "that this implies (Gleser & Olkin, 2009)."
            )
    if plan.aggregate and (counted is None or counted.merged):
        how = "generalised least squares" if plan.aggregate.weighted else "taking their mean"
        differing = (
            f"; a moderator that {t('differs', 'differed')} among them {t.was} averaged if "
            "numeric, given its median level if ordinal, and else called mixed"
        )
        yield (
            f"The effects within {group(t, plan.aggregate.within)} {t.were} combined into one by "
            f"{how}, assuming a correlation of {plain(plan.aggregate.rho)}"
            f"{differing * bool(plan.moderators)}."
        )
        yield _reweighting(t)


def _reweighting(t: Told) -> str:
    aggregate, variance = t.plan.aggregate, t.plan.effect.variance
    weights = f"{t('will come', 'came')} from variances taken at each group’s mean effect"
    if t.found:
        return f"Their weights {weights}." * t.found.accounting.reweighted
    if (
        not (aggregate and aggregate.weighted and t.measure.weights_can_mislead)
        or variance == "own"
    ):
        return ""
    if variance == "pooled":
        return f"Their weights {weights}."
    return (
        "If weighting by each effect’s own variance would shift the pooled estimate by more than "
        f"1/{2 / LARGEST_SHIFT:.3g} of its standard error, the weights {weights}."
    )


def _takes(way: Way, route: str, kind: str | None) -> bool:
    return route in (way.route(False), way.route(True)) and kind in (None, way.form.kind)


def _ways(t: Told) -> list[Way]:
    """Those that the plan opens, or that some row took."""
    ways = t.plan.effect.ways()
    if t.found is None:
        left_out = {name.casefold() for name in t.plan.effect.leave_out}
        return [way for way in ways if not way.names(clustered=False) & left_out]
    taken = t.found.accounting.routes
    return [way for way in ways if any(_takes(way, one.route, one.kind) for one in taken)]


def _reported(way: Way) -> str:
    if way.borrows:
        return "means with a borrowed SD"
    if "beta" in way.form.roles:
        return "regression coefficients"
    spread = next((words for key, words in _SPREADS.items() if key in way.form.name), None)
    if spread and way.form.kind in ("means", "mean"):
        return f"means and {spread}"
    if way.form.kind in ("counts", "proportion") and way.form.name.endswith("and n"):
        return f"{'percentages' if 'percent' in way.form.name else 'proportions'} and sample sizes"
    return _REPORTED.get(way.form.kind, way.form.name)


def _direction(t: Told, ways: list[Way]) -> str:
    """Which group is subtracted from which."""
    record, plan = t.measure, t.plan
    pairs = [
        (way.columns[first], way.columns[second])
        for way in ways
        for first, second in RESULTS.items()
        if first in way.form.roles and second in way.form.roles
    ]
    if record.groups == 1 and record.counts is None and not pairs:
        constant = next((way.columns["mu"] for way in ways if "mu" in way.columns), None)
        return f"Means {t.were} compared with {_number_or_column(constant)}." if constant else ""
    if record.groups == 2 and plan.report.groups:
        first, second = plan.report.groups
    elif pairs and pairs[0][1].endswith(CONTROL_ARM):
        first, second = "the treated arm", "the control"
    elif pairs:
        kind = "measurement" if record.groups == 1 and "change" in record.words else "group"
        first, second = (f"the {kind} in {quoted(column)}" for column in pairs[0])
    else:
        return ""
    if record.scale.log_axis or record.scale.origin:
        return f"Ratios {t.were} computed as {first} divided by {second}."
    if record.scale.kind == "correlation":
        return f"A positive correlation {t('will mean', 'meant')} higher values for {first}."
    return f"Differences {t.were} computed as {first} minus {second}."


def _spreads(t: Told, ways: list[Way]) -> Iterator[str]:
    spread, level = t.plan.effect.spread, plain(t.plan.effect.level)
    if spread and any(way.form.deviations for way in ways):
        kinds = {
            "variance": "a variance",
            "SE": "a standard error",
            "CI": f"the half-width of a {level}% interval (by the t distribution)",
        }
        if spread.always:
            yield f"Each spread {t.was} converted to an SD from {kinds[spread.always]}."
        else:
            yield (
                f"Where {names(spread.column)} {t('says', 'said')} so, a spread {t.was} converted "
                f"to an SD from {', '.join([*kinds.values()][:-1])} or {kinds['CI']}."
            )
    if any(way.form.has_limits for way in ways):
        yield f"From a mean’s {level}% interval, the SD {t.was} derived by the t distribution."


def _zero_cells(t: Told, ways: list[Way]) -> Iterator[str]:
    effect, counted = t.plan.effect, [way for way in ways if way.form.counted]
    if not counted:
        return
    one_group = t.measure.groups == 1 and t.measure.counts is not None
    if effect.drop00:
        yield f"Rows with no events, or only events, {t.were} excluded."
    if one_group:
        exact = "(Clopper & Pearson, 1934)" if t.measure.counts == "proportion" else "(Poisson)"
        yield f"Single studies {t.were} shown as observed, with exact intervals {exact}."
        if pools_counts_uncorrected(t) and not any(
            tree.search == "cart" for tree in t.plan.trees.values()
        ):
            return
    parts = {way.formula.corrects for way in counted}
    corrects = parts - {"never"} if effect.to else parts - {"never", "nothing"}
    if not corrects or not effect.add or effect.to == "none":
        return
    corrected = t.found.accounting.corrected if t.found else None
    if corrected == 0:
        return
    cells = "event counts" if counted[0].form.source in ("rate", "rates") else "counts"
    row = "row" if one_group else "table"
    tables = _TABLES[effect.to or "only0"].format(row=row, has=t("has", "had"))
    added = (
        f"A continuity correction of {plain(effect.add)} {t.was} added to the {cells} of {tables}"
    )
    added += t.tally(corrected or 0, row)
    if pools_counts_uncorrected(t):
        use = "meta-CART" if one_group else "single studies’ effect sizes"
        yield f"{added}, for {use} but not in pooling."
    elif corrects == {"variance"} and not effect.to:
        yield f"{added}, for the sampling variance alone."
    else:
        yield f"{added}."


def _conversions(t: Told, way: Way) -> Iterator[str]:
    form, to_r = way.form, t.measure.scale.kind == "correlation"
    if form.kind == "median":
        spread = "Shi et al., 2020" if "five" in form.name else "Wan et al., 2014"
        numbers = {"f": "five-number summaries", "q": "medians and quartiles"}
        source = numbers.get(form.name.removeprefix("median and ")[0], "medians and ranges")
        yield f"From {source}, means (Luo et al., 2018) and SDs ({spread}) {t.were} estimated."
    if way.formula.converted and to_r:
        kind = "phi coefficients" if form.counted else "point-biserial correlations"
        yield f"From {'counts' if form.counted else 'means'}, {kind} {t.were} computed."
    elif way.formula.converted:
        yield (
            f"Between log odds ratios and standardised differences, the factor π/√3 {t.was} used "
            "(Chinn, 2000)."
        )
    if form.kind in ("t", "F", "p"):
        target = _FROM_T[form.source]
        route = {"t": "t", "F": "F, by way of t = √F", "p": "p, by way of t"}[form.kind]
        yield f"From {route}, the conversion {t.was} {target}."
    if "predictors" in form.roles:
        ratio = ", and t as a coefficient over its standard error" * ("beta" in form.roles)
        yield (
            f"From regressions with m predictors, partial correlations {t.were} used, with "
            f"n − m − 1 degrees of freedom{ratio}."
        )
    if form.kind in ("z", "chi-square"):
        yield f"From z or √χ², the conversion {t.was} r = z/√N."
    if (form.kind, form.source) in (("d", "r"), ("r", "d"), ("z", "d"), ("chi-square", "d")):
        yield f"Between r and d, the conversion {t.was} by way of the t statistic."
    if form.halves:
        yield f"Where only the total sample size {t.is_} known, equal groups {t.were} assumed."
    if "ci_low" in form.roles:
        level = plain(t.plan.effect.level)
        yield f"From {level}% intervals, standard errors {t.were} derived assuming normality."


def _designs(t: Told, ways: list[Way]) -> Iterator[str]:
    effect = t.plan.effect
    for way in ways:
        if way.form.source == "pretest SD" and effect.pre_post == "becker":
            yield f"Each group’s mean change {t.was} divided by its pretest SD (Becker, 1988)."
        elif way.form.source == "pretest SD":
            yield (
                f"The difference in mean change {t.was} divided by the pooled pretest SD "
                "(Morris, 2008)."
            )
        elif way.form.source == "pre-post" and t.measure.formula("pretest SD"):
            yield f"The difference in mean change {t.was} divided by the pooled SD of the changes."
        elif way.form.source == "pairs" and t.measure.formula("paired d"):
            yield f"Paired means {t.were} divided by the root mean square of their two SDs."
        if way.form.correlates:
            given = "assumed to be" if way.is_constant("ri") else "taken from"
            r = _number_or_column(way.columns["ri"])
            yield f"The correlation between the two occasions {t.was} {given} {r}."
    taken = [route.route for route in t.found.accounting.routes] if t.found else None
    if effect.borrow_sd and (taken is None or any(BORROWED in name for name in taken)):
        alike = f" with the same {names(effect.borrow_sd.within)}" * bool(effect.borrow_sd.within)
        pooled = "coefficient of variation" if t.measure.scale.origin else "SD"
        yield (
            f"A missing SD {t.was} taken from the comparison’s other group, or else from the "
            f"pooled {pooled} of the other rows{alike} (Furukawa et al., 2006)."
        )
    if taken is None or any(name.endswith(CLUSTERED) for name in taken):
        for way in ways:
            if "design_effect" in way.columns or "icc" in way.columns:
                yield f"In cluster trials, variances {t.were} multiplied by {_design_effect(way)}."


def _design_effect(way: Way) -> str:
    ways = []
    if "design_effect" in way.columns:
        ways.append(f"the design effect ({_number_or_column(way.columns['design_effect'])})")
    if "icc" in way.columns:
        size, icc = (_number_or_column(way.columns[role]) for role in ("cluster_size", "icc"))
        ways.append(f"1 + (m − 1) ICC, with {size} as the cluster size m and {icc} as the ICC")
    return ", or else by ".join(ways)


def _number_or_column(text: str) -> str:
    return text if is_number(text) else quoted(text)
