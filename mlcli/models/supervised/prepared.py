"""Answers for a few rows in microseconds, as a service needs them.

This is only a short cut, for numbers, dates and labels as training spelled them. Any other cell,
and any that deserves a warning, is left to the general reader. Both give the same bits.
"""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mlcli.data.types.alone import date_alone, number_alone
from mlcli.data.types.number_columns import needs_unit
from mlcli.engine.c_backend import CBackend
from mlcli.engine.interface import Arrays
from mlcli.engine.numbers import Scaling
from mlcli.engine.predictor import MOST_ROWS, Fields, Predictor
from mlcli.features import Encoding
from mlcli.features.bins import ROUNDING
from mlcli.features.columns.base import InputColumn
from mlcli.features.columns.boolean import BooleanColumn
from mlcli.features.columns.category import CategoryColumn
from mlcli.features.columns.date import DateColumn
from mlcli.features.columns.number import NumberColumn
from mlcli.features.columns.sparse_category import SparseCategoryColumn
from mlcli.models.base import Model
from mlcli.models.supervised.network import NetworkModel

_NUMBERS = {float, int, np.float64, np.int64}
_PLAIN = {*_NUMBERS, str, bool, type(None)}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_TRUTH = {"True": 1, "False": 0, 1: 1, 0: 0, None: math.nan}
# The reader refuses numbers that are far larger.
_LARGEST = 1e100


def _is_plain(column: InputColumn) -> bool:
    if type(column) is NumberColumn or type(column) is BooleanColumn or type(column) is DateColumn:
        known = column.format
        if needs_unit(known) or known.units or known.version < 2:
            return False
        return bool(column.range) and not column.bins
    if type(column) is CategoryColumn or type(column) is SparseCategoryColumn:
        known = column.format
        return known.kind == "category" and not (known.unit_of or known.version < 2)
    return False


def _levels(column: CategoryColumn) -> dict[Any, int]:
    """By a label, or by the whole number that it spells."""
    levels: dict[Any, int] = {label: level for level, label in enumerate(column.categories)}
    levels |= {int(label): level for label, level in levels.items() if _INTEGER.fullmatch(label)}
    return levels | ({None: column.level_count - 1} if column.marks_missing else {})


def _column_fields(column: NumberColumn | CategoryColumn, first_entry: int) -> Fields:
    marks = column.marks_missing and column.width
    fields = {
        "first_feature": column.start,
        "missing_feature": column.features.stop - 1 if marks else -1,
    }
    if isinstance(column, CategoryColumn):
        return fields | {
            "is_category": True,
            "feature_count": column.width and column.width - column.marks_missing,
            "highest": column.level_count - 1,
            "missing_level": column.level_count - 1,
            "first_entry": first_entry,
            "entry_count": column.entry_count,
        }
    low, high = column.range
    return {
        **fields,
        "lowest": max(low - (high - low), -_LARGEST),
        "highest": min(high + (high - low), _LARGEST),
        "scaling": column.scaler,
        "knots": np.array(column.knots, np.float64),
        "knot_count": len(column.knots),
        "rounding": ROUNDING,
    }


def _calendar_fields(column: DateColumn) -> list[Fields]:
    """A date's waves and its week reach C as further columns, which it takes as they are."""
    wave = {"missing_feature": -1, "lowest": -1, "highest": 1, "scaling": Scaling(0, 0, 1, 1, 0)}
    features = range(column.start + 1, column.start + 1 + 2 * len(column.cycles))
    week = {"is_category": True, "missing_feature": -1, "highest": 53}
    return [*({**wave, "first_feature": feature} for feature in features), week]


def _converted(cells: list[Any], convert: Callable[[Any], float | None]) -> list[Any] | None:
    """One column's cells as numbers. The reader has rules of its own for mixed types."""
    present = [cell for cell in cells if not _is_missing(cell)]
    values = [math.nan if _is_missing(cell) else convert(cell) for cell in cells]
    return None if None in values or len(set(map(type, present))) > 1 else values


def _is_missing(cell: Any) -> bool:
    return cell is None or (
        (type(cell) is float or type(cell).__name__ == "NaTType") and cell != cell
    )


def _means_fields(encoding: Encoding, places: dict[str, int]) -> list[Fields]:
    """`places` are those of the columns' levels among the predictor's columns."""
    return [
        {
            "source_count": len(means.sources),
            "sources": np.array([places[name] for name in means.sources], np.int32),
            "sizes": np.array([encoding.level_counts[name] for name in means.sources], np.int64),
            "keys": means.key_table,
            "table": np.ascontiguousarray(means.table),
            "first_feature": span.start,
            "feature_count": means.width,
        }
        for means, span in zip(encoding.target_means, encoding.mean_features, strict=True)
    ]


