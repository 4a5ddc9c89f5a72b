"""When two pieces of text are the same header, level or study."""

import re
import unicodedata
from decimal import Decimal

MISSING_CODES = ("", "na", "n/a", "nr", "#n/a", "nan")
DASHES = "−–‐‑‒"
# The forms that Chinese and Japanese keyboards type, and their ASCII twins.
FULL_WIDTH = {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u2060\ufeff]")
_DECIMAL = re.compile(r"([+-]?)(0|[1-9][0-9]*|(?=\.[0-9]))(?:\.([0-9]*?)0*)?")
# As spreadsheets, R and Python write them. Without the exponent's sign, 1E5 may be a code.
_POWER = re.compile(r"[+-]?[0-9](\.[0-9]+)?[eE][+-][0-9]{1,2}")
_PLAIN_MARKS = FULL_WIDTH | str.maketrans(
    dict.fromkeys(DASHES, "-") | {"’": "'", "‘": "'", "“": '"', "”": '"'}
)


def tidy(text: str) -> str:
    """Without stray spaces, line breaks and invisible characters."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def fold(text: str) -> str:
    """Equal for spellings that differ only in case, spacing or typographic marks."""
    text = tidy(text).casefold()
    return text if text.isascii() else text.translate(_PLAIN_MARKS)


def header_key(text: str) -> str:
    """Also equal for `mean T`, `mean_T` and `mean.T`, as statistics programs rewrite headers."""
    return re.sub(r"[ _.]+", " ", fold(text)).strip()


def plain_number(text: str, comma: bool = False) -> str:
    """A number in one spelling (0.5 for .50 or 5E-01). Other text, and codes such as 007, stay."""
    if len(text) > 40 or (comma and "." in text):
        return text
    written = text.translate(_PLAIN_MARKS).replace(",", "." if comma else ",")
    match = _DECIMAL.fullmatch(f"{Decimal(written):f}" if _POWER.fullmatch(written) else written)
    if match is None:
        return text
    sign, whole, fraction = match.groups()
    return sign.strip("+") + (whole or "0") + (f".{fraction}" if fraction else "")


def quoted(name: object) -> str:
    """In a model's stored message, the report puts a label in place of what is quoted so."""
    return f"“{name}”"


def column_letter(position: int) -> str:
    return (column_letter(position // 26 - 1) if position >= 26 else "") + chr(65 + position % 26)


def natural_key(name: object) -> str:
    """Sorts Study 2 before Study 10, and Álvarez before Baker."""
    plain = unicodedata.normalize("NFKD", str(name)).casefold()
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), plain)
