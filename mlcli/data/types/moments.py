"""The dates and times of many cells, as arrays of their parts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlcli.data.types.dates import (
    POSIX_LAST_YEAR,
    Moment,
    full_year,
    is_time,
    seconds_of_day,
    split_moment,
)
from mlcli.data.types.shapes import Shapes, has_same_digits
from mlcli.engine.cells import Codes, Places, distinct_integers

Integers = NDArray[np.int64]

_NO_TIME = Moment(None, hour=99)
_MARKS = ("", "-", "/", ".")
# A float holds an integer of this many digits exactly.
_EXACT_DIGITS = 15


class Days(NamedTuple):
    """Distinct dates as written, in order of appearance. The fields are those of `Day`."""

    year: Integers
    month: Integers
    day: Integers
    two_digit_year: NDArray[np.bool_]
    mark: NDArray[np.str_]
    shapes: Shapes
    # The first cell of `shapes` with each date.
    firsts: Places

    def first_cell(self, among: NDArray[np.bool_]) -> str:
        return self.shapes.cell(self.firsts[among.argmax()])

    def midnights(self, order: str, last_year: int = POSIX_LAST_YEAR) -> NDArray[np.float64]:
        """Seconds since 1970, or NaN where there is no such day. `order` is "dmy" or "mdy"."""
        month, day = self.month, self.day
        if order == "mdy":
            month, day = np.where(self.mark != "", (day, month), (month, day))
        year = full_year(self.year, self.two_digit_year, last_year)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        dates = months.astype("datetime64[D]") + (day - 1)
        exists = (year > 0) & (month > 0) & (month <= 12) & (dates.astype(months.dtype) == months)
        return np.where(exists, dates.view(np.int64) * 86400.0, np.nan)


class Moments(NamedTuple):
    # Which of the cells have the form of a date or a time. The other fields are for those alone.
    found: NDArray[np.bool_]
    shapes: Shapes
    days: Days
    # Each cell's place in `days`, or -1 for a time alone.
    day_codes: Codes
    # Since midnight.
    seconds: NDArray[np.float64]
    # For each shape.
    zones: list[str]


def _layout(typed: str, cell: str, moment: Moment | None) -> str | None:
    """None if the digits of a cell of this shape cannot be left to C."""
    layout = moment.layout if moment else ""
    return layout if has_same_digits(typed, cell) and layout.count("S") <= _EXACT_DIGITS else None


def _split_examples(shapes: Shapes) -> tuple[list[Moment | None], list[str | None]]:
    moments = list(map(split_moment, shapes.examples))
    return moments, list(map(_layout, shapes.typed, shapes.examples, moments))


def _key(moment: Moment, layout: str) -> int:
    """The part of a date's key that its shape gives. The key is `yyyymmdd`, after a digit for its
    mark and the length of its year. A time alone has -1."""
    if not (day := moment.day):
        return -1
    year, month, number = (
        0 if letter in layout else part for letter, part in zip("ymd", day[:3], strict=True)
    )
    return (
        (2 * _MARKS.index(day.mark) + day.two_digit_year) * 10**8
        + year * 10_000
        + month * 100
        + number
    )


def _read_digits(
    shapes: Shapes, moments: list[Moment], layouts: list[str]
) -> tuple[Integers, NDArray[np.float64]]:
    """Each cell's key, and its seconds since midnight: NaN if there is no such time."""
    keys, seconds = shapes.spread([*map(_key, moments, layouts)]), np.zeros(len(shapes))
    timed = any("H" in moment.layout for moment in moments)
    halves = np.array([moment.half for moment in moments])
    scales = np.array([10.0 ** max(layout.count("S") - 2, 0) for layout in layouts])
    for block, digits in shapes.digits(layouts, "ymdHMS" if timed else "ymd"):
        year, month, day, *clock = digits.view(np.int64)
        keys[block] += year * 10_000 + month * 100 + day
        if timed:
            (hour, minute, second), codes = clock, shapes.codes[block].astype(np.intp)
            half = halves[codes] if halves.max() >= 0 else -1
            time = seconds_of_day(hour, minute, second / scales[codes], half)
            seconds[block] = np.where(is_time(hour, minute), time, np.nan)
    if not all(layouts):
        times = [
            seconds_of_day(each.hour, each.minute, each.second, each.half)
            if is_time(each.hour, each.minute)
            else np.nan
            for each in moments
        ]
        seconds = np.where(shapes.spread([*map(bool, layouts)]), seconds, shapes.spread(times))
    return keys, seconds


def _days(shapes: Shapes, keys: Integers) -> tuple[Days, Codes]:
    codes, firsts = distinct_integers(keys)
    if not (dated := keys[firsts] >= 0).all():
        codes, firsts = np.where(dated, dated.cumsum() - 1, -1)[codes], firsts[dated]
    mark, two_digits, *parts = np.unravel_index(keys[firsts], (len(_MARKS), 2, 10_000, 100, 100))
    year, month, day = parts
    return Days(year, month, day, two_digits > 0, np.array(_MARKS)[mark], shapes, firsts), codes


def split_moments(shapes: Shapes) -> Moments | None:
    """`split_moment` for all cells. None if there is no date or time among them."""
    if not len(shapes):
        return None
    examples, layouts = _split_examples(shapes)
    if None in layouts:
        shapes = shapes.apart([layout is None for layout in layouts])
        examples, layouts = _split_examples(shapes)
    moments = [each or _NO_TIME for each in examples]
    keys, seconds = _read_digits(shapes, moments, [layout or "" for layout in layouts])
    if (found := ~np.isnan(seconds)).all():
        zones = [moment.zone for moment in moments]
        return Moments(found, shapes, *_days(shapes, keys), seconds, zones)
    # Stray cells have no say in the order of day and month, or in the zone.
    rest = split_moments(shapes.only(found))
    return rest and rest._replace(found=found)
