"""A column of numbers: its decimal mark and its units."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlcli.data.types.cells import (
    CURRENCIES,
    TRUTH,
    CellError,
    clean,
    decimal_votes,
    number_parts,
    parse_number,
    spell,
)
from mlcli.data.types.durations import LONG, SECONDS, SHORT, parse_duration
from mlcli.data.types.format import Format, Hints
from mlcli.data.types.shapes import Shapes, has_same_digits
from mlcli.engine.cells import decimals

POWERS = {"k": 3, "K": 3, "m": 6, "M": 6, "mn": 6, "B": 9, "bn": 9}
MULTIPLIED = re.compile(rf"(.*\d) ?({'|'.join(POWERS)})")
# Files with decimal commas are mostly separated by semicolons.
_USUAL_DECIMAL = {"comma": ".", "semicolon": ","}
_GROUPED = {".": re.compile(r"\d,\d{3}"), ",": re.compile(r"\d\.\d{3}")}


def _settles(known: Format, cell: str, hints: Hints) -> bool:
    """Whether the known decimal mark can be trusted with a cell such as 1.234."""
    if known.decimal and known.decimal in cell:
        return True
    if _USUAL_DECIMAL.get(hints.delimiter or "") == known.decimal:
        return True
    return hints.delimiter != "comma" and (known.grouped or known.version < 2)


def with_decimal(known: Format, shapes: Shapes, hints: Hints) -> Format:
    """The flag settles the decimal mark, else this column, the file, then what is known."""
    if known.duration is not None:
        return known
    cells = shapes.examples
    if known.multiplied:
        cells = [found[1] if (found := MULTIPLIED.fullmatch(cell)) else cell for cell in cells]
    decimal = hints.given_decimal
    if not decimal:
        points, commas, ambiguous = decimal_votes(cells, shapes.counts())
        decimal = ("." if points >= commas else ",") if points or commas else hints.file_decimal
        if ambiguous and not decimal:
            usual = hints.delimiter == "comma" or (
                hints.delimiter != "semicolon" and "," not in ambiguous
            )
            if not (_settles(known, ambiguous, hints) if known.decimal else usual):
                fix = "Give --decimal . or --decimal ,"
                raise CellError(ambiguous, f"may have a decimal or a thousands mark. {fix}")
            decimal = known.decimal or "."
    decimal = decimal or known.decimal
    grouped = known.grouped or bool(decimal and any(map(_GROUPED[decimal].search, cells)))
    return replace(known, decimal=decimal, grouped=grouped)


def split_number(cell: str, decimal: str, multiplied: bool) -> tuple[float, str] | None:
    """The value and the unit of a cell."""
    if not (multiplied and (found := MULTIPLIED.fullmatch(cell))):
        return parse_number(cell, decimal)
    parsed = parse_number(found[1], decimal)
    if parsed is None or math.isinf(parsed[0]):
        return parsed
    # Moving the decimal point is exact, where 1.1 * 1000 is not.
    digits, _, exponent = repr(parsed[0]).partition("e")
    return float(f"{digits}e{int(exponent or 0) + POWERS[found[2]]}"), parsed[1]


def unit_of(cell: str) -> str:
    return (parse_number(cell, ".") or parse_number(cell, ",") or (0.0, ""))[1]


def seconds_in_unit(known: Format) -> float | None:
    """For a column of lengths of time. `m` alone may be metres."""
    return None if known.unit == "m" else SECONDS.get(known.unit)


def needs_unit(known: Format) -> bool:
    """Whether a bare number other than 0 could be in any of several units."""
    if known.unit in ("K", "M", "B"):
        return known.version > 1
    return known.duration is not None or (bool(known.units) and "" not in known.units)


def with_units(numbers: NDArray[Any], units: Iterable[str], known: Format) -> NDArray[Any]:
    """Cells that read back as these numbers, or None for those that are missing."""
    usual = known.units[0] if known.units else known.unit
    cells = [
        None if number is None else f"{spell(number)}{unit if unit in known.units else usual}"
        for number, unit in zip(numbers.tolist(), units, strict=True)
    ]
    return np.array(cells, object)


def _takes_unit(known: Format, unit: str) -> bool:
    if not unit:
        return not needs_unit(known)
    priced = not (known.unit or known.units) and unit[-1] in CURRENCIES
    return priced or unit == known.unit or unit in known.units


def number_value(cell: str, known: Format) -> float | None:
    """The value of a cleaned cell in a column of numbers or truth values, if it belongs there."""
    parsed = split_number(cell, known.decimal or ".", known.multiplied)
    if parsed is not None:
        value, unit = parsed
        if known.kind == "boolean":
            return value if not unit and value in (0, 1) else None
        if _takes_unit(known, unit) or not (unit or value):
            return value
    if known.kind == "boolean" or known.zero_or_one:
        return TRUTH.get(cell.lower())
    if (size := seconds_in_unit(known)) and (duration := parse_duration(cell)):
        forms = known.duration or ()
        clear = duration[1] in ("", *forms) or (duration[1] == LONG and SHORT not in forms)
        return duration[0] / size if clear else None
    return None


class _Layout(NamedTuple):
    """How to get a value from the digits of any cell of one shape."""

    # `n` for each digit of the number, and `e` for each of its exponent. Empty if there is no way.
    digits: str = ""
    sign: float = 1.0
    power: int = 0
    exponent_sign: int = 0


def _layout(typed: str, cell: str, known: Format) -> _Layout:
    """There is none for truth values, durations, stray cells and numbers of very many digits."""
    if known.kind != "number" or not has_same_digits(typed, unicodedata.normalize("NFKC", cell)):
        return _Layout()
    found = MULTIPLIED.fullmatch(cell) if known.multiplied else None
    if not (parts := number_parts(found[1] if found else cell, known.decimal or ".")):
        return _Layout()
    negative, whole, fraction, power, unit = parts
    digits, exponent = len(whole + fraction), power.lstrip("eE+-")
    # 19 digits fit 64 bits. A number is a float before it is multiplied, and that keeps 15.
    exact = digits <= 15 and not power if found else digits <= 19 and len(exponent) <= 4
    if not (exact and _takes_unit(known, unit)):
        return _Layout()
    shift = (POWERS[found[2]] if found else 0) - len(fraction)
    exponent_sign = -1 if "-" in power else int(bool(power))
    return _Layout("n" * digits + "e" * len(exponent), 1.0 - 2 * negative, shift, exponent_sign)


def read_numbers(shapes: Shapes, known: Format) -> NDArray[np.float64]:
    """The values in a column of numbers or truth values. NaN is a cell that does not belong."""
    found = [_layout(*each, known) for each in zip(shapes.typed, shapes.examples, strict=True)]
    layouts, *others = zip(*found, strict=True)
    signs, shifts, exponent_signs = map(np.array, others)
    values = np.empty(len(shapes))
    for block, (digits, exponents) in shapes.digits(layouts, "ne"):
        codes = shapes.codes[block].astype(np.intp)
        powers = shifts[codes] + exponents.view(np.int64) * exponent_signs[codes]
        values[block] = decimals(digits, powers) * signs[codes]
    if not all(layouts):
        rest = shapes.spread([not layout for layout in layouts])
        cells = map(clean, shapes.cells[rest])
        values[rest] = np.array([number_value(cell, known) for cell in cells], np.float64)
    return values


def doubtful_percentage(bare: NDArray[np.float64], known: Format, *, alone: bool) -> int | None:
    """The place of a number without a % sign that may be a fraction, such as 0.45 for 45%.
    `alone` is whether no cell beside them has the sign."""
    sizes = np.abs(bare)
    places = np.flatnonzero(sizes > 0)
    if not len(places):
        return None
    # No fraction of training's size comes near this.
    bound = max([1.0, *(abs(end) / 50 for end in known.span)])
    typical = np.median(sizes[places]) if alone else sizes[places].min()
    return None if typical > bound else int(places[sizes[places].argmin()])
