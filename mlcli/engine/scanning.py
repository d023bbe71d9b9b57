"""The C scanner for plain delimited text."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlcli.engine.cells import PackedCells
from mlcli.engine.native import ffi, lib, pointer


class CellKind(IntEnum):
    SKIPPED = lib.MLCLI_SKIPPED_CELL
    NUMBER = lib.MLCLI_NUMBER_CELL
    WORD = lib.MLCLI_WORD_CELL


class Surveyed(NamedTuple):
    line_ends: int
    quoted: bool
    ascii: bool
    # Whether a quote follows a space.
    spaced_quote: bool


def survey_text(text: NDArray[np.uint8]) -> Surveyed:
    found = lib.mlcli_survey_text(pointer(text), len(text))
    return Surveyed(found.line_ends, found.quoted, found.ascii, found.spaced_quote)


def scan_rows(
    text: NDArray[np.uint8],
    kinds: NDArray[np.uint8],
    delimiter: str,
    decimal: str,
    values: NDArray[np.float64],
    rows: slice,
    offset: int,
) -> bool:
    """Fill `values[:, rows]`, a line of it for each column that is not skipped. False means that
    the text is not that many plain, whole lines. It starts at `offset` in what `words` is given."""
    fits = values.shape[0] == np.count_nonzero(kinds) and rows.stop <= values.shape[1]
    if not fits or rows.start < 0 or offset + len(text) >= 2**36:
        raise ValueError("the rows do not fit the array")
    scan = ffi.new("mlcli_scan *")
    scan.text, scan.length = ffi.cast("char *", pointer(text)), len(text)
    scan.delimiter, scan.decimal = delimiter.encode(), decimal.encode()
    scan.width, scan.kinds = len(kinds), pointer(kinds)
    scan.values, scan.stride = pointer(values) + rows.start, values.shape[1]
    scan.rows, scan.offset = rows.stop - rows.start, offset
    return bool(lib.mlcli_scan_rows(scan))


def words(text: NDArray[np.uint8], values: NDArray[np.float64]) -> PackedCells:
    """The cells that the values of a column of words stand for. Quotes in them are doubled."""
    stops = values.astype(np.int64)
    starts = stops >> lib.MLCLI_LONGEST_WORD.bit_length()
    stops &= lib.MLCLI_LONGEST_WORD
    stops += starts
    return PackedCells(text, starts, stops)
