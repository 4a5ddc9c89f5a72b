"""Where the baseline's settings do not suit the data."""

from collections.abc import Sequence

from metagrove.errors import InputError, Problem, did_you_mean
from metagrove.models.choice import method_problems
from metagrove.models.design import level_position, listing
from metagrove.plan.baseline import DEPENDENT_METHODS, BaselineSettings
from metagrove.table import EffectTable


def check_baseline(
    table: EffectTable,
    settings: BaselineSettings,
    pooled_only: bool = False,
    others: Sequence[EffectTable] = (),
) -> None:
    """Raise an InputError that lists the faults. Fits nothing.

    A reference level may be absent where one of the `others`, the review's outcomes, has it.
    """
    problems = [] if pooled_only else _term_problems(table, settings, others)
    if settings.method not in (None, *DEPENDENT_METHODS):
        need = "one effect per study, but study ids repeat" if table.dependent else None
        if table.cluster is not None and 0 < table.cluster.max() < len(table.study_names) - 1:
            need = "independent studies, but some share a cluster"
        if need:
            message = f"The method {settings.method} needs {need}."
            problems.append(Problem(message, "Use REML, ML or FE.", setting=("baseline", "method")))
    if problems := problems + method_problems(table, settings):
        raise InputError(problems)


def _term_problems(
    table: EffectTable, settings: BaselineSettings, others: Sequence[EffectTable]
) -> list[Problem]:
    by_name = {moderator.name: moderator for moderator in table.moderators}
    problems = [
        Problem(f"The baseline names '{name}', which is no moderator.", did_you_mean(name, by_name))
        for name in settings.named_moderators()
        if name not in by_name
    ]
    models = settings, *settings.models.values()
    products = {":".join(term) for model in models for term in model.interactions}
    problems += [
        Problem("is also the name of an interaction.", "Rename the moderator.", column=name)
        for name in by_name
        if name in products
    ]
    everywhere = [moderator for one in (table, *others) for moderator in one.moderators]
    for model in models:
        for name, level in model.reference.items():
            levels = {at: None for m in everywhere if m.name == name for at in m.levels}
            if name not in by_name or level_position(list(levels), level) is not None:
                continue
            remedy = did_you_mean(level, levels) or f"Its levels are {listing(levels) or 'none'}."
            if by_name[name].kind == "numeric":
                remedy = "It is numeric; make it nominal, or give no reference."
            message = f"has no level '{level}' to be the reference."
            problems.append(Problem(message, remedy, column=name))
        problems += [
            Problem("has levels, so it has no square.", "Leave it out of quadratic.", column=name)
            for name in model.quadratic
            if name in by_name and by_name[name].kind != "numeric"
        ]
    return list(dict.fromkeys(problems))