class PreparedModel:
    """Threads may call it at once: each takes an idle predictor, or makes another."""

    def __init__(self, model: NetworkModel) -> None:
        self._model, self._idle = model, list[Predictor]()
        self._names = [column.name for column in model.encoding.columns]
        self._columns: list[Fields] = []
        self._look_ups: list[tuple[int, dict[Any, Any]]] = []
        self._converters: list[tuple[int, Callable[[Any], float | None]]] = []
        self._dates: list[tuple[int, DateColumn]] = []
        first_entry = 0
        for place, column in enumerate(model.encoding.columns):
            assert isinstance(column, NumberColumn | CategoryColumn)
            self._columns.append(_column_fields(column, first_entry))
            first_entry += column.entry_count
            if isinstance(column, CategoryColumn):
                self._look_ups.append((place, _levels(column)))
            elif isinstance(column, BooleanColumn):
                self._look_ups.append((place, _TRUTH))
            elif isinstance(column, DateColumn):
                self._converters.append((place, partial(date_alone, known=column.format)))
                self._dates.append((place, column))
            elif column.format.unit or column.format.grouped:
                self._converters.append((place, partial(number_alone, known=column.format)))
        places = {name: place for place, name in enumerate(self._names)}
        for _, column in self._dates:
            self._columns += _calendar_fields(column)
            places[column.name] = len(self._columns) - 1
        self._means = _means_fields(model.encoding, places)

    @classmethod
    def of(cls, model: Model) -> "PreparedModel | None":
        """None for a model that has no short cut."""
        encoding = model.encoding
        if type(model) is not NetworkModel or not isinstance(model.backend, CBackend):
            return None
        if (
            encoding.exposure
            or encoding.trend
            or encoding.schema.missing
            or not encoding.schema.named
        ):
            return None
        return cls(model) if all(map(_is_plain, encoding.columns)) else None

    def _cells(self, records: list[dict[str, Any]]) -> list[Any] | None:
        cells = [record[name] for record in records for name in self._names]
        for place, convert in self._converters:
            if (converted := _converted(cells[place :: len(self._names)], convert)) is None:
                return None
            cells[place :: len(self._names)] = converted
        if not _PLAIN.issuperset(map(type, cells)):
            return None
        for place, values in self._look_ups:
            for at in range(place, len(cells), len(self._names)):
                cell = cells[at]
                # Python holds that True is 1. NaN is the only value that differs from itself.
                cells[at] = values[
                    str(cell) if type(cell) is bool else cell if cell == cell else None
                ]
        if None in cells:
            cells = [math.nan if cell is None else cell for cell in cells]
        if not _NUMBERS.issuperset(map(type, cells)):
            return None
        return self._with_calendars(cells) if self._dates else cells

    def _with_calendars(self, cells: list[Any]) -> list[Any]:
        columns = list(np.array(cells, np.float64).reshape(-1, len(self._names)).T)
        for place, column in self._dates:
            columns += [*column.waves(columns[place]), column.weeks(columns[place])]
        return list(np.array(columns).T.ravel().tolist())

    def predict(self, records: list[dict[str, Any]], *, proba: bool) -> Arrays | None:
        """None for rows that need the general reader."""
        model = self._model
        try:
            predictor = self._idle.pop()
        except IndexError:
            networks = model.architecture, model.members, model.backend.isa
            predictor = Predictor(self._columns, self._means, *networks)
        try:
            cells = self._cells(records)
            outputs = None if cells is None else predictor.outputs(cells)
        except (KeyError, OverflowError):  # an unknown column or label, or a huge integer
            outputs = None
        self._idle.append(predictor)
        if outputs is None:
            return None
        with np.errstate(all="ignore"):
            return model.head.predict(model.head.adjusted(outputs, predictor.rows), proba)


def few_records(data: Any) -> list[dict[str, Any]] | None:
    """A dict, a short list of dicts or a short pandas frame, as a dict for each row."""
    if type(data) is dict:
        return [data]
    if type(data) is list:
        return data if 0 < len(data) <= MOST_ROWS and set(map(type, data)) == {dict} else None
    if hasattr(data, "iloc") and data.ndim == 2 and 0 < len(data) <= MOST_ROWS:
        names = data.columns.tolist()
        if len(set(names)) == len(names):
            return [dict(zip(names, row, strict=True)) for row in data.to_numpy(object).tolist()]
    return None
