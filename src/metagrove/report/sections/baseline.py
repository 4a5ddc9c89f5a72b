"""The ordinary meta-analysis: the pooled effect, and the meta-regression."""

import pandas as pd

from metagrove.report import pictures, words
from metagrove.report.content import (
    Block,
    Column,
    Heading,
    Paragraph,
    Section,
    Table,
    column,
    facts,
    tabulate,
    text_column,
)
from metagrove.report.scale import Scale
from metagrove.report.sections.provenance import status
from metagrove.report.sections.references import estimator_name
from metagrove.report.words import Result

_TESTS = {
    "knha": "Knapp–Hartung tests",
    "adhoc": "Knapp–Hartung tests",
    "z": "model-based z tests",
    "CR2": "cluster-robust (CR2) tests",
}
_FEW_DEGREES = 4  # below this, Satterthwaite's approximation is unreliable


def baseline_section(results: Result, effects: pd.DataFrame, scale: Scale) -> Section:
    pooled, names = results["pooled"], list(results["plan"]["moderators"])
    blocks: list[Block | None] = [Heading("Pooled effect"), *_pooled(pooled, scale)]
    blocks.append(pictures.forest(results["found"]))
    if names:
        coded = (
            f"The plan names {words.count(len(names), 'moderator')}: {words.listing(names, 30)}."
        )
        blocks += [
            Heading("Moderators"),
            Paragraph(coded),
            pictures.levels(results["found"]),
            pictures.bubbles(results["found"]),
        ]
        blocks += [Heading("Meta-regression"), *_regression(results["regression"], scale)]
        blocks.append(pictures.coefficients(results["found"]))
    return Section("baseline", "Baseline", blocks, status(results, "baseline"))


def _model(fit: Result) -> str:
    if fit["method"] == "FE" or fit["studies"] == 1 == fit["k"]:
        return f"a fixed-effect model with {_TESTS[fit['test']]}"
    levels = "three-level " if fit["dependent"] else ""
    fitted = f"fitted by {estimator_name(fit['method'])}"
    return f"a {levels}random-effects model, {fitted}, with {_TESTS[fit['test']]}"


def _chi_or_f(name: str, value: float | None, df: float | None, df2: float | None) -> str:
    if value is None:
        return words.MISSING
    if df2 is None:
        return f"{name}({words.degrees(df)}) = {words.statistic(value)}"
    return f"F({words.degrees(df)}, {words.degrees(df2)}) = {words.statistic(value)}"


def t_or_z(row: Result) -> str:
    name = "z" if row["df"] is None else f"t({words.degrees(row['df'])})"
    return f"{name} = {words.statistic(row['statistic'])}, {words.p_equals(row['p'])}"


def _fit_facts(fit: Result, q: str) -> dict[str, str | None]:
    random = fit["method"] != "FE"
    tau2 = words.estimate(fit["tau2"], fit["tau2_low"], fit["tau2_high"])
    test = f"{_chi_or_f(q, fit['qe'], fit['qe_df'], None)}, {words.p_equals(fit['qe_p'])}"
    criteria = [fit[name] for name in ("aic", "aicc", "bic")]
    return {
        "τ²" if fit["tau2_low"] is None else "τ² (95% CI)": tau2 if random else None,
        "Standard error of τ²": words.number(fit["tau2_se"]) if random else None,
        "τ² between studies": words.number(fit["tau2_between"]) if random else None,
        "τ² within studies": words.number(fit["tau2_within"]) if random else None,
        "I²": words.percent(fit["i2"]),
        "I² between studies": words.percent(fit["i2_between"]),
        "I² within studies": words.percent(fit["i2_within"]),
        "H²": words.statistic(fit["h2"]),
        f"Test of {'residual ' * (q == 'QE')}heterogeneity": test if fit["qe_df"] else None,
        "Log-likelihood": words.statistic(fit["log_likelihood"]),
        "Deviance": words.statistic(fit["deviance"]),
        "AIC; AICc; BIC": "; ".join(map(words.statistic, criteria)) if any(criteria) else None,
    }


def _tau2_note(fit: Result) -> str:
    low, high = fit["tau2_low"], fit["tau2_high"]
    if None in (fit["tau2"], low, high) or low <= fit["tau2"] <= high:
        return ""
    return (
        " τ² lies outside its interval, which comes from another method (the Q profile). This "
        "happens with outliers or very unequal variances."
    )


