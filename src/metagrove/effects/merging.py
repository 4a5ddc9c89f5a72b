"""One effect for a group of rows: the arms of a trial, or whatever `aggregate` names."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from metagrove.effects.by_row import comparisons, only_shared
from metagrove.effects.pooled import as_table, pooled_table, wild_effects
from metagrove.effects.routes import Columns, Rows
from metagrove.means import dersimonian_laird
from metagrove.measures import MEASURES, Measure
from metagrove.measures.formulas import Values
from metagrove.measures.samples import as_one_sample
from metagrove.plan.effect import Aggregate, Effect
from metagrove.plan.pooling_rule import LARGEST_SHIFT
from metagrove.plan.reading import SET
from metagrove.sheets.schema import MODERATOR
from metagrove.sheets.sheet import Mask
from metagrove.table import (
    CONTROL,
    COUNTS,
    FROM,
    GROWTH,
    LOADING,
    REVERSED,
    SHEET,
    Floats,
    Integers,
)

ROWS = "id: rows"  # the sheet's rows that an effect stands for
MIXED = "mixed"


def combine_arms(parts: Sequence[Rows], read: Columns, arms: Integers) -> tuple[Columns, Mask]:
    """Group 1's numbers for all the arms of a control as one sample, by Cochrane's formulas.

    The mask has the rows that got them. The others' arms differ in route, or report no summaries.
    """
    arms = pd.factorize(arms)[0]
    alike = _is_constant(read["way"] * 2 + read["flip"], arms) & _is_constant(
        read["inflation"], arms
    )
    alike &= np.bincount(arms) > 1
    combined: Columns = {}
    done = np.zeros(len(arms), dtype=bool)
    for part in parts:
        if part.way.form.summable:
            at = part.at[alike[arms[part.at]]]
            done[at] = True
            numbers = {role: read[role][at] for role in part.way.numbers}
            for role, values in as_one_sample(numbers, arms[at]).items():
                combined.setdefault(role, read[role].copy())
                combined[role][at] = values
    return combined, done


def aggregated(
    table: Columns, group: Integers, settings: Aggregate, effect: Effect
) -> tuple[Columns, bool]:
    """The merged rows, and whether their weights came from variances at each group's mean.

    A variance that depends on the effect favours a group's largest correlation, or its smallest
    SMD. No later step can undo that, since it sees only the merged rows.
    """
    measure, group = MEASURES[effect.measure], pd.factorize(group)[0]
    usual = merge_rows(table, group, settings.rho, measure, settings.weighted)
    by_rule = settings.weighted and effect.variance != "own"
    if not (by_rule and measure.weights_can_mislead and len(usual["yi"]) < len(group)):
        return usual, False
    rows = as_table(table, measure)
    pooled, several = pooled_table(rows, group), np.bincount(group)[group] > 1
    if rows.counts is None:
        # With a typical weight, one SMD of 50 would decide its group's mean.
        wild = wild_effects(rows.y, pooled_table(rows).v, np.zeros_like(group))
        several &= np.bincount(group, wild)[group] == 0
    changed = {"vi": np.where(several, pooled.v, table["vi"])}
    if np.allclose(changed["vi"], table["vi"], rtol=1e-9, atol=0):
        return usual, False
    if pooled.loading is not None:
        changed[LOADING] = np.where(several, pooled.loading, table[LOADING])
    steady = merge_rows(table | changed, group, settings.rho, measure)
    # Half of what the default rule allows, since the pooling may add a shift of its own.
    if effect.variance == "pooled" or abs(_shift(usual, steady)) > LARGEST_SHIFT / 2:
        return steady, True
    return usual, False


def _shift(usual: Columns, steady: Columns) -> float:
    """Of the random-effects mean, in its standard errors, under DerSimonian and Laird's tau2."""
    y = steady["yi"]
    tau2 = dersimonian_laird(y, steady["vi"], np.zeros(len(y), np.int64))
    weight = 1 / (steady["vi"] + tau2)
    return float(np.sum(weight * (usual["yi"] - y)) / np.sqrt(weight.sum()))


def merge_rows(
    table: Columns,
    group: Integers,
    rho: float,
    measure: Measure,
    weighted: bool = True,
    combined: Mask | None = None,
) -> Columns:
    """Each group's best linear estimate, or else its plain mean, in the place of its first row.

    Rows that share a control are first merged by the covariance that this implies. What remains
    correlates by `rho`. The `combined` rows of a group all hold its effect already.
    """
    group = pd.factorize(group)[0]
    size, y, v = len(group), table["yi"], table["vi"]
    control, loading = table.get(CONTROL, np.full(size, -1)), table.get(LOADING, np.zeros(size))
    combined = np.zeros(size, dtype=bool) if combined is None else combined
    idle = combined.copy()
    if COUNTS[0] in table:
        idle |= measure.weightless(*(table[name] for name in COUNTS))
    order = np.argsort(idle, kind="stable")
    lead = order[_firsts(group[order])]  # the first row that has any weight
    used = np.union1d(np.flatnonzero(~idle), lead)

    blocks = comparisons(group, control)
    block = pd.factorize(blocks[used])[0]
    shares = None if weighted else np.ones(len(used))
    weight, block_v = _weights(v[used], loading[used], block, shares)
    block_y, block_loading = (np.bincount(block, weight * x[used]) for x in (y, loading))
    of_block = group[used][_firsts(block)]
    shares = None if weighted else np.bincount(block).astype(float)
    weight, merged_v = _weights(block_v, np.sqrt(rho * block_v), of_block, shares)

    first, alone = _firsts(group), np.bincount(group[used]) == 1
    merged = {name: _merged_column(name, values, group, first) for name, values in table.items()}
    one_label = _is_constant(pd.factorize(table["label"])[0], group)
    merged["label"] = np.where(one_label, merged["label"], merged["study"])
    merged["yi"] = np.where(alone, y[lead], np.bincount(of_block, weight * block_y))
    merged["vi"] = np.where(alone, v[lead], merged_v)
    for name in (name for name in table if name.startswith(FROM)):
        merged[name] = np.where(alone, table[name][lead], np.nan)
    # The arms of one control are different people, and a study's outcomes the same ones.
    treated = np.where(combined, table["n1"], np.bincount(blocks, table["n1"])[blocks])
    merged["n1"] = _mean(treated, group)
    if GROWTH in table:
        merged[GROWTH] = _mean(table[GROWTH] / v, group) * merged["vi"]
    if COUNTS[0] in table:
        merged |= _effective_counts(table, group, blocks, rho, combined)
    if CONTROL in table:
        shared = only_shared(np.where(np.bincount(of_block) == 1, control[lead], -1))
        merged[CONTROL] = shared
        merged[LOADING] = np.where(shared < 0, 0.0, np.bincount(of_block, block_loading))
    return merged


