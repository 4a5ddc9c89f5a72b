"""The pooled effect, and in the supplement its statistics and each study's influence."""

from metagrove.report import findings, phrases, pictures, words
from metagrove.report.content import Blocks, Heading, Paragraph, Table
from metagrove.report.labels import Labels
from metagrove.report.pictures.comparisons import by_influence
from metagrove.report.scale import Scale
from metagrove.report.tabulation import Tabulation, facts
from metagrove.results.baseline import FitStatistics
from metagrove.results.review import Findings


def pooled_effect(found: Findings, figures: bool) -> tuple[Blocks, Blocks]:
    """For the main text, and for the supplement."""
    pooled, scale = found.pooled, Scale.of(found)
    by_study, forest = pictures.forest_by_study(found), pictures.forest(found)
    statistics = _statistics(found, scale)
    if pooled.estimate is None:
        text = findings.not_estimable(found)
    else:
        test = phrases.t_or_z(pooled.statistic, pooled.df, pooled.p) * (scale.null is not None)
        spread = phrases.heterogeneity(pooled, not phrases.is_common(pooled))
        how = f"In {phrases.model_and_test(pooled)}, the" if (pooled.studies or 0) > 1 else "The"
        text = words.sentences(
            f"{how} {scale.reader_name} is {phrases.estimate(scale, pooled, True)}"
            f"{f', {test}' * bool(test)}.",
            f"{spread}." * bool(spread and (pooled.studies or 0) > 1),
        )
    usual = ""
    if pooled.usual and pooled.usual.estimate is not None:
        instead = phrases.estimate(scale, pooled.usual, True)
        usual = f"The usual inverse-variance analysis would give {instead}."
    main: Blocks = [
        Paragraph(text, see=[by_study or forest, statistics]),
        Paragraph(words.sentences(pooled.reason, usual) * bool(pooled.usual)),
        by_study or forest,
    ]
    kept = Paragraph("" if pooled.usual else pooled.reason or "")
    return main, [kept, statistics, by_study and forest, *_influence(found, scale, figures)]


def fit_facts(fit: FitStatistics, q: str) -> dict[str, str]:
    variances = {
        "τ²": (fit.tau2, fit.tau2_low, fit.tau2_high),
        "τ² between clusters": (fit.tau2_cluster, fit.tau2_cluster_low, fit.tau2_cluster_high),
        "τ² between studies": (fit.tau2_between, fit.tau2_between_low, fit.tau2_between_high),
        "τ² within studies": (fit.tau2_within, fit.tau2_within_low, fit.tau2_within_high),
        "Standard error of τ²": (fit.tau2_se, None, None),
    }
    criteria = [fit.aic, fit.aicc, fit.bic]
    return {
        **{
            name + f" ({fit.level:g}% CI)" * (values[1] is not None): words.estimate(*values)
            for name, values in variances.items()
            if not phrases.is_common(fit)
        },
        "I²": words.percent(fit.i2),
        "I² between clusters": words.percent(fit.i2_cluster),
        "I² between studies": words.percent(fit.i2_between),
        "I² within studies": words.percent(fit.i2_within),
        "H²": words.statistic(fit.h2),
        f"Test of {'residual ' * (q == 'QE')}heterogeneity": phrases.q_test(fit, q),
        "Log-likelihood": words.statistic(fit.log_likelihood),
        "Deviance": words.statistic(fit.deviance),
        "AIC; AICc; BIC": "; ".join(map(words.statistic, criteria)) * any(criteria),
    }


def tau2_note(fit: FitStatistics) -> str:
    if fit.tau2 is None or fit.tau2_low is None or fit.tau2_high is None:
        return ""
    return (
        "τ² lies outside its interval, which comes from another method (the Q profile). This "
        "happens with outliers or very unequal variances."
    ) * (not fit.tau2_low <= fit.tau2 <= fit.tau2_high)


def _statistics(found: Findings, scale: Scale) -> Table | None:
    pooled = found.pooled
    if pooled.estimate is None:
        return None
    analysed = words.estimate(pooled.estimate, pooled.ci_low, pooled.ci_high)
    test = phrases.t_or_z(pooled.statistic, pooled.df, pooled.p)
    shown = {
        f"{scale.title} ({scale.ci})": analysed * bool(scale.back_name),
        phrases.header(scale): phrases.estimate(scale, pooled),
        f"{scale.level:g}% prediction interval": scale.show_interval(
            pooled.prediction_low, pooled.prediction_high
        ),
        "Standard error": words.number(pooled.se),
        "Model-based standard error": words.number(pooled.se_model) * (pooled.test != "z"),
        "Test of no effect": test * (scale.null is not None),
    }
    note = words.sentences(
        f"Standard errors and τ² are on the scale of the {scale.name}." * bool(scale.back_name),
        "CI, confidence interval; τ², variance of the true effects; I², the share of the observed "
        "variation that is not sampling error; H², total over sampling variation.",
        tau2_note(pooled),
    )
    caption, record = "The pooled effect and heterogeneity.", phrases.record(scale, pooled)
    return facts("pooled", caption, record, shown | fit_facts(pooled, "Q"), note)


def _influence(found: Findings, scale: Scale, figures: bool) -> Blocks:
    labels, rows = Labels(found), by_influence(found)
    if not rows:
        return []
    estimates = [row.estimate or 0.0 for row in rows]
    flagged = [labels.study(row.study) for row in rows if row.influential]
    text = words.sentences(
        "Leaving out one study at a time gives pooled estimates from "
        f"{scale.show_interval(min(estimates), max(estimates))}.",
        f"{words.listing(flagged, 5)} stand{'s' * (len(flagged) == 1)} out as influential."
        if flagged
        else "No study stands out as influential.",
        found.influence.message,
    )
    table = (
        Tabulation(rows)
        .text("Study left out", lambda row: labels.study(row.study))
        .numbers(phrases.header(scale), lambda row: phrases.estimate(scale, row))
        .numbers("τ²", lambda row: words.number(row.tau2), not phrases.is_common(found.pooled))
        .numbers("Weight", lambda row: words.percent(row.weight), found.weights)
        .numbers("Residual", lambda row: words.statistic(row.residual))
        .numbers("Cook’s distance", lambda row: words.number(row.cooks_distance, 3))
        .table(
            "influence",
            "Leave-one-study-out analysis, the most influential study first.",
            "Estimates and τ² are without the study. Residual, its studentised deleted residual.",
            record=lambda row: {"label": labels.study(row.study), **phrases.record(scale, row)},
        )
    )
    picture = pictures.influence(found) if figures else None
    return [
        Heading("Influence of single studies"),
        Paragraph(text, see=[picture, table]),
        picture,
        table,
    ]
