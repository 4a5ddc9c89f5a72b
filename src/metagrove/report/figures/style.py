"""The sizes and colours of all figures, and the matplotlib settings that they are drawn under."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import matplotlib.style

FONT = "DejaVu Sans"  # ships with matplotlib, so every machine lays out alike
# In points: two columns of a journal page, and what fits above a caption.
WIDTH = 480.0
PAGE_HEIGHT = 640.0
MARGIN = 4.0
SIZE = 8.0
SMALL = 7.0

# Blue against orange survives colour blindness, and the two differ in grey.
INK = "#1c2430"
MUTED = "#566170"
RULE = "#b4bcc6"
FAINT = "#e4e8ec"
WHITE = "#ffffff"
BLUE = "#14568c"
TINT = "#e6eff7"
ORANGE = "#d97a16"
DASHED = (0, (3, 3))

_SETTINGS = {
    "font.family": FONT,
    "font.size": SMALL,
    "text.color": INK,
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.facecolor": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,  # or every drawing would measure all texts to place an empty title
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-7, 9),
    "lines.linewidth": 0.6,
    "lines.solid_capstyle": "butt",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "metagrove",
}
_drawing = RLock()


@contextmanager
def house_style() -> Iterator[None]:
    """Whatever the user's matplotlibrc says. The settings are global, so threads take turns."""
    with _drawing, matplotlib.style.context(["default", _SETTINGS]):
        yield
