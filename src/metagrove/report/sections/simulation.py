"""A simulation's page: power curves, their table, and a paragraph for a protocol."""

from dataclasses import replace

from metagrove.report import words
from metagrove.report.content import (
    Block,
    Column,
    Document,
    Paragraph,
    Picture,
    Section,
    Table,
    column,
    count_column,
    tabulate,
)
from metagrove.report.figures.power import MOST_CURVES, power_plot
from metagrove.report.sections.methods import software
from metagrove.report.sections.provenance import provenance_section, standing, status
from metagrove.report.sections.summary import power_range
from metagrove.report.words import Result
from metagrove.results.simulation import PowerCell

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


def simulation_document(results: Result) -> Document:
    failed = sum(cell["failed"] for cell in results["cells"])
    cautions = words.sentences(
        f"{words.count(failed, 'fit')} failed, and the table counts them by design." * bool(failed),
        standing(results.get("preregistration")),
    )
    needed = _needed(results)
    summary: list[Block] = [
        Paragraph(words.sentences(power_range(results), needed)),
        Paragraph(cautions, style="note"),
    ]
    protocol = words.sentences(
        results["description"], needed or power_range(results), software(results)
    )
    return Document(
        results["title"] or results["name"],
        "A power analysis by simulation",
        [
            Section("summary", "Summary", summary),
            Section(
                "power",
                "Power",
                [*_curves(results), _needed_table(results), _cells(results)],
                status(results, "simulation"),
            ),
            Section("protocol", "For a protocol", [Paragraph(protocol)]),
            provenance_section(results),
        ],
        {"results.json": "results.json"},
    )


def _value(value: float | str) -> str:
    return value if isinstance(value, str) else words.plain(value)


def _design(cell: Result, keys: list[str]) -> str:
    return ", ".join(f"{_GRID[key].lower()} = {_value(cell[key])}" for key in keys)


def _others(results: Result, along: str) -> list[str]:
    return [key for key in _GRID if key in results["varied"] and key != along]


def _needed(results: Result) -> str:
    reached = [row for row in results["needed"] if row["k"] is not None]
    if not results["needed"]:
        return ""
    goal = f"{words.plain(100 * results['target_power'])}% power"
    if not reached:
        return f"No design reaches {goal} with up to {results['settings']['max_k']:,} studies."
    keys, sizes = _others(results, "k"), [row["k"] for row in reached]
    if len(reached) > _MOST_IN_WORDS:
        needs = f"from {min(sizes):,} to {max(sizes):,} studies, depending on the design"
    else:
        needs = words.listing(
            words.studies(row["k"]) + f" ({_design(row, keys)})" * bool(keys) for row in reached
        )
    rest = words.count(
        len(results["needed"]) - len(reached), "other design does", "other designs do"
    )
    return words.sentences(
        f"Reaching {goal} takes {needs}.",
        f"{rest} not reach it with up to {results['settings']['max_k']:,} studies."
        * (len(reached) < len(results["needed"])),
    )


def _curves(results: Result) -> list[Block]:
    cells = results["cells"]
    numeric = [key for key in _GRID if not any(isinstance(cell[key], str) for cell in cells)]
    along = next((key for key in numeric if key in results["varied"]), "k")
    keys = _others(results, along)
    curves: dict[str, list[Result]] = {}
    for cell in sorted(cells, key=lambda cell: _position(cell, keys)):
        curves.setdefault(_design(cell, keys), []).append(cell)
    labels = list(curves)
    # Figures break between values of the first setting where they can.
    run = len(results["settings"][keys[-1]]) if keys else 1
    size = MOST_CURVES // run * run or MOST_CURVES
    groups = [labels[start : start + size] for start in range(0, len(labels), size)]
    what = "Share of trees supported" if results["target"] == "tree" else "Power"
    titles = ("Number of studies" if along == "k" else _GRID[along], what)
    goal = results["target_power"]
    note = words.sentences(
        "Dots are the simulated designs, and bands their 95% Monte Carlo intervals.",
        "The dashed horizontal line is the target." * (goal is not None),
        f"The first {_MOST_FIGURES * size} of {len(labels):,} curves are drawn."
        * (len(groups) > _MOST_FIGURES),
    )
    pages = [
        page
        for group in groups[:_MOST_FIGURES]
        for page in power_plot(
            {label: [*map(PowerCell.model_validate, curves[label])] for label in group},
            along,
            titles,
            goal,
        )
    ]
    return [Picture("power", f"{what} by {titles[0].lower()}.", note, pages)]


def _position(cell: Result, keys: list[str]) -> list[float]:
    return [0 if isinstance(cell[key], str) else cell[key] for key in keys]


def _design_columns(keys: list[str]) -> list[Column]:
    return [replace(column(_GRID[key], key, show=_value), numeric=False) for key in keys]


def _rate(header: str, key: str, error: str) -> Column:
    def cell(row: Result) -> str:
        if row.get(key) is None:
            return words.MISSING
        value = words.percent(100 * row[key])
        return value if row.get(error) is None else f"{value} ({100 * row[error]:.1f})"

    return Column(header, cell)


def _needed_table(results: Result) -> Table:
    goal = words.plain(100 * (results["target_power"] or 0))
    return tabulate(
        "studies_needed",
        f"The smallest number of studies that reaches {goal}% power.",
        results["needed"],
        [
            *_design_columns(_others(results, "k")),
            count_column("Studies needed", "k"),
            _rate("Power", "power", "mc_se"),
            Column("Note", lambda row: row["message"] or words.MISSING, numeric=False),
        ],
        "Monte Carlo standard errors, in percentage points, are in brackets.",
    )


def _cells(results: Result) -> Table:
    tree = results["target"] == "tree"
    if tree:
        outcomes = [
            _rate("Supported", "power", "mc_se"),
            _rate("Recovered", "recovered", "recovered_mc_se"),
            _rate("False claim", "false_claim", "false_claim_mc_se"),
        ]
        note = (
            "Recovered: supported, with exactly the true moderators. False claim: supported, with "
            "a moderator that has no true effect."
        )
    else:
        outcomes = [
            _rate("Power", "power", "mc_se"),
            Column("Bias", lambda row: _bias(row["bias"], row["bias_mc_se"])),
            _rate("Coverage", "coverage", "coverage_mc_se"),
        ]
        note = (
            "Coverage, how often the confidence interval holds the true value. Where that value "
            "is 0, power is the rate of false positives."
        )
    return tabulate(
        "power",
        f"Results of {results['settings']['simulations']:,} simulated reviews for each design.",
        results["cells"],
        [
            *_design_columns([*_others(results, "k"), "k"]),
            *outcomes,
            count_column("Failed fits", "failed"),
        ],
        f"Monte Carlo standard errors are in brackets. {note}",
        most=60,
    )


def _bias(bias: float | None, error: float | None) -> str:
    return words.MISSING if bias is None else f"{words.number(bias, 4)} ({words.number(error, 4)})"
