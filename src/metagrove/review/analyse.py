"""`analyse`: a whole review in memory."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from metagrove.errors import InputError
from metagrove.plan.analyses import Work
from metagrove.plan.review import DEFAULT_SEED, Plan, Review
from metagrove.results.registration import Provenance
from metagrove.results.review import ReviewResults
from metagrove.review import multiverse, preparing
from metagrove.review.checking import check_review
from metagrove.review.fitting import Growing, fit_baselines
from metagrove.review.gathering import gather
from metagrove.sheets import FRAME, Source

_NAME = "review"


def analyse(
    data: pd.DataFrame | str | Path,
    *,
    seed: int = DEFAULT_SEED,
    threads: int | None = None,
    **settings: Any,
) -> ReviewResults:
    """A review's results, as in its results.json. Nothing is written.

    `data` is a DataFrame or a sheet's path, and the other keywords are a review's keys:
    `analyse(sheet, study="Study", effect={"measure": "RR", "ai": "a", ...})`. With `by` or
    `outcomes`, the result holds each outcome under `outcomes`.
    """
    if isinstance(data, pd.DataFrame):
        source, file = Source(data), FRAME
    elif isinstance(data, str | Path):
        source, file = Source(Path()), str(Path(data).expanduser())
    else:
        raise InputError(f"The data are a {type(data).__name__}. Pass a DataFrame or a path.")
    review = Review.checked({**settings, "data": file})
    work = Work(_NAME, review, Plan.checked({"seed": seed, "reviews": {_NAME: review}}).seed)
    try:
        effects = preparing.compute(preparing.validate(work, source))
        check_review(effects)
    except InputError as error:  # the caller's keywords stand under no review's name
        raise InputError(replace(one, setting=one.setting[2:]) for one in error.problems) from None
    return gather(
        effects,
        fit_baselines(effects),
        Growing(effects, threads).finish(),
        [multiverse.run_batch(work, source, effects.values, 0, 1)],
        Provenance(seed=work.seed),
    )
