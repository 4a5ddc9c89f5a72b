"""A simulation's page: power curves, their table, and a paragraph for a protocol."""

from typing import TypeVar

from metagrove.report import words
from metagrove.report.content import Block, Document, Paragraph, Picture, Section, Table
from metagrove.report.figures.power import MOST_CURVES, power_plot
from metagrove.report.findings import power_range
from metagrove.report.sections.methods import software
from metagrove.report.sections.provenance import provenance_section, standing, status
from metagrove.report.tabulation import Tabulation
from metagrove.results.simulation import GridPoint, PowerCell, SimulationResults

Point = TypeVar("Point", bound=GridPoint)

# In the order in which they make a good horizontal axis.
_GRID = {
    "k": "Studies",
    "effect": "True effect",
    "strength": "Moderator strength",
    "n": "Sample size",
    "tau2": "τ²",
}
_MOST_FIGURES = 12
_MOST_IN_WORDS = 6


def simulation_document(results: SimulationResults) -> Document:
    failed = sum(cell.failed for cell in results.cells)
    cautions = words.sentences(
        f"{words.count(failed, 'fit')} failed, and the table counts them by design." * bool(failed),
        standing(results.preregistration),
    )
    needed = _needed(results)
    summary = [
        Paragraph(words.sentences(power_range(results), needed)),
        Paragraph(cautions, style="note"),
    ]
    power: list[Block] = [_curves(results), _needed_table(results), _cells(results)]
    protocol = words.sentences(
        results.description, needed or power_range(results), software(results)
    )
    return Document(
        results.title or results.name,
        "A power analysis by simulation",
        [
            Section("summary", "Summary", summary),
            Section("power", "Power", power, status(results, "simulation")),
            Section("protocol", "For a protocol", [Paragraph(protocol)]),
            provenance_section(results),
        ],
        {"results.json": "results.json"},
    )


def _value(point: GridPoint, key: str) -> str:
    value = getattr(point, key)
    return value if isinstance(value, str) else words.plain(value)


def _design(point: GridPoint, keys: list[str]) -> str:
    return ", ".join(f"{_GRID[key].lower()} = {_value(point, key)}" for key in keys)


def _others(results: SimulationResults, along: str) -> list[str]:
    return [key for key in _GRID if key in results.varied and key != along]


def _goal(results: SimulationResults) -> str:
    return f"{words.plain(100 * (results.target_power or 0))}% power"


def _needed(results: SimulationResults) -> str:
    reached = [(row, row.k) for row in results.needed if row.k is not None]
    limit = f"with up to {results.design.max_k:,} studies"
    if not reached:
        return f"No design reaches {_goal(results)} {limit}." * bool(results.needed)
    keys, sizes = _others(results, "k"), [k for _, k in reached]
    if len(reached) > _MOST_IN_WORDS:
        needs = f"from {min(sizes):,} to {max(sizes):,} studies, depending on the design"
    else:
        needs = words.listing(
            words.studies(k) + f" ({_design(row, keys)})" * bool(keys) for row, k in reached
        )
    short = len(results.needed) - len(reached)
    rest = words.count(short, "other design does", "other designs do")
    return words.sentences(
        f"Reaching {_goal(results)} takes {needs}.", f"{rest} not reach it {limit}." * bool(short)
    )


def _curves(results: SimulationResults) -> Picture:
    numeric = [key for key in _GRID if key != "n" or all(type(c.n) is int for c in results.cells)]
    along = next((key for key in numeric if key in results.varied), "k")
    keys = _others(results, along)
    ordered = [key for key in keys if key in numeric]
    curves: dict[str, list[PowerCell]] = {}
    for cell in sorted(results.cells, key=lambda cell: [getattr(cell, key) for key in ordered]):
        curves.setdefault(_design(cell, keys), []).append(cell)
    labels = list(curves)
    # Figures break between values of the first setting where they can.
    run = len(getattr(results.design, keys[-1])) if keys else 1
    size = MOST_CURVES // run * run or MOST_CURVES
    groups = [labels[start : start + size] for start in range(0, len(labels), size)]
    what = "Share of trees supported" if results.target == "tree" else "Power"
    titles = ("Number of studies" if along == "k" else _GRID[along], what)
    goal = results.target_power
    note = words.sentences(
        "Dots are the simulated designs, and bands their 95% Monte Carlo intervals.",
        "The dashed horizontal line is the target." * (goal is not None),
        f"The first {_MOST_FIGURES * size} of {len(labels):,} curves are drawn."
        * (len(groups) > _MOST_FIGURES),
    )
    pages = [
        page
        for group in groups[:_MOST_FIGURES]
        for page in power_plot({label: curves[label] for label in group}, along, titles, goal)
    ]
    return Picture("power", f"{what} by {titles[0].lower()}.", note, pages)


def _by_design(points: list[Point], keys: list[str]) -> Tabulation[Point]:
    columns = Tabulation(points)
    for key in keys:
        columns.text(_GRID[key], lambda point: _value(point, key))  # noqa: B023
    return columns


def _rate(share: float | None, error: float | None) -> str:
    if share is None:
        return words.MISSING
    return words.percent(100 * share) + ("" if error is None else f" ({100 * error:.1f})")


def _needed_table(results: SimulationResults) -> Table:
    return (
        _by_design(results.needed, _others(results, "k"))
        .numbers("Studies needed", lambda row: row.k)
        .numbers("Power", lambda row: _rate(row.power, row.mc_se))
        .text("Note", lambda row: row.message)
        .table(
            "studies_needed",
            f"The smallest number of studies that reaches {_goal(results)}.",
            "Monte Carlo standard errors, in percentage points, are in brackets.",
        )
    )


def _cells(results: SimulationResults) -> Table:
    def bias(cell: PowerCell) -> str:
        known = cell.bias is not None
        return f"{words.number(cell.bias, 4)} ({words.number(cell.bias_mc_se, 4)})" * known

    tree = results.target == "tree"
    return (
        _by_design(results.cells, [*_others(results, "k"), "k"])
        .numbers("Supported" if tree else "Power", lambda cell: _rate(cell.power, cell.mc_se))
        .numbers("Recovered", lambda cell: _rate(cell.recovered, cell.recovered_mc_se))
        .numbers("False claim", lambda cell: _rate(cell.false_claim, cell.false_claim_mc_se))
        .numbers("Bias", bias)
        .numbers("Coverage", lambda cell: _rate(cell.coverage, cell.coverage_mc_se))
        .numbers("Failed fits", lambda cell: cell.failed)
        .table(
            "power",
            f"Results of {results.design.simulations:,} simulated reviews for each design.",
            "Monte Carlo standard errors are in brackets.",
            "Recovered: supported, with exactly the true moderators. False claim: supported, with "
            "a moderator that has no true effect."
            if tree
            else "Coverage, how often the confidence interval holds the true value. Where that "
            "value is 0, power is the rate of false positives.",
            record=lambda cell: cell.model_dump(exclude_unset=True),
        )
    )
