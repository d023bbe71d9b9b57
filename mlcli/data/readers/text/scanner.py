"""The fast parser, for text with one row on each line."""

from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from mlcli.data import limits
from mlcli.data.readers.table import Cells, Text
from mlcli.data.readers.text.content import Body
from mlcli.data.threads import in_parallel
from mlcli.engine.cells import PackedCells
from mlcli.engine.scanning import CellKind, scan_rows, survey_text, words

_BLOCKS_IN_A_BATCH = 4
Bytes = NDArray[np.uint8]


class NotPlainError(Exception):
    """The rest of the file is for the general parser."""


def _blocks(body: Body) -> Iterator[Bytes]:
    """Runs of whole lines, each with its last line end."""
    start = body.start
    while start < body.stop:
        found = body.content.find(
            b"\n", min(start + limits.ROW_BYTES // 2, body.stop - 1), body.stop
        )
        stop = body.stop if found < 0 else found + 1
        if stop - start > 2 * limits.ROW_BYTES:
            raise NotPlainError
        block = np.frombuffer(body.content, np.uint8, stop - start, start)
        yield np.append(block, np.uint8(10)) if found < 0 else block
        start = stop


def _text(content: Bytes, values: NDArray[np.float64], *, ascii_only: bool) -> Text:
    text = Text.of_bytes(words(content, values))
    cells = PackedCells.of(text.cells)
    if not text.merged:
        if ascii_only and ord('"') not in content[cells.starts - 1]:
            return text
        cells = cells.copy()
    found = survey_text(cells.text)
    try:
        if not found.ascii:
            str(cells.text, "utf-8")
    except UnicodeError:
        raise NotPlainError from None
    unquoted = [cell.replace('""', '"') for cell in cells] if found.quoted else cells
    return Text(text.codes, unquoted, text.merged)


def _scan(body: Body, start: int, blocks: list[Bytes], kinds: Bytes) -> dict[int, Cells]:
    """The blocks follow each other from `start` on."""
    surveys = list(in_parallel(survey_text, blocks))
    counts, ascii_only = (each.line_ends for each in surveys), all(each.ascii for each in surveys)
    spans = [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]
    if spans[-1].stop * body.width > sum(map(len, blocks)):
        raise NotPlainError  # Too few bytes for that many cells.
    columns = np.flatnonzero(kinds).tolist()
    values = np.empty((len(columns), spans[-1].stop))
    offsets = list(accumulate(map(len, blocks), initial=0))

    def scan_block(number: int) -> bool:
        block, rows, offset = blocks[number], spans[number], offsets[number]
        return scan_rows(block, kinds, body.delimiter, body.decimal, values, rows, offset)

    if not all(in_parallel(scan_block, range(len(blocks)))):
        raise NotPlainError
    found = dict(zip(columns, values, strict=True))
    worded = [column for column in columns if kinds[column] == CellKind.WORD]
    content = np.frombuffer(body.content, np.uint8)[start:]
    # Threads would only slow a short file.
    each = in_parallel if blocks[1:] else map
    texts = each(lambda column: _text(content, found[column], ascii_only=ascii_only), worded)
    return {**found, **dict(zip(worded, texts, strict=True))}


def scan(
    body: Body, wanted: Sequence[int], plain: Collection[int], *, stream: bool
) -> Iterator[dict[int, Cells]]:
    """The wanted columns in batches: numbers for the `plain` ones, else text."""
    if body.delimiter == body.decimal or body.delimiter.isalnum() or body.delimiter in "+-.?":
        raise NotPlainError
    kinds = np.full(body.width, CellKind.SKIPPED, np.uint8)
    kinds[list(wanted)] = CellKind.WORD
    kinds[list(plain)] = CellKind.NUMBER
    start, batch = body.start, []
    for block in _blocks(body):
        batch.append(block)
        if stream and len(batch) == _BLOCKS_IN_A_BATCH:
            yield _scan(body, start, batch, kinds)
            start, batch = start + sum(map(len, batch)), []
    if batch:
        yield _scan(body, start, batch, kinds)
