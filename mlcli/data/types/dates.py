"""The spellings of one date or time of day."""

import re
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

from mlcli.data.types.zones import parse_zone, to_utc

# POSIX ends the century of two-digit years here.
POSIX_LAST_YEAR = 2068
_EPOCH = date(1970, 1, 1).toordinal()
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_CLOCK = re.compile(
    r"(?:^|,? (?:at )?|T)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([AaPp])\.?[Mm]\b\.?)?"
    r" ?(.*?)( \d{4})?$"
)
_WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? "
_YEAR, _ANY_YEAR = r"(?P<year>(?:1[6-9]|2[01])\d\d)", r"(?P<year>\d{4}|\d\d)"
_NAME, _DAY = r"(?P<name>[A-Za-z]{3,9})\.?", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_LETTERS = {"year": "y", "month": "m", "day": "d", "quarter": "-"}
# Compiled on first use, since most runs meet few of them. A form may tell digits apart only where
# a shape keeps them (csrc/cells.c): in a century, and after Q.
_FORMS = (
    r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
    rf"(?P<day>\d\d?)(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark){_ANY_YEAR}",
    rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_ANY_YEAR}",
    rf"{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ])(?P<year>\d{{4}})",
    rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
    r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
)
_PERIOD_FORMS = (
    rf"{_NAME},?[-/ ]?{_YEAR}",
    rf"{_NAME}(?:-| ?')(?P<year>\d\d)",
    rf"{_YEAR}[-/ ]?{_NAME}",
    rf"(?P<month>\d\d?)[-/]{_YEAR}",
    rf"{_YEAR}(?:[-/]|[- ]?[Mm])(?P<month>\d\d?)",
    rf"{_YEAR}[- ]?Q(?P<quarter>[1-4])",
    rf"Q(?P<quarter>[1-4])[-/ ]?{_YEAR}",
)


class Day(NamedTuple):
    """A date as written, which need not exist."""

    year: int
    month: int
    day: int
    two_digit_year: bool
    # What stands between day and month if they may be the other way round, else "".
    mark: str
    # Whether it is a month or a quarter, such as Jan 2015, and stands for its first day.
    is_period: bool
    # What each digit is for, such as `ddmmyyyy`.
    layout: str


class Moment(NamedTuple):
    """A date, a time or both as written, which need not exist."""

    # None for a time alone.
    day: Day | None
    hour: int = 0
    minute: int = 0
    second: float = 0.0
    # The hour at which an AM or a PM begins, or -1 with neither.
    half: int = -1
    zone: str = ""
    # What each digit is for, such as `yyyymmddHHMMSSS----`. The S after the second are decimals.
    layout: str = ""


def _month(name: str) -> int:
    starts = (month.startswith(name.lower()) for month in _MONTHS)
    return next((number for number, found in enumerate(starts, 1) if found), 0)


@lru_cache(maxsize=4096)
def _split_day(text: str) -> Day | None:
    if len(text) > 40 or not any(map(str.isdigit, text)):
        return None
    text = re.sub(_WEEKDAY, "", text)
    for form in (*_FORMS, *_PERIOD_FORMS):
        if found := re.fullmatch(form, text, re.ASCII):
            part = found.groupdict()
            month = _month(part["name"]) if "name" in part else int(part.get("month", 0))
            month = 3 * int(part["quarter"]) - 2 if "quarter" in part else month
            year, day, mark = part["year"], int(part.get("day", 1)), part.get("mark", "")
            layout = "".join(_LETTERS.get(name, "") * len(each) for name, each in part.items())
            return Day(int(year), month, day, len(year) == 2, mark, form in _PERIOD_FORMS, layout)
    return None


def split_moment(cell: str) -> Moment | None:
    """The parts of a cleaned cell, if it has the form of a date, a time or both."""
    if ":" not in cell or not (clock := _CLOCK.search(cell)):
        day = _split_day(cell)
        return Moment(day, layout=day.layout) if day else None
    hour, minute, second, half, after, year = clock.groups("")
    zone = parse_zone(after)
    # The `date` command and Java write the year after the time.
    before = cell[: clock.start()] + year
    day = _split_day(before) if before else None
    if zone is None or (before and not day):
        return None
    timed = "H" * len(hour) + "MM" + "S" * (len(second) - (len(second) > 2))
    timed += "-" * sum(map(str.isdecimal, after))
    dated = day.layout if day else ""
    layout = dated[:-4] + timed + dated[-4:] if year else dated + timed
    seconds, start = float(second.replace(",", ".") or 0), 12 * (half in "Pp") if half else -1
    return Moment(day, int(hour), int(minute), seconds, start, zone, layout)


def is_time(hour: Any, minute: Any) -> Any:
    """This and the next two take numbers, or arrays of them."""
    return (hour <= 24) & (minute <= 59)


def seconds_of_day(hour: Any, minute: Any, second: Any, half: Any) -> Any:
    hours = hour + (half >= 0) * (half - hour // 12 * 12)
    return hours * 3600 + minute * 60 + second


def full_year(year: Any, two_digits: Any, last_year: int) -> Any:
    """A two-digit year is one of the hundred that end with `last_year`."""
    return year + two_digits * ((last_year - year) // 100 * 100)


def _midnight(day: Day, order: str) -> float | None:
    """Seconds since 1970, or None if there is no such day. `order` is "dmy" or "mdy"."""
    month, number = (day.day, day.month) if day.mark and order == "mdy" else (day.month, day.day)
    year = full_year(day.year, day.two_digit_year, POSIX_LAST_YEAR)
    try:
        return (date(year, month, number).toordinal() - _EPOCH) * 86400.0
    except ValueError:
        return None


def parse_date(cell: str, order: str, *, periods: bool = False) -> float | None:
    """Seconds since 1970 in UTC, for a cell on its own. Periods such as Jan 2015 count only when
    asked for, since they also serve as labels and as names of columns."""
    moment = split_moment(cell)
    if moment is None or not is_time(moment.hour, moment.minute):
        return None
    if moment.day and moment.day.is_period and not periods:
        return None
    start = _midnight(moment.day, order) if moment.day else 0.0
    seconds = seconds_of_day(moment.hour, moment.minute, moment.second, moment.half)
    return None if start is None else to_utc(start + seconds, moment.zone)
