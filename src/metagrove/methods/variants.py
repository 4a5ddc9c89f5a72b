"""The sensitivity analyses and the multiverse."""

from collections.abc import Iterator

from metagrove.methods.settings import ALL, variant
from metagrove.methods.voice import Told
from metagrove.report.words import count, listing
from metagrove.text import quoted


def sensitivity(t: Told) -> Iterator[str]:
    if variants := t.plan.sensitivity:
        each = [f"{variant(change, t.is_)} ({quoted(name)})" for name, change in variants.items()]
        several = len(each) > 1
        lead = f"In {len(each)} sensitivity analyses" if several else "In a sensitivity analysis"
        repeated = "the pooling and the primary tree" if t.plan.trees else "the pooling"
        yield (
            f"{lead}, {repeated} {t.were if t.plan.trees else t.was} repeated"
            f"{':' * several} {'; '.join(each)}."
        )
    if t.plan.multiverse:
        yield from _multiverse(t)
    if variants or t.plan.multiverse:
        keeps = t("will count as keeping", "counted as keeping")
        if t.measure.signed:
            test = f"its interval {t('lies', 'lay')} on the same side of no effect as the main "
            test += f"one, or both {t('include', 'included')} no effect"
        else:
            test = f"its estimate {t('lies', 'lay')} within the main interval"
        yield f"An analysis {keeps} the conclusion if {test}."
    if t.found and t.found.current_defaults:
        yield (
            "The analysis followed the defaults of the release of metagrove with which it was "
            "registered, and was repeated under those of the present release."
        )


def _multiverse(t: Told) -> Iterator[str]:
    choices = [
        f"{quoted(choice)} ({'; '.join(variant(change, t.is_) for change in options.values())})"
        for choice, options in t.plan.multiverse.items()
    ]
    trees = ", each with the primary tree" * (t.plan.multiverse_trees and bool(t.plan.trees))
    yield (
        f"In a multiverse analysis (Steegen et al., 2016), the effect {t.was} pooled under all "
        f"{count(t.plan.specifications, 'combination')} of the options for "
        f"{listing(choices, ALL)}{trees}."
    )
    failed = t.found and t.found.multiverse and t.plan.specifications - t.found.multiverse.fitted
    if failed:
        yield f"Those that could not be fitted were left out{t.tally(failed, 'combination')}."
    yield (
        f"The estimates {t.were} shown as a specification curve (Simonsohn et al., 2020), without "
        "a joint test."
    )
