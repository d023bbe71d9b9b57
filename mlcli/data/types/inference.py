"""Which type a column of text has. `counts` says how often each cleaned cell occurs in it."""

import re
from collections import Counter
from collections.abc import Collection

from mlcli.data.types.cells import CURRENCIES, TRUTH_PAIRS, label_of
from mlcli.data.types.dates import parse_date
from mlcli.data.types.durations import parse_duration
from mlcli.data.types.format import VERSION, Format
from mlcli.data.types.number_columns import MULTIPLIED, split_number

Counts = dict[str, int]

_FEW = 20
_MOST_UNITS = 6
_PADDED = re.compile(r"0\d+")
# V57, E909.1, 85123A.
_CODE = re.compile(r"(?:[A-Z]{1,3}[-. ]?|[a-z]{1,3})\d[\w.-]*|\d+[A-Z]{1,2}")
# A letter after digits is more often part of a code, such as seat 12A, than one of several units.
_CODE_LETTER = re.compile(r"\d+[^\W\d_gmlhs]|.*\d[kKMB]")
_VERSION_1_DATE = (
    r"(?:\d+[-/.]\d+(?:[-/.]\d+)?|\d\d?\.?[- ][A-Za-z]+\.?,?[- ]\d+|[A-Za-z]+\.? \d\d?,? \d{4})?"
    r"(?:(?:^|,? |T)\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AaPp][Mm])? ?(?:Z|UTC|GMT|[-+][\d:]+)?)?"
)


def is_boolean(cells: Collection[str]) -> bool:
    words = {label_of(cell).lower() for cell in cells}
    whole_words = {*TRUTH_PAIRS[0], *TRUTH_PAIRS[1]}
    if words & whole_words and words <= {*whole_words, "0", "1"}:
        # Among several levels, `No` is one more level.
        return words <= whole_words or bool(words & {"true", "false", "yes"})
    return any(words == set(pair) for pair in TRUTH_PAIRS)


def _fits(good: Collection[str], counts: Counts) -> bool:
    """Whether the cells outside `good` are slips, and not a sign that the column is text."""
    odd = [count for cell, count in counts.items() if cell not in good]
    if not odd or not good:
        return bool(good)
    share = 1 - sum(odd) / sum(counts.values())
    repeating = len(good) <= 3 or sum(counts[cell] for cell in good) >= 2 * len(good)
    if len(good) <= _FEW and repeating and max(odd) > 1:
        return False  # Levels such as 0, 1, 2, 3+.
    return share >= 0.9 or (len(odd) <= 3 and (share >= 0.5 or len(good) > 10))


def _holds_codes(numbers: Collection[str], counts: Counts) -> bool:
    """Whether digits are names here: beside codes with letters, or padded with zeros."""
    lettered = [n for cell, n in counts.items() if cell not in numbers and _CODE.fullmatch(cell)]
    rows = sum(counts.values())
    fractions = sum(not cell.isdigit() for cell in numbers)
    # Among measurements, which rarely repeat, a few such cells are slips.
    if sum(lettered) >= max(2, rows / 20 if fractions > rows / 2 else 0):
        return True
    padded = sum(counts[cell] for cell in numbers if _PADDED.fullmatch(cell))
    if not padded or not all(cell.isdigit() for cell in numbers):
        return False
    return len(set(map(len, numbers))) == 1 or padded >= max(2, rows / 100)


def _is_multiplied(counts: Counts) -> bool:
    """K, M, B and m may be units, such as kelvins, unless beside a currency or each other."""
    found = [match for cell in counts if (match := MULTIPLIED.fullmatch(cell))]
    if sum(counts[match[0]] for match in found) < min(2, len(counts)):
        return False
    letters = {match[2] for match in found}
    priced = any(sign in match[1] for match in found for sign in CURRENCIES)
    return priced or len(letters) > 1 or letters <= {"k", "mn", "bn"}


