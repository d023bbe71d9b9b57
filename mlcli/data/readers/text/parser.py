"""The general parser, which is Arrow's."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyarrow import csv

from mlcli.data import limits
from mlcli.data.readers import arrow
from mlcli.data.readers.table import Cells
from mlcli.data.readers.text.content import NULLS, Body
from mlcli.data.threads import data_threads

_FAILED_COLUMN = re.compile(r"In CSV column #(\d+).*conversion error to double", re.DOTALL)
_COLUMN_RETRIES = 3


class Parser:
    """Starts with the fastest settings, and again with wider ones when a cell or a row fails."""

    def __init__(
        self, body: Body, wanted: Sequence[int], plain: Collection[int], *, skip_bad: bool
    ) -> None:
        self._body, self._wanted, self._plain = body, wanted, set(plain)
        self._skip_bad, self._uneven = skip_bad, False
        self.bad_rows = 0

    def batches(
        self, done: int, explain: Callable[[str], Exception], *, stream: bool
    ) -> Iterator[dict[int, Cells]]:
        """The rows after the first `done`. `explain` turns Arrow's complaint into an error."""
        retries = 0
        while True:
            seen = self.bad_rows = 0
            try:
                for table in self._tables(stream):
                    seen += table.num_rows
                    if seen > done:
                        yield self._cells(table.slice(table.num_rows - (seen - done)))
                        done = seen
                return
            except pa.ArrowInvalid as error:
                message = str(error)
            if column := _FAILED_COLUMN.search(message):
                retries += 1
                self._plain -= {int(column[1])} if retries <= _COLUMN_RETRIES else self._plain
            elif "Expected" in message and not self._uneven:
                self._uneven = True
            elif "Empty CSV" in message:
                return
            else:
                raise explain(message)

    def _tables(self, stream: bool) -> Iterator[Any]:
        body, size = self._body, self._body.stop - self._body.start
        names = [str(index) for index in range(body.width)]
        threaded = size > limits.ROW_BYTES and not (self._uneven or stream)
        options = (
            csv.ReadOptions(
                column_names=names,
                block_size=limits.ROW_BYTES,
                use_threads=threaded and data_threads() > 1,
            ),
            csv.ParseOptions(
                delimiter=body.delimiter,
                newlines_in_values=body.quoted,
                # With one column, an empty line is a row with a missing value.
                ignore_empty_lines=body.width > 1,
                invalid_row_handler=self._judge_uneven if self._uneven else None,
            ),
            csv.ConvertOptions(
                column_types={
                    names[i]: pa.float64() if i in self._plain else pa.large_string()
                    for i in self._wanted
                },
                include_columns=[names[index] for index in self._wanted],
                null_values=list(NULLS),
                decimal_point=body.decimal,
            ),
        )
        source = pa.BufferReader(pa.py_buffer(body.content).slice(body.start, size))
        if stream:
            yield from (pa.Table.from_batches([batch]) for batch in csv.open_csv(source, *options))
        else:
            yield csv.read_csv(source, *options)

    def _judge_uneven(self, row: Any) -> str:
        if self._body.is_filler(row.text):
            return "skip"
        self.bad_rows += 1
        # An open quote swallows good rows, which must not be skipped as one.
        return "skip" if self._skip_bad and not re.search("[\r\n]", row.text) else "error"

    def _cells(self, table: Any) -> dict[int, Cells]:
        batch: dict[int, Cells] = {}
        for index, chunks in zip(self._wanted, table.columns, strict=True):
            array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
            batch[index] = (arrow.numbers if index in self._plain else arrow.strings)(array)
        return batch
