"""Do small studies report other effects than large ones, and what might the estimate be then?"""

from collections.abc import Callable
from typing import Any, NamedTuple

from metagrove.models.bias.funnel import Funnel
from metagrove.models.bias.regressions import asymmetry_test, pet_peese
from metagrove.models.bias.selection import selection_model
from metagrove.models.bias.trim_and_fill import trim_and_fill
from metagrove.models.choice import Choice
from metagrove.models.model import Model, NotFitted
from metagrove.results.bias import Adjusted, Egger, PetPeese, Selection, SmallStudy, TrimFill


class Adjustment(NamedTuple):
    """`fit` returns the result's fields, or raises NotFitted."""

    result: type[Adjusted]
    fit: Callable[[Funnel], dict[str, Any]]
    dependence: str
    first_release: bool = False  # it is part of `small_study: egger`


ADJUSTMENTS = {
    "trim_fill": Adjustment(
        TrimFill, trim_and_fill, "One mean effect for each study, or each cluster.", True
    ),
    "pet_peese": Adjustment(PetPeese, pet_peese, "The baseline’s own model and robust errors."),
    "selection": Adjustment(
        Selection, selection_model, "Each effect is selected by itself. Errors are cluster-robust."
    ),
}


def small_study(choice: Choice, pooled: Model) -> SmallStudy:
    """`pooled` is the fit of `choice` without moderators."""
    funnel = Funnel(choice.table, choice, pooled)
    adjusted: dict[str, Any] = {}
    for key, method in ADJUSTMENTS.items():
        if method.first_release or not funnel.as_first_release:
            try:
                funnel.require_studies()
                dependence = method.dependence if funnel.rows.dependent else None
                adjusted[key] = method.result(dependence=dependence, **method.fit(funnel))
            except NotFitted as error:
                adjusted[key] = method.result(message=str(error))
    return SmallStudy(egger=asymmetry_test(funnel), **adjusted)


def not_examined(message: str) -> SmallStudy:
    egger = Egger(predictor="standard error", message=message)
    return SmallStudy(egger=egger, trim_fill=TrimFill(message=message))
