"""Many cells of text in one buffer, which C works on without a Python string for each."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from mlcli.engine.native import ffi, lib, pointer

Codes = NDArray[np.int32]
Places = NDArray[np.int64]


class Form(IntEnum):
    """How cells are compared. A shape leaves out the digits that cannot change its parts."""

    AS_TYPED = lib.MLCLI_AS_TYPED
    NUMBER_SHAPE = lib.MLCLI_NUMBER_SHAPE
    DATE_SHAPE = lib.MLCLI_DATE_SHAPE


class PackedCells(Sequence[str]):
    """Cell i is the UTF-8 in `text[starts[i]:stops[i]]`."""

    def __init__(self, text: Any, starts: NDArray[Any], stops: NDArray[Any]) -> None:
        self.text = text
        self.starts, self.stops = (np.ascontiguousarray(each, np.int64) for each in (starts, stops))
        if len(starts) != len(stops):
            raise ValueError("each cell needs a start and a stop")
        self._bytes = ffi.from_buffer("uint8_t[]", text)
        self._ends = [ffi.from_buffer("uint64_t[]", each) for each in (self.starts, self.stops)]
        self._native = ffi.new(
            "mlcli_cells *", (self._bytes, len(self._bytes), *self._ends, len(starts))
        )

    @classmethod
    def of(cls, cells: Sequence[str]) -> "PackedCells":
        if isinstance(cells, PackedCells):
            return cells
        text = "".join(cells).encode(errors="surrogatepass")
        sized = cells if text.isascii() else (cell.encode(errors="surrogatepass") for cell in cells)
        lengths = np.fromiter(map(len, sized), np.int64, len(cells))
        stops = lengths.cumsum()
        return cls(text, stops - lengths, stops)

    def __len__(self) -> int:
        return len(self.starts)

    @overload
    def __getitem__(self, place: int) -> str: ...
    @overload
    def __getitem__(self, place: slice | NDArray[Any]) -> "PackedCells": ...
    def __getitem__(self, place: int | slice | NDArray[Any]) -> "str | PackedCells":
        if isinstance(place, slice | np.ndarray):
            return PackedCells(self.text, self.starts[place], self.stops[place])
        return str(self.text[self.starts[place] : self.stops[place]], "utf-8", "surrogatepass")

    def __iter__(self) -> Iterator[str]:
        lines = str(self.copy().text, "utf-8", "surrogatepass").split("\n")[:-1]
        return iter(lines) if len(lines) == len(self) else map(self.__getitem__, range(len(self)))

    def copy(self) -> "PackedCells":
        """In a buffer of their own, with a line end after each."""
        starts, stops = np.empty(len(self), np.int64), self.stops - self.starts
        lines = np.empty(stops.sum() + len(self), np.uint8)
        _require(lib.mlcli_copy_cells(self._native, pointer(lines), pointer(starts)))
        stops += starts
        return PackedCells(lines, starts, stops)

    def distinct(self, form: Form = Form.AS_TYPED) -> tuple[Codes, Places]:
        """Each cell's number, in order of appearance, and the first cell with each number."""
        codes, firsts, scratch = _room_for_codes(len(self))
        lines = np.empty(self.stops.sum() - self.starts.sum(), np.uint8)
        arrays = pointer(codes), pointer(firsts), pointer(lines), pointer(scratch)
        count = lib.mlcli_distinct_cells(self._native, form, *arrays)
        _require(count >= 0)
        return codes, firsts[:count]

    def digits(self, bounds: NDArray[np.uint64], codes: Codes) -> NDArray[np.uint64]:
        """For each field, the number that each cell's digits 0 to 9 make, modulo 2**64.
        `bounds[code, field]` has the bytes at which the field starts and stops in a cell."""
        code_count, fields, two = bounds.shape
        values = np.empty((fields, len(self)), np.uint64)
        arguments = pointer(codes), pointer(bounds), code_count, fields, pointer(values)
        _require(
            two == 2 and len(codes) == len(self) and lib.mlcli_read_digits(self._native, *arguments)
        )
        return values


def _room_for_codes(count: int) -> tuple[Codes, Places, NDArray[np.uint64]]:
    return (
        np.empty(count, np.int32),
        np.empty(count, np.int64),
        np.empty(6 * count + 1025, np.uint64),
    )


def _require(fits: bool) -> None:
    if not fits:
        raise ValueError("the cells do not fit their buffer")


def distinct_integers(values: NDArray[Any]) -> tuple[Codes, Places]:
    """Like `PackedCells.distinct`, and several times faster than sorting."""
    values = np.ascontiguousarray(values, np.int64)
    codes, firsts, scratch = _room_for_codes(len(values))
    arrays = pointer(codes), pointer(firsts), pointer(scratch)
    count = lib.mlcli_distinct_integers(pointer(values), len(values), *arrays)
    _require(count >= 0)
    return codes, firsts[:count]


def decimals(digits: NDArray[np.uint64], powers: NDArray[np.int64]) -> NDArray[np.float64]:
    """Each of `digits` times ten to its power, rounded correctly."""
    values = np.empty(len(digits))
    _require(len(digits) == len(powers))
    lib.mlcli_round_decimals(pointer(digits), pointer(powers), len(digits), pointer(values))
    return values
