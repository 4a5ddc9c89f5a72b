"""From the sheet to the rows that are analysed, and what is taken as independent."""

from collections.abc import Iterator

from metagrove.methods.settings import ALL, names, rows_where
from metagrove.methods.voice import Told
from metagrove.plan.reading import Select
from metagrove.plan.sheet import Moderator, Study
from metagrove.report.words import count, listing, plain
from metagrove.text import quoted


def rows(t: Told) -> Iterator[str]:
    plan = t.plan
    if t.found is None:
        yield f"The data will be read from {_table(plan.data, plan.sheet)}."
    for join in plan.join:
        table = _table(join.data, join.sheet)
        yield f"Columns from {table} {t.were} matched to the rows by {names(join.by)}."
    if plan.corrections:
        made = count(len(plan.corrections), "correction")
        yield (
            f"The sheet {t.was} left as coded, and {made} applied in reading it, to "
            f"{names(dict.fromkeys(one.column for one in plan.corrections))}; "
            f"{t('the settings below give', 'the supplement gives')} the old text and the reason."
        )
    if stack := plan.stack:
        sets = f" ({listing(stack.sets, ALL)})" if stack.sets else ""
        yield (
            f"Each set of columns for {names(stack.columns)}{sets} {t.was} taken as a row of its "
            f"own, named in {quoted(stack.name)}."
        )
    if pretest := plan.pretest:
        sample = [*pretest.within, *([plan.arms.column] if plan.arms else [])]
        yield (
            f"Within {group(t, sample)}, the row in which {quoted(pretest.column)} {t.is_} "
            f"{' or '.join(pretest.values)} {t('will give', 'gave')} the others’ pretest."
        )
    if arms := plan.arms:
        control = f"the control ({quoted(arms.column)} {t.is_} {' or '.join(arms.control)})"
        rows_of = group(t, [*arms.within, *plan.set_column])
        if arms.combine:
            yield f"Within {rows_of}, treated arms {t.were} combined and compared with {control}."
        else:
            yield f"Within {rows_of}, every treated arm {t.was} compared with {control}."
        if arms.several_controls == "prefer":
            yield f"Of several controls with results, the first in that order {t.was} used."
        elif arms.several_controls:
            yield f"Several controls {t.were} combined into one sample."
    if include := {column: one for column, one in plan.include.items() if column not in t.by}:
        yield f"Rows {t.were} included only if {rows_where(include, t.is_)}."
    if plan.exclude:
        where = ", or if ".join(rows_where(entry, t.is_) for entry in plan.exclude)
        yield f"Rows {t.were} excluded if {where}."
    for step in plan.select:
        yield (
            f"Within {group(t, step.within)}, only the row with {_ranking(step)} {t.was} kept, "
            "or all that tie."
        )


def moderators(t: Told) -> Iterator[str]:
    if declared := t.plan.moderators:
        each = [f"{t.moderators([name])} ({_coding(one)})" for name, one in declared.items()]
        if len(each) == 1:
            yield f"The moderator {t.was} {each[0]}."
        else:
            yield f"The moderators {t.were} {listing(each, ALL)}."


def independence(t: Told) -> Iterator[str]:
    plan = t.plan
    if plan.study:
        yield f"Studies {t.were} identified by {_identifier(plan.study)}."
    if plan.cluster:
        yield (
            f"Studies with the same {_identifier(plan.cluster)} {t('will form', 'formed')} a "
            f"cluster, and only clusters {t.were} taken as independent of each other."
        )
    elif plan.study is None:
        yield f"Every row {t.was} taken as an independent study."
    elif t.found.k == t.found.studies if t.found else not t.may_repeat:
        gave = t("will give", "gave")
        each = " to an outcome" * (not t.alone or bool(t.by))
        yield f"Each study {gave} one effect{each}, and the studies {t.were} taken as independent."
    else:
        yield f"Studies {t.were} taken as independent, and effects from one study as dependent."


def _table(file: str | None, sheet: str | None) -> str:
    parts = [f"the worksheet {quoted(sheet)}"] * bool(sheet) + [quoted(file)] * bool(file)
    return " of ".join(parts)


def group(t: Told, within: list[str]) -> str:
    """The rows of a study that agree in these columns."""
    own = t.plan.study.column if t.plan.study else []
    columns = [quoted(column) for column in within if column not in own]
    parts = ["study"] * bool(own) + columns
    return f"each {'combination of ' * (len(parts) > 1)}{listing(parts, ALL)}"


def _ranking(step: Select) -> str:
    if step.prefer:
        ranked = (f"{quoted(c)} ({', then '.join(order)})" for c, order in step.prefer.items())
        return f"the preferred {', then '.join(ranked)}"
    end = "lowest" if step.lowest else "highest"
    return f"the {end} {', then '.join(map(quoted, step.ranked()))}"


def _identifier(unit: Study) -> str:
    parts = [f"after {quoted(unit.after)}"] * bool(unit.after)
    parts += [f"before {quoted(unit.before)}"] * bool(unit.before)
    parts += ["without a final suffix in brackets"] * unit.drop_suffix
    return names(unit.column) + f" ({listing(parts)})" * bool(parts)


def _coding(moderator: Moderator) -> str:
    parts = ["categorical" if moderator.type == "nominal" else str(moderator.type)]
    if moderator.log:
        parts.append(f"as its {'natural' if moderator.log == 'e' else f'base-{moderator.log}'} log")
    if (centre := moderator.centre) is not None:
        parts.append(f"centred at {f'its {centre}' if isinstance(centre, str) else plain(centre)}")
    if moderator.bands:
        cuts = listing(map(plain, moderator.bands), ALL)
        parts.append(f"cut at {cuts}, each band including its lower limit")
    parts += [f"{listing(old, ALL)} merged as {new}" for new, old in moderator.merge.items()]
    return ", ".join(parts)
