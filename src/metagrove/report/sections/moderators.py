"""The planned moderator analyses: tests, estimates by level, curves and regressions."""

import re

from metagrove.report import findings, phrases, pictures, words
from metagrove.report.content import Blocks, Heading, Paragraph, Table
from metagrove.report.labels import Labels
from metagrove.report.scale import Scale
from metagrove.report.sections.pooled import fit_facts, tau2_note
from metagrove.report.tabulation import Tabulation, facts, flat
from metagrove.results.baseline import Coefficient, Level, Regression
from metagrove.results.review import Findings

_MOST_NOTES = 10


def moderators(found: Findings, figures: bool) -> tuple[Blocks, Blocks]:
    """For the main text, and for the supplement."""
    if not found.settings.moderators:
        return [], []
    scale, labels = Scale.of(found), Labels(found)
    tests, levels = _tests(found, labels), _levels(found, scale, labels)
    drawn = [pictures.levels(found), pictures.bubbles(found)]
    main: Blocks = [Paragraph(findings.moderator_tests(found), see=[tests, *drawn]), tests, *drawn]
    rest: Blocks = [levels, _curves(found, scale, labels)]
    rest += _regression(found.regression, "", scale, labels)
    rest.append(pictures.coefficients(found) if figures else None)
    for at, (name, fit) in enumerate(found.models.items(), start=1):
        plain = re.sub(r"[^\w-]+", "_", name)[:40]
        described = _regression(fit, f"_{at}_{plain}", scale, labels, f" “{name}”")
        main += described[1:4]
        rest += described[4:]
    return main, rest


def _notes(labels: Labels, messages: list[tuple[str, str | None]]) -> list[str]:
    by_message: dict[str, list[str]] = {}
    for name, message in messages:
        if message:
            by_message.setdefault(labels.message(message), []).append(name)
    return [
        text if all(name in text for name in names) else f"{words.listing(names)}: {text}"
        for text, names in list(by_message.items())[:_MOST_NOTES]
    ]


def _tests(found: Findings, labels: Labels) -> Table:
    fit = found.regression
    rows, several = fit.tests, len(fit.tests) > 1
    return (
        Tabulation(rows)
        .text("Moderator", lambda row: labels.rule(row.moderator))
        .numbers("Effects" if fit.dependent else "Studies", lambda row: row.alone_k)
        .numbers(
            "Test, alone" if several else "Test",
            lambda row: phrases.joint_test("QM", row.alone_statistic, row.df, row.alone_df2),
        )
        .numbers("p", lambda row: words.p_value(row.alone_p))
        .numbers("Holm p", lambda row: words.p_value(row.alone_p_holm), several)
        .numbers("R²", lambda row: words.percent(row.alone_r2, 0))
        .numbers("Adjusted p", lambda row: words.p_value(row.adjusted_p), several)
        .numbers("Adjusted Holm p", lambda row: words.p_value(row.adjusted_p_holm), several)
        .table(
            "moderator_tests",
            "The planned test of each moderator.",
            "Alone, in a model of its own, on the rows that report it." * several,
            "Adjusted, with all other moderators in the model."
            * (several and any(row.adjusted_p is not None for row in rows)),
            "Holm p, corrected for testing several moderators." * several,
            "R², the share of τ² that the moderator accounts for."
            * any(row.alone_r2 is not None for row in rows),
            phrases.uncounted(found.pooled),
            *_notes(labels, [(labels.rule(row.moderator), row.message) for row in rows]),
        )
    )


def _levels(found: Findings, scale: Scale, labels: Labels) -> Table:
    tests = {test.moderator: test for test in found.level_tests}
    first = {row.moderator: row for row in reversed(found.levels)}

    def difference(row: Level) -> str:
        test = phrases.level_test(tests.get(row.moderator))
        return test if test and row is first[row.moderator] else " "

    random = not phrases.is_common(found.pooled)
    separate = found.settings.baseline.subgroup_tau2 == "separate"
    return (
        Tabulation(found.levels)
        .text(
            "Moderator",
            lambda row: labels.moderator(row.moderator) if row is first[row.moderator] else " ",
        )
        .text("Level", lambda row: labels.level(row.moderator, row.level))
        .numbers("Studies", lambda row: row.studies)
        .numbers("Effects", lambda row: row.k, found.k > found.studies)
        .numbers(phrases.header(scale), lambda row: phrases.estimate(scale, row))
        .numbers("τ²", lambda row: words.number(row.tau2), random)
        .numbers("I²", lambda row: words.percent(row.i2, 0))
        .text("Test of differences", difference)
        .table(
            "levels",
            "The pooled effect at each level of a moderator.",
            ("Each level has its own τ²." if separate else "A moderator’s levels share one τ².")
            * random,
            "I² is that of the level’s own effects.",
            phrases.uncounted(found.pooled),
            *_notes(
                labels,
                [(labels.level(row.moderator, row.level), row.message) for row in found.levels],
            ),
            record=lambda row: phrases.record(scale, row),
        )
    )


