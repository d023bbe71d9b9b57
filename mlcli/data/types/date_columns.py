"""A column of dates: the order of day and month, the century and the time zone."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date

import numpy as np
from numpy.typing import NDArray

from mlcli.data.types.cells import CellError
from mlcli.data.types.dates import POSIX_LAST_YEAR, full_year
from mlcli.data.types.format import Format, Hints
from mlcli.data.types.moments import Days, split_moments
from mlcli.data.types.shapes import Shapes, among_gaps
from mlcli.data.types.zones import all_to_utc, common_zone, zone_conflict

_DAY = 86400
_FIRST = {"dmy": "day", "mdy": "month"}
# How far a two-digit year may lie after today in training, and after the training dates later.
_YEARS_AHEAD = 15


def holds_times_alone(known: Format) -> bool:
    return bool(known.span) and known.span[0] >= -_DAY and known.span[1] < 2 * _DAY


def with_zones(known: Format, zones: Collection[str], *, training: bool) -> Format:
    """In training, add `zones` to those that the column has had."""
    return replace(known, zone=common_zone({known.zone, *zones})) if training else known


def _with_order(known: Format, days: Days, hints: Hints) -> Format:
    """The flag settles the order, else the dates, else what is known from dates written alike."""
    marked = days.mark != ""
    mark = str(days.mark[marked.argmax()]) if marked.any() else known.date_mark
    if hints.given_date_order:
        return replace(known, date_order=hints.given_date_order, date_mark=mark)
    if not (marked := marked & (days.day != days.month)).any():
        return known
    dmy, mdy = (marked & ~np.isnan(days.midnights(order)) for order in _FIRST)
    if (dmy != mdy).any():
        proofs = {"dmy": dmy & ~mdy, "mdy": mdy & ~dmy}
        order = max(proofs, key=lambda each: (proofs[each].sum(), -proofs[each].argmax()))
        if known.date_order not in (None, order):
            raise CellError(
                days.first_cell(proofs[order]),
                f"has the {_FIRST[order]} first, unlike the column's earlier or training dates. "
                f"Give --date-order {order} if that holds for the whole file.",
            )
        return replace(known, date_order=order, date_mark=mark)
    if known.date_order:
        dmy &= days.mark != known.date_mark if known.date_mark else False
    if dmy.any():
        problem = "may have the day or the month first. Give --date-order dmy or mdy."
        raise CellError(days.first_cell(dmy), problem)
    return known


def _likeliest_last_year(days: Days) -> int:
    """The century in which the years lie closest together, and then closest to today."""
    today = date.today().year
    written = dict(zip(days.year.tolist(), days.two_digit_year.tolist(), strict=True))

    def spread(last_year: int) -> tuple[int, int]:
        years = [full_year(*each, last_year) for each in written.items()]
        return max(years) - min(years), abs(max(years) - today)

    return min(range(1999, today + _YEARS_AHEAD + 1), key=spread)


def _last_year(known: Format, days: Days) -> int:
    """The last of the hundred years that two digits can mean."""
    if not days.two_digit_year.any() or known.version < 2:
        return POSIX_LAST_YEAR
    if not known.span:
        return _likeliest_last_year(days)
    first, last = years_of(known.span)
    if last - first > 99:
        short = days.first_cell(days.two_digit_year)
        raise CellError(short, f"may lie in any century from {first} to {last}. Write four digits.")
    return min((first + last + 1) // 2 + 49, max(last, date.today().year) + _YEARS_AHEAD)


def years_of(seconds: Sequence[float]) -> list[int]:
    moments = np.clip(seconds, -1e15, 1e15).astype("datetime64[s]")
    return [int(year) + 1970 for year in moments.astype("datetime64[Y]").astype(int)]


def _in_utc(
    seconds: NDArray[np.float64], zones: Sequence[str], shapes: Shapes
) -> NDArray[np.float64]:
    """`zones` has the zone of each shape."""
    numbers = {zone: number for number, zone in enumerate(dict.fromkeys(zones))}
    if len(numbers) == 1:
        return all_to_utc(seconds, zones[0]) if zones[0] else seconds
    codes = shapes.spread([numbers[zone] for zone in zones], np.min_scalar_type(len(numbers)).type)
    by_zone = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    for zone, places in zip(numbers, by_zone, strict=True):
        seconds[places] = all_to_utc(seconds[places], zone)
    return seconds


def read_dates(
    shapes: Shapes, known: Format, hints: Hints, *, training: bool
) -> tuple[NDArray[np.float64], Format, bool]:
    """Seconds since 1970 in UTC (NaN for a cell that is no date), what is now known about the
    column, and whether any year had two digits."""
    if not (moments := split_moments(shapes)):
        return np.full(len(shapes), np.nan), known, False
    days = moments.days
    known = with_zones(_with_order(known, days, hints), moments.zones, training=training)
    if conflict := zone_conflict(known, moments.zones):
        raise CellError(moments.shapes.examples[moments.zones.index(conflict[0])], conflict[1])
    starts = days.midnights(known.date_order or "dmy", _last_year(known, days))
    # A time alone is no date, and a date is no time alone.
    if holds_times_alone(known) and not training:
        starts[np.abs(starts) > _DAY] = np.nan
    timed = known.version < 2 or holds_times_alone(known) or not (len(starts) or known.span)
    seconds = np.append(starts, 0.0 if timed else np.nan)[moments.day_codes]
    seconds += moments.seconds
    zones = [zone or known.zone for zone in moments.zones]
    values = among_gaps(_in_utc(seconds, zones, moments.shapes), moments.found)
    return values, known, bool(days.two_digit_year.any())
