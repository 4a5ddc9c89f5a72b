"""The Summary: the whole analysis in a few plain paragraphs."""

from collections.abc import Sequence

from metagrove.report import findings, phrases, pictures, verdicts, words
from metagrove.report.content import Blocks, Paragraph, Table
from metagrove.report.labels import Labels
from metagrove.report.scale import Scale
from metagrove.report.tabulation import Tabulation, flat
from metagrove.results.review import Absolute, Findings, SeveralOutcomes

_MOST_IN_WORDS, _SHORT_RULE = 4, 70
_NO_RISK: Sequence[Absolute | None] = [None]


def outcome_summary(found: Findings) -> Blocks:
    blocks: Blocks = []
    for lead, text in findings.paragraphs(found).items():
        blocks.append(Paragraph(text, lead))
        if lead == findings.SEARCH and found.tree and verdicts.stands(found.tree):
            blocks += [*_subgroups(found), pictures.tree(found, found.primary_tree or "")]
    return blocks


def _subgroups(found: Findings) -> list[Paragraph]:
    tree, scale, labels = found.tree, Scale.of(found), Labels(found)
    if not (tree and tree.supported and tree.leaves <= _MOST_IN_WORDS):
        return []
    if any(len(labels.rule(one.rule)) > _SHORT_RULE for one in tree.subgroups):
        return []  # the picture says it better
    name, kind = words.capital(scale.noun), verdicts.interval_name(tree)
    return [
        Paragraph(
            f"{name} {scale.show_estimate(one.estimate, *verdicts.shown_interval(one), kind)} "
            f"where {labels.rule(one.rule)} ({words.studies(one.studies)})",
            style="item",
        )
        for one in tree.subgroups
    ]


def overview(results: SeveralOutcomes) -> Blocks:
    each = results.each_outcome()
    table, picture = _outcomes(each), pictures.outcomes(each)
    empty = [f"“{name}”" for name in results.without_effects]
    text = words.sentences(
        f"No row gives an effect for {words.listing(empty)}." * bool(empty),
        "No correction is made for testing several outcomes." * (len(each) > 1),
    )
    doubted = words.listing(found.title for found in each if findings.doubts(found))
    doubt = f"A slip in the coding may make the results for {doubted} wrong, as explained below."
    return [
        Paragraph(doubt, "Check first.") if doubted else None,
        Paragraph(f"This review covers {findings.in_brief(results)}", see=[table, picture]),
        Paragraph(text),
        table,
        picture,
    ]


def _outcomes(each: list[Findings]) -> Table:
    def robust(found: Findings) -> str:
        same = [one.same_conclusion for one in found.sensitivity.values()]
        judged = [one for one in same if one is not None]
        return f"{sum(judged)} of {len(judged)}" * bool(judged)

    def tree(found: Findings) -> str:
        if not found.tree:
            return ""
        label = Labels(found).moderator
        return ", ".join(map(label, found.tree.moderators)) if found.tree.supported else "none"

    several_models = len({found.pooled.method for found in each} - {None}) > 1
    return (
        Tabulation(each, most=len(each))
        .text("Outcome", lambda found: found.title)
        .numbers("Studies", lambda found: found.studies)
        .numbers("Effects", lambda found: found.k, any(one.k > one.studies for one in each))
        .text("Measure", lambda found: Scale.of(found).record.short)
        .text("Model", lambda one: one.pooled.method, several_models)
        .numbers(_interval_header(each), _pooled)
        .numbers("p", lambda one: words.p_value(one.pooled.p) * (Scale.of(one).null is not None))
        .numbers("I²", lambda found: words.percent(found.pooled.i2, 0))
        .text("Subgroups by", tree)
        .numbers("Holds in", robust)
        .table(
            "outcomes",
            "The pooled effect of each outcome.",
            _measures(each),
            phrases.methods_key(one.pooled for one in each) * several_models,
            "Subgroups by: the moderators of the primary tree, where it is supported."
            * any(found.tree for found in each),
            "Holds in: the sensitivity analyses that keep the conclusion." * any(map(robust, each)),
            record=lambda found: (
                {"outcome": found.name, "measure": found.measure} | flat(found.pooled)
            ),
        )
    )


def summary_of_findings(each: list[Findings]) -> Table | None:
    """Where there is an absolute effect or a rating to show; of one outcome, only on request."""
    wanted = len(each) > 1 or each[0].certainty or each[0].settings.report.assumed_risk
    if not (wanted and any(found.absolute or found.certainty for found in each)):
        return None
    rows = [(found, risk) for found in each for risk in found.absolute or _NO_RISK]
    groups = each[0].settings.report.groups or ["group 1", "group 2"]

    def per_1000(*risks: float | None) -> str:
        value, *bounds = (None if risk is None else 1000 * risk for risk in risks)
        decimals = 1 if max(abs(1000 * (risk or 0)) for risk in risks) < 10 else 0
        inside = " to ".join(words.number(bound, decimals) for bound in bounds)
        return words.number(value, decimals) + f" ({inside})" * bool(bounds)

    def people(found: Findings) -> str:
        count = f"{round(found.participants):,}" if found.participants else words.MISSING
        return f"{count} ({found.studies:,})"

    return (
        Tabulation(rows, most=len(rows))
        .text("Outcome", lambda row: row[0].title)
        .numbers("Participants (studies)", lambda row: people(row[0]))
        .numbers(_interval_header(each), lambda r: f"{Scale.of(r[0]).record.short} {_pooled(r[0])}")
        .numbers(
            f"Risk per 1,000 with {groups[1]}", lambda row: row[1] and per_1000(row[1].assumed)
        )
        .numbers(
            f"Risk per 1,000 with {groups[0]}",
            lambda row: row[1] and per_1000(row[1].risk, row[1].risk_low, row[1].risk_high),
        )
        .numbers("Difference per 1,000", lambda row: row[1] and per_1000(*row[1].differences))
        .text("Certainty", lambda row: words.capital(row[0].certainty or ""))
        .text("Comment", lambda row: row[0].comment)
        .table(
            "summary_of_findings",
            "Summary of findings.",
            _measures(each),
            f"The risk with {groups[0]} follows from the assumed risk with "
            f"{groups[1]} and the pooled effect." * any(found.absolute for found in each),
            f"Unless the plan gives one, the assumed risk is the median of the studies’ "
            f"risks with {groups[1]} or, where that is 0, their overall risk."
            * any(risk.from_studies for found in each for risk in found.absolute),
            "Certainty is the authors’ own rating." * any(found.certainty for found in each),
            record=lambda row: {
                "outcome": row[0].name,
                "participants": row[0].participants,
                "studies": row[0].studies,
                **(flat(row[1]) if row[1] else {}),
                "certainty": row[0].certainty,
            },
        )
    )


def _pooled(found: Findings) -> str:
    return phrases.pooled(Scale.of(found), found.pooled)


def _interval_header(each: list[Findings]) -> str:
    kinds = {Scale.of(found).ci for found in each}
    return f"Estimate ({kinds.pop() if len(kinds) == 1 else 'CI'})"


def _measures(each: list[Findings]) -> str:
    scales = [Scale.of(found) for found in each]
    names = {scale.record.short: scale.noun for scale in scales}
    return f"CI, confidence interval; {'; '.join(f'{k}, {v}' for k, v in names.items())}."
