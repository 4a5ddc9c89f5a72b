"""Each row's counts as the models see them: in the effect's direction, and each counted once."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from metagrove.models.rows import Rows
from metagrove.table import Counts, Floats


class Tables(NamedTuple):
    """A total is persons or time. NaN in a row without counts, and in a group that is absent."""

    events1: Floats
    total1: Floats
    events2: Floats
    total2: Floats

    @classmethod
    def of(cls, counts: Counts, rows: Rows | None = None, sharers: Floats | None = None) -> Self:
        """Each of `rows` gets one of `sharers` equal parts of its control group."""
        cells = np.array([counts.events1, counts.total1, counts.events2, counts.total2], float)
        flipped = counts.reversed
        if rows is not None:
            cells, flipped = cells[:, rows.index], flipped[rows.index]
            if sharers is not None:
                cells[2:] /= sharers
        return cls(*(np.where(flipped, cells[[2, 3, 0, 1]], cells) if flipped.any() else cells))

    @property
    def known(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.events1)

    @property
    def cells(self) -> tuple[Floats, Floats, Floats, Floats]:
        """a, b, c and d, where the totals are persons."""
        return self.events1, self.total1 - self.events1, self.events2, self.total2 - self.events2
