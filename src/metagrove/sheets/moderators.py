"""A moderator's column as the plan declares it: levels, bands, or numbers logged and centred."""

from typing import Any

import numpy as np
import pandas as pd

from metagrove.plan.sheet import Moderator
from metagrove.sheets.cells import Cells
from metagrove.sheets.levels import read_levels
from metagrove.sheets.sheet import Mask
from metagrove.table import Floats

_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d|$)"  # as every format's dates read
_LOGARITHMS = {"e": np.log, "2": np.log2, "10": np.log10}


def read_moderator(
    cells: Cells, name: str, moderator: Moderator, needed: Mask
) -> tuple[Floats | pd.Categorical, float | None]:
    """The values in the `needed` rows, and the centre that was taken from them."""
    if moderator.type != "numeric" and not moderator.bands:
        return read_levels(cells, name, moderator, needed)[needed], None
    values = _years(cells, name, needed)
    values = cells.numbers(name, needed) if values is None else values
    if moderator.bands:
        band = np.where(np.isnan(values), -1, np.searchsorted(moderator.bands, values, "right"))
        names: Any = pd.Index(moderator.band_names(), dtype=str)
        bands = pd.Categorical.from_codes(band[needed], names, moderator.type == "ordinal")
        return bands.remove_unused_categories(), None
    centre = moderator.centre
    if moderator.log:
        remedy = "Correct it, list it under `missing`, or use `bands` in place of `log`."
        cells.refuse(name, needed & (values <= 0), ("has no logarithm.", remedy))
        values = _LOGARITHMS[moderator.log](np.where(values > 0, values, np.nan))
        if isinstance(centre, float):  # it is stated in the sheet's units
            centre = float(_LOGARITHMS[moderator.log](centre))
    values = values[needed]
    if isinstance(centre, str):
        # Sorted, so that the order of the rows cannot change the sum's last digit.
        known = np.sort(values[~np.isnan(values)])
        average = np.mean if centre == "mean" else np.median
        centre = float(average(known)) if len(known) else None
    return (values, None) if centre is None else (values - centre, centre)


def _years(cells: Cells, name: str, needed: Mask) -> Floats | None:
    """A column of nothing but dates, with 2020.5 for the middle of 2020.

    A date among numbers stays a fault, since spreadsheets make one of a typed 3-4.
    """
    column, present = cells.column(name), needed & ~cells.missing(name)
    if not present.any() or not column.matches(_DATE)[present].all():
        return None
    codes, distinct = column.coded
    days = pd.to_datetime([text[:10] for text in distinct], format="%Y-%m-%d", errors="coerce")
    years = np.array(days.year + (days.day_of_year - 1) / (365 + days.is_leap_year))[codes]
    cells.refuse(name, present & np.isnan(years), ("is no day of the calendar.", "Correct it."))
    cells.query("dates", name, None, "These dates were read as years, such as 2020.5 for 2 July.")
    return np.where(present, years, np.nan)
