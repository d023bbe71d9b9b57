"""Typed columns, and the reader that makes one from batches of cells."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcli.data import limits
from mlcli.data.readers.table import Cells, RawTable, Text, as_text
from mlcli.data.settings import ReadSettings
from mlcli.data.types.cells import (
    BLANKS,
    MISSING_WORDS,
    CellError,
    clean,
    is_number,
    label_of,
    spell,
)
from mlcli.data.types.date_columns import read_dates, years_of
from mlcli.data.types.format import VERSION, Format, Hints
from mlcli.data.types.inference import infer, infer_version_1, is_boolean
from mlcli.data.types.matrix import Matrix, MatrixRows, not_cells
from mlcli.data.types.number_columns import (
    doubtful_percentage,
    needs_unit,
    read_numbers,
    unit_of,
    with_decimal,
)
from mlcli.data.types.shapes import Shapes, among_gaps, is_among
from mlcli.data.types.typed import Typed
from mlcli.data.types.typed_columns import (
    ConflictError,
    as_version_1,
    declared_format,
    read_typed,
    without_markers,
)
from mlcli.data.wording import quoted
from mlcli.errors import InputError
from mlcli.quick_dataclass import dataclass

Values = NDArray[np.float64]

# Squares of larger numbers overflow in float64.
_LARGEST = 1e150
# A column's type shows in this many distinct cells. Every cell is checked when it is read.
_SAMPLE = 2000
# A column is long if the sample takes at most one cell in this many.
_LONG_STEP = 20
_LONGEST_MISSING_WORD = max(map(len, MISSING_WORDS))
_BARE_PERCENTAGE = "stands among percentages, and may be a fraction. Give it a % sign."


class _StrayError(ConflictError):
    """The first of the distinct `cells` that do not have their column's type."""

    def __init__(self, row: int, problem: str, cells: NDArray[np.bool_]) -> None:
        super().__init__(row, problem)
        self.cells = cells


@dataclass(frozen=True)
class Column:
    """Numbers, 0 or 1, seconds since 1970, or places in `labels`. NaN is a missing value."""

    name: str
    format: Format
    values: Values
    labels: Sequence[str] = ()
    # How a target's numbers and truth values were first typed.
    spellings: dict[float, str] = field(default_factory=dict)
    # Every distinct cell of such a target, or of any truth values, unless some were not kept.
    cells: Sequence[str] = ()
    # The type that the source gave the cells. None for a text file.
    source_type: str | None = None
    # For the kind "sparse", whose values are numbers of its rows.
    matrix: Matrix | None = None
    # What is costly to work out from the labels, such as their tokens. Slices share it.
    derived: dict[object, Any] = field(default_factory=dict, compare=False, repr=False)

    def label(self, value: float) -> str:
        if self.format.kind == "category":
            return self.labels[int(value)]
        return self.spellings.get(value) or spell(value)


