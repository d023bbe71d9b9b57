"""Hashes by which a model knows a row that it was trained on, should it come again."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mlcli.data.copies import mix
from mlcli.data.schema import Part
from mlcli.data.storage import blocks
from mlcli.data.types.columns import Column, Values
from mlcli.features.columns.base import InputColumn
from mlcli.features.columns.category import CategoryColumn
from mlcli.features.columns.number import NumberColumn
from mlcli.rows import Array

_MOST_COLUMNS, _PIECE_ROWS = 12, 2**14


def _tells_rows_apart(column: InputColumn) -> bool:
    return bool(column.entry_count) or (isinstance(column, NumberColumn) and not column.whole)


def _label_hashes(column: Column) -> Values:
    """The last is for a missing value. Unlike their codes, these are the same in every file."""
    hashes = (zlib.crc32(label.encode(errors="replace")) for label in column.labels)
    return np.array([*hashes, np.nan])


def hash_rows(columns: Sequence[InputColumn], part: Part, rows: Array) -> NDArray[np.uint32]:
    """Of their inputs alone: with the target, being known or not would give that away."""
    plain = [each for each in columns if isinstance(each, NumberColumn | CategoryColumn)]
    hashes = np.zeros(len(rows), np.uint64)
    for each in sorted(plain, key=_tells_rows_apart, reverse=True)[:_MOST_COLUMNS]:
        column = part.columns[each.name]
        by_code = _label_hashes(column) if column.format.kind == "category" else None
        for span in blocks(len(rows), _PIECE_ROWS):
            values = column.values.take(rows[span])
            if by_code is not None:
                values = by_code.take(np.fmin(values, len(by_code) - 1).astype(np.intp))
            mix(hashes[span], values)
    return (hashes >> np.uint64(32)).astype(np.uint32)
