"""How the values of a typed source fit a column's format."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mlcli.data.types.date_columns import holds_times_alone, with_zones
from mlcli.data.types.dates import parse_date
from mlcli.data.types.format import Format
from mlcli.data.types.number_columns import needs_unit, seconds_in_unit
from mlcli.data.types.typed import Typed
from mlcli.data.types.zones import all_to_utc, zone_conflict

Values = NDArray[np.float64]


class ConflictError(Exception):
    """A row whose value cannot be read in the column's format."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def declared_format(typed: Typed, *, categorical: bool) -> Format:
    """For any kind but text."""
    if typed.kind == "boolean":
        return Format("boolean")
    if categorical:
        return Format("category")
    if typed.kind == "duration":
        return Format("number", unit="s", duration=())
    return Format("date" if typed.kind in ("date", "time") else "number")


def as_version_1(typed: Typed) -> Typed:
    """Formats of version 1 knew no durations or periods, and took them for plain numbers."""
    if typed.once_counted:
        return replace(typed, kind="number", values=typed.values.view(np.int64))
    return Typed.of(typed.numbers()) if typed.kind == "duration" else typed


def without_markers(typed: Typed, markers: Collection[str]) -> Typed:
    """--missing is compared in the column's own type: -999.9 is another number in float32."""
    for marker in markers:
        if typed.kind == "date" and (seconds := parse_date(marker, "dmy")) is not None:
            typed = typed.without(typed.numbers() == seconds)
        elif typed.kind in ("number", "decimal"):
            values = typed.values if typed.kind == "number" else typed.numbers()
            whole = values.dtype.kind != "f" and marker.lstrip("-").isdecimal()
            with suppress(ValueError, OverflowError), np.errstate(over="ignore"):
                typed = typed.without(values == (int(marker) if whole else float(marker)))
    return typed


def _refuse(wrong: NDArray[np.bool_], problem: str) -> None:
    if wrong.any():
        raise ConflictError(int(wrong.argmax()), problem)


def _dates(typed: Typed, values: Values, known: Format, training: bool) -> tuple[Values, Format]:
    known = with_zones(known, [typed.zone], training=training)
    if conflict := zone_conflict(known, [typed.zone]):
        _refuse(~np.isnan(values), conflict[1])
    if known.zone and not typed.zone:
        values = all_to_utc(values, known.zone)
    return values, known


def read_typed(typed: Typed, known: Format, *, training: bool) -> tuple[Values, Format]:
    """The values for a column of numbers, truth values or dates, and what is now known of it."""
    kind = typed.kind
    values = typed.numbers()
    if known.kind == "date":
        of_day = holds_times_alone(known)
        fitting = ("time", "duration") if of_day else ("date",) if known.span else ("date", "time")
        if kind in fitting or (training and kind == "date"):
            return _dates(typed, values, known, training)
    elif kind in ("number", "decimal"):
        if known.kind == "boolean":
            _refuse(~(np.isnan(values) | np.isin(values, (0, 1))), "is not true or false.")
        if needs_unit(known):
            _refuse(np.abs(values) > 0, "has no unit, unlike the training data. Add it.")
        return values, known
    elif kind == "boolean":
        if known.kind == "boolean" or known.zero_or_one:
            return values, known
    elif kind == "duration" and (size := seconds_in_unit(known)):
        return values / size, known
    expected = "true or false" if known.kind == "boolean" else f"a {known.kind}"
    fix = " Format a spreadsheet's serial numbers as dates." * (known.kind == "date")
    _refuse(~np.isnan(values), f"is a {kind}, but the column needs {expected}.{fix}")
    return values, known