class ColumnReader:
    """Converts one column batch by batch. The first cells with a value settle its format."""

    def __init__(
        self,
        table: RawTable,
        index: int,
        settings: ReadSettings,
        *,
        known: Format | None = None,
        numeric: bool = False,
        exact: bool = False,
        version: int = VERSION,
    ) -> None:
        """`exact` keeps every label and spelling, as targets and groups need. `version` is
        that of the rules for a format that is not `known`."""
        self.table, self.index, self.name = table, index, table.names[index]
        self.format = known or Format("empty", version=version)
        self._training, self._numeric, self._exact = known is None, numeric, exact
        self._hints = Hints(
            settings.decimal, settings.date_order, table.decimal, table.dialect.get("delimiter")
        )
        self._markers = {clean(marker) for marker in settings.missing or ()}
        self._source_type: str | None = None
        self._matrix: Matrix | None = None
        self._decimal_settled = self._two_digit_years = False
        self._zero_or_one = self._training
        self.forget_labels()
        # The value of each distinct cell of a target. None once there are too many to be classes.
        self._spellings: dict[str, float] | None = {} if exact else None

    @property
    def verbatim(self) -> bool:
        """Whether the table must hand over text, even where it could parse numbers."""
        known = self.format
        if known.kind in ("category", "date") or (known.decimal == "," and not self.table.decimal):
            return True
        return self._exact and self._training and self.table.repeats_values(self.index)

    def column(self, values: Values) -> Column:
        known = self.format
        if self._matrix:
            return Column(self.name, known, values, matrix=self._matrix)
        if self._training and known.kind == "number":
            known = replace(known, zero_or_one=self._zero_or_one and not known.unit)
        if self._training and self._two_digit_years and known.span:
            first, last = years_of(known.span)
            self.table.notices.append(
                f"Column {quoted(self.name)} has two-digit years, read as {first} to {last}. "
                "If that is wrong, write four digits."
            )
        cells = self._spellings or {}
        first_typed = {value: cell for cell, value in reversed(cells.items()) if self._exact}
        return Column(
            self.name, known, values, self._labels[:], first_typed, list(cells), self._source_type
        )

    def forget_labels(self) -> None:
        """Start the codes afresh, when earlier batches are done with."""
        self._codes: dict[str, int] = {}
        self._labels: list[str] = []
        self._characters = 0

    def read(self, cells: Cells, first_row: int) -> Values:
        if isinstance(cells, MatrixRows):
            if self._exact or self._numeric or self.format.kind not in ("empty", "sparse"):
                raise not_cells()
            self.format, self._matrix = replace(self.format, kind="sparse"), cells.matrix
            return cells.numbers
        if self.format.kind == "sparse":
            raise InputError(f"{self.table.name} is no sparse matrix, unlike the training data.")
        try:
            values = self._read_text(cells) if isinstance(cells, Text) else self._read_typed(cells)
            return self._checked(values) if self.format.kind in ("number", "date") else values
        except ConflictError as error:
            cell = quoted(clean(as_text(cells[error.row : error.row + 1]).tolist()[0]))
            place = f"{self.table.place(first_row + error.row)}, column {quoted(self.name)}"
            raise InputError(f"{place}: {cell} {error}") from None

    def _checked(self, values: Values) -> Values:
        known = self.format
        if self._markers and known.kind == "number":
            values = without_markers(Typed.of(values), self._markers).numbers()
        low, high = (float(end.reduce(values, initial=np.nan)) for end in (np.fmin, np.fmax))
        if max(high, -low) > _LARGEST:
            raise self._stray(int(np.argmax(np.abs(values) > _LARGEST)), "", "a usable number")
        if self._training and low <= high and (known.kind == "date" or known.unit == "%"):
            span = min([low, *known.span]), max([high, *known.span])
            self.format = replace(known, span=span)
        if self._zero_or_one and low <= high:
            self._zero_or_one = low >= 0 and high <= 1 and not ((values > 0) & (values < 1)).any()
        return values

    def _read_typed(self, cells: Typed | NDArray[np.generic]) -> Values:
        typed = cells if isinstance(cells, Typed) else Typed.of(cells)
        if not self.table.dialect:
            self._source_type = typed.label_type
        if typed.kind == "text":
            return self._read_text(as_text(typed), typed)
        version = self.format.version
        if version < 2 and self.format.kind != "date":
            typed = as_version_1(typed)
        typed = without_markers(typed, self._markers)
        if self.format.kind == "empty":
            if np.isnan(typed[:64].numbers()).all() and np.isnan(typed.numbers()).all():
                return np.full(len(typed), np.nan)
            categorical = typed.categorical and not self._numeric and version > 1
            declared = declared_format(typed, categorical=categorical)
            decimal = self._hints.given_decimal or self._hints.file_decimal
            self.format = replace(declared, decimal=decimal, version=version)
        if self.format.kind == "category":
            return self._read_text(as_text(typed))
        values, self.format = read_typed(typed, self.format, training=self._training)
        if self.format.unit == "%":
            self._check_percentages(values, alone=True)
        if typed.kind == "boolean" and self._exact:
            no, yes = ("False", "True") if version > 1 else ("false", "true")
            self._spellings = {no: 0.0, yes: 1.0}
        else:
            self._spellings = None
        return values

    def _cleaned(self, cells: Iterable[str]) -> list[str]:
        cleaned = list(map(clean, cells))
        return (
            ["" if cell in self._markers else cell for cell in cleaned]
            if self._markers
            else cleaned
        )

    def _read_unmerged(self, text: Text) -> Values | None:
        """Good numbers and dates need no search for equal cells. None for anything else."""
        before = self.format, self._decimal_settled
        if self.format.kind == "empty":
            self.format = self._infer(text, len(text.cells) // _SAMPLE + 1, None) or self.format
        if self.format.kind in ("number", "date") and self.format.duration is None:
            with suppress(ConflictError, CellError):
                return self._convert(text)
        self.format, self._decimal_settled = before
        return None

    def _read_text(self, text: Text, typed: Typed | None = None) -> Values:
        if not text.merged and (values := self._read_unmerged(text)) is not None:
            return values
        text, first = text.merge(), self.format.kind == "empty"
        step = len(text.cells) // _SAMPLE + 1
        if first:
            sampled = self.format = self._infer(text, step, typed) or self.format
        try:
            try:
                return self._convert(text)
            except ConflictError as error:
                if not first or step == 1:
                    raise
                if isinstance(error, _StrayError) and self._are_slips(
                    text, error.cells, sampled, step, typed
                ):
                    raise
            # The sample may have missed a rare unit, or codes with letters.
            self.format = self._infer(text, 1, typed) or self.format
            self._decimal_settled = False
            return self._convert(text)
        except CellError as error:
            cells = self._cleaned(text.cells)
            holds = np.array([error.cell in cell for cell in cells])
            exactly = np.array([error.cell == cell for cell in cells])
            row = int(np.argmax((exactly if exactly.any() else holds)[text.codes]))
            raise ConflictError(row, str(error)) from None

    def _are_slips(
        self, text: Text, strays: NDArray[np.bool_], sampled: Format, step: int, typed: Typed | None
    ) -> bool:
        """Whether a long column's stray cells are too few to give it another type than the
        `sampled` one. Judging all of its cells again would delay the message by many seconds."""
        if step < _LONG_STEP or np.count_nonzero(strays[text.codes]) > len(text) / 100:
            return False
        return self._infer(text, step, typed, np.flatnonzero(strays)) == sampled

    def _infer(
        self, text: Text, step: int, typed: Typed | None, strays: NDArray[np.intp] | None = None
    ) -> Format | None:
        """From one cell in every `step`. Beside `strays`, each stands for those left out."""
        occurrences = np.bincount(text.codes, minlength=len(text.cells))
        cells, weights = text.cells[::step], occurrences[::step].tolist()
        if strays is not None:
            cells = [*cells, *(text.cells[place] for place in strays.tolist())]
            occurrences[strays], stray_weights = 0, occurrences[strays].tolist()
            weights = (step * occurrences[::step]).tolist() + stray_weights
        counts: Counter[str] = Counter()
        for cell, count in zip(self._cleaned(cells), weights, strict=True):
            if cell.lower() not in MISSING_WORDS:
                counts[cell] += count
        if not counts:
            return self._infer(text, 1, typed) if step > 1 else None
        if self.format.version < 2:
            return infer_version_1(counts, numeric=self._numeric)
        if typed is not None and not self._numeric and not is_boolean(counts):
            # Digits that a source stores as text are codes, but for a target that rarely repeats.
            amounts = self._exact and len(text.cells) > len(text) / 2
            if typed.categorical or (all(map(str.isdecimal, counts)) and not amounts):
                return Format("category", version=VERSION)
        return infer(counts, numeric=self._numeric, target=self._exact)

    def _convert(self, text: Text) -> Values:
        if self.format.kind == "category":
            cells = self._cleaned(text.cells)
            labels = map(unit_of, cells) if self.format.unit_of else cells
            return np.fromiter(map(self._code, labels), np.float64, len(cells)).take(text.codes)
        every = Shapes.of(text.cells, dates=self.format.kind == "date")
        present = every.spread([cell.lower() not in MISSING_WORDS for cell in every.examples], bool)
        present &= ~is_among(every.cells, self._markers)
        shapes = every.only(present)
        values = among_gaps(self._parse(shapes) if len(shapes) else np.empty(0), present)
        if (strays := present & np.isnan(values)).any():
            row = int(np.argmax(strays[text.codes]))
            expected = {"boolean": "true or false"}.get(self.format.kind, f"a {self.format.kind}")
            problem = self._stray(row, every.cell(text.codes[row]), expected)
            raise _StrayError(row, str(problem), strays)
        if self.format.unit == "%":
            signed = present & every.spread(["%" in cell for cell in every.examples], bool)
            bare = np.where(signed, np.nan, values).take(text.codes)
            self._check_percentages(bare, alone=not signed.any())
        if self._spellings is None and self.format.kind == "boolean":
            self._spellings = {}
        if self._spellings is not None and len(self._spellings) + len(shapes) > 2 * limits.CLASSES:
            self._spellings = None
        elif self._spellings is not None:
            spelled = zip(map(clean, shapes.cells), values[present].tolist(), strict=True)
            self._spellings.update(spelled)
        return values.take(text.codes)

    def _parse(self, shapes: Shapes) -> Values:
        """NaN stands for a stray cell."""
        if self.format.kind == "date":
            values, self.format, two_digits = read_dates(
                shapes, self.format, self._hints, training=self._training
            )
            self._two_digit_years |= two_digits
            return values
        if self.format.kind == "number" and not self._decimal_settled:
            self.format = with_decimal(self.format, shapes, self._hints)
            # Whole numbers say nothing about the cells that may follow them.
            self._decimal_settled = any("." in cell or "," in cell for cell in shapes.examples)
        return read_numbers(shapes, self.format)

    def _check_percentages(self, bare: Values, *, alone: bool) -> None:
        bare = without_markers(Typed.of(bare), self._markers).numbers()
        if self._training and (wrong := np.abs(bare) > 0).any():
            raise ConflictError(int(wrong.argmax()), _BARE_PERCENTAGE)
        if (row := doubtful_percentage(bare, self.format, alone=alone)) is not None:
            raise ConflictError(row, _BARE_PERCENTAGE)

    def _code(self, cell: str) -> float:
        label = label_of(cell)
        if (code := self._codes.get(label)) is not None:
            return code
        if label in self._markers:
            return np.nan
        if len(label) <= _LONGEST_MISSING_WORD:
            numerals = self.format.label_type not in (None, "text")
            if label.lower() in (MISSING_WORDS if numerals else BLANKS):
                return np.nan
        self._characters += len(label)
        if len(self._labels) >= limits.LABELS or self._characters > limits.LABEL_CHARACTERS:
            raise InputError(
                f"{self.table.name}, column {quoted(self.name)} is past the limit of "
                f"{limits.LABELS:,} different cells or {limits.LABEL_CHARACTERS:,} characters "
                "in them. Leave it out with --drop, or use fewer rows."
            )
        code = self._codes[label] = len(self._labels)
        self._labels.append(cell if self._exact else label)
        return code

    def _stray(self, row: int, cell: str, expected: str) -> ConflictError:
        if needs_unit(self.format) and is_number(cell) and not unit_of(cell):
            return ConflictError(row, "has no unit, unlike the rest of the column. Add it.")
        fixes = [f"give --missing{f'={quoted(cell)}' if cell else ''} if it marks a missing value"]
        if self.format.kind == "date":
            serial = cell.replace(".", "").replace(",", "").isdecimal()
            fixes.append("format serial numbers as dates" if serial else "check --date-order")
        if self.format.kind == "number" and any(map(str.isdigit, cell)):
            fixes.append("use one unit and one decimal mark throughout")
        if row == 0:
            fixes.append("delete this line or the title above it if it holds units or names")
        if self._training:
            as_target = " (a target in --categorical holds classes)" if self._exact else ""
            fixes.append(f"name the column in --categorical or --drop{as_target}")
        others = "the rest of the column" if self._training else "the training data"
        return ConflictError(
            row, f"is not {expected}, unlike {others}. Correct it, or {', or '.join(fixes)}."
        )
