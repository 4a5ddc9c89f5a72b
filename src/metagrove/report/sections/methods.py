"""Methods for the manuscript, which state what was run and nothing else."""

from metagrove.report import verdicts, words
from metagrove.report.content import Block, Heading, Paragraph, Section
from metagrove.report.scale import Scale
from metagrove.report.sections.prisma import prisma_table
from metagrove.report.sections.references import ESTIMATORS, references
from metagrove.report.words import Result

_INFERENCE = {
    "knha": "the Knapp–Hartung adjustment (Knapp & Hartung, 2003)",
    "z": "model-based standard errors and the normal distribution",
    "CR2": "cluster-robust (CR2) standard errors with Satterthwaite degrees of freedom "
    "(Bell & McCaffrey, 2002; Tipton, 2015)",
}
_ZERO_CELLS = {
    "only0": "of each table with an empty cell",
    "all": "of all tables",
    "if0all": "of all tables if any had an empty cell",
}
_CORRECTED = ("OR", "RR", "RD", "IRR", "PR", "PLO", "SMD", "COR", "ZCOR")


def methods_section(results: Result, scale: Scale) -> Section:
    paragraphs = [
        _effect_sizes(results, scale),
        words.sentences(_pooling(results), _regression(results)),
        _trees(results["trees"]),
        words.sentences(_sensitivity(results), software(results)),
    ]
    blocks: list[Block] = [
        *map(Paragraph, paragraphs),
        Heading("References"),
        *references(" ".join(paragraphs)),
        Heading("PRISMA 2020"),
        prisma_table(results),
    ]
    return Section("methods", "Methods", blocks)


def software(results: Result) -> str:
    versions = results["versions"]
    used = [f"{name} {versions[name]}" for name in ("numpy", "scipy", "numba") if name in versions]
    return (
        f"All computations used metagrove {versions['metagrove']}, with {words.listing(used)}; "
        f"the random seed was {results['seed']}."
    )


def _effect_sizes(results: Result, scale: Scale) -> str:
    effect, routes = results["plan"]["effect"], results["accounting"]["routes"]
    sources = [f"{route['route']} ({words.count(route['rows'], 'effect')})" for route in routes]
    if all(route["route"].startswith("given") for route in routes):
        source = "Effect sizes were taken as coded in the data sheet."
    elif len(routes) == 1:
        source = f"Effect sizes were computed from the studies’ results ({routes[0]['route']})."
    else:
        source = f"Effect sizes came from whatever a study reported: {'; '.join(sources)}."
    parts = [effect, *effect["routes"]]
    counted = any(role in part for part in parts for role in ("ai", "x1i", "xi"))
    corrected = counted and effect["add"] and results["measure"] in _CORRECTED
    return words.sentences(
        f"We analysed {words.evidence(results)}"
        + ("." if results["measure"] == "GEN" else f", with the {scale.name} as effect measure."),
        source,
        f"We added {words.plain(effect['add'])} to the counts {_ZERO_CELLS[effect['to']]}."
        if corrected and effect["to"] in _ZERO_CELLS
        else None,
        "Tables with no events, or only events, were left out."
        * bool(counted and effect["drop00"]),
        effect["direction"] and "Reported statistics took their sign from the coded direction.",
        effect["flip"] and f"Signs were reversed as coded in “{effect['flip']['column']}”.",
        effect["shared_control"] and "A shared control group was divided among its comparisons.",
        f"Estimates were back-transformed to the {scale.back_name} for presentation."
        * bool(scale.back_name),
    )


def _pooling(results: Result) -> str:
    fit = results["pooled"]
    if fit["estimate"] is None:
        return "No pooled effect could be estimated."
    if results["studies"] == 1:
        return "With one study, no variation between studies could be estimated."
    if fit["method"] == "FE":
        model = "We pooled the effects in an inverse-variance fixed-effect model."
    elif fit["dependent"]:
        model = (
            "We pooled the effects in a three-level random-effects model, with variances between "
            f"and within studies estimated by {ESTIMATORS[fit['method']]}."
        )
    else:
        model = (
            "We pooled the effects in a random-effects model, with the between-study variance τ² "
            f"estimated by {ESTIMATORS[fit['method']]}."
        )
    described = ["Cochran’s Q", "I² (Higgins & Thompson, 2002)"]
    if fit["tau2_low"] is not None and fit["method"] != "FE":
        profile = "a profile-likelihood" if fit["dependent"] else "a Q-profile"
        described.append(
            f"{profile} interval for τ²{' (Viechtbauer, 2007)' * (not fit['dependent'])}"
        )
    if fit["prediction_low"] is not None and fit["method"] != "FE":
        described.append("a 95% prediction interval")
    return words.sentences(
        model,
        f"Sampling errors within a study were assumed to correlate at {words.plain(fit['rho'])} "
        "(Pustejovsky & Tipton, 2022)." * fit["dependent"],
        f"Tests and 95% confidence intervals used {_INFERENCE[fit['test']]}.",
        f"Heterogeneity was described by {words.listing(described)}.",
    )


def _regression(results: Result) -> str:
    fit = results["regression"]
    alone = any(test["alone_p"] is not None for test in fit["tests"])
    holm = "with Holm’s correction for multiple testing (Holm, 1979)"
    if fit["coefficients"]:
        terms = dict.fromkeys(row["moderator"] for row in fit["coefficients"] if row["moderator"])
        complete = f", on the {words.count(fit['k'], 'effect')} with complete data"
        return (
            f"A meta-regression included {words.listing(terms, 30)}"
            f"{complete * bool(fit['dropped'])}. "
            + (
                f"Each moderator was tested alone and adjusted for the others, {holm}."
                if len(terms) > 1
                else ""
            )
        ).strip()
    if not fit["tests"]:
        return ""
    return "A meta-regression on all moderators could not be fitted." + (
        f" Moderators were tested one at a time where possible, {holm}." * alone
    )


