"""Reading a whole raw table into typed columns, on disk when they would not fit in memory."""

from collections.abc import Iterator, Sequence

import numpy as np

from mlcli.data import storage
from mlcli.data.readers.table import Cells, Progress, RawTable, Text
from mlcli.data.threads import in_parallel
from mlcli.data.types.columns import Column, ColumnReader, Values
from mlcli.errors import InputError

_CELLS_FOR_A_THREAD = 2**16


def _read_batch(
    readers: Sequence[ColumnReader], batch: dict[int, Cells], first_row: int
) -> Iterator[Values]:
    """Each reader's values."""
    worded = [each for each in batch.values() if isinstance(each, Text)]
    long = sum(len(each.cells) > _CELLS_FOR_A_THREAD for each in worded) > 1
    each = in_parallel if long else map
    return iter(each(lambda reader: reader.read(batch[reader.index], first_row), readers))


def read_columns(
    table: RawTable, readers: Sequence[ColumnReader], progress: Progress | None = None
) -> list[Column]:
    """One column for each reader."""
    if not readers:
        return []
    large = 8 * table.capacity * len(table.names) > storage.MEMORY_BYTES
    wanted = sorted({reader.index for reader in readers})
    verbatim = {reader.index for reader in readers if reader.verbatim}
    stored = None
    if large:
        stored = storage.allocate((len(readers), table.capacity), np.float64, on_disk=True)
    pieces: list[list[Values]] = [[] for _ in readers]
    rows = 0
    for batch in table.batches(wanted, verbatim, stream=large):
        count = len(batch[wanted[0]])
        for number, values in enumerate(_read_batch(readers, batch, rows)):
            if stored is None:
                pieces[number].append(values)
            else:
                stored[number, rows : rows + count] = values
        rows += count
        if progress and large:
            progress(f"Reading {table.name}", rows, table.capacity)
    if not rows:
        raise InputError(f"{table.name} has no rows of data. Export it again.")
    if stored is None:
        columns = [np.concatenate(each) if each[1:] else each[0] for each in pieces]
    else:
        columns = list(stored[:, :rows])
        if progress:
            progress(f"Reading {table.name}", rows, rows)
    return [reader.column(values) for values, reader in zip(columns, readers, strict=True)]
