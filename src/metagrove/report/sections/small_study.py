"""The funnel plot, Egger's test and trim-and-fill."""

import pandas as pd

from metagrove.report import pictures, words
from metagrove.report.content import Block, Paragraph, Section, facts
from metagrove.report.scale import Scale
from metagrove.report.sections.baseline import t_or_z
from metagrove.report.words import Result


def small_study_section(results: Result, effects: pd.DataFrame, scale: Scale) -> Section:
    egger, filled = results["small_study"]["egger"], results["small_study"]["trim_fill"]
    messages = dict.fromkeys([egger["message"], filled["message"]])
    computed = egger["p"] is not None or filled["estimate"] is not None
    blocks: list[Block] = [
        Paragraph(words.sentences(_egger(egger), _filled(filled, scale))),
        Paragraph(words.sentences(*messages), style="note"),
        Paragraph(
            "Asymmetry can come from publication bias, but also from heterogeneity or chance, and "
            "symmetry does not rule bias out. The adjusted estimates are sensitivity analyses, not "
            "corrections." * computed
        ),
        pictures.funnel(results["found"]),
    ]
    if computed:
        blocks.append(_table(egger, filled, scale))
    return Section("small-study", "Small-study effects", blocks)


def _egger(egger: Result) -> str:
    if egger["p"] is None:
        return ""
    outcome = "suggests" if egger["p"] <= 0.05 else "gives no clear sign"
    return (
        f"Egger’s test, on the {egger['predictor']}, {outcome} that smaller studies report other "
        f"effects than larger ones: {t_or_z(egger)}."
    )


def _filled(filled: Result, scale: Scale) -> str:
    if filled["estimate"] is None:
        return ""
    if not filled["filled"]:
        return "Trim-and-fill imputes no missing study."
    values = words.estimate(filled["estimate"], filled["ci_low"], filled["ci_high"], "95% CI")
    return (
        f"Trim-and-fill imputes {words.studies(filled['filled'])} on the {filled['side']}, and "
        f"gives a pooled {scale.name} of {values}."
    )


def _table(egger: Result, filled: Result, scale: Scale) -> Block:
    limit = egger["limit"], egger["limit_low"], egger["limit_high"]
    values = filled["estimate"], filled["ci_low"], filled["ci_high"]
    record = {f"egger_{key}": value for key, value in egger.items()}
    record |= {f"trim_fill_{key}": value for key, value in filled.items()}
    shown = {
        "Egger’s slope": words.number(egger["slope"]),
        "Standard error of the slope": words.number(egger["se"]),
        "Test of asymmetry": None if egger["p"] is None else t_or_z(egger),
        "Estimate for an infinitely large study (95% CI)": words.estimate(*limit),
        "Studies imputed by trim-and-fill": words.plain(filled["filled"]),
        "Estimate after trim-and-fill (95% CI)": words.estimate(*values),
        f"{words.capital(scale.back_name)} after trim-and-fill (95% CI)": scale.back_estimate(
            *values
        ),
    }
    note = "Trim-and-fill uses one mean effect for each study." * bool(filled["aggregated"])
    return facts(
        "small_study", "Tests and adjustments for small-study effects.", record, shown, note
    )
