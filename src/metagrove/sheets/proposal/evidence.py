"""What the sheet's other columns say of a reading: its measure, its control, its kind of spread."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from metagrove.sheets.proposal.candidate import Candidate
from metagrove.sheets.proposal.columns import FEWEST_ROWS, Column, holding, share
from metagrove.sheets.proposal.given import RATIOS, sample_sizes
from metagrove.sheets.proposal.headers import is_control, named_measure
from metagrove.sheets.proposal.spelling import among, header_words, is_word
from metagrove.sheets.proposal.table import Table
from metagrove.sheets.proposal.times import paired_correlation
from metagrove.table import Floats

# What a column may say of the statistic in each row.
_SPREADS = {"sd": r"sd|std", "se": r"sem?", "ci": r"(95 )?ci( 95)?", "variance": r"var(iance)?"}
_KINDS = {
    **{name: rf"(adjusted |crude )?{name.lower()}" for name in (*RATIOS, "MD")},
    "SMD": r"(hedges )?g|(cohen )?d|smd",
    "ROM": r"(ln |log )?rom|ln rr",
    "ZCOR": r"zr",
    "r": r"r|rho|correlation|spearman|pearson",
    "slope": r"b|beta|slope|regression.*",
    "t": r"t( test|value)?",
    "test": r"[fz]( test|value)?|chi.*",
}
_ROLE_OF = {"r": "ri", "SMD": "di", "t": "ti"}


class Match(NamedTuple):
    measure: str
    agreeing: float  # the share of the rows whose signs agree
    close: float  # and of those whose sizes do


def weigh_against_given(raw: Candidate, found: list[Candidate]) -> None:
    """An effect that the sheet computes from two groups shows their measure, and the control.

    The groups' own numbers go first if they give the sheet's effects in all its rows.
    """
    if raw.belief < 0.4 or not (matches := _computed_from(raw)):
        return
    givens = [one for one in found if one.lead in matches and not one.sides and one.weight > 0.6]
    measure, agreeing, close = matches[givens[0].lead if givens else next(iter(matches))]
    if givens or measure not in ("MD", "RD"):  # else only a step towards a standardized one
        raw.measure = measure
    if raw.may_be_swapped and abs(agreeing - 0.5) > 0.45:
        if agreeing < 0.5:
            raw.swap_groups()
        raw.may_be_swapped, agreeing = False, max(agreeing, 1 - agreeing)
    raw.belief, raw.weight = (raw.belief + 3) / 4, raw.weight * 1.08
    raw.computed, raw.guess = {*matches}, ""
    for given in givens[:1]:
        given.measure = measure if given.measure in ("GEN", "RR", "ROM") else given.measure
        if given.guess and "yi" in given.roles:
            given.weight, given.guess = max(given.weight, 0.97), ""
        if agreeing > 0.98 and close > 0.95 and raw.coverage >= 0.98 * given.coverage:
            raw.weight *= max(1.1 * given.weight, 1)
        else:
            raw.weight = min(raw.weight, 0.95 * max(given.weight, 0.97))


def _computed_from(found: Candidate) -> dict[Column, Match]:
    """The columns that hold an effect of these groups."""
    columns = [one for one in found.lead.sheet if not one.is_whole and one.name not in found.names]
    matches = []
    for measure, effect in rough_effects(found).items():
        is_difference = measure in ("MD", "RD")
        effect = np.where(abs(effect) > 1e-9, effect, np.nan)
        for column in holding(columns, "effect", least=1 if is_difference else -3):
            may_be_printed = measure in ("OR", "RR", "ROM") and not column.is_signed
            for stated in [column.values, np.log(column.values)][: 1 + may_be_printed]:
                gaps = abs(abs(stated / effect) - 1)
                agree = gaps < 0.15
                if share(agree, gaps) > 0.7 and len(np.unique(stated[agree])) >= FEWEST_ROWS:
                    rank = (
                        is_difference and named_measure(column.words) != measure,
                        np.nanmedian(gaps),
                    )
                    close = share(agree | (abs(abs(stated) - abs(effect)) < 0.02), gaps)
                    match = Match(measure, share(stated * effect > 0, gaps), close)
                    matches.append((rank, column, match))
    best: dict[Column, Match] = {}
    for _, column, match in sorted(matches, key=lambda own: own[0]):
        best.setdefault(column, match)
    return best


def rough_effects(found: Candidate) -> dict[str, Floats]:
    """Near enough to recognize a column."""
    cells = {role: column.values for role, column in found.roles.items()}
    if {"ai", "ci"} <= cells.keys():
        first, second = (
            cells[events] / (cells[size] if size in cells else cells[events] + cells[others])
            for events, others, size in [("ai", "bi", "n1i"), ("ci", "di", "n2i")]
        )
        ratio = np.log(first / second)
        return {"OR": ratio - np.log((1 - first) / (1 - second)), "RR": ratio, "RD": first - second}
    if not {"m1i", "n1i", "m2i", "n2i"} <= cells.keys():
        return {}
    first, second = (cells[f"m{at}i"] - cells.get(f"pre_m{at}i", 0) for at in "12")
    if not (spread := next((kind for kind in ("pre_sd", "sd", "se") if f"{kind}1i" in cells), "")):
        return {}
    sizes, spreads = (np.array([cells[f"{kind}{at}i"] for at in "12"]) for kind in ("n", spread))
    variances, total = spreads**2 * (sizes if spread == "se" else 1), sizes.sum(axis=0)
    pooled = np.sqrt((variances * sizes).sum(axis=0) / total) / (1 - 3 / (4 * total - 9))
    of_means = {} if spread == "pre_sd" else {"ROM": np.log(first / second)}
    return {"SMD": (first - second) / pooled, "MD": first - second, **of_means}


def settle_control(table: Table, found: Candidate) -> None:
    """Columns of text may name the numbered groups. RevMan and Metapsy put the control second."""

    def controls(words: frozenset[str]) -> float:
        names = [name for name in table.texts if words and words <= {*header_words(name)}]
        levels = [table.levels(name) for name in names[:10]]
        rows = [sum(own[level] for level in own if is_control(level)) for own in levels]
        return max(rows, default=0) / table.cells.size

    lead = controls(found.sides[1]) - controls(found.sides[0])
    if lead < -0.4:
        found.swap_groups()
    if abs(lead) > 0.4 or table.is_revman_5 or re.search(r"arm ?1$", found.lead.name):
        found.may_be_swapped = False


def settle_spread(table: Table, found: Candidate) -> None:
    """A column such as `error` may hold SDs or SEs, as another column says row by row."""
    spreads = [one for role, one in found.roles.items() if role in ("sd1i", "sd2i", "sdi")]
    if not spreads:
        if (error := found.roles.get("se1i")) and not holding(table.columns, "sd", least=2):
            name, kinds = _stated_kinds(table, _SPREADS, error)
            question = f"does '{error.name}' hold what '{name}' says? Then see `spread`"
            found.doubts += [question] if "sd" in kinds else []
        return
    spread = spreads[0]
    name, kinds = _stated_kinds(table, _SPREADS, spread)
    is_vague = spread.named["sd"] <= 0 or spread.says("sem?")
    if is_vague and kinds:
        found.settings["spread"] = {"column": name, **kinds}
    elif is_vague:
        found.doubts.append(f"does '{spread.name}' hold SDs? If SEs, add `spread: {{always: SE}}`")
    elif kinds.keys() - {"sd"} and not holding(table.columns, "spread"):
        found.doubts.append(
            f"does '{spread.name}' hold what '{name}' says? Then name that `spread`"
        )
    if spread.likeness(spreads[-1]) < -1:
        found.doubts.append("the two groups' SDs differ greatly: are both of one outcome?")


def settle_correlation(found: Candidate) -> None:
    """The correlation of two measurements is assumed only in the rows that do not report it."""
    if "ri" in found.settings and (column := paired_correlation(found.lead.sheet)):
        routes = [{"ri": column.name}, {"ri": found.settings.pop("ri")}]
        if "pre_m1i" in found.roles:  # the posttest alone is a further route
            later = {role: own for role, own in found.roles.items() if not role.startswith("pre_")}
            routes += [{role: own.name for role, own in later.items()}] * ("sd1i" in later)
        found.settings["routes"] = routes


def settle_measure(table: Table, found: Candidate) -> None:
    """An `estimate` is of the measure that another column says."""
    effect, roles = found.lead, found.roles
    is_effect = effect.named["effect"] >= 0 or "estimate" in roles
    if named_measure(effect.words) != "GEN" or not is_effect or found.sides or found.settings:
        return
    name, kinds = _stated_kinds(table, _KINDS, effect)
    commonest = next(iter(kinds), "")
    if commonest in RATIOS and roles.keys() & {"sei", "ci_low"} and not effect.says("ln|log"):
        cells = table.numbers[effect.name][table.cells.among(name, kinds[commonest])]
        if not (cells < 0).any():
            found.roles = {"estimate": effect} | dict([*roles.items()][1:])
    if "estimate" in found.roles:
        found.measure = commonest if commonest in RATIOS else "RR"
        if commonest not in RATIOS:
            found.doubts.append("the intervals are lopsided, as of ratios: are they RR, OR or HR?")
        elif len(kinds) > 1:
            found.settings["routes"] = [{"when": {name: kinds[commonest]}}]
            found.doubts.append(f"should the other statistics that '{name}' lists count too?")
    elif len(kinds) > 1:
        question = f"does '{effect.name}' mix the statistics that '{name}' lists?"
        found.doubts.append(f"{question} If so, give each a route with `when`")
    elif "yi" in roles and commonest.isupper():
        found.measure = commonest


def mixed_statistics(table: Table) -> Iterator[Candidate]:
    """One column holds r, d or t, as the column beside it says row by row."""
    if not (sizes := sample_sizes(table.columns)):
        return
    for column in holding([one for one in table.columns if not one.is_whole], "effect", 0)[:40]:
        name, kinds = _stated_kinds(table, _KINDS, column, within=1)
        roles = {_ROLE_OF[kind]: kinds[kind] for kind in kinds if kind in _ROLE_OF}
        if len(kinds) < 2 or not roles or not (abs(column.cells) > 1).any():
            continue  # within 1, they may all have been converted already
        measure = "SMD" if next(iter(roles)) == "di" else "ZCOR"
        found = Candidate(measure, {next(iter(roles)): column, **sizes}, 0.9, 0.6)
        routes = [{"when": {name: values}, role: column.name} for role, values in roles.items()]
        found.settings["routes"] = routes
        found.guess = f"does '{column.name}' hold what '{name}' says? Other kinds need `routes` too"
        yield found


def _stated_kinds(
    table: Table, kinds: dict[str, str], column: Column, within: int = 1000
) -> tuple[str, dict[str, list[str]]]:
    """The nearest column that says which statistic each row holds, and each kind's spellings."""
    distance = partial(table.distance, column.name)
    for name in sorted((one for one in table.texts if distance(one) <= within), key=distance)[:60]:
        levels, spelt = table.levels(name), {}
        for level in [*levels][:12]:
            text = " ".join(header_words(level))
            if kind := next((kind for kind in kinds if is_word(text, kinds[kind])), None):
                spelt[level] = kind
        # Single letters may be any code.
        is_meant = among(spelt, "..+") or among(
            header_words(name), r"type|metric|measure|stat\w*|es"
        )
        if is_meant and sum(levels[one] for one in spelt) > sum(levels.values()) / 2:
            return name, {
                kind: [one for one in spelt if spelt[one] == kind] for kind in spelt.values()
            }
    return "", {}
