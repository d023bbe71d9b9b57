"""Cells grouped by shape, so that the rules for one cell run once for all that look like it.

`$1,234.50` and `$9,870.25` have one shape: they differ only in digits, and in none that could
change how a cell is split into parts. The rules split one example and say what each of its digits
is for. C then reads those digits in every cell.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcli.data.storage import blocks
from mlcli.data.types.cells import clean
from mlcli.engine.cells import Codes, Form, PackedCells, Places, distinct_integers

# Python reads this many cells faster than they can be handed to C.
_FEW = 64
# The arrays for this many cells stay in the cache.
_BLOCK = 2**14
_DIGIT = re.compile(rb"[0-9]")


class Shapes:
    def __init__(self, cells: PackedCells, codes: Codes, firsts: Places) -> None:
        """`codes` has each cell's shape, and `firsts` each shape's first cell."""
        self.cells, self.codes = cells, codes
        self.typed = list(cells[firsts])
        self.examples = list(map(clean, self.typed))

    @classmethod
    def of(cls, cells: Sequence[str], *, dates: bool = False) -> "Shapes":
        packed = PackedCells.of(cells)
        return cls(packed, *packed.distinct(Form.DATE_SHAPE if dates else Form.NUMBER_SHAPE))

    def __len__(self) -> int:
        return len(self.codes)

    def only(self, kept: NDArray[np.bool_]) -> "Shapes":
        if kept.all():
            return self
        return Shapes(self.cells[kept], *distinct_integers(self.codes[kept]))

    def apart(self, shapes: Sequence[bool]) -> "Shapes":
        """With each cell of these shapes as a shape of its own."""
        own = np.where(self.spread(shapes), -1 - np.arange(len(self)), self.codes)
        return Shapes(self.cells, *distinct_integers(own))

    def spread(self, values: Sequence[Any], dtype: type | None = None) -> NDArray[Any]:
        """From a value for each shape, one for each cell."""
        return np.array(values, dtype)[self.codes]

    def cell(self, place: Any) -> str:
        return clean(self.cells[int(place)])

    def counts(self) -> list[int]:
        return list(np.bincount(self.codes).tolist())

    def digits(
        self, layouts: Sequence[str], fields: str
    ) -> Iterator[tuple[slice, NDArray[np.uint64]]]:
        """Block by block, the number that each letter of `fields` marks in each cell. A shape's
        layout has a letter for each digit, such as `ddmmyyyy`."""
        bounds = []
        for typed, layout in zip(self.typed, layouts, strict=True):
            places = [
                each.start() for each in _DIGIT.finditer(typed.encode(errors="surrogatepass"))
            ]
            bounds.append(
                [
                    (places[layout.find(each)], places[layout.rfind(each)] + 1)
                    if each in layout
                    else (0, 0)
                    for each in fields
                ]
            )
        table = np.array(bounds, np.uint64)
        for block in blocks(len(self), _BLOCK):
            yield block, self.cells[block].digits(table, self.codes[block])


def among_gaps(values: NDArray[np.float64], kept: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The values of the cells that were `kept`, with NaN for the others."""
    if len(values) == len(kept):
        return values
    every = np.full(len(kept), np.nan)
    every[kept] = values
    return every


def has_same_digits(typed: str, read: str) -> bool:
    """Whether C sees in a `typed` cell the digits that the rules `read`. It knows only 0 to 9, and
    not that invisible characters between them are dropped."""
    if typed == read and typed.isascii():
        return True
    return re.findall("[0-9]+", typed) == re.findall(r"\d+", read)


def is_among(cells: Sequence[str], wanted: Collection[str]) -> NDArray[np.bool_]:
    """Which cells are in `wanted` once they are cleaned."""
    if not wanted:
        return np.zeros(len(cells), bool)
    if len(cells) <= _FEW:
        return np.array([clean(cell) in wanted for cell in cells], bool)
    # Cleaning changes no digit, so only cells with the right digits need it.
    packed, whole = PackedCells.of(cells), np.array([[[0, 2**63]]], np.uint64)
    found, sought = (
        each.digits(whole, np.zeros(len(each), np.int32))[0]
        for each in (packed, PackedCells.of(list(wanted)))
    )
    likely = np.isin(found, sought, kind="sort")
    likely[likely] = [clean(cell) in wanted for cell in packed[likely]]
    return likely
