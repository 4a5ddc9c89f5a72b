"""Several controls of one treated arm, as one sample."""

from collections.abc import Callable, Sequence

import numpy as np

from metagrove.errors import Problem
from metagrove.measures.samples import as_one_sample
from metagrove.plan.reading import CONTROL_ARM
from metagrove.plan.sheet import SECOND_GROUP
from metagrove.plan.ways import Way
from metagrove.sheets.cells import Cells
from metagrove.sheets.sheet import Mask
from metagrove.table import ROWS_NAMED, Floats, Integers, name_rows

# Each row's way, how much further on its kind of spread stands, and its numbers by role.
Taken = tuple[Integers, Integers, dict[str, Floats]]


def combine_controls(
    cells: Cells, ways: Sequence[Way], kept: Mask, found: Taken, read: Callable[[Mask], Taken]
) -> None:
    """Changes what was `found` beside each row's first control. `read` reads rows anew."""
    controls, further = cells.controls, cells.further_controls
    assert controls is not None
    taken, kind, roles = found
    several, layers = kept & (further[0] >= 0), []
    positions = np.array([controls, *further])
    for own in positions:
        cells.pair(own)
        layers.append(read(several & (own >= 0)))
    cells.pair(controls, further)
    present = several & (positions >= 0)
    unlike = (present & (np.array([way for way, _, _ in layers]) != taken)).any(axis=0)
    kind[several] = np.where(unlike, 0, np.max([own for _, own, _ in layers], axis=0))[several]
    for number, way in enumerate(ways):
        rows = several & (taken == number)
        if not way.form.summable:
            unlike |= rows & any(name.endswith(CONTROL_ARM) for name in way.columns.values())
            continue
        layer, row = np.nonzero(present & rows)
        arms = {
            first: np.array([numbers[second] for _, _, numbers in layers])[layer, row]
            for first, second in SECOND_GROUP.items()
            if second in way.numbers
        }
        with np.errstate(all="ignore"):  # impossible numbers have their faults already
            for role, values in as_one_sample(arms, row).items():
                roles[SECOND_GROUP[role]][row] = values
    for own in np.unique(positions[:, unlike], axis=1).T[:ROWS_NAMED]:
        message = "these controls cannot be combined: all must give means, or counts, in one form."
        remedy = "Complete them, exclude some, or set `several_controls: prefer`."
        rows_named = name_rows(np.sort(cells.sheet.rows[own[own >= 0]]))
        cells.report(Problem(message, remedy, cells.sheet.file, rows_named), int(own[0]))
