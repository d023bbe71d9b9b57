"""The columns that `mlcli explain` writes, a block of rows at a time."""

from collections.abc import Iterable, Iterator

import numpy as np

from mlcli.data.schema import Part, slices
from mlcli.data.types.cells import TRUTH
from mlcli.data.types.columns import Column
from mlcli.data.wording import signed
from mlcli.engine.interface import Arrays
from mlcli.engine.machine import serial_blas
from mlcli.errors import InputError
from mlcli.features import Chunk
from mlcli.features.columns import KINDS
from mlcli.models.base import Model
from mlcli.models.explaining.background import has_cells
from mlcli.models.explaining.dependence import short_entry_names
from mlcli.models.explaining.mixtures import SplitModel
from mlcli.models.explaining.quantity import Quantity
from mlcli.models.explaining.shapley import Effects, Explainer

NAMED_ENTRIES = 3  # in one reason


def _in_words(column: Column, row: int) -> str:
    value = float(column.values[row])
    if np.isnan(value):
        return f"{column.name} is missing"
    typed = (each for each in column.cells if TRUTH.get(each.lower()) == value)
    cell = next(typed, KINDS[column.format.kind].cell(column, value))
    return f"{column.name} = {f'{cell:.6g}' if isinstance(cell, float) else cell}"


class Explanation:
    def __init__(self, model: Model, top: int | None = None, target: str | None = None) -> None:
        with serial_blas(), np.errstate(all="ignore"):
            split = SplitModel(model)
            self.quantity = Quantity.of(split.model.head, target)
            self._explainer = Explainer(split, self.quantity, with_entries=bool(top))
        self._columns, self._top = model.encoding.columns, top
        self._entry_names = {
            place: short_entry_names(column)
            for place, column in enumerate(self._columns)
            if top and not has_cells(column)
        }

    def batches(self, chunks: Iterable[Chunk]) -> Iterator[Arrays]:
        """The pass-through columns and then the explanation's own, for every row in order."""
        for chunk in chunks:
            for span, part in slices(chunk.typed_rows(), self._explainer.block_rows):
                with serial_blas(), np.errstate(all="ignore"):
                    effects = self._explainer.effects(part, chunk.rows.select(span))
                if not np.isfinite(effects.columns).all():
                    raise InputError("The effects overflow. Look for a huge value in the data.")
                own = self._reasons(part, effects) if self._top else self._numbers(effects)
                if clash := own.keys() & chunk.kept.keys():
                    raise InputError(
                        f"--keep {min(clash)!r} has the name of an output column. Rename it."
                    )
                yield {n: np.array(cells[span], object) for n, cells in chunk.kept.items()} | own

    def _numbers(self, effects: Effects) -> Arrays:
        names = [f"effect_{column.name}" for column in self._columns]
        own = dict(zip(names, effects.columns.T, strict=True))
        return {"baseline": effects.baseline, **own, "output": effects.value}

    def _reasons(self, part: Part, effects: Effects) -> Arrays:
        head = self.quantity.head
        name = head.column_names()[self.quantity.target]
        columns = {name: head.predict(effects.outputs, False)[name]}
        ranking = np.argsort(-np.abs(effects.columns), axis=1, kind="stable")[:, : self._top]
        for number, places in enumerate(ranking.T.tolist(), 1):
            reasons = [self._reason(part, effects, row, n) for row, n in enumerate(places)]
            columns[f"reason_{number}"] = np.array(reasons, object)
        return columns

    def _reason(self, part: Part, effects: Effects, row: int, place: int) -> str:
        name, effect = self._columns[place].name, float(effects.columns[row, place])
        if has_cells(self._columns[place]):
            return f"{_in_words(part.columns[name], row)} ({signed(effect)})"
        named = self._leading_entries(effects, row, place) if place in effects.entries else []
        return f"{name}{' has ' * bool(named)}{', '.join(named)} ({signed(effect)})"

    def _leading_entries(self, effects: Effects, row: int, place: int) -> list[str]:
        """The names of those that push hardest in the direction of their column's effect."""
        (column, by_entry), names = effects.entries[place], self._entry_names[place]
        assert column.entries is not None
        span = slice(*column.entries.starts[row : row + 2])
        pushes = by_entry[span] * np.sign(effects.columns[row, place])
        order = np.argsort(-pushes, kind="stable")[: np.count_nonzero(pushes > 0)]
        found = (names[index] for index in column.entries.indices[span][order].tolist() if names)
        return [f"'{name}'" for name in found if name][:NAMED_ENTRIES]
