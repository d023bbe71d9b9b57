"""A column of dates or times, as seconds since 1970."""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Self

import numpy as np

from mlcli.data.schema import Part
from mlcli.data.types.columns import Column, Values
from mlcli.engine.grouping import KeyTable
from mlcli.features.columns.base import Draws, TrainingColumn
from mlcli.features.columns.number import NumberColumn
from mlcli.onnx_graph import OnnxGraph
from mlcli.rows import Array, Floats

PERIODS = {"year": 365.2425 * 86400, "week": 7 * 86400.0, "day": 86400.0}
# Seconds since 1970 at the ends of the years 1 to 9999.
_RANGE = (-62135596800, 253402300799)


def _distinct(seconds: Values) -> tuple[Values, Array]:
    """The different dates, and each row's among them. Dates repeat, and waves are slow."""
    numbered = KeyTable(seconds.view(np.int64))
    return numbered.distinct.view(np.float64), numbered.numbers


def _varies(seconds: Values, period: float) -> bool:
    return any(np.ptp(rows % period) > 0 for rows in (seconds[:64], seconds))


def _cycles(seconds: Values) -> tuple[str, ...]:
    """The calendar cycles that the training dates cover and vary within."""
    span = np.ptp(seconds)
    covered = {"year": span >= 0.9 * PERIODS["year"], "week": span >= PERIODS["week"], "day": True}
    return tuple(name for name in PERIODS if covered[name] and _varies(seconds, PERIODS[name]))


def _moment(seconds: float) -> str:
    """A date, or a time of day for a column that holds no more."""
    if 0 <= seconds < 86400:
        return f"{int(seconds // 3600):02}:{int(seconds % 3600 // 60):02}"
    try:
        return (datetime(1970, 1, 1) + timedelta(seconds=seconds)).date().isoformat()
    except OverflowError:
        return "?"


class DateColumn(NumberColumn):
    """After the scaled value come the sine and cosine of each cycle, both 0 for a missing value."""

    cell_kinds = ("date",)
    onnx_input = ("double", "seconds since 1970; NaN is a missing value")

    @classmethod
    def fit(cls, data: TrainingColumn) -> Self:
        # Seconds are too large to go unscaled.
        scaled = replace(data.config, scale="standard")
        fitted = super().fit(replace(data, config=scaled) if data.config.scale == "none" else data)
        return replace(fitted, cycles=_cycles(data.present))

    @classmethod
    def summarise(cls, column: Column) -> str:
        return " to ".join(_moment(float(end.reduce(column.values))) for end in (np.fmin, np.fmax))

    @classmethod
    def cell(cls, column: Column, value: float) -> str:
        return str(np.datetime64(round(value), "s")).removesuffix("T00:00:00")

    @property
    def feature_names(self) -> list[str]:
        waves = [f"{self.name} {wave}({cycle})" for cycle in self.cycles for wave in ("sin", "cos")]
        return [self.name, *waves, *super().feature_names[1:]]

    def encode(self, part: Part, out: Floats) -> None:
        super().encode(part, out)
        seconds, rows = _distinct(part.columns[self.name].values)
        for number, wave in enumerate(self.waves(seconds), 1):
            out[number] = wave.take(rows)

    def waves(self, seconds: Values) -> Iterator[Values]:
        missing = np.isnan(seconds)
        for cycle in self.cycles:
            angle = seconds % PERIODS[cycle] * (2 * np.pi / PERIODS[cycle])
            yield from np.where(missing, 0, [np.sin(angle), np.cos(angle)])

    @property
    def level_count(self) -> int:
        return 53 if self.bin_layout and "year" in self.cycles else 0

    def levels(self, part: Part) -> Array:
        seconds, rows = _distinct(part.columns[self.name].values)
        return self.weeks(seconds).take(rows)

    def weeks(self, seconds: Values) -> Array:
        """The week of the year, which later dates share with earlier ones."""
        seconds = np.where(np.isnan(seconds), self.fill, seconds)
        return (seconds % PERIODS["year"] // PERIODS["week"]).astype(np.intp)

    def levels_at(self, part: Part, positions: Array) -> Array:
        return self.levels(part)

    def _sample_values(self, draws: Draws) -> Array:
        has_times = "day" in self.cycles
        # NumPy rounds down, so add half a second or half a day.
        seconds = self.decode(draws.drawn).clip(*_RANGE) + (0.5 if has_times else 43199)
        written = np.datetime_as_string(seconds.astype("datetime64[s]"), "s" if has_times else "D")
        return np.array(written, object)

    def coefficient_units(self) -> tuple[list[str], Values, Values]:
        names, center, scale = super().coefficient_units()
        center[0], scale[0] = self.center / PERIODS["day"], self.scale / PERIODS["day"]
        return [f"{self.name} (days since 1970)", *names[1:]], center, scale

    def is_valid(self) -> bool:
        return super().is_valid() and set(self.cycles) <= set(PERIODS)

    def export_levels(self, graph: OnnxGraph, cells: str, markers: tuple[str, ...]) -> str:
        seconds = graph.op("Where", graph.op("IsNaN", cells), self.fill, cells)
        years = graph.op("Floor", graph.op("Div", seconds, PERIODS["year"]))
        within = graph.op("Sub", seconds, graph.op("Mul", years, PERIODS["year"]))
        return graph.cast(graph.op("Div", within, PERIODS["week"]), "int64")

    def export(self, graph: OnnxGraph, cells: str, markers: tuple[str, ...]) -> list[str]:
        features, waves = super().export(graph, cells, markers), []
        missing = graph.op("IsNaN", cells)
        seconds = graph.op("Where", missing, self.fill, cells)
        for period in (PERIODS[cycle] for cycle in self.cycles):
            angle = graph.op("Mul", graph.op("Mod", seconds, period, fmod=1), 2 * math.pi / period)
            # Not every runtime has a cosine of doubles.
            for shifted in (angle, graph.op("Add", angle, math.pi / 2)):
                waves.append(graph.op("Where", missing, 0.0, graph.op("Sin", shifted)))
        return [features[0], *waves, *features[1:]]
