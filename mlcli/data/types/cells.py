"""What one cell's text means: a label, a number, a truth value or nothing."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import repeat

# Missing in any column.
BLANKS = frozenset({"", "?", "#n/a", "\\n"})
# Missing among numbers, dates and truth values. In text, `NA` may be North America.
MISSING_WORDS = BLANKS | {
    *("na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "-", "--", "–", "—", "."),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}
TRUTH_PAIRS = (("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"))
TRUTH = {word: float(value) for pair in TRUTH_PAIRS for value, word in enumerate(pair)}
CURRENCIES = "$€£¥₹₩₽₺₪฿¢"
_CODES = "USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|BRL|SEK|NOK|DKK|PLN|Rs\\.?|kr\\.?"


class CellError(Exception):
    """A cell that reads in two ways, or that conflicts with its column. The reader adds where."""

    def __init__(self, cell: str, problem: str) -> None:
        super().__init__(problem)
        self.cell = cell


@cache
def _number_pattern(decimal: str) -> re.Pattern[str]:
    thousands = "," if decimal == "." else "."
    point, mark = re.escape(decimal), f"[{thousands} '’]"
    grouped = rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+|[1-9]\d?(?:{mark}\d\d)+{mark}\d{{3}}"
    return re.compile(
        rf"(?P<sign>[-+]?) ?(?P<before>[A-Z]{{0,2}}[{CURRENCIES}]|{_CODES})? ?"
        rf"(?P<inner>-?)(?={point}?\d)"
        rf"(?P<whole>{grouped}|\d*)(?:{point}(?P<fraction>\d*))?(?P<power>[eE][-+]?\d+)?"
        rf"(?P<trailing>-?) ?(?P<after>[%{CURRENCIES}]|[^\W\d_][^\d\s]{{0,7}}|°[CF]?)?"
    )


# Byte-order marks, zero-width spaces, soft hyphens and direction marks, as pasted text has them.
_INVISIBLE = re.compile("[\ufeff\u200b\u2060\xad\u200e\u200f\u202a-\u202e]")
_NOT_DIGITS = re.compile(r"\D")
_POINT_ZERO = re.compile(r"(-?\d+)\.0+")


def clean(cell: str) -> str:
    """The one whitespace and accent rule, for names and cells in every file."""
    cell = " ".join(cell.replace("\0", "").split())
    if cell.isascii():
        return cell
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", cell).split()))


def label_of(cell: str) -> str:
    """A cleaned cell as a category: 3.0 is 3, as pandas writes it beside missing values."""
    whole = cell[-1:] == "0" and _POINT_ZERO.fullmatch(cell)
    return whole[1] if whole else cell


def spell(value: float) -> str:
    """The shortest text that reads back as this number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def folded(label: str) -> str:
    """Equal for labels that a person would take for the same."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def number_parts(cell: str, decimal: str) -> tuple[bool, str, str, str, str] | None:
    """If a cleaned cell is a number: whether it is negative, its digits before and after the
    decimal mark, its power such as e-3, and its unit (a currency, % or a word)."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if not any(map(str.isdecimal, cell)):
        return None
    bracketed = cell[:1] == "(" and cell[-1:] == ")"
    found = _number_pattern(decimal).fullmatch(cell[1:-1] if bracketed else cell)
    if not found:
        return None
    sign, before, inner, whole, fraction, power, trailing, after = found.groups("")
    minuses = (sign + inner + trailing).count("-") + bracketed
    if minuses > 1 or (before and after):
        return None
    digits = whole if whole.isdigit() else _NOT_DIGITS.sub("", whole)
    return minuses > 0, digits, fraction, power, before or after


def parse_number(cell: str, decimal: str) -> tuple[float, str] | None:
    """The value and the unit of a cleaned cell, if it is a number."""
    if not (parts := number_parts(cell, decimal)):
        return None
    negative, whole, fraction, power, unit = parts
    value = float(f"{whole}.{fraction}{power}")
    return (-value if negative else value), unit


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark, with no word after it."""
    parsed = parse_number(cell, ".") or parse_number(cell, ",")
    return parsed is not None and not parsed[1].isalpha()


def decimal_votes(
    cells: Iterable[str], counts: Iterable[int] | None = None
) -> tuple[int, int, str | None]:
    """How many cells need a point, how many a comma, and one that reads both ways, like 1,234.
    `counts` says how many cells each one stands for."""
    points = commas = 0
    ambiguous = None
    for cell, count in zip(cells, counts or repeat(1), strict=False):
        if "." in cell or "," in cell:
            point, comma = parse_number(cell, "."), parse_number(cell, ",")
            if point and comma:
                ambiguous = ambiguous or cell
            else:
                points += count * (point is not None)
                commas += count * (comma is not None)
    return points, commas, ambiguous


def sort_labels(labels: Iterable[str]) -> list[str]:
    """In numeric order if all are numbers, else by code point."""
    ordered = sorted(labels)
    if all(parse_number(label, ".") for label in ordered):
        ordered.sort(key=lambda label: parse_number(label, ".") or (0.0, ""))
    return ordered