def _effective_counts(
    table: Columns, group: Integers, blocks: Integers, rho: float, combined: Mask
) -> Columns:
    """The counts of one trial as informative as the group, so that sparse ones keep their model.

    Each comparison adds its arms, and its control once. Their correlation is a design effect.
    """
    turned = table[REVERSED] != table[REVERSED][_firsts(group)][group]
    arms = np.bincount(blocks)[blocks]
    shares = [np.where(combined, arms, 1)] * 2 + [arms] * 2
    own = np.array([table[name] / share for name, share in zip(COUNTS, shares, strict=True)])
    own = np.where(turned, own[[2, 3, 0, 1]], own)
    inflation = 1 + (np.bincount(group, 1 / arms).round() - 1) * rho
    totals = (np.bincount(group, column) / inflation for column in own)
    return {name: total.round(9) for name, total in zip(COUNTS, totals, strict=True)}


def _weights(
    v: Floats, common: Floats, group: Integers, shares: Floats | None
) -> tuple[Values, Values]:
    """Each row's share, and each group's variance, where rows covary by products of `common`.

    Without given `shares`, they are those that make the variance least.
    """
    if shares is not None:
        weight = shares / np.bincount(group, shares)[group]
        apart = np.bincount(group, weight**2 * (v - common**2))
        return weight, apart + np.bincount(group, weight * common) ** 2
    own = 1 / (v - common**2)
    pull = np.bincount(group, own * common) / (1 + np.bincount(group, own * common**2))
    weight = own * (1 - common * pull[group])
    total = np.bincount(group, weight)
    return weight / total[group], 1 / total


def _merged_column(name: str, values: Values, group: Integers, first: Integers) -> Values:
    if name.startswith(MODERATOR) and isinstance(values, pd.Categorical):
        return _merged_levels(values, group, first)
    if name.startswith(MODERATOR) or name == "n2":
        return _mean(values, group)
    if name.startswith(SHEET) or name in (ROWS, SET, "route"):
        return _joined(values, group, first, ", " if name == ROWS else " + ")
    return values[first]


def _merged_levels(values: pd.Categorical, group: Integers, first: Integers) -> pd.Categorical:
    """A level of its own has no place in an order, so an ordinal moderator takes its median."""
    codes = values.codes.astype(np.int64)
    order = np.lexsort([codes, codes < 0, group])
    starts, known = _firsts(group[order]), np.bincount(group, codes >= 0).astype(np.int64)
    last = np.maximum(known - 1, 0)
    middle = codes[order[starts + last // 2]]
    differs = codes[order[starts]] != codes[order[starts + last]]
    if values.ordered or not differs.any():
        return pd.Categorical.from_codes(middle, dtype=values.dtype)
    levels = list(dict.fromkeys([*values.categories, MIXED]))
    merged = pd.Categorical.from_codes(
        np.where(differs, levels.index(MIXED), middle), pd.Index(levels)
    )
    return merged.remove_unused_categories()


def _joined(values: Values, group: Integers, first: Integers, between: str) -> Values:
    """Each group's distinct texts."""
    codes, texts = pd.factorize(values)
    differing = np.flatnonzero(~_is_constant(codes, group)[group] & (codes >= 0))
    if not len(differing):
        return values[first]
    joined, words = np.asarray(values[first], dtype=object), list(texts)
    found: dict[int, dict[str, None]] = {}
    for member, code in zip(group[differing].tolist(), codes[differing].tolist(), strict=True):
        found.setdefault(member, {})[words[code]] = None
    joined[list(found)] = [between.join(filter(None, distinct)) for distinct in found.values()]
    return joined


def _mean(values: Floats, group: Integers) -> Floats:
    """Of the values that are known; exactly their value where they agree."""
    known, origin = ~np.isnan(values), np.full(group.max() + 1, np.nan)
    np.fmin.at(origin, group, values)
    above = np.bincount(group, np.where(known, values - origin[group], 0))
    return origin + above / np.maximum(np.bincount(group, known), 1)


def _firsts(group: Integers) -> Integers:
    return np.unique(group, return_index=True)[1]


def _is_constant(values: Values, group: Integers) -> Mask:
    return np.bincount(group, values != values[_firsts(group)][group]) == 0