def _trees(trees: Result) -> str:
    if not trees:
        return ""
    # Trees that were treated alike are described once.
    alike: dict[str, list[str]] = {}
    for name, tree in trees.items():
        alike.setdefault(_treatment(tree), []).append(f"the {verdicts.title(name, tree)}")
    grown = [_growing(name, tree) for name, tree in trees.items()]
    return words.sentences(
        "To explore interactions between moderators we used meta-CART (Dusseldorp et al., 2014; "
        "Li et al., 2017), which splits the studies so as to maximise the Q statistic between "
        f"subgroups. We grew {words.listing(grown, 30)}.",
        "Look-ahead chooses the first two splits together."
        * any(tree["settings"]["lookahead"] for tree in trees.values()),
        *(
            text if len(alike) == 1 else f"For {words.listing(names)}: {text[0].lower()}{text[1:]}"
            for text, names in alike.items()
        ),
    )


def _growing(name: str, tree: Result) -> str:
    settings = tree["settings"]
    limit = (
        f"at most {words.count(settings['max_splits'], 'split')}, with τ² re-estimated for each "
        "by the DerSimonian–Laird method"
        if settings["model"] == "random"
        else f"at most {words.count(settings['max_depth'], 'level')} deep"
    )
    named = "" if verdicts.title(name, tree) == verdicts.kind(tree) else f"“{name}”; "
    return f"a {verdicts.kind(tree)} ({named}{limit})"


def _treatment(tree: Result) -> str:
    settings = tree["settings"]
    folds = "leave-one-study-out" if settings["folds"] == "loo" else f"{settings['folds']}-fold"
    rule = f"the c-SE rule with c = {words.plain(settings['c'])}"
    if len(tree["path"]) == 1:
        pruning = "No split was possible."
    elif tree["replay"]:
        pruning = (
            f"We pruned by one {folds} cross-validation, on the folds that R’s metacart deals for "
            f"the seed {tree['replay']['r_seed']}, and {rule}."
        )
    elif settings["replicates"] == 1:
        pruning = f"We pruned by one {folds} cross-validation and {rule}."
    else:
        pruning = (
            f"We pruned by {folds} cross-validation and {rule}, repeated this "
            f"{settings['replicates']:,} times, and took the most frequent size."
        )
    return words.sentences(
        f"A group needed {words.studies(settings['min_split'])} to be split, and each subgroup "
        f"{settings['min_leaf']}.",
        "Effects with a missing moderator value were left out."
        if settings["missing"] == "drop"
        else "Any effects with a missing moderator value were kept.",
        "Whole studies were assigned to folds, a study’s effects were down-weighted for a "
        f"correlation of {words.plain(settings['rho'])}, and subgroups’ standard errors were "
        "cluster-robust (CR2)." * tree["dependent"],
        pruning,
        "Cross-validation used metagrove’s robust variant of the published error formulas."
        * (settings["pruning"] == "robust" and len(tree["path"]) > 1),
        "The search was repeated on "
        f"{settings['permutations']:,} permutations and as many sign flips of the studies’ "
        "residuals, and the larger p was taken; a tree counted as supported if it survived pruning "
        f"and p ≤ {words.plain(settings['alpha'])}."
        if settings["permutations"]
        else "No permutation test was run.",
        "Subgroups’ confidence intervals were conditioned on their selection "
        "(cf. Neufeld et al., 2021)." * (settings["adjust"] and len(tree["path"]) > 1),
    )


def _sensitivity(results: Result) -> str:
    egger, filled = results["small_study"]["egger"], results["small_study"]["trim_fill"]
    trees = [tree for tree in results["trees"].values() if len(tree["path"]) > 1]
    resamples = {tree["stability"]["resamples"] for tree in trees if tree["stability"]} - {0}
    checks = [
        f"{words.listing(f'{n:,}' for n in sorted(resamples))} bootstrap resamples of the studies"
        * bool(resamples),
        "the omission of single studies"
        * any(tree["stability"] and tree["stability"]["left_out"] for tree in trees),
        "other values of c" * bool(trees),
    ]
    bias = ["a contour-enhanced funnel plot (Peters et al., 2008)"]
    if egger["p"] is not None:
        bias.append(
            "Egger’s regression test (Egger et al., 1997)"
            if egger["predictor"] == "standard error"
            else "Egger’s regression test with a predictor based on sample size alone (Egger et "
            "al., 1997; Pustejovsky & Rodgers, 2019)"
        )
    if filled["estimate"] is not None:
        means = " on the studies’ mean effects" * bool(filled["aggregated"])
        bias.append(f"trim-and-fill{means} (Duval & Tweedie, 2000)")
    return words.sentences(
        f"The trees’ stability was examined under {words.listing(filter(None, checks))}."
        * any(checks),
        "Refits kept the size of the reported tree." * any(checks[:2]),
        "For trees that were not supported, we estimated the smallest detectable difference "
        "between subgroups by planting effects in simulated copies of the review."
        * any(tree["detectable"] and tree["detectable"]["planted"] for tree in trees),
        "We assessed the influence of single studies on the pooled effect by leaving them out in "
        "turn (Viechtbauer & Cheung, 2010)." * bool(results["influence"]["rows"]),
        f"Small-study effects were examined with {words.listing(bias)}.",
    )