def _units(units: dict[str, str], counts: Counts) -> list[str]:
    """The units that are no slips, the commonest first, given each number's unit."""
    rows: Counter[str] = Counter()
    for cell, unit in units.items():
        rows[unit] += counts[cell]
    distinct = Counter(unit for cell, unit in units.items() if not _CODE_LETTER.fullmatch(cell))
    total = rows.total()
    named = [unit for unit, _ in rows.most_common() if unit]
    kept = [unit for unit in named if distinct[unit] > 1 and rows[unit] >= min(3, total / 10)]
    if not named:
        return [""]
    if named[0][-1] in CURRENCIES or named[0] == "%" or rows[named[0]] >= 0.8 * total:
        # Bare numbers are taken to be in the column's unit, if it has only one.
        if kept in ([], named[:1]):
            return named[:1]
    elif not kept or len(kept) > _MOST_UNITS:
        return [""]
    return list(dict.fromkeys([*kept, *named[:1]])) + [""] * (rows[""] > 0)


def _number_format(counts: Counts, *, one_unit: bool, multiplied: bool) -> tuple[Format, set[str]]:
    """The likeliest way to read the cells as numbers, and the cells that it reads."""
    units = {}
    for cell in counts:
        if parsed := split_number(cell, ".", multiplied) or split_number(cell, ",", multiplied):
            units[cell] = parsed[1]
    kept = _units(units, counts)[: 1 if one_unit else None]
    unit, several = (kept[0], ()) if len(kept) == 1 else ("", tuple(sorted(kept)))
    number = Format("number", None, unit, version=VERSION, multiplied=multiplied, units=several)
    return number, {cell for cell, unit in units.items() if not unit or unit in kept}


def _duration_format(counts: Counts, plain: Collection[str]) -> Format | None:
    """Durations, unless the `plain` cells, which are numbers or times of day, cover them."""
    forms = {cell: found[1] for cell in counts if (found := parse_duration(cell))}
    zeros = {"0"} & counts.keys()
    if forms.keys() <= set(plain) or not _fits({*forms, *zeros}, counts):
        return None
    return Format("number", unit="s", version=VERSION, duration=tuple(sorted({*forms.values()})))


def infer(counts: Counts, *, numeric: bool = False, target: bool = False) -> Format:
    """`numeric` rules out codes. A `target` has one unit, and no months."""
    if is_boolean(counts):
        return Format("boolean", version=VERSION)
    number, numbers = _number_format(counts, one_unit=target, multiplied=_is_multiplied(counts))
    dates = {
        cell
        for cell in counts
        if (cell not in numbers or cell[-1].isalpha())
        and any(parse_date(cell, order, periods=not target) is not None for order in ("dmy", "mdy"))
    }
    numbers -= dates  # 2015 Apr has no unit.
    plain = {*(() if number.units else numbers), *dates}
    if len(plain) < len(counts) and (duration := _duration_format(counts, plain)):
        return duration
    if numeric and (numbers or not target) and not _fits(dates, counts):
        return number
    if _fits(numbers, counts) and not _holds_codes(numbers, counts):
        return number
    if target and len(counts) > _FEW and infer(counts).units:
        return number  # Its second unit is then reported, and not taken for classes.
    return Format("date" if _fits(dates, counts) else "category", version=VERSION)


def infer_version_1(counts: Counts, *, numeric: bool) -> Format:
    """For a run that began before codes, durations, several units and more dates were read."""
    if is_boolean(counts) and all(map(str.isalpha, counts)):
        return Format("boolean")
    number, numbers = _number_format(counts, one_unit=True, multiplied=False)
    if _fits(numbers, counts):
        return Format("number", unit=number.unit)
    dates = [c for c in counts if any(parse_date(c, order) is not None for order in ("dmy", "mdy"))]
    are_dates = len(dates) == len(counts) and all(re.fullmatch(_VERSION_1_DATE, c) for c in dates)
    if numeric and not are_dates:
        return Format("number", unit=number.unit)
    return Format("date" if are_dates else "category")
