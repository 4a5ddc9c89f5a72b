"""Where the results come from, and how they stand to a preregistered plan."""

from collections.abc import Iterator

from metagrove.methods.settings import noun
from metagrove.report import phrases, words
from metagrove.report.content import Block, Heading, Paragraph, Section
from metagrove.report.labels import Labels
from metagrove.report.scale import Scale
from metagrove.report.sections.prisma import prisma_table
from metagrove.report.tabulation import text_table
from metagrove.results.baseline import Estimate
from metagrove.results.registration import Preregistration
from metagrove.results.review import Findings, ReviewResults, TreeFinding, Variant
from metagrove.results.simulation import SimulationResults

Results = ReviewResults | SimulationResults

_ANALYSES = {
    "data": "Data preparation",
    "baseline": "Pooled effect and meta-regression",
    "multiverse": "Multiverse",
    "simulation": "Simulation",
}


def status(results: Results, analysis: str) -> str:
    """Preregistered, amended or post hoc; nothing where no plan was frozen."""
    registration = results.preregistration
    marks = registration.analyses if registration else []
    return next((mark.status for mark in marks if mark.analysis == analysis), "")


def standing(registration: Preregistration | None) -> str:
    if registration is None:
        return ""
    statuses = [mark.status for mark in registration.analyses]
    text = "Every analysis follows the preregistered plan."
    if registration.deviations or set(statuses) != {"preregistered"}:
        deviations = words.count(len(registration.deviations), "deviation")
        tally = [f"{statuses.count(name)} {name}" for name in dict.fromkeys(statuses)]
        text = (
            f"Analyses: {words.listing(tally)}. “Provenance” lists {deviations} from the "
            "preregistered plan."
        )
    if former := len(registration.former_defaults):
        settings = f"{words.count(former, 'registered setting')} {'is' if former == 1 else 'are'}"
        text += f" {settings} no longer the default; see “Provenance”."
    return text


def under_present_defaults(found: Findings) -> str:
    """For the Summary: what today's defaults give, where a frozen plan pins others."""
    if (present := found.current_defaults) is None:
        return ""
    scale, tree = Scale.of(found), next(iter(present.trees.values()), None)
    pooled = _pooled(present.pooled, scale)
    change = ", which changes the conclusion" * _differs(found, present)
    trees = ""
    if tree is not None and tree.holds is False:
        trees = f" The primary tree then says otherwise ({_tree(tree, found)})."
    return f"Under metagrove’s present defaults, the pooled effect is {pooled}{change}.{trees}"


def provenance_section(results: Results) -> Section:
    blocks: list[Block] = [
        Paragraph(
            "The command “metagrove audit” recomputes everything here from the raw data, and "
            "names any difference beyond rounding."
        ),
        text_table("provenance", "Inputs and software.", ["Item", "Value"], _inputs(results)),
        Heading("Preregistration"),
        *_registration(results.preregistration),
        *_former_defaults(results),
    ]
    if not isinstance(results, SimulationResults):
        blocks += [Heading("PRISMA 2020"), prisma_table(results)]
    return Section(
        "provenance", "Provenance", blocks, supplement=not isinstance(results, SimulationResults)
    )


def _inputs(results: Results) -> Iterator[tuple[str, str]]:
    seeds = {"Seed": results.seed}
    if not isinstance(results, SimulationResults):
        for data in filter(None, [results.data, *results.joined]):
            yield "Data file", data.file
            yield "SHA-256", data.sha256 or ""
        for found in results.each_outcome():
            for name, tree in found.trees.items():
                if tree.settings.seed not in (None, results.seed):
                    seeds[f"Seed of the tree “{name}”"] = tree.settings.seed or 0
    yield from ((item, str(seed)) for item, seed in seeds.items())
    yield "Software", ", ".join(f"{name} {at}" for name, at in results.versions.items())


def _registration(registration: Preregistration | None) -> list[Block]:
    if registration is None:
        return [Paragraph("No plan was frozen, so no analysis is marked as preregistered.")]
    marks = [
        (_ANALYSES.get(mark.analysis) or _named(mark.analysis), mark.status)
        for mark in registration.analyses
    ]
    changes = [
        (text, amendment.date, amendment.reason)
        for amendment in registration.amendments
        for text in amendment.changes
    ]
    changes += [
        (deviation.text, "", "None declared")
        for deviation in registration.deviations
        if not deviation.reason
    ]
    return [
        Paragraph(
            f"The frozen plan has the digest {registration.digest}. Only a deposit of this "
            "digest with a registry shows when it was frozen. An analysis is amended when it was "
            "changed with a dated reason, and post hoc when it was changed or added without one."
        ),
        text_table(
            "preregistration",
            "Each analysis against the preregistered plan.",
            ["Analysis", "Status"],
            marks,
        ),
        Paragraph("" if changes else "There are no deviations."),
        text_table(
            "deviations",
            "Every change since the plan was frozen, in order.",
            ["Change", "Date", "Reason"],
            changes,
        ),
    ]


def _named(analysis: str) -> str:
    return words.capital(noun(tuple(analysis.split(".", 1))).removeprefix("the "))


def _former_defaults(results: Results) -> list[Block]:
    former = results.preregistration.former_defaults if results.preregistration else []
    if not former:
        return []
    each = [] if isinstance(results, SimulationResults) else results.each_outcome()
    rows = [row for found in each for row in _under_both(found, len(each) > 1)]
    return [
        Heading("Defaults that have changed"),
        Paragraph(
            "The plan was registered with an earlier release of metagrove, and was run as "
            "registered. An amendment can adopt the present defaults."
        ),
        *(Paragraph(setting.text, style="item") for setting in former),
        text_table(
            "present_defaults",
            "The result as registered, and under the present defaults.",
            ["Outcome", "Defaults", "Pooled effect", "Primary tree", "Conclusion on the effect"],
            rows,
        ),
    ]


def _under_both(found: Findings, named: bool) -> Iterator[tuple[str, ...]]:
    if (present := found.current_defaults) is None:
        return
    scale, outcome = Scale.of(found), found.title * named
    registered = _tree(TreeFinding.of(found.tree), found) if found.tree else ""
    now = next((_tree(tree, found) for tree in present.trees.values()), "")
    conclusion = "differs" if _differs(found, present) else "the same"
    yield outcome, "As registered", _pooled(found.pooled, scale), registered, ""
    yield outcome, "Present", _pooled(present.pooled, scale), now, conclusion


def _differs(found: Findings, present: Variant) -> bool:
    lost = found.pooled.estimate is not None and not present.is_fitted
    return lost or present.same_conclusion is False


def _pooled(fit: Estimate | None, scale: Scale) -> str:
    return phrases.pooled(scale, fit, scale.record.short * (not scale.unit), named=True)


def _tree(finding: TreeFinding, found: Findings) -> str:
    by = words.listing(map(Labels(found).moderator, finding.moderators))
    return f"subgroups by {by}" if finding.moderators else "no supported subgroups"