def _curves(found: Findings, scale: Scale, labels: Labels) -> Table:
    rows = [(curve, term) for curve in found.curves for term in curve.coefficients[1:]]
    return (
        Tabulation(rows)
        .text("Term", lambda row: labels.rule(row[1].term))
        .text("Curve", lambda row: "line" if row[0].degree == 1 else "quadratic")
        .numbers(f"Coefficient ({scale.ci})", lambda row: _coefficient(row[1]))
        .numbers("p", lambda row: words.p_value(row[1].p))
        .table(
            "curves",
            "The regression on each numeric moderator alone.",
            f"The change in the {scale.name} for one unit of the term.",
            record=lambda row: {"degree": row[0].degree, **flat(row[1])},
        )
    )


def _coefficient(row: Coefficient) -> str:
    return words.estimate(row.estimate, row.ci_low, row.ci_high)


def _regression(
    fit: Regression, suffix: str, scale: Scale, labels: Labels, name: str = ""
) -> Blocks:
    """A heading, the text, its cautions, the coefficients and the fit."""
    heading = Heading(f"Meta-regression{name}")
    caution = Paragraph(labels.message(fit.message), style="note")
    if not fit.coefficients:
        opening = f"The regression{name or ' on all moderators together'} was not fitted."
        return [heading, Paragraph(opening), caution]
    test = phrases.with_p(phrases.joint_test("QM", fit.qm, fit.qm_df, fit.qm_df2), fit.qm_p)
    coefficients = _coefficients(fit, suffix, scale, labels, name)
    text = words.sentences(
        f"The regression{name} on {words.evidence(fit)} is {phrases.model_and_test(fit)}.",
        f"It leaves out {words.count(fit.dropped or 0, 'row')} with a missing moderator value."
        * bool(fit.dropped),
        f"The test of all its moderators gives {test}." * bool(test),
        f"The moderators account for {words.percent(fit.r2)} of the heterogeneity."
        * (fit.r2 is not None),
    )
    shown = {"Test of all moderators": test, "R²": words.percent(fit.r2)} | fit_facts(fit, "QE")
    note = words.sentences(
        "R², the share of τ² that the moderators account for. τ², I² and H² are what remains.",
        tau2_note(fit),
    )
    caption = f"Fit of the meta-regression{name}."
    statistics = facts(f"regression{suffix}", caption, flat(fit), shown, note)
    return [heading, Paragraph(text, see=[coefficients]), caution, coefficients, statistics]


def _coefficients(fit: Regression, suffix: str, scale: Scale, labels: Labels, name: str) -> Table:
    ratio, rows = scale.record.scale.log_axis, fit.coefficients
    references = [
        f"{labels.moderator(row.moderator)} = {labels.level(row.moderator, row.level)}"
        for row in fit.reference
    ]
    vif = bool(len(fit.tests) > 1 or name) and any(row.vif is not None for row in rows)
    degrees = {row.df for row in rows if row.estimate is not None}
    return (
        Tabulation(rows)
        .text("Term", lambda row: labels.rule(row.term))
        .numbers(f"Estimate ({scale.ci})", _coefficient)
        .numbers("SE", lambda row: words.number(row.se))
        .numbers("z" if degrees == {None} else "t", lambda row: words.statistic(row.statistic))
        .numbers("df", lambda row: words.degrees(row.df), len(degrees) > 1)
        .numbers("p", lambda row: words.p_value(row.p))
        .numbers("VIF", lambda row: words.number(row.vif, 1), vif)
        .numbers(
            f"Ratio ({scale.ci})",
            lambda row: phrases.contrast(scale, row.estimate, row.ci_low, row.ci_high),
            ratio,
        )
        .table(
            f"coefficients{suffix}",
            f"Coefficients of the meta-regression{name}.",
            f"On the scale of the {scale.name}.",
            f"SE, standard error{'; VIF, variance inflation' * vif}.",
            f"The t tests have {words.degrees(min(degrees, key=str, default=None))} degrees of "
            "freedom." * (len(degrees) == 1 and degrees != {None}),
            f"Reference levels: {'; '.join(references)}." * bool(references),
            *_notes(labels, [(labels.rule(row.term), row.message) for row in rows]),
            record=lambda row: phrases.record(scale, row) if ratio else flat(row),
        )
    )