def _pooled(pooled: Result, scale: Scale) -> list[Block]:
    message = Paragraph(pooled["message"] or "", style="note")
    if pooled["estimate"] is None:
        return [message]
    values = pooled["estimate"], pooled["ci_low"], pooled["ci_high"]
    predicted = pooled["prediction_low"], pooled["prediction_high"]
    shown: dict[str, str | None] = {f"{scale.title} (95% CI)": words.estimate(*values)}
    if scale.back_name:
        shown[f"{words.capital(scale.back_name)} (95% CI)"] = scale.back_estimate(*values)
    shown["Standard error"] = words.number(pooled["se"])
    if pooled["test"] != "z":
        shown["Model-based standard error"] = words.number(pooled["se_model"])
    if scale.null is not None and pooled["p"] is not None:
        shown["Test of no effect"] = t_or_z(pooled)
    if pooled["method"] != "FE":
        shown["95% prediction interval"] = words.interval(*predicted)
        shown[f"95% prediction interval, {scale.back_name}"] = words.interval(
            *map(scale.back, predicted)
        )
    keys = "estimate", "ci_low", "ci_high", "prediction_low", "prediction_high"
    return [
        Paragraph(f"The estimate rests on {words.evidence(pooled)}, in {_model(pooled)}."),
        message,
        facts(
            "pooled",
            "The pooled effect and heterogeneity.",
            scale.with_back(pooled, *keys),
            shown | _fit_facts(pooled, "Q"),
            "CI, confidence interval; τ², variance of the true effects; I², the share of the "
            "observed variation that is not sampling error; H², total over sampling variation."
            + _tau2_note(pooled),
        ),
    ]


def _regression(fit: Result, scale: Scale) -> list[Block]:
    message = Paragraph(fit["message"] or "", style="note")
    if not fit["coefficients"]:
        opening = "No meta-regression on all moderators together was fitted."
        return [Paragraph(opening), message, _tests(fit["tests"])]
    test = None
    if fit["qm"] is not None:
        joint = _chi_or_f("QM", fit["qm"], fit["qm_df"], fit["qm_df2"])
        test = f"{joint}, {words.p_equals(fit['qm_p'])}"
    text = words.sentences(
        f"The regression on {words.evidence(fit)} is {_model(fit)}.",
        fit["dropped"]
        and f"It leaves out {words.count(fit['dropped'], 'row')} with a missing moderator value.",
        f"The moderators together account for {words.percent(fit['r2'])} of the heterogeneity."
        * (fit["r2"] is not None),
    )
    shown = {"Test of all moderators": test, "R²": words.percent(fit["r2"])} | _fit_facts(fit, "QE")
    note = "R², the share of τ² that the moderators account for. τ², I² and H² are what remains."
    note += _tau2_note(fit)
    blocks: list[Block] = [
        Paragraph(text),
        message,
        _tests(fit["tests"]),
        _coefficients(fit, scale),
    ]
    return [*blocks, facts("regression", "Fit of the meta-regression.", fit, shown, note)]


def _tests(tests: list[Result]) -> Table:
    def test(kind: str) -> Column:
        keys = f"{kind}_statistic", "df", f"{kind}_df2"
        return column(f"Test, {kind}", *keys, show=lambda *values: _chi_or_f("QM", *values))

    by_message: dict[str, list[str]] = {}
    for row in tests:
        if row["message"]:
            by_message.setdefault(row["message"], []).append(row["moderator"])
    return tabulate(
        "moderator_tests",
        "A test of each moderator.",
        tests,
        [
            text_column("Moderator", "moderator"),
            test("alone"),
            column("p", "alone_p", show=words.p_value),
            column("Holm p", "alone_p_holm", show=words.p_value),
            test("adjusted"),
            column("p", "adjusted_p", show=words.p_value),
            column("Holm p", "adjusted_p_holm", show=words.p_value),
        ],
        words.sentences(
            "Alone, in a model of its own, on the rows that report it.",
            "Adjusted, with all other moderators in the model."
            * any(row["adjusted_p"] is not None for row in tests),
            "Holm p, corrected for testing several moderators.",
            *(
                text if all(name in text for name in names) else f"{words.listing(names)}: {text}"
                for text, names in list(by_message.items())[:10]
            ),
        ),
    )


def _coefficients(fit: Result, scale: Scale) -> Table:
    rows, bounds = fit["coefficients"], ("estimate", "ci_low", "ci_high")
    # Only a ratio's coefficients mean something when back-transformed.
    ratio = scale.back(0) == 1
    references = [f"{row['moderator']} = {row['level']}" for row in fit["reference"]]
    shaky = fit["test"] == "CR2" and any((row["df"] or 0) < _FEW_DEGREES for row in rows)
    return tabulate(
        "coefficients",
        "Meta-regression coefficients.",
        [scale.with_back(row, *bounds) for row in rows] if ratio else rows,
        [
            text_column("Term", "term"),
            column("Estimate (95% CI)", *bounds, show=words.estimate),
            column("SE", "se"),
            column("z" if fit["test"] == "z" else "t", "statistic", show=words.statistic),
            column("df", "df", show=words.degrees) if fit["test"] == "CR2" else None,
            column("p", "p", show=words.p_value),
            column("exp(estimate) (95% CI)", *bounds, show=scale.back_estimate) if ratio else None,
        ],
        words.sentences(
            f"On the scale of the {scale.name}. SE, standard error.",
            f"The t tests have {words.degrees(rows[0]['df'])} degrees of freedom."
            * (fit["test"] == "knha"),
            f"Reference levels: {'; '.join(references)}." * bool(references),
            f"A test with fewer than {_FEW_DEGREES} degrees of freedom (df) rests on too few "
            "studies to be trusted." * shaky,
        ),
        most=41,
    )
