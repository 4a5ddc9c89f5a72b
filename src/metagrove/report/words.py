"""Numbers and lists as a journal prints them."""

import math
import re
from collections.abc import Iterable
from typing import Protocol

MISSING = "–"

# Characters that XML, and so SVG and Word, cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff](?:[^A-Za-z]*[\u0590-\u08ff])?")


def printable(text: object) -> str:
    """A mark ends each run of Arabic or Hebrew, or the numbers after it would move before it."""
    if (whole := str(text)).isascii() and whole.isprintable():
        return whole
    clean = _UNPRINTABLE.sub(" ", whole).replace("\u200e", "")
    return RIGHT_TO_LEFT.sub("\\g<0>\u200e", clean)


def decimals_for(*values: float | None) -> int:
    """Three, or more where values that are printed together are all too small for that."""
    size = max((abs(value) for value in values if value), default=0)
    return 1 - math.floor(math.log10(size)) if 1e-12 < size < 0.01 else 3


def number(value: float | None, decimals: int | None = None) -> str:
    if value is None or math.isnan(value):
        return MISSING
    size = abs(value)
    if decimals is None:
        decimals = decimals_for(value) if size < 0.001 else 3
    if math.isinf(size):
        text = "∞"
    elif decimals > 7 or size >= 1e9:
        text = f"{size:.2e}".replace("-", "−")
    else:
        text = f"{size:,.{0 if size >= 1e4 else decimals}f}"
    return f"−{text}" if value < 0 and text.strip("0.") else text


def statistic(value: float | None) -> str:
    return number(value, 2)


def plain(value: float | None) -> str:
    """A setting or a tick, with no more digits than it has."""
    return MISSING if value is None else f"{value + 0:,.10g}".replace("-", "−")


def degrees(value: float | None) -> str:
    """Degrees of freedom, which are fractional after Satterthwaite's correction."""
    return MISSING if value is None else plain(round(value, 1))


def p_value(value: float | None) -> str:
    if value is None:
        return MISSING
    if value < 0.001:
        return "< 0.001"
    if value >= 0.9995:
        return "> 0.999"
    # A value just off the customary threshold must not look as if it were on it.
    return f"{value:.4f}" if value != 0.05 and round(value, 3) == 0.05 else f"{value:.3f}"


def p_equals(value: float | None) -> str:
    text = p_value(value)
    return f"p {text}" if text[0] in "<>" else f"p = {text}"


def percent(value: float | None, decimals: int = 1) -> str:
    """A value that is already out of 100."""
    return MISSING if value is None else f"{number(value, decimals)}%"


def share(value: float | None) -> str:
    """A proportion, never rounded to all or nothing."""
    if value is None:
        return MISSING
    if 0 < value <= 0.005 or 0.995 <= value < 1:
        return "< 1%" if value < 0.5 else "> 99%"
    return f"{value:.0%}"


def estimate(value: float | None, low: float | None, high: float | None) -> str:
    if low is None and high is None:
        return number(value)
    decimals = decimals_for(low, high)
    return f"{number(value, decimals)} ({number(low, decimals)} to {number(high, decimals)})"


def count(amount: int, one: str, many: str = "") -> str:
    return f"{amount:,} {one if amount == 1 else many or one + 's'}"


def studies(amount: int) -> str:
    return count(amount, "study", "studies")


def study_name(label: str) -> str:
    """A bare number would read as a count."""
    return f"Study {label}" if label.isdigit() else label


class Counted(Protocol):
    @property
    def k(self) -> int | None: ...
    @property
    def studies(self) -> int | None: ...


def evidence(result: Counted) -> str:
    """How much data stands behind a result."""
    among = studies(result.studies or 0)
    return among if result.k == result.studies else f"{count(result.k or 0, 'effect')} from {among}"


def listing(items: Iterable[object], most: int = 8) -> str:
    names = [str(item) for item in items]
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)
