"""The funnel plot, its test, and the adjustments for publication bias."""

from metagrove.plan.pooling_rule import FEWEST_STUDIES
from metagrove.report import phrases, pictures, robustness, words
from metagrove.report.content import Blocks, Paragraph, Table
from metagrove.report.scale import Scale
from metagrove.report.tabulation import Tabulation, facts, flat
from metagrove.results.bias import Egger
from metagrove.results.review import Findings


def small_study(found: Findings) -> tuple[Blocks, Blocks]:
    """For the main text, and for the supplement. An untested funnel belongs in the second."""
    egger, scale = found.small_study.egger, Scale.of(found)
    adjusted = _adjusted(found, scale)
    if egger.p is None and adjusted is None:
        enough = found.studies >= FEWEST_STUDIES and found.pooled.estimate is not None
        return [], [Paragraph(egger.message or ""), pictures.funnel(found) if enough else None]
    funnel = pictures.funnel(found)
    test = phrases.t_or_z(egger.statistic, egger.df, egger.p)
    shown = {
        "Slope": words.number(egger.slope),
        "Standard error of the slope": words.number(egger.se),
        "Test of asymmetry": test,
    }
    caption = f"{egger.name} of funnel asymmetry."
    note = words.sentences(_regression(egger), egger.message)
    statistics = facts("small_study", caption, flat(egger), shown, note) if test else None
    unadjusted = words.sentences(*_messages(found))
    caution = words.sentences(
        "Asymmetry can come from publication bias, but also from heterogeneity or chance, and "
        "symmetry does not rule bias out.",
        "The adjusted estimates are sensitivity analyses, not corrections."
        if adjusted
        else unadjusted,
    )
    main: Blocks = [
        Paragraph(robustness.bias(found), see=[funnel, adjusted]),
        Paragraph(words.sentences("" if test else egger.message, caution)),
        funnel,
        adjusted,
    ]
    return main, [statistics]


def _regression(test: Egger) -> str:
    on = "their standard errors"
    if test.predictor == "sample size":
        peters = test.name.startswith("Peters")
        on = "the inverse of the sample size" if peters else "standard errors from the sample sizes"
    own = test.model in (None, "the baseline’s own model")
    how = "in the model of the pooled effect" if own else f"by {test.model}"
    return f"The effects are regressed on {on}, {how}."


def _messages(found: Findings) -> list[str | None]:
    """No reader misses PET-PEESE or a selection model where no value means "no effect"."""
    small, signed = found.small_study, Scale.of(found).null is not None
    rows = small.adjustments() if signed else [small.trim_fill]
    return [*dict.fromkeys(row.message for row in rows)]


def _adjusted(found: Findings, scale: Scale) -> Table | None:
    """A method without an estimate has no row, and the note says why."""
    rows = [row for row in found.small_study.adjustments() if row.estimate is not None]
    if not rows:
        return None
    return (
        Tabulation(rows)
        .text("Method", lambda row: row.name)
        .numbers(
            f"Before ({scale.ci})",
            lambda row: scale.show_estimate(row.start, row.start_low, row.start_high),
        )
        .numbers(f"Adjusted ({scale.ci})", lambda row: phrases.estimate(scale, row))
        .text("Finding", lambda row: words.capital(row.detail or ""))
        .text("Dependent effects", lambda row: row.dependence)
        .table(
            "publication_bias",
            f"The {scale.reader_name} under adjustments for publication bias.",
            "Before, the estimate of the method’s own model without the adjustment.",
            *_messages(found),
            record=lambda row: phrases.record(scale, row),
        )
    )
