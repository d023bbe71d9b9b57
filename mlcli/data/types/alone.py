"""One cell of a known column, where no cell beside it could change its reading.

These return None for any other cell, also for one that a `ColumnReader` would take.
"""

from datetime import date, datetime
from typing import Any

import numpy as np

from mlcli.data.types.cells import clean, number_parts
from mlcli.data.types.date_columns import holds_times_alone
from mlcli.data.types.dates import parse_date, split_moment
from mlcli.data.types.format import Format
from mlcli.data.types.number_columns import number_value
from mlcli.data.types.zones import zone_conflict

_EPOCH = datetime(1970, 1, 1)


def number_alone(cell: Any, known: Format) -> float | None:
    """For a column with at most one unit."""
    if type(cell) is not str:
        return (
            cell if type(cell) in (int, float, np.int64, np.float64) and known.unit != "%" else None
        )
    cell = clean(cell)
    if known.multiplied or (known.unit == "%" and "%" not in cell):
        return None
    marked = "." in cell or "," in cell
    if marked and (not known.decimal or number_parts(cell, "," if known.decimal == "." else ".")):
        return None
    return number_value(cell, known)


def date_alone(cell: Any, known: Format) -> float | None:
    """Seconds since 1970 in UTC, for text, a date, or a datetime of whole seconds and no zone."""
    if holds_times_alone(known):
        return None
    if isinstance(cell, date):
        moment = cell if isinstance(cell, datetime) else datetime(cell.year, cell.month, cell.day)
        if known.zone or moment.tzinfo or moment.microsecond or getattr(moment, "nanosecond", 0):
            return None
        return (datetime.combine(moment.date(), moment.time()) - _EPOCH).total_seconds()
    if type(cell) is not str or not (parts := split_moment(cell := clean(cell))):
        return None
    if not parts.day or parts.day.two_digit_year:
        return None
    if parts.day.mark and not (known.date_order and known.date_mark == parts.day.mark):
        return None
    if (known.zone and not parts.zone) or zone_conflict(known, [parts.zone]):
        return None
    return parse_date(cell, known.date_order or "dmy", periods=True)
