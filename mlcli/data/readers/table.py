"""A raw table is any table before its columns have types: a text file, Parquet, arrays."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcli.data import limits
from mlcli.data.names import ColumnIndex
from mlcli.data.settings import CELL_OPTIONS
from mlcli.data.storage import blocks
from mlcli.data.types.cells import clean
from mlcli.data.types.matrix import MatrixRows, not_cells
from mlcli.data.types.typed import Typed
from mlcli.data.wording import quoted, some
from mlcli.engine.cells import PackedCells
from mlcli.errors import InputError
from mlcli.quick_dataclass import dataclass

Progress = Callable[[str, int, int | None], None]
UNNAMED = "(unnamed)"
# This many cells show whether a column's cells mostly differ.
_FIRST_CELLS = 2**16


@dataclass(frozen=True)
class Expected:
    """What the caller knows of a table. It settles guesses that a few rows leave open."""

    # Column names that will be asked for.
    names: Collection[str] = ()
    # Likely numbers of columns.
    widths: Collection[int] = ()
    headerless: bool = False
    image_shape: tuple[int, ...] | None = None
    # The bits of each value in images: 8, 16 or 32.
    image_depth: int = 8
    # 1 for a run that version 0.1 began, which chose the size and depth of pictures differently.
    version: int = 2
    # The labels that a model knows, in its inputs and as classes.
    categories: Collection[str] = ()
    # Its markers of missing values.
    missing: Collection[str] = ()
    decimal_comma: bool = False
    # Whether a last row of empty cells counts, as it does when each row needs a prediction.
    empty_rows: bool = False


@dataclass(frozen=True)
class Text:
    """Cells as typed: each distinct one once, and which one each row holds."""

    codes: NDArray[np.integer[Any]]
    cells: Sequence[str]
    # False if each row has a cell of its own, since too few repeat to be worth looking for.
    merged: bool = True

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Text":
        numbers: dict[str, int] = {}
        codes = [numbers.setdefault(cell, len(numbers)) for cell in cells]
        return cls(np.array(codes, np.int32), list(numbers))

    @classmethod
    def of_bytes(cls, cells: PackedCells) -> "Text":
        """Cells that mostly differ stay in their buffer."""
        first = cells[:_FIRST_CELLS]
        if len(cells) > len(first) and len(first.distinct()[1]) > 0.7 * len(first):
            return cls(np.arange(len(cells), dtype=np.int32), cells, merged=False)
        codes, firsts = cells.distinct()
        return cls(codes, cells[firsts].copy())

    def merge(self) -> "Text":
        """With each distinct cell once."""
        if self.merged:
            return self
        cells = PackedCells.of(self.cells)
        codes, firsts = cells.distinct()
        return Text(codes.take(self.codes), cells[firsts])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Text":
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.cells)) > 0
        codes = (used.cumsum() - 1)[codes]
        if isinstance(self.cells, PackedCells):
            return Text(codes, self.cells[used], self.merged)
        return Text(codes, list(compress(self.cells, used.tolist())), self.merged)

    def tolist(self) -> list[str]:
        return list(map(list(self.cells).__getitem__, self.codes.tolist()))


# One column of a batch of rows. An array holds numbers, with NaN for a missing value.
Cells = Text | Typed | MatrixRows | NDArray[Any]


def as_text(cells: Cells) -> Text:
    if isinstance(cells, Text):
        return cells
    if isinstance(cells, MatrixRows):
        raise not_cells()
    return Text(*(cells if isinstance(cells, Typed) else Typed.of(cells)).spelled())


def positions(count: int) -> list[str]:
    """The names of columns that have none."""
    return [str(position) for position in range(1, count + 1)]


def distinct_names(names: Sequence[str]) -> list[str]:
    taken: dict[str, None] = {}
    for position, typed in enumerate(names, 1):
        name = clean(typed) or (UNNAMED if position == 1 else f"(unnamed {position})")
        while name in taken:
            name = f"{name} ({position})"
        taken[name] = None
    return list(taken)


class RawTable(ABC):
    """Named columns, read in batches of rows."""

    def __init__(self, name: str, names: Sequence[str], capacity: int, *, named: bool) -> None:
        for count, limit, what in (
            (len(names), limits.COLUMNS, "columns"),
            (capacity, limits.ROWS, "rows"),
        ):
            if count > limit:
                raise InputError(f"{name} has {count:,} {what}. The limit is {limit:,}.")
        self.name = name
        self.names = distinct_names(names)
        # At least the number of rows.
        self.capacity = capacity
        self.named = named
        self.notices: list[str] = []
        # The reading options that apply.
        self.options: Collection[str] = CELL_OPTIONS
        # The form of a text file, in words.
        self.dialect: dict[str, Any] = {}
        # The decimal mark, if the first rows show it.
        self.decimal: str | None = None
        self._index = ColumnIndex(name, self.names)
        self._repeated = {name for name, n in Counter(map(clean, names)).items() if name and n > 1}
        if self._repeated:
            self.notices.append(
                f"{name} repeats {some(sorted(self._repeated), 3)} in its header. Each later "
                "column's name has its position added."
            )

    @abstractmethod
    def batches(
        self, wanted: Sequence[int], verbatim: Collection[int], *, stream: bool
    ) -> Iterator[dict[int, Cells]]:
        """The wanted columns. Those in `verbatim` keep their spelling, if they have one."""

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.name}, row {row + 1:,}"

    def repeats_values(self, index: int) -> bool:
        """Whether a column seems to hold few values, so that keeping their spelling is cheap."""
        return False

    def named_column(self, name: str) -> int | None:
        return self._index.get(name)

    def refuse_repeated(self, index: int, fix: str) -> None:
        if self.names[index] in self._repeated:
            raise InputError(
                f"{self.name} has more than one column named {quoted(self.names[index])}. {fix}"
            )

    def find(self, column: str) -> int:
        """A column by name, else by position from 1."""
        if not (self.named or column.strip().isdecimal() or column in self.names):
            raise InputError(
                f"{self.name} has no header, so there is no column {column!r}. Give a position "
                f"from 1 to {len(self.names)}, or --header if the first row holds names."
            )
        index = self._index.find(column)
        if self.named_column(column) is not None:
            self.refuse_repeated(index, "Give a position instead, or rename them.")
        return index


class MemoryTable(RawTable):
    """Columns that are already in memory."""

    def __init__(self, name: str, columns: Mapping[str, Cells], *, named: bool = True) -> None:
        self.columns = list(columns.values())
        lengths = {len(column) for column in self.columns}
        if len(lengths) > 1:
            raise InputError(
                f"The columns of {name} differ in length: {min(lengths):,} and {max(lengths):,}."
            )
        super().__init__(name, list(columns), max(lengths, default=0), named=named)

    def batches(
        self, wanted: Sequence[int], verbatim: Collection[int], *, stream: bool
    ) -> Iterator[dict[int, Cells]]:
        if not stream:
            yield {index: self.columns[index] for index in wanted}
            return
        for rows in blocks(self.capacity, 2**21 // max(len(wanted), 1)):
            yield {index: self.columns[index][rows] for index in wanted}
